//! The workload that a proxy belongs to, and the services that select it.

use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy};
use chainproof_resources::{Service, ServicePort, Workload, selects};

/// The input's workload with the proxy's labels, or else the first with more.
pub fn workload<'a>(mesh: &'a Mesh, proxy: &Proxy) -> Option<&'a Workload> {
    let found = mesh.store.workloads_with(&proxy.namespace, &proxy.labels).filter(|workload| !workload.is_implied());
    let best = found.min_by_key(|workload| workload.labels != proxy.labels)?;
    // Every workload has more labels than none, so a proxy without any belongs only to its like.
    if proxy.labels.is_empty() && !best.labels.is_empty() {
        return None;
    }
    Some(best)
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
pub fn target_port(workload: Option<&Workload>, port: &ServicePort) -> Option<u16> {
    match (&port.target_name, workload) {
        (Some(name), Some(workload)) => workload.named_ports.get(name).copied(),
        _ => Some(port.target),
    }
}
