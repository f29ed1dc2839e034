//! Which Prometheus providers are on, and what is changed in their metrics (B14, TE10).

use std::collections::{BTreeMap, BTreeSet};

use chainproof_resources::Duration;
use chainproof_resources::telemetry::{MetricsOverride, MetricsRule};

use super::{Levels, names};

/// Each as a Telemetry names it, and as Prometheus does.
const STANDARD: [(&str, &str); 10] = [
    ("GRPC_REQUEST_MESSAGES", "request_messages_total"),
    ("GRPC_RESPONSE_MESSAGES", "response_messages_total"),
    ("REQUEST_COUNT", "requests_total"),
    ("REQUEST_DURATION", "request_duration_milliseconds"),
    ("REQUEST_SIZE", "request_bytes"),
    ("RESPONSE_SIZE", "response_bytes"),
    ("TCP_CLOSED_CONNECTIONS", "tcp_connections_closed_total"),
    ("TCP_OPENED_CONNECTIONS", "tcp_connections_opened_total"),
    ("TCP_RECEIVED_BYTES", "tcp_received_bytes_total"),
    ("TCP_SENT_BYTES", "tcp_sent_bytes_total"),
];

/// Those of one provider.
#[derive(Default)]
pub struct Metrics<'a> {
    pub reporting_interval: Option<&'a Duration>,
    /// The metrics that some override selects, by the names that a Telemetry has for them.
    pub changed: BTreeMap<&'a str, Metric<'a>>,
    is_disabled: bool,
}

pub struct Metric<'a> {
    /// In Prometheus.
    pub name: &'a str,
    pub is_dropped: bool,
    /// The expression of each tag, or `None` for one that is removed.
    pub tags: BTreeMap<&'a str, Option<&'a str>>,
}

impl<'a> Levels<'a> {
    /// In the order of their providers' names.
    pub fn metrics(&self) -> Vec<Metrics<'a>> {
        // Each rule that names providers replaces those of the rules before it.
        let in_force: BTreeSet<_> = match self.metrics_rules().rfind(|rule| !rule.providers.is_empty()) {
            Some(rule) => names(&rule.providers).into_iter().collect(),
            None => self.config.default_providers.metrics.iter().map(String::as_str).collect(),
        };
        let is_prometheus = |name: &&str| self.config.provider(name).is_some_and(|found| found.prometheus.is_some());
        let all = in_force.into_iter().filter(is_prometheus).map(|provider| self.metrics_of(provider));
        all.filter(|metrics| !metrics.is_disabled).collect()
    }

    fn metrics_of(&self, provider: &str) -> Metrics<'a> {
        let mut metrics = Metrics::default();
        let mut is_addressed = self.config.default_providers.metrics.iter().any(|name| name == provider);
        for rule in self.metrics_rules() {
            if !rule.providers.is_empty() {
                is_addressed = names(&rule.providers).contains(&provider);
            }
            if !is_addressed {
                continue;
            }
            metrics.reporting_interval = rule.reporting_interval.as_ref().or(metrics.reporting_interval);
            for change in rule.overrides.iter().filter(|change| change.r#match.mode.covers(self.side)) {
                metrics.apply(change);
            }
        }
        metrics
    }

    fn metrics_rules(&self) -> impl DoubleEndedIterator<Item = &'a MetricsRule> {
        self.levels.iter().flat_map(|&level| &level.metrics)
    }
}

impl<'a> Metrics<'a> {
    /// Disabling all metrics takes the filter away, and any later override brings it back whole.
    fn apply(&mut self, change: &'a MetricsOverride) {
        let selected = change.r#match.name();
        self.is_disabled = selected.is_none() && change.disabled == Some(true);
        if self.is_disabled {
            return;
        }
        let keys = selected.map_or_else(|| STANDARD.map(|(key, _)| key).to_vec(), |key| vec![key]);
        for key in keys {
            let name = STANDARD.iter().find(|(standard, _)| *standard == key).map_or(key, |(_, name)| *name);
            let metric = self.changed.entry(key).or_insert(Metric { name, is_dropped: false, tags: BTreeMap::new() });
            metric.is_dropped = change.disabled.unwrap_or(metric.is_dropped);
            metric.tags.extend(change.tag_overrides.iter().map(|(tag, change)| (tag.as_str(), change.expression())));
        }
    }
}
