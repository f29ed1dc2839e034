//! The patches that the controller's EnvoyFilters are made of. All are for gateways.

use chainproof_resources::names::{HCM, HCM_TYPE, ROUTER, ROUTER_TYPE};
use chainproof_xds::proto::any;
use serde_json::{Value, json};

/// A MERGE into every listener, cluster or route configuration.
pub fn merge_into_each(apply_to: &str, value: Value) -> Value {
    merge_where(apply_to, json!({}), value)
}

pub fn merge_where(apply_to: &str, mut matches: Value, value: Value) -> Value {
    matches["context"] = "GATEWAY".into();
    json!({"applyTo": apply_to, "match": matches, "patch": {"operation": "MERGE", "value": value}})
}

pub fn manager_patch(fields: Value) -> Value {
    merge_where("NETWORK_FILTER", on_manager(None), json!({"name": HCM, "typed_config": any(HCM_TYPE, fields)}))
}

pub fn router_patch(operation: &str, fields: Value) -> Value {
    http_patch(operation, Some(ROUTER), json!({"name": ROUTER, "typed_config": any(ROUTER_TYPE, fields)}))
}

pub fn http_patch(operation: &str, anchor: Option<&str>, value: Value) -> Value {
    json!({"applyTo": "HTTP_FILTER", "match": on_manager(anchor), "patch": {"operation": operation, "value": value}})
}

fn on_manager(anchor: Option<&str>) -> Value {
    let mut filter = json!({"name": HCM});
    if let Some(name) = anchor {
        filter["subFilter"] = json!({"name": name});
    }
    json!({"context": "GATEWAY", "listener": {"filterChain": {"filter": filter}}})
}
