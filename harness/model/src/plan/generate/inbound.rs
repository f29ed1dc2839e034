//! A sidecar's `virtualInbound` listener (L4, L5).

use chainproof_xds::proto::{compact, object};
use serde_json::json;

use super::builtin::listener_filter;
use super::chain::{Site, bare_chain, http_chain, tcp_chain};
use super::clusters::{BLACK_HOLE, plain_cluster};
use super::listener::{PLAIN_HTTP, listener, original_destination, socket_site, tls_socket};
use super::routes::{catch_all, route_configuration, virtual_host};
use super::{Cluster, ClusterBatch, Generated, ListenerBatch, ListenerSite, RouteSite, SitedListener};
use crate::config::{Chain, Role};
use crate::manifest::{Context, MtlsMode, Protocol};
use crate::names::VIRTUAL_INBOUND;
use crate::plan::select::{InboundPort, Selection, SidecarTraffic};

const ROLE: Role = Role::SidecarInbound;
const CONTEXT: Context = Context::SidecarInbound;
const CAPTURE_PORT: u16 = 15006;
const PASSTHROUGH: &str = "InboundPassthroughCluster";
const MESH_HTTP: &[&str] = &["istio-http/1.0", "istio-http/1.1", "istio-h2"];
const MESH_TCP: &[&str] = &["istio-peer-exchange", "istio"];
const MESH_ANY: &[&str] = &["istio", "istio-peer-exchange", "istio-http/1.0", "istio-http/1.1", "istio-h2"];

#[derive(Clone, Copy, PartialEq)]
enum Transport {
    Raw,
    /// Passed on to the application as it is.
    Tls,
    Mtls,
}

/// L5: whether it is HTTP, the transport, and the application protocols of each chain.
fn variants(mode: MtlsMode, protocol: Protocol) -> &'static [(bool, Transport, &'static [&'static str])] {
    use Transport::*;
    match (mode, protocol) {
        (MtlsMode::Strict, Protocol::Undeclared) => &[(true, Mtls, MESH_HTTP), (false, Mtls, &[])],
        (MtlsMode::Strict, _) if protocol.is_http() => &[(true, Mtls, &[])],
        (MtlsMode::Strict, _) => &[(false, Mtls, &[])],
        (MtlsMode::Disable, Protocol::Undeclared) => &[(true, Raw, PLAIN_HTTP), (false, Raw, &[])],
        (MtlsMode::Disable, _) if protocol.is_http() => &[(true, Raw, &[])],
        (MtlsMode::Disable, _) => &[(false, Raw, &[])],
        (_, Protocol::Undeclared) => &[
            (true, Mtls, MESH_HTTP),
            (true, Raw, PLAIN_HTTP),
            (false, Mtls, MESH_TCP),
            (false, Raw, &[]),
            (false, Tls, &[]),
        ],
        _ if protocol.is_http() => &[(true, Mtls, MESH_ANY), (true, Raw, &[])],
        _ => &[(false, Mtls, MESH_ANY), (false, Tls, &[]), (false, Raw, &[])],
    }
}

pub fn generate(selection: &Selection, traffic: &SidecarTraffic, generated: &mut Generated) {
    generated
        .listeners
        .push(ListenerBatch { listeners: vec![virtual_inbound(selection, traffic)], adds: Some(CONTEXT) });
    let cluster = |name: &str| plain_cluster(name, "ORIGINAL_DST", traffic.inbound_knowledge);
    let of_ports = traffic
        .inbound
        .iter()
        .map(|(target, port)| Cluster { served: port.hosts.clone(), ..cluster(&format!("inbound|{target}||")) });
    let clusters = of_ports.chain([cluster(PASSTHROUGH)]).collect();
    generated.clusters.push(ClusterBatch { clusters, context: Some(CONTEXT) });
}

fn virtual_inbound(selection: &Selection, traffic: &SidecarTraffic) -> SitedListener {
    let site = socket_site(VIRTUAL_INBOUND.to_owned(), CAPTURE_PORT, CONTEXT, traffic.inbound_knowledge);
    let with_policy_alone = traffic.port_mtls.keys().filter(|target| !traffic.inbound.contains_key(target));
    let mut targets = vec![(None, None)];
    targets.extend(with_policy_alone.map(|&target| (Some(target), None)));
    targets.extend(traffic.inbound.iter().map(|(&target, port)| (Some(target), Some(port))));

    let black_hole =
        json!({"name": "virtualInbound-blackhole", "filter_chain_match": {"destination_port": CAPTURE_PORT}});
    let mut chains = vec![bare_chain(selection, Site::new(&site, ROLE, black_hole, 0, Protocol::Tcp), BLACK_HOLE)];
    let mut inline_routes = Vec::new();
    for (target, port) in targets {
        let mode = target.and_then(|target| traffic.port_mtls.get(&target)).unwrap_or(&traffic.mtls);
        for &variant in variants(*mode, port.map_or(Protocol::Undeclared, |port| port.protocol)) {
            let (chain, routes) = chain(selection, &site, variant, target, port);
            inline_routes.extend(routes.map(|routes| (chains.len(), routes)));
            chains.push(chain);
        }
    }
    let mut sited = SitedListener { inline_routes, ..listener(&site, "0.0.0.0", chains) };
    let filters = &mut sited.listener.listener_filters;
    if selection.proxy.metadata.get("INTERCEPTION_MODE").is_some_and(|mode| mode == "TPROXY") {
        let message = "envoy.extensions.filters.listener.original_src.v3.OriginalSrc";
        filters.insert(0, listener_filter("original_src", message));
    }
    filters.insert(0, original_destination());
    sited
}

/// Without a `port`, it is a catch-all chain. An HTTP chain comes with the site of its routes.
fn chain(
    selection: &Selection,
    listener: &ListenerSite,
    (is_http, transport, protocols): (bool, Transport, &[&str]),
    target: Option<u16>,
    port: Option<&InboundPort>,
) -> (Chain, Option<RouteSite>) {
    let (number, service_port) = (target.unwrap_or(0), port.map_or(0, |port| port.service_port));
    let protocol = port.map_or(Protocol::Undeclared, |port| port.protocol);
    let cluster = if port.is_some() { format!("inbound|{number}||") } else { PASSTHROUGH.to_owned() };
    let name = match (port, is_http) {
        (Some(_), _) => format!("0.0.0.0_{number}"),
        (None, true) => "virtualInbound-catchall-http".to_owned(),
        (None, false) => VIRTUAL_INBOUND.to_owned(),
    };
    let transport_name = if transport == Transport::Raw { "raw_buffer" } else { "tls" };
    let matches =
        json!({"destination_port": target, "transport_protocol": transport_name, "application_protocols": protocols});
    let mut body = object([("name", name.into()), ("filter_chain_match", compact(matches))]);
    if transport == Transport::Mtls {
        body["transport_socket"] = tls_socket(true, is_http);
    }
    if !is_http {
        let site = Site::new(listener, ROLE, body, service_port, protocol);
        return (tcp_chain(selection, site, &cluster, &cluster), None);
    }
    let host_name = format!("inbound|http|{service_port}");
    let host = virtual_host(host_name, vec!["*".to_owned()], vec![catch_all("default", &cluster)]);
    let routes = object([("route_config", route_configuration(&cluster, vec![host]))]);
    let route_site = RouteSite::new(cluster, CONTEXT, port.map(|_| number).into_iter().collect(), listener.knowledge);
    (http_chain(selection, Site::new(listener, ROLE, body, number, protocol), routes), Some(route_site))
}
