//! The last stage: answers what the listeners ask of ECDS and the clusters of EDS, and closes the outcomes
//! (W4, W5, W8, P20, P21).

use std::collections::BTreeSet;

use chainproof_mesh::Role;
use chainproof_resources::names::STRING_VALUE_TYPE;
use chainproof_resources::{ApplyTo, FailStrategy, Operation, Plugin, PluginCode, Wasm};
use chainproof_source::error::{Cause, Error, Result};
use chainproof_source::limits;
use chainproof_xds::proto::{any, compact, object};
use serde_json::{Value, json};

use crate::config::{Config, Connection, Filter, Source};
use crate::directory::directory;
use crate::generate::wasm_type;
use crate::patch::{Clause, Miss, NoOp, Outcomes, Patched, Target};
use crate::select::Selection;
use crate::{Plan, assume, endpoints};

pub fn finish(selection: Selection, patched: Patched, connections: &[Connection]) -> Result<Plan> {
    let Patched { mut config, mut outcomes, assumptions } = patched;
    check_length(&config)?;
    for patch in selection.patches.to(ApplyTo::Bootstrap) {
        outcomes.miss(patch, NoOp::BootstrapUnread { dialect: selection.dialect().name }.into());
    }
    config.extensions = extensions(&selection, &config, &mut outcomes);
    endpoints::serve(&selection, &mut config);
    let called = assume::settle_calls(&selection, &mut config);
    config.fork = selection.dialect().fork;
    config.directory = directory(&selection, connections);
    Ok(Plan {
        config,
        outcomes: outcomes.close(),
        assumptions: selection.assumptions.into_iter().chain(assumptions).chain(called).collect(),
    })
}

/// Refuses a chain past the limit, at the last of the user's resources that is on it.
fn check_length(config: &Config) -> Result<()> {
    let mut chains = config.listeners.iter().flat_map(|listener| &listener.chains);
    let Some(chain) = chains.find(|chain| chain.all_filters().count() > limits::FILTERS_PER_CHAIN) else {
        return Ok(());
    };
    let last = chain.all_filters().filter(|(_, filter)| filter.origin.source.is_users()).last();
    let Some(meta) = last.and_then(|(_, filter)| filter.origin.source.resource()) else { return Ok(()) };
    let limit = format!("{} filters", limits::FILTERS_PER_CHAIN);
    Err(Error::input(meta.locate(""), Cause::Limit { what: "the chain that this resource joins".into(), limit }))
}

/// The answers to the names that the listeners ask for. A patch's answer goes before a plugin's.
fn extensions(selection: &Selection, config: &Config, outcomes: &mut Outcomes) -> Vec<Value> {
    let discovered: Vec<_> = config.filters_of_every_layer().filter(|filter| filter.is_discovered()).collect();
    let requested: BTreeSet<_> = discovered.iter().copied().map(Filter::name).collect();
    let mut unanswered = requested.clone();
    let mut answers = Vec::new();
    for patch in selection.patches.to(ApplyTo::ExtensionConfig) {
        let name = patch.value_name();
        if patch.operation != Operation::Add {
            outcomes.miss(patch, NoOp::Unsupported.into());
        } else if !requested.contains(name) {
            // The filter that asks for it is often in another file.
            outcomes.miss(patch, Miss::new(Clause::Unrequested, name).among(&requested).certain_if(false));
        } else {
            outcomes.hit(patch, &Target::Extension(name.to_owned()));
            if unanswered.remove(name) {
                answers.push(patch.value.clone());
            }
        }
    }
    let of_chains = discovered.iter().filter_map(|filter| match &filter.origin.source {
        Source::Plugin(plugin) => Some(plugin),
        _ => None,
    });
    let mut waiting: Vec<_> = of_chains.chain(selection.plugins.iter().copied()).collect();
    waiting.retain(|plugin| unanswered.remove(plugin.filter_name.as_str()));
    waiting.sort_by_key(|plugin| &plugin.filter_name);
    answers.extend(waiting.into_iter().filter_map(|plugin| plugin_answer(selection, plugin)));
    answers
}

/// ECDS serves the plugins of the proxy's and the root namespace, and in some dialects all of a waypoint's (W8).
fn plugin_answer(selection: &Selection, plugin: &Plugin) -> Option<Value> {
    let PluginCode::Wasm(wasm) = &plugin.code else { return None };
    let namespace = &plugin.meta.namespace;
    let is_near = *namespace == selection.proxy.namespace || *namespace == selection.mesh.root_namespace;
    let serves_any = selection.dialect().waypoint_foreign_plugins && selection.proxy.role == Role::Waypoint;
    if !is_near && !serves_any {
        return None;
    }
    let config = any(wasm_type(plugin.layer), object([("config", plugin_config(selection, plugin, wasm))]));
    Some(object([("name", plugin.filter_name.as_str().into()), ("typed_config", config)]))
}

/// Where the module is, and the environment that it runs in (W4).
fn vm_config(wasm: &Wasm, namespace: &str) -> Value {
    let url = wasm.full_url();
    let code = match url.strip_prefix("file://") {
        Some(path) => json!({"local": {"filename": path}}),
        None => {
            let uri = json!({"uri": url, "cluster": "_", "timeout": "30s"});
            json!({"remote": compact(json!({"http_uri": uri, "sha256": wasm.sha256}))})
        }
    };
    let mut vm = object([("runtime", "envoy.wasm.runtime.v8".into()), ("code", code)]);
    let mut variables = serde_json::Map::new();
    // These two are for Istio's agent. In place of the Secret's name, the control plane sends its content.
    if let Some(secret) = wasm.image_pull_secret.rsplit('/').next().filter(|name| !name.is_empty()) {
        variables
            .insert("ISTIO_META_WASM_IMAGE_PULL_SECRET".into(), format!("kubernetes://{namespace}/{secret}").into());
    }
    if !["", "UNSPECIFIED_POLICY"].contains(&wasm.image_pull_policy.as_str()) {
        variables.insert("ISTIO_META_WASM_IMAGE_PULL_POLICY".into(), wasm.image_pull_policy.as_str().into());
    }
    variables.extend(wasm.inline_env().map(|variable| (variable.name.clone(), variable.value.as_str().into())));
    let from_host: Vec<_> = wasm.host_env().map(|variable| variable.name.as_str()).collect();
    if !from_host.is_empty() {
        vm["environment_variables"]["host_env_keys"] = from_host.into();
    }
    if !variables.is_empty() {
        vm["environment_variables"]["key_values"] = variables.into();
    }
    vm
}

/// A plugin's name, module, settings (W4) and what happens when it fails (W5).
fn plugin_config(selection: &Selection, plugin: &Plugin, wasm: &Wasm) -> Value {
    let name = format!("{}.{}", plugin.meta.namespace, plugin.sort_name);
    let mut config = compact(json!({"name": name, "root_id": wasm.plugin_name}));
    config["vm_config"] = vm_config(wasm, &plugin.meta.namespace);
    config["configuration"] = json!({});
    if let Some(settings) = wasm.plugin_config.as_ref().filter(|settings| !settings.is_empty()) {
        let mut settings = Value::Object(settings.clone());
        settings.sort_all_objects();
        config["configuration"] = any(STRING_VALUE_TYPE, json!({"value": settings.to_string()}));
    }
    let is_old = selection.dialect().boolean_fail_open_for_old_proxies && !selection.proxy.is_at_least(25);
    let is_boolean = is_old || selection.dialect().boolean_fail_open;
    match wasm.fail_strategy {
        FailStrategy::Open if is_boolean => config["fail_open"] = true.into(),
        _ if is_boolean => {}
        FailStrategy::Close => config["failure_policy"] = "FAIL_CLOSED".into(),
        FailStrategy::Open => config["failure_policy"] = "FAIL_OPEN".into(),
        FailStrategy::Reload => config["failure_policy"] = "FAIL_RELOAD".into(),
    }
    config
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{mesh, plan, proxy, resource};

    #[test]
    fn the_fail_strategy_is_written_for_the_proxy_s_version() {
        for (dialect, version, strategy, field, expected) in [
            ("istio-1.30", "1.30.3", "FAIL_CLOSE", "failure_policy", json!("FAIL_CLOSED")),
            ("istio-1.30", "1.24.0", "FAIL_OPEN", "failure_policy", json!("FAIL_OPEN")),
            ("istio-1.27", "1.27.9", "FAIL_RELOAD", "failure_policy", json!("FAIL_RELOAD")),
            ("istio-1.27", "1.24.0", "FAIL_OPEN", "fail_open", json!(true)),
        ] {
            let spec = format!("url: 'oci://example.com/p', failStrategy: {strategy}");
            let proxy = chainproof_mesh::Proxy { version: version.to_owned(), ..proxy(Role::Gateway, "") };
            let config = plan(&mesh(dialect, &resource("WasmPlugin", "p", &spec)), &proxy).config;
            assert_eq!(config.extensions[0]["typed_config"]["config"][field], expected, "{dialect}, {version}");
        }
    }
}
