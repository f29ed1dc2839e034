//! The few services of a scope that stand for all of them, as far as some patches can tell.
//!
//! A patch picks an outbound object by a name, a port, or what the object holds. Two ports of services are of one
//! *kind* if what is generated for them differs only in names and numbers. A patch that names neither treats them
//! alike, so a plan that has all that is named, and the first of each kind, shows all that the patch can do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chainproof_resources::names::LOOSE_HOSTS_PORT;
use chainproof_resources::{Protocol, Service, ServicePort};

use super::kinds::{Key, Kinds};
use super::{Egress, Scope};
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

impl Scope {
    /// `namespace` is the proxy's, which completes short names.
    pub fn focus(&self, mesh: &Mesh, namespace: &str, sought: &[Sought]) -> Focus {
        let kinds = self.kinds.get_or_init(|| Kinds::new(mesh, self));
        let mut focus = Focus::default();
        let mut hosts = BTreeSet::new();
        let mut keys = BTreeSet::from([Key::default()]);
        for Sought { names, ports, tags } in sought {
            hosts.extend(
                names.iter().flat_map(|name| kinds.hosts_called(name, namespace, &mesh.install.cluster_domain)),
            );
            let tags = tags.iter().map(|&tag| Some(tag.to_owned())).chain([None]);
            for port in ports.iter().copied().map(Some).chain([None]) {
                keys.extend(tags.clone().map(|tag| Key { port, tag }));
            }
        }
        for Key { tag, .. } in &keys {
            focus.routes.extend(kinds.first_routes.get(tag).into_iter().flatten());
        }
        for (index, egress) in self.egress.iter().enumerate() {
            let named = hosts.iter().flat_map(|host| egress.routes_by_host.get(host));
            focus.routes.extend(named.map(|&place| (index, place)));
        }
        hosts.extend(focus.routes.iter().flat_map(|&(egress, place)| self.egress[egress].routes[place].hosts.clone()));
        if !focus.routes.is_empty() {
            keys.insert(Key::of_port(LOOSE_HOSTS_PORT));
        }

        let named = hosts.iter().flat_map(|host| self.variants_of(host));
        let named = named.flat_map(|service| service.stream_ports().map(|port| (&service.host, port.number)));
        let firsts = |key: &Key| kinds.first_ports.get(key).into_iter().flatten().map(|(host, port)| (host, *port));
        let chosen: Vec<_> = named.chain(keys.iter().flat_map(firsts)).collect();
        // What a port's listener holds depends on the first of each kind that shares it.
        let ports: BTreeSet<_> = chosen.iter().map(|&(_, port)| port).collect();
        for (host, port) in ports.into_iter().flat_map(|port| firsts(&Key::of_port(port))).chain(chosen) {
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
