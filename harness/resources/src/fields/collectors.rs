//! The settings of the providers that take logs and traces.

use chainproof_source::Text;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::count::Count;
use crate::Duration;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum LogEncoding {
    #[default]
    Text,
    Json,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LogFile {
    pub path: String,
    pub log_format: Option<LogFormat>,
    pub omit_empty_values: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LogFormat {
    pub text: Option<String>,
    pub labels: Option<Map<String, Value>>,
}

/// Envoy's access log service, for HTTP or TCP.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LogService {
    pub service: String,
    pub port: Count,
    pub log_name: String,
    pub filter_state_objects_to_log: Vec<String>,
    pub additional_request_headers_to_log: Vec<String>,
    pub additional_response_headers_to_log: Vec<String>,
    pub additional_response_trailers_to_log: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenTelemetryLogs {
    pub service: String,
    pub port: Count,
    pub log_name: String,
    pub log_format: Option<LogFormat>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Zipkin {
    pub service: String,
    pub port: Count,
    pub max_tag_length: Count,
    #[serde(rename = "enable64bitTraceId", alias = "enable_64bit_trace_id")]
    pub has_short_trace_ids: bool,
    pub path: String,
    pub trace_context_option: String,
    pub timeout: Option<Duration>,
    pub headers: Vec<ExportHeader>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Datadog {
    pub service: String,
    pub port: Count,
    pub max_tag_length: Count,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SkyWalking {
    pub service: String,
    pub port: Count,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenTelemetryTraces {
    pub service: String,
    pub port: Count,
    pub max_tag_length: Count,
    pub http: Option<HttpExport>,
    pub grpc: Option<GrpcExport>,
    #[serde(alias = "resource_detectors")]
    pub resource_detectors: Option<ResourceDetectors>,
    #[serde(alias = "dynatrace_sampler")]
    pub dynatrace_sampler: Option<DynatraceSampler>,
    pub service_attribute_enrichment: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HttpExport {
    pub path: String,
    pub timeout: Option<Duration>,
    pub headers: Vec<ExportHeader>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GrpcExport {
    pub timeout: Option<Duration>,
    #[serde(alias = "initial_metadata")]
    pub initial_metadata: Vec<ExportHeader>,
}

/// An `envName` is not read, since its value is in istiod's environment.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ExportHeader {
    pub name: String,
    pub value: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ResourceDetectors {
    pub environment: Option<Value>,
    pub dynatrace: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DynatraceSampler {
    pub tenant: String,
    /// A whole number that may be negative, or in quotes.
    #[serde(alias = "cluster_id")]
    pub cluster_id: Text,
    #[serde(alias = "root_spans_per_minute")]
    pub root_spans_per_minute: Count,
    #[serde(alias = "http_service")]
    pub http_service: Option<DynatraceApi>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DynatraceApi {
    pub service: String,
    pub port: Count,
    pub http: HttpExport,
}
