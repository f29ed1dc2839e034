//! Values as Envoy's messages hold them. Null stands for a field that is not set, which `compact` leaves out.

use chainproof_resources::Duration;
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
