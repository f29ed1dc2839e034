//! The formats of access logs (TE3).

use chainproof_xds::proto::{any, compact};
use serde_json::{Map, Value, json};

/// What Istio logs by default, in the order of its line. Each has its key in JSON, and its place in the line.
const DEFAULT_FIELDS: [(&str, &str); 24] = [
    ("start_time", "[%START_TIME%]"),
    ("method", "\"%REQ(:METHOD)%"),
    ("path", "%REQ(X-ENVOY-ORIGINAL-PATH?:PATH)%"),
    ("protocol", "%PROTOCOL%\""),
    ("response_code", "%RESPONSE_CODE%"),
    ("response_flags", "%RESPONSE_FLAGS%"),
    ("response_code_details", "%RESPONSE_CODE_DETAILS%"),
    ("connection_termination_details", "%CONNECTION_TERMINATION_DETAILS%"),
    ("upstream_transport_failure_reason", "\"%UPSTREAM_TRANSPORT_FAILURE_REASON%\""),
    ("bytes_received", "%BYTES_RECEIVED%"),
    ("bytes_sent", "%BYTES_SENT%"),
    ("duration", "%DURATION%"),
    ("upstream_service_time", "%RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)%"),
    ("x_forwarded_for", "\"%REQ(X-FORWARDED-FOR)%\""),
    ("user_agent", "\"%REQ(USER-AGENT)%\""),
    ("request_id", "\"%REQ(X-REQUEST-ID)%\""),
    ("authority", "\"%REQ(:AUTHORITY)%\""),
    ("upstream_host", "\"%UPSTREAM_HOST%\""),
    ("upstream_cluster", "%UPSTREAM_CLUSTER_RAW%"),
    ("upstream_local_address", "%UPSTREAM_LOCAL_ADDRESS%"),
    ("downstream_local_address", "%DOWNSTREAM_LOCAL_ADDRESS%"),
    ("downstream_remote_address", "%DOWNSTREAM_REMOTE_ADDRESS%"),
    ("requested_server_name", "%REQUESTED_SERVER_NAME%"),
    ("route_name", "%ROUTE_NAME%"),
];

pub fn default_line() -> String {
    DEFAULT_FIELDS.map(|(_, place)| place).join(" ") + "\n"
}

pub fn default_fields() -> Map<String, Value> {
    let field = |(key, place): (&str, &str)| (key.to_owned(), place.trim_matches(['"', '[', ']']).into());
    DEFAULT_FIELDS.into_iter().map(field).collect()
}

/// An empty line stands for the default.
pub fn text_format(line: &str) -> Value {
    let line = match line {
        "" => default_line(),
        _ if line.ends_with('\n') => line.to_owned(),
        _ => format!("{line}\n"),
    };
    compact(json!({"text_format_source": {"inline_string": line}, "formatters": formatters([line.as_str()])}))
}

pub fn json_format(fields: &Map<String, Value>) -> Value {
    let formatters = formatters(fields.values().filter_map(Value::as_str));
    compact(json!({"json_format": fields, "json_format_options": {}, "formatters": formatters}))
}

/// The extensions that these format strings need.
pub fn formatters<'a>(formats: impl IntoIterator<Item = &'a str>) -> Vec<Value> {
    if !formats.into_iter().any(|format| format.contains("%REQ_WITHOUT_QUERY")) {
        return Vec::new();
    }
    let config = any("envoy.extensions.formatter.req_without_query.v3.ReqWithoutQuery", json!({}));
    vec![json!({"name": "envoy.formatter.req_without_query", "typed_config": config})]
}
