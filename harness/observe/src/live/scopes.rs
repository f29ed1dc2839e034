//! A real proxy's scoped routes. Stock Envoy cannot pick a scope by port and host, so each port's are joined.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use chainproof_planner::config::Config;
use chainproof_xds::proto::{items, take, text};
use chainproof_xds::scopes::{self, Joined, Scope};
use serde_json::{Value, json};

use super::note::Note;

pub(super) const SCOPE: &str = "envoy.config.route.v3.ScopedRouteConfiguration";

/// The host that picks a scope on this port. `None` if the scope is for another port.
fn host_of(scope: &Value, port: u16) -> Option<&str> {
    match items(&scope["key"]["fragments"]) {
        [host] => Some(text(&host["string_key"])),
        [own_port, host] if text(&own_port["string_key"]).parse() == Ok(port) => Some(text(&host["string_key"])),
        _ => None,
    }
}

/// Higress's two extractors are no fields of stock Envoy, so they are read as empty fragments.
fn is_keyed_by_host(scoped: &Value) -> bool {
    let fragments = items(&scoped["scope_key_builder"]["fragments"]);
    matches!(fragments.len(), 1 | 2) && fragments.iter().all(|fragment| fragment["header_value_extractor"].is_null())
}

/// `None` if the source lacks the scopes of this port, or the routes of one.
fn join(name: &str, scopes: &[Value], port: u16, routes: &HashMap<&str, &Value>) -> Option<Joined> {
    let mut of_port = Vec::new();
    for (key, scope) in scopes.iter().filter_map(|scope| Some((host_of(scope, port)?, scope))) {
        let named = routes.get(text(&scope["route_configuration_name"])).copied();
        of_port.push(Scope { key: key.to_owned(), routes: scope.get("route_configuration").or(named)?.clone() });
    }
    (!of_port.is_empty()).then(|| scopes::join(name, of_port))
}

/// Gives each connection manager that has scoped routes plain RDS in their place.
pub(super) fn flatten(config: &mut Config, discovered: &[Value]) -> Vec<Note> {
    let by_name: HashMap<_, _> = config.routes.iter().map(|routes| (text(&routes["name"]), routes)).collect();
    let mut joined = BTreeMap::new();
    let mut notes = BTreeMap::new();
    for listener in &mut config.listeners {
        let port = listener.port().unwrap_or_default();
        for filter in listener.chains.iter_mut().flat_map(|chain| &mut chain.filters) {
            let Some(manager) = filter.body.get_mut("typed_config") else { continue };
            let Some(scoped) = take(manager, "scoped_routes") else { continue };
            let name = format!("http.{port}");
            manager["rds"] = json!({"config_source": {"ads": {}}, "route_config_name": name});
            if !is_keyed_by_host(&scoped) {
                notes.insert(scoped["name"].to_string(), Note::UnknownScopeKey(text(&scoped["name"]).to_owned()));
                continue;
            }
            let inline = scoped.pointer("/scoped_route_configurations_list/scoped_route_configurations");
            let scopes = inline.map_or(discovered, items);
            joined.entry(name).or_insert_with_key(|name| join(name, scopes, port, &by_name));
        }
    }
    let replaced: HashSet<_> = discovered.iter().map(|scope| text(&scope["route_configuration_name"])).collect();
    config.routes.retain(|routes| !replaced.contains(text(&routes["name"])));
    let mut spread = BTreeSet::new();
    for joined in joined.into_values().flatten() {
        config.routes.push(joined.routes);
        spread.extend(joined.spread);
    }
    notes.into_values().chain(spread.into_iter().map(Note::SharedByScopes)).collect()
}

#[cfg(test)]
mod tests {
    use chainproof_planner::config::{Listener, Origin};
    use chainproof_resources::names::HCM_TYPE;
    use chainproof_xds::proto::any;

    use super::*;

    fn scope(key: &[&str], routes: &str) -> Value {
        let fragments: Vec<_> = key.iter().map(|part| json!({"string_key": part})).collect();
        json!({"key": {"fragments": fragments}, "route_configuration_name": routes})
    }

    fn config(fragments: Value) -> Config {
        let scoped = json!({"scoped_routes": {"name": "scopes", "scope_key_builder": {"fragments": fragments}}});
        let chain = json!({"filters": [{"typed_config": any(HCM_TYPE, scoped)}]});
        let listener = json!({"address": {"socket_address": {"port_value": 80}}, "filter_chains": [chain]});
        let routes = vec![
            json!({"name": "a", "virtual_hosts": [{"domains": ["*"]}], "request_headers_to_remove": ["x-a"]}),
            json!({"name": "b", "virtual_hosts": [{"domains": ["b.test"]}]}),
            json!({"name": "c", "virtual_hosts": [{"domains": ["c.test"]}]}),
        ];
        Config {
            listeners: vec![Listener::from_json(listener, &Origin::external("a test"))],
            routes,
            ..Config::default()
        }
    }

    #[test]
    fn a_port_gets_its_own_scopes_and_what_one_sets_stays_with_its_hosts() {
        let mut config = config(json!([{}, {}]));
        let scopes = [scope(&["80", "a.test"], "a"), scope(&["80", "b.test"], "b"), scope(&["443", "c.test"], "c")];
        assert!(flatten(&mut config, &scopes).is_empty());
        let hosts = json!([{"domains": ["a.test"], "request_headers_to_remove": ["x-a"]}, {"domains": ["b.test"]}]);
        let manager = config.listeners[0].chains[0].manager().unwrap();
        assert_eq!(config.routes_of(manager), Some(&json!({"name": "http.80", "virtual_hosts": hosts})));
    }

    #[test]
    fn scopes_that_a_header_picks_are_reported() {
        let mut config = config(json!([{"header_value_extractor": {"name": "x-tenant"}}]));
        let notes = flatten(&mut config, &[scope(&["a.test"], "a")]);
        assert!(matches!(&notes[..], [Note::UnknownScopeKey(name)] if name == "scopes"));
        assert_eq!(config.routes_of(config.listeners[0].chains[0].manager().unwrap()), None);
    }
}
