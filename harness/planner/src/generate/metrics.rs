//! `istio.stats` (B14).

use std::collections::BTreeSet;

use chainproof_resources::{Mode, Policy};
use chainproof_xds::proto::any;
use serde_json::json;

use super::builtin::built_in;
use super::chain::Site;
use crate::config::Filter;
use crate::select::Selection;

pub(super) fn stats_filters(selection: &Selection, site: &Site) -> Vec<Filter> {
    let index = &selection.mesh.store.telemetry;
    fn is_wide<T>(policy: &Policy<T>) -> bool {
        policy.attachment.selector.is_empty() && policy.attachment.targets.is_empty()
    }
    let wide = |namespace: &str| index.unselective(namespace).map(|policy| &**policy).find(|policy| is_wide(policy));
    let (root, own) = (&selection.mesh.root_namespace, &selection.proxy.namespace);
    let of_service = site.service.filter(|_| selection.dialect().waypoint_foreign_telemetry);
    let home = of_service.map_or(own, |service| &service.namespace);
    let mut namespaces = vec![root, own, home];
    namespaces.dedup();
    let attached = selection.policies_for(index, site.service).into_iter();
    let narrow = attached.filter(|policy| !is_wide(policy) && policy.meta.namespace == *home);
    let levels = namespaces.into_iter().filter_map(|namespace| wide(namespace)).chain(narrow);

    // Each level that names providers replaces those of the levels above it.
    let mut providers: Vec<&str> = selection.mesh.config.default_providers.metrics.iter().map(String::as_str).collect();
    let mut disabled = BTreeSet::new();
    for rule in levels.flat_map(|telemetry| &telemetry.spec.metrics) {
        if !rule.providers.is_empty() {
            providers = rule.providers.iter().map(|provider| provider.name.as_str()).collect();
        }
        for change in rule.overrides.iter().filter(|change| change.r#match.mode.covers(site.side())) {
            let is_all = change.r#match.custom_metric.is_none()
                && change.r#match.metric.as_deref().is_none_or(|m| m == "ALL_METRICS");
            if is_all && change.disabled == Some(true) {
                disabled.extend(providers.iter().copied());
            } else {
                disabled.retain(|provider| !providers.contains(provider));
            }
        }
    }
    let reason = if site.side() == Mode::Server {
        "Prometheus metrics are on for servers"
    } else {
        "Prometheus metrics are on for clients"
    };
    let enabled: BTreeSet<_> =
        providers.into_iter().filter(|p| selection.mesh.config.is_prometheus(p) && !disabled.contains(p)).collect();
    enabled.iter().map(|_| built_in("istio.stats", any("stats.PluginConfig", json!({})), &["B14"], reason)).collect()
}
