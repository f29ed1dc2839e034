//! A request's way through one Envoy, and the parts of the config and of the mesh that it met there.

use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy, Role, Selectable, attachment};
use chainproof_network::{Destination, Place};
use chainproof_planner::config::{Chain, Config, Dial};
use chainproof_resources::{DestinationRule, Policy};
use chainproof_xds::view::{RouteConfiguration, VirtualHost};

use super::{HopPlan, Logged};
use crate::{Deployment, Observation};

#[derive(Clone)]
pub struct Passage {
    pub proxy: Proxy,
    pub plan: Arc<HopPlan>,
    /// What the connection was addressed to.
    pub destination: Destination,
    /// The connection, with the chain that Envoy picked.
    pub dial: Dial,
    pub deployment: Arc<Deployment>,
    pub seen: Observation,
    pub logged: Logged,
}

impl Passage {
    pub fn config(&self) -> &Config {
        &self.plan.config
    }

    pub fn chain(&self) -> Option<&Chain> {
        self.config().chain_of(&self.dial)
    }

    /// Those of its chain.
    pub fn virtual_hosts(&self) -> impl Iterator<Item = VirtualHost<'_>> {
        let routes = self.chain().and_then(Chain::manager).and_then(|manager| self.config().routes_of(manager));
        routes.map(RouteConfiguration).into_iter().flat_map(RouteConfiguration::virtual_hosts)
    }

    /// The one for the request's host: by its name, or else by the longest wildcard.
    pub fn virtual_host(&self) -> Option<VirtualHost<'_>> {
        let authority = self.logged.request.as_ref()?.authority.to_ascii_lowercase();
        let names = [&authority, authority.split(':').next()?];
        let rank = |domain: &str| match domain.strip_prefix('*') {
            Some(suffix) => names.iter().any(|name| name.ends_with(suffix)).then_some(suffix.len()),
            None => names.contains(&domain).then_some(usize::MAX),
        };
        let ranked = self.virtual_hosts().filter_map(|host| Some((host.domains().filter_map(rank).max()?, host)));
        ranked.max_by_key(|(rank, _)| *rank).map(|(_, host)| host)
    }

    /// The policies of one kind that its chain enforces.
    pub fn policies<'m, T>(&self, mesh: &Mesh, all: &'m Selectable<Policy<T>>) -> Vec<&'m Policy<T>> {
        match (&self.destination.place, self.proxy.role) {
            (_, Role::SidecarOutbound) => Vec::new(),
            (Place::Service(service), Role::Waypoint) => attachment::policies(mesh, &self.proxy, all, Some(service)),
            _ => attachment::policies(mesh, &self.proxy, all, None),
        }
    }

    /// That of the cluster which the request was sent to.
    pub fn destination_rule<'m>(&self, mesh: &'m Mesh) -> Option<&'m DestinationRule> {
        let service = mesh.store.services_by_host.get(self.seen.cluster.rsplit('|').next()?).first()?;
        mesh.registry.destination_rules.find(service, &self.proxy.namespace, Some(&self.proxy.labels))
    }
}
