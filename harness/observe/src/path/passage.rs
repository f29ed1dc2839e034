//! A request's way through one Envoy, and the parts of the config and of the mesh that it met there.

use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy, Role, Selectable, attachment};
use chainproof_network::{Destination, Place};
use chainproof_planner::config::{Chain, Config, Dial};
use chainproof_resources::{DestinationRule, Meta, Policy};
use chainproof_xds::view::{Route, RouteConfiguration, VirtualHost};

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

    /// The resource of the user's that puts this filter in its chain.
    pub fn users_resource(&self, filter: &str) -> Option<&Meta> {
        let named = self.chain()?.all_filters().filter(|(_, own)| own.name() == filter);
        let mut sources = named.map(|(_, own)| &own.origin.source);
        sources.find(|source| source.is_users())?.resource().map(|meta| &**meta)
    }

    /// The request's, without its port.
    pub fn host(&self) -> Option<&str> {
        self.logged.request.as_ref()?.authority.split(':').next()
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

    /// Those that may be the one which took the request. Envoy reports only its name, which several may share.
    pub fn routes(&self) -> impl Iterator<Item = Route<'_>> {
        self.virtual_host().into_iter().flat_map(VirtualHost::routes).filter(|route| route.name() == self.seen.route)
    }

    /// The one that it was sent to. A TCP proxy that finds no endpoint reports none, and then it is the planned one.
    pub fn cluster(&self) -> &str {
        let planned = || self.chain()?.filters.last()?.body["typed_config"]["cluster"].as_str();
        if self.seen.cluster.is_empty() { planned().unwrap_or_default() } else { &self.seen.cluster }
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
        let service = mesh.store.services_by_host.get(self.cluster().rsplit('|').next()?).first()?;
        mesh.registry.destination_rules.find(service, &self.proxy.namespace, Some(&self.proxy.labels))
    }
}
