//! Generated objects, each with its site: what a patch's match block is compared with.

use chainproof_resources::Context;
use chainproof_xds::proto::object;
use serde_json::Value;

use crate::Assumption;
use crate::config::{Chain, Listener};
use crate::select::Knowledge;

#[derive(Default)]
pub struct Generated {
    pub listeners: Vec<ListenerBatch>,
    /// Those that the control plane adds once it has applied the patches.
    pub unpatched_listeners: Vec<Listener>,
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
    pub inline_routes: Vec<InlineRoutes>,
}

impl SitedListener {
    /// Appends a chain. `routes` is the site of its inline routes, if patches reach them.
    pub fn push_chain(&mut self, chain: Chain, routes: Option<RouteSite>) {
        if let Some(site) = routes {
            self.inline_routes.push(InlineRoutes { chain: self.listener.chains.len(), site });
        }
        self.listener.chains.push(chain);
    }
}

/// A route configuration inside a chain's connection manager, which patches reach.
pub struct InlineRoutes {
    /// The chain's index in its listener.
    pub chain: usize,
    pub site: RouteSite,
}

/// A route configuration.
pub struct SitedRoutes {
    pub site: RouteSite,
    pub body: Value,
}

/// One RDS resource.
pub enum Routes {
    Plain(SitedRoutes),
    /// Each scope is patched under its own name, and they are joined to be served as plain RDS (D11).
    Scoped {
        name: String,
        /// Each with the host that picks it.
        scopes: Vec<(String, SitedRoutes)>,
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

impl Cluster {
    /// One with nothing but its name, for a plan that need only show that it exists.
    pub fn outline(name: &str) -> Self {
        Self { body: object([("name", name.into())]), served: Vec::new(), knowledge: Knowledge::Open }
    }
}

#[derive(Clone)]
pub struct ListenerSite {
    pub name: String,
    pub port: Option<u16>,
    pub context: Context,
    pub knowledge: Knowledge,
}

/// What a `routeConfiguration` match is compared with, as the control plane reads it from the name (P10).
pub struct RouteSite {
    pub name: String,
    pub context: Context,
    pub ports: Vec<u16>,
    pub port_name: String,
    pub gateway: String,
    pub knowledge: Knowledge,
    /// The same for its virtual hosts.
    pub hosts: Knowledge,
}

impl RouteSite {
    pub fn new(name: String, context: Context, ports: Vec<u16>, knowledge: Knowledge) -> Self {
        Self { name, context, ports, port_name: String::new(), gateway: String::new(), knowledge, hosts: knowledge }
    }
}
