//! Higress's scoped routes, as one route configuration that stock Envoy can serve.
//!
//! Higress's Envoy picks a scope by the request's host. If no route there matches, it tries the scope of each wildcard
//! that holds the host.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::proto::{items, items_mut, take, take_list, text};
use crate::view::VirtualHost;

const PER_FILTER: &str = "typed_per_filter_config";
/// The lists that a route configuration, a virtual host and a route all have, and that all apply.
const ADDED_UP: [&str; 4] =
    ["request_headers_to_add", "request_headers_to_remove", "response_headers_to_add", "response_headers_to_remove"];
/// The fields of a route configuration that count for each virtual host that has none of its own.
const DEFAULTS: [&str; 2] = ["request_mirror_policies", "metadata"];
/// The fields of a virtual host that set nothing for its routes, or that the control plane gives to every host with routes.
const NO_SETTINGS: [&str; 4] = ["name", "domains", "routes", "include_request_attempt_count"];

pub struct Scope {
    /// The host that picks it, which may be a wildcard.
    pub key: String,
    pub routes: Value,
}

pub struct Joined {
    pub routes: Value,
    /// The fields in which the scopes differ, and that now hold for more than one of them.
    pub spread: BTreeSet<String>,
}

/// The wildcards that hold a host, from the narrowest to `*`.
pub fn wider(host: &str) -> impl Iterator<Item = String> {
    let tails = host.match_indices('.').map(|(dot, _)| &host[dot..]).chain([""]);
    tails.map(|tail| format!("*{tail}")).filter(move |wildcard| wildcard != host)
}

pub fn join(name: &str, mut scopes: Vec<Scope>) -> Joined {
    let keys: HashSet<_> = scopes.iter().map(|scope| scope.key.clone()).collect();
    // A scope's host is served there. Any other is served by the first scope that has it.
    let mut taken = keys.clone();
    let mut hosts = Vec::new();
    for scope in &mut scopes {
        for mut host in scope.take_hosts() {
            let mut domains = take_list(&mut host, "domains");
            domains.retain(|domain| text(domain) == scope.key || taken.insert(text(domain).to_owned()));
            if !domains.is_empty() {
                host["domains"] = domains.into();
                hosts.push(host);
            }
        }
    }
    let mut joined = Joined { routes: json!({"name": name}), spread: BTreeSet::new() };
    joined.add_hosts(hosts, &keys);
    joined.add_settings(&scopes);
    joined
}

impl Scope {
    /// Each with what the scope sets for all of them.
    fn take_hosts(&mut self) -> Vec<Value> {
        take(&mut self.routes, "name");
        hand_down(&mut self.routes, "virtual_hosts");
        let mut hosts = take_list(&mut self.routes, "virtual_hosts");
        for field in DEFAULTS {
            let Some(default) = take(&mut self.routes, field) else { continue };
            hosts.iter_mut().filter(|host| host[field].is_null()).for_each(|host| host[field] = default.clone());
        }
        // Within a scope, `*` gets only the requests that pick that scope and that no other host takes.
        let is_served = hosts.iter().flat_map(|host| VirtualHost(host).domains()).contains(self.key.as_str());
        for host in hosts.iter_mut().filter(|_| self.key != "*") {
            if VirtualHost(host).domains().contains("*") {
                host["domains"] = if is_served { json!([]) } else { json!([self.key]) };
            }
        }
        hosts
    }
}

impl Joined {
    /// The host of each scope gets the routes of the wider scopes behind its own.
    fn add_hosts(&mut self, mut hosts: Vec<Value>, keys: &HashSet<String>) {
        let key_of =
            |host: &Value| VirtualHost(host).domains().find(|domain| keys.contains(*domain)).map(str::to_owned);
        let wildcards: HashMap<_, _> = hosts
            .iter()
            .filter_map(|host| Some((key_of(host).filter(|key| key.starts_with('*'))?, host.clone())))
            .collect();
        for host in &mut hosts {
            let Some(key) = key_of(host) else { continue };
            for wider in wider(&key).filter_map(|wildcard| wildcards.get(&wildcard)) {
                if !VirtualHost(host).routes().any(|route| route.is_catch_all()) {
                    self.fall_back(host, wider.clone());
                }
            }
        }
        self.routes["virtual_hosts"] = hosts.into();
    }

    /// A route keeps the settings of the host that it came from.
    fn fall_back(&mut self, host: &mut Value, mut wider: Value) {
        if !differing_settings(host, &wider).is_empty() {
            hand_down(host, "routes");
            hand_down(&mut wider, "routes");
            self.spread.extend(differing_settings(host, &wider));
        }
        host["routes"] = [take_list(host, "routes"), take_list(&mut wider, "routes")].concat().into();
    }

    /// What is left of the scopes has no place in a virtual host, so what one sets holds for all.
    fn add_settings(&mut self, scopes: &[Scope]) {
        for field in scopes.iter().flat_map(|scope| fields_of(&scope.routes)).unique() {
            let values = scopes.iter().map(|scope| &scope.routes[field]).collect_vec();
            if !values.iter().all_equal() {
                self.spread.insert(field.clone());
            }
            let counts = values.iter().copied().counts();
            // Of scalars, the rarest is the one that a patch has set.
            let rarest = values.iter().filter(|value| !value.is_null()).min_by_key(|value| counts[**value]);
            self.routes[field] = match rarest {
                Some(Value::Array(_)) => values.iter().flat_map(|list| items(list)).unique().cloned().collect(),
                Some(&value) => value.clone(),
                None => continue,
            };
        }
    }
}

fn fields_of(message: &Value) -> impl Iterator<Item = &String> {
    message.as_object().into_iter().flat_map(|fields| fields.keys())
}

fn differing_settings(host: &Value, wider: &Value) -> Vec<String> {
    // A host that asks for TLS does so before any route is tried.
    let is_setting = |field: &str| !NO_SETTINGS.contains(&field) && (field != "require_tls" || host[field].is_null());
    let fields = fields_of(host).chain(fields_of(wider)).filter(|field| is_setting(field));
    fields.filter(|&field| host[field] != wider[field]).cloned().collect()
}

/// Moves the filters' configs and the changes to headers from a message into each of its `parts`.
fn hand_down(holder: &mut Value, parts: &str) {
    let per_filter = take(holder, PER_FILTER).unwrap_or_default();
    let lists = ADDED_UP.map(|field| (field, take_list(holder, field)));
    for part in items_mut(holder, parts) {
        for (filter, config) in per_filter.as_object().into_iter().flatten() {
            if part[PER_FILTER][filter].is_null() {
                part[PER_FILTER][filter] = config.clone();
            }
        }
        for (field, inherited) in lists.iter().filter(|(_, inherited)| !inherited.is_empty()) {
            part[field] = [take_list(part, field), inherited.clone()].concat().into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view::RouteConfiguration;

    /// With one host, which has a route for each prefix.
    fn scope(key: &str, prefixes: &[&str]) -> Scope {
        let route = |prefix| json!({"name": format!("{key}{prefix}"), "match": {"prefix": prefix}});
        let host = json!({"domains": [key], "routes": Vec::from_iter(prefixes.iter().map(route))});
        Scope { key: key.to_owned(), routes: json!({"name": key, "virtual_hosts": [host]}) }
    }

    fn first_host(joined: &Joined) -> &Value {
        &joined.routes["virtual_hosts"][0]
    }

    #[test]
    fn a_host_falls_back_on_each_wildcard_until_a_route_takes_everything() {
        for (own, of_wildcard, expected) in [
            ("/", "/api", vec!["a.b.test/"]),
            ("/own", "/", vec!["a.b.test/own", "*.test/"]),
            ("/own", "/api", vec!["a.b.test/own", "*.test/api", "*/any"]),
        ] {
            let wildcards = [scope("*", &["/any"]), scope("*.c.test", &["/"]), scope("*.test", &[of_wildcard])];
            let joined = join("http.80", [scope("a.b.test", &[own])].into_iter().chain(wildcards).collect());
            let routes = VirtualHost(first_host(&joined)).routes().map(|route| route.name()).collect_vec();
            assert_eq!(routes, expected);
            assert!(joined.spread.is_empty());
        }
    }

    #[test]
    fn a_route_keeps_the_settings_of_its_own_scope_and_host() {
        let mut own = scope("a.test", &["/own"]);
        own.routes["virtual_hosts"][0][PER_FILTER] = json!({"auth": {"disabled": true}});
        let mut wildcard = scope("*", &["/"]);
        wildcard.routes["request_headers_to_remove"] = json!(["x-user"]);
        let joined = join("http.80", vec![own, wildcard]);
        let routes = json!([
            {"name": "a.test/own", "match": {"prefix": "/own"}, PER_FILTER: {"auth": {"disabled": true}}},
            {"name": "*/", "match": {"prefix": "/"}, "request_headers_to_remove": ["x-user"]},
        ]);
        assert_eq!(first_host(&joined), &json!({"domains": ["a.test"], "routes": routes}));
        assert!(joined.spread.is_empty());
    }

    #[test]
    fn a_setting_that_cannot_stay_with_its_scope_is_named() {
        let mut scopes = vec![scope("a.test", &["/own"]), scope("b.test", &["/"]), scope("*", &["/"])];
        for (scope, limit) in scopes.iter_mut().zip([1, 2, 1]) {
            scope.routes["max_direct_response_body_size_bytes"] = limit.into();
            scope.routes["validate_clusters"] = false.into();
        }
        scopes[0].routes["internal_only_headers"] = json!(["x-user"]);
        scopes[0].routes["virtual_hosts"][0]["rate_limits"] = json!([{}]);
        let Joined { routes, spread } = join("http.80", scopes);
        assert_eq!(
            Vec::from_iter(spread),
            ["internal_only_headers", "max_direct_response_body_size_bytes", "rate_limits"]
        );
        assert_eq!(routes["internal_only_headers"], json!(["x-user"]));
        assert_eq!(routes["max_direct_response_body_size_bytes"], 2);
        assert_eq!(routes["validate_clusters"], false);
    }

    #[test]
    fn a_host_that_every_scope_has_is_served_where_its_requests_go() {
        for (added, expected) in [
            ("c.test", vec!["a.test", "c.test", "b.test"]),
            ("*", vec!["a.test", "b.test"]),
            // Envoy rejects that, as it does the scope.
            ("b.test", vec!["a.test", "b.test", "b.test"]),
        ] {
            let mut scopes = vec![scope("a.test", &["/"]), scope("b.test", &["/"])];
            for scope in &mut scopes {
                scope.routes["virtual_hosts"].as_array_mut().unwrap().push(json!({"domains": [added]}));
            }
            let joined = join("http.80", scopes);
            let domains = RouteConfiguration(&joined.routes).virtual_hosts().flat_map(VirtualHost::domains);
            assert_eq!(domains.collect_vec(), expected, "{added}");
        }
    }
}
