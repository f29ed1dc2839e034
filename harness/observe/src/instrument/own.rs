//! Small pieces of the config that the harness adds.

use std::net::SocketAddr;

use chainproof_xds::proto::{any, object};
use serde_json::{Value, json};

use super::http_version::{HTTP_OPTIONS_TYPE, OPTIONS, Speaks};

/// Everything that the harness adds has a name that starts with this.
pub(crate) const OWN: &str = "chainproof.";
pub(super) const GRPC_CLUSTER: &str = "chainproof.grpc";
pub(super) const V8: &str = "envoy.wasm.runtime.v8";

pub(super) fn own_filter(name: &str, config: Value) -> Value {
    object([("name", format!("{OWN}{name}").into()), ("typed_config", config)])
}

pub fn socket_address(address: SocketAddr) -> Value {
    json!({"socket_address": {"address": address.ip().to_string(), "port_value": address.port()}})
}

pub(super) fn ads_source() -> Value {
    json!({"ads": {}, "initial_fetch_timeout": "0s", "resource_api_version": "V3"})
}

/// Gives a cluster one upstream HTTP filter.
pub(super) fn add_upstream_filter(cluster: &mut Value, filter: Value) {
    let codec = own_filter("codec", any("envoy.extensions.filters.http.upstream_codec.v3.UpstreamCodec", json!({})));
    let speaks = Speaks::of(cluster);
    let options = &mut cluster[OPTIONS][HTTP_OPTIONS_TYPE];
    if options.is_null() {
        *options = speaks.options();
    }
    options["http_filters"] = json!([filter, codec]);
}

pub(super) fn loopback_cluster(name: &str, address: &Value) -> Value {
    let endpoints = json!([{"lb_endpoints": [{"endpoint": {"address": address}}]}]);
    json!({"name": name, "connect_timeout": "5s", "load_assignment": {"cluster_name": name, "endpoints": endpoints}})
}
