//! How releases differ in their traces and access logs.

#[derive(Debug)]
pub struct Tracing {
    /// A gateway makes a span for each upstream request (TE7).
    pub gateway_upstream_spans: bool,
    /// Zipkin takes `traceContextOption` (TE7).
    pub zipkin_trace_context: bool,
    /// Zipkin's collector is an HTTP service, with a timeout and headers (TE7).
    pub zipkin_http_service: bool,
    /// A tag can be a format string, and a waypoint has such tags for both peers (TE8).
    pub formatter_tags: bool,
    /// A Telemetry can keep the trace context from being passed on (TE6).
    pub optional_propagation: bool,
    /// A waypoint's spans have the host of their chain's service as their service name (TE9).
    pub waypoint_spans_name_service: bool,
    /// A pod with no label `app` is named for the labels that stand in for it (TE9).
    pub other_app_labels: bool,
    /// OpenTelemetry's own conventions can name the service (TE9).
    pub semantic_service_names: bool,
    /// An OpenTelemetry log also takes the peers from the keys that Wasm once wrote (TE4).
    pub logs_wasm_peers: bool,
}

pub(super) const TRACING_1_27: Tracing = Tracing {
    gateway_upstream_spans: false,
    zipkin_trace_context: false,
    zipkin_http_service: false,
    formatter_tags: false,
    optional_propagation: false,
    waypoint_spans_name_service: false,
    other_app_labels: false,
    semantic_service_names: false,
    logs_wasm_peers: false,
};

pub(super) const TRACING_1_28: Tracing = Tracing {
    gateway_upstream_spans: true,
    zipkin_trace_context: true,
    waypoint_spans_name_service: true,
    ..TRACING_1_27
};

pub(super) const TRACING_1_29: Tracing =
    Tracing { zipkin_http_service: true, formatter_tags: true, logs_wasm_peers: true, ..TRACING_1_28 };

pub(super) const TRACING_1_30: Tracing = Tracing {
    optional_propagation: true,
    waypoint_spans_name_service: false,
    other_app_labels: true,
    semantic_service_names: true,
    ..TRACING_1_29
};
