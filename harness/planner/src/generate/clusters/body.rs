//! The fields of one cluster (CL4, CL5).

use std::net::SocketAddr;

use chainproof_mesh::{Proxy, Role};
use chainproof_resources::names::TLS_SOCKET;
use chainproof_resources::{
    ClientTlsMode, ConnectionPool, Labels, MtlsMode, PortPolicy, Protocol, Resolution, Service, ServicePort, Subset,
    selects,
};
use chainproof_xds::proto::{any, compact, object};
use serde_json::{Value, json};

use crate::generate::Cluster;
use crate::generate::builtin::ads;
use crate::select::{Knowledge, Selection, namespace_mtls};

const PROTOCOL_OPTIONS: &str = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";

/// One port of one subset of a service.
pub struct Upstream<'a> {
    pub service: &'a Service,
    pub port: &'a ServicePort,
    pub subset: Option<&'a Subset>,
    pub policy: PortPolicy<'a>,
}

impl Upstream<'_> {
    pub fn subset_name(&self) -> &str {
        self.subset.map_or("", |subset| &subset.name)
    }

    pub fn sni_name(&self) -> String {
        sni_name(self.port.number, self.subset_name(), &self.service.host)
    }

    /// Whether an endpoint with these labels is in the subset.
    pub fn takes(&self, labels: &Labels) -> bool {
        self.subset.is_none_or(|subset| selects(&subset.labels, labels))
    }
}

/// How a cluster finds its endpoints.
#[derive(Clone, Copy, PartialEq)]
pub enum Discovery {
    Static,
    Eds,
    StrictDns,
    LogicalDns,
    OriginalDestination,
}

impl Discovery {
    /// As a cluster's `type` has it.
    fn name(self) -> &'static str {
        match self {
            Self::Static => "STATIC",
            Self::Eds => "EDS",
            Self::StrictDns => "STRICT_DNS",
            Self::LogicalDns => "LOGICAL_DNS",
            Self::OriginalDestination => "ORIGINAL_DST",
        }
    }
}

pub fn plain_cluster(name: &str, discovery: Discovery, knowledge: Knowledge) -> Cluster {
    let mut body =
        object([("name", name.into()), ("type", discovery.name().into()), ("connect_timeout", "10s".into())]);
    match discovery {
        Discovery::Eds => body["eds_cluster_config"] = object([("eds_config", ads()), ("service_name", name.into())]),
        Discovery::OriginalDestination => body["lb_policy"] = "CLUSTER_PROVIDED".into(),
        _ => {}
    }
    Cluster { body, served: Vec::new(), knowledge }
}

pub fn passthrough(name: &str, knowledge: Knowledge) -> Cluster {
    let mut cluster = plain_cluster(name, Discovery::OriginalDestination, knowledge);
    let mut options = as_downstream();
    options["common_http_protocol_options"] = json!({"idle_timeout": "300s"});
    set_options(&mut cluster.body, options);
    cluster.body["circuit_breakers"] = circuit_breakers(None);
    cluster
}

pub fn dns_cache_name(host: &str) -> String {
    format!("{host}_dfp_dns_cache")
}

pub fn forward_proxy(name: &str, cache: &str) -> Cluster {
    let cache = json!({"dns_cache_config": {"name": cache, "dns_lookup_family": "V4_ONLY"}});
    let config = any("envoy.extensions.clusters.dynamic_forward_proxy.v3.ClusterConfig", cache);
    let kind = json!({"name": "envoy.clusters.dynamic_forward_proxy", "typed_config": config});
    let body = json!({"name": name, "cluster_type": kind, "connect_timeout": "10s", "lb_policy": "CLUSTER_PROVIDED"});
    Cluster { body, served: Vec::new(), knowledge: Knowledge::Open }
}

pub fn service_cluster(selection: &Selection, name: &str, upstream: &Upstream) -> Cluster {
    let Upstream { service, port, policy, .. } = upstream;
    let balancing = policy.load_balancer.map_or("", |balancer| &balancer.simple);
    let discovery = match service.resolution {
        _ if balancing == "PASSTHROUGH" => Discovery::OriginalDestination,
        Resolution::None if selection.proxy.role != Role::Gateway => Discovery::OriginalDestination,
        Resolution::Dns => Discovery::StrictDns,
        Resolution::DnsRoundRobin => Discovery::LogicalDns,
        _ => Discovery::Eds,
    };
    let mut cluster = plain_cluster(name, discovery, Knowledge::Open);
    if discovery != Discovery::OriginalDestination
        && let Some(lb_policy) = lb_policy(policy)
    {
        cluster.body["lb_policy"] = lb_policy.into();
    }
    if matches!(discovery, Discovery::StrictDns | Discovery::LogicalDns) {
        let in_subset = service.endpoints.iter().filter(|endpoint| upstream.takes(&endpoint.labels));
        let addresses = in_subset.map(|endpoint| {
            socket_address(&endpoint.address, endpoint.ports.get(&port.name).copied().unwrap_or(port.target))
        });
        cluster.body["load_assignment"] = load_assignment(name, addresses);
    }
    set_protocol(selection, &mut cluster.body, port.protocol, policy.connection_pool);
    cluster.body["circuit_breakers"] = circuit_breakers(policy.connection_pool);
    if let Some(timeout) = policy.connection_pool.and_then(|pool| pool.tcp.connect_timeout.as_ref()) {
        cluster.body["connect_timeout"] = timeout.as_str().into();
    }
    cluster
}

/// `None` for round robin: that is Envoy's default, which protobuf does not write.
fn lb_policy(policy: &PortPolicy) -> Option<&'static str> {
    let Some(balancer) = policy.load_balancer else { return Some("LEAST_REQUEST") };
    match (&balancer.consistent_hash, balancer.simple.as_str()) {
        (Some(hash), _) if hash.maglev.is_some() => Some("MAGLEV"),
        (Some(_), _) => Some("RING_HASH"),
        (None, "ROUND_ROBIN") => None,
        (None, "RANDOM") => Some("RANDOM"),
        (None, _) => Some("LEAST_REQUEST"),
    }
}

fn socket_address(address: &str, port: u16) -> Value {
    json!({"socket_address": {"address": address, "port_value": port}})
}

pub fn load_assignment(cluster: &str, addresses: impl IntoIterator<Item = Value>) -> Value {
    let endpoints: Vec<_> = addresses.into_iter().map(|address| json!({"endpoint": {"address": address}})).collect();
    json!({"cluster_name": cluster, "endpoints": [{"lb_endpoints": endpoints}]})
}

/// A Sidecar's `defaultEndpoint`, where the wildcard address means the pod's own.
pub fn local_endpoint(selection: &Selection, written: &str) -> Option<Value> {
    if let Some(path) = written.strip_prefix("unix://") {
        return Some(json!({"pipe": {"path": path}}));
    }
    let socket: SocketAddr = written.parse().ok()?;
    let own = selection.workload.and_then(|workload| workload.address).unwrap_or(Proxy::SOME_ADDRESS);
    let address = if socket.ip().is_unspecified() { own } else { socket.ip() };
    Some(socket_address(&address.to_string(), socket.port()))
}

/// Istio lifts each of Envoy's limits unless a DestinationRule sets it.
pub fn circuit_breakers(pool: Option<&ConnectionPool>) -> Value {
    let limit = |read: fn(&ConnectionPool) -> u32| pool.map(read).filter(|&limit| limit > 0).unwrap_or(u32::MAX).into();
    let thresholds = object([
        ("max_connections", limit(|pool| pool.tcp.max_connections)),
        ("max_pending_requests", limit(|pool| pool.http.http1_max_pending_requests)),
        ("max_requests", limit(|pool| pool.http.http2_max_requests)),
        ("max_retries", limit(|pool| pool.http.max_retries)),
    ]);
    object([("thresholds", vec![thresholds].into())])
}

fn as_downstream() -> Value {
    json!({"use_downstream_protocol_config": {"http_protocol_options": {}, "http2_protocol_options": {}}})
}

fn set_options(cluster: &mut Value, options: Value) {
    cluster["typed_extension_protocol_options"] = object([(PROTOCOL_OPTIONS, any(PROTOCOL_OPTIONS, options))]);
}

pub fn set_protocol(selection: &Selection, cluster: &mut Value, protocol: Protocol, pool: Option<&ConnectionPool>) {
    let is_sniffed = protocol == Protocol::Undeclared && selection.proxy.role != Role::Gateway;
    if pool.is_some_and(|pool| pool.http.use_client_protocol) || is_sniffed {
        set_options(cluster, as_downstream());
    } else if protocol.is_http2() || pool.is_some_and(|pool| pool.http.h2_upgrade_policy == "UPGRADE") {
        set_options(cluster, json!({"explicit_http_config": {"http2_protocol_options": {}}}));
    }
}

fn raw_socket() -> Value {
    let config = any("envoy.extensions.transport_sockets.raw_buffer.v3.RawBuffer", json!({}));
    object([("name", "envoy.transport_sockets.raw_buffer".into()), ("typed_config", config)])
}

pub fn internal_socket(name: &str) -> Value {
    let message = "envoy.extensions.transport_sockets.internal_upstream.v3.InternalUpstreamTransport";
    object([("name", name.into()), ("typed_config", any(message, object([("transport_socket", raw_socket())])))])
}

/// Applies a DestinationRule's `tls`, or else automatic mTLS, which picks a socket for each endpoint (CL5).
pub fn secure(selection: &Selection, cluster: &mut Value, upstream: &Upstream) {
    let Upstream { service, policy, .. } = upstream;
    let socket = |sni: &str| {
        let context = compact(json!({"common_tls_context": {}, "sni": sni}));
        let config = any("envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext", context);
        object([("name", TLS_SOCKET.into()), ("typed_config", config)])
    };
    let mesh_socket = || socket(&upstream.sni_name());
    let is_in_mesh = || {
        let is_empty_headless = service.resolution == Resolution::None && service.endpoints.is_empty();
        let accepts_mtls = namespace_mtls(selection.mesh, &service.namespace) != MtlsMode::Disable;
        selection.mesh.config.has_auto_mtls() && !service.is_external && !is_empty_headless && accepts_mtls
    };
    match policy.tls.map(|tls| (tls.mode, tls.sni.as_str())) {
        Some((ClientTlsMode::Disable, _)) => {}
        Some((ClientTlsMode::IstioMutual, "")) => cluster["transport_socket"] = mesh_socket(),
        Some((_, sni)) => cluster["transport_socket"] = socket(sni),
        None if !is_in_mesh() => {}
        None if cluster["type"] == Discovery::OriginalDestination.name() => cluster["transport_socket"] = mesh_socket(),
        None => {
            let choice = |name: &str, labels, socket| {
                object([("name", name.into()), ("match", labels), ("transport_socket", socket)])
            };
            let choices = vec![
                choice("tlsMode-istio", json!({"tlsMode": "istio"}), mesh_socket()),
                choice("tlsMode-disabled", json!({}), raw_socket()),
            ];
            cluster["transport_socket_matches"] = choices.into();
        }
    }
}

/// The server name with which a sidecar asks for a cluster, by which an AUTO_PASSTHROUGH gateway also names it.
pub fn sni_name(port: u16, subset: &str, host: &str) -> String {
    format!("outbound_.{port}_.{subset}_.{host}")
}
