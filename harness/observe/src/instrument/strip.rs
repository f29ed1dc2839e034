//! Takes the harness's own additions out of a config that came back from `serve` or from one of its Envoys.

use chainproof_planner::config::{Config, Filter};
use chainproof_resources::names::{GOLANG_TYPE, LUA_TYPE, NETWORK_WASM_TYPE, WASM_TYPE};
use chainproof_xds::proto::{self, any, text};
use serde_json::{Value, json};

use super::listeners::ORIGINAL;
use super::own::OWN;
use super::protocol::REQUEST_TRACE;
use super::tracers::{MUTATION_TYPE, NATIVE_TYPE, TRACER_NAME};

pub fn strip(config: &mut Config) {
    for listener in &mut config.listeners {
        if let Some(original) = listener.body["metadata"]["filter_metadata"].get(ORIGINAL).cloned() {
            let mut address = original["address"].clone();
            // Metadata holds every number as a double.
            if let Some(port) = address["socket_address"]["port_value"].as_f64() {
                address["socket_address"]["port_value"] = (port as u16).into();
            }
            listener.body["address"] = address;
        }
        strip_list(&mut listener.listener_filters);
        for chain in &mut listener.chains {
            strip_list(&mut chain.filters);
        }
    }
    config.extensions.retain(|extension| !text(&extension["name"]).starts_with(OWN));
    for payload in config.extensions.iter_mut().filter_map(|extension| extension.get_mut("typed_config")) {
        forget_marks(payload);
    }
    config.clusters.retain(|cluster| !text(&cluster["name"]).starts_with(OWN));
}

fn strip_list(filters: &mut Vec<Filter>) {
    filters.retain(|filter| !filter.name().starts_with(OWN));
    for filter in filters {
        strip_list(&mut filter.http);
        if let Some(config) = filter.body.get_mut("typed_config") {
            forget_marks(config);
        }
        if let Some(urls) = filter.body.pointer_mut("/config_discovery/type_urls").and_then(Value::as_array_mut)
            && urls.contains(&proto::type_url(MUTATION_TYPE).into())
        {
            urls.extend([GOLANG_TYPE, "chainproof.Probe"].map(|message| proto::type_url(message).into()));
        }
    }
}

/// Turns a tracer or a probe back into a filter that needs one.
fn forget_marks(config: &mut Value) {
    let writes_trace = |field: &Value| field.to_string().contains(REQUEST_TRACE);
    let replacement = match proto::packed_type(config) {
        wasm @ (WASM_TYPE | NETWORK_WASM_TYPE) if config["config"]["name"] == TRACER_NAME => {
            // An empty `code` stands for a module that is not at hand. With no `code`, Envoy would refuse the filter.
            let plugin = json!({"failure_policy": config["config"]["failure_policy"], "vm_config": {"code": {}}});
            any(wasm, json!({"config": proto::compact(plugin)}))
        }
        NATIVE_TYPE if config["filter_name"] == TRACER_NAME => any(GOLANG_TYPE, json!({})),
        LUA_TYPE
            if text(&config["default_source_code"]["inline_string"]).starts_with("local config = ")
                && writes_trace(config) =>
        {
            any(GOLANG_TYPE, json!({}))
        }
        MUTATION_TYPE if writes_trace(&config["mutations"]) => any("chainproof.Probe", json!({})),
        _ => return,
    };
    *config = replacement;
}
