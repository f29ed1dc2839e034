//! Works out a scope: what each egress listener imports, and what its routes lead to (SC2 to SC5).

use std::collections::HashMap;
use std::sync::{Arc, OnceLock, PoisonError};

use chainproof_resources::hosts::{HostIndex, is_within, overlaps};
use chainproof_resources::{Service, ServicePort, Sidecar, SidecarListener, VirtualService};

use super::imports::Imports;
use super::registry::{Registry, ScopeKey, export_to};
use super::{Egress, Scope};
use crate::Mesh;

impl Mesh {
    /// Gateways and waypoints have no Sidecar.
    pub fn scope(&self, namespace: &str, sidecar: Option<&Sidecar>) -> Arc<Scope> {
        let mut listeners = sidecar.map(|sidecar| sidecar.egress.clone()).unwrap_or_default();
        if listeners.is_empty() {
            listeners.push(SidecarListener { hosts: vec!["*/*".to_owned()], ..SidecarListener::default() });
        }
        let mut hosts = listeners.iter().flat_map(|listener| &listener.hosts);
        let is_relative = hosts.any(|host| host.trim_start_matches('~').starts_with("./"));
        let is_particular = is_relative || self.registry.singled_out.contains(namespace);
        let key = ScopeKey { namespace: is_particular.then(|| namespace.to_owned()), listeners: listeners.clone() };
        let slot = self.registry.scopes.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        slot.get_or_init(|| Arc::new(Scope::new(self, namespace, &listeners))).clone()
    }
}

impl Scope {
    fn new(mesh: &Mesh, namespace: &str, listeners: &[SidecarListener]) -> Self {
        let mut scope = Self {
            egress: Vec::new(),
            services: Vec::new(),
            by_host: HashMap::new(),
            namespace: namespace.to_owned(),
            kinds: OnceLock::new(),
        };
        for listener in listeners {
            let egress = Egress::new(mesh, namespace, listener);
            for service in &egress.services {
                scope.add(service.clone());
            }
            for (host, port) in egress.routes.iter().flat_map(|routes| destinations(routes, namespace)) {
                if let Some(service) = mesh.registry.destination(mesh, host, namespace)
                    && let Some(service) = on_port(service, listener.service_port().or(port))
                {
                    scope.add(service);
                }
            }
            scope.egress.push(egress);
        }
        scope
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

        if !new_ports.is_empty() && are_alike(held, &service) {
            Arc::make_mut(held).ports.extend(new_ports);
        }
    }
}

impl Egress {
    fn new(mesh: &Mesh, namespace: &str, listener: &SidecarListener) -> Self {
        let imports = Imports::new(&listener.hosts, namespace, mesh.control_plane.dialect);
        let imported = mesh.registry.services_for(mesh, namespace, &imports).into_iter();
        let mut services: Vec<_> = imported.filter_map(|service| on_port(&service, listener.service_port())).collect();
        keep_one_namespace_a_host(&mut services, namespace);
        let routes = mesh.registry.routes_for(mesh, namespace, &imports);

        let mut services_by_host = HostIndex::default();
        let mut routes_by_host = HostIndex::default();
        for (index, service) in services.iter().enumerate() {
            services_by_host.add(&service.host, index);
        }
        for (index, routes) in routes.iter().enumerate() {
            for host in &routes.hosts {
                routes_by_host.add(&host.to_ascii_lowercase(), index);
            }
        }
        Self { listener: listener.clone(), services, routes, services_by_host, routes_by_host }
    }
}

impl Registry {
    /// Those that are exported to the namespace by name, then the public ones, each from oldest to newest.
    fn services_for(&self, mesh: &Mesh, namespace: &str, imports: &Imports) -> Vec<Arc<Service>> {
        let candidates = self.services.candidates(imports).into_iter().map(|place| &mesh.store.services[place]);
        let mut taken: Vec<_> = candidates
            .filter(|service| {
                is_visible(mesh, service, namespace) && imports.take(&service.namespace, &service.host, is_within)
            })
            .collect();
        taken.sort_by_key(|service| is_visible(mesh, service, "*"));
        let with_imported_aliases = |service: &Arc<Service>| {
            let is_taken = |alias: &&String| imports.take(&service.namespace, alias, is_within);
            match service.aliases.iter().filter(is_taken).cloned().collect::<Vec<_>>() {
                aliases if aliases == service.aliases => service.clone(),
                aliases => Arc::new(Service { aliases, ..Service::clone(service) }),
            }
        };
        taken.into_iter().map(with_imported_aliases).collect()
    }

    fn routes_for(&self, mesh: &Mesh, namespace: &str, imports: &Imports) -> Vec<Arc<VirtualService>> {
        let is_taken = |routes: &&Arc<VirtualService>| {
            let fits = if routes.is_gateway_api() { is_within } else { overlaps };
            routes.hosts.iter().any(|host| imports.take(&routes.namespace, host, fits))
        };
        let candidates = self.routes.candidates(imports).into_iter().map(|place| &mesh.store.mesh_routes[place]);
        let mut taken: Vec<_> =
            candidates.filter(is_taken).filter_map(|routes| Some((routes.reach(namespace)?, routes))).collect();
        taken.sort_by_key(|(reach, _)| *reach);
        taken.into_iter().map(|(_, routes)| routes.clone()).collect()
    }

    /// The service that a route to `host` means: one of the proxy's namespace, or else one that it sees (SC5).
    fn destination<'a>(&self, mesh: &'a Mesh, host: &str, namespace: &str) -> Option<&'a Arc<Service>> {
        let all = self.services.with_host(host).iter().map(|&place| &mesh.store.services[place]);
        let own = all.clone().filter(|service| service.namespace == namespace);
        let visible = all.filter(|service| is_visible(mesh, service, namespace));
        own.min_by_key(|service| !service.is_kubernetes()).or_else(|| {
            if mesh.control_plane.dialect.destinations_prefer_kubernetes {
                visible.min_by_key(|service| !service.is_kubernetes())
            } else {
                visible.min_by_key(|service| (&service.namespace, !service.is_kubernetes()))
            }
        })
    }
}

/// Whether a service is exported to a namespace (SC2).
fn is_visible(mesh: &Mesh, service: &Service, namespace: &str) -> bool {
    let audience = export_to(&mesh.config, service);
    let has = |wanted: &str| audience.iter().any(|to| to == wanted);
    audience.is_empty() || has("*") || (!has("~") && (has(namespace) || (has(".") && service.namespace == namespace)))
}

/// Whether two services of one host may pool their ports.
fn are_alike(a: &Service, b: &Service) -> bool {
    a.namespace == b.namespace
        && a.resolution == b.resolution
        && a.kind == b.kind
        && a.labels == b.labels
        && a.selector == b.selector
        && a.export_to == b.export_to
}

/// The service with only this port, if it has it. Without a port, it is whole.
fn on_port(service: &Arc<Service>, port: Option<u16>) -> Option<Arc<Service>> {
    let Some(number) = port.filter(|&number| service.only_port() != Some(number)) else { return Some(service.clone()) };
    let ports = vec![service.ports.iter().find(|port| port.number == number)?.clone()];
    Some(Arc::new(Service { ports, ..Service::clone(service) }))
}

/// Of the namespaces with one host, keeps the proxy's own, else one with a Kubernetes Service, else the first (SC4).
fn keep_one_namespace_a_host(services: &mut Vec<Arc<Service>>, namespace: &str) {
    let rank = |service: &Service| (service.namespace == namespace, service.is_kubernetes());
    let mut best: HashMap<&str, &Service> = HashMap::with_capacity(services.len());
    for service in services.iter() {
        let held = best.entry(&service.host).or_insert(service);
        if rank(service) > rank(held) {
            *held = service;
        }
    }
    let wins = |service: &Arc<Service>| best[service.host.as_str()].namespace == service.namespace;
    let mut verdicts = services.iter().map(wins).collect::<Vec<_>>().into_iter();
    services.retain(|_| verdicts.next() == Some(true));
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
