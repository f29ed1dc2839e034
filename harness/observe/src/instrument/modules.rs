//! Filters that run a Wasm module of the user's, and what they need around them on stock Envoy.

use chainproof_resources::names::*;
use chainproof_xds::proto::{self, any, take, text};
use serde_json::{Value, json};

use super::own::{V8, own_filter};
use super::substitutes::{Marking, Replacement, Substitute};
use super::{Adapted, Behaviour, Change, Instrumenter, tracers};

const KEEP_ROUTE: &str = include_str!("../../tracers/lua/keep_route.lua");

impl Instrumenter<'_> {
    pub(super) fn wasm_module(&mut self, layer: Layer, name: &str, mut config: Value) -> Substitute {
        let code = &config["config"]["vm_config"]["code"]["local"];
        let is_inline = code.get("inline_bytes").is_some() && config["config"]["name"] != tracers::TRACER_NAME;
        let module = self.setup.modules.get(name);
        let code = match module {
            Some(module) => module.code.clone(),
            None if is_inline => code.clone(),
            None => return self.tracer(layer, name, &Behaviour::default(), &config, "its module is not at hand"),
        };
        let mut changes = module.map(|module| module.changes.clone()).unwrap_or_default();
        if changes.contains(&Change::Marker) {
            config["config"]["allow_on_headers_stop_iteration"] = true.into();
        }
        if self.config.fork.wasm_host && layer == Layer::Http {
            changes.push(Change::Properties);
            changes.sort();
        }
        self.out.note_adapted(Adapted { name: name.to_owned(), changes });
        let vm = &mut config["config"]["vm_config"];
        vm["code"] = json!({"local": code});
        vm["runtime"] = V8.into();
        vm["vm_id"] = self.rig.suffixed(text(&vm["vm_id"])).into();
        if let Some(variables) = vm.get_mut("environment_variables") {
            take(variables, "host_env_keys");
        }
        proto::wrap_opaque(&mut config);
        Substitute {
            config,
            marking: if layer == Layer::Http { Marking::WasmProbe } else { Marking::Probe },
            stand_in: None,
        }
    }

    /// A filter's body, and for a real module on Higress the filters that give it the fork's properties.
    pub(super) fn hosted(&self, name: &str, body: Value) -> Vec<Value> {
        let needs_properties =
            |adapted: &Adapted| adapted.name == name && adapted.changes.contains(&Change::Properties);
        if !self.out.adapted.iter().any(needs_properties) {
            return vec![body];
        }
        let script = |is_behind: bool| {
            let source = format!("local is_behind = {is_behind}\n{KEEP_ROUTE}");
            any(LUA_TYPE, json!({"default_source_code": {"inline_string": source}, "clear_route_cache": false}))
        };
        let properties = tracers::wasm(Layer::Http, "properties=\n".to_owned(), &self.rig.wasm_tracer, None);
        vec![
            own_filter(&format!("note-route.{name}"), script(false)),
            own_filter(&format!("properties.{name}"), properties),
            body,
            own_filter(&format!("keep-route.{name}"), script(true)),
        ]
    }

    /// What runs in the place of a plugin whose module cannot be downloaded (W6).
    pub(super) fn after_failed_download(&mut self, layer: Layer, name: &str, original: Value) -> Substitute {
        if self.config.fork.refuses_failed_download {
            // No ECDS config is served. The filter is still built, for a listener that keeps its last good config.
            let reason = "its download failed, so the agent refuses the whole ECDS update (W6)".to_owned();
            return Substitute {
                stand_in: Replacement::by("withheld plugin", reason),
                ..self.wasm_module(layer, name, original)
            };
        }
        let is_open = original["config"]["failure_policy"] == "FAIL_OPEN" || original["config"]["fail_open"] == true;
        let mut fields = if is_open { json!({}) } else { json!({"rules": {}}) };
        if layer == Layer::Network {
            fields["stat_prefix"] = "wasm-default".into();
        }
        let config = any(if layer == Layer::Network { NETWORK_RBAC_TYPE } else { RBAC_TYPE }, fields);
        let runs_as = if is_open { "allow-all rbac" } else { "deny-all rbac" };
        Substitute {
            config,
            marking: Marking::Probe,
            stand_in: Replacement::by(runs_as, "its download failed (W6)".to_owned()),
        }
    }

    /// Whether the ECDS resource of a filter does not reach Envoy.
    pub(super) fn is_withheld(&self, name: &str) -> bool {
        let fails = |(name, behaviour): (&String, &Behaviour)| {
            behaviour.download.is_some() && self.config.extension(name).is_some()
        };
        let is_update_refused = self.config.fork.refuses_failed_download && self.setup.stand_ins.iter().any(fails);
        is_update_refused || self.setup.withheld.contains(name)
    }
}
