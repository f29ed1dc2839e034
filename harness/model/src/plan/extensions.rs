//! Plugin filters, and what ECDS answers for them and for patched-in filters (W1 to W8, P20, P21).

use std::collections::BTreeSet;
use std::sync::Arc;

use chainproof_xds::proto::{any, compact, object, type_url};
use serde_json::{Value, json};

use super::Planner;
use super::builtin::ads;
use super::ledger::{Clause, Miss};
use crate::config::{Config, Filter, Origin, Role};
use crate::manifest::{ApplyTo, FailStrategy, Operation, Plugin, PluginCode, Wasm};
use crate::names::*;

const COMPOSITE_TYPE: &str = "envoy.extensions.filters.http.composite.v3.Composite";

/// The Wasm and RBAC types of a layer.
fn types(layer: Layer) -> [&'static str; 2] {
    if layer == Layer::Network { [NETWORK_WASM_TYPE, NETWORK_RBAC_TYPE] } else { [WASM_TYPE, RBAC_TYPE] }
}

impl Planner<'_> {
    /// W3 and W7.
    pub(super) fn plugin_filter(&self, plugin: &Arc<Plugin>, origin: Origin) -> Filter {
        let wasm = match &plugin.code {
            PluginCode::Wasm(wasm) => wasm,
            PluginCode::Lua(code) => {
                return Filter::new(
                    &plugin.filter_name,
                    any(LUA_TYPE, json!({"default_source_code": {"inline_string": code}})),
                    origin,
                );
            }
        };
        self.plugins.borrow_mut().entry(plugin.filter_name.clone()).or_insert_with(|| plugin.clone());
        let mut urls = types(plugin.layer).map(type_url).to_vec();
        let mut discovery = object([("config_source", ads())]);
        if self.dialect().fail_open_default_config
            && wasm.fail_strategy == FailStrategy::Open
            && plugin.layer == Layer::Http
        {
            discovery["default_config"] = any(COMPOSITE_TYPE, json!({}));
            urls.push(type_url(COMPOSITE_TYPE));
        }
        discovery["type_urls"] = urls.into();
        Filter::leaf(object([("name", plugin.filter_name.as_str().into()), ("config_discovery", discovery)]), origin)
    }

    /// The answers to the names that the listeners ask for.
    pub(super) fn extensions(&self, config: &Config) -> Vec<Value> {
        for patch in self.patches_to(ApplyTo::Bootstrap) {
            patch.miss(Miss::new(
                Clause::NoOp,
                format!("{} does not read BOOTSTRAP patches (P21)", self.dialect().name),
            ));
        }
        let requested: BTreeSet<_> =
            config.filters_of_every_layer().filter(|filter| filter.is_discovered()).map(Filter::name).collect();
        let mut unanswered = requested.clone();
        let mut answers = Vec::new();
        for patch in self.patches_to(ApplyTo::ExtensionConfig) {
            let name = patch.value_name();
            if patch.operation != Operation::Add {
                patch.miss(Miss::new(
                    Clause::NoOp,
                    format!("{} is not an operation of EXTENSION_CONFIG (P20)", patch.operation),
                ));
            } else if !requested.contains(name) {
                // The filter that asks for it is often in another file.
                patch.miss(Miss::new(Clause::Unrequested, name).among(&requested).certain_if(false));
            } else {
                patch.hit(format_args!("ECDS resource {name}"));
                answers.extend(unanswered.remove(name).then(|| patch.value.clone()));
            }
        }
        let serves_services = self.dialect().waypoint_foreign_plugins && self.proxy.role == Role::Waypoint;
        for (name, plugin) in self.plugins.borrow().iter().filter(|(name, _)| unanswered.contains(name.as_str())) {
            let is_served =
                serves_services || [&self.proxy.namespace, &self.mesh.root_namespace].contains(&&plugin.meta.namespace);
            if let (PluginCode::Wasm(wasm), true) = (&plugin.code, is_served) {
                let config = any(types(plugin.layer)[0], object([("config", self.plugin_config(plugin, wasm))]));
                answers.push(object([("name", name.as_str().into()), ("typed_config", config)]));
            }
        }
        answers
    }

    /// W4 and W5.
    fn plugin_config(&self, plugin: &Plugin, wasm: &Wasm) -> Value {
        let url = wasm.full_url();
        let code = match url.strip_prefix("file://") {
            Some(path) => json!({"local": {"filename": path}}),
            None => {
                json!({"remote": compact(json!({"http_uri": {"uri": url, "cluster": "_", "timeout": "30s"}, "sha256": wasm.sha256}))})
            }
        };
        let mut vm = object([("runtime", "envoy.wasm.runtime.v8".into()), ("code", code)]);
        let variables: serde_json::Map<_, _> =
            wasm.inline_env().map(|variable| (variable.name.clone(), variable.value.as_str().into())).collect();
        if !variables.is_empty() {
            vm["environment_variables"] = json!({"key_values": variables});
        }
        let mut config = compact(
            json!({"name": format!("{}.{}", plugin.meta.namespace, plugin.sort_name), "root_id": wasm.plugin_name}),
        );
        config["vm_config"] = vm;
        if let Some(settings) = &wasm.plugin_config {
            let mut settings = Value::Object(settings.clone());
            settings.sort_all_objects();
            config["configuration"] = any(STRING_VALUE_TYPE, json!({"value": settings.to_string()}));
        }
        let minor = self.proxy.version.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
        let is_old = self.dialect().boolean_fail_open_for_old_proxies && minor.is_some_and(|minor| minor < 25);
        match wasm.fail_strategy {
            FailStrategy::Open if is_old => config["fail_open"] = true.into(),
            _ if is_old => {}
            FailStrategy::Close => config["failure_policy"] = "FAIL_CLOSED".into(),
            FailStrategy::Open => config["failure_policy"] = "FAIL_OPEN".into(),
            FailStrategy::Reload => config["failure_policy"] = "FAIL_RELOAD".into(),
        }
        config
    }
}
