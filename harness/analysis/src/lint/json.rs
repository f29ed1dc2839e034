//! Searches in the value of a patch or in Envoy's config.

use serde_json::Value;

/// Calls `visit` for every object in a value, the outer ones first.
pub(super) fn visit_objects<'v>(value: &'v Value, visit: &mut dyn FnMut(&'v Value)) {
    match value {
        Value::Object(fields) => {
            visit(value);
            for field in fields.values() {
                visit_objects(field, visit);
            }
        }
        Value::Array(items) => {
            for item in items {
                visit_objects(item, visit);
            }
        }
        _ => {}
    }
}
