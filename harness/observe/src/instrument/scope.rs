//! Has a tracer act only where its Higress plugin would: on the routes, hosts and services of its rules (H1).

use chainproof_mesh::{NamePattern, PluginRules};
use chainproof_planner::config::Filter;
use serde_json::Value;

use super::own::own_filter;
use super::{Instrumenter, tracers};

impl Instrumenter<'_> {
    /// A plugin with rules asks for the route to match them against, and so has it picked again after a reroute (H35).
    pub(super) fn matches_rules(&self, filter: &Filter) -> bool {
        let extension = if filter.is_discovered() { self.config.extension(filter.name()) } else { None };
        self.config.fork.wasm_host && PluginRules::of(&extension.unwrap_or(&filter.body)["typed_config"]).is_some()
    }

    /// Stock Envoy tells Wasm only the route that was last picked. So this asks for the tracer, and changes nothing.
    pub(super) fn route_asker(&self, filter: &Filter) -> Option<Value> {
        self.matches_rules(filter).then(|| own_filter(&format!("route.{}", filter.name()), tracers::probe(None, None)))
    }
}

/// Settings in the format of [`super::protocol::is_within_scope`]. `None` if the plugin acts on every request.
pub(super) fn settings(plugin: &Value) -> Option<String> {
    let rules = PluginRules::of(plugin).filter(|rules| !rules.has_default)?;
    let written = |patterns: &[NamePattern]| {
        let write = |pattern: &NamePattern| match pattern {
            NamePattern::Whole(whole) => format!("={whole}"),
            NamePattern::Start(start) => format!("^{start}"),
            NamePattern::End(end) => format!("${end}"),
        };
        // No request has a name with a control character, and one could end the line.
        let usable = patterns.iter().map(write).filter(|pattern| !pattern.contains(char::is_control));
        if patterns.is_empty() { vec![String::new()] } else { usable.collect() }
    };
    let mut settings = "scoped=\n".to_owned();
    for rule in rules.rules {
        let services = Vec::from_iter(rule.services.into_iter().map(NamePattern::Whole));
        let services = written(&services);
        let hosts = written(&rule.domains);
        for route in written(&rule.routes) {
            for host in &hosts {
                settings.extend(services.iter().map(|service| format!("within={route}\t{host}\t{service}\n")));
            }
        }
    }
    Some(settings)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::instrument::protocol::is_within_scope;

    #[test]
    fn h1_a_tracer_is_within_the_scope_of_each_kind_of_rule() {
        let rules = json!({"_rules_": [
            {"_match_route_": ["a"], "_match_service_": ["a.dns:443"]},
            {"_match_domain_": ["*.shop.test", "one.test", "x\nwithin="]},
            {"_match_service_": ["b.dns"]},
        ]});
        let settings = super::settings(&json!({"config": {"configuration": {"value": rules.to_string()}}})).unwrap();
        for (route, authority, cluster, is_within) in [
            ("a", "other.test", "outbound|443||a.dns", true),
            ("a", "other.test", "outbound|80||a.dns", false),
            ("b", "other.test", "outbound|443||a.dns", false),
            ("b", "eu.shop.test:8080", "", true),
            ("b", "one.test", "", true),
            ("b", "none.test", "", false),
            ("", "[::1]", "outbound|80|v1|b.dns", true),
        ] {
            assert_eq!(
                is_within_scope(&settings, route, authority, cluster),
                is_within,
                "{route} {authority} {cluster}"
            );
        }
    }
}
