//! Which providers log, and with which filter (TE2).

use std::collections::{BTreeMap, BTreeSet};

use chainproof_resources::Provider;
use chainproof_resources::telemetry::LoggingRule;

use super::{Levels, names};

pub struct Log<'a> {
    pub provider: &'a Provider,
    /// Such a log is not written, but it still keeps the mesh's `accessLogFile` away.
    pub is_disabled: bool,
    /// In CEL.
    pub filter: Option<&'a str>,
}

impl<'a> Levels<'a> {
    /// In the order of their providers' names.
    pub fn logs(&self) -> Vec<Log<'a>> {
        let mut logs = Vec::new();
        for (name, is_disabled) in self.log_switches() {
            let Some(provider) = self.config.provider(name) else { continue };
            // A rule that inherits its providers cannot give them a filter.
            let last_naming =
                self.logging_rules().rfind(|rule| self.covers(rule) && names(&rule.providers).contains(&name));
            let filter = last_naming.and_then(|rule| rule.filter.as_ref()).map(|filter| filter.expression.as_str());
            logs.push(Log { provider, is_disabled, filter });
        }
        logs.sort_by_key(|log| log.provider.name.as_str());
        logs
    }

    /// Whether each provider in force is disabled.
    fn log_switches(&self) -> BTreeMap<&'a str, bool> {
        let mut providers = self.default_log_providers();
        if self.logging_rules().next().is_none() {
            return providers.into_iter().map(|name| (name, false)).collect();
        }
        let in_force = self.log_providers_in_force();
        let mut switches = BTreeMap::new();
        for rule in self.logging_rules() {
            // Even a rule for the other side hands its providers down.
            if !rule.providers.is_empty() {
                providers = names(&rule.providers);
            }
            if self.covers(rule) {
                let affected = providers.iter().filter(|name| in_force.contains(*name));
                switches.extend(affected.map(|&name| (name, rule.disabled == Some(true))));
            }
        }
        switches
    }

    /// Those of the last level that names any for this side.
    fn log_providers_in_force(&self) -> BTreeSet<&'a str> {
        for &level in self.levels.iter().rev() {
            let rules = level.access_logging.iter().filter(|rule| self.covers(rule));
            let named: BTreeSet<_> = rules.flat_map(|rule| names(&rule.providers)).collect();
            if !named.is_empty() {
                return named;
            }
        }
        self.default_log_providers().into_iter().collect()
    }

    fn default_log_providers(&self) -> Vec<&'a str> {
        self.config.default_providers.access_logging.iter().flatten().map(String::as_str).collect()
    }

    fn logging_rules(&self) -> impl DoubleEndedIterator<Item = &'a LoggingRule> {
        self.levels.iter().flat_map(|&level| &level.access_logging)
    }

    fn covers(&self, rule: &LoggingRule) -> bool {
        rule.r#match.mode.covers(self.side)
    }
}
