//! The mesh's services and mesh routes, indexed, and the scopes that have been made of them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use chainproof_resources::hosts::{is_within, overlaps};
use chainproof_resources::{DestinationRules, Labels, Service, Sidecar, SidecarListener, VirtualService};

use super::catalog::Catalog;
use super::imports::Imports;
use super::{Scope, is_gateway_api};
use crate::Mesh;

/// The namespace, where it makes a difference, and the egress listeners.
type ScopeKey = (Option<String>, Vec<SidecarListener>);

#[derive(Default)]
pub struct Registry {
    pub destination_rules: DestinationRules,
    pub has_dynamic_dns: bool,
    services: Catalog,
    routes: Catalog,
    /// The namespaces that something singles out, so that their proxies see what others do not.
    singled_out: HashSet<String>,
    /// The labels by which a route or a DestinationRule picks clients.
    client_labels: HashSet<(String, String)>,
    scopes: Mutex<HashMap<ScopeKey, Arc<OnceLock<Arc<Scope>>>>>,
}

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
        let key = (is_particular.then(|| namespace.to_owned()), listeners.clone());
        let slot = self.registry.scopes.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        slot.get_or_init(|| Arc::new(Scope::new(self, namespace, &listeners))).clone()
    }
}

impl Registry {
    pub fn new(mesh: &Mesh) -> Self {
        let store = &mesh.store;
        let is_private = mesh.config.default_destination_rule_export_to.iter().any(|to| to == ".");
        let destination_rules = DestinationRules::new(&store.destination_rules, &mesh.root_namespace, is_private);
        let has_dynamic_dns = store.services.iter().any(|service| service.has_dynamic_dns());
        let mut registry = Self { destination_rules, has_dynamic_dns, ..Self::default() };
        for (place, service) in store.services.iter().enumerate() {
            registry.services.add(place, &service.namespace, std::slice::from_ref(&service.host));
        }
        for (place, routes) in store.mesh_routes.iter().enumerate() {
            registry.routes.add(place, &routes.namespace, &routes.hosts);
        }
        registry.singled_out = registry.namespaces_singled_out(mesh).into_iter().map(str::to_owned).collect();
        let of_routes = store.mesh_routes.iter().flat_map(|routes| sources(routes)).map(|(_, labels)| labels);
        let of_rules = store.destination_rules.iter().filter_map(|rule| rule.selector());
        registry.client_labels = of_routes.chain(of_rules).flat_map(|labels| labels.clone()).collect();
        registry
    }

    fn namespaces_singled_out<'a>(&self, mesh: &'a Mesh) -> HashSet<&'a str> {
        let mut found = HashSet::from([mesh.root_namespace.as_str()]);
        let audience = |export_to: &'a [String], own: &'a str| {
            let named = export_to.iter().filter(|_| !export_to.iter().any(|to| to == "*"));
            named.map(move |to| if to == "." { own } else { to.as_str() })
        };
        for service in &mesh.store.services {
            found.extend(audience(export_to(mesh, service), &service.namespace));
            found.extend((self.services.with_host(&service.host).len() > 1).then_some(service.namespace.as_str()));
        }
        for routes in &mesh.store.mesh_routes {
            let namespace = routes.namespace.as_str();
            found.extend(audience(&routes.export_to, namespace));
            found.extend(sources(routes).map(|(namespace, _)| namespace));
            let has_rival = || routes.hosts.iter().any(|host| self.routes.with_host(host).len() > 1);
            found.extend((is_gateway_api(routes) && has_rival()).then_some(namespace));
        }
        let is_private = !mesh.config.default_destination_rule_export_to.is_empty();
        for rule in &mesh.store.destination_rules {
            found.extend(rule.audience());
            let mut services = self.services.with_host(&rule.host).iter().map(|&place| &mesh.store.services[place]);
            let is_foreign = rule.host.starts_with('*') || services.any(|service| service.namespace != rule.namespace);
            found.extend((is_foreign || is_private).then_some(rule.namespace.as_str()));
        }
        found
    }

    /// Those of a proxy's labels that can change its routes or clusters.
    pub fn telling_labels(&self, labels: &Labels) -> Labels {
        labels.clone().into_iter().filter(|label| self.client_labels.contains(label)).collect()
    }

    /// Those that are exported to the namespace by name, then the public ones, each from oldest to newest.
    pub(super) fn services_for(&self, mesh: &Mesh, namespace: &str, imports: &Imports) -> Vec<Arc<Service>> {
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

    pub(super) fn routes_for(&self, mesh: &Mesh, namespace: &str, imports: &Imports) -> Vec<Arc<VirtualService>> {
        let is_taken = |routes: &&Arc<VirtualService>| {
            let fits = if is_gateway_api(routes) { is_within } else { overlaps };
            routes.hosts.iter().any(|host| imports.take(&routes.namespace, host, fits))
        };
        let candidates = self.routes.candidates(imports).into_iter().map(|place| &mesh.store.mesh_routes[place]);
        let mut taken: Vec<_> =
            candidates.filter(is_taken).filter_map(|routes| Some((routes.reach(namespace)?, routes))).collect();
        taken.sort_by_key(|(reach, _)| *reach);
        taken.into_iter().map(|(_, routes)| routes.clone()).collect()
    }

    /// SC5: the service that a route to `host` means.
    pub(super) fn destination<'a>(&self, mesh: &'a Mesh, host: &str, namespace: &str) -> Option<&'a Arc<Service>> {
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

fn export_to<'a>(mesh: &'a Mesh, service: &'a Service) -> &'a [String] {
    if service.export_to.is_empty() { &mesh.config.default_service_export_to } else { &service.export_to }
}

/// SC2.
fn is_visible(mesh: &Mesh, service: &Service, namespace: &str) -> bool {
    let audience = export_to(mesh, service);
    let has = |wanted: &str| audience.iter().any(|to| to == wanted);
    audience.is_empty() || has("*") || (!has("~") && (has(namespace) || (has(".") && service.namespace == namespace)))
}

/// The `sourceNamespace` and `sourceLabels` of each match.
pub(super) fn sources(routes: &VirtualService) -> impl Iterator<Item = (&str, &Labels)> {
    let http = routes.http.iter().flat_map(|rule| &rule.r#match);
    let streams = routes.tcp.iter().chain(&routes.tls).flat_map(|rule| &rule.r#match);
    http.map(|entry| (entry.source_namespace.as_str(), &entry.source_labels))
        .chain(streams.map(|entry| (entry.source_namespace.as_str(), &entry.source_labels)))
}
