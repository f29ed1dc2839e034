//! The services that a part of a config leads to.

use chainproof_planner::config::Chain;
use chainproof_xds::proto::{items, text};
use serde_json::Value;

/// The host in the name of a service's cluster, or of its chain on a waypoint.
pub(super) fn host_in(name: &str) -> Option<&str> {
    if name.starts_with("outbound_.") {
        return name.splitn(4, "_.").nth(3);
    }
    match name.split('|').collect::<Vec<_>>()[..] {
        // Older releases put a chain's protocol behind the host.
        ["inbound-vip", _, "", host] => Some(host.strip_suffix("-http").or(host.strip_suffix("-tcp")).unwrap_or(host)),
        ["outbound" | "inbound-vip", _, _, host] => Some(host),
        _ => None,
    }
}

/// Of a route's action or a TCP proxy.
fn targets(sender: &Value) -> impl Iterator<Item = &str> {
    let shares = items(&sender["weighted_clusters"]["clusters"]).iter().map(|share| &share["name"]);
    std::iter::once(&sender["cluster"]).chain(shares).filter_map(|name| host_in(text(name)))
}

pub(super) fn of_virtual_host(host: &Value) -> impl Iterator<Item = &str> {
    items(&host["routes"]).iter().flat_map(|route| targets(&route["route"]))
}

pub(super) fn of_routes(routes: &Value) -> impl Iterator<Item = &str> {
    items(&routes["virtual_hosts"]).iter().flat_map(of_virtual_host)
}

/// Those of routes that come by RDS are not among them, and neither is a collector or an authorizer.
pub(super) fn of_chain(chain: &Chain) -> impl Iterator<Item = &str> {
    let configs = chain.filters.iter().map(|filter| filter.config());
    let led_to = configs.flat_map(|config| targets(config).chain(of_routes(&config["route_config"])));
    host_in(text(&chain.body["name"])).into_iter().chain(led_to)
}

/// Empty unless the chain's routes come by RDS.
pub(super) fn routes_name(chain: &Chain) -> &str {
    chain.manager().map_or("", |manager| text(&manager.config()["rds"]["route_config_name"]))
}

/// Those that any text in the value names.
pub(super) fn named_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(name) => Vec::from_iter(host_in(name)),
        Value::Array(items) => items.iter().flat_map(named_in).collect(),
        Value::Object(fields) => fields.values().flat_map(named_in).collect(),
        _ => Vec::new(),
    }
}
