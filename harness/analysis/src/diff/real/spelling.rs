//! What differs between a plan and a real config, and means the same: the order of a set, and a plugin after the agent.

use std::collections::HashMap;

use chainproof_planner::config::{Config, Filter};
use chainproof_xds::proto::{self, take, text, walk_mut};
use serde_json::{Value, json};

use super::served::Limit;

/// The variables by which the control plane tells the agent how to fetch a module (W4).
const FOR_AGENT: &str = "ISTIO_META_";
/// One counts the API server's writes, and the other is a Secret's content.
const NEVER_PLANNED: [&str; 2] = ["ISTIO_META_WASM_PLUGIN_RESOURCE_VERSION", "ISTIO_META_WASM_IMAGE_PULL_SECRET"];

pub(super) fn align(plan: &mut Config, real: &mut Config) -> Option<Limit> {
    for config in [&mut *plan, &mut *real] {
        config.listeners.retain(|listener| !listener.chains.is_empty());
        config.listeners.iter_mut().flat_map(|listener| &mut listener.listener_filters).for_each(sort_ports);
        config.extensions.iter_mut().for_each(tidy_extension);
    }
    let served: HashMap<_, _> = real.extensions.iter().map(|extension| (text(&extension["name"]), extension)).collect();
    let mut has_fetched = false;
    for planned in &mut plan.extensions {
        let code =
            served.get(text(&planned["name"])).map(|served| &served["typed_config"]["config"]["vm_config"]["code"]);
        if let Some(local) = code.filter(|code| code.get("local").is_some())
            && let Some(vm) = vm_config(planned).filter(|vm| vm["code"].get("remote").is_some())
        {
            // The agent downloads the module, and hands Envoy a file and none of its own variables.
            vm["code"] = local.clone();
            drop_variables(vm, |name| name.starts_with(FOR_AGENT));
            has_fetched = true;
        }
    }
    has_fetched.then_some(Limit::FetchedModules)
}

/// The ports on which a listener filter is off come in no fixed order.
fn sort_ports(filter: &mut Filter) {
    if let Some(Value::Array(rules)) = filter.body.pointer_mut("/filter_disabled/or_match/rules") {
        rules.sort_by_key(|rule| rule["destination_port_range"]["start"].as_u64());
    }
}

fn tidy_extension(extension: &mut Value) {
    if let Some(plain) = proto::unwrap_typed_struct(&extension["typed_config"]) {
        extension["typed_config"] = plain;
    }
    // A plugin with no settings gets an empty `Any`, which some parsers keep and some drop.
    walk_mut(extension, &mut |message| {
        if message.get("vm_config").is_some() && [json!({}), Value::Null].contains(&message["configuration"]) {
            take(message, "configuration");
        }
    });
    if let Some(vm) = vm_config(extension) {
        drop_variables(vm, |name| NEVER_PLANNED.contains(&name));
    }
}

fn vm_config(extension: &mut Value) -> Option<&mut Value> {
    extension.pointer_mut("/typed_config/config/vm_config")
}

fn drop_variables(vm: &mut Value, is_dropped: impl Fn(&str) -> bool) {
    let Some(mut environment) = take(vm, "environment_variables") else { return };
    if let Some(Value::Object(mut variables)) = take(&mut environment, "key_values") {
        variables.retain(|name, _| !is_dropped(name));
        if !variables.is_empty() {
            environment["key_values"] = variables.into();
        }
    }
    if environment != json!({}) {
        vm["environment_variables"] = environment;
    }
}
