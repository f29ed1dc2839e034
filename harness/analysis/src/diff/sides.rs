//! The two things that are compared.

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Hints;
use chainproof_planner::config::Connection;

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub mesh: &'a Mesh,
    pub hints: &'a Hints,
}

pub struct Sides<'a> {
    pub old: Side<'a>,
    pub new: Side<'a>,
    /// With a port or a name, only the chains that take it are compared.
    pub connection: &'a Connection,
}

impl Sides<'_> {
    pub(super) fn control_planes_differ(&self) -> bool {
        let old = &self.old.mesh.control_plane;
        let new = &self.new.mesh.control_plane;
        old.dialect.name != new.dialect.name || old.mixed_sort != new.mixed_sort || old.switches != new.switches
    }
}
