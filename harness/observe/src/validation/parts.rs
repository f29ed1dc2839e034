//! The configs that Envoy is shown. Every sidecar has every service, so showing each in whole grows with the square of
//! the mesh. In a large one, a sidecar is shown only what sets it apart from one that was shown whole.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy, Role, attachment};
use chainproof_planner::Coverage;
use chainproof_resources::VirtualService;

/// Up to this many proxies times services, all are shown whole.
pub const MOST_IN_WHOLE: usize = 10_000;

pub struct Part {
    pub proxy: Proxy,
    /// `None` for the whole config. Otherwise it is the side that the proxy's role names.
    hosts: Option<Arc<BTreeSet<String>>>,
}

impl Part {
    pub fn coverage(&self) -> Coverage<'_> {
        self.hosts.as_deref().map_or(Coverage::Whole, Coverage::Hosts)
    }
}

pub fn parts(mesh: &Mesh, proxies: &[&Proxy], most_in_whole: usize) -> Vec<Part> {
    let is_small = proxies.len() * mesh.store.services.len() <= most_in_whole;
    let mut views = HashSet::new();
    let mut keys = HashSet::new();
    let mut hosts_by_namespace = HashMap::new();
    let mut parts = Vec::new();
    for &proxy in proxies {
        let sidecar = attachment::sidecar(mesh, proxy).map(|sidecar| sidecar.meta.id());
        let is_first = views.insert((proxy.role, sidecar, mesh.registry.telling_labels(&proxy.labels)));
        let is_whole = is_small || is_first || !proxy.role.is_sidecar();
        if is_whole {
            parts.push(Part { proxy: proxy.clone(), hosts: None });
            continue;
        }
        let hosts = hosts_by_namespace.entry(&proxy.namespace);
        let hosts = hosts.or_insert_with(|| Arc::new(hosts_special_to(mesh, &proxy.namespace)));
        for role in [Role::SidecarInbound, Role::SidecarOutbound] {
            let side = Proxy { role, ..proxy.clone() };
            if keys.insert(chainproof_planner::key(mesh, &side)) {
                parts.push(Part { proxy: side, hosts: Some(hosts.clone()) });
            }
        }
    }
    parts
}

/// The hosts whose config in this namespace may be unlike that in another.
fn hosts_special_to(mesh: &Mesh, namespace: &str) -> BTreeSet<String> {
    let is_for_it = |home: &str, export_to: &[String]| home == namespace || export_to.iter().any(|to| to == namespace);
    let store = &mesh.store;
    let services = store.services.iter().filter(|service| is_for_it(&service.namespace, &service.export_to));
    let routes = store.mesh_routes.iter().filter(|routes| {
        is_for_it(&routes.namespace, &routes.export_to) || source_namespaces(routes).any(|source| source == namespace)
    });
    let rules = store
        .destination_rules
        .iter()
        .filter(|rule| rule.namespace == namespace || rule.audience().any(|to| to == namespace));
    let of_services = services.map(|service| &service.host);
    of_services.chain(routes.flat_map(|routes| &routes.hosts)).chain(rules.map(|rule| &rule.host)).cloned().collect()
}

fn source_namespaces(routes: &VirtualService) -> impl Iterator<Item = &String> {
    let of_http = routes.http.iter().flat_map(|route| &route.r#match).map(|matches| &matches.source_namespace);
    let streams = routes.tcp.iter().chain(&routes.tls).flat_map(|route| &route.r#match);
    of_http.chain(streams.map(|matches| &matches.source_namespace))
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::testing::{mesh, proxy, resource};

    use super::*;

    const CART: &str = "cart.shop.svc.cluster.local";
    const ROUTE: &str = "route: [{destination: {host: cart.shop.svc.cluster.local}}]";

    fn shop_with(kind: &str, id: &str, spec: &str) -> Mesh {
        let cart = resource("Service", "shop/cart", "ports: [{name: http, port: 80}]");
        mesh("istio-1.30", &(cart + &resource(kind, id, &spec.replace("CART", CART).replace("ROUTE", ROUTE))))
    }

    #[test]
    fn a_host_is_special_where_a_resource_singles_out_the_namespace() {
        for (kind, id, spec, is_special) in [
            ("DestinationRule", "shop/x", "host: CART", false),
            ("DestinationRule", "web/x", "host: CART", true),
            ("DestinationRule", "shop/x", "host: CART, exportTo: [web]", true),
            ("VirtualService", "shop/x", "hosts: [CART], http: [{ROUTE}]", false),
            ("VirtualService", "web/x", "hosts: [CART], http: [{ROUTE}]", true),
            ("VirtualService", "shop/x", "hosts: [CART], exportTo: [web], http: [{ROUTE}]", true),
            ("VirtualService", "shop/x", "hosts: [CART], http: [{match: [{sourceNamespace: web}], ROUTE}]", true),
        ] {
            assert_eq!(hosts_special_to(&shop_with(kind, id, spec), "web").contains(CART), is_special, "{id}: {spec}");
        }
    }

    #[test]
    fn past_the_limit_only_the_first_of_equal_sidecars_is_whole() {
        let mesh = shop_with("DestinationRule", "shop/x", "host: CART");
        let proxies = ["app=a", "app=b", "app=c"].map(|labels| proxy(Role::SidecarInbound, labels));
        for (limit, wholes) in [(MOST_IN_WHOLE, [true, true, true]), (0, [true, false, false])] {
            let parts = parts(&mesh, &proxies.each_ref(), limit);
            assert_eq!(Vec::from_iter(parts.iter().map(|part| part.hosts.is_none())), wholes);
        }
    }
}
