//! The few services of a scope that stand for all of them, as far as some patches can tell.
//!
//! A patch picks an outbound object by a name, a port, or what the object holds. Two ports of services are of one
//! *kind* if what is generated for them differs only in names and numbers. A patch that names neither treats them
//! alike, so a plan that has all that is named, and the first of each kind, shows all that the patch can do.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;
use std::sync::Arc;

use chainproof_resources::names::LOOSE_HOSTS_PORT;
use chainproof_resources::{Protocol, Service, ServicePort, VirtualService};
use itertools::Itertools;

use super::registry::sources;
use super::{Egress, Scope, is_gateway_api};
use crate::Mesh;

/// What one match block asks for.
#[derive(Default)]
pub struct Sought<'a> {
    /// Hosts, domains and addresses.
    pub names: Vec<&'a str>,
    pub ports: Vec<u16>,
    /// Names that many services can share: of routes, of subsets, and SNI hosts.
    pub tags: Vec<&'a str>,
}

/// The part of a scope to plan.
#[derive(Default)]
pub struct Focus {
    /// The ports of each host.
    pub ports: BTreeMap<String, BTreeSet<u16>>,
    /// Places in each egress listener's `routes`.
    pub routes: BTreeSet<(usize, usize)>,
}

type Key = (Option<u16>, Option<String>);

#[derive(Default)]
pub(super) struct Kinds {
    /// Among the services with a port, a tag, both or neither: the first host and port of each kind.
    first_ports: HashMap<Key, Vec<(String, u16)>>,
    /// The same for routes, by tag.
    first_routes: HashMap<Option<String>, Vec<(usize, usize)>>,
    /// By address and alias.
    hosts_by_name: HashMap<String, Vec<String>>,
}

impl Scope {
    /// `namespace` is the proxy's, which completes short names.
    pub fn focus(&self, mesh: &Mesh, namespace: &str, sought: &[Sought]) -> Focus {
        let kinds = self.kinds.get_or_init(|| Kinds::new(mesh, self));
        let mut focus = Focus::default();
        let mut hosts = BTreeSet::new();
        let mut keys = vec![(None, None)];
        for Sought { names, ports, tags } in sought {
            hosts.extend(names.iter().flat_map(|name| kinds.hosts_called(name, namespace)));
            let tags = tags.iter().map(|&tag| Some(tag.to_owned())).chain([None]);
            for port in ports.iter().copied().map(Some).chain([None]) {
                keys.extend(tags.clone().map(|tag| (port, tag)));
            }
        }
        let mut keys = keys.into_iter().sorted().dedup().collect_vec();
        for (_, tag) in &keys {
            focus.routes.extend(kinds.first_routes.get(tag).into_iter().flatten());
        }
        for (index, egress) in self.egress.iter().enumerate() {
            let named = hosts.iter().flat_map(|host| egress.routes_by_host.get(host));
            focus.routes.extend(named.map(|&place| (index, place)));
        }
        hosts.extend(focus.routes.iter().flat_map(|&(egress, place)| self.egress[egress].routes[place].hosts.clone()));
        if !focus.routes.is_empty() {
            keys.push((Some(LOOSE_HOSTS_PORT), None));
        }

        let named = hosts.iter().flat_map(|host| self.variants_of(host));
        let named = named.flat_map(|service| service.stream_ports().map(|port| (&service.host, port.number)));
        let firsts = |key: &Key| kinds.first_ports.get(key).into_iter().flatten().map(|(host, port)| (host, *port));
        let chosen: Vec<_> = named.chain(keys.iter().flat_map(firsts)).collect();
        // What a port's listener holds depends on the first of each kind that shares it.
        let ports = chosen.iter().map(|&(_, port)| port).sorted().dedup().collect_vec();
        for (host, port) in ports.into_iter().flat_map(|port| firsts(&(Some(port), None))).chain(chosen) {
            focus.ports.entry(host.clone()).or_default().insert(port);
        }
        focus
    }

    /// The services with this host, as each egress listener has it and as the scope has it.
    fn variants_of<'a>(&'a self, host: &'a str) -> impl Iterator<Item = &'a Service> {
        let of = move |egress: &'a Egress| egress.places_of(host).iter().map(|&place| &egress.services[place]);
        self.egress.iter().flat_map(of).chain(self.service(host)).map(|service| &**service)
    }

    /// The ports in focus of the services of one egress listener, or of the scope's own, in their order.
    pub fn members(&self, egress: Option<usize>, focus: Option<&Focus>) -> Vec<(Arc<Service>, ServicePort)> {
        let egress = egress.map(|index| &self.egress[index]);
        let services = egress.map_or(&self.services, |egress| &egress.services);
        let places_of = |host: &String| match egress {
            Some(egress) => egress.places_of(host),
            None => self.by_host.get(host).map_or(&[][..], std::slice::from_ref),
        };
        let mut places: Vec<_> = match focus {
            Some(focus) => focus.ports.keys().flat_map(places_of).copied().collect(),
            None => (0..services.len()).collect(),
        };
        places.sort();
        let mut members = Vec::new();
        for service in places.into_iter().map(|place| &services[place]) {
            let wanted = focus.and_then(|focus| focus.ports.get(&service.host));
            // A listener with a port of its own is built even for a service that has that port for UDP.
            let takes_udp = egress.is_some_and(|egress| egress.listener.port.is_some());
            let ports = service.ports.iter().filter(|port| takes_udp || port.protocol != Protocol::Udp);
            let ports = ports.filter(|port| wanted.is_none_or(|wanted| wanted.contains(&port.number)));
            members.extend(ports.map(|port| (service.clone(), port.clone())));
        }
        members
    }
}

impl Kinds {
    fn new(mesh: &Mesh, scope: &Scope) -> Self {
        let mut kinds = Self::default();
        let mut seen = HashSet::new();
        let route_kinds: Vec<Vec<_>> = scope
            .egress
            .iter()
            .map(|egress| egress.routes.iter().map(|routes| route_kind(routes, egress)).collect())
            .collect();
        for (index, egress) in scope.egress.iter().enumerate() {
            for (place, routes) in egress.routes.iter().enumerate() {
                for tag in route_tags(routes).map(Some).chain([None]) {
                    if seen.insert(digest((index, &tag, route_kinds[index][place]))) {
                        kinds.first_routes.entry(tag).or_default().push((index, place));
                    }
                }
            }
        }

        let of_listeners =
            scope.egress.iter().enumerate().flat_map(|(i, e)| e.services.iter().map(move |s| (Some(i), s)));
        let mut on_ports: BTreeMap<u16, Vec<u64>> = BTreeMap::new();
        let mut entries = Vec::new();
        for (egress, service) in of_listeners.chain(scope.services.iter().map(|service| (None, service))) {
            let rules = mesh.registry.destination_rules.candidates(service, &scope.namespace);
            let mut tags: Vec<_> =
                rules.iter().flat_map(|rule| &rule.subsets).map(|subset| subset.name.clone()).collect();
            let mut surroundings = Vec::new();
            if let Some(index) = egress {
                for place in scope.egress[index].routes_near(&service.host) {
                    tags.extend(route_tags(&scope.egress[index].routes[place]));
                    surroundings.push(route_kinds[index][place]);
                }
                kinds.add_names(service);
            }
            for port in service.stream_ports() {
                let policies = rules.iter().flat_map(|rule| {
                    let subsets = rule.subsets.iter().map(Some).chain([None]);
                    subsets.map(|subset| (rule.selector(), rule.policy(port.number, subset).tls.map(|tls| tls.mode)))
                });
                let kind = digest((egress, service_kind(service, port), &surroundings, policies.collect::<Vec<_>>()));
                if seen.insert(digest((port.number, kind))) {
                    on_ports.entry(port.number).or_default().push(kind);
                }
                entries.push((service, port.number, kind, tags.clone()));
            }
        }

        // Two ports are alike if the same kinds of services share them, in the same order.
        let crowds: HashMap<_, _> =
            on_ports.into_iter().map(|(port, kinds)| (port, digest((port == LOOSE_HOSTS_PORT, kinds)))).collect();
        for (service, port, kind, tags) in entries {
            for tag in tags.into_iter().map(Some).chain([None]) {
                for key in [(Some(port), tag.clone()), (None, tag)] {
                    if seen.insert(digest((&key, kind, crowds[&port]))) {
                        kinds.first_ports.entry(key).or_default().push((service.host.clone(), port));
                    }
                }
            }
        }
        kinds
    }

    fn add_names(&mut self, service: &Service) {
        let address = service.address.range().map(|(address, _)| address.to_string());
        let endpoints = service.endpoints.iter().map(|endpoint| endpoint.address.clone());
        for name in address.into_iter().chain(endpoints).chain(service.aliases.iter().cloned()) {
            self.hosts_by_name.entry(name).or_default().push(service.host.clone());
        }
    }

    /// The hosts for which a listener, a domain or a cluster could have this name.
    fn hosts_called(&self, name: &str, namespace: &str) -> Vec<String> {
        let stem = name.trim_start_matches("*.").trim_end_matches('.');
        let stem = stem.split_once('/').map_or(stem, |(address, _length)| address);
        let mut hosts = vec![name.to_owned(), name.trim_end_matches('.').to_owned(), stem.to_owned()];
        hosts.extend([".cluster.local", ".svc.cluster.local"].map(|suffix| format!("{stem}{suffix}")));
        hosts.push(format!("{stem}.{namespace}.svc.cluster.local"));
        let others: Vec<_> = hosts.iter().filter_map(|name| self.hosts_by_name.get(name)).flatten().cloned().collect();
        hosts.extend(others);
        hosts
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn service_kind(service: &Service, port: &ServicePort) -> impl Hash {
    let reach = (discriminant(&service.address), discriminant(&service.resolution), service.endpoints.len().min(2));
    (reach, service.is_kubernetes(), service.is_external, service.host.starts_with('*'), port.protocol)
}

/// What decides which routes there are, and of which action.
fn route_kind(routes: &VirtualService, egress: &Egress) -> u64 {
    let service_of = |host: &String| egress.places_of(host).first().map(|&place| &egress.services[place]);
    let host_kind =
        |host| (service_of(host).map(|service| service.port(LOOSE_HOSTS_PORT).is_some()), host.starts_with('*'));
    let hosts = routes.hosts.iter().map(host_kind).sorted().dedup().collect_vec();
    let is_foreign = |host| service_of(host).is_some_and(|service| service.namespace != routes.namespace);
    let consumer = (is_gateway_api(routes) && routes.hosts.iter().any(is_foreign)).then_some(&routes.namespace);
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
