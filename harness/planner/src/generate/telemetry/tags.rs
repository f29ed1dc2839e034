//! The tags of a proxy's spans (TE8).

use chainproof_mesh::Role;
use chainproof_mesh::telemetry::{Spans, TraceNames};
use chainproof_resources::telemetry::{CustomTag, NamedTag};
use chainproof_xds::proto::{compact, field, object, text};
use serde_json::{Value, json};

use crate::select::Selection;

/// How a waypoint's tag ends, and the field of the peer that it holds.
const PEER_FIELDS: [(&str, &str); 9] = [
    ("workload", "workload"),
    ("namespace", "namespace"),
    ("cluster_id", "cluster"),
    ("canonical_service", "service"),
    ("canonical_revision", "revision"),
    ("app", "app"),
    ("app_version", "version"),
    ("workload_type", "type"),
    ("instance_name", "name"),
];

/// In the order of their names.
pub fn tags(selection: &Selection, spans: &Spans, names: &TraceNames) -> Vec<Value> {
    let has_formatters = selection.dialect().tracing.formatter_tags;
    let mut tags = Vec::new();
    if spans.has_istio_tags {
        tags.extend(dry_run_tags());
        tags.extend(identity_tags(selection, names));
    }
    if selection.proxy.role == Role::Waypoint && has_formatters {
        tags.extend(peer_tags("destination", "upstream").chain(peer_tags("source", "downstream")));
    }
    if let Some(custom) = spans.custom_tags.filter(|custom| !custom.is_empty()) {
        for (name, source) in custom {
            match (plain_tag(name, source), &source.formatter) {
                (Some(tag), _) => tags.push(tag),
                (None, _) if !has_formatters => {}
                (None, Some(format)) if selection.proxy.is_at_least(29) => {
                    tags.push(tag(name, "value", format.value.as_str().into()));
                }
                (None, Some(_)) => {}
                // Envoy rejects a tag that has no source.
                (None, None) => tags.push(json!({"tag": name})),
            }
        }
    } else if let Some(own) = &selection.proxy_config.tracing {
        tags.extend(own.custom_tags.iter().flatten().filter_map(|(name, source)| plain_tag(name, source)));
    }
    tags.sort_by(|a, b| text(field(a, "tag")).cmp(text(field(b, "tag"))));
    tags
}

/// What the policies that are only tried out would have decided.
fn dry_run_tags() -> Vec<Value> {
    let mut tags = Vec::new();
    for action in ["allow", "deny"] {
        for (ending, key) in [("name", "effective_policy_id"), ("result", "engine_result")] {
            let path = vec![object([("key", format!("istio_dry_run_{action}_shadow_{key}").into())])];
            let key = object([("key", "envoy.filters.http.rbac".into()), ("path", path.into())]);
            let source = object([("kind", json!({"request": {}})), ("metadata_key", key)]);
            tags.push(tag(&format!("istio.authorization.dry_run.{action}_policy.{ending}"), "metadata", source));
        }
    }
    tags
}

fn identity_tags(selection: &Selection, names: &TraceNames) -> [Value; 5] {
    let proxy = selection.proxy;
    let stated =
        |key: &str| proxy.metadata.get(key).filter(|value| !value.is_empty()).map_or("unknown", String::as_str);
    [
        literal("istio.canonical_revision", &names.canonical_revision),
        literal("istio.canonical_service", &names.canonical_service),
        literal("istio.cluster_id", stated("CLUSTER_ID")),
        literal("istio.mesh_id", stated("MESH_ID")),
        literal("istio.namespace", &proxy.namespace),
    ]
}

fn peer_tags(peer: &'static str, direction: &'static str) -> impl Iterator<Item = Value> {
    PEER_FIELDS.into_iter().map(move |(ending, field)| {
        let format = format!("%FILTER_STATE({direction}_peer_obj:FIELD:{field})%");
        tag(&format!("istio.{peer}_{ending}"), "value", format.into())
    })
}

/// A tag of one of the sorts that every release has.
fn plain_tag(name: &str, source: &CustomTag) -> Option<Value> {
    let named = |source: &NamedTag| compact(json!({"name": source.name, "default_value": source.default_value}));
    match source {
        CustomTag { literal: Some(given), .. } => Some(literal(name, &given.value)),
        CustomTag { environment: Some(variable), .. } => Some(tag(name, "environment", named(variable))),
        CustomTag { header: Some(header), .. } => Some(tag(name, "request_header", named(header))),
        _ => None,
    }
}

fn literal(name: &str, value: &str) -> Value {
    tag(name, "literal", compact(object([("value", value.into())])))
}

fn tag(name: &str, sort: &str, source: Value) -> Value {
    object([("tag", name.into()), (sort, source)])
}
