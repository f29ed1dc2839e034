//! Generated objects, each with its site: what a patch's match block is compared with.

use chainproof_resources::Context;
use serde_json::Value;

use crate::Assumption;
use crate::config::Listener;
use crate::select::Knowledge;

#[derive(Default)]
pub struct Generated {
    pub listeners: Vec<ListenerBatch>,
    pub routes: Vec<Routes>,
    pub clusters: Vec<ClusterBatch>,
    /// Which of the clusters the input does not give.
    pub assumption: Option<Assumption>,
}

/// Listeners that the control plane patches in one go, so that an abort ends all of them (P31).
pub struct ListenerBatch {
    pub listeners: Vec<SitedListener>,
    /// The context that LISTENER ADD runs in, if it runs in this batch.
    pub adds: Option<Context>,
}

pub struct SitedListener {
    pub site: ListenerSite,
    pub listener: Listener,
    /// The inline route configurations that patches reach, by the index of their chain.
    pub inline_routes: Vec<(usize, RouteSite)>,
}

/// One RDS resource.
pub enum Routes {
    Plain(RouteSite, Value),
    /// Each scope is patched under its own name, and they are joined to be served as plain RDS (D11).
    Scoped {
        name: String,
        scopes: Vec<(RouteSite, Value)>,
    },
}

pub struct ClusterBatch {
    pub clusters: Vec<Cluster>,
    /// `None` for clusters that no patch reaches.
    pub context: Option<Context>,
}

pub struct Cluster {
    pub body: Value,
    /// The hosts that an inbound cluster serves.
    pub served: Vec<String>,
    pub knowledge: Knowledge,
}

#[derive(Clone)]
pub struct ListenerSite {
    pub name: String,
    pub port: Option<u16>,
    pub context: Context,
    pub knowledge: Knowledge,
}

/// What P10 compares, as the control plane reads it from a route configuration's name.
pub struct RouteSite {
    pub name: String,
    pub context: Context,
    pub ports: Vec<u16>,
    pub port_name: String,
    pub gateway: String,
    pub knowledge: Knowledge,
    pub hosts: Knowledge,
}

impl RouteSite {
    pub fn new(name: String, context: Context, ports: Vec<u16>, knowledge: Knowledge) -> Self {
        Self { name, context, ports, port_name: String::new(), gateway: String::new(), knowledge, hosts: knowledge }
    }
}
