//! The routes that some proxy has, by the host that they lead to.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use chainproof_network::{Dataplane, Network, Pod};
use chainproof_planner::gateway_servers;
use chainproof_resources::hosts::HostIndex;
use chainproof_resources::{
    Destination, HeaderChanges, HttpRoute, Meta, Server, ServicePort, StreamRoute, TlsMode, VirtualService, Weighted,
};
use chainproof_source::Location;

/// One destination of one rule.
pub(in crate::lint) struct Route<'a> {
    /// `None` for a route of the sidecars and waypoints.
    pub gateway: Option<Arc<Pod>>,
    pub to: &'a Destination,
    pub carried: Carried<'a>,
    /// The resource that has it.
    pub meta: &'a Meta,
    weighted: &'a Weighted,
}

#[derive(Clone, Copy)]
pub(in crate::lint) enum Carried<'a> {
    Http(&'a HttpRoute),
    Tcp,
    /// The client's own, which the proxy passes through.
    Tls,
}

impl<'a> Route<'a> {
    /// One that names no port keeps that of its listener, which may be any.
    pub fn leads_to_port(&self, port: &ServicePort) -> bool {
        self.to.port_number().is_none_or(|number| number == port.number)
    }

    pub fn locate(&self) -> Location {
        self.meta.locate(self.to.mention.as_ref().map_or("/metadata/name", |mention| &mention.pointer))
    }

    /// What it does to a request's headers.
    pub fn header_changes(&self) -> impl Iterator<Item = &'a HeaderChanges> + use<'a> {
        let of_rule = if let Carried::Http(rule) = self.carried { rule.headers.as_ref() } else { None };
        of_rule.into_iter().chain(&self.weighted.headers).map(|headers| &headers.request)
    }
}

pub(super) fn by_host<'a>(network: &Network<'a>) -> HashMap<&'a str, Vec<Route<'a>>> {
    let store = &network.mesh.store;
    let mut all = Vec::new();
    for routes in &store.mesh_routes {
        all.extend(Binding { name: VirtualService::MESH, gateway: None, passes_tls: true }.routes(routes));
    }
    for pod in network.pods() {
        let Dataplane::Gateway(proxy) = &pod.dataplane else { continue };
        let mut by_name: BTreeMap<&str, Vec<&Server>> = BTreeMap::new();
        for served in gateway_servers(network.mesh, proxy) {
            by_name.entry(&served.server.gateway).or_default().push(served.server);
        }
        for (name, servers) in by_name {
            let mut hosts = HostIndex::default();
            for (_, host) in servers.iter().flat_map(|server| server.scoped_hosts()) {
                hosts.add(host, ());
            }
            let passes_tls = servers.iter().any(|server| server.tls_mode() == Some(TlsMode::Passthrough));
            let binding = Binding { name, gateway: Some(pod), passes_tls };
            for routes in store.routes_by_gateway.get(&name.to_owned()) {
                let is_served = routes.hosts.iter().any(|host| !hosts.overlapping(host).is_empty());
                if is_served && routes.reach(&pod.namespace).is_some() {
                    all.extend(binding.routes(routes));
                }
            }
        }
    }
    let mut by_host: HashMap<_, Vec<_>> = HashMap::new();
    for route in all {
        let to: &'a Destination = route.to;
        by_host.entry(to.host.as_str()).or_default().push(route);
    }
    by_host
}

/// What routes are bound to: `mesh`, or a Gateway on one of its pods.
struct Binding<'b> {
    name: &'b str,
    gateway: Option<&'b Arc<Pod>>,
    passes_tls: bool,
}

impl Binding<'_> {
    fn routes<'a>(&self, routes: &'a VirtualService) -> Vec<Route<'a>> {
        let http = routes.http.iter().filter(|rule| self.takes(rule.r#match.iter().map(|entry| &entry.gateways)));
        let takes_stream = |rule: &&StreamRoute| self.takes(rule.r#match.iter().map(|entry| &entry.gateways));
        let of_tls_rules = if self.passes_tls { Carried::Tls } else { Carried::Tcp };
        let splits = http
            .map(|rule| (Carried::Http(rule), &rule.route))
            .chain(routes.tcp.iter().filter(takes_stream).map(|rule| (Carried::Tcp, &rule.route)))
            .chain(routes.tls.iter().filter(takes_stream).map(|rule| (of_tls_rules, &rule.route)));
        let mut found = Vec::new();
        for (carried, split) in splits {
            for weighted in split.iter().filter(|to| to.weight > 0 || split.len() == 1) {
                let to = &weighted.destination;
                let written = to.mention.as_ref().map(|mention| &mention.meta).or(routes.meta.as_ref());
                let gateway = self.gateway.cloned();
                found.extend(written.map(|meta| Route { gateway, to, carried, meta, weighted }));
            }
        }
        found
    }

    /// Whether a rule is for it, going by the `gateways` of each of the rule's matches.
    fn takes<'r>(&self, mut matches: impl ExactSizeIterator<Item = &'r Vec<String>>) -> bool {
        matches.len() == 0 || matches.any(|names| names.is_empty() || names.iter().any(|name| name == self.name))
    }
}
