//! The services that a proxy stands in front of, and those that it can reach.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Knowledge, Patches};
use crate::manifest::{Mesh, MtlsMode, Protocol, Service, ServicePort, Sidecar, selects};
use crate::plan::{Coverage, Proxy};

/// How many objects beyond its own a sampled proxy gets.
pub(super) const SAMPLE: usize = 3;

pub struct SidecarTraffic {
    /// By target port.
    pub inbound: BTreeMap<u16, InboundPort>,
    pub inbound_knowledge: Knowledge,
    pub mtls: MtlsMode,
    pub port_mtls: BTreeMap<u16, MtlsMode>,
    /// Those that are exported to its namespace.
    pub visible: Vec<Arc<Service>>,
    /// The ports of those that its Sidecar lets it reach.
    pub outbound: Vec<(Arc<Service>, ServicePort)>,
}

pub struct InboundPort {
    pub service_port: u16,
    pub protocol: Protocol,
    pub hosts: Vec<String>,
}

pub struct WaypointTraffic {
    pub services: Vec<Arc<Service>>,
    pub knowledge: Knowledge,
}

impl SidecarTraffic {
    pub(super) fn select(mesh: &Mesh, proxy: &Proxy, sidecar: Option<&Sidecar>, visible: Vec<Arc<Service>>) -> Self {
        let inbound = inbound_ports(mesh, proxy, sidecar);
        let (mtls, port_mtls) = mtls_modes(mesh, proxy);
        let mut outbound = Vec::new();
        for service in &visible {
            let is_in_scope =
                |port: &&ServicePort| sidecar.is_none_or(|scope| scope.admits(&proxy.namespace, service, port.number));
            outbound.extend(service.ports.iter().filter(is_in_scope).map(|port| (service.clone(), port.clone())));
        }
        let inbound_knowledge = Knowledge::declared_if(!inbound.is_empty());
        Self { inbound, inbound_knowledge, mtls, port_mtls, visible, outbound }
    }
}

impl WaypointTraffic {
    pub(super) fn select(mesh: &Mesh, proxy: &Proxy) -> Self {
        let waypoint = format!("{}/{}", proxy.namespace, proxy.gateway_name().unwrap_or_default());
        let services = mesh.store.services_by_waypoint.get(&waypoint).to_vec();
        Self { knowledge: Knowledge::declared_if(!services.is_empty()), services }
    }
}

/// The services that select the proxy's pod.
pub(super) fn own<'a>(mesh: &'a Mesh, proxy: &Proxy) -> impl Iterator<Item = &'a Arc<Service>> {
    let neighbours = mesh.store.services_by_namespace.get(&proxy.namespace).iter();
    neighbours.filter(|service| !service.selector.is_empty() && selects(&service.selector, &proxy.labels))
}

/// The pod's port that a Service's port leads to.
pub(super) fn target_port(mesh: &Mesh, proxy: &Proxy, port: &ServicePort) -> u16 {
    let pods = mesh.store.workloads.get(&proxy.namespace).iter();
    let mut own = pods.filter(|pod| selects(&proxy.labels, &pod.labels));
    let named = port.target_name.as_ref().and_then(|name| own.find_map(|pod| pod.named_ports.get(name).copied()));
    named.unwrap_or(port.target)
}

/// A Sidecar's ingress list replaces what the Services declare.
fn inbound_ports(mesh: &Mesh, proxy: &Proxy, sidecar: Option<&Sidecar>) -> BTreeMap<u16, InboundPort> {
    let mut ports = BTreeMap::new();
    let mut declare = |port: &ServicePort, host: Option<&String>| {
        let new = InboundPort { service_port: port.number, protocol: port.protocol, hosts: Vec::new() };
        ports.entry(target_port(mesh, proxy, port)).or_insert(new).hosts.extend(host.cloned());
    };
    match sidecar.filter(|sidecar| !sidecar.ingress.is_empty()) {
        Some(sidecar) => sidecar.ingress.iter().for_each(|port| declare(port, None)),
        None => {
            for service in own(mesh, proxy) {
                service.ports.iter().for_each(|port| declare(port, Some(&service.host)));
            }
        }
    }
    ports
}

/// The workload's mode, and those of single ports. The narrowest policy that sets a mode decides.
fn mtls_modes(mesh: &Mesh, proxy: &Proxy) -> (MtlsMode, BTreeMap<u16, MtlsMode>) {
    let within = |namespace: &str| mesh.store.peer_authentication.get(namespace).iter();
    let wide = |namespace| within(namespace).find(|policy| policy.attachment.selector.is_empty());
    let own = within(&proxy.namespace)
        .find(|policy| !policy.attachment.selector.is_empty() && selects(&policy.attachment.selector, &proxy.labels));
    let narrowest_first = [own, wide(&proxy.namespace), wide(&mesh.root_namespace)];
    let mut modes = narrowest_first.into_iter().flatten().map(|policy| policy.spec.mtls.mode);
    let mode = modes.find(|mode| *mode != MtlsMode::Unset).unwrap_or(MtlsMode::Permissive);
    let ports = own.into_iter().flat_map(|policy| &policy.spec.port_level_mtls);
    (mode, ports.map(|(&port, mtls)| (port, if mtls.mode == MtlsMode::Unset { mode } else { mtls.mode })).collect())
}

/// The oldest service of each host that is exported to the proxy's namespace.
pub(super) fn visible(mesh: &Mesh, proxy: &Proxy, patches: &Patches, coverage: Coverage) -> Vec<Arc<Service>> {
    let store = &mesh.store;
    let mut services: Vec<_> = match coverage {
        Coverage::Whole => store.services.iter().collect(),
        Coverage::Sample => {
            let mut sample: Vec<_> = store.services_by_namespace.get(&proxy.namespace).iter().collect();
            sample.extend(store.services.iter().take(SAMPLE));
            for word in patches.in_force.iter().flat_map(|patch| mentioned(&patch.matches)) {
                sample.extend(store.services_by_host.get(&word));
                let on_port = word.parse().map_or(&[][..], |port: u16| store.services_by_port.get(&port));
                sample.extend(on_port.iter().take(SAMPLE));
            }
            sample
        }
    };
    let mut hosts = BTreeSet::new();
    services.retain(|service| service.is_visible_from(&proxy.namespace) && hosts.insert(&service.host));
    services.into_iter().cloned().collect()
}

/// The hosts and ports in a match block.
fn mentioned(matches: &crate::manifest::Match) -> Vec<String> {
    let listener =
        matches.listener.iter().flat_map(|l| [l.name.clone(), l.port_number.to_string(), l.filter_chain.sni.clone()]);
    let routes = matches.route_configuration.iter();
    let routes = routes
        .flat_map(|r| [r.name.clone(), r.port_number.to_string(), r.vhost.name.clone(), r.vhost.domain_name.clone()]);
    let cluster = matches.cluster.iter().flat_map(|c| [c.name.clone(), c.port_number.to_string(), c.service.clone()]);
    listener
        .chain(routes)
        .chain(cluster)
        .flat_map(|field| field.split(['|', ':', '_']).map(str::to_owned).collect::<Vec<_>>())
        .collect()
}
