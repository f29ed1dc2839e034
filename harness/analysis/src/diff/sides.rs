//! The two things that are compared.

use chainproof_mesh::inventory::Hints;
use chainproof_mesh::{LoadOptions, Mesh};
use chainproof_planner::config::Connection;
use chainproof_resources::Inputs;

use super::old_and_new::OldAndNew;

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub mesh: &'a Mesh,
    pub hints: &'a Hints,
    /// What the mesh was loaded from, so that it can be loaded again with an edit undone.
    pub inputs: &'a Inputs,
    pub load: &'a LoadOptions,
}

pub struct Sides<'a> {
    pub old: Side<'a>,
    pub new: Side<'a>,
    /// With a port or a name, only the chains that take it are compared.
    pub connection: &'a Connection,
}

impl<'a> Sides<'a> {
    pub fn meshes(&self) -> OldAndNew<&'a Mesh> {
        OldAndNew { old: self.old.mesh, new: self.new.mesh }
    }

    /// Whether the question is about some proxies or chains, and not about the mesh.
    pub fn are_narrowed(&self) -> bool {
        let Hints { workload, role, labels, .. } = self.new.hints;
        let Connection { port, host, sni, .. } = self.connection;
        workload.is_some() || role.is_some() || labels.is_some() || port.is_some() || host.is_some() || sni.is_some()
    }

    pub(super) fn control_planes_differ(&self) -> bool {
        let old = &self.old.mesh.control_plane;
        let new = &self.new.mesh.control_plane;
        old.dialect.name != new.dialect.name || old.mixed_sort != new.mixed_sort || old.switches != new.switches
    }
}
