//! The clusters that are expected to get requests or copies of them, and how many in a hundred.

use std::collections::BTreeMap;

use chainproof_observe::Mirror;
use chainproof_observe::instrument::names_cluster;
use itertools::{Itertools, join};
use serde::Deserialize;

/// Stands for the requests that come to no cluster.
const NO_CLUSTER: &str = "none";

/// Percentages, by a service's host, its `host:port` or its cluster.
#[derive(Clone, PartialEq, Deserialize, schemars::JsonSchema)]
pub struct Shares(BTreeMap<String, f64>);

#[derive(Clone, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "a list of services, or a map of services to percentages")]
pub enum Mirrors {
    Named(Vec<String>),
    WithShares(Shares),
}

/// What one cluster got.
pub(super) struct Share<'a> {
    cluster: &'a str,
    percent: f64,
}

impl<'a> Share<'a> {
    pub fn new(cluster: &'a str, percent: f64) -> Self {
        Self { cluster: if cluster.is_empty() { NO_CLUSTER } else { cluster }, percent }
    }
}

/// How far a number may be from the one that it was rounded from, to as many decimals as it has.
fn rounding(written: f64) -> f64 {
    let decimals = written.to_string().split_once('.').map_or(0, |(_, decimals)| decimals.len());
    0.5 / 10_f64.powi(decimals as i32) + 1e-9
}

fn listed(shares: &[Share]) -> String {
    let each = shares.iter().map(|share| format!("{} ({}%)", share.cluster, (share.percent * 1e4).round() / 1e4));
    if shares.is_empty() { "none".to_owned() } else { join(each, ", ") }
}

/// Whether some name stands for each cluster.
fn covers<'a>(names: impl Iterator<Item = &'a String> + Clone, seen: &[Share]) -> bool {
    seen.iter().all(|share| names.clone().any(|name| names_cluster(name, share.cluster)))
}

impl Shares {
    fn fault(&self) -> Option<&'static str> {
        let is_percentage = |percent: &f64| (0.0..=100.0).contains(percent);
        (!self.0.values().all(is_percentage)).then_some("takes percentages, from 0 to 100")
    }

    pub(super) fn fault_as_split(&self) -> Option<&'static str> {
        let slack: f64 = self.0.values().copied().map(rounding).sum();
        let is_whole = (self.0.values().sum::<f64>() - 100.0).abs() <= slack;
        self.fault().or((!is_whole).then_some("must name every member of the split, and so add up to 100"))
    }

    /// What is wrong, if anything is.
    pub(super) fn compare(&self, seen: &[Share]) -> Option<String> {
        let holds = |(name, &expected): (&String, &f64)| {
            let named = seen.iter().filter(|share| names_cluster(name, share.cluster));
            let percent: f64 = named.map(|share| share.percent).sum();
            // No rounding turns some requests into none.
            (percent - expected).abs() <= rounding(expected) && (percent == 0.0) == (expected == 0.0)
        };
        if self.0.iter().all(holds) && covers(self.0.keys(), seen) {
            return None;
        }
        let expected: Vec<_> = self.0.iter().map(|(name, percent)| Share::new(name, *percent)).collect();
        Some(format!("should be {}, but Envoy gave {}", listed(&expected), listed(seen)))
    }
}

impl Mirrors {
    pub(super) fn fault(&self) -> Option<&'static str> {
        if let Self::WithShares(shares) = self { shares.fault() } else { None }
    }

    pub(super) fn compare(&self, mirrors: &[Mirror]) -> Option<String> {
        let seen: Vec<_> = mirrors.iter().map(|mirror| Share::new(&mirror.cluster, mirror.percent)).collect();
        let names = match self {
            Self::WithShares(shares) => return shares.compare(&seen),
            Self::Named(names) => names,
        };
        let got_one = |name: &String| seen.iter().any(|share| names_cluster(name, share.cluster));
        let expected = if names.is_empty() { "none".to_owned() } else { names.iter().join(", ") };
        let holds = names.iter().all(got_one) && covers(names.iter(), &seen);
        (!holds).then(|| format!("should be {expected}, but Envoy gave {}", listed(&seen)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_share_holds_to_as_many_decimals_as_are_written() {
        let seen = [
            Share::new("outbound|80|v1|a", 100.0 / 3.0),
            Share::new("outbound|80|v2|a", 66.5),
            Share::new("", 0.5 / 3.0),
        ];
        for (written, holds) in [
            (json!({"outbound|80|v1|a": 33, "outbound|80|v2|a": 66.5, "none": 0.2}), true),
            (json!({"a:80": 99.83, "none": 0.17, "b": 0}), true),
            (json!({"outbound|80|v1|a": 33.4, "outbound|80|v2|a": 66.5, "none": 0.2}), false),
            (json!({"a": 100}), false),
            (json!({"a": 100, "none": 0}), false),
        ] {
            let shares: Shares = from_value(written.clone()).unwrap();
            assert_eq!(shares.compare(&seen).is_none(), holds, "{written}");
        }
    }
}
