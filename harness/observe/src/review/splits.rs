//! Routes that split traffic by weight, which would give a request another cluster each time.

use std::collections::HashMap;

use chainproof_planner::config::Config;
use chainproof_xds::proto::{items, take, text, walk_mut};
use chainproof_xds::route_text::destination_text;
use serde_json::Value;

/// Whether an observed cluster stands for a whole split.
pub fn is_split(cluster: &str) -> bool {
    cluster.ends_with(')')
}

/// Each split becomes one cluster that is named for its members and their weights. If a member does not exist, neither
/// does that cluster, so the request fails as some real ones would.
pub(super) fn pinned(mut config: Config) -> Config {
    let existing: HashMap<_, _> = config.clusters.iter().map(|cluster| (text(&cluster["name"]), cluster)).collect();
    let mut added: HashMap<String, Value> = HashMap::new();
    let mut pin = |route: &mut Value| {
        let members = items(&route["route"]["weighted_clusters"]["clusters"]);
        let clusters: Option<Vec<_>> = members.iter().map(|member| existing.get(text(&member["name"]))).collect();
        if members.is_empty() {
            return;
        }
        let name = destination_text(route);
        if let Some(&&first) = clusters.as_ref().and_then(|clusters| clusters.first()) {
            added.entry(name.clone()).or_insert_with(|| first.clone())["name"] = name.as_str().into();
        }
        take(&mut route["route"], "weighted_clusters");
        route["route"]["cluster"] = name.into();
    };
    let filters =
        config.listeners.iter_mut().flat_map(|listener| &mut listener.chains).flat_map(|chain| &mut chain.filters);
    for holder in config.routes.iter_mut().chain(filters.map(|filter| &mut *filter.body)) {
        walk_mut(holder, &mut pin);
    }
    config.clusters.extend(added.into_values());
    config
}
