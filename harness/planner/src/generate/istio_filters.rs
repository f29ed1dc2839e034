//! The configs of Istio's own filters on sidecars and gateways, and of the forward proxies (LS3).

use chainproof_xds::proto::{any, typed_struct};
use serde_json::{Value, json};

use crate::select::Selection;

const PEER_METADATA_TYPE: &str = "io.istio.http.peer_metadata.Config";

pub fn inbound_http_exchange() -> Value {
    let fields = json!({"downstream_discovery": peer_discovery(), "downstream_propagation": [{"istio_headers": {}}]});
    typed_struct(PEER_METADATA_TYPE, fields)
}

/// A gateway has this one too.
pub fn outbound_http_exchange(selection: &Selection) -> Value {
    let stays_in_mesh = selection.proxy_config.proxy_headers.metadata_exchange_headers.stay_in_mesh();
    let headers = if stays_in_mesh { json!({"skip_external_clusters": true}) } else { json!({}) };
    let fields = json!({"upstream_discovery": peer_discovery(), "upstream_propagation": [{"istio_headers": headers}]});
    typed_struct(PEER_METADATA_TYPE, fields)
}

fn peer_discovery() -> Value {
    json!([{"istio_headers": {}}, {"workload_discovery": {}}])
}

pub fn network_exchange() -> Value {
    let fields = json!({"protocol": "istio-peer-exchange", "enable_discovery": true});
    typed_struct("envoy.tcp.metadataexchange.config.MetadataExchange", fields)
}

/// The first entry is for HTTP/1.0, which is protobuf's zero.
pub fn alpn() -> Value {
    let overrides = json!([
        {"alpn_override": ["istio-http/1.0", "istio", "http/1.0"]},
        {"upstream_protocol": "HTTP11", "alpn_override": ["istio-http/1.1", "istio", "http/1.1"]},
        {"upstream_protocol": "HTTP2", "alpn_override": ["istio-h2", "istio", "h2"]},
    ]);
    any("istio.envoy.config.filter.http.alpn.v2alpha1.FilterConfig", json!({"alpn_override": overrides}))
}

/// It does nothing until a route to an InferencePool names a service for it.
pub fn endpoint_picker() -> Value {
    let namespaces = json!({"untyped": ["envoy.lb"]});
    json!({
        "grpc_service": {"envoy_grpc": {"cluster_name": "dummy"}, "timeout": "10s"},
        "failure_mode_allow": true,
        "processing_mode": {"request_header_mode": "SKIP", "response_header_mode": "SKIP"},
        "message_timeout": "1000s",
        "metadata_options": {"forwarding_namespaces": namespaces, "receiving_namespaces": namespaces},
    })
}

/// The DNS cache of a wildcard host.
pub fn host_dns_cache(host: &str) -> Value {
    json!({"name": format!("{host}_dfp_dns_cache"), "dns_lookup_family": "V4_ONLY"})
}

/// The DNS cache for hosts that the mesh does not know. It asks Istio's agent, if that captures DNS.
pub fn any_host_dns_cache(selection: &Selection) -> Value {
    let mut cache = json!({"name": "allow_any_dfp_dns_cache", "dns_lookup_family": "V4_ONLY", "max_hosts": 1024});
    if selection.proxy.is_set("DNS_CAPTURE") {
        let resolvers = json!({"resolvers": [{"socket_address": {"address": "127.0.0.1", "port_value": 15053}}]});
        let config = any("envoy.extensions.network.dns_resolver.cares.v3.CaresDnsResolverConfig", resolvers);
        cache["typed_dns_resolver_config"] =
            json!({"name": "envoy.network.dns_resolver.cares", "typed_config": config});
    }
    cache
}
