//! Route configurations, with each filter's per-route config carried over to what runs in its place.

use chainproof_planner::config::Filter;
use chainproof_resources::names::STRING_VALUE_TYPE;
use chainproof_xds::proto::{self, any, object, take, text};
use serde_json::{Map, Value, json};

use super::own::ads_source;
use super::protocol::SERVICES_CLUSTER;
use super::sanitize::obstacle;
use super::{Instrumenter, delays, draws, reports, splits, user_code};

pub(super) const SWITCH_TYPE: &str = "envoy.config.route.v3.FilterConfig";

/// A per-route config that only turns a filter off, or on. Envoy ignores an optional config that no filter knows.
fn switch(is_disabled: bool) -> Value {
    let nothing = any(STRING_VALUE_TYPE, json!({"value": ""}));
    any(
        SWITCH_TYPE,
        if is_disabled { json!({"disabled": true}) } else { json!({"is_optional": true, "config": nothing}) },
    )
}

/// For a connection manager whose routes the config lacks.
fn catch_all_routes() -> Value {
    let route = json!({"match": {"prefix": "/"}, "route": {"cluster": SERVICES_CLUSTER}});
    json!({"virtual_hosts": [{"name": "filled", "domains": ["*"], "routes": [route]}]})
}

impl Instrumenter<'_> {
    /// Gives the served `config` of a connection manager its routes: inline or by RDS, as `manager` has them.
    pub(super) fn add_routes(&mut self, config: &mut Value, manager: &Filter) {
        let Some(name) = manager.config()["rds"]["route_config_name"].as_str() else {
            config["route_config"] = self.routes_of(manager);
            return;
        };
        let name = self.rig.suffixed(name);
        if self.out.routes.iter().all(|routes| routes["name"] != name) {
            let mut routes = self.routes_of(manager);
            routes["name"] = name.as_str().into();
            self.out.routes.push(routes);
        }
        config["rds"] = object([("config_source", ads_source()), ("route_config_name", name.into())]);
    }

    fn routes_of(&mut self, manager: &Filter) -> Value {
        let mut routes = self.config.routes_of(manager).cloned().unwrap_or_else(catch_all_routes);
        self.adapt(&mut routes, manager);
        routes
    }

    fn adapt(&mut self, routes: &mut Value, manager: &Filter) {
        routes["validate_clusters"] = false.into();
        self.fold_golang_configs(routes, manager);
        if self.setup.hop.is_some() {
            // The next hop's report must not pass for this one's.
            let own = proto::take_list(routes, "response_headers_to_remove");
            routes["response_headers_to_remove"] =
                own.into_iter().chain(reports::header_names().map(Value::from)).collect();
        }
        self.move_fallbacks(routes, manager);
        take(routes, "vhds");
        take(routes, "cluster_specifier_plugins");
        proto::walk_mut(routes, &mut |message| {
            if let Some(Value::Object(configs)) = message.get_mut("typed_per_filter_config") {
                *configs = self.per_filter(std::mem::take(configs), manager);
            }
            if let Some(split) = message.get("route").and_then(splits::describe)
                && self.rig.is_pooled()
            {
                let metadata = json!({"filter_metadata": {"chainproof": {"split": self.mark(&split)}}});
                json_patch::merge(&mut message["metadata"], &metadata);
            }
            let picks_by_plugin =
                ["cluster_specifier_plugin", "inline_cluster_specifier_plugin"].map(|field| take(message, field));
            if picks_by_plugin.iter().any(Option::is_some) {
                message["cluster"] = SERVICES_CLUSTER.into();
            }
            if self.setup.extras.draws {
                draws::admit(message);
            }
            self.mirrors(message);
            for field in ["body", "retry_policy", "typed_filter_metadata"] {
                if message.get(field).is_some_and(|value| obstacle(value).is_some()) {
                    take(message, field);
                }
            }
        });
        self.rig.adjust(routes);
        proto::wrap_opaque(routes);
    }

    fn per_filter(&mut self, configs: Map<String, Value>, manager: &Filter) -> Map<String, Value> {
        let mut adapted = Map::new();
        for (name, config) in configs {
            let filter = manager.http.iter().find(|filter| filter.name() == name);
            let Some((filter, served)) = filter.zip(self.http_filters.get(&name).cloned()) else { continue };
            let mut config = proto::unwrap_typed_struct(&config).unwrap_or(config);
            // Filters with a switch of their own also call it `disabled`.
            let inner =
                if text(&config["@type"]).ends_with(SWITCH_TYPE) { &config["config"] } else { &config["value"] };
            let is_disabled = config["disabled"] == true || inner["disabled"] == true;
            self.confine(&mut config);
            if self.setup.hop.is_some() {
                delays::shorten(&mut config);
            }
            if served.is_real && user_code::is_lua(proto::config_type(config.get("config").unwrap_or(&config))) {
                self.tag_scripts(&mut config, filter);
            }
            adapted.extend(served.probes.iter().map(|probe| (probe.clone(), switch(is_disabled))));
            let can_run = obstacle(&config).is_none() || self.is_for_own_golang_filter(&config);
            adapted.insert(served.name.clone(), if served.is_real && can_run { config } else { switch(is_disabled) });
        }
        adapted
    }
}
