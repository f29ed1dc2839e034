//! The logs and traces that a chart sets up unasked.

use itertools::Itertools;
use serde_json::{Value, json};

/// In percent.
pub const DEMO_SAMPLING: f64 = 100.0;

/// The keys and the operators of Higress's log line.
const HIGRESS_FIELDS: [(&str, &str); 26] = [
    ("ai_log", "FILTER_STATE(wasm.ai_log:PLAIN)"),
    ("authority", "REQ(X-ENVOY-ORIGINAL-HOST?:AUTHORITY)"),
    ("bytes_received", "BYTES_RECEIVED"),
    ("bytes_sent", "BYTES_SENT"),
    ("downstream_local_address", "DOWNSTREAM_LOCAL_ADDRESS"),
    ("downstream_remote_address", "DOWNSTREAM_REMOTE_ADDRESS"),
    ("duration", "DURATION"),
    ("istio_policy_status", "DYNAMIC_METADATA(istio.mixer:status)"),
    ("method", "REQ(:METHOD)"),
    ("path", "REQ(X-ENVOY-ORIGINAL-PATH?:PATH)"),
    ("protocol", "PROTOCOL"),
    ("request_id", "REQ(X-REQUEST-ID)"),
    ("requested_server_name", "REQUESTED_SERVER_NAME"),
    ("response_code", "RESPONSE_CODE"),
    ("response_flags", "RESPONSE_FLAGS"),
    ("route_name", "ROUTE_NAME"),
    ("start_time", "START_TIME"),
    ("trace_id", "REQ(X-B3-TRACEID)"),
    ("upstream_cluster", "UPSTREAM_CLUSTER"),
    ("upstream_host", "UPSTREAM_HOST"),
    ("upstream_local_address", "UPSTREAM_LOCAL_ADDRESS"),
    ("upstream_service_time", "RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)"),
    ("upstream_transport_failure_reason", "UPSTREAM_TRANSPORT_FAILURE_REASON"),
    ("user_agent", "REQ(USER-AGENT)"),
    ("x_forwarded_for", "REQ(X-FORWARDED-FOR)"),
    ("response_code_details", "RESPONSE_CODE_DETAILS"),
];

/// A line of text that looks like JSON.
pub fn higress_log_format() -> String {
    let fields = HIGRESS_FIELDS.iter().map(|(key, operator)| format!(r#""{key}":"%{operator}%""#)).join(",");
    format!("{{{fields}}}")
}

/// The mesh settings of Istio's profile `demo`.
pub fn demo_settings() -> Value {
    let collector = json!({"service": "opentelemetry-collector.observability.svc.cluster.local", "port": 4317});
    let providers = json!([
        {"name": "otel", "envoyOtelAls": collector},
        {"name": "skywalking", "skywalking": {"service": "tracing.istio-system.svc.cluster.local", "port": 11800}},
        {"name": "otel-tracing", "opentelemetry": collector},
        {"name": "jaeger", "opentelemetry": {"service": "jaeger-collector.istio-system.svc.cluster.local", "port": 4317}},
    ]);
    json!({"accessLogFile": "/dev/stdout", "extensionProviders": providers})
}
