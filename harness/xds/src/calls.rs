//! The clusters that filters call of their own accord, such as an authorization server's.

use serde_json::Value;

/// A real proxy has these from its bootstrap, and patches may name them.
pub const BOOTSTRAP_CLUSTERS: [&str; 4] = ["agent", "prometheus_stats", "sds-grpc", "xds-grpc"];

/// The fields that hold a service to call, each with the way from there to the name of its cluster.
const SERVICES: [(&str, [&str; 2]); 3] = [
    ("grpc_service", ["envoy_grpc", "cluster_name"]),
    ("http_service", ["server_uri", "cluster"]),
    ("remote_jwks", ["http_uri", "cluster"]),
];

/// The cluster that a field of this very message calls.
pub fn called_cluster(message: &Value) -> Option<&str> {
    SERVICES.iter().find_map(|(field, [target, name])| message.get(field)?.get(target)?.get(name)?.as_str())
}

/// Those that a filter's config calls, at any depth.
pub fn called_clusters(config: &Value) -> Vec<&str> {
    let mut called = Vec::new();
    let mut waiting = vec![config];
    while let Some(value) = waiting.pop() {
        called.extend(called_cluster(value));
        match value {
            Value::Object(fields) => waiting.extend(fields.values()),
            Value::Array(items) => waiting.extend(items),
            _ => {}
        }
    }
    called
}
