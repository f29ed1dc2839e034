use chainproof_mesh::Role;
use chainproof_resources::names::short;

use crate::testing::{mesh, plan, proxy, resource};
use crate::{Clause, Plan};

const LUA: &str = "typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}";

/// `OPERATION name anchor`, where `-` is none.
fn http_patch(words: &str) -> String {
    let [operation, name, anchor] = words.split(' ').collect::<Vec<_>>()[..] else { panic!("{words}") };
    let manager = "name: envoy.filters.network.http_connection_manager";
    let anchor = match anchor {
        "-" => String::new(),
        "router" | "cors" => format!(", subFilter: {{name: envoy.filters.http.{anchor}}}"),
        own => format!(", subFilter: {{name: {own}}}"),
    };
    let value = if name == "-" { String::new() } else { format!(", value: {{name: {name}, {LUA}}}") };
    let matches = format!("{{listener: {{filterChain: {{filter: {{{manager}{anchor}}}}}}}}}");
    format!("{{applyTo: HTTP_FILTER, match: {matches}, patch: {{operation: {operation}{value}}}}}")
}

fn gateway_with(patches: &[String]) -> Plan {
    let filter = resource("EnvoyFilter", "f", &format!("configPatches: [{}]", patches.join(", ")));
    plan(&mesh("istio-1.30", &filter), &proxy(Role::Gateway, ""))
}

#[test]
fn operations_place_http_filters() {
    for (patches, expected) in [
        (&["INSERT_BEFORE a router", "INSERT_BEFORE b router"][..], "cors a b router"),
        (&["INSERT_AFTER a cors", "INSERT_AFTER b cors"], "cors b a router"),
        (&["INSERT_FIRST a -", "INSERT_BEFORE b -"], "b a cors router"),
        (&["ADD a cors"], "cors router a"),
        (&["REPLACE a cors"], "a router"),
        (&["REMOVE - cors"], "router"),
        (&["INSERT_BEFORE a b", "INSERT_BEFORE b router"], "cors b router"),
    ] {
        let plan = gateway_with(&patches.iter().map(|words| http_patch(words)).collect::<Vec<_>>());
        let names = plan.config.listeners[0].chains[0].http_filters().iter().map(|filter| short(filter.name()));
        let watched: Vec<_> = names.filter(|name| ["a", "b", "cors", "router"].contains(name)).collect();
        assert_eq!(watched.join(" "), expected, "{patches:?}");
    }
}

#[test]
fn a_patch_that_does_nothing_says_how_far_it_got() {
    let merge = |apply_to: &str, matches: &str| {
        format!("{{applyTo: {apply_to}, match: {{{matches}}}, patch: {{operation: MERGE, value: {{name: x}}}}}}")
    };
    for (patches, expected) in [
        (vec![merge("LISTENER", "context: SIDECAR_INBOUND")], Clause::Context),
        (vec![merge("LISTENER", "listener: {name: other}")], Clause::ListenerName),
        (vec![merge("VIRTUAL_HOST", "routeConfiguration: {vhost: {name: other}}")], Clause::VirtualHostName),
        (vec![merge("CLUSTER", "cluster: {name: other}")], Clause::ClusterName),
        (vec![http_patch("INSERT_BEFORE a missing")], Clause::Anchor),
        (vec![http_patch("INSERT_BEFORE a b"), http_patch("INSERT_BEFORE b router")], Clause::AnchorAddedLater),
        (vec![http_patch("REPLACE a -")], Clause::NoOp),
    ] {
        let outcome = &gateway_with(&patches).outcomes[0];
        assert!(!outcome.is_applied(), "{patches:?}");
        assert_eq!(outcome.miss.as_ref().map(|miss| miss.clause), Some(expected), "{patches:?}");
    }
}

#[test]
fn p32_merge_and_replace_list_replaces_lists_and_leaves_filters_alone() {
    let count = |operation: &str, apply_to: &str, value: &str| {
        let patch = format!("{{applyTo: {apply_to}, patch: {{operation: {operation}, value: {value}}}}}");
        let filter = resource("EnvoyFilter", "f", &format!("configPatches: [{patch}]"));
        let plan = plan(&mesh("istio-1.31", &filter), &proxy(Role::Gateway, ""));
        let domains = chainproof_xds::proto::items(&plan.config.routes[0]["virtual_hosts"][0]["domains"]).len();
        (domains, plan.config.listeners[0].chains[0].filters.len(), plan.outcomes[0].is_applied())
    };
    for (operation, apply_to, value, expected) in [
        ("MERGE", "VIRTUAL_HOST", "{domains: [a.com]}", (2, 1, true)),
        ("MERGE_AND_REPLACE_LIST", "VIRTUAL_HOST", "{domains: [a.com]}", (1, 1, true)),
        ("MERGE", "FILTER_CHAIN", "{filters: [{name: a}, {name: b}]}", (1, 3, true)),
        ("MERGE_AND_REPLACE_LIST", "FILTER_CHAIN", "{filters: [{name: a}, {name: b}]}", (1, 2, true)),
        ("MERGE_AND_REPLACE_LIST", "NETWORK_FILTER", "{name: a}", (1, 1, false)),
    ] {
        assert_eq!(count(operation, apply_to, value), expected, "{operation} on {apply_to}");
    }
}
