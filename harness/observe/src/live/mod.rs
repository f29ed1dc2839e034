//! Config from a real control plane, in place of the planner's: a dump, or a live ADS stream.

mod dump;
mod endpoint;
mod node;
mod note;
mod real;
mod scopes;
mod secrets;
mod subscriptions;
mod watch;

use std::collections::BTreeSet;

use chainproof_planner::config::{Config, Filter, Fork};
use chainproof_resources::names::{Layer, NETWORK_WASM_TYPE, WASM_TYPE};
use chainproof_text::plural;
use chainproof_xds::proto::{self, any, items, text};
pub use dump::read as read_dump;
pub use endpoint::Endpoint;
pub use node::Node;
use note::Note;
pub use real::Real;
use serde_json::{Value, json};
pub use watch::{Freshness, Watch};

/// Makes a config that stock Envoy can run.
fn complete(mut config: Config, scopes: &[Value], mut notes: Vec<Note>) -> Real {
    if config.routes.iter().any(|routes| text(&routes["name"]).starts_with("higress-rds-")) {
        config.fork = Fork::HIGRESS;
    }
    crate::instrument::strip(&mut config);
    chainproof_secrets::learn_xds(&config.to_json());
    secrets::drop_pull_secrets(&mut config);
    notes.extend(scopes::flatten(&mut config, scopes));
    notes.extend(secrets::mark_redacted(&mut config));
    let filled = fill_gaps(&mut config);
    Real { config, filled, notes: notes.iter().map(ToString::to_string).collect(), node: None }
}

fn fill_gaps(config: &mut Config) -> Vec<String> {
    let mut filled = Vec::new();
    let mut report = |count: usize, noun: &str, how: &str| {
        filled.extend((count > 0).then(|| format!("{} that the source lacks, {how}", plural(count, noun))))
    };

    let managers = || config.filters().map(|(_, filter)| filter).filter(|filter| filter.is_manager());
    let unrouted: BTreeSet<_> = managers()
        .filter(|m| config.routes_of(m).is_none())
        .map(|m| text(&m.config()["rds"]["route_config_name"]))
        .collect();
    report(unrouted.len(), "route configuration", "as a catch-all route");

    let mut unanswered = std::collections::BTreeMap::new();
    for (layer, filter) in
        config.filters().filter(|(_, filter)| filter.is_discovered() && config.extension(filter.name()).is_none())
    {
        unanswered.insert(filter.name().to_owned(), assumed_payload(layer, filter));
    }
    report(unanswered.len(), "ECDS config", "as a stand-in");

    let mut named = BTreeSet::new();
    let inline = config.filters().map(|(_, filter)| filter.config());
    config.routes.iter().chain(inline).for_each(|message| collect_clusters(message, &mut named));
    for cluster in &config.clusters {
        named.remove(text(&cluster["name"]));
    }
    named.retain(|name| !name.is_empty() && !name.starts_with("chainproof."));
    report(named.len(), "cluster", "on loopback");

    config.clusters.extend(named.into_iter().map(|name| json!({"name": name})));
    config
        .extensions
        .extend(unanswered.into_iter().map(|(name, payload)| json!({"name": name, "typed_config": payload})));
    filled
}

/// A config of a type that the filter takes, and that the harness replaces.
fn assumed_payload(layer: Layer, filter: &Filter) -> Value {
    let listed: Vec<_> =
        items(&filter.body["config_discovery"]["type_urls"]).iter().map(|url| proto::message_name(text(url))).collect();
    let wasm = if layer == Layer::Network { NETWORK_WASM_TYPE } else { WASM_TYPE };
    match listed.first().filter(|_| !listed.contains(&wasm)) {
        Some(other) => any(other, json!({})),
        // Code from nowhere is a module that is not at hand. No code at all is a mistake.
        None => any(wasm, json!({"config": {"vm_config": {"code": {}}}})),
    }
}

fn collect_clusters(value: &Value, named: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => {
            named.extend(value["cluster"].as_str().map(str::to_owned));
            named.extend(
                items(&value["weighted_clusters"]["clusters"]).iter().map(|cluster| text(&cluster["name"]).to_owned()),
            );
            fields.values().for_each(|field| collect_clusters(field, named));
        }
        Value::Array(items) => items.iter().for_each(|item| collect_clusters(item, named)),
        _ => {}
    }
}
