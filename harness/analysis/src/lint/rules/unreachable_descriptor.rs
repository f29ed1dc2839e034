//! A local rate limit has a descriptor that no `rate_limits` item produces. Envoy accepts it, and it never applies.

use std::collections::BTreeSet;

use chainproof_planner::config::Config;
use chainproof_resources::Patch;
use chainproof_resources::finding::Code;
use chainproof_resources::names::LOCAL_RATE_LIMIT_TYPE;
use chainproof_xds::proto::{self, items, text};
use itertools::Itertools;
use serde_json::Value;

use crate::chains::managers_with_routes;
use crate::lint::json::visit_objects;
use crate::lint::places::locate_field;
use crate::lint::rule::{Planned, Rule, Subject, Suspicion};

pub(super) struct UnreachableDescriptor;

impl Rule for UnreachableDescriptor {
    fn suspect(&self, planned: &Planned) -> Vec<Suspicion> {
        let mut limits = Vec::new();
        for outcome in planned.applied_patches() {
            visit_objects(&outcome.patch.value, &mut |object| {
                if let Some(limit) = limit_with_descriptors(object) {
                    limits.push((&outcome.patch, limit));
                }
            });
        }
        if limits.is_empty() {
            return Vec::new();
        }
        let of_routes = rate_limits_of_routes(&planned.plan.config);
        let mut suspicions = Vec::new();
        for (patch, limit) in limits {
            // The filter's own actions replace those of the routes.
            let own: Vec<_> = items(&limit["rate_limits"]).iter().collect();
            let producers = if own.is_empty() { &of_routes } else { &own };
            for descriptor in items(&limit["descriptors"]) {
                suspicions.push(check_descriptor(patch, descriptor, producers));
            }
        }
        suspicions
    }
}

fn limit_with_descriptors(object: &Value) -> Option<&Value> {
    if proto::config_type(object) != LOCAL_RATE_LIMIT_TYPE {
        return None;
    }
    let limit = if proto::is_typed_struct(object) { &object["value"] } else { object };
    // A TypedStruct keeps its author's spelling, and actions in camel case are not read here.
    (limit.get("descriptors").is_some() && limit.get("rateLimits").is_none()).then_some(limit)
}

fn rate_limits_of_routes(config: &Config) -> Vec<&Value> {
    let route_configurations = managers_with_routes(config).into_iter().map(|(_, routes)| routes);
    let mut found = Vec::new();
    // Many chains share one route configuration.
    for routes in route_configurations.unique_by(|routes| std::ptr::from_ref(*routes)) {
        visit_objects(routes, &mut |object| found.extend(items(&object["rate_limits"])));
    }
    found
}

fn check_descriptor(patch: &Patch, descriptor: &Value, producers: &[&Value]) -> Suspicion {
    let keys: Vec<_> = items(&descriptor["entries"]).iter().map(|entry| text(&entry["key"])).collect();
    let code = Code::UnreachableDescriptor;
    let subject = Subject { code, patch: patch.id(), detail: keys.join(", ") };
    if producers.iter().any(|producer| can_produce(items(&producer["actions"]), &keys)) {
        return Suspicion { subject, finding: None };
    }
    let message = format!(
        "no `rate_limits` item produces the descriptor [{}] of {patch}, so its limit never applies",
        subject.detail
    );
    let help = "each `rate_limits` item of a route or virtual host gives one descriptor, \
                with one entry for each of its actions, in order";
    let finding = code.at(locate_field(patch, "typed_config.descriptors"), message).help(help);
    Suspicion { subject, finding: Some(finding) }
}

/// Whether these actions can give entries with exactly these keys.
fn can_produce(actions: &[Value], keys: &[&str]) -> bool {
    // How many of the keys can have been produced so far.
    let mut counts = BTreeSet::from([0]);
    for (kind, settings) in actions.iter().filter_map(|action| action.as_object()?.iter().next()) {
        let key = settings["descriptor_key"].as_str().unwrap_or(match kind.as_str() {
            "header_value_match" => "header_match",
            "query_parameter_value_match" => "query_match",
            kind => kind,
        });
        let is_extension = kind == "extension";
        let fitting = counts.iter().filter(|&&count| keys.get(count).is_some_and(|next| is_extension || *next == key));
        let advanced: Vec<_> = fitting.map(|count| count + 1).collect();
        if !is_extension && settings["skip_if_absent"] != true {
            counts.clear();
        }
        counts.extend(advanced);
    }
    counts.contains(&keys.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn one_item_s_actions_give_one_descriptor() {
        let header = |key: &str| json!({"request_headers": {"descriptor_key": key}});
        let optional = json!({"request_headers": {"descriptor_key": "a", "skip_if_absent": true}});
        for (actions, keys, expected) in [
            (vec![header("a")], "a", true),
            (vec![header("a"), header("b")], "a", false),
            (vec![header("a"), header("b")], "a b", true),
            (vec![header("a"), header("b")], "b a", false),
            (vec![optional, header("b")], "b", true),
            (vec![json!({"remote_address": {}})], "remote_address", true),
            (vec![json!({"header_value_match": {}})], "header_match", true),
        ] {
            assert_eq!(can_produce(&actions, &keys.split(' ').collect::<Vec<_>>()), expected, "{actions:?}, {keys}");
        }
    }
}
