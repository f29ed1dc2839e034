//! Where a Higress plugin acts (H1). It is in the chain of every route, and its SDK picks a config for each request.

use std::fmt;

use chainproof_resources::Meta;
use chainproof_xds::proto::{items, text};
use itertools::join;
use serde_json::Value;

/// What a name must be, start with or end with.
#[derive(Clone, Debug, PartialEq)]
pub enum NamePattern {
    Whole(String),
    Start(String),
    End(String),
}

/// A request must fit one entry of each list that is not empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PluginRule {
    /// Its index in `matchRules`, or else in `_rules_`.
    pub index: usize,
    pub routes: Vec<NamePattern>,
    pub domains: Vec<NamePattern>,
    /// Each is `host` or `host:port`.
    pub services: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PluginRules {
    /// The first that fits wins.
    pub rules: Vec<PluginRule>,
    /// Whether a request that fits no rule has a config too.
    pub has_default: bool,
}

/// A config that a plugin has for requests of one route.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Acting<'a> {
    Rule(&'a PluginRule),
    Default,
}

impl NamePattern {
    pub fn of_domain(domain: &str) -> Self {
        match (domain.strip_prefix('*'), domain.strip_suffix('*')) {
            (Some(end), _) => Self::End(end.to_owned()),
            (_, Some(start)) => Self::Start(start.to_owned()),
            _ => Self::Whole(domain.to_owned()),
        }
    }

    pub fn fits(&self, name: &str) -> bool {
        match self {
            Self::Whole(whole) => name == whole,
            Self::Start(start) => name.starts_with(start),
            Self::End(end) => name.ends_with(end),
        }
    }

    /// Whether it fits every host of a virtual host's domain.
    fn covers(&self, domain: &str) -> bool {
        match (self, domain.strip_prefix('*')) {
            (Self::End(end), Some(rest)) => rest.ends_with(end),
            (_, Some(_)) => false,
            (_, None) => self.fits(domain),
        }
    }

    /// Whether it fits some host of a virtual host's domain.
    pub fn meets(&self, domain: &str) -> bool {
        match (self, domain.strip_prefix('*')) {
            (Self::Whole(host), Some(rest)) => host.ends_with(rest),
            (Self::End(end), Some(rest)) => end.ends_with(rest) || rest.ends_with(end),
            (Self::Start(_), Some(_)) => true,
            (_, None) => self.fits(domain),
        }
    }
}

/// Whether `service` is the host, or the host and port, of `outbound|port|subset|host`.
fn is_service_of(service: &str, cluster: &str) -> bool {
    let [_, port, _, host] = cluster.split('|').collect::<Vec<_>>()[..] else { return false };
    service == host || service.rsplit_once(':') == Some((host, port))
}

impl PluginRule {
    /// The SDK looks at the first of routes, domains, services and route prefixes that a rule has. Only routes and
    /// services go together.
    fn read(index: usize, rule: &Value) -> Self {
        let names = |key: &str| items(&rule[key]).iter().map(text).filter(|name| !name.is_empty());
        let routes: Vec<_> = names("_match_route_").map(|name| NamePattern::Whole(name.to_owned())).collect();
        let domains: Vec<_> = names("_match_domain_").map(NamePattern::of_domain).collect();
        let services: Vec<_> = names("_match_service_").map(str::to_owned).collect();
        if routes.is_empty() && !domains.is_empty() {
            Self { index, domains, ..Self::default() }
        } else if routes.is_empty() && services.is_empty() {
            let routes = names("_match_route_prefix_").map(|start| NamePattern::Start(start.to_owned())).collect();
            Self { index, routes, ..Self::default() }
        } else {
            Self { index, routes, services, ..Self::default() }
        }
    }

    fn fits(&self, route: &str, fits_domain: impl Fn(&NamePattern) -> bool, cluster: &str) -> bool {
        (self.routes.is_empty() || self.routes.iter().any(|pattern| pattern.fits(route)))
            && (self.domains.is_empty() || self.domains.iter().any(fits_domain))
            && (self.services.is_empty() || self.services.iter().any(|service| is_service_of(service, cluster)))
    }
}

impl PluginRules {
    /// From the config of a Wasm filter. `None` if it has no rules, and so acts everywhere.
    pub fn of(wasm: &Value) -> Option<Self> {
        let settings = wasm["config"]["configuration"]["value"].as_str().filter(|text| text.contains("_rules_"))?;
        Self::of_settings(serde_json::from_str::<Value>(settings).ok()?.as_object()?)
    }

    pub fn of_settings(settings: &serde_json::Map<String, Value>) -> Option<Self> {
        let written = settings.get("_rules_")?.as_array()?.iter().enumerate();
        let has_condition =
            |rule: &PluginRule| !(rule.routes.is_empty() && rule.domains.is_empty() && rule.services.is_empty());
        let rules = written.map(|(index, rule)| PluginRule::read(index, rule)).filter(has_condition).collect();
        Some(Self { rules, has_default: settings.len() > 1 })
    }

    /// Numbers the rules as the plugin's `matchRules` do, where the disabled ones count too.
    pub fn numbered_as_in(mut self, plugin: &Meta) -> Self {
        let spec = plugin.manifest.spec();
        // With `pluginConfig`, the controller does not look at `matchRules`.
        if !spec["pluginConfig"].is_null() {
            return self;
        }
        let written = items(&spec["matchRules"]).iter().enumerate();
        let enabled: Vec<_> = written.filter(|(_, rule)| rule["configDisable"] != true).collect();
        for rule in &mut self.rules {
            rule.index = enabled.get(rule.index).map_or(rule.index, |(index, _)| *index);
        }
        self
    }

    /// Each config that some request of a route gets. Empty if the plugin does nothing there.
    pub fn on_route(&self, route: &str, domains: &[&str], clusters: &[&str]) -> Vec<Acting<'_>> {
        let mut acting = Vec::new();
        let mut has_unruled = false;
        let clusters = if clusters.is_empty() { &[""] } else { clusters };
        let hosts = domains.iter().map(|domain| domain.rsplit_once(':').map_or(*domain, |(host, _)| host));
        for (host, cluster) in hosts.flat_map(|host| clusters.iter().map(move |cluster| (host, cluster))) {
            let takes_all = |rule: &PluginRule| rule.fits(route, |pattern| pattern.covers(host), cluster);
            let last = self.rules.iter().position(takes_all);
            let reached = &self.rules[..last.map_or(self.rules.len(), |last| last + 1)];
            acting.extend(reached.iter().filter(|rule| rule.fits(route, |pattern| pattern.meets(host), cluster)));
            has_unruled |= last.is_none();
        }
        acting.sort_by_key(|rule| rule.index);
        acting.dedup_by_key(|rule| rule.index);
        let default = (has_unruled && self.has_default).then_some(Acting::Default);
        acting.into_iter().map(Acting::Rule).chain(default).collect()
    }
}

impl fmt::Display for NamePattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole(whole) => f.write_str(whole),
            Self::Start(start) => write!(f, "{start}*"),
            Self::End(end) => write!(f, "*{end}"),
        }
    }
}

impl fmt::Display for Acting<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self::Rule(rule) = self else { return f.write_str("defaultConfig") };
        let lists = [
            ("ingress", join(&rule.routes, ", ")),
            ("domain", join(&rule.domains, ", ")),
            ("service", join(&rule.services, ", ")),
        ];
        let conditions =
            lists.iter().filter(|(_, names)| !names.is_empty()).map(|(key, names)| format!("{key} {names}"));
        write!(f, "matchRules[{}]: {}", rule.index, join(conditions, " and "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn h1_the_first_rule_that_fits_wins_and_then_the_default() {
        let settings = json!({"key": 1, "_rules_": [
            {"_match_route_": ["shop/a"], "_match_domain_": ["ignored.test"]},
            {"_match_route_": ["shop/b"], "_match_service_": ["b.dns:443"]},
            {"_match_domain_": ["*.shop.test", "one.test"], "_match_service_": ["ignored.dns"]},
            {"_match_service_": ["c.dns"]},
            {"_match_route_prefix_": ["ai-"]},
        ]});
        let rules = PluginRules::of_settings(settings.as_object().unwrap()).unwrap();
        let default = usize::MAX;
        for (route, domain, cluster, expected) in [
            ("shop/a", "x.shop.test", "outbound|80||c.dns", vec![0]),
            ("other", "ignored.test", "outbound|80||ignored.dns", vec![default]),
            ("shop/b", "x.test", "outbound|443||b.dns", vec![1]),
            ("shop/b", "x.test", "outbound|80||b.dns", vec![default]),
            ("other", "one.test:80", "", vec![2]),
            ("other", "*.eu.shop.test", "outbound|80||c.dns", vec![2]),
            ("other", "*", "outbound|80|v1|c.dns", vec![2, 3]),
            ("ai-chat", "x.test", "", vec![4]),
        ] {
            let index = |acting| if let Acting::Rule(rule) = acting { rule.index } else { default };
            let acting: Vec<_> = rules.on_route(route, &[domain], &[cluster]).into_iter().map(index).collect();
            assert_eq!(acting, expected, "{route} {domain} {cluster}");
        }
    }
}
