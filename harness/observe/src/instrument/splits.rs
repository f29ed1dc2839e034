//! Routes and TCP proxies that split traffic by weight. Left to Envoy's chance, a verdict would differ from run to run.

use std::cmp::Reverse;

use chainproof_network::Preference;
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

/// Keeps only the preferred member, or else the heaviest or the first of several such, with all that it does to a
/// request.
pub(super) fn settle(action: &mut Value, preference: &Preference) {
    let rank =
        |member: &&Value| (preference.rank(text(&member["name"])).unwrap_or(usize::MAX), Reverse(weight(member)));
    if let Some(kept) = members(action).into_iter().min_by_key(rank).cloned() {
        let split = &mut action["weighted_clusters"];
        split["clusters"] = vec![kept].into();
        take(split, "total_weight");
    }
}

/// The other clusters that a split, as [`describe`] gives it, leads to.
pub(crate) fn fellows<'a>(split: &'a str, cluster: &'a str) -> impl Iterator<Item = String> + 'a {
    let names = split.split(", ").filter_map(|member| Some(member.rsplit_once(" (")?.0));
    names.filter(move |name| *name != cluster).map(str::to_owned)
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
            settle(&mut action, &Preference::default());
            assert_eq!(Vec::from_iter(members(&action).iter().map(|member| &member["name"])), [served]);
        }
    }
}
