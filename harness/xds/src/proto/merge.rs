//! Istio's MERGE on messages in normal form: scalars overwrite, messages merge, lists append, and a map's entries are
//! replaced by key (P28).

use prost_reflect::{Kind, MessageDescriptor};
use serde_json::Value;

use super::descriptors::{ANY, descriptor, has_special_json, wrapped_kind};
use super::packing::packed_type;
use super::scalar;

/// A false or a zero that MERGE could not write over the value already there.
#[derive(Clone, Debug, PartialEq)]
pub struct Lost {
    pub field: String,
    pub kept: Value,
}

/// Configs of different types, which makes the control plane panic (P31).
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("merges {patch} into {target}")]
pub struct TypeMismatch {
    pub target: String,
    pub patch: String,
}

pub fn merge(message: &str, target: &mut Value, patch: &Value) -> Vec<Lost> {
    let mut lost = Vec::new();
    match descriptor(message) {
        Some(message) => merge_fields(&message, target, patch, "", &mut lost),
        None => merge_opaque(target, patch),
    }
    lost
}

/// Unpacks two configs and merges them (P29).
pub fn merge_any(target: &mut Value, patch: &Value) -> Result<Vec<Lost>, TypeMismatch> {
    let message = packed_type(patch);
    if packed_type(target) != message {
        return Err(TypeMismatch { target: packed_type(target).to_owned(), patch: message.to_owned() });
    }
    Ok(merge(message, target, patch))
}

fn merge_fields(message: &MessageDescriptor, target: &mut Value, patch: &Value, path: &str, lost: &mut Vec<Lost>) {
    let (Some(target), Some(patch)) = (target.as_object_mut(), patch.as_object()) else { return };
    for (name, value) in patch {
        let Some(field) = message.get_field_by_name(name) else { continue };
        if let Some(oneof) = field.containing_oneof() {
            target.retain(|held, _| held == name || oneof.fields().all(|member| member.name() != held));
        }
        let Some(held) = target.get_mut(name) else {
            target.insert(name.clone(), value.clone());
            continue;
        };
        match (field.kind(), held, value) {
            (_, Value::Array(held), Value::Array(more)) if field.is_list() => held.extend(more.iter().cloned()),
            (_, Value::Object(held), Value::Object(more)) if field.is_map() => held.extend(more.clone()),
            (Kind::Message(inner), held, _) if has_special_json(&inner) => {
                let counts_as_unset = wrapped_kind(&inner).is_some_and(|kind| scalar::is_zero(&kind, value));
                if !counts_as_unset {
                    merge_special(&inner, held, value);
                } else if held != value {
                    lost.push(Lost { field: format!("{path}{name}"), kept: held.clone() });
                }
            }
            (Kind::Message(inner), held, _) => merge_fields(&inner, held, value, &format!("{path}{name}."), lost),
            (_, held, _) => *held = value.clone(),
        }
    }
}

/// For the messages whose JSON is not a map of their fields.
fn merge_special(message: &MessageDescriptor, target: &mut Value, patch: &Value) {
    match (message.full_name(), target, patch) {
        ("google.protobuf.Struct", Value::Object(held), Value::Object(more)) => held.extend(more.clone()),
        ("google.protobuf.ListValue", Value::Array(held), Value::Array(more)) => held.extend(more.iter().cloned()),
        // An empty payload is an unset bytes field, so the old one stays.
        (ANY, held, Value::Object(packed)) if packed.len() == 1 && packed_type(held) == packed_type(patch) => {}
        (_, held, _) => *held = patch.clone(),
    }
}

/// Goes by the shape of the JSON, for a type that the control plane links and that has no descriptor here.
fn merge_opaque(target: &mut Value, patch: &Value) {
    match (target, patch) {
        (Value::Object(held), Value::Object(more)) => {
            for (key, value) in more {
                match held.get_mut(key) {
                    Some(held) if value.get("@type").is_none() => merge_opaque(held, value),
                    _ => {
                        held.insert(key.clone(), value.clone());
                    }
                }
            }
        }
        (Value::Array(held), Value::Array(more)) => held.extend(more.iter().cloned()),
        (held, _) => *held = patch.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::names::HCM_TYPE;
    use crate::proto::{any, typed_struct};

    #[test]
    fn p28_appends_lists_displaces_oneofs_and_cannot_clear_a_wrapper() {
        let mut target = json!({
            "use_remote_address": true, "upgrade_configs": [{"upgrade_type": "a"}],
            "rds": {"route_config_name": "r"}, "request_timeout": "1.5s",
        });
        let patch = json!({
            "use_remote_address": false, "normalize_path": false, "upgrade_configs": [{"upgrade_type": "b"}],
            "route_config": {}, "request_timeout": "0s",
        });
        let lost = merge(HCM_TYPE, &mut target, &patch);
        let expected = json!({
            "use_remote_address": true, "normalize_path": false, "route_config": {}, "request_timeout": "0s",
            "upgrade_configs": [{"upgrade_type": "a"}, {"upgrade_type": "b"}],
        });
        assert_eq!(target, expected);
        assert_eq!(lost, [Lost { field: "use_remote_address".into(), kept: true.into() }]);
    }

    #[test]
    fn p29_replaces_each_top_level_key_of_a_typed_struct() {
        let mut target = typed_struct("a", json!({"kept": 1, "replaced": {"x": 1}}));
        merge_any(&mut target, &typed_struct("b", json!({"replaced": {"y": 2}}))).unwrap();
        assert_eq!(target, typed_struct("b", json!({"kept": 1, "replaced": {"y": 2}})));
    }

    #[test]
    fn p31_a_typed_struct_does_not_merge_with_the_type_that_it_wraps() {
        assert!(merge_any(&mut any(HCM_TYPE, json!({})), &typed_struct(HCM_TYPE, json!({}))).is_err());
    }
}
