//! The second stage: adds the resources that a connection or a patch needs, where the input is silent on them.
//!
//! [`Mesh::speaks_of`] says where that is. They are ordinary ports, services and routes, which later stages treat like
//! any other. Only which clusters are lacking is not known until those stages have run.

mod clusters;
mod gateway;
mod ports;

use std::collections::BTreeSet;
use std::sync::Arc;

use chainproof_mesh::{Addressed, Mesh, Proxy, Role, Topic, is_of_waypoint};
use chainproof_resources::{Address, Kind, Labels, Resolution, made_up_address};
pub use clusters::{ServiceCluster, settle_calls};
pub use gateway::UPSTREAM;
use itertools::Itertools;
use ports::{Demand, Gap};

use crate::Assumption;
use crate::config::Connection;
use crate::select::{InboundPort, InboundTraffic, Knowledge, Reach, Selection, Traffic, WaypointTraffic};

pub fn assume<'a>(mut selection: Selection<'a>, connections: &[Connection]) -> Selection<'a> {
    if selection.keeps_listeners {
        return selection;
    }
    let Selection { mesh, proxy, .. } = selection;
    let has_workload = selection.workload.is_some();
    let demand = Demand { proxy, has_workload, connections, patches: &selection.patches, plugins: &selection.plugins };
    let assumptions = match &mut selection.traffic {
        Traffic::Gateway(traffic) => gateway::complete(traffic, mesh, &demand),
        Traffic::Sidecar { inbound, outbound } => {
            let inbound = inbound.as_mut().map(|traffic| complete_inbound(traffic, mesh, &demand));
            let outbound = outbound.as_mut().map(|reach| complete_outbound(reach, mesh, &demand));
            // Only what was assumed on the side that was asked for is named.
            let of_side = if proxy.role == Role::SidecarInbound { inbound } else { outbound };
            of_side.unwrap_or_default()
        }
        Traffic::Waypoint(traffic) => complete_waypoint(traffic, mesh, &demand),
    };
    selection.assumptions = assumptions.into_iter().unique().collect();
    selection
}

fn listeners(gaps: &[Gap]) -> Vec<Assumption> {
    gaps.iter().map(|gap| Assumption::Listener { port: gap.port }).collect()
}

fn complete_inbound(traffic: &mut InboundTraffic, mesh: &Mesh, demand: &Demand) -> Vec<Assumption> {
    let has_ports = !traffic.ports.is_empty()
        || (demand.has_workload && mesh.speaks_of(Topic::ServicesIn(&demand.proxy.namespace)))
        || mesh.speaks_of(Topic::ServicesOf(demand.proxy));
    if has_ports {
        return Vec::new();
    }
    let gaps = demand.gaps(Role::SidecarInbound, &BTreeSet::new(), 8080);
    traffic.ports.extend(gaps.iter().map(|gap| (gap.port, InboundPort::captured(&gap.service_port()))));
    listeners(&gaps)
}

fn complete_outbound(reach: &mut Reach, mesh: &Mesh, demand: &Demand) -> Vec<Assumption> {
    let mut assumptions = Vec::new();
    let dialled: BTreeSet<_> =
        demand.connections_to(Role::SidecarOutbound).iter().filter_map(|connection| connection.port).collect();
    // A headless Service's TCP ports have a listener for each pod, and the input may lack the pods.
    for (service, port) in reach.listeners.iter_mut().flat_map(|part| &mut part.members) {
        let lacks_pods =
            service.is_kubernetes() && service.resolution == Resolution::None && service.endpoints.is_empty();
        let is_dialled = !port.protocol.is_http() && dialled.contains(&port.number);
        if lacks_pods && is_dialled && !mesh.shows_all_backends(service, &Labels::new()) {
            Arc::make_mut(service).address = Address::Ip(made_up_address(&service.host));
            assumptions.push(Assumption::HeadlessPod { host: service.host.clone() });
        }
    }
    // A port that a Sidecar or `exportTo` hides is declared all the same.
    let mut declared: BTreeSet<_> =
        dialled.into_iter().filter(|port| !mesh.store.services_by_port.get(port).is_empty()).collect();
    // One port of any service is enough to show that the input has some.
    let any_port = mesh.store.services.iter().flat_map(|service| service.stream_ports()).next();
    declared.extend(any_port.map(|port| port.number));
    let gaps = service_gaps(mesh, demand, Role::SidecarOutbound, &declared);
    for gap in &gaps {
        reach.assume((Arc::new(gap.service(&demand.proxy.namespace)), gap.service_port()));
    }
    assumptions.extend(listeners(&gaps));
    assumptions
}

/// The ports for which a service may be assumed: in the namespace that the host names, or else in the proxy's.
fn service_gaps(mesh: &Mesh, demand: &Demand, role: Role, declared: &BTreeSet<u16>) -> Vec<Gap> {
    let mut gaps = demand.gaps(role, declared, 80);
    gaps.retain(|gap| {
        let host = gap.connection.hostname().filter(|host| host.contains('.'));
        !mesh.speaks_of(host.map_or(Topic::ServicesIn(&demand.proxy.namespace), Topic::Host))
    });
    gaps
}

fn complete_waypoint(traffic: &mut WaypointTraffic, mesh: &Mesh, demand: &Demand) -> Vec<Assumption> {
    let namespace = &demand.proxy.namespace;
    let mut assumptions = Vec::new();
    // The label is often on a Namespace that the input lacks.
    if traffic.knowledge == Knowledge::Assumed && !mesh.speaks_of(Topic::UsersOf(demand.proxy)) {
        let neighbours = mesh.store.services_by_namespace.get(namespace).iter();
        let unlabelled = neighbours.filter(|service| {
            !service.labels.contains_key("istio.io/use-waypoint") && !is_of_waypoint(&service.labels)
        });
        traffic.services.extend(unlabelled.cloned());
        if !traffic.services.is_empty() {
            traffic.knowledge = Knowledge::Declared;
            assumptions.push(Assumption::WaypointServices { namespace: namespace.clone() });
        }
    }
    // A request to a pod's own address needs a pod, which the input may lack or leave unlabelled.
    let gateway = demand.proxy.gateway_name().and_then(|name| mesh.api_gateway(namespace, name));
    let has_namespace = || mesh.resources_of(Kind::Namespace).any(|meta| meta.name == *namespace);
    let shows_pods = || has_namespace() && mesh.speaks_of(Topic::WorkloadsIn(namespace));
    let wants_pod =
        |gateway| mesh.is_waypoint_for(gateway, Addressed::Pod) && !demand.connections.is_empty() && !shows_pods();
    if traffic.pods.is_empty() && gateway.is_none_or(wants_pod) {
        traffic.pods.push(Proxy::SOME_ADDRESS);
    }
    let declared = traffic.services.iter().flat_map(|service| &service.ports).map(|port| port.number).collect();
    let gaps = service_gaps(mesh, demand, Role::Waypoint, &declared);
    traffic.services.extend(gaps.iter().map(|gap| Arc::new(gap.service(namespace))));
    assumptions.extend(listeners(&gaps));
    assumptions
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Options;
    use crate::select::select;
    use crate::testing::{mesh, proxy, resource};

    #[test]
    fn only_what_the_input_is_silent_on_is_assumed() {
        let service = resource("Service", "cart", "selector: {app: cart}, ports: [{name: http, port: 80}]");
        let on_port = "{applyTo: LISTENER, match: {listener: {portNumber: 7000}}, patch: {operation: REMOVE}}";
        let patch = resource("EnvoyFilter", "f", &format!("configPatches: [{on_port}]"));
        let server = "{port: {number: 80, name: http, protocol: HTTP}, hosts: ['*']}";
        let gateway = resource("Gateway", "g", &format!("selector: {{app: cart}}, servers: [{server}]"));
        let unbound = "hosts: [a.com], gateways: [other], http: [{route: [{destination: {host: cart}}]}]";
        let with_route = gateway.clone() + &resource("VirtualService", "v", unbound);
        let listener = |port| Assumption::Listener { port };
        let catch_all = |port| Assumption::CatchAllRoute { domain: "*".to_owned(), port };
        for (yaml, role, dialled, expected) in [
            ("", Role::SidecarInbound, None, vec![listener(8080)]),
            ("", Role::SidecarOutbound, None, vec![listener(80)]),
            ("", Role::Gateway, None, vec![listener(8080), catch_all(8080)]),
            ("", Role::Gateway, Some(81), vec![listener(81), catch_all(81)]),
            (&patch, Role::SidecarInbound, None, vec![listener(7000)]),
            (&service, Role::SidecarInbound, None, vec![]),
            (&service, Role::SidecarInbound, Some(80), vec![]),
            (&service, Role::SidecarInbound, Some(81), vec![]),
            (&service, Role::SidecarOutbound, Some(81), vec![]),
            (&gateway, Role::Gateway, None, vec![catch_all(80)]),
            (&gateway, Role::Gateway, Some(81), vec![catch_all(80)]),
            (&with_route, Role::Gateway, Some(80), vec![]),
            (&service, Role::Waypoint, None, vec![Assumption::WaypointServices { namespace: "shop".to_owned() }]),
        ] {
            let mesh = mesh("istio-1.30", yaml);
            let proxy = proxy(role, "app=cart");
            let connection = Connection { port: dialled, ..Connection::default() };
            let selection = assume(select(&mesh, &proxy, Options::default()), &[connection]);
            assert_eq!(selection.assumptions, expected, "{role}, port {dialled:?}: {yaml}");
        }
    }
}
