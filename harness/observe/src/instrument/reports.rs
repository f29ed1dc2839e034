//! How the marks get back to the harness: in the headers of a response, or else by the access log.

use chainproof_xds::proto::{self, any, object};
use itertools::Itertools;
use serde_json::{Value, json};

use super::marks::headers;
use super::own::{GRPC_CLUSTER, own_filter};
use super::protocol::{self, REQUEST_TRACE};
use super::tracers::{mutation, overwrite, wasm_state};
use super::{draws, fork_module, guards, splits};

/// What a response carries back to the client.
fn reported() -> [(&'static str, String); 15] {
    [
        // For a filter that removed the trace and then answered. Envoy does not overwrite with an empty value.
        (REQUEST_TRACE, guards::saved(REQUEST_TRACE)),
        (REQUEST_TRACE, format!("%REQ({REQUEST_TRACE})%")),
        (headers::NETWORK, format!("%FILTER_STATE({}:PLAIN)%", headers::NETWORK_STATE)),
        (headers::STAMP, format!("%FILTER_STATE({}:PLAIN)%", headers::STAMP_STATE)),
        (headers::ROUTE, "%ROUTE_NAME%".to_owned()),
        (headers::CLUSTER, "%UPSTREAM_CLUSTER_RAW%".to_owned()),
        (headers::SPLIT, splits::MARK.to_owned()),
        (headers::WEIGHTS, draws::WEIGHTS.to_owned()),
        (headers::REPLIER, format!("%FILTER_STATE({}:PLAIN)%", headers::REPLIER_STATE)),
        (headers::DETAILS, "%RESPONSE_CODE_DETAILS%".to_owned()),
        (headers::PRINCIPAL, format!("%DOWNSTREAM_PEER_URI_SAN%%FILTER_STATE({}:PLAIN)%", headers::PRINCIPAL_STATE)),
        (headers::REPLAYED, format!("%DYNAMIC_METADATA({}:{})%", fork_module::NAMESPACE, fork_module::REPLAYED)),
        (headers::LIMITS[0], wasm_state(fork_module::LIMIT_PROPERTIES[0])),
        (headers::LIMITS[1], wasm_state(fork_module::LIMIT_PROPERTIES[1])),
        (headers::WASM_MARKS, wasm_state(protocol::PLACED_MARKS)),
    ]
}

fn report_headers() -> [Value; 15] {
    reported().map(|(key, value)| overwrite(key, value))
}

/// Every header that the instruments write on a response.
pub(super) fn header_names() -> impl Iterator<Item = &'static str> {
    reported().into_iter().map(|(key, _)| key).chain([protocol::RESPONSE_TRACE]).dedup()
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

fn log_settings() -> Value {
    json!({
        "log_name": "connections",
        "grpc_service": {"envoy_grpc": {"cluster_name": GRPC_CLUSTER}},
        "buffer_size_bytes": 0,
        "transport_api_version": "V3",
        "filter_state_objects_to_log": [headers::STAMP_STATE, headers::NETWORK_STATE, headers::TICKET_STATE],
    })
}

/// Carries the marks of a connection that gives no HTTP response.
pub(super) fn connection_log() -> Value {
    let fields = object([("common_config", log_settings())]);
    own_filter("log", any("envoy.extensions.access_loggers.grpc.v3.TcpGrpcAccessLogConfig", fields))
}

/// Carries all that a hop of a path reports, since its response may never come to the client. Its listener and its
/// connection manager share this log, so the entry of a connection comes after those of its requests.
pub(super) fn hop_log() -> Value {
    let fields = object([
        ("common_config", log_settings()),
        ("additional_request_headers_to_log", json!([REQUEST_TRACE])),
        ("additional_response_headers_to_log", header_names().collect()),
    ]);
    own_filter("log", any("envoy.extensions.access_loggers.grpc.v3.HttpGrpcAccessLogConfig", fields))
}
