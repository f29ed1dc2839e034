//! Makes a config that stock Envoy can run out of what a real source gave, and says what it had to fill in.

use std::collections::{BTreeMap, BTreeSet};

use chainproof_planner::config::{Config, Filter, Fork};
use chainproof_resources::names::{Layer, NETWORK_WASM_TYPE, WASM_TYPE};
use chainproof_text::plural;
use chainproof_xds::proto::{self, any, items, text};
use serde_json::{Value, json};

use super::note::Note;
use super::{Real, scopes, secrets};
use crate::instrument::strip;

pub(super) fn complete(mut config: Config, scopes: &[Value], mut notes: Vec<Note>) -> Real {
    if config.routes.iter().any(|routes| text(&routes["name"]).starts_with("higress-rds-")) {
        config.fork = Fork::HIGRESS;
    }
    strip(&mut config);
    chainproof_secrets::learn_xds(&config.to_json());
    secrets::drop_pull_secrets(&mut config);
    notes.extend(scopes::flatten(&mut config, scopes));
    notes.extend(secrets::mark_redacted(&mut config));
    let filled = fill_gaps(&mut config);
    Real { config, filled, notes: notes.iter().map(ToString::to_string).collect(), node: None }
}

/// Gives a sentence for each kind of thing that was missing.
fn fill_gaps(config: &mut Config) -> Vec<String> {
    let payloads = assumed_payloads(config);
    let clusters = missing_clusters(config);
    let filled = [
        describe_gap(missing_routes(config).len(), "route configuration", "as a catch-all route"),
        describe_gap(payloads.len(), "ECDS config", "as a stand-in"),
        describe_gap(clusters.len(), "cluster", "on loopback"),
    ];
    config.clusters.extend(clusters.into_iter().map(|name| json!({"name": name})));
    config
        .extensions
        .extend(payloads.into_iter().map(|(name, payload)| json!({"name": name, "typed_config": payload})));
    filled.into_iter().flatten().collect()
}

fn describe_gap(count: usize, noun: &str, filled_how: &str) -> Option<String> {
    (count > 0).then(|| format!("{} that the source lacks, {filled_how}", plural(count, noun)))
}

/// These get their catch-all route when the config is instrumented.
fn missing_routes(config: &Config) -> BTreeSet<&str> {
    let managers = config.filters().map(|(_, filter)| filter).filter(|filter| filter.is_manager());
    let unrouted = managers.filter(|manager| config.routes_of(manager).is_none());
    unrouted.map(|manager| text(&manager.config()["rds"]["route_config_name"])).collect()
}

/// One for each filter whose ECDS config is missing, by its name.
fn assumed_payloads(config: &Config) -> BTreeMap<String, Value> {
    let mut payloads = BTreeMap::new();
    for (layer, filter) in config.filters() {
        if filter.is_discovered() && config.extension(filter.name()).is_none() {
            payloads.insert(filter.name().to_owned(), assumed_payload(layer, filter));
        }
    }
    payloads
}

fn missing_clusters(config: &Config) -> BTreeSet<String> {
    let mut named = BTreeSet::new();
    let inline = config.filters().map(|(_, filter)| filter.config());
    for message in config.routes.iter().chain(inline) {
        collect_clusters(message, &mut named);
    }
    for cluster in &config.clusters {
        named.remove(text(&cluster["name"]));
    }
    named.retain(|name| !name.is_empty() && !name.starts_with("chainproof."));
    named
}

/// A config of a type that the filter takes, and that the harness replaces.
fn assumed_payload(layer: Layer, filter: &Filter) -> Value {
    let listed: Vec<_> =
        items(&filter.body["config_discovery"]["type_urls"]).iter().map(|url| proto::message_name(text(url))).collect();
    let wasm = if layer == Layer::Network { NETWORK_WASM_TYPE } else { WASM_TYPE };
    match listed.first() {
        Some(other) if !listed.contains(&wasm) => any(other, json!({})),
        // An empty `code` stands for a module that is not at hand. With no `code`, Envoy would refuse the filter.
        _ => any(wasm, json!({"config": {"vm_config": {"code": {}}}})),
    }
}

fn collect_clusters(value: &Value, named: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => {
            named.extend(value["cluster"].as_str().map(str::to_owned));
            named.extend(
                items(&value["weighted_clusters"]["clusters"]).iter().map(|cluster| text(&cluster["name"]).to_owned()),
            );
            for field in fields.values() {
                collect_clusters(field, named);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| collect_clusters(item, named)),
        _ => {}
    }
}
