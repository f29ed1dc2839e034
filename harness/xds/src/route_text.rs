//! A route's match and destination in a few words.

use itertools::join;
use serde_json::Value;

use crate::proto::{items, text};
use crate::view::{Destination, Route};

/// Such as `prefix /api, :method = GET`.
pub fn match_text(matches: &Value) -> String {
    let mut parts = vec![path_text(matches)];
    parts.extend(items(&matches["headers"]).iter().map(condition_text));
    for parameter in items(&matches["query_parameters"]) {
        parts.push(format!("?{}", condition_text(parameter)));
    }
    for field in ["runtime_fraction", "dynamic_metadata", "filter_state", "grpc", "tls_context"] {
        if matches.get(field).is_some() {
            parts.push(format!("by {field}"));
        }
    }
    parts.join(", ")
}

/// The first of the fields that is set, after its label.
fn first_set(fields: &[(&str, &Value)]) -> Option<String> {
    fields.iter().find_map(|(label, value)| Some(format!("{label} {}", value.as_str()?)))
}

fn path_text(matches: &Value) -> String {
    let path = first_set(&[
        ("prefix", &matches["prefix"]),
        ("path", &matches["path"]),
        ("segments", &matches["path_separated_prefix"]),
        ("regex", &matches["safe_regex"]["regex"]),
        ("template", &matches["path_match_policy"]["typed_config"]["path_template"]),
    ]);
    match path {
        Some(path) => path,
        None if matches.get("connect_matcher").is_some() => "CONNECT".to_owned(),
        None => "any".to_owned(),
    }
}

/// A condition on a header or on a query parameter.
fn condition_text(condition: &Value) -> String {
    let pattern = &condition["string_match"];
    let comparison = first_set(&[
        ("=", &pattern["exact"]),
        ("=", &condition["exact_match"]),
        ("starts with", &pattern["prefix"]),
        ("starts with", &condition["prefix_match"]),
        ("ends with", &pattern["suffix"]),
        ("contains", &pattern["contains"]),
        ("~", &pattern["safe_regex"]["regex"]),
    ]);
    let presence = if condition["present_match"] == false { "is absent" } else { "is set" };
    let test = comparison.as_deref().unwrap_or(presence);
    let negation = if condition["invert_match"] == true { "not " } else { "" };
    format!("{negation}{} {test}", text(&condition["name"]))
}

/// The cluster, the weighted clusters, or what Envoy answers by itself.
pub fn destination_text(route: &Value) -> String {
    match Route(route).destination() {
        Destination::Cluster(name) => name.to_owned(),
        Destination::Weighted(clusters) => {
            join(clusters.iter().map(|cluster| format!("{} ({})", cluster.name(), Value::from(cluster.weight()))), ", ")
        }
        Destination::ClusterHeader(header) => format!("the cluster in {header}"),
        Destination::Redirect(redirect) => redirect_text(redirect),
        Destination::DirectResponse(reply) => format!("status {}", reply["status"]),
    }
}

fn redirect_text(redirect: &Value) -> String {
    let scheme = if redirect["https_redirect"] == true { "https" } else { text(&redirect["scheme_redirect"]) };
    let separator = if scheme.is_empty() { "" } else { "://" };
    let host = text(&redirect["host_redirect"]);
    let path = text(redirect.get("path_redirect").unwrap_or(&redirect["prefix_rewrite"]));
    format!("redirect {scheme}{separator}{host}{path}").trim_end().to_owned()
}
