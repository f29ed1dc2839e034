//! Routes and TCP proxies that split traffic by weight. Left to Envoy's chance, a verdict would differ from run to run.

use chainproof_xds::proto::{field, items, take, text};
use itertools::join;
use serde_json::Value;

/// A format string for the mark of the split that the request's route has.
pub(super) const MARK: &str = "%METADATA(ROUTE:chainproof:split)%";

fn weight(member: &Value) -> u64 {
    member["weight"].as_u64().unwrap_or_default()
}

/// The members that get traffic. `action` is a route's, or a TCP proxy's config.
fn members(action: &Value) -> Vec<&Value> {
    items(&field(action, "weighted_clusters")["clusters"]).iter().filter(|member| weight(member) > 0).collect()
}

/// The clusters with their weights, if chance would pick among several.
pub fn describe(action: &Value) -> Option<String> {
    let members = members(action);
    let is_split = members.iter().any(|member| member["name"] != members[0]["name"]);
    is_split.then(|| join(members.iter().map(|member| format!("{} ({})", text(&member["name"]), weight(member))), ", "))
}

/// Keeps only the heaviest member, or the first of several such, with all that it does to a request.
pub(super) fn settle(action: &mut Value) {
    if let Some(heaviest) = members(action).into_iter().rev().max_by_key(|member| weight(member)).cloned() {
        let split = &mut action["weighted_clusters"];
        split["clusters"] = vec![heaviest].into();
        take(split, "total_weight");
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_first_of_the_heaviest_members_is_served() {
        for (weights, served, described) in
            [([30, 70], "b", Some("a (30), b (70)")), ([1, 1], "a", Some("a (1), b (1)")), ([0, 5], "b", None)]
        {
            let clusters = json!([{"name": "a", "weight": weights[0]}, {"name": "b", "weight": weights[1]}]);
            let mut action = json!({"weighted_clusters": {"clusters": clusters}});
            assert_eq!(describe(&action).as_deref(), described);
            settle(&mut action);
            assert_eq!(Vec::from_iter(members(&action).iter().map(|member| &member["name"])), [served]);
        }
    }
}
