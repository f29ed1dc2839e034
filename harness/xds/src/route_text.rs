//! A route's match and destination in a few words.

use itertools::join;
use serde_json::Value;

use crate::proto::{items, text};

/// Such as `prefix /api, :method = GET`.
pub fn match_text(matches: &Value) -> String {
    let paths = [
        ("prefix", &matches["prefix"]),
        ("path", &matches["path"]),
        ("segments", &matches["path_separated_prefix"]),
        ("regex", &matches["safe_regex"]["regex"]),
        ("template", &matches["path_match_policy"]["typed_config"]["path_template"]),
    ];
    let path = paths.into_iter().find_map(|(kind, path)| Some(format!("{kind} {}", path.as_str()?)));
    let path =
        path.unwrap_or_else(|| if matches.get("connect_matcher").is_some() { "CONNECT" } else { "any" }.to_owned());
    let headers = items(&matches["headers"]).iter().map(condition_text);
    let parameters =
        items(&matches["query_parameters"]).iter().map(|parameter| format!("?{}", condition_text(parameter)));
    let others = ["runtime_fraction", "dynamic_metadata", "filter_state", "grpc", "tls_context"];
    let others = others.into_iter().filter(|field| matches.get(field).is_some()).map(|field| format!("by {field}"));
    join([path].into_iter().chain(headers).chain(parameters).chain(others), ", ")
}

fn condition_text(condition: &Value) -> String {
    let pattern = &condition["string_match"];
    let tests = [
        ("=", &pattern["exact"]),
        ("=", &condition["exact_match"]),
        ("starts with", &pattern["prefix"]),
        ("starts with", &condition["prefix_match"]),
        ("ends with", &pattern["suffix"]),
        ("contains", &pattern["contains"]),
        ("~", &pattern["safe_regex"]["regex"]),
    ];
    let test = tests.into_iter().find_map(|(sign, value)| Some(format!("{sign} {}", value.as_str()?)));
    let test =
        test.unwrap_or_else(|| if condition["present_match"] == false { "is absent" } else { "is set" }.to_owned());
    let negation = if condition["invert_match"] == true { "not " } else { "" };
    format!("{negation}{} {test}", text(&condition["name"]))
}

/// The cluster, the weighted clusters, or what Envoy answers by itself.
pub fn destination_text(route: &Value) -> String {
    if let Some(reply) = route.get("direct_response") {
        return format!("status {}", reply["status"]);
    }
    if let Some(to) = route.get("redirect") {
        let scheme = if to["https_redirect"] == true { "https" } else { text(&to["scheme_redirect"]) };
        let scheme = if scheme.is_empty() { String::new() } else { format!("{scheme}://") };
        let path = to.get("path_redirect").unwrap_or(&to["prefix_rewrite"]);
        return format!("redirect {scheme}{}{}", text(&to["host_redirect"]), text(path)).trim_end().to_owned();
    }
    let action = &route["route"];
    match (items(&action["weighted_clusters"]["clusters"]), action["cluster_header"].as_str()) {
        ([], Some(header)) => format!("the cluster in {header}"),
        ([], None) => text(&action["cluster"]).to_owned(),
        (weighted, _) => join(weighted.iter().map(|to| format!("{} ({})", text(&to["name"]), to["weight"])), ", "),
    }
}
