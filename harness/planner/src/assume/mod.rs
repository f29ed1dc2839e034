//! The second stage: adds the resources that a connection or a patch needs and the input lacks.
//!
//! They are ordinary ports, services and routes, so no later stage knows about gaps.

mod gateway;
mod ports;

use std::collections::BTreeSet;
use std::sync::Arc;

use chainproof_mesh::{Addressed, Mesh, Proxy, Role, is_of_waypoint};
use chainproof_resources::{Address, Kind, Resolution, made_up_address};
pub use gateway::UPSTREAM;
use itertools::Itertools;
use ports::{Demand, Gap};

use crate::Assumption;
use crate::config::Connection;
use crate::select::{InboundPort, InboundTraffic, Knowledge, Reach, Selection, Traffic, WaypointTraffic};

pub fn assume<'a>(mut selection: Selection<'a>, connections: &[Connection]) -> Selection<'a> {
    let Selection { mesh, proxy, .. } = selection;
    let has_workload = selection.workload.is_some();
    let is_literal = selection.is_literal;
    let demand = Demand {
        proxy,
        has_workload,
        is_literal,
        connections,
        patches: &selection.patches,
        plugins: &selection.plugins,
    };
    let assumptions = match &mut selection.traffic {
        Traffic::Gateway(traffic) => gateway::complete(traffic, mesh, &demand),
        Traffic::Sidecar { inbound, outbound } => {
            let inbound = inbound.as_mut().map(|traffic| complete_inbound(traffic, &demand));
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

fn complete_inbound(traffic: &mut InboundTraffic, demand: &Demand) -> Vec<Assumption> {
    let gaps = demand.gaps(Role::SidecarInbound, &traffic.ports.keys().copied().collect(), 8080);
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
        if lacks_pods && !port.protocol.is_http() && dialled.contains(&port.number) {
            Arc::make_mut(service).address = Address::Ip(made_up_address(&service.host));
            assumptions.push(Assumption::Pod { host: service.host.clone() });
        }
    }
    // A port that a Sidecar or `exportTo` hides is declared all the same.
    let mut declared: BTreeSet<_> =
        dialled.into_iter().filter(|port| !mesh.store.services_by_port.get(port).is_empty()).collect();
    // One port of any service is enough to show that the input has some.
    let any_port = mesh.store.services.iter().flat_map(|service| service.stream_ports()).next();
    declared.extend(any_port.map(|port| port.number));
    let gaps = demand.gaps(Role::SidecarOutbound, &declared, 80);
    for gap in &gaps {
        reach.assume((Arc::new(gap.service(&demand.proxy.namespace)), gap.service_port()));
    }
    assumptions.extend(listeners(&gaps));
    assumptions
}

fn complete_waypoint(traffic: &mut WaypointTraffic, mesh: &Mesh, demand: &Demand) -> Vec<Assumption> {
    let namespace = &demand.proxy.namespace;
    let mut assumptions = Vec::new();
    // The label is often on a Namespace that the input lacks.
    let has_namespace = || mesh.resources.iter().any(|meta| meta.kind == Kind::Namespace && meta.name == *namespace);
    if traffic.knowledge == Knowledge::Assumed && !demand.is_literal && !has_namespace() {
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
    let shows_pods = || has_namespace() && mesh.store.workloads.get(namespace).iter().any(|pod| !pod.is_implied());
    let wants_pod =
        |gateway| mesh.is_waypoint_for(gateway, Addressed::Pod) && !demand.connections.is_empty() && !shows_pods();
    if traffic.pods.is_empty() && gateway.is_none_or(wants_pod) {
        traffic.pods.push(Proxy::SOME_ADDRESS);
    }
    let declared = traffic.services.iter().flat_map(|service| &service.ports).map(|port| port.number).collect();
    let gaps = demand.gaps(Role::Waypoint, &declared, 80);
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
    fn only_what_the_input_lacks_is_assumed() {
        let service = resource("Service", "cart", "selector: {app: cart}, ports: [{name: http, port: 80}]");
        let on_port = "{applyTo: LISTENER, match: {listener: {portNumber: 7000}}, patch: {operation: REMOVE}}";
        let patch = resource("EnvoyFilter", "f", &format!("configPatches: [{on_port}]"));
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
            (&service, Role::SidecarInbound, Some(81), vec![listener(81)]),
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
