//! A sidecar's outbound route configurations, and their virtual hosts (SC11 to SC13).

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use chainproof_mesh::Egress;
use chainproof_resources::hosts::overlaps;
use chainproof_resources::names::LOOSE_HOSTS_PORT;
use chainproof_resources::{Destination, Protocol, Semantics, Service, VirtualService};
use serde_json::Value;

use super::domains::{self, Domain, bracketed};
use super::{CONTEXT, unknown_hosts};
use crate::generate::clusters::outbound_name;
use crate::generate::routes::{self, RouteScope, affinity, default_route, http_routes, route_configuration};
use crate::generate::{RouteSite, Routes, SitedRoutes, labels, manager};
use crate::select::{EgressPart, Knowledge, Reach, Selection};

pub fn virtual_host(selection: &Selection, name: String, domains: Vec<String>, routes: Vec<Value>) -> Value {
    let mut host = routes::virtual_host(name, domains, routes);
    manager::count_attempts(&mut host, selection);
    host
}

#[derive(Clone)]
struct Host {
    name: String,
    domains: Vec<String>,
    routes: Vec<Value>,
    session: Option<Value>,
}

impl Host {
    fn into_body(self, selection: &Selection) -> Value {
        let mut body = virtual_host(selection, self.name, self.domains, self.routes);
        affinity::add_session(&mut body, self.session);
        body
    }
}

/// The route configurations of one port that some chain names.
#[derive(Default)]
struct Requested<'n> {
    /// Whether one is for all of the port's hosts.
    all_hosts: bool,
    single_hosts: BTreeSet<&'n str>,
}

/// Each name is `<port>`, for all of a port's hosts, or `<host>:<port>`, for one.
pub fn route_configurations<'n>(
    selection: &Selection,
    reach: &Reach,
    names: impl Iterator<Item = &'n str>,
) -> Vec<Routes> {
    let mut requested: BTreeMap<u16, Requested> = BTreeMap::new();
    for name in names {
        match name.rsplit_once(':') {
            Some((host, port)) => {
                requested.entry(port.parse().unwrap_or_default()).or_default().single_hosts.insert(host);
            }
            None => requested.entry(name.parse().unwrap_or_default()).or_default().all_hosts = true,
        }
    }
    // By the index of the egress listener, and the port.
    let mut on_ports: HashMap<(usize, u16), Vec<&Service>> = HashMap::new();
    for (index, part) in reach.listeners.iter().enumerate() {
        for (service, port) in part.members.iter().filter(|(_, port)| port.protocol != Protocol::Udp) {
            on_ports.entry((index, port.number)).or_default().push(service);
        }
    }

    let mut configurations = Vec::new();
    for (port, requested) in requested {
        let takes_port = |part: &EgressPart| part.listener.port.as_ref().is_none_or(|own| own.number == port);
        let mut hosts = Vec::new();
        if let Some(index) = reach.listeners.iter().position(takes_port) {
            let part = &reach.listeners[index];
            let services = on_ports.remove(&(index, port)).unwrap_or_default();
            hosts = Port::new(selection, &reach.scope.egress[part.egress], port, services).hosts(&part.routes);
        }
        hosts.sort_by(|a, b| a.name.cmp(&b.name));
        configurations.extend(for_single_hosts(selection, port, &hosts, &requested.single_hosts));
        if requested.all_hosts {
            let all = hosts.into_iter().map(|host| host.into_body(selection));
            configurations.push(configuration(
                port.to_string(),
                vec![port],
                all.chain([unknown_hosts(selection)]).collect(),
            ));
        }
    }
    configurations
}

/// Each has one virtual host, which takes any domain. It has none if no host has the name.
fn for_single_hosts(selection: &Selection, port: u16, hosts: &[Host], names: &BTreeSet<&str>) -> Vec<Routes> {
    let mut configurations = Vec::new();
    let mut unmatched = names.clone();
    for host in hosts {
        for domain in host.domains.iter().filter(|domain| names.contains(domain.as_str())) {
            unmatched.remove(domain.as_str());
            let only = Host { domains: vec!["*".to_owned()], ..host.clone() }.into_body(selection);
            configurations.push(configuration(format!("{domain}:{port}"), Vec::new(), vec![only]));
        }
    }
    for name in unmatched {
        configurations.push(configuration(format!("{name}:{port}"), Vec::new(), Vec::new()));
    }
    configurations
}

fn configuration(name: String, ports: Vec<u16>, hosts: Vec<Value>) -> Routes {
    let body = route_configuration(&name, hosts);
    Routes::Plain(SitedRoutes { site: RouteSite::new(name, CONTEXT, ports, Knowledge::Open), body })
}

/// The services on one port.
struct Port<'a> {
    selection: &'a Selection<'a>,
    egress: &'a Egress,
    number: u16,
    /// Those that the plan covers. Of several with one host, the last counts.
    covered: BTreeMap<&'a str, &'a Service>,
}

/// Routes, and who gets them.
struct Bundle<'a> {
    /// The hosts of a VirtualService that name no service.
    loose_hosts: Vec<&'a str>,
    services: Vec<&'a Service>,
    routes: Vec<Value>,
}

impl<'a> Port<'a> {
    fn new(selection: &'a Selection, egress: &'a Egress, number: u16, services: Vec<&'a Service>) -> Self {
        Self {
            selection,
            egress,
            number,
            covered: services.into_iter().map(|service| (&*service.host, service)).collect(),
        }
    }

    fn service(&self, host: &str) -> Option<&'a Service> {
        self.covered.get(host).copied().or_else(|| self.egress.service_on(host, self.number).map(|service| &**service))
    }

    fn speaks_http(&self, service: &Service) -> bool {
        service.port(self.number).is_some_and(|port| port.protocol.may_be_http())
    }

    /// `covered_routes` are the VirtualServices that the plan covers even if no service leads to them.
    fn hosts(&self, covered_routes: &[usize]) -> Vec<Host> {
        let mut places: BTreeSet<usize> = self.covered.keys().flat_map(|host| self.egress.routes_near(host)).collect();
        if self.number == LOOSE_HOSTS_PORT {
            places.extend(covered_routes);
        }
        let mut by_closest: HashMap<_, Vec<_>> = HashMap::new();
        for (host, &service) in &self.covered {
            by_closest.entry(self.egress.closest_routes(host)).or_default().push(service);
        }
        let closest_to = |place| by_closest.get(&Some(place)).map_or(&[][..], Vec::as_slice);
        let mut bundles: Vec<_> =
            places.into_iter().filter_map(|place| self.bundle(&self.egress.routes[place], closest_to(place))).collect();

        let routed: HashSet<_> =
            bundles.iter().flat_map(|bundle| &bundle.services).map(|service| &service.host).collect();
        let unrouted = self.covered.values().filter(|service| !routed.contains(&service.host));
        for &service in unrouted.filter(|service| self.speaks_http(service) && service.external_name().is_none()) {
            let route = self.route_to(service);
            bundles.push(Bundle { loose_hosts: Vec::new(), services: vec![service], routes: vec![route] });
        }
        self.named(bundles)
    }

    /// For a service that no VirtualService is for.
    fn route_to(&self, service: &Service) -> Value {
        let mut route = default_route(self.selection.mesh, &format!("outbound|{}||{}", self.number, service.host));
        route["decorator"] = labels::host_decorator(&service.host, self.number);
        if let Some(policy) =
            affinity::for_service(self.selection, service, self.number).and_then(affinity::hash_policy)
        {
            route["route"]["hash_policy"] = vec![policy].into();
        }
        route
    }

    /// `closest` are the services for which no VirtualService has a more specific host.
    fn bundle(&self, source: &'a VirtualService, closest: &[&'a Service]) -> Option<Bundle<'a>> {
        let proxy = self.selection.proxy;
        let is_gateway_api = source.semantics == Semantics::GatewayApi;
        let (wildcards, exact): (Vec<_>, Vec<_>) = source.hosts.iter().partition(|host| host.starts_with('*'));
        let mut services = Vec::new();
        let mut loose_hosts = Vec::new();
        for host in exact {
            match self.service(&host.to_ascii_lowercase()) {
                Some(service) => services.push(service),
                None => loose_hosts.push(host.as_str()),
            }
        }
        for host in wildcards {
            let near = closest.iter().copied().filter(|service| overlaps(host, &service.host));
            let is_on_port = |service: &Arc<Service>| service.port(self.number).is_some();
            if is_gateway_api || (near.clone().next().is_none() && !self.egress.services_near(host).any(is_on_port)) {
                loose_hosts.push(host);
            } else {
                services.extend(near);
            }
        }
        // A Gateway API route holds for everybody if the service's owner wrote it, and else for its own namespace.
        let home = &source.namespace;
        if is_gateway_api && !services.iter().any(|service| service.namespace == *home || proxy.namespace == *home) {
            return None;
        }
        services.retain(|service| self.speaks_http(service));
        if services.is_empty() && self.number != LOOSE_HOSTS_PORT {
            return None;
        }
        services.retain(|service| self.covered.contains_key(&*service.host));
        // Only the services of this port are known here, and each as if it had no other.
        let cluster = |to: &Destination| {
            let alias = self.service(&to.host).and_then(Service::external_name);
            outbound_name(&Destination { host: alias.unwrap_or(&to.host).to_owned(), ..to.clone() }, None, self.number)
        };
        let routes = http_routes(source, &RouteScope::for_mesh(self.selection, self.number, &cluster));
        if routes.is_empty() { None } else { Some(Bundle { loose_hosts, services, routes }) }
    }

    /// A virtual host for each member of each bundle. The first to want a name or a domain gets it.
    fn named(&self, bundles: Vec<Bundle>) -> Vec<Host> {
        let mut names = HashSet::new();
        let mut taken = HashSet::new();
        let mut hosts = Vec::new();
        let is_full_name = |name: &str| self.service(name).is_some_and(|service| self.speaks_http(service));
        for Bundle { loose_hosts, services, mut routes } in bundles {
            let loose = loose_hosts.into_iter().map(str::to_ascii_lowercase).map(|host| {
                let domains = vec![Domain { name: bracketed(&host), is_alternative: false }];
                (host, domains)
            });
            let of_services = services.into_iter().map(|service| {
                let address = self.selection.address_of(service);
                (service.host.clone(), domains::of_service(service, address, self.selection.proxy))
            });
            let mut members = loose.chain(of_services).peekable();
            while let Some((host, mut domains)) = members.next() {
                let name = format!("{}:{}", bracketed(&host), self.number);
                let session = self.service(&host).and_then(|service| affinity::session(self.selection, service));
                if !names.insert(host) {
                    continue;
                }
                domains.retain(|domain| {
                    !(domain.is_alternative && is_full_name(&domain.name))
                        && taken.insert(domain.name.to_ascii_lowercase())
                });
                if !domains.is_empty() {
                    let routes = if members.peek().is_some() { routes.clone() } else { std::mem::take(&mut routes) };
                    hosts.push(Host {
                        name,
                        domains: domains.into_iter().map(|domain| domain.name).collect(),
                        routes,
                        session,
                    });
                }
            }
        }
        hosts
    }
}
