//! The clusters from a sidecar to its own pod (CL13).

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use chainproof_mesh::Proxy;
use chainproof_resources::{DestinationRule, PortPolicy, Service, ServicePort};
use chainproof_xds::proto::text;
use itertools::Itertools;
use serde_json::{Value, json};

use super::body::{load_assignment, named_cluster, override_port, socket_address};
use super::discovery::Discovery;
use super::metadata::{StatWords, name_rule, name_services};
use super::upstream::with_mesh_defaults;
use super::{INBOUND_PASSTHROUGH, fixed, pool, protocol};
use crate::generate::Cluster;
use crate::select::{InboundPort, InboundTraffic, Knowledge, Selection};

const LOOPBACK: &str = "127.0.0.1";
/// The longest that Envoy takes, so that it never forgets the pod's own address.
const NEVER: &str = "9223372035s";

pub fn clusters(selection: &Selection, traffic: &InboundTraffic) -> Vec<Cluster> {
    if selection.outlines_clusters() {
        let of_ports = traffic.ports.keys().map(|&target| Cluster::outline(&name_for(target)));
        return of_ports.chain([Cluster::outline(INBOUND_PASSTHROUGH)]).collect();
    }
    let of_ports = traffic.ports.iter().map(|(&target, port)| cluster(selection, target, port, traffic.knowledge));
    let mut passthrough = fixed::bare_passthrough(selection, traffic.knowledge);
    passthrough.body["name"] = INBOUND_PASSTHROUGH.into();
    passthrough.body["upstream_bind_config"] = uncaptured_source();
    of_ports.chain([passthrough]).collect()
}

fn name_for(target: u16) -> String {
    format!("inbound|{target}||")
}

/// Traffic from this address is not captured again.
fn uncaptured_source() -> Value {
    json!({"source_address": {"address": "127.0.0.6", "port_value": 0}})
}

fn cluster(selection: &Selection, target: u16, port: &InboundPort, knowledge: Knowledge) -> Cluster {
    let name = name_for(target);
    let endpoint = endpoint(selection, target, port);
    let discovery = if endpoint.is_some() { Discovery::Static } else { Discovery::OriginalDestination };
    let mut body = named_cluster(&name, discovery);
    body["common_lb_config"] = json!({});
    let is_loopback = |address: &Value| [LOOPBACK, "::1"].contains(&text(&address["socket_address"]["address"]));
    if !endpoint.as_ref().is_some_and(is_loopback) {
        body["upstream_bind_config"] = uncaptured_source();
    }

    let services: Vec<_> = port.hosts.iter().unique().filter_map(|host| own_service(selection, host)).collect();
    let first = services.first().copied();
    match endpoint {
        Some(address) => body["load_assignment"] = load_assignment(&name, [address]),
        None => {
            body["cleanup_interval"] = NEVER.into();
            if let Some(service) = first {
                override_port(&mut body, service, port.service_port);
            }
        }
    }

    let rule = first.and_then(|service| destination_rule(selection, service));
    let policy = policy(selection, rule, target, port);
    protocol::set_inbound(selection, &mut body, port.protocol, policy.connection_pool);
    pool::limit_connections(selection, &mut body, &policy);

    if first.is_some_and(|service| !service.is_external) {
        let has_port = |service: &&Service| service.ports.iter().any(|own| own.number == port.service_port);
        let is_listed = ingress_port(selection, target).is_some();
        name_services(&mut body, services.iter().copied().filter(|service| is_listed || has_port(service)));
        if let Some(rule) = rule {
            name_rule(&mut body, rule);
        }
    }
    rename_statistics(selection, &mut body, target, port, first);
    Cluster { body, served: port.hosts.clone(), knowledge }
}

fn own_service<'a>(selection: &Selection<'a>, host: &str) -> Option<&'a Service> {
    let services = selection.mesh.store.services_by_host.get(host).iter();
    services.map(|service| &**service).find(|service| service.namespace == selection.proxy.namespace)
}

/// The port as the proxy's Sidecar lists it.
fn ingress_port<'a>(selection: &Selection<'a>, target: u16) -> Option<&'a ServicePort> {
    selection.sidecar?.ingress.iter().filter_map(|listener| listener.port.as_ref()).find(|port| port.number == target)
}

/// The rule that the proxy would have as a client, bar those with a selector. It has none for a service that it is
/// not told of.
fn destination_rule<'a>(selection: &Selection<'a>, service: &'a Service) -> Option<&'a DestinationRule> {
    let namespace = &selection.proxy.namespace;
    let rule = selection.mesh.registry.destination_rules.find(service, namespace, None)?;
    let is_in_scope = || selection.mesh.scope(namespace, selection.sidecar).service(&service.host).is_some();
    (rule.has_traffic_policy() && is_in_scope()).then_some(rule)
}

/// A Sidecar's pool replaces the rule's.
fn policy<'a>(
    selection: &Selection<'a>,
    rule: Option<&'a DestinationRule>,
    target: u16,
    port: &InboundPort,
) -> PortPolicy<'a> {
    let of_rule = rule.map(|rule| rule.policy(port.service_port, None)).unwrap_or_default();
    let mut policy = with_mesh_defaults(selection, of_rule);
    if let Some(pool) = selection.sidecar.and_then(|sidecar| sidecar.inbound_pools.on_port(target)) {
        policy.connection_pool = Some(pool);
    }
    policy
}

/// `None` where traffic goes on to the address that was dialled.
fn endpoint(selection: &Selection, target: u16, port: &InboundPort) -> Option<Value> {
    if ingress_port(selection, target).is_none() {
        return selection.mesh.config.sends_inbound_to_localhost().then(|| socket_address(LOOPBACK, target));
    }
    if let Some(path) = port.endpoint.strip_prefix("unix://") {
        return Some(json!({"pipe": {"path": path}}));
    }
    let socket: SocketAddr = port.endpoint.parse().ok()?;
    let address: IpAddr = match socket.ip() {
        address if address.is_loopback() => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => {
            selection.workload.and_then(|workload| workload.address).unwrap_or(Proxy::SOME_ADDRESS)
        }
        // The pod has no IPv6 address of its own.
        address if address.is_unspecified() => Ipv6Addr::LOCALHOST.into(),
        _ => return None,
    };
    Some(socket_address(&address.to_string(), socket.port()))
}

fn rename_statistics(
    selection: &Selection,
    body: &mut Value,
    target: u16,
    port: &InboundPort,
    service: Option<&Service>,
) {
    let declared = || service?.ports.iter().find(|own| own.number == port.service_port);
    let (Some(host), Some(port)) = (port.hosts.first(), ingress_port(selection, target).or_else(declared)) else {
        return;
    };
    let words = StatWords { host, service, subset: "", port, target_port: target };
    words.rename_statistics(body, &selection.mesh.config.inbound_cluster_stat_name);
}
