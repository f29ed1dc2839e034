//! How the pool runs its Envoys, and which of them a config runs on.

use std::time::Duration;

use chainproof_envoy::{Choice, Version, pinned};
use chainproof_resources::dialect::Dialect;

use crate::UserCode;
use crate::live::Node;

#[derive(Clone)]
pub struct Settings {
    pub envoys: Vec<Choice>,
    /// No version was asked for, so `envoys` are all the pinned ones, and each config runs on one of them.
    pub picks_own_envoy: bool,
    pub jobs: usize,
    /// A fresh Envoy for each run.
    pub isolate: bool,
    /// For each thing that Envoy is awaited for.
    pub deadline: Duration,
    pub user_code: UserCode,
}

/// The Envoy that suits a config. It is used unless the user asks for a version.
#[derive(Clone, Copy)]
pub struct OwnEnvoy {
    /// The 38 of Envoy 1.38, if that is what the real proxy runs.
    minor: u32,
    /// A scenario's `min_envoy`, or what the run has turned out to need.
    least: Option<Version>,
}

impl OwnEnvoy {
    pub fn of(dialect: &Dialect) -> Self {
        Self { minor: dialect.envoy_minor, least: None }
    }

    /// A real proxy knows better than a dialect what it runs.
    pub fn as_stated_by(self, node: Option<&Node>) -> Self {
        Self { minor: node.and_then(Node::envoy_minor).unwrap_or(self.minor), ..self }
    }

    pub fn at_least(self, least: Option<Version>) -> Self {
        Self { least: least.max(self.least), ..self }
    }

    /// The nearest pinned version that is new enough, or else the nearest.
    pub fn pinned(self) -> Version {
        let is_too_old = |pin: &Version| self.least.is_some_and(|least| *pin < least);
        pinned().into_iter().min_by_key(|pin| (is_too_old(pin), pin.minor().abs_diff(self.minor))).unwrap_or_default()
    }
}

impl Settings {
    /// On how many Envoys each config runs, one after another.
    pub fn turns(&self) -> usize {
        if self.picks_own_envoy { 1 } else { self.envoys.len() }
    }

    /// The index among `envoys` of the one that a config runs on in this turn.
    pub fn pick(&self, turn: usize, own: OwnEnvoy) -> usize {
        if !self.picks_own_envoy {
            return turn;
        }
        let version = own.pinned();
        pinned().partition_point(|pin| *pin < version)
    }

    /// What reports call that Envoy before it has run.
    pub fn label(&self, turn: usize, own: OwnEnvoy) -> String {
        self.envoys[self.pick(turn, own)].label()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_nearest_pinned_envoy_is_picked() {
        let built = |minor: u32| json!({"version": {"major_number": 1, "minor_number": minor}});
        let istio_1_29 = json!({"ISTIO_VERSION": "1.29.2"});
        for (dialect, node, least, expected) in [
            ("istio-1.27", json!({}), None, "1.36.4"),
            ("istio-1.30", json!({}), None, "1.38.2"),
            ("istio-1.30", json!({}), Some("1.37"), "1.38.2"),
            ("higress-2.2", json!({}), Some("1.38.3"), "1.39.3"),
            ("higress-2.2", json!({}), Some("9.0"), "1.36.4"),
            ("istio-1.30", json!({"metadata": istio_1_29}), None, "1.37.0"),
            ("istio-1.30", json!({"metadata": istio_1_29, "user_agent_build_version": built(39)}), None, "1.39.3"),
            ("istio-1.30", json!({"user_agent_build_version": built(24)}), None, "1.36.4"),
            ("istio-1.30", json!({"userAgentBuildVersion": {"version": {"minorNumber": 99}}}), None, "1.40.2"),
        ] {
            let own = OwnEnvoy::of(Dialect::named(dialect).unwrap())
                .as_stated_by(Some(&Node::from_json(&node)))
                .at_least(least.map(|least| least.parse().unwrap()));
            assert_eq!(own.pinned().to_string(), expected, "{dialect} {node} {least:?}");
        }
    }
}
