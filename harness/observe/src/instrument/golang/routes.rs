//! The per-route configs of real Golang filters (H33).

use chainproof_planner::config::Filter;
use chainproof_text::sha256;
use chainproof_xds::proto;
use serde_json::Value;

use super::config::{GolangConfig, PER_ROUTE_TYPE, encoded};
use super::{Instrumenter, Settings};
use crate::instrument::routes::SWITCH_TYPE;
use crate::instrument::{Adapted, Change};

const HOST_PER_ROUTE_TYPE: &str = "envoy.extensions.filters.http.dynamic_modules.v3.DynamicModuleFilterPerRoute";
const CONFIGS: &str = "typed_per_filter_config";

/// A filter's entry among the per-route configs, without the switch that may be around it.
fn without_switch(entry: &mut Value) -> Option<&mut Value> {
    if proto::packed_type(entry) == SWITCH_TYPE { entry.get_mut("config") } else { Some(entry) }
}

fn changes_response_headers(routes: &Value) -> bool {
    proto::find_within(routes, &|part| part.get("response_headers_to_add").or(part.get("response_headers_to_remove")))
        .is_some()
}

/// Gives one hosted filter the configs of its routes.
struct Folding<'a> {
    name: &'a str,
    /// Tells these routes from all others.
    fingerprint: &'a str,
    count: usize,
    /// Why a config is left out.
    faults: Vec<String>,
}

impl Folding<'_> {
    /// Rewrites the filter's config in this part of the routes, and in each part below, so that it lists those above.
    fn fold(&mut self, part: &mut Value, above: &Settings) {
        let entry = part.get_mut(CONFIGS).and_then(|configs| configs.get_mut(self.name)).and_then(without_switch);
        let settings = entry.and_then(|entry| self.rewrite(entry, above));
        let settings = settings.as_ref().unwrap_or(above);
        for list in ["/virtual_hosts", "/routes", "/route/weighted_clusters/clusters"] {
            for below in part.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
                self.fold(below, settings);
            }
        }
    }

    fn rewrite(&mut self, entry: &mut Value, above: &Settings) -> Option<Settings> {
        let plugins = GolangConfig::of_type(entry, PER_ROUTE_TYPE)?.field("plugins_config");
        let mut settings = above.clone();
        // Envoy ignores `disabled` here, and has Go parse an empty config.
        match plugins.get(&above.plugin_name).map(|plugin| encoded(&plugin["config"])) {
            Some(Ok(config)) => {
                self.count += 1;
                settings.configs.push(config);
                settings.config_keys.push(format!("{} {} {}", self.fingerprint, above.mark, self.count));
            }
            Some(Err(error)) => self.faults.push(format!("it is {error}")),
            None => {}
        }
        *entry = settings.packed(HOST_PER_ROUTE_TYPE);
        Some(settings)
    }
}

impl Instrumenter<'_> {
    /// Golang filters merge the configs of all levels, and Envoy gives a module only the most specific one.
    pub(in crate::instrument) fn fold_golang_configs(&mut self, routes: &mut Value, manager: &Filter) {
        for filter in &manager.http {
            let name = filter.name();
            let Some(settings) = self.hosted_golang.get(name) else { continue };
            let fingerprint = &sha256(routes.to_string());
            let mut folding = Folding { name, fingerprint, count: 0, faults: Vec::new() };
            folding.fold(routes, &Settings { configs: Vec::new(), ..settings.clone() });
            if settings.can_inject && changes_response_headers(routes) {
                self.out.note_adapted(Adapted { name: name.to_owned(), changes: vec![Change::BareReplies] });
            }
            for fault in folding.faults {
                self.out.leave_out(&format!("a route's config of {name}"), &fault);
            }
        }
    }

    /// Whether it is a per-route config of the Golang filter, and Envoy has that filter itself.
    pub(in crate::instrument) fn is_for_own_golang_filter(&self, entry: &Value) -> bool {
        let is_golang = |config| proto::config_type(config) == PER_ROUTE_TYPE;
        (is_golang(entry) || is_golang(&entry["config"])) && self.has_own_golang_filter()
    }
}
