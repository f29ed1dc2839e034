//! One `istio.stats` filter for each Prometheus provider that is on for a chain's side (B14, TE10).

use chainproof_mesh::Role;
use chainproof_mesh::telemetry::{Metric, Metrics};
use chainproof_resources::{Duration, Mode};
use chainproof_xds::proto::{any, compact};
use serde_json::{Map, Value, json};

use crate::config::Filter;
use crate::generate::builtin::built_in;
use crate::generate::site::ChainSite;
use crate::select::Selection;

pub fn stats_filters(selection: &Selection, site: &ChainSite) -> Vec<Filter> {
    let reason = if site.side() == Mode::Server {
        "Prometheus metrics are on for servers"
    } else {
        "Prometheus metrics are on for clients"
    };
    let filter = |metrics| built_in("istio.stats", config(metrics, site.role), &["B14"], reason);
    super::levels(selection, site).metrics().iter().map(filter).collect()
}

fn config(metrics: &Metrics, role: Role) -> Value {
    let fields = json!({
        "disable_host_header_fallback": role != Role::SidecarOutbound,
        "tcp_reporting_duration": metrics.reporting_interval.map(Duration::as_str),
        "metrics": Value::from_iter(metrics.changed.values().map(metric)),
        "reporter": (role == Role::Waypoint).then_some("SERVER_GATEWAY"),
    });
    any("stats.PluginConfig", compact(fields))
}

fn metric(metric: &Metric) -> Value {
    let mut dimensions = Map::new();
    let mut removed = Vec::new();
    for (&tag, &expression) in &metric.tags {
        match expression {
            Some(expression) => _ = dimensions.insert(tag.to_owned(), expression.into()),
            None => removed.push(tag),
        }
    }
    let dimensions = (!dimensions.is_empty()).then_some(dimensions);
    compact(
        json!({"dimensions": dimensions, "name": metric.name, "tags_to_remove": removed, "drop": metric.is_dropped}),
    )
}
