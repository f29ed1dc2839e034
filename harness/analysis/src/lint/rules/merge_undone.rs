//! One MERGE undoes part of another, so a setting that one file shows is not in force.
//!
//! A nested config is replaced whole and not merged (P28). Where two equal resources set a field, the newer
//! wins (O1).

use std::collections::HashMap;

use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Meta, Operation, Patch};
use serde_json::Value;

use crate::lint::places::locate_field;
use crate::lint::rule::{Planned, Rule};
use crate::priority::written_priority;

pub(super) struct MergeUndone;

impl Rule for MergeUndone {
    fn check_plan(&self, Planned { plan, .. }: &Planned) -> Vec<Finding> {
        let mut last_writes = HashMap::new();
        let mut findings = Vec::new();
        for outcome in plan.outcomes.iter().filter(|outcome| outcome.patch.operation == Operation::Merge) {
            let patch = &outcome.patch;
            let values = replaced_values(patch);
            let route = patch.matches.route_configuration.as_ref().and_then(|matches| matches.vhost.route.as_ref());
            let filter_or_route = patch.anchor().or(route.map(|route| route.name.as_str()));
            for target in &outcome.targets {
                for (path, value) in &values {
                    let write = Write { patch, value };
                    let field = (patch.apply_to, target, filter_or_route, path.clone());
                    if let Some(earlier) = last_writes.insert(field, write) {
                        findings.extend(conflict(earlier, write, path));
                    }
                }
            }
        }
        findings
    }
}

/// A value that a patch gives a field.
#[derive(Clone, Copy)]
struct Write<'a> {
    patch: &'a Patch,
    value: &'a Value,
}

/// The values that a MERGE replaces whole, by path: scalars, and the `Any`s that are nested in the message.
fn replaced_values(patch: &Patch) -> Vec<(String, &Value)> {
    let mut found = Vec::new();
    match patch.apply_to.layer() {
        Some(_) => add_merged(&patch.value["typed_config"], "typed_config".to_owned(), &mut found),
        None => add_merged(&patch.value, String::new(), &mut found),
    }
    found
}

fn add_merged<'v>(value: &'v Value, path: String, found: &mut Vec<(String, &'v Value)>) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                if field.get("@type").is_some() {
                    found.push((join_path(&path, key), field));
                } else {
                    add_merged(field, join_path(&path, key), found);
                }
            }
        }
        // A list is appended to.
        Value::Array(_) => {}
        scalar => found.push((path, scalar)),
    }
}

fn join_path(parent: &str, child: &str) -> String {
    if parent.is_empty() { child.to_owned() } else { format!("{parent}.{child}") }
}

fn conflict(earlier: Write, later: Write, path: &str) -> Option<Finding> {
    let Write { patch: first, value: was } = earlier;
    let Write { patch: second, value: is } = later;
    if second.owner.is_installed() || was == is || was.is_null() {
        return None;
    }
    let at = locate_field(second, path);
    if was.is_object() {
        if script(was).zip(script(is)).is_some_and(|(old, new)| old != new) && is_peer(&first.owner, &second.owner) {
            let message = format!("{second} replaces `{path}` whole, so the script of {first} never runs (P28)");
            return Some(Code::MergeUndone.at(at, message).help("give each script a Lua filter of its own name"));
        }
        let field = dropped_field(was, is)?;
        let message = format!("{second} replaces `{path}` whole, and so drops the `{field}` that {first} set (P28)");
        return Some(Code::MergeUndone.at(at, message).help("repeat that field here, or join the two patches"));
    }
    // A narrower or later resource overrides a default on purpose.
    if first.owner.is_installed() || !only_age_decides(&first.owner, &second.owner) {
        return None;
    }
    let message = format!("{second} sets `{path}` to {is}, over the {was} of {first}, only because it is newer (O1)");
    Some(Code::MergeUndone.at(at, message).help("remove one, or give the one that should win a higher `priority`"))
}

/// The first field of `earlier` that `later` lacks.
fn dropped_field(earlier: &Value, later: &Value) -> Option<String> {
    earlier.as_object()?.iter().find_map(|(key, field)| match later.get(key) {
        None => Some(key.clone()),
        Some(kept) => Some(join_path(key, &dropped_field(field, kept)?)),
    })
}

/// That of a Lua filter's config for a route.
fn script(config: &Value) -> Option<&Value> {
    config.get("source_code")
}

fn only_age_decides(one: &Meta, other: &Meta) -> bool {
    one.id() != other.id() && is_peer(one, other) && written_priority(one) == written_priority(other)
}

/// Whether both are for the same proxies, so that neither is an exception to the other.
fn is_peer(one: &Meta, other: &Meta) -> bool {
    one.namespace == other.namespace
        && one.manifest.spec()["workloadSelector"] == other.manifest.spec()["workloadSelector"]
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, Warning};
    use crate::lint::testing::{cart, check, from_outside};

    #[test]
    fn a_route_has_one_script_for_each_filter() {
        let merge = |name: &str, key: &str| {
            let lua = "'@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute";
            let config = format!("{key}: {{{lua}, source_code: {{inline_string: '-- {name}'}}}}");
            let patch = format!("{{operation: MERGE, value: {{typed_per_filter_config: {{{config}}}}}}}");
            let spec = format!("configPatches: [{{applyTo: HTTP_ROUTE, match: {{context: GATEWAY}}, patch: {patch}}}]");
            resource("EnvoyFilter", &format!("istio-system/{name}"), &spec)
        };
        for (key, expected) in [("one", Warning("never runs")), ("two", Nothing)] {
            let yaml = cart() + &from_outside("cart.shop") + &merge("a", "one") + &merge("b", key);
            check(Code::MergeUndone, &yaml, expected);
        }
    }
}
