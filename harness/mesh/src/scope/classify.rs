//! Sorts the service ports and the routes of a scope into kinds: those whose config differs only in names and numbers.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use chainproof_resources::names::LOOSE_HOSTS_PORT;
use chainproof_resources::{Resolution, Service, ServicePort, VirtualService};
use itertools::Itertools;

use super::kinds::{Key, Kinds};
use super::registry::sources;
use super::{Egress, Scope};
use crate::Mesh;

/// One port of one service, with the digest of its kind.
struct Classified<'a> {
    service: &'a Service,
    port: u16,
    kind: u64,
    tags: Vec<String>,
}

impl Kinds {
    pub fn new(mesh: &Mesh, scope: &Scope) -> Self {
        let kinds_in = |egress: &Egress| egress.routes.iter().map(|routes| route_kind(routes, egress)).collect();
        let route_kinds: Vec<Vec<u64>> = scope.egress.iter().map(kinds_in).collect();
        let mut kinds = Self::default();
        kinds.add_first_routes(scope, &route_kinds);
        for service in scope.egress.iter().flat_map(|egress| &egress.services) {
            kinds.add_names(service);
        }
        kinds.add_first_ports(classify_ports(mesh, scope, &route_kinds));
        kinds
    }

    fn add_first_routes(&mut self, scope: &Scope, route_kinds: &[Vec<u64>]) {
        let mut seen = HashSet::new();
        for (index, egress) in scope.egress.iter().enumerate() {
            for (place, routes) in egress.routes.iter().enumerate() {
                for tag in route_tags(routes).map(Some).chain([None]) {
                    if seen.insert(digest((index, &tag, route_kinds[index][place]))) {
                        self.first_routes.entry(tag).or_default().push((index, place));
                    }
                }
            }
        }
    }

    fn add_first_ports(&mut self, ports: Vec<Classified>) {
        let port_kinds = port_kinds(&ports);
        let mut seen = HashSet::new();
        for Classified { service, port, kind, tags } in ports {
            for tag in tags.into_iter().map(Some).chain([None]) {
                for key in [Key { port: Some(port), tag: tag.clone() }, Key { port: None, tag }] {
                    if seen.insert(digest((&key, kind, port_kinds[&port]))) {
                        self.first_ports.entry(key).or_default().push((service.host.clone(), port));
                    }
                }
            }
        }
    }
}

/// Those of each egress listener's services, and then of the scope's own.
fn classify_ports<'a>(mesh: &Mesh, scope: &'a Scope, route_kinds: &[Vec<u64>]) -> Vec<Classified<'a>> {
    let listeners = scope.egress.iter().enumerate().map(|(index, egress)| (Some(index), &egress.services));
    let mut classified = Vec::new();
    for (egress, services) in listeners.chain([(None, &scope.services)]) {
        for service in services {
            let rules = mesh.registry.destination_rules.candidates(service, &scope.namespace);
            let mut tags: Vec<_> =
                rules.iter().flat_map(|rule| &rule.subsets).map(|subset| subset.name.clone()).collect();
            let mut routes_around = Vec::new();
            if let Some(index) = egress {
                for place in scope.egress[index].routes_near(&service.host) {
                    tags.extend(route_tags(&scope.egress[index].routes[place]));
                    routes_around.push(route_kinds[index][place]);
                }
            }
            for port in service.stream_ports() {
                let policies = rules.iter().flat_map(|rule| {
                    let subsets = rule.subsets.iter().map(Some).chain([None]);
                    subsets.map(|subset| (rule.selector(), rule.policy(port.number, subset).kind()))
                });
                let kind = digest((egress, service_kind(service, port), &routes_around, policies.collect_vec()));
                classified.push(Classified { service, port: port.number, kind, tags: tags.clone() });
            }
        }
    }
    classified
}

/// Two port numbers are alike if the same kinds of services share them, in the same order.
fn port_kinds(ports: &[Classified]) -> HashMap<u16, u64> {
    let mut sharing: BTreeMap<u16, Vec<u64>> = BTreeMap::new();
    for entry in ports.iter().unique_by(|entry| (entry.port, entry.kind)) {
        sharing.entry(entry.port).or_default().push(entry.kind);
    }
    sharing.into_iter().map(|(port, kinds)| (port, digest((port == LOOSE_HOSTS_PORT, kinds)))).collect()
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn service_kind(service: &Service, port: &ServicePort) -> impl Hash {
    let reach =
        (discriminant(&service.address), discriminant(&service.resolution), service.named_endpoints().len().min(2));
    let dialling =
        (service.dialling.prefers_near_endpoints(), service.dialling.stated_targets.contains_key(&port.number));
    let all_take_mtls = service.resolution == Resolution::None
        && service.endpoints.iter().all(|endpoint| endpoint.tls_mode() != "disabled");
    let is_tunnelled =
        service.endpoints.iter().all(|endpoint| endpoint.takes_tunnels()) && !service.endpoints.is_empty();
    (
        reach,
        dialling,
        is_tunnelled,
        all_take_mtls,
        service.is_kubernetes(),
        service.is_external,
        service.host.starts_with('*'),
        port.protocol,
    )
}

/// What decides which routes there are, and of which action.
fn route_kind(routes: &VirtualService, egress: &Egress) -> u64 {
    let service_of = |host: &String| egress.places_of(host).first().map(|&place| &egress.services[place]);
    let host_kind =
        |host| (service_of(host).map(|service| service.port(LOOSE_HOSTS_PORT).is_some()), host.starts_with('*'));
    let hosts = routes.hosts.iter().map(host_kind).sorted().dedup().collect_vec();
    let is_foreign = |host| service_of(host).is_some_and(|service| service.namespace != routes.namespace);
    let consumer = (routes.is_gateway_api() && routes.hosts.iter().any(is_foreign)).then_some(&routes.namespace);
    let http = routes.http.iter().map(|rule| {
        let ports: Vec<_> = rule.r#match.iter().map(|entry| (entry.port, &entry.gateways)).collect();
        (rule.redirect.is_some(), rule.direct_response.is_some(), rule.route.is_empty(), ports)
    });
    let streams = routes.tcp.iter().chain(&routes.tls).flat_map(|rule| &rule.r#match);
    let streams = streams.map(|entry| (entry.port, entry.destination_subnets.is_empty()));
    let shape = (http.collect::<Vec<_>>(), streams.collect::<Vec<_>>(), routes.tcp.len(), routes.tls.len());
    digest((hosts, consumer, shape, sources(routes).collect::<Vec<_>>()))
}

fn route_tags(routes: &VirtualService) -> impl Iterator<Item = String> {
    let names = routes.http.iter().flat_map(|rule| {
        let named_matches = rule.r#match.iter().filter(|entry| !entry.name.is_empty());
        named_matches.map(|entry| format!("{}.{}", rule.name, entry.name)).chain([rule.name.clone()])
    });
    let server_names = routes.tls.iter().flat_map(|rule| &rule.r#match).flat_map(|entry| entry.sni_hosts.clone());
    names.chain(server_names).filter(|tag| !tag.is_empty())
}
