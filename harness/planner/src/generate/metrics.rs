//! One `istio.stats` filter for each Prometheus provider that is on for a chain's side (B14).

use std::collections::BTreeSet;

use chainproof_resources::{Mode, Telemetry};
use chainproof_xds::proto::any;
use itertools::Itertools;
use serde_json::json;

use super::builtin::built_in;
use super::site::ChainSite;
use crate::config::Filter;
use crate::select::Selection;

pub(super) fn stats_filters(selection: &Selection, site: &ChainSite) -> Vec<Filter> {
    let reason = if site.side() == Mode::Server {
        "Prometheus metrics are on for servers"
    } else {
        "Prometheus metrics are on for clients"
    };
    let filter = || built_in("istio.stats", any("stats.PluginConfig", json!({})), &["B14"], reason);
    std::iter::repeat_with(filter).take(enabled_providers(selection, site).len()).collect()
}

fn enabled_providers<'a>(selection: &Selection<'a>, site: &ChainSite) -> BTreeSet<&'a str> {
    let config = &selection.mesh.config;
    let mut providers: Vec<&str> = config.default_providers.metrics.iter().map(String::as_str).collect();
    let mut disabled = BTreeSet::new();
    for rule in levels(selection, site).into_iter().flat_map(|telemetry| &telemetry.spec.metrics) {
        // Each level that names providers replaces those of the levels above it.
        if !rule.providers.is_empty() {
            providers = rule.providers.iter().map(|provider| provider.name.as_str()).collect();
        }
        for change in rule.overrides.iter().filter(|change| change.r#match.mode.covers(site.side())) {
            let is_for_all_metrics = change.r#match.custom_metric.is_none()
                && change.r#match.metric.as_deref().is_none_or(|metric| metric == "ALL_METRICS");
            if is_for_all_metrics && change.disabled == Some(true) {
                disabled.extend(providers.iter().copied());
            } else {
                disabled.retain(|provider| !providers.contains(provider));
            }
        }
    }
    providers.into_iter().filter(|provider| config.is_prometheus(provider) && !disabled.contains(provider)).collect()
}

/// The Telemetry resources of a chain, from the mesh's to the workload's.
fn levels<'a>(selection: &Selection<'a>, site: &ChainSite) -> Vec<&'a Telemetry> {
    let index = &selection.mesh.store.telemetry;
    let home = match site.service {
        Some(service) if selection.dialect().waypoint_foreign_telemetry => &service.namespace,
        _ => &selection.proxy.namespace,
    };
    let mut levels = Vec::new();
    for namespace in [&selection.mesh.root_namespace, &selection.proxy.namespace, home].into_iter().dedup() {
        let mut unselective = index.unselective(namespace).map(|telemetry| &**telemetry);
        levels.extend(unselective.find(|telemetry| is_namespace_wide(telemetry)));
    }
    let attached = selection.policies_for(index, site.service).into_iter();
    levels.extend(attached.filter(|telemetry| !is_namespace_wide(telemetry) && telemetry.meta.namespace == *home));
    levels
}

fn is_namespace_wide(telemetry: &Telemetry) -> bool {
    telemetry.attachment.selector.is_empty() && telemetry.attachment.targets.is_empty()
}
