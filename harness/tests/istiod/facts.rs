//! The parts of a proxy's config that decide what happens to a request, each under the name of its place.
//!
//! Listeners, chains, hosts and clusters are found by name or match, so their order does not count. That of filters and
//! routes does. Stat prefixes, access logs, tracing, metadata and the insides of TLS contexts are left out.

use std::collections::{BTreeMap, BTreeSet};

use heck::ToSnakeCase;
use serde_json::{Map, Value, json};

const HEADER_CHANGES: &[&str] =
    &["request_headers_to_add", "request_headers_to_remove", "response_headers_to_add", "response_headers_to_remove"];
const MANAGER_SETTINGS: &[&str] = &[
    "max_request_headers_kb",
    "merge_slashes",
    "normalize_path",
    "path_with_escaped_slashes_action",
    "server_header_transformation",
    "upgrade_configs",
    "use_remote_address",
    "xff_num_trusted_hops",
];
const FORWARDING: &[&str] =
    &["cluster", "host_rewrite_literal", "prefix_rewrite", "regex_rewrite", "request_mirror_policies", "timeout"];
/// The filters whose whole config is compared.
const ACCESS_FILTERS: &[&str] = &[
    "envoy.filters.http.ext_authz",
    "envoy.filters.http.jwt_authn",
    "envoy.filters.http.rbac",
    "envoy.filters.network.ext_authz",
    "envoy.filters.network.rbac",
];

/// A place has several values where a config repeats a name.
#[derive(Default)]
pub struct Facts(BTreeMap<String, Vec<Value>>);

impl Facts {
    pub fn of(config: &Value) -> Self {
        let mut facts = Self::default();
        let config = with_snake_case_keys(config);
        assert!(!items(&config["clusters"]).is_empty(), "every proxy has clusters, but not {config}");
        for listener in items(&config["listeners"]) {
            facts.add_listener(listener);
        }
        for routes in items(&config["routes"]) {
            facts.add_routes(&format!("routes {}", name(routes)), routes);
        }
        for cluster in items(&config["clusters"]) {
            facts.add(format!("cluster {}", name(cluster)), fields(cluster, &["per_connection_buffer_limit_bytes"]));
        }
        for extension in items(&config["extension_configs"]) {
            facts.add(format!("extension config {}", name(extension)), "served");
        }
        facts
    }

    /// A paragraph for each place at which these facts, which are istiod's, are not the plan's.
    pub fn differences_from(&self, planned: &Self) -> Vec<String> {
        let places: BTreeSet<_> = self.0.keys().chain(planned.0.keys()).collect();
        let differing = places.into_iter().filter(|place| self.0.get(*place) != planned.0.get(*place));
        differing
            .map(|place| format!("  {place}\n    istiod  {}\n    plan    {}", self.show(place), planned.show(place)))
            .collect()
    }

    fn show(&self, place: &str) -> String {
        match self.0.get(place) {
            Some(values) => values.iter().map(Value::to_string).collect::<Vec<_>>().join(" and "),
            None => "has no such thing".to_owned(),
        }
    }

    fn add(&mut self, place: impl Into<String>, value: impl Into<Value>) {
        self.0.entry(place.into()).or_default().push(value.into());
    }

    fn add_listener(&mut self, listener: &Value) {
        let place = format!("listener {}", name(listener));
        self.add(&place, fields(listener, &["per_connection_buffer_limit_bytes"]));
        self.add(format!("{place}, listener filters"), names(&listener["listener_filters"]));
        for chain in items(&listener["filter_chains"]) {
            let mut matcher = chain["filter_chain_match"].as_object().cloned().map_or(json!({}), Value::Object);
            matcher.sort_all_objects();
            self.add_chain(&format!("{place}, chain {} for {matcher}", name(chain)), chain);
        }
        if let Some(chain) = listener.get("default_filter_chain") {
            self.add_chain(&format!("{place}, default chain {}", name(chain)), chain);
        }
    }

    fn add_chain(&mut self, place: &str, chain: &Value) {
        self.add(place, fields(chain, &["transport_socket_connect_timeout"]));
        self.add(format!("{place}, has TLS"), chain.get("transport_socket").is_some());
        self.add_filters(&format!("{place}, network filters"), &chain["filters"]);
        for filter in items(&chain["filters"]) {
            let config = &filter["typed_config"];
            if config["@type"].as_str().is_some_and(|url| url.ends_with(".HttpConnectionManager")) {
                self.add_connection_manager(place, config);
            }
        }
    }

    fn add_connection_manager(&mut self, chain: &str, manager: &Value) {
        self.add(format!("{chain}, connection manager"), fields(manager, MANAGER_SETTINGS));
        self.add(format!("{chain}, RDS"), fields(&manager["rds"], &["route_config_name"]));
        self.add_filters(&format!("{chain}, HTTP filters"), &manager["http_filters"]);
        if let Some(routes) = manager.get("route_config") {
            self.add_routes(&format!("{chain}, inline routes"), routes);
        }
    }

    fn add_filters(&mut self, place: &str, filters: &Value) {
        self.add(place, names(filters));
        for filter in items(filters) {
            let config = &filter["typed_config"];
            if ACCESS_FILTERS.contains(&name(filter)) {
                self.add(format!("{place}, {}", name(filter)), config.clone());
            } else if name(filter) == "envoy.filters.http.router" {
                self.add(format!("{place}, router"), fields(config, &["respect_expected_rq_timeout"]));
            }
        }
    }

    fn add_routes(&mut self, place: &str, routes: &Value) {
        self.add(place, fields(routes, HEADER_CHANGES));
        for host in items(&routes["virtual_hosts"]) {
            self.add_host(&format!("{place}, host {}", name(host)), host);
        }
    }

    fn add_host(&mut self, place: &str, host: &Value) {
        let mut domains: Vec<_> = items(&host["domains"]).iter().map(|domain| domain.as_str().unwrap()).collect();
        domains.sort_unstable();
        self.add(place, fields(host, &["rate_limits", "require_tls", "typed_per_filter_config"]));
        self.add(format!("{place}, domains"), domains);
        self.add(format!("{place}, headers"), fields(host, HEADER_CHANGES));
        for (index, route) in items(&host["routes"]).iter().enumerate() {
            self.add_route(&format!("{place}, route {index}"), route);
        }
    }

    fn add_route(&mut self, place: &str, route: &Value) {
        self.add(place, fields(route, &["name", "direct_response", "redirect", "typed_per_filter_config"]));
        self.add(format!("{place}, headers"), fields(route, HEADER_CHANGES));

        let mut matcher = route["match"].as_object().cloned().unwrap_or_default();
        // Envoy's default, which istiod spells out on some routes only.
        matcher.entry("case_sensitive").or_insert(true.into());
        self.add(format!("{place}, match"), matcher);

        let action = &route["route"];
        self.add(format!("{place}, action"), fields(action, FORWARDING));
        for destination in items(&action["weighted_clusters"]["clusters"]) {
            self.add(format!("{place}, split"), fields(destination, &["name", "weight"]));
        }
    }
}

/// Those of the named fields that are set. Proto3 JSON may leave out `false` and an empty list, or write them.
fn fields(object: &Value, wanted: &[&str]) -> Map<String, Value> {
    let is_set = |value: &Value| match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(list) => !list.is_empty(),
        Value::Object(map) => !map.is_empty(),
        _ => true,
    };
    wanted.iter().filter(|key| is_set(&object[**key])).map(|key| (key.to_string(), object[*key].clone())).collect()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn name(object: &Value) -> &str {
    object["name"].as_str().unwrap_or_default()
}

fn names(list: &Value) -> Vec<&str> {
    items(list).iter().map(name).collect()
}

/// Proto3 JSON allows both spellings of a field. The recordings have `filterChains`, and a plan has `filter_chains`.
fn with_snake_case_keys(value: &Value) -> Value {
    let respell = |key: &str| {
        let is_camel_case = key.starts_with(|first: char| first.is_ascii_lowercase())
            && key.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && key.bytes().any(|byte| byte.is_ascii_uppercase());
        if is_camel_case { key.to_snake_case() } else { key.to_owned() }
    };
    match value {
        Value::Object(map) => map.iter().map(|(key, item)| (respell(key), with_snake_case_keys(item))).collect(),
        Value::Array(list) => list.iter().map(with_snake_case_keys).collect(),
        _ => value.clone(),
    }
}
