//! A proxy's routes, and what each does to the HTTP filters in front of it.

use std::collections::HashSet;

use chainproof_mesh::{Acting, PluginRules, Role};
use chainproof_planner::config::{Config, Connection, Filter};
use chainproof_resources::host_matches;
use chainproof_xds::compare::rbac_action;
use chainproof_xds::proto::{self, items, text};
use chainproof_xds::route_text::{destination_text, match_text};
use serde::Serialize;
use serde_json::Value;

use crate::chains::RouteTables;
use crate::entrance::Entrance;
use crate::narrow;

const FILTER_CONFIG_TYPE: &str = "envoy.config.route.v3.FilterConfig";
const RBAC_PER_ROUTE_TYPE: &str = "envoy.extensions.filters.http.rbac.v3.RBACPerRoute";

#[derive(Serialize)]
pub struct Route {
    /// `None` on a catch-all chain.
    pub port: Option<u16>,
    /// The first of `domains`.
    pub host: String,
    pub domains: Vec<String>,
    pub route: String,
    pub r#match: String,
    pub destination: String,
    pub filters: Vec<FilterOnRoute>,
}

#[derive(Serialize)]
pub struct FilterOnRoute {
    pub name: String,
    pub state: State,
    /// Where the state is set, unless the filter is simply on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set_by: Option<Level>,
    /// Tells the `rbac` filters apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// For a Higress plugin with rules: each config that some request of the route gets.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
    #[serde(skip)]
    pub is_built_in: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    On,
    Off,
    /// It runs with settings of the route's.
    Overridden,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    WeightedCluster,
    Route,
    VirtualHost,
    RouteConfiguration,
    Filter,
    /// A Higress plugin's own rules.
    MatchRules,
}

/// In the order in which Envoy tries them. A port or a host in `connection` leaves out the others.
pub fn routes(mut config: Config, role: Role, connection: &Connection) -> Vec<Route> {
    narrow::to_role(&mut config, role);
    narrow::to_connection(&mut config, role, connection);
    let tables = RouteTables::new(&config);
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    for listener in &config.listeners {
        for chain in &listener.chains {
            let Some(manager) = chain.manager() else { continue };
            let Some(table) = tables.used_by(manager) else { continue };
            let port = Entrance::of(listener, chain, role).port;
            let filters = chain.http_filters();
            // A port's chains for plain text and for mTLS usually have the same routes and filters.
            let switches: Vec<_> = filters.iter().map(|filter| (filter.name(), &filter.body["disabled"])).collect();
            if !seen.insert((port, text(&table["name"]), manager.config().get("route_config"), switches)) {
                continue;
            }
            let filters: Vec<_> =
                filters.iter().map(|filter| RuledFilter { filter, rules: plugin_rules(&config, filter) }).collect();
            for host in hosts_for(items(&table["virtual_hosts"]), connection.hostname()) {
                for route in items(&host["routes"]) {
                    found.push(row(port, &filters, RouteInTable { table, host, route }));
                }
            }
        }
    }
    found.sort_by_key(|route| (route.port.is_none(), route.port));
    found
}

/// A route, with the virtual host and the route configuration that hold it.
#[derive(Clone, Copy)]
struct RouteInTable<'a> {
    table: &'a Value,
    host: &'a Value,
    route: &'a Value,
}

/// A filter, with its rules if it is a Higress plugin that has some.
struct RuledFilter<'a> {
    filter: &'a Filter,
    rules: Option<PluginRules>,
}

fn weighted_clusters(route: &Value) -> &[Value] {
    items(&route["route"]["weighted_clusters"]["clusters"])
}

fn domains(host: &Value) -> impl Iterator<Item = &str> {
    items(&host["domains"]).iter().map(text)
}

/// All virtual hosts, or the one that Envoy picks for a name: an exact domain, or else the longest wildcard.
fn hosts_for<'a>(hosts: &'a [Value], name: Option<&str>) -> Vec<&'a Value> {
    let Some(name) = name else { return hosts.iter().collect() };
    let fit = |host: &Value| {
        domains(host).filter(|domain| host_matches(domain, name)).map(|domain| (domain == name, domain.len())).max()
    };
    Vec::from_iter(hosts.iter().filter(|host| fit(host).is_some()).max_by_key(|host| fit(host)))
}

fn plugin_rules(config: &Config, filter: &Filter) -> Option<PluginRules> {
    if !config.fork.wasm_host {
        return None;
    }
    let discovered = if filter.is_discovered() { config.extension(filter.name()) } else { None };
    let rules = PluginRules::of(fields(&discovered.unwrap_or(&filter.body)["typed_config"]))?;
    Some(match filter.origin.source.resource() {
        Some(plugin) => rules.numbered_as_in(plugin),
        None => rules,
    })
}

/// The configs of a plugin that some request of the route gets.
fn acting_configs<'a>(rules: &'a PluginRules, RouteInTable { host, route, .. }: RouteInTable) -> Vec<Acting<'a>> {
    let weighted = weighted_clusters(route).iter().map(|cluster| text(&cluster["name"]));
    let clusters = Vec::from_iter(weighted.chain(route["route"]["cluster"].as_str()));
    rules.on_route(text(&route["name"]), &Vec::from_iter(domains(host)), &clusters)
}

fn on_route(RuledFilter { filter, rules }: &RuledFilter, place: RouteInTable) -> FilterOnRoute {
    let (state, set_by) = state_of(filter, place);
    let by_envoy = FilterOnRoute {
        name: filter.name().to_owned(),
        state,
        set_by,
        action: rbac_action(filter).map(str::to_owned),
        rules: Vec::new(),
        is_built_in: filter.origin.source.class() == "built-in",
    };
    let Some(rules) = rules else { return by_envoy };
    if state == State::Off {
        return by_envoy;
    }
    // A plugin is off where it has no config, and overridden where a rule takes the place of its default config (H1).
    let acting = acting_configs(rules, place);
    let state = match acting.first() {
        None => State::Off,
        Some(Acting::Rule(_)) if rules.has_default => State::Overridden,
        Some(_) => State::On,
    };
    let rules = acting.iter().map(ToString::to_string).collect();
    FilterOnRoute { state, set_by: Some(Level::MatchRules), rules, ..by_envoy }
}

fn row(port: Option<u16>, filters: &[RuledFilter], place: RouteInTable) -> Route {
    let RouteInTable { host, route, .. } = place;
    Route {
        port,
        host: domains(host).next().unwrap_or_default().to_owned(),
        domains: domains(host).map(str::to_owned).collect(),
        route: text(&route["name"]).to_owned(),
        r#match: match_text(&route["match"]),
        destination: destination_text(route),
        filters: filters.iter().map(|filter| on_route(filter, place)).collect(),
    }
}

/// The narrowest level with an entry for the filter decides whether Envoy runs it, and the narrowest with settings
/// decides how.
fn state_of(filter: &Filter, RouteInTable { table, host, route }: RouteInTable) -> (State, Option<Level>) {
    let weighted = weighted_clusters(route).iter().map(|cluster| (Level::WeightedCluster, cluster));
    let levels =
        weighted.chain([(Level::Route, route), (Level::VirtualHost, host), (Level::RouteConfiguration, table)]);
    let mut switched_on = None;
    for (level, holder) in levels {
        let Some(entry) = holder["typed_per_filter_config"].get(filter.name()) else { continue };
        let is_switch = proto::config_type(entry) == FILTER_CONFIG_TYPE;
        let settings = if is_switch { &fields(entry)["config"] } else { entry };
        if is_switch && fields(entry)["disabled"] == true && switched_on.is_none() {
            return (State::Off, Some(level));
        }
        if settings.get("@type").is_some() {
            let state = if turns_filter_off(settings) { State::Off } else { State::Overridden };
            return (state, Some(level));
        }
        switched_on = switched_on.or(Some(level));
    }
    match switched_on {
        None if filter.body["disabled"] == true => (State::Off, Some(Level::Filter)),
        level => (State::On, level),
    }
}

fn fields(any: &Value) -> &Value {
    if proto::is_typed_struct(any) { &any["value"] } else { any }
}

/// Many filters have a switch of their own among their per-route settings.
fn turns_filter_off(settings: &Value) -> bool {
    let lacks_rules = proto::config_type(settings) == RBAC_PER_ROUTE_TYPE && fields(settings).get("rbac").is_none();
    lacks_rules || fields(settings)["disabled"] == true
}

#[cfg(test)]
mod tests {
    use chainproof_planner::config::Origin;
    use chainproof_xds::proto::{any, typed_struct};
    use serde_json::json;

    use super::*;

    #[test]
    fn the_narrowest_entry_decides_a_filters_state() {
        let per_route = "envoy.extensions.filters.http.lua.v3.LuaPerRoute";
        let off = any(FILTER_CONFIG_TYPE, json!({"disabled": true}));
        let on = any(FILTER_CONFIG_TYPE, json!({"config": {}}));
        let script = any(per_route, json!({"name": "b"}));
        let own_switch = typed_struct(per_route, json!({"disabled": true}));
        let no_rules = any(RBAC_PER_ROUTE_TYPE, json!({}));
        let none = Value::Null;
        let cases = [
            (false, &none, &none, (State::On, None)),
            (true, &none, &none, (State::Off, Some(Level::Filter))),
            (true, &none, &on, (State::On, Some(Level::Route))),
            (true, &script, &none, (State::Overridden, Some(Level::VirtualHost))),
            (false, &script, &off, (State::Off, Some(Level::Route))),
            (false, &off, &none, (State::Off, Some(Level::VirtualHost))),
            (false, &off, &on, (State::On, Some(Level::Route))),
            (false, &off, &script, (State::Overridden, Some(Level::Route))),
            (false, &none, &own_switch, (State::Off, Some(Level::Route))),
            (false, &none, &no_rules, (State::Off, Some(Level::Route))),
        ];
        let holder =
            |entry: &Value| if entry.is_null() { json!({}) } else { json!({"typed_per_filter_config": {"f": entry}}) };
        for (is_disabled, on_host, on_route, expected) in cases {
            let filter = Filter::leaf(json!({"name": "f", "disabled": is_disabled}), Origin::external("a test"));
            let found =
                state_of(&filter, RouteInTable { table: &json!({}), host: &holder(on_host), route: &holder(on_route) });
            assert_eq!(found, expected, "{on_host} and {on_route}");
        }
    }
}
