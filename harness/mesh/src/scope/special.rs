//! What makes the proxies of two namespaces treat one host differently.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use chainproof_resources::hosts::is_within;

use super::Scope;
use super::registry::sources;
use crate::Mesh;

impl Mesh {
    /// The hosts whose config in this namespace may be unlike that in another, though both import them.
    pub fn hosts_special_to(&self, namespace: &str) -> BTreeSet<String> {
        let is_for_it =
            |home: &str, export_to: &[String]| home == namespace || export_to.iter().any(|to| to == namespace);
        let store = &self.store;
        let services = store.services.iter().filter(|service| is_for_it(&service.namespace, &service.export_to));
        let routes = store.mesh_routes.iter().filter(|routes| {
            is_for_it(&routes.namespace, &routes.export_to) || sources(routes).any(|(source, _)| source == namespace)
        });
        let rules = store
            .destination_rules
            .iter()
            .filter(|rule| rule.namespace == namespace || rule.audience().any(|to| to == namespace));

        let mut hosts: BTreeSet<_> = services.map(|service| service.host.clone()).collect();
        for host in routes.flat_map(|routes| &routes.hosts).chain(rules.map(|rule| &rule.host)) {
            if hosts.insert(host.clone()) && host.starts_with('*') {
                let covered = store.services.iter().filter(|service| is_within(&service.host, host));
                hosts.extend(covered.map(|service| service.host.clone()));
            }
        }
        hosts
    }
}

impl Scope {
    /// Those of its services and of its routes. One may come twice.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        let of_routes = self.egress.iter().flat_map(|egress| &egress.routes).flat_map(|routes| &routes.hosts);
        self.services.iter().map(|service| &service.host).chain(of_routes).map(String::as_str)
    }

    /// A digest of the services and routes that each egress listener imports for a host.
    pub fn imports_of(&self, host: &str) -> u64 {
        let mut hasher = DefaultHasher::new();
        for egress in &self.egress {
            for service in egress.places_of(host).iter().map(|&place| &egress.services[place]) {
                (&service.namespace, &service.name, &service.aliases).hash(&mut hasher);
            }
            for routes in egress.routes_near(host).into_iter().map(|place| &egress.routes[place]) {
                (&routes.namespace, &routes.name).hash(&mut hasher);
            }
            "next listener".hash(&mut hasher);
        }
        self.service(host).map(|service| (&service.namespace, service.ports.len())).hash(&mut hasher);
        hasher.finish()
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::{mesh, resource};

    const CART: &str = "cart.shop.svc.cluster.local";
    const ROUTE: &str = "route: [{destination: {host: cart.shop.svc.cluster.local}}]";

    #[test]
    fn a_host_is_special_where_a_resource_singles_out_the_namespace() {
        for (kind, id, spec, is_special) in [
            ("DestinationRule", "shop/x", "host: CART", false),
            ("DestinationRule", "web/x", "host: CART", true),
            ("DestinationRule", "web/x", "host: '*.shop.svc.cluster.local'", true),
            ("DestinationRule", "web/x", "host: '*.example.com'", false),
            ("DestinationRule", "shop/x", "host: CART, exportTo: [web]", true),
            ("VirtualService", "shop/x", "hosts: [CART], http: [{ROUTE}]", false),
            ("VirtualService", "web/x", "hosts: [CART], http: [{ROUTE}]", true),
            ("VirtualService", "shop/x", "hosts: [CART], exportTo: [web], http: [{ROUTE}]", true),
            ("VirtualService", "shop/x", "hosts: [CART], http: [{match: [{sourceNamespace: web}], ROUTE}]", true),
        ] {
            let cart = resource("Service", "shop/cart", "ports: [{name: http, port: 80}]");
            let other = resource(kind, id, &spec.replace("CART", CART).replace("ROUTE", ROUTE));
            let special = mesh("istio-1.30", &(cart + &other)).hosts_special_to("web");
            assert_eq!(special.contains(CART), is_special, "{id}: {spec}");
        }
    }
}
