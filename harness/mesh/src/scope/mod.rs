//! What the proxies of a namespace are told of: services, and the routes to them (SC2 to SC5).
//!
//! A scope is worked out once, and shared by all the proxies for which it must be the same.

mod catalog;
mod imports;
mod kinds;
mod registry;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use chainproof_resources::hosts::HostIndex;
use chainproof_resources::{Semantics, Service, ServicePort, SidecarListener, VirtualService};
use imports::Imports;
use itertools::Itertools;
pub use kinds::Sought;
pub use registry::Registry;

use crate::Mesh;

pub struct Scope {
    /// One for each egress listener of the Sidecar, or a single one for everything.
    pub egress: Vec<Egress>,
    /// One for each host: those of the listeners, and those that their routes lead to.
    services: Vec<Arc<Service>>,
    by_host: HashMap<String, usize>,
    namespace: String,
    kinds: OnceLock<kinds::Kinds>,
}

pub struct Egress {
    pub listener: SidecarListener,
    pub services: Vec<Arc<Service>>,
    pub routes: Vec<Arc<VirtualService>>,
    services_by_host: HostIndex<usize>,
    routes_by_host: HostIndex<usize>,
}

impl Scope {
    fn new(mesh: &Mesh, namespace: &str, listeners: &[SidecarListener]) -> Self {
        let egress: Vec<_> = listeners.iter().map(|listener| Egress::new(mesh, namespace, listener)).collect();
        let (services, by_host) = (Vec::new(), HashMap::new());
        let mut scope =
            Self { egress: Vec::new(), services, by_host, namespace: namespace.to_owned(), kinds: OnceLock::new() };
        for listener in &egress {
            listener.services.iter().for_each(|service| scope.add(service.clone()));
            let destinations = listener.routes.iter().flat_map(|routes| destinations(routes, namespace));
            for (host, port) in destinations {
                let service = mesh.registry.destination(mesh, host, namespace);
                if let Some(service) =
                    service.and_then(|service| on_port(service, listener.listener.service_port().or(port)))
                {
                    scope.add(service);
                }
            }
        }
        Self { egress, ..scope }
    }

    /// Of two services with one host, a Kubernetes Service wins, and else the first gains the ports of its like.
    fn add(&mut self, service: Arc<Service>) {
        let Some(&index) = self.by_host.get(&service.host) else {
            self.by_host.insert(service.host.clone(), self.services.len());
            return self.services.push(service);
        };
        let held = &mut self.services[index];
        if service.is_kubernetes() && !held.is_kubernetes() {
            *held = service;
            return;
        }
        let is_new = |port: &&ServicePort| held.ports.iter().all(|other| other.number != port.number);
        let new_ports: Vec<_> = service.ports.iter().filter(is_new).cloned().collect();
        fn traits(s: &Service) -> impl PartialEq {
            (&s.namespace, &s.resolution, s.kind, &s.labels, &s.selector, &s.export_to)
        }
        if !new_ports.is_empty() && traits(held) == traits(&service) {
            Arc::make_mut(held).ports.extend(new_ports);
        }
    }

    pub fn services(&self) -> &[Arc<Service>] {
        &self.services
    }

    pub fn service(&self, host: &str) -> Option<&Arc<Service>> {
        self.by_host.get(host).map(|&index| &self.services[index])
    }
}

impl Egress {
    fn new(mesh: &Mesh, namespace: &str, listener: &SidecarListener) -> Self {
        let imports = Imports::new(&listener.hosts, namespace, mesh.control_plane.dialect);
        let imported = mesh.registry.services_for(mesh, namespace, &imports).into_iter();
        let mut services: Vec<_> = imported.filter_map(|service| on_port(&service, listener.service_port())).collect();
        keep_one_namespace_a_host(&mut services, namespace);
        let routes = mesh.registry.routes_for(mesh, namespace, &imports);

        let (mut services_by_host, mut routes_by_host) = (HostIndex::default(), HostIndex::default());
        for (index, service) in services.iter().enumerate() {
            services_by_host.add(&service.host, index);
        }
        for (index, routes) in routes.iter().enumerate() {
            routes.hosts.iter().for_each(|host| routes_by_host.add(&host.to_ascii_lowercase(), index));
        }
        Self { listener: listener.clone(), services, routes, services_by_host, routes_by_host }
    }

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

/// The service with only this port, if it has it. Without a port, it is whole.
fn on_port(service: &Arc<Service>, port: Option<u16>) -> Option<Arc<Service>> {
    let Some(number) = port.filter(|&number| service.only_port() != Some(number)) else { return Some(service.clone()) };
    let ports = vec![service.ports.iter().find(|port| port.number == number)?.clone()];
    Some(Arc::new(Service { ports, ..Service::clone(service) }))
}

/// SC4: the proxy's own namespace, else one with a Kubernetes Service, else the first.
fn keep_one_namespace_a_host(services: &mut Vec<Arc<Service>>, namespace: &str) {
    let rank = |service: &Service| (service.namespace == namespace, service.is_kubernetes());
    let mut best: HashMap<&str, &Service> = HashMap::with_capacity(services.len());
    for service in services.iter() {
        let held = best.entry(&service.host).or_insert(service);
        if rank(service) > rank(held) {
            *held = service;
        }
    }
    let losers = services.iter().filter(|service| best[service.host.as_str()].namespace != service.namespace);
    let losers: HashSet<_> = losers.map(Arc::as_ptr).collect();
    services.retain(|service| !losers.contains(&Arc::as_ptr(service)));
}

/// The hosts and ports that routes lead to, bar those of rules for other source namespaces.
fn destinations<'a>(routes: &'a VirtualService, namespace: &'a str) -> impl Iterator<Item = (&'a str, Option<u16>)> {
    let for_namespace = routes.http.iter().filter(move |rule| {
        let mut sources = rule.r#match.iter().map(|entry| &entry.source_namespace).filter(|name| !name.is_empty());
        sources.clone().next().is_none() || sources.any(|name| name == namespace)
    });
    let streams = routes.tcp.iter().chain(&routes.tls).flat_map(|rule| &rule.route);
    let routed = for_namespace.clone().flat_map(|rule| &rule.route).chain(streams).map(|to| &to.destination);
    let mirrored =
        for_namespace.flat_map(|rule| rule.mirror.iter().chain(rule.mirrors.iter().map(|to| &to.destination)));
    routed.chain(mirrored).map(|to| (to.host.as_str(), to.port_number()))
}

fn is_gateway_api(routes: &VirtualService) -> bool {
    routes.semantics == Semantics::GatewayApi
}
