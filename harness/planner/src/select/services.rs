//! The workload that a proxy belongs to, and the services that it stands in front of.

use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy, Scope};
use chainproof_resources::{Resolution, Service, ServicePort, Workload, selects};

use super::Knowledge;

pub struct WaypointTraffic {
    pub services: Vec<Arc<Service>>,
    pub knowledge: Knowledge,
    /// Whether some pod may use it, so that traffic can come for a pod's own address.
    pub serves_pods: bool,
    pub scope: Arc<Scope>,
}

impl WaypointTraffic {
    pub(super) fn select(mesh: &Mesh, proxy: &Proxy) -> Self {
        let (namespace, name) = (&proxy.namespace, proxy.gateway_name().unwrap_or_default());
        let gateway = mesh.api_gateway(namespace, name);
        let traffic_type = gateway.and_then(|meta| meta.manifest.labels.get("istio.io/waypoint-for"));
        let traffic_type = traffic_type.map_or("service", String::as_str);
        let mut services = mesh.store.services_by_waypoint.get(&format!("{namespace}/{name}")).to_vec();
        let knowledge = Knowledge::declared_if(!services.is_empty());
        let is_served = |service: &Service| {
            let is_let_in =
                service.namespace == *namespace || gateway.is_none_or(|meta| mesh.lets_in(meta, &service.namespace));
            let is_internal_dynamic = service.resolution == Resolution::DynamicDns && !service.is_external;
            ["service", "all"].contains(&traffic_type) && is_let_in && !is_internal_dynamic
        };
        services.retain(|service| is_served(service));
        let serves_pods = gateway.is_none() || ["workload", "all"].contains(&traffic_type);
        Self { services, knowledge, serves_pods, scope: mesh.scope(namespace, None) }
    }
}

/// The input's workload with the proxy's labels, or else the first with more.
pub fn workload<'a>(mesh: &'a Mesh, proxy: &Proxy) -> Option<&'a Workload> {
    let found = mesh.store.workloads_with(&proxy.namespace, &proxy.labels).filter(|workload| !workload.is_implied());
    let best = found.min_by_key(|workload| workload.labels != proxy.labels)?;
    (!proxy.labels.is_empty() || best.labels.is_empty()).then_some(best)
}

/// The services that select the proxy's pod, from oldest to newest.
pub fn own<'a>(mesh: &'a Mesh, proxy: &Proxy) -> impl Iterator<Item = &'a Arc<Service>> + use<'a> {
    let keys = proxy.labels.clone().into_iter().map(|label| (proxy.namespace.clone(), label));
    let candidates = keys.flat_map(|key| mesh.store.services_by_selector.get(&key));
    let mut own: Vec<_> = candidates.filter(|service| selects(&service.selector, &proxy.labels)).collect();
    own.sort_by_key(|service| (service.created, &service.host));
    own.into_iter()
}

/// The pod's port that a service's port leads to. A pod that lacks the named port gets none of its traffic.
pub(super) fn target_port(workload: Option<&Workload>, port: &ServicePort) -> Option<u16> {
    match (&port.target_name, workload) {
        (Some(name), Some(workload)) => workload.named_ports.get(name).copied(),
        _ => Some(port.target),
    }
}
