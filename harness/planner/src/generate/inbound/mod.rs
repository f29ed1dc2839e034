//! A sidecar's inbound listeners and clusters (L4, L5, SC15 to SC18).

mod tunnelled;

use std::collections::BTreeSet;

use chainproof_mesh::{Proxy, Role};
use chainproof_resources::names::{INBOUND_CAPTURE_PORT, VIRTUAL_INBOUND};
use chainproof_resources::{Context, Mode, MtlsMode, Protocol, ServicePort};
use chainproof_xds::proto::{compact, object};

use serde_json::{Value, json};

use super::builtin::listener_filter;
use super::chain::{black_hole_chain, http_chain, tcp_chain, to_cluster};
use super::clusters::{self, INBOUND_PASSTHROUGH, StatWords};
use super::listener::{
    MESH_ANY, PLAIN_HTTP, balance_if, bare_listener, detection_timeout, http_inspector, inline_routes, limit_accepts,
    original_destination, socket_site, tls_inspector, unless_on,
};
use super::site::ChainSite;
use super::telemetry::{self, Logged};
use super::{ClusterBatch, Generated, ListenerBatch, ListenerSite, RouteSite, SitedListener};
use super::{downstream_tls, labels};
use crate::config::{Chain, Filter, Wire};
use crate::select::{InboundPort, InboundTraffic, Listening, Selection, takes_tunnels};

const ROLE: Role = Role::SidecarInbound;
const CONTEXT: Context = Context::SidecarInbound;
/// The capture rules let packets with this mark pass.
const PROXY_MARK: u32 = 1337;
const MESH_HTTP: &[&str] = &["istio-http/1.0", "istio-http/1.1", "istio-h2"];
const MESH_TCP: &[&str] = &["istio-peer-exchange", "istio"];

#[derive(Clone, Copy, PartialEq)]
enum Transport {
    Raw,
    /// Passed on to the application as it is.
    Tls,
    Mtls,
    /// Ended by the proxy, as a Sidecar's `tls` says.
    OwnTls,
    /// Out of an HBONE tunnel.
    Tunnel,
}

/// One of the chains of a port, by the connections that it takes.
#[derive(Clone, Copy)]
struct Variant {
    is_http: bool,
    transport: Transport,
    alpn: &'static [&'static str],
}

/// A port's chains in order: one for each kind of connection that its mTLS mode and its protocol let in (L5).
fn variants(mode: MtlsMode, protocol: Protocol) -> Vec<Variant> {
    use Transport::{Mtls, Raw, Tls};
    const ANY: &[&str] = &[];
    let http = |transport, alpn| Variant { is_http: true, transport, alpn };
    let tcp = |transport, alpn| Variant { is_http: false, transport, alpn };
    match (mode, protocol) {
        (MtlsMode::Strict, Protocol::Undeclared) => vec![http(Mtls, MESH_HTTP), tcp(Mtls, ANY)],
        (MtlsMode::Strict, _) if protocol.is_http() => vec![http(Mtls, ANY)],
        (MtlsMode::Strict, _) => vec![tcp(Mtls, ANY)],
        (MtlsMode::Disable, Protocol::Undeclared) => vec![http(Raw, PLAIN_HTTP), tcp(Raw, ANY)],
        (MtlsMode::Disable, _) if protocol.is_http() => vec![http(Raw, ANY)],
        (MtlsMode::Disable, _) => vec![tcp(Raw, ANY)],
        (_, Protocol::Undeclared) => {
            vec![http(Mtls, MESH_HTTP), http(Raw, PLAIN_HTTP), tcp(Mtls, MESH_TCP), tcp(Raw, ANY), tcp(Tls, ANY)]
        }
        _ if protocol.is_http() => vec![http(Mtls, MESH_ANY), http(Raw, ANY)],
        _ => vec![tcp(Mtls, MESH_ANY), tcp(Tls, ANY), tcp(Raw, ANY)],
    }
}

/// A port of the pod that gets chains.
#[derive(Clone, Copy)]
struct TargetPort<'a> {
    /// `None` stands for every other port.
    number: Option<u16>,
    /// `None` for catch-all chains, which neither a Service nor a Sidecar declares.
    declared: Option<&'a InboundPort>,
}

impl<'a> TargetPort<'a> {
    fn declared(number: u16, port: &'a InboundPort) -> Self {
        Self { number: Some(number), declared: Some(port) }
    }

    fn catch_all(number: Option<u16>) -> Self {
        Self { number, declared: None }
    }

    fn protocol(self) -> Protocol {
        self.declared.map_or(Protocol::Undeclared, |port| port.protocol)
    }

    /// A Sidecar's own TLS counts only where the mesh's is off (TL4).
    fn variants(self, mode: MtlsMode) -> Vec<Variant> {
        if mode == MtlsMode::Disable && self.declared.is_some_and(|port| port.tls.is_some()) {
            return vec![Variant { is_http: self.protocol().is_http(), transport: Transport::OwnTls, alpn: &[] }];
        }
        variants(mode, self.protocol())
    }
}

pub fn generate(selection: &Selection, traffic: &InboundTraffic, generated: &mut Generated) {
    let listening = |wanted| traffic.ports.iter().filter(move |(_, port)| port.listening == wanted);
    let mut listeners = Vec::new();
    if selection.proxy.interception_mode() != "NONE" {
        let with_policy_alone = traffic.port_mtls.keys().filter(|target| !traffic.ports.contains_key(target));
        let mut targets = vec![TargetPort::catch_all(None)];
        targets.extend(with_policy_alone.map(|&target| TargetPort::catch_all(Some(target))));
        targets.extend(listening(Listening::Captured).map(|(&target, port)| TargetPort::declared(target, port)));
        listeners.push(virtual_inbound(selection, traffic, &targets));
    }
    for (&target, port) in listening(Listening::OwnListener) {
        let site = socket_site(format!("{}_{target}", port.bind), target, CONTEXT, traffic.knowledge);
        listeners.push(listener(
            selection,
            traffic,
            &site,
            &port.bind,
            Vec::new(),
            &[TargetPort::declared(target, port)],
        ));
    }
    if takes_tunnels(selection.mesh, selection.proxy) {
        listeners.extend(tunnelled::listeners(selection, traffic));
        generated.clusters.push(tunnelled::cluster(selection, traffic));
    }
    generated.listeners.push(ListenerBatch { listeners, adds: Some(CONTEXT) });
    generated.clusters.push(ClusterBatch { clusters: clusters::inbound(selection, traffic), context: Some(CONTEXT) });
}

fn virtual_inbound(selection: &Selection, traffic: &InboundTraffic, targets: &[TargetPort]) -> SitedListener {
    let site = socket_site(VIRTUAL_INBOUND.to_owned(), INBOUND_CAPTURE_PORT, CONTEXT, traffic.knowledge);
    let body =
        json!({"name": "virtualInbound-blackhole", "filter_chain_match": {"destination_port": INBOUND_CAPTURE_PORT}});
    let black_hole = black_hole_chain(selection, ChainSite::new(&site, ROLE, body, 0, Protocol::Tcp));
    let mut sited = listener(selection, traffic, &site, "0.0.0.0", vec![black_hole], targets);
    let filters = &mut sited.listener.listener_filters;
    if selection.proxy.interception_mode() == "TPROXY" {
        let message = "envoy.extensions.filters.listener.original_src.v3.OriginalSrc";
        let mut source = listener_filter("original_src", message);
        source.body["typed_config"]["mark"] = PROXY_MARK.into();
        filters.insert(0, source);
        sited.listener.body["transparent"] = true.into();
    }
    filters.insert(0, original_destination());
    sited
}

fn listener(
    selection: &Selection,
    traffic: &InboundTraffic,
    site: &ListenerSite,
    address: &str,
    first_chains: Vec<Chain>,
    targets: &[TargetPort],
) -> SitedListener {
    let mut sited = bare_listener(site, address, first_chains);
    telemetry::add_logs(&mut sited.listener.body, selection, Mode::Server, Logged::Listener);
    let has_slotted_patches = selection.patches.in_force.iter().any(|patch| patch.slot.is_some());
    for &target in targets {
        let mode = target.number.and_then(|number| traffic.port_mtls.get(&number)).unwrap_or(&traffic.mtls);
        let first_of_port = sited.listener.chains.len();
        for variant in target.variants(*mode) {
            // A port's chains of one kind have the same filters, unless a patch in a plugin slot picks among them.
            let is_alike = |earlier: &&Chain| earlier.manager().is_some() == variant.is_http && !has_slotted_patches;
            let alike = sited.listener.chains[first_of_port..].iter().find(is_alike);
            let (chain, routes) = chain(selection, site, variant, target, alike);
            sited.push_chain(chain, routes);
        }
    }
    sited.listener.listener_filters = inspectors(&sited.listener.chains);
    let body = &mut sited.listener.body;
    body["listener_filters_timeout"] = detection_timeout(selection).into();
    body["continue_on_listener_filters_timeout"] = true.into();
    limit_accepts(body);
    balance_if(body, selection, "INBOUND_LISTENER_EXACT_BALANCE");
    sited
}

/// Each inspector is there if some chain needs it, and is off on the ports where none does (SC18).
fn inspectors(chains: &[Chain]) -> Vec<Filter> {
    // `None` is the port of the catch-all chains.
    let ports_where = |test: &dyn Fn(&Value) -> bool| -> BTreeSet<Option<u16>> {
        chains.iter().filter(|chain| test(chain.matches())).map(Chain::destination_port).collect()
    };
    let all = ports_where(&|_| true);
    let needing_tls = ports_where(&|matches| matches["transport_protocol"] == "tls");
    let needing_http = ports_where(&|matches| matches["application_protocols"][0] == PLAIN_HTTP[0]);
    let mut filters = Vec::new();
    if needing_tls.contains(&None) {
        filters.push(unless_on(tls_inspector(), all.difference(&needing_tls).flatten().copied().collect()));
    } else if !needing_tls.is_empty() {
        let mut filter = unless_on(tls_inspector(), needing_tls.into_iter().flatten().collect());
        filter.body["filter_disabled"] = json!({"not_match": filter.body["filter_disabled"].take()});
        filters.push(filter);
    }
    if !needing_http.is_empty() {
        // Here the control plane lists the catch-all chains too, as the port 0.
        let ports = all.difference(&needing_http).map(|port| port.unwrap_or(0));
        filters.push(unless_on(http_inspector(), ports.collect()));
    }
    filters
}

/// An HTTP chain comes with the site of its routes. `alike` has the filters that it would get.
fn chain(
    selection: &Selection,
    listener: &ListenerSite,
    Variant { is_http, transport, alpn }: Variant,
    target: TargetPort,
    alike: Option<&Chain>,
) -> (Chain, Option<RouteSite>) {
    let port = target.declared;
    let number = target.number.unwrap_or(0);
    let service_port = port.map_or(0, |port| port.service_port);
    let protocol = target.protocol();
    let cluster = if port.is_some() { format!("inbound|{number}||") } else { INBOUND_PASSTHROUGH.to_owned() };
    let name = match (port, is_http) {
        (Some(port), _) => format!("{}_{number}", port.bind),
        (None, true) => "virtualInbound-catchall-http".to_owned(),
        (None, false) => VIRTUAL_INBOUND.to_owned(),
    };
    let mut matches = json!({"destination_port": target.number, "application_protocols": alpn});
    match transport {
        Transport::Tunnel => {
            let own = selection.workload.and_then(|workload| workload.address).unwrap_or(Proxy::SOME_ADDRESS);
            matches["prefix_ranges"] =
                json!([{"address_prefix": own, "prefix_len": if own.is_ipv4() { 32 } else { 128 }}]);
        }
        Transport::Raw => matches["transport_protocol"] = "raw_buffer".into(),
        Transport::Tls | Transport::Mtls | Transport::OwnTls => matches["transport_protocol"] = "tls".into(),
    }
    let mut body = object([("name", name.as_str().into()), ("filter_chain_match", compact(matches))]);
    let wire = if is_http { Wire::Http } else { Wire::Tcp };
    match (transport, port.and_then(|port| port.tls.as_deref())) {
        (Transport::Mtls, _) => body["transport_socket"] = downstream_tls::mesh_socket(selection, wire),
        (Transport::OwnTls, Some(own)) => {
            body["transport_socket"] = downstream_tls::server_socket(selection, own, Wire::Http)
        }
        _ => {}
    }
    if let Some((namespace, name)) = port.and_then(|port| port.sidecar.as_ref()) {
        body["metadata"] = labels::config_metadata("sidecar", namespace, name);
    }
    let route_ports = if port.is_some() { vec![number] } else { Vec::new() };
    let route_site = is_http.then(|| RouteSite::new(cluster.clone(), CONTEXT, route_ports, listener.knowledge));
    let chain = match alike {
        Some(alike) => Chain::new(body, alike.filters.clone()),
        None if is_http => {
            let mut route = default_route(&cluster, protocol);
            route["decorator"] = labels::host_decorator(&owner(port), service_port);
            let mut routes = inline_routes(&cluster, service_port, "*", vec![route]);
            routes["stat_prefix"] =
                if port.is_some() { format!("inbound_{name};") } else { format!("{cluster};") }.into();
            // The tunnel's end has learnt who the peer is, though the catch-all chain asks again.
            let exchanges = transport != Transport::Tunnel || port.is_none();
            let site = ChainSite::new(listener, ROLE, body, number, protocol);
            http_chain(
                selection,
                ChainSite { has_network_exchange: exchanges, has_http_exchange: exchanges, ..site },
                routes,
            )
        }
        None => {
            let site = ChainSite::new(listener, ROLE, body, service_port, protocol);
            tcp_chain(
                selection,
                site,
                &stat_prefix(selection, port).unwrap_or_else(|| cluster.clone()),
                to_cluster(&cluster),
            )
        }
    };
    (chain, route_site)
}

/// The host that a port's spans and statistics are named for.
fn owner(port: Option<&InboundPort>) -> String {
    match port {
        Some(InboundPort { sidecar: Some((namespace, name)), .. }) => format!("{name}.{namespace}"),
        _ => port.and_then(|port| port.hosts.first().cloned()).unwrap_or_default(),
    }
}

/// The name that the mesh's pattern gives a TCP proxy's statistics, if it has one (LS5).
fn stat_prefix(selection: &Selection, port: Option<&InboundPort>) -> Option<String> {
    let host = owner(port);
    let name = port.map_or(VIRTUAL_INBOUND, |port| &port.name).to_owned();
    let named = ServicePort { name, ..ServicePort::plain(port.map_or(0, |port| port.service_port), Protocol::Tcp) };
    let service = selection.mesh.store.services_by_host.get(host.as_str()).first().map(|service| &**service);
    let words = StatWords { host: &host, service, subset: "", port: &named, target_port: 0 };
    words.name_without_target(&selection.mesh.config.inbound_cluster_stat_name)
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
