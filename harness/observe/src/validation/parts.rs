//! The configs that Envoy is shown. Every sidecar has every service, so showing each in whole grows with the square of
//! the mesh. In a large one, a sidecar is shown only what sets it apart from one that was shown whole.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy, Role, attachment};
use chainproof_planner::Coverage;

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
        let hosts = hosts.or_insert_with(|| Arc::new(mesh.hosts_special_to(&proxy.namespace)));
        for role in [Role::SidecarInbound, Role::SidecarOutbound] {
            let side = Proxy { role, ..proxy.clone() };
            if keys.insert(chainproof_planner::key(mesh, &side)) {
                parts.push(Part { proxy: side, hosts: Some(hosts.clone()) });
            }
        }
    }
    parts
}

#[cfg(test)]
mod tests {
    use chainproof_mesh::testing::{mesh, proxy, resource};

    use super::*;

    #[test]
    fn past_the_limit_only_the_first_of_equal_sidecars_is_whole() {
        let mesh = mesh("istio-1.30", &resource("Service", "shop/cart", "ports: [{name: http, port: 80}]"));
        let proxies = ["app=a", "app=b", "app=c"].map(|labels| proxy(Role::SidecarInbound, labels));
        for (limit, wholes) in [(MOST_IN_WHOLE, [true, true, true]), (0, [true, false, false])] {
            let parts = parts(&mesh, &proxies.each_ref(), limit);
            assert_eq!(Vec::from_iter(parts.iter().map(|part| part.hosts.is_none())), wholes);
        }
    }
}
