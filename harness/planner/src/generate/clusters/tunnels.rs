//! The clusters that lead into and out of HBONE tunnels, and the sockets with which others use them (WP1, WP7, WP8).

use chainproof_mesh::Role;
use chainproof_resources::names::{HBONE_PORT, INNER_TUNNEL, ORIGINAL_DESTINATION, OUTER_TUNNEL, TUNNEL_START};
use chainproof_resources::{ClientTls, ClientTlsMode, ConnectionPool, Labels};
use chainproof_xds::proto::{any, compact, object, take};
use serde_json::{Value, json};

use super::body::named_cluster;
use super::discovery::Discovery;
use super::fields::choice;
use super::upstream::Upstream;
use super::{pool, protocol};
use crate::generate::Cluster;
use crate::generate::tls::{raw_socket, tunnel_context, upstream_socket};
use crate::select::{Knowledge, Selection};

/// Passes requests to an internal listener, in the version of HTTP that they came in.
pub fn internal(selection: &Selection, name: &str, listener: &str, knowledge: Knowledge) -> Cluster {
    let mut body = to_listener(selection, name, listener);
    protocol::set_as_downstream(&mut body, false);
    body["transport_socket"] = internal_socket("internal_upstream", &[], short_raw_socket());
    Cluster { body, served: Vec::new(), knowledge }
}

/// Connects to the tunnel port of a pod, or of the waypoint that the endpoint names in its place.
pub fn originate(selection: &Selection, knowledge: Knowledge) -> Cluster {
    let proxy = selection.proxy;
    let neighbours = (proxy.role == Role::Waypoint)
        .then(|| format!("spiffe://{}/ns/{}/sa/", selection.mesh.config.trust_domain(), proxy.namespace));
    let mut body = to_tunnel_port(selection, TUNNEL_START, neighbours);
    body["original_dst_lb_config"]["metadata_key"] =
        json!({"key": ORIGINAL_DESTINATION, "path": [{"key": "waypoint"}]});
    speak_connect(selection, &mut body, None);
    Cluster { body, served: Vec::new(), knowledge }
}

/// Those of a tunnel inside a tunnel. Neither uses a connection twice.
pub fn originate_twice(selection: &Selection, knowledge: Knowledge) -> [Cluster; 2] {
    let mut inner = to_listener(selection, INNER_TUNNEL, OUTER_TUNNEL);
    inner["transport_socket"] = internal_socket("internal_upstream_with_tls", &[], tls_socket(selection, None));
    [inner, to_tunnel_port(selection, OUTER_TUNNEL, None)].map(|mut body| {
        speak_connect(selection, &mut body, Some(1));
        Cluster { body, served: Vec::new(), knowledge }
    })
}

fn unlimited(selection: &Selection, name: &str, discovery: Discovery) -> Value {
    let mut body = named_cluster(name, discovery);
    body["circuit_breakers"] = pool::circuit_breakers(selection, &ConnectionPool::default(), None);
    body
}

fn to_listener(selection: &Selection, name: &str, listener: &str) -> Value {
    let mut body = unlimited(selection, name, Discovery::Static);
    let endpoint = json!({"endpoint": {"address": {"envoy_internal_address": {"server_listener_name": listener}}}});
    body["load_assignment"] = json!({"cluster_name": name, "endpoints": [{"lb_endpoints": [endpoint]}]});
    body
}

fn to_tunnel_port(selection: &Selection, name: &str, also_trusted: Option<String>) -> Value {
    let mut body = unlimited(selection, name, Discovery::OriginalDestination);
    body["connect_timeout"] = selection.mesh.config.connect_timeout().into();
    body["cleanup_interval"] = "60s".into();
    body["original_dst_lb_config"] = json!({"upstream_port_override": HBONE_PORT});
    body["transport_socket"] = tls_socket(selection, also_trusted);
    body
}

fn speak_connect(selection: &Selection, cluster: &mut Value, most_requests: Option<u32>) {
    let options = protocol::options_mut(cluster);
    options["explicit_http_config"] = json!({"http2_protocol_options": {"allow_connect": true}});
    if selection.dialect().tunnel_idle_timeout {
        let timeout = selection.mesh.config.hbone_idle_timeout();
        options["common_http_protocol_options"] =
            compact(json!({"idle_timeout": timeout, "max_requests_per_connection": most_requests}));
    }
}

fn tls_socket(selection: &Selection, also_trusted: Option<String>) -> Value {
    let mut socket = upstream_socket(object([("common_tls_context", tunnel_context(selection, also_trusted))]));
    socket["name"] = "tls".into();
    socket
}

/// Plain text, under the name that it has inside another socket of a waypoint.
pub fn short_raw_socket() -> Value {
    let mut socket = raw_socket();
    socket["name"] = "raw_buffer".into();
    socket
}

/// Metadata that an internal listener is given: that of the `host` or of the `cluster`, under one name.
pub fn passed(owner: &str, name: &str) -> Value {
    json!({"kind": {owner: {}}, "name": name})
}

/// Wraps the socket of a cluster whose endpoints may be internal listeners.
pub fn internal_socket(name: &str, metadata: &[Value], inner: Value) -> Value {
    let message = "envoy.extensions.transport_sockets.internal_upstream.v3.InternalUpstreamTransport";
    let fields = compact(object([("passthrough_metadata", metadata.into()), ("transport_socket", inner)]));
    object([("name", name.into()), ("typed_config", any(message, fields))])
}

/// Whether each endpoint of the port takes tunnels, so that none needs Istio's headers to learn who its peer is.
pub fn reach_all(selection: &Selection, upstream: &Upstream) -> bool {
    if !upstream.target.service.endpoints.iter().any(|endpoint| endpoint.takes_tunnels()) {
        return false;
    }
    let backends = selection.mesh.backends(upstream.target.service, upstream.target.port, &Labels::new());
    !backends.is_empty() && backends.iter().all(|backend| backend.endpoint.takes_tunnels())
}

/// Puts a choice for the endpoints behind a tunnel in front of an outbound cluster's sockets. The tunnel takes the
/// place of the mesh's mTLS, and carries any other TLS. `tls` is what the cluster was secured by, if anything (WP8).
pub fn offer_tunnel(cluster: &mut Value, tls: Option<&ClientTls>) {
    if tls.is_some() && cluster["type"] == Discovery::OriginalDestination.name() {
        return;
    }
    let for_the_rest = |name: &str, socket| object([("name", name.into()), ("transport_socket", socket)]);
    let is_mesh_tls = tls.is_some_and(|tls| tls.mode == ClientTlsMode::IstioMutual);
    let (inside, others) = match (take(cluster, "transport_socket_matches"), take(cluster, "transport_socket")) {
        (Some(Value::Array(automatic)), _) => (raw_socket(), automatic),
        (_, Some(socket)) if is_mesh_tls => (raw_socket(), vec![for_the_rest("tlsMode-istio", socket)]),
        (_, Some(socket)) => (socket.clone(), vec![for_the_rest("user", socket)]),
        (_, None) => (raw_socket(), vec![choice("tlsMode-disabled", json!({}), raw_socket())]),
    };
    let metadata = [passed("host", ORIGINAL_DESTINATION), passed("cluster", "istio"), passed("host", "istio")];
    let socket = internal_socket("envoy.transport_sockets.internal_upstream", &metadata, inside);
    let tunnel = choice("hbone", json!({"tunnel": "http"}), socket);
    cluster["transport_socket_matches"] = [tunnel].into_iter().chain(others).collect();
}
