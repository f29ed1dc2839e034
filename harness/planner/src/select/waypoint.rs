//! The services and pods that a waypoint stands in front of.

use std::net::IpAddr;
use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy, Scope};
use chainproof_resources::{Resolution, Service};
use itertools::Itertools;

use super::Knowledge;

pub struct WaypointTraffic {
    pub services: Vec<Arc<Service>>,
    pub knowledge: Knowledge,
    /// The addresses of the pods that use it for the traffic that is addressed to themselves.
    pub pods: Vec<IpAddr>,
    pub scope: Arc<Scope>,
}

impl WaypointTraffic {
    pub(super) fn select(mesh: &Mesh, proxy: &Proxy) -> Self {
        let namespace = &proxy.namespace;
        let name = proxy.gateway_name().unwrap_or_default();
        let mut services = mesh.waypoints.services(namespace, name).to_vec();
        let knowledge = Knowledge::declared_if(!services.is_empty());
        services.retain(|service| service.resolution != Resolution::DynamicDns || service.is_external);
        let pods = mesh.waypoints.pods(namespace, name).iter().copied().unique().collect();
        Self { services, knowledge, pods, scope: mesh.scope(namespace, None) }
    }
}
