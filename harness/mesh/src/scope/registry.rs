//! The mesh's services and mesh routes, indexed, and the scopes that have been made of them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use chainproof_resources::{
    DestinationRules, LOCALITY_LABELS, Labels, Locality, MeshConfig, Service, SidecarListener, VirtualService,
};

use super::Scope;
use super::catalog::Catalog;
use crate::store::Store;

/// Proxies with equal keys share a scope.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct ScopeKey {
    /// `None` where it makes no difference.
    pub namespace: Option<String>,
    pub listeners: Vec<SidecarListener>,
}

#[derive(Default)]
pub struct Registry {
    pub destination_rules: DestinationRules,
    pub has_dynamic_dns: bool,
    pub(super) services: Catalog,
    pub(super) routes: Catalog,
    /// The namespaces that something singles out, so that their proxies see what others do not.
    pub(super) singled_out: HashSet<String>,
    /// The labels by which a route or a DestinationRule picks clients.
    client_labels: HashSet<(String, String)>,
    /// The keys of those by which a client prefers some endpoints to others (EP6).
    ranking_keys: HashSet<String>,
    pub(super) scopes: Mutex<HashMap<ScopeKey, Arc<OnceLock<Arc<Scope>>>>>,
}

impl Registry {
    pub(crate) fn new(store: &Store, config: &MeshConfig, root_namespace: &str) -> Self {
        let is_private = config.default_destination_rule_export_to.iter().any(|to| to == ".");
        let destination_rules = DestinationRules::new(&store.destination_rules, root_namespace, is_private);
        let has_dynamic_dns = store.services.iter().any(|service| service.has_dynamic_dns());
        let mut registry = Self { destination_rules, has_dynamic_dns, ..Self::default() };
        for (place, service) in store.services.iter().enumerate() {
            registry.services.add(place, &service.namespace, std::slice::from_ref(&service.host));
        }
        for (place, routes) in store.mesh_routes.iter().enumerate() {
            registry.routes.add(place, &routes.namespace, &routes.hosts);
        }
        let singled_out = registry.namespaces_singled_out(store, config);
        registry.singled_out = singled_out.into_iter().chain([root_namespace]).map(str::to_owned).collect();
        let of_routes = store.mesh_routes.iter().flat_map(|routes| sources(routes)).map(|(_, labels)| labels);
        let of_rules = store.destination_rules.iter().filter_map(|rule| rule.selector());
        registry.client_labels = of_routes.chain(of_rules).flat_map(|labels| labels.clone()).collect();
        registry.ranking_keys = ranking_keys(store, config);
        registry
    }

    fn namespaces_singled_out<'a>(&self, store: &'a Store, config: &'a MeshConfig) -> HashSet<&'a str> {
        let mut found = HashSet::new();
        let audience = |export_to: &'a [String], own: &'a str| {
            let named = if export_to.iter().any(|to| to == "*") { &[] } else { export_to };
            named.iter().map(move |to| if to == "." { own } else { to.as_str() })
        };
        for service in &store.services {
            found.extend(audience(export_to(config, service), &service.namespace));
            if self.services.with_host(&service.host).len() > 1 {
                found.insert(service.namespace.as_str());
            }
        }
        for routes in &store.mesh_routes {
            let namespace = routes.namespace.as_str();
            found.extend(audience(&routes.export_to, namespace));
            found.extend(sources(routes).map(|(namespace, _)| namespace));
            let has_rival = || routes.hosts.iter().any(|host| self.routes.with_host(host).len() > 1);
            if routes.is_gateway_api() && has_rival() {
                found.insert(namespace);
            }
        }
        let is_private = !config.default_destination_rule_export_to.is_empty();
        for rule in &store.destination_rules {
            found.extend(rule.audience());
            let mut services = self.services.with_host(&rule.host).iter().map(|&place| &store.services[place]);
            let is_foreign = rule.host.starts_with('*') || services.any(|service| service.namespace != rule.namespace);
            if is_foreign || is_private {
                found.insert(rule.namespace.as_str());
            }
        }
        found
    }

    /// Those of a proxy's labels that can change its routes, clusters or endpoints.
    pub fn telling_labels(&self, labels: &Labels) -> Labels {
        let is_telling =
            |label: &(String, String)| self.client_labels.contains(label) || self.ranking_keys.contains(&label.0);
        labels.clone().into_iter().filter(is_telling).collect()
    }
}

fn ranking_keys(store: &Store, config: &MeshConfig) -> HashSet<String> {
    let balancers = store.destination_rules.iter().flat_map(|rule| rule.load_balancers());
    let of_rules = balancers.map(|balancer| (&balancer.locality_lb_setting, &balancer.zone_aware_lb_setting));
    let placing = Locality::STATING_LABELS.into_iter().chain(LOCALITY_LABELS).chain(["topology.istio.io/network"]);
    let mut keys: HashSet<_> = placing.map(str::to_owned).collect();
    for (localities, zones) in of_rules.chain([(&config.locality_lb_setting, &config.zone_aware_lb_setting)]) {
        keys.extend(localities.iter().flat_map(|settings| settings.failover_priority.clone()));
        keys.extend(zones.iter().flat_map(|settings| settings.failover_priority.clone()));
    }
    keys
}

pub(super) fn export_to<'a>(config: &'a MeshConfig, service: &'a Service) -> &'a [String] {
    if service.export_to.is_empty() { &config.default_service_export_to } else { &service.export_to }
}

/// The `sourceNamespace` and `sourceLabels` of each match.
pub(super) fn sources(routes: &VirtualService) -> impl Iterator<Item = (&str, &Labels)> {
    let http = routes.http.iter().flat_map(|rule| &rule.r#match);
    let streams = routes.tcp.iter().chain(&routes.tls).flat_map(|rule| &rule.r#match);
    http.map(|entry| (entry.source_namespace.as_str(), &entry.source_labels))
        .chain(streams.map(|entry| (entry.source_namespace.as_str(), &entry.source_labels)))
}
