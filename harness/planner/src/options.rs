//! What a caller can ask of a plan.

use std::collections::BTreeSet;

use chainproof_mesh::attachment::CreationOrder;

use crate::config::Connection;

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The connections that will be made. A port or a host that nothing declares is assumed for them.
    pub connections: &'a [Connection],
    /// Whether the plan is only to be read. A proxy whose workload is in the input then gets what the control plane
    /// would serve, and beyond that only a port or a host that a connection names.
    pub is_literal: bool,
    pub coverage: Coverage<'a>,
    pub creation_order: CreationOrder,
}

/// How much of a proxy's config the plan covers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Coverage<'a> {
    #[default]
    Whole,
    /// Of a sidecar, only the side that its role names. Of the mesh's services, those that a patch, a plugin or a
    /// connection names, and the first of each kind that no patch can tell apart. Each patch has the outcome that it
    /// has on the whole side, and the cost does not grow with the mesh.
    Distinct,
    /// The same, and the services with these hosts.
    Hosts(&'a BTreeSet<String>),
}
