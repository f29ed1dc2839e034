//! Route configurations, with each filter's per-route config carried over to what runs in its place.

use chainproof_planner::config::Filter;
use chainproof_xds::proto::{self, any, object, take, text};
use serde_json::{Map, Value, json};

use super::protocol::SERVICES_CLUSTER;
use super::substitutes::{confine, obstacle};
use super::{Entry, Instrumenter, splits};

const SWITCH_TYPE: &str = "envoy.config.route.v3.FilterConfig";

/// A per-route config that only turns a filter off, or on. Envoy ignores an optional config that no filter knows.
fn switch(is_disabled: bool) -> Value {
    let nothing = any(chainproof_resources::names::STRING_VALUE_TYPE, json!({"value": ""}));
    any(
        SWITCH_TYPE,
        if is_disabled { json!({"disabled": true}) } else { json!({"is_optional": true, "config": nothing}) },
    )
}

impl Instrumenter<'_> {
    /// The connection manager's field for its routes, and the value.
    pub(super) fn routes_for(&mut self, manager: &Filter) -> (&'static str, Value) {
        let filled = || json!({"virtual_hosts": [{"name": "filled", "domains": ["*"], "routes": [{"match": {"prefix": "/"}, "route": {"cluster": SERVICES_CLUSTER}}]}]});
        let name = manager.config()["rds"]["route_config_name"].as_str().map(|name| self.rig.suffixed(name));
        let is_served = name.as_ref().is_some_and(|name| self.out.routes.iter().any(|routes| routes["name"] == *name));
        if !is_served {
            let mut routes = self.config.routes_of(manager).cloned().unwrap_or_else(filled);
            self.adapt(&mut routes, manager);
            let Some(name) = &name else { return ("route_config", routes) };
            routes["name"] = name.as_str().into();
            self.out.routes.push(routes);
        }
        ("rds", object([("config_source", super::ads_source()), ("route_config_name", name.into())]))
    }

    fn adapt(&mut self, routes: &mut Value, manager: &Filter) {
        routes["validate_clusters"] = false.into();
        ["vhds", "cluster_specifier_plugins"].into_iter().for_each(|field| drop(take(routes, field)));
        proto::walk_mut(routes, &mut |message| {
            if let Some(Value::Object(configs)) = message.get_mut("typed_per_filter_config") {
                *configs = self.per_filter(std::mem::take(configs), manager);
            }
            if let Some(split) = message.get("route").and_then(splits::describe)
                && matches!(self.rig.entry, Entry::Pooled { .. })
            {
                let metadata = json!({"filter_metadata": {"chainproof": {"split": self.mark(&split)}}});
                json_patch::merge(&mut message["metadata"], &metadata);
            }
            let picks_by_plugin =
                ["cluster_specifier_plugin", "inline_cluster_specifier_plugin"].map(|field| take(message, field));
            if picks_by_plugin.iter().any(Option::is_some) {
                message["cluster"] = SERVICES_CLUSTER.into();
            }
            // A copy of the request would pass for the request itself at the upstream.
            take(message, "request_mirror_policies");
            for field in ["body", "retry_policy", "typed_filter_metadata"] {
                if message.get(field).is_some_and(|value| obstacle(value).is_some()) {
                    take(message, field);
                }
            }
        });
        self.rig.tame(routes);
        proto::wrap_opaque(routes);
    }

    fn per_filter(&mut self, configs: Map<String, Value>, manager: &Filter) -> Map<String, Value> {
        let mut adapted = Map::new();
        for (name, config) in configs {
            let filter = manager.http.iter().find(|filter| filter.name() == name);
            let Some((filter, fate)) = filter.zip(self.fates.get(&name).cloned()) else { continue };
            let mut config = proto::unwrap_typed_struct(&config).unwrap_or(config);
            // `disabled` is also how the filters that have a switch of their own spell it.
            let inner =
                if text(&config["@type"]).ends_with(SWITCH_TYPE) { &config["config"] } else { &config["value"] };
            let is_disabled = config["disabled"] == true || inner["disabled"] == true;
            confine(&mut config);
            if fate.is_real && super::user_code::is_lua(proto::config_type(config.get("config").unwrap_or(&config))) {
                self.tag_scripts(&mut config, filter);
            }
            adapted.extend(fate.probes.iter().map(|probe| (probe.clone(), switch(is_disabled))));
            adapted.insert(
                fate.name.clone(),
                if fate.is_real && obstacle(&config).is_none() { config } else { switch(is_disabled) },
            );
        }
        adapted
    }
}
