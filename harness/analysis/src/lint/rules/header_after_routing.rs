//! A route matches a header that a filter sets, such as a claim of a token.
//!
//! The route is picked before any filter runs, so routing follows what the client sent, which may be forged.

use chainproof_planner::config::{Filter, Source};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::{JWT_AUTHN_TYPE, LUA_TYPE, WASM_TYPE, short};
use chainproof_xds::proto::{items, text};
use serde_json::Value;

use crate::chains::managers_with_routes;
use crate::lint::places::locate_filter;
use crate::lint::rule::{Planned, Rule};

pub(super) struct HeaderAfterRouting;

impl Rule for HeaderAfterRouting {
    fn check_plan(&self, Planned { plan, .. }: &Planned) -> Vec<Finding> {
        let sets_headers = |filter: &Filter| filter.origin.source.is_users() && !headers_set_by(filter).is_empty();
        if !plan.config.filters().any(|(_, filter)| sets_headers(filter)) {
            return Vec::new();
        }
        let mut findings = Vec::new();
        for (manager, routes) in managers_with_routes(&plan.config) {
            let after_last_pick = manager.http.iter().rev().take_while(|filter| !may_pick_route_again(filter));
            for filter in after_last_pick {
                let matched = headers_set_by(filter).into_iter().filter(|header| some_route_matches(routes, header));
                findings.extend(matched.filter_map(|header| finding(filter, header)));
            }
        }
        findings
    }
}

/// The request headers that a filter is configured to set.
fn headers_set_by(filter: &Filter) -> Vec<&str> {
    let config = filter.config();
    let mut names = Vec::new();
    for list in ["allowed_upstream_headers", "allowed_upstream_headers_to_append"] {
        let patterns = &config["http_service"]["authorization_response"][list]["patterns"];
        names.extend(items(patterns).iter().map(|pattern| &pattern["exact"]));
    }
    for mutation in items(&config["mutations"]["request_mutations"]) {
        names.push(&mutation["append"]["header"]["key"]);
    }
    if filter.config_type() == JWT_AUTHN_TYPE {
        for (_, provider) in config["providers"].as_object().into_iter().flatten() {
            if provider["clear_route_cache"] != true {
                names.extend(items(&provider["claim_to_headers"]).iter().map(|claim| &claim["header_name"]));
            }
        }
    }
    names.into_iter().filter_map(Value::as_str).collect()
}

/// Lua and Wasm have the route picked again when they change a header.
fn may_pick_route_again(filter: &Filter) -> bool {
    filter.config()["clear_route_cache"] == true
        || filter.is_discovered()
        || [LUA_TYPE, WASM_TYPE].contains(&filter.config_type())
}

fn some_route_matches(route_configuration: &Value, header: &str) -> bool {
    let routes = items(&route_configuration["virtual_hosts"]).iter().flat_map(|host| items(&host["routes"]));
    let mut matchers = routes.flat_map(|route| items(&route["match"]["headers"]));
    matchers.any(|matcher| text(&matcher["name"]).eq_ignore_ascii_case(header))
}

fn finding(filter: &Filter, header: &str) -> Option<Finding> {
    let message = format!(
        "a route matches the header {header}, which {} sets after the route is picked, \
         so routing follows what the client sent",
        short(filter.name())
    );
    let help = match filter.origin.source {
        Source::Policy(_) => "have the route picked again: an ext_authz provider has `clearRouteCache`",
        _ => "have the route picked again: ext_authz and jwt_authn's providers have `clear_route_cache`",
    };
    Some(Code::HeaderAfterRouting.at(locate_filter(filter)?, message).help(help))
}
