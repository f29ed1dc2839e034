//! What a caller can ask of a plan.

use std::collections::BTreeSet;

use chainproof_mesh::attachment::CreationOrder;

use crate::config::Connection;

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The connections that will be made. Where the input is silent on the proxy's ports, theirs are assumed.
    pub connections: &'a [Connection],
    /// Whether a proxy whose workload is in the input is to get just what the control plane would serve it from these
    /// files, with nothing assumed. So it does if no connection will be made.
    pub is_literal: bool,
    /// Whether such a proxy gets at least no listener and no route that it lacks. It may still get a cluster.
    pub keeps_listeners: bool,
    pub coverage: Coverage<'a>,
    pub detail: Detail,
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

/// How much the plan says of each object that it covers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Detail {
    #[default]
    Full,
    /// Enough to tell which filters and routes there are, with the same outcome for each patch. Where no patch could
    /// reach them, a chain has no access logs, tracing or certificates, and the cluster of a service has only its name.
    Outline,
}
