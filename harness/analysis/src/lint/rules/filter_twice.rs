//! An HTTP filter is in a chain twice under one name, and each copy acts on what a route sets for that name.
//!
//! A rate limit then charges a request twice, and a script runs twice. Without such a route, a shared name is harmless.

use std::collections::{HashMap, HashSet};

use chainproof_resources::finding::{Code, Finding};

use crate::chains::chains;
use crate::lint::json::visit_objects;
use crate::lint::places::locate_filter;
use crate::lint::rule::{Planned, Rule};

pub(super) struct FilterTwice;

impl Rule for FilterTwice {
    fn check_plan(&self, planned: &Planned) -> Vec<Finding> {
        let configured = configured_by_routes(planned);
        if configured.is_empty() {
            return Vec::new();
        }
        let mut findings = Vec::new();
        for chain in chains(&planned.plan.config) {
            let mut first_copies = HashMap::new();
            for filter in chain.http_filters().iter().filter(|filter| configured.contains(filter.name())) {
                let name = filter.name();
                let first = *first_copies.entry((name, filter.config_type())).or_insert(filter);
                if std::ptr::eq(first, filter) {
                    continue;
                }
                let Some(at) = locate_filter(filter).or_else(|| locate_filter(first)) else { continue };
                let message =
                    format!("{name} is in the chain twice, and each copy applies a route's config to a request");
                findings.push(Code::FilterTwice.at(at, message).help("insert it once, or give each copy its own name"));
            }
        }
        findings
    }
}

/// The names of the filters to which the user's patches give a config for a route or a host.
fn configured_by_routes<'a>(planned: &Planned<'a>) -> HashSet<&'a str> {
    let mut names = HashSet::new();
    for outcome in planned.applied_patches() {
        visit_objects(&outcome.patch.value, &mut |object| {
            let configs = object["typed_per_filter_config"].as_object().into_iter().flatten();
            names.extend(configs.filter(|(_, config)| config["disabled"] != true).map(|(name, _)| name.as_str()));
        });
    }
    names
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, Warning};
    use crate::lint::testing::{cart, check, from_outside};

    #[test]
    fn two_filters_of_one_name_both_take_a_routes_config() {
        let lua = "'@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua";
        let insert = |name| {
            format!(
                "{{applyTo: HTTP_FILTER, patch: {{operation: INSERT_FIRST, value: {{name: {name}, typed_config: {{{lua}}}}}}}}}"
            )
        };
        for (second, configured, expected) in [
            ("one", "one: {LUA, name: a}", Warning("one is in the chain twice")),
            ("one", "one: {LUA, disabled: true}", Nothing),
            ("one", "other: {LUA, name: a}", Nothing),
            ("two", "one: {LUA, name: a}", Nothing),
        ] {
            let config = configured.replace("LUA", &format!("{lua}PerRoute"));
            let merge = format!(
                "{{applyTo: HTTP_ROUTE, patch: {{operation: MERGE, value: {{typed_per_filter_config: {{{config}}}}}}}}}"
            );
            let spec = format!("configPatches: [{}, {}, {merge}]", insert("one"), insert(second));
            let yaml = cart() + &from_outside("cart.shop") + &resource("EnvoyFilter", "istio-system/a", &spec);
            check(Code::FilterTwice, &yaml, expected);
        }
    }
}
