//! How the marks get back to the harness: in the headers of a response, or else by the access log.

use chainproof_xds::proto::{self, any, object};
use serde_json::{Value, json};

use super::marks::headers;
use super::own::{GRPC_CLUSTER, own_filter};
use super::protocol::{self, REQUEST_TRACE};
use super::tracers::{mutation, overwrite, wasm_state};
use super::{guards, splits};

/// What a response carries back to the client.
fn report_headers() -> [Value; 11] {
    [
        // For a filter that removed the trace and then answered. Envoy does not overwrite with an empty value.
        (REQUEST_TRACE, guards::saved(REQUEST_TRACE)),
        (REQUEST_TRACE, format!("%REQ({REQUEST_TRACE})%")),
        (headers::NETWORK, format!("%FILTER_STATE({}:PLAIN)%", headers::NETWORK_STATE)),
        (headers::STAMP, format!("%FILTER_STATE({}:PLAIN)%", headers::STAMP_STATE)),
        (headers::ROUTE, "%ROUTE_NAME%".to_owned()),
        (headers::CLUSTER, "%UPSTREAM_CLUSTER_RAW%".to_owned()),
        (headers::SPLIT, splits::MARK.to_owned()),
        (headers::REPLIER, format!("%FILTER_STATE({}:PLAIN)%", headers::REPLIER_STATE)),
        (headers::DETAILS, "%RESPONSE_CODE_DETAILS%".to_owned()),
        (headers::PRINCIPAL, format!("%DOWNSTREAM_PEER_URI_SAN%%FILTER_STATE({}:PLAIN)%", headers::PRINCIPAL_STATE)),
        (headers::WASM_MARKS, wasm_state(protocol::PLACED_MARKS)),
    ]
    .map(|(key, value)| overwrite(key, value))
}

/// Goes first in the chain: it clears the trace that a client may have sent, and reports on every response.
pub(super) fn collector() -> Value {
    mutation(vec![json!({"remove": REQUEST_TRACE})], report_headers().map(|header| object([("append", header)])).into())
}

/// A reply that a filter sends while handling a response passes no filter, not even the collector.
pub(super) fn on_local_replies(mut local_replies: Value) -> Value {
    let any_status = json!({"comparison": {"op": "GE", "value": {"default_value": 0, "runtime_key": "chainproof"}}});
    let mut mappers = proto::take_list(&mut local_replies, "mappers");
    mappers.push(json!({"filter": {"status_code_filter": any_status}}));
    for mapper in &mut mappers {
        let own = proto::take_list(mapper, "headers_to_add");
        mapper["headers_to_add"] = own.into_iter().chain(report_headers()).collect();
    }
    local_replies["mappers"] = mappers.into();
    local_replies
}

/// Carries the marks of a connection that gives no HTTP response.
pub(super) fn connection_log() -> Value {
    let common = json!({
        "log_name": "connections",
        "grpc_service": {"envoy_grpc": {"cluster_name": GRPC_CLUSTER}},
        "buffer_size_bytes": 0,
        "transport_api_version": "V3",
        "filter_state_objects_to_log": [headers::STAMP_STATE, headers::NETWORK_STATE],
    });
    let config =
        any("envoy.extensions.access_loggers.grpc.v3.TcpGrpcAccessLogConfig", object([("common_config", common)]));
    own_filter("log", config)
}
