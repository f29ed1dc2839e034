//! Values as Envoy's messages hold them. Null stands for a field that is not set, which `compact` leaves out.

use chainproof_resources::Duration;
use chainproof_xds::proto::object;
use serde_json::{Value, json};

pub fn duration(value: &Option<Duration>) -> Value {
    value.as_ref().map(Duration::as_str).into()
}

/// Istio takes a count of 0 as not set.
pub fn positive(count: impl Into<u64>) -> Value {
    Some(count.into()).filter(|&count| count > 0).into()
}

pub fn percent(value: f64) -> Value {
    if value == 0.0 { json!({}) } else { json!({"value": value}) }
}

/// One of a cluster's `transport_socket_matches`.
pub fn choice(name: &str, labels: Value, socket: Value) -> Value {
    object([("name", name.into()), ("match", labels), ("transport_socket", socket)])
}
