//! A sidecar's inbound listeners and clusters (L4, L5, SC15 to SC18).

use chainproof_mesh::Role;
use chainproof_resources::names::{INBOUND_CAPTURE_PORT, VIRTUAL_INBOUND};
use chainproof_resources::{Context, MtlsMode, Protocol};
use chainproof_xds::proto::{compact, object};
use itertools::Itertools;
use serde_json::{Value, json};

use super::builtin::listener_filter;
use super::chain::{Site, bare_chain, http_chain, tcp_chain, to_cluster};
use super::clusters::{self, BLACK_HOLE, INBOUND_PASSTHROUGH};
use super::listener::{
    PLAIN_HTTP, bare_listener, http_inspector, inline_routes, original_destination, socket_site, tls_inspector,
    tls_socket, unless_on,
};
use super::{ClusterBatch, Generated, ListenerBatch, ListenerSite, RouteSite, SitedListener};
use crate::config::{Chain, Filter};
use crate::select::{InboundPort, InboundTraffic, Listening, Selection};

const ROLE: Role = Role::SidecarInbound;
const CONTEXT: Context = Context::SidecarInbound;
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

/// Whether a chain is HTTP, its transport, and its application protocols.
type Variant = (bool, Transport, &'static [&'static str]);

/// L5.
fn variants(mode: MtlsMode, protocol: Protocol) -> &'static [Variant] {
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

/// A target port, and what declares it. Catch-all chains have nothing that does, and most have no port.
type Target<'a> = (Option<u16>, Option<&'a InboundPort>);

pub fn generate(selection: &Selection, traffic: &InboundTraffic, generated: &mut Generated) {
    let listening = |wanted| traffic.ports.iter().filter(move |(_, port)| port.listening == wanted);
    let mut listeners = Vec::new();
    if selection.proxy.interception_mode() != "NONE" {
        let with_policy_alone = traffic.port_mtls.keys().filter(|target| !traffic.ports.contains_key(target));
        let mut targets = vec![(None, None)];
        targets.extend(with_policy_alone.map(|&target| (Some(target), None)));
        targets.extend(listening(Listening::Captured).map(|(&target, port)| (Some(target), Some(port))));
        listeners.push(virtual_inbound(selection, traffic, &targets));
    }
    for (&target, port) in listening(Listening::OwnListener) {
        let site = socket_site(format!("{}_{target}", port.bind), target, CONTEXT, traffic.knowledge);
        listeners.push(listener(selection, traffic, &site, &port.bind, Vec::new(), &[(Some(target), Some(port))]));
    }
    generated.listeners.push(ListenerBatch { listeners, adds: Some(CONTEXT) });
    generated.clusters.push(ClusterBatch { clusters: clusters::inbound(selection, traffic), context: Some(CONTEXT) });
}

fn virtual_inbound(selection: &Selection, traffic: &InboundTraffic, targets: &[Target]) -> SitedListener {
    let site = socket_site(VIRTUAL_INBOUND.to_owned(), INBOUND_CAPTURE_PORT, CONTEXT, traffic.knowledge);
    let body =
        json!({"name": "virtualInbound-blackhole", "filter_chain_match": {"destination_port": INBOUND_CAPTURE_PORT}});
    let black_hole = bare_chain(selection, Site::new(&site, ROLE, body, 0, Protocol::Tcp), BLACK_HOLE);
    let mut sited = listener(selection, traffic, &site, "0.0.0.0", vec![black_hole], targets);
    let filters = &mut sited.listener.listener_filters;
    if selection.proxy.interception_mode() == "TPROXY" {
        let message = "envoy.extensions.filters.listener.original_src.v3.OriginalSrc";
        filters.insert(0, listener_filter("original_src", message));
    }
    filters.insert(0, original_destination());
    sited
}

fn listener(
    selection: &Selection,
    traffic: &InboundTraffic,
    site: &ListenerSite,
    address: &str,
    mut chains: Vec<Chain>,
    targets: &[Target],
) -> SitedListener {
    let mut inline_routes = Vec::new();
    let has_slotted_patches = selection.patches.in_force.iter().any(|patch| patch.slot.is_some());
    for &(target, port) in targets {
        let mode = target.and_then(|target| traffic.port_mtls.get(&target)).unwrap_or(&traffic.mtls);
        let first_of_port = chains.len();
        for &variant in variants(*mode, port.map_or(Protocol::Undeclared, |port| port.protocol)) {
            // A port's chains of one kind have the same filters, unless a patch in a plugin slot picks among them.
            let is_alike = |earlier: &&Chain| earlier.manager().is_some() == variant.0 && !has_slotted_patches;
            let alike = chains[first_of_port..].iter().find(is_alike);
            let (chain, routes) = chain(selection, site, variant, (target, port), alike);
            inline_routes.extend(routes.map(|routes| (chains.len(), routes)));
            chains.push(chain);
        }
    }
    let mut sited = SitedListener { inline_routes, ..bare_listener(site, address, chains) };
    sited.listener.listener_filters = inspectors(&sited.listener.chains);
    sited.listener.body["listener_filters_timeout"] = "0s".into();
    sited.listener.body["continue_on_listener_filters_timeout"] = true.into();
    sited
}

/// SC18: each is there if some chain needs it, and is off on the ports where none does.
fn inspectors(chains: &[Chain]) -> Vec<Filter> {
    let ports_where = |test: &dyn Fn(&Value) -> bool| {
        chains.iter().filter(|chain| test(chain.matches())).map(Chain::destination_port).sorted().dedup().collect_vec()
    };
    let all = ports_where(&|_| true);
    let needing_tls = ports_where(&|matches| matches["transport_protocol"] == "tls");
    let needing_http = ports_where(&|matches| matches["application_protocols"][0] == PLAIN_HTTP[0]);
    let others = |needing: &[Option<u16>]| {
        all.iter().filter(|port| needing.binary_search(port).is_err()).flatten().copied().collect()
    };
    let mut filters = Vec::new();
    if needing_tls.contains(&None) {
        filters.push(unless_on(tls_inspector(), others(&needing_tls)));
    } else if !needing_tls.is_empty() {
        let mut filter = unless_on(tls_inspector(), needing_tls.into_iter().flatten().collect());
        filter.body["filter_disabled"] = json!({"not_match": filter.body["filter_disabled"].take()});
        filters.push(filter);
    }
    if !needing_http.is_empty() {
        filters.push(unless_on(http_inspector(), others(&needing_http)));
    }
    filters
}

/// An HTTP chain comes with the site of its routes. `alike` has the filters that it would get.
fn chain(
    selection: &Selection,
    listener: &ListenerSite,
    (is_http, transport, protocols): Variant,
    (target, port): Target,
    alike: Option<&Chain>,
) -> (Chain, Option<RouteSite>) {
    let (number, service_port) = (target.unwrap_or(0), port.map_or(0, |port| port.service_port));
    let protocol = port.map_or(Protocol::Undeclared, |port| port.protocol);
    let cluster = if port.is_some() { format!("inbound|{number}||") } else { INBOUND_PASSTHROUGH.to_owned() };
    let name = match (port, is_http) {
        (Some(port), _) => format!("{}_{number}", port.bind),
        (None, true) => "virtualInbound-catchall-http".to_owned(),
        (None, false) => VIRTUAL_INBOUND.to_owned(),
    };
    let transport_name = if transport == Transport::Raw { "raw_buffer" } else { "tls" };
    let matches =
        json!({"destination_port": target, "transport_protocol": transport_name, "application_protocols": protocols});
    let mut body = object([("name", name.into()), ("filter_chain_match", compact(matches))]);
    if transport == Transport::Mtls {
        body["transport_socket"] = mesh_socket(selection, is_http);
    }
    let route_ports = port.map(|_| number).into_iter().collect();
    let route_site = is_http.then(|| RouteSite::new(cluster.clone(), CONTEXT, route_ports, listener.knowledge));
    let chain = match alike {
        Some(alike) => Chain::new(body, alike.filters.clone()),
        None if is_http => {
            let routes = inline_routes(&cluster, service_port, "*", vec![default_route(&cluster, protocol)]);
            http_chain(selection, Site::new(listener, ROLE, body, number, protocol), routes)
        }
        None => tcp_chain(
            selection,
            Site::new(listener, ROLE, body, service_port, protocol),
            &cluster,
            to_cluster(&cluster),
        ),
    };
    (chain, route_site)
}

/// The route to the application. It retries only a request that never got there, and no gRPC call.
pub(super) fn default_route(cluster: &str, protocol: Protocol) -> Value {
    let limits = json!({"max_stream_duration": "0s", "grpc_timeout_header_max": "0s"});
    let mut action = object([("cluster", cluster.into()), ("timeout", "0s".into()), ("max_stream_duration", limits)]);
    if !protocol.is_grpc() {
        action["retry_policy"] = json!({"retry_on": "reset-before-request", "num_retries": 2});
    }
    object([("name", "default".into()), ("match", json!({"prefix": "/"})), ("route", action)])
}

/// It takes the clients of the mesh's trust domains.
fn mesh_socket(selection: &Selection, is_http: bool) -> Value {
    let domains = selection.mesh.config.trust_domains();
    let names: Vec<_> = domains.map(|domain| json!({"prefix": format!("spiffe://{domain}/")})).collect();
    let validation = object([
        ("default_validation_context", object([("match_subject_alt_names", names.into())])),
        ("validation_context_sds_secret_config", json!({"name": "ROOTCA"})),
    ]);
    let mut socket = tls_socket(true, is_http);
    socket["typed_config"]["common_tls_context"]["combined_validation_context"] = validation;
    socket
}
