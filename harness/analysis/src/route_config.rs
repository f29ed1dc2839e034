//! Filters and routes that Envoy accepts, and that still do not work together.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use chainproof_planner::config::{Config, Filter, Source};
use chainproof_planner::{PatchOutcome, Plan, Target};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::{JWT_AUTHN_TYPE, LOCAL_RATE_LIMIT_TYPE, LUA_TYPE, WASM_TYPE, short};
use chainproof_resources::{ApplyTo, Patch};
use chainproof_xds::proto::{self, items, text};
use serde_json::Value;

use crate::chains::place;
use crate::outcomes::locate_field;
use crate::survey::{Suspicion, identity};

/// Calls `visit` for every object in a value.
fn walk<'v>(value: &'v Value, visit: &mut dyn FnMut(&'v Value)) {
    match value {
        Value::Object(fields) => {
            visit(value);
            fields.values().for_each(|field| walk(field, visit));
        }
        Value::Array(list) => list.iter().for_each(|item| walk(item, visit)),
        _ => {}
    }
}

/// Each connection manager, with its route configuration.
fn managers(config: &Config) -> Vec<(&Filter, &Value)> {
    let by_name: HashMap<_, _> = config.routes.iter().map(|routes| (text(&routes["name"]), routes)).collect();
    let chains = config.listeners.iter().flat_map(|listener| &listener.chains);
    let with_routes = chains.filter_map(|chain| chain.manager()).filter_map(|manager| {
        let named = || by_name.get(text(&manager.config()["rds"]["route_config_name"])).copied();
        Some((manager, manager.config().get("route_config").or_else(named)?))
    });
    with_routes.collect()
}

pub(crate) fn suspicions(plan: &Plan) -> Vec<Suspicion> {
    let (mut keyed, mut limits) = (Vec::new(), Vec::new());
    for outcome in plan.outcomes.iter().filter(|outcome| outcome.is_applied() && !outcome.patch.owner.is_installed()) {
        let is_on_routes =
            matches!(outcome.patch.apply_to, ApplyTo::RouteConfiguration | ApplyTo::VirtualHost | ApplyTo::HttpRoute);
        walk(&outcome.patch.value, &mut |object| {
            let keys = object["typed_per_filter_config"].as_object().filter(|_| is_on_routes).into_iter().flatten();
            keyed.extend(keys.map(|(key, _)| (outcome, key.as_str())));
            if proto::config_type(object) == LOCAL_RATE_LIMIT_TYPE {
                limits.push((&outcome.patch, if proto::is_typed_struct(object) { &object["value"] } else { object }));
            }
        });
    }
    if keyed.is_empty() && limits.is_empty() {
        return Vec::new();
    }
    let managers = managers(&plan.config);
    let mut filters: HashMap<&str, BTreeSet<&str>> = HashMap::new();
    for (manager, routes) in &managers {
        filters.entry(text(&routes["name"])).or_default().extend(manager.http.iter().map(Filter::name));
    }
    let mut suspicions: Vec<_> =
        keyed.into_iter().map(|(outcome, key)| unused_config(outcome, key, &filters)).collect();
    limits.retain(|(_, limit)| limit.get("descriptors").is_some() && limit.get("rateLimits").is_none());
    if !limits.is_empty() {
        let (mut of_routes, mut seen) = (Vec::new(), HashSet::new());
        for (_, routes) in managers.iter().filter(|(_, routes)| seen.insert(std::ptr::from_ref(*routes))) {
            walk(routes, &mut |object| of_routes.extend(items(&object["rate_limits"])));
        }
        for (patch, limit) in limits {
            // The filter's own actions replace those of the routes.
            let own: Vec<_> = items(&limit["rate_limits"]).iter().collect();
            let producers = if own.is_empty() { &of_routes } else { &own };
            suspicions.extend(items(&limit["descriptors"]).iter().map(|wanted| descriptor(patch, wanted, producers)));
        }
    }
    suspicions
}

/// `filters` are those of the chains that use each route configuration.
fn unused_config(outcome: &PatchOutcome, key: &str, filters: &HashMap<&str, BTreeSet<&str>>) -> Suspicion {
    let configurations = outcome.targets.iter().filter_map(|target| match target {
        Target::RouteConfiguration(name) | Target::VirtualHost { configuration: name, .. } => {
            filters.get(name.as_str())
        }
        _ => None,
    });
    let mut present: BTreeSet<&str> = configurations.flatten().copied().collect();
    // Scoped route configurations are served under another name.
    if present.is_empty() {
        present.extend(filters.values().flatten());
    }
    let patch = &outcome.patch;
    let finding = (!present.contains(key)).then(|| {
        let message =
            format!("{patch} configures {key} for routes, but no chain that uses them has a filter of that name");
        let is_namesake = |name: &&str| short(name) == short(key);
        let help = match present
            .iter()
            .copied()
            .find(is_namesake)
            .or_else(|| chainproof_text::nearest(key, present.iter().copied()))
        {
            Some(name) => format!("the key is the filter's own name, such as {name}"),
            None => "insert that filter with an HTTP_FILTER patch, or pass the file that does".to_owned(),
        };
        Code::UnusedRouteConfig.at(locate_field(patch, "typed_per_filter_config"), message).help(help)
    });
    Suspicion { patch: identity(patch), subject: key.to_owned(), finding }
}

fn descriptor(patch: &Arc<Patch>, wanted: &Value, producers: &[&Value]) -> Suspicion {
    let keys: Vec<_> = items(&wanted["entries"]).iter().map(|entry| text(&entry["key"])).collect();
    let subject = format!("[{}]", keys.join(", "));
    let is_produced = producers.iter().any(|producer| can_produce(items(&producer["actions"]), &keys));
    let finding = (!is_produced).then(|| {
        let message = format!("no `rate_limits` item produces the descriptor {subject} of {patch}, so its limit never applies");
        let help = "each `rate_limits` item of a route or virtual host gives one descriptor, with one entry for each of its actions, in order";
        Code::UnreachableDescriptor.at(locate_field(patch, "typed_config.descriptors"), message).help(help)
    });
    Suspicion { patch: identity(patch), subject, finding }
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

/// The request headers that a filter is configured to set.
fn headers_set_by(filter: &Filter) -> Vec<&str> {
    let config = filter.config();
    let response = &config["http_service"]["authorization_response"];
    let allowed =
        ["allowed_upstream_headers", "allowed_upstream_headers_to_append"].map(|list| &response[list]["patterns"]);
    let mut names: Vec<_> = allowed.into_iter().flat_map(items).map(|pattern| &pattern["exact"]).collect();
    names.extend(
        items(&config["mutations"]["request_mutations"]).iter().map(|change| &change["append"]["header"]["key"]),
    );
    if filter.config_type() == JWT_AUTHN_TYPE {
        let providers = config["providers"].as_object().into_iter().flatten().map(|(_, provider)| provider);
        let keeping_route = providers.filter(|provider| provider["clear_route_cache"] != true);
        names.extend(
            keeping_route.flat_map(|provider| items(&provider["claim_to_headers"])).map(|to| &to["header_name"]),
        );
    }
    names.into_iter().filter_map(Value::as_str).collect()
}

/// Lua and Wasm have the route picked again when they change a header.
fn may_pick_route_again(filter: &Filter) -> bool {
    filter.config()["clear_route_cache"] == true
        || filter.is_discovered()
        || [LUA_TYPE, WASM_TYPE].contains(&filter.config_type())
}

/// Routes that match a header which a filter sets only after the route is picked.
pub(crate) fn late_headers(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    if config.filters().all(|(_, filter)| !filter.origin.source.is_users() || headers_set_by(filter).is_empty()) {
        return findings;
    }
    for (manager, routes) in managers(config) {
        let too_late = manager.http.iter().rev().take_while(|filter| !may_pick_route_again(filter));
        for (filter, header) in
            too_late.flat_map(|filter| headers_set_by(filter).into_iter().map(move |name| (filter, name)))
        {
            let matches_it = |route: &&Value| {
                items(&route["match"]["headers"]).iter().any(|on| text(&on["name"]).eq_ignore_ascii_case(header))
            };
            let mut all_routes = items(&routes["virtual_hosts"]).iter().flat_map(|host| items(&host["routes"]));
            let Some(at) = all_routes.find(matches_it).and_then(|_| place(filter)) else { continue };
            let message = format!(
                "a route matches the header {header}, which {} sets after the route is picked, so routing follows what the client sent",
                short(filter.name())
            );
            let help = match filter.origin.source {
                Source::Policy(_) => "have the route picked again: an ext_authz provider has `clearRouteCache`",
                _ => "have the route picked again: ext_authz and jwt_authn's providers have `clear_route_cache`",
            };
            findings.push(Code::HeaderAfterRouting.at(at, message).help(help));
        }
    }
    findings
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
