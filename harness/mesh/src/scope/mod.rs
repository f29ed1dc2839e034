//! What the proxies of a namespace are told of: services, and the routes to them (SC2 to SC5).
//!
//! A scope is worked out once, and shared by all the proxies for which it must be the same.

mod build;
mod catalog;
mod classify;
mod focus;
mod imports;
mod kinds;
mod registry;
mod special;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use chainproof_resources::hosts::HostIndex;
use chainproof_resources::{Service, SidecarListener, VirtualService};
pub use focus::Sought;
use itertools::Itertools;
use kinds::Kinds;
pub use registry::Registry;

pub struct Scope {
    /// One for each egress listener of the Sidecar, or a single one for everything.
    pub egress: Vec<Egress>,
    /// One for each host: those of the listeners, and those that their routes lead to.
    services: Vec<Arc<Service>>,
    by_host: HashMap<String, usize>,
    namespace: String,
    kinds: OnceLock<Kinds>,
}

pub struct Egress {
    pub listener: SidecarListener,
    pub services: Vec<Arc<Service>>,
    pub routes: Vec<Arc<VirtualService>>,
    services_by_host: HostIndex<usize>,
    routes_by_host: HostIndex<usize>,
}

impl Scope {
    pub fn services(&self) -> &[Arc<Service>] {
        &self.services
    }

    pub fn service(&self, host: &str) -> Option<&Arc<Service>> {
        self.by_host.get(host).map(|&index| &self.services[index])
    }
}

impl Egress {
    /// The services with a host that overlaps this one.
    pub fn services_near<'a>(&'a self, host: &'a str) -> impl Iterator<Item = &'a Arc<Service>> {
        self.services_by_host.overlapping(host).into_iter().map(|&index| &self.services[index])
    }

    /// The places in `services` of those with exactly this host.
    fn places_of(&self, host: &str) -> &[usize] {
        self.services_by_host.get(host)
    }

    /// Of those with exactly this host and this port, the last.
    pub fn service_on(&self, host: &str, port: u16) -> Option<&Arc<Service>> {
        self.places_of(host).iter().map(|&index| &self.services[index]).rfind(|service| service.port(port).is_some())
    }

    /// The places in `routes` of those with a host that overlaps this one, in order.
    pub fn routes_near(&self, host: &str) -> Vec<usize> {
        self.routes_by_host.overlapping(host).into_iter().copied().sorted().dedup().collect_vec()
    }

    /// The place in `routes` of the first with the most specific host that covers this one.
    pub fn closest_routes(&self, host: &str) -> Option<usize> {
        self.routes_by_host.most_specific(host).first().copied()
    }
}
