//! The clusters of a hop. Each keeps its TLS and its version of HTTP, and leads to the harness in its endpoint's place.
//!
//! A PROXY header in front of each connection names the cluster, so the harness knows where it was meant to go.

use std::collections::HashMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chainproof_network::Exit;
use chainproof_planner::config::{Chain, Config};
use chainproof_resources::names::TLS_SOCKET;
use chainproof_xds::proto::{self, any, items, object, take, text};
use serde_json::{Value, json};

use super::http_version::{HTTP_OPTIONS_TYPE, OPTIONS, Speaks};
use super::own::loopback_cluster;
use super::sanitize::obstacle;
use super::{HopSetup, Rig, credentials, headers};

const UPSTREAM_TLS_TYPE: &str = "envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext";
const PROXY_SOCKET_TYPE: &str = "envoy.extensions.transport_sockets.proxy_protocol.v3.ProxyProtocolUpstreamTransport";
const ALPN_FILTER_TYPE: &str = "istio.envoy.config.filter.http.alpn.v2alpha1.FilterConfig";
/// The older way to state a cluster's protocol, which patches still use.
const OLDER_OPTIONS: [&str; 4] =
    ["http_protocol_options", "http2_protocol_options", "protocol_selection", "upstream_http_protocol_options"];
/// The next hop's Envoy may have to start before the handshake can end.
const CONNECT_TIMEOUT: &str = "600s";

/// `chain` is the one that takes the hop's connection. `None` for a cluster with no endpoint.
pub(super) fn served(planned: &Value, chain: Option<&Chain>, hop: &HopSetup, rig: &Rig) -> Option<Value> {
    let name = text(&planned["name"]);
    let exit = hop.exits.get(name)?;
    let mut cluster = loopback_cluster(name, &rig.upstream);
    cluster["connect_timeout"] = CONNECT_TIMEOUT.into();
    copy_protocol(planned, &mut cluster);
    let alpn_filter =
        chain.into_iter().flat_map(Chain::http_filters).find(|filter| filter.config_type() == ALPN_FILTER_TYPE);
    let alpn = alpn_filter.and_then(|filter| overridden_alpn(filter.config(), planned, hop.is_http2));
    cluster["transport_socket"] = announcing(name, with_own_keys(socket_for(planned, exit), alpn, hop));
    Some(cluster)
}

fn copy_protocol(planned: &Value, cluster: &mut Value) {
    for field in OLDER_OPTIONS.into_iter().filter(|field| planned.get(field).is_some()) {
        cluster[field] = planned[field].clone();
    }
    let mut options = planned[OPTIONS][HTTP_OPTIONS_TYPE].clone();
    take(&mut options, "http_filters");
    if !options.is_null() && obstacle(&options).is_none() {
        cluster[OPTIONS] = object([(HTTP_OPTIONS_TYPE, options)]);
    }
}

/// The first of the cluster's choices whose labels the endpoint has, or else its own socket.
fn socket_for<'a>(cluster: &'a Value, exit: &Exit) -> &'a Value {
    let fits = |choice: &&Value| {
        choice["match"].as_object().into_iter().flatten().all(|(key, value)| exit.socket_labels[key] == *value)
    };
    &items(&cluster["transport_socket_matches"]).iter().find(fits).unwrap_or(cluster)["transport_socket"]
}

/// Istio's `alpn` filter, which stock Envoy lacks, tells the next sidecar that HTTP is inside the TLS.
fn overridden_alpn<'a>(filter: &'a Value, cluster: &Value, client_speaks_http2: bool) -> Option<&'a Value> {
    if cluster["metadata"]["filter_metadata"]["istio"]["alpn_override"] == "false" {
        return None;
    }
    let is_http2 = match Speaks::of(cluster) {
        Speaks::AsClient => client_speaks_http2,
        stated => stated == Speaks::Http2,
    };
    let protocol = if is_http2 { "HTTP2" } else { "HTTP11" };
    items(&filter["alpn_override"]).iter().find(|entry| entry["upstream_protocol"] == protocol)?.get("alpn_override")
}

/// A socket that only leads to a tunnel gives way to the one inside it. Any but TLS and PROXY is plain text.
fn with_own_keys(socket: &Value, alpn: Option<&Value>, hop: &HopSetup) -> Value {
    let config = proto::unwrap_typed_struct(&socket["typed_config"]).unwrap_or_else(|| socket["typed_config"].clone());
    match (proto::packed_type(&config), config.get("transport_socket")) {
        (UPSTREAM_TLS_TYPE, _) => {
            let mut context = credentials::upstream_tls_context(&config, hop);
            if let Some(alpn) = alpn {
                context["common_tls_context"]["alpn_protocols"] = alpn.clone();
            }
            object([("name", TLS_SOCKET.into()), ("typed_config", context)])
        }
        (PROXY_SOCKET_TYPE, Some(inner)) => proxy_socket(config["config"].clone(), with_own_keys(inner, alpn, hop)),
        (_, Some(inner)) => with_own_keys(inner, alpn, hop),
        (_, None) => {
            let raw = any("envoy.extensions.transport_sockets.raw_buffer.v3.RawBuffer", json!({}));
            object([("name", "raw_buffer".into()), ("typed_config", raw)])
        }
    }
}

fn announcing(cluster: &str, inner: Value) -> Value {
    let entry = json!({"type": headers::CLUSTER_TLV, "value": STANDARD.encode(cluster)});
    proxy_socket(json!({"version": "V2", "added_tlvs": [entry]}), inner)
}

fn proxy_socket(settings: Value, inner: Value) -> Value {
    let config = any(PROXY_SOCKET_TYPE, proto::compact(object([("config", settings), ("transport_socket", inner)])));
    object([("name", "upstream_proxy_protocol".into()), ("typed_config", config)])
}

/// The names that a proxy's clusters expect in a server's certificate, by the server name that they ask for.
#[derive(Default)]
pub struct ExpectedNames(HashMap<String, Vec<String>>);

impl ExpectedNames {
    pub fn in_config(config: &Config, exits: &HashMap<String, Exit>) -> Self {
        let mut names = HashMap::<_, Vec<_>>::new();
        for cluster in &config.clusters {
            let socket = exits.get(text(&cluster["name"])).map(|exit| socket_for(cluster, exit));
            let as_context = |part| (proto::packed_type(part) == UPSTREAM_TLS_TYPE).then_some(part);
            if let Some(context) = socket.and_then(|socket| proto::find_within(socket, &as_context)) {
                let expected = credentials::exact_names(context).map(str::to_owned);
                names.entry(text(&context["sni"]).to_ascii_lowercase()).or_default().extend(expected);
            }
        }
        Self(names)
    }

    /// A cluster that states no server name may ask for any request's host.
    pub fn of(&self, sni: Option<&str>) -> impl Iterator<Item = &str> {
        let stated = sni.and_then(|sni| self.0.get(sni)).or_else(|| self.0.get(""));
        stated.into_iter().flatten().map(String::as_str)
    }
}
