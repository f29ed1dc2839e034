//! Users' own Wasm modules, and what they need around them on stock Envoy.

use std::fmt;

use chainproof_resources::names::*;
use chainproof_xds::proto::{self, any, take, text};
use itertools::join;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::filters::own_filter;
use super::substitutes::{Marking, Substitute};
use super::tracers::{self, Behaviour};
use super::{Instrumenter, OWN};

const KEEP_ROUTE: &str = include_str!("../../tracers/lua/keep_route.lua");
const V8: &str = "envoy.wasm.runtime.v8";

/// A module that is at hand.
#[derive(Default)]
pub struct Module {
    /// Where Envoy finds it, as a DataSource.
    pub code: Value,
    pub size: usize,
    /// The names of the functions that it imports.
    pub imports: Vec<String>,
    /// Whether it was built with one of Higress's SDKs.
    pub has_higress_marker: bool,
    /// How its bytes differ from the user's.
    pub changes: Vec<Change>,
}

/// One thing that is done so that stock Envoy runs a module as Higress's does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "change", content = "import", rename_all = "kebab-case")]
pub enum Change {
    /// The ABI marker is renamed, and the plugin gets the body while it holds the headers back.
    Marker,
    /// It gets `route_name` and `cluster_name`, and can keep the route.
    Properties,
    IdleImport(String),
    FailingImport(String),
}

/// A real module that runs with changes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Adapted {
    pub name: String,
    pub changes: Vec<Change>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Marker => f.write_str("ABI 0.2.100 runs as 0.2.1, with the body let through behind held headers"),
            Self::Properties => f.write_str("route_name, cluster_name and clear_route_cache are provided"),
            Self::IdleImport(name) => write!(f, "{name} does nothing"),
            Self::FailingImport(name) => write!(f, "{name} always fails"),
        }
    }
}

impl fmt::Display for Adapted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} is the real module, adapted to stock Envoy: {}", short(&self.name), join(&self.changes, "; "))
    }
}

impl Module {
    /// A cluster that no request goes to, with a VM of this module. Envoy may call none of the module's hooks there, so
    /// it needs no config.
    pub fn holder(&self, number: usize) -> Value {
        let name = format!("{OWN}module.{number}");
        let allowed: Map<_, _> = self.imports.iter().map(|import| (import.clone(), json!({}))).collect();
        let plugin = json!({
            "name": name, "failure_policy": "FAIL_OPEN", "capability_restriction_config": {"allowed_capabilities": allowed},
            "vm_config": {"vm_id": name, "runtime": V8, "code": {"local": self.code}},
        });
        let filter = own_filter("module", any(WASM_TYPE, json!({"config": plugin})));
        json!({"name": name, "typed_extension_protocol_options": with_upstream_filter(filter)})
    }
}

/// A cluster's protocol options for HTTP/1.1 through one filter.
pub(super) fn with_upstream_filter(filter: Value) -> Value {
    let codec = own_filter("codec", any("envoy.extensions.filters.http.upstream_codec.v3.UpstreamCodec", json!({})));
    let message = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
    let options = json!({"explicit_http_config": {"http_protocol_options": {}}, "http_filters": [filter, codec]});
    json!({message: any(message, options)})
}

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
        if !changes.is_empty() && self.out.adapted.iter().all(|adapted| adapted.name != name) {
            self.out.adapted.push(Adapted { name: name.to_owned(), changes });
        }
        let vm = &mut config["config"]["vm_config"];
        vm["code"] = json!({"local": code});
        vm["runtime"] = V8.into();
        vm["vm_id"] = self.rig.suffixed(text(&vm["vm_id"])).into();
        vm.get_mut("environment_variables").and_then(|variables| take(variables, "host_env_keys"));
        proto::wrap_opaque(&mut config);
        Substitute {
            config,
            marking: if layer == Layer::Http { Marking::WasmProbe } else { Marking::Probe },
            stand_in: None,
        }
    }

    /// A filter's body, and for a real module on Higress the filters that give it the fork's properties.
    pub(super) fn hosted(&self, name: &str, body: Value) -> Vec<Value> {
        if !self.out.adapted.iter().any(|adapted| adapted.name == name && adapted.changes.contains(&Change::Properties))
        {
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
            // Nothing is served, and the filter is built as ever for a listener that still has its last good config.
            let reason = "its download failed, so the agent refuses the whole ECDS update (W6)".to_owned();
            return Substitute {
                stand_in: Some(("withheld plugin", reason)),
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
        Substitute { config, marking: Marking::Probe, stand_in: Some((runs_as, "its download failed (W6)".to_owned())) }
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
