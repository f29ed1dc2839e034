//! The access logger of each kind of provider, and those of the mesh's own settings (TE3, TE4).

use chainproof_mesh::Mesh;
use chainproof_resources::collectors::{LogEncoding, LogFile, LogFormat, LogService, OpenTelemetryLogs};
use chainproof_resources::{MeshConfig, Provider};
use chainproof_xds::proto::{any, compact, object, text};
use serde_json::{Map, Value, json};

use super::collector::Collector;
use super::formats::{default_fields, default_line, formatters, json_format, text_format};

const PEERS: &[&str] = &["upstream_peer", "downstream_peer"];
const PEERS_AND_WASM_PEERS: &[&str] = &[
    "upstream_peer",
    "downstream_peer",
    "wasm.upstream_peer",
    "wasm.upstream_peer_id",
    "wasm.downstream_peer",
    "wasm.downstream_peer_id",
];

/// A sort of entry that Envoy's access log service takes.
pub struct Entries {
    logger: &'static str,
    message: &'static str,
    log_name: &'static str,
}

pub const REQUESTS: Entries = Entries {
    logger: "envoy.access_loggers.http_grpc",
    message: "grpc.v3.HttpGrpcAccessLogConfig",
    log_name: "http_envoy_accesslog",
};
pub const CONNECTIONS: Entries = Entries {
    logger: "envoy.tcp_grpc_access_log",
    message: "grpc.v3.TcpGrpcAccessLogConfig",
    log_name: "tcp_envoy_accesslog",
};
pub const LISTENER_CONNECTIONS: Entries = Entries { log_name: "listener_envoy_accesslog", ..CONNECTIONS };

/// `None` if the provider takes no logs, or its service is not found.
pub fn of_provider(mesh: &Mesh, provider: &Provider) -> Option<Value> {
    if let Some(file) = &provider.envoy_file_access_log {
        let is_built_in = provider.name == "envoy" && file.log_format.is_none() && !file.omit_empty_values;
        return Some(if is_built_in { mesh_file(&mesh.config, &file.path) } else { own_file(file) });
    }
    if let Some(service) = &provider.envoy_http_als {
        let fields = compact(json!({
            "common_config": service_config(mesh, service, &REQUESTS)?,
            "additional_request_headers_to_log": service.additional_request_headers_to_log,
            "additional_response_headers_to_log": service.additional_response_headers_to_log,
            "additional_response_trailers_to_log": service.additional_response_trailers_to_log,
        }));
        return Some(logger(REQUESTS.logger, REQUESTS.message, fields));
    }
    if let Some(service) = &provider.envoy_tcp_als {
        let fields = object([("common_config", service_config(mesh, service, &CONNECTIONS)?)]);
        return Some(logger(CONNECTIONS.logger, CONNECTIONS.message, fields));
    }
    open_telemetry(mesh, provider.envoy_otel_als.as_ref()?)
}

/// A file in the mesh's format. A JSON format that does not parse gives way to the default.
pub fn mesh_file(config: &MeshConfig, path: &str) -> Value {
    let written = config.access_log_format.as_deref().unwrap_or_default();
    let format = match config.access_log_encoding.unwrap_or_default() {
        LogEncoding::Text => text_format(written),
        LogEncoding::Json => json_format(&serde_json::from_str(written).unwrap_or_else(|_| default_fields())),
    };
    file_logger(path, format)
}

/// The service that the proxy's bootstrap has a cluster for.
pub fn mesh_service(entries: &Entries) -> Value {
    let service = json!({"envoy_grpc": {"cluster_name": "envoy_accesslog_service"}});
    let common = common_config(entries.log_name, service, PEERS_AND_WASM_PEERS.into());
    logger(entries.logger, entries.message, object([("common_config", common)]))
}

fn own_file(file: &LogFile) -> Value {
    let mut format = match &file.log_format {
        None => text_format(""),
        Some(LogFormat { text: Some(line), .. }) => text_format(line),
        Some(LogFormat { labels: Some(fields), .. }) if fields.is_empty() => json_format(&default_fields()),
        Some(LogFormat { labels: Some(fields), .. }) => json_format(fields),
        Some(_) => Value::Null,
    };
    if file.omit_empty_values && !format.is_null() {
        format["omit_empty_values"] = true.into();
    }
    file_logger(unless_empty(&file.path, "/dev/stdout"), format)
}

fn file_logger(path: &str, format: Value) -> Value {
    let fields = compact(object([("path", path.into()), ("log_format", format)]));
    logger("envoy.access_loggers.file", "file.v3.FileAccessLog", fields)
}

fn service_config(mesh: &Mesh, service: &LogService, entries: &Entries) -> Option<Value> {
    let collector = Collector::find(mesh, &service.service, service.port.0)?;
    let listed = service.filter_state_objects_to_log.as_slice();
    let state = if listed.is_empty() { PEERS.into() } else { listed.into() };
    Some(common_config(unless_empty(&service.log_name, entries.log_name), collector.grpc_service(), state))
}

fn open_telemetry(mesh: &Mesh, settings: &OpenTelemetryLogs) -> Option<Value> {
    let collector = Collector::find(mesh, &settings.service, settings.port.0)?;
    let state = if mesh.control_plane.dialect.tracing.logs_wasm_peers { PEERS_AND_WASM_PEERS } else { PEERS };
    let log_name = unless_empty(&settings.log_name, "otel_envoy_accesslog");
    let format = settings.log_format.as_ref();
    let line = format.and_then(|format| format.text.clone()).filter(|line| !line.is_empty());
    let line = line.unwrap_or_else(default_line);
    let labels = format.and_then(|format| format.labels.as_ref()).filter(|labels| !labels.is_empty());
    let formats = labels.into_iter().flat_map(Map::values).map(text).chain([line.as_str()]);
    let fields = compact(json!({
        "common_config": common_config(log_name, collector.grpc_service(), state.into()),
        "disable_builtin_labels": true,
        "body": {"string_value": line},
        "attributes": labels.map(attributes),
        "formatters": formatters(formats),
    }));
    Some(logger("envoy.access_loggers.open_telemetry", "open_telemetry.v3.OpenTelemetryAccessLogConfig", fields))
}

/// A label whose value is no string becomes an empty one.
fn attributes(labels: &Map<String, Value>) -> Value {
    let mut sorted = Vec::from_iter(labels);
    sorted.sort_by_key(|(key, _)| *key);
    let attribute = |(key, value): (&String, &Value)| json!({"key": key, "value": {"string_value": text(value)}});
    object([("values", sorted.into_iter().map(attribute).collect())])
}

fn common_config(log_name: &str, service: Value, state: Value) -> Value {
    object([
        ("log_name", log_name.into()),
        ("grpc_service", service),
        ("transport_api_version", "V3".into()),
        ("filter_state_objects_to_log", state),
    ])
}

/// `message` is below `envoy.extensions.access_loggers.`.
fn logger(name: &str, message: &str, fields: Value) -> Value {
    let config = any(&format!("envoy.extensions.access_loggers.{message}"), fields);
    object([("name", name.into()), ("typed_config", config)])
}

fn unless_empty<'a>(written: &'a str, default: &'a str) -> &'a str {
    if written.is_empty() { default } else { written }
}
