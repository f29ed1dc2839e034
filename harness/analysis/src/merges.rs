//! One MERGE that undoes part of another (P28).

use std::collections::HashMap;
use std::sync::Arc;

use chainproof_planner::Plan;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Operation, Patch};
use serde_json::Value;

use crate::outcomes::locate_field;

/// The values that a MERGE replaces whole, by path: scalars, and the `Any`s that are nested in the message.
fn replaced<'v>(value: &'v Value, path: &str, is_merged_any: bool, found: &mut Vec<(String, &'v Value)>) {
    match value {
        Value::Object(fields) if is_merged_any || !fields.contains_key("@type") => {
            for (key, field) in fields {
                replaced(field, &step(path, key), false, found);
            }
        }
        Value::Array(_) => {}
        whole => found.push((path.to_owned(), whole)),
    }
}

fn step(path: &str, key: &str) -> String {
    if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") }
}

/// The first field of `earlier` that `later` lacks.
fn dropped_field(earlier: &Value, later: &Value) -> Option<String> {
    earlier.as_object()?.iter().find_map(|(key, field)| match later.get(key) {
        None => Some(key.clone()),
        Some(kept) => Some(step(key, &dropped_field(field, kept)?)),
    })
}

pub(crate) fn undone(plan: &Plan) -> Vec<Finding> {
    let mut last_set = HashMap::new();
    let mut findings = Vec::new();
    for outcome in plan.outcomes.iter().filter(|outcome| outcome.patch.operation == Operation::Merge) {
        let patch = &outcome.patch;
        let mut values = Vec::new();
        match patch.apply_to.layer() {
            Some(_) => replaced(&patch.value["typed_config"], "typed_config", true, &mut values),
            None => replaced(&patch.value, "", true, &mut values),
        }
        let route = patch.matches.route_configuration.as_ref().and_then(|matches| matches.vhost.route.as_ref());
        let within = patch.anchor().or(route.map(|route| route.name.as_str()));
        for target in &outcome.targets {
            for (path, value) in &values {
                let earlier = last_set.insert((patch.apply_to, target, within, path.clone()), (patch, *value));
                findings.extend(earlier.and_then(|earlier| conflict(earlier, (patch, value), path)));
            }
        }
    }
    findings
}

fn conflict((first, was): (&Arc<Patch>, &Value), (second, is): (&Arc<Patch>, &Value), path: &str) -> Option<Finding> {
    if second.owner.is_installed() || was == is || was.is_null() {
        return None;
    }
    let at = locate_field(second, path);
    if was.is_object() {
        let field = dropped_field(was, is)?;
        let message = format!("{second} replaces `{path}` whole, and so drops the `{field}` that {first} set (P28)");
        return Some(Code::MergeUndone.at(at, message).help("repeat that field here, or join the two patches"));
    }
    // A narrower or later resource overrides a default on purpose. Equals are told apart only by age.
    let rank = |patch: &Patch| {
        let spec = patch.owner.manifest.spec();
        (patch.owner.namespace.clone(), spec["priority"].as_i64().unwrap_or(0), spec["workloadSelector"].clone())
    };
    let is_by_chance =
        !Arc::ptr_eq(&first.owner, &second.owner) && !first.owner.is_installed() && rank(first) == rank(second);
    let message =
        || format!("{second} sets `{path}` to {is}, over the {was} of {first}, only because it is newer (O1)");
    is_by_chance.then(|| {
        Code::MergeUndone.at(at, message()).help("remove one, or give the one that should win a higher `priority`")
    })
}
