//! The services that a waypoint stands in front of.

use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy, Scope};
use chainproof_resources::{Resolution, Service};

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
        let namespace = &proxy.namespace;
        let name = proxy.gateway_name().unwrap_or_default();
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
