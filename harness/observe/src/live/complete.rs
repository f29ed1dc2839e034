//! Makes a config that stock Envoy can run out of what a real source gave, and says what it had to fill in.

use std::collections::{BTreeMap, BTreeSet};

use chainproof_analysis::diff::Sections;
use chainproof_planner::config::{Config, Filter, Fork};
use chainproof_resources::names::{Layer, NETWORK_WASM_TYPE, WASM_TYPE};
use chainproof_text::plural;
use chainproof_xds::calls::{BOOTSTRAP_CLUSTERS, called_clusters};
use chainproof_xds::proto::{self, any, items, text};
use chainproof_xds::view::{Cluster, LoadAssignment};
use serde_json::{Value, json};

use super::note::Note;
use super::real::missing_clusters;
use super::{Real, scopes, secrets};
use crate::instrument::strip;

#[derive(Clone, Copy)]
pub(super) enum Source {
    Dump(Sections),
    Stream,
}

pub(super) fn complete(mut config: Config, source: Source, scopes: &[Value], mut notes: Vec<Note>) -> Real {
    if config.routes.iter().any(|routes| text(&routes["name"]).starts_with("higress-rds-")) {
        config.fork = Fork::HIGRESS;
    }
    let filters_before = config.filters().count();
    strip(&mut config);
    let is_traced = config.filters().count() < filters_before;
    chainproof_secrets::learn_xds(&config.to_json());
    secrets::drop_pull_secrets(&mut config);
    notes.extend(scopes::flatten(&mut config, scopes));
    notes.extend(secrets::mark_redacted(&mut config));
    config.empty_clusters = empty_clusters(&config);
    let served_extensions = config.extensions.len();
    let filled = fill_gaps(&mut config, source);
    let sections = if let Source::Dump(listed) = source { listed } else { Sections::ALL };
    if sections.clusters {
        config.missing_clusters = called_in_vain(&config);
    }
    let notes = notes.iter().map(ToString::to_string).collect();
    Real { config, filled, notes, node: None, sections, is_traced, served_extensions, static_clusters: BTreeSet::new() }
}

/// The clusters that a filter calls, and that the proxy lacks.
fn called_in_vain(config: &Config) -> BTreeSet<String> {
    let held: BTreeSet<_> =
        config.clusters.iter().map(|cluster| Cluster(cluster).name()).chain(BOOTSTRAP_CLUSTERS).collect();
    let callers = config.filters().map(|(_, filter)| filter.config()).chain(&config.extensions);
    let called =
        callers.flat_map(called_clusters).filter(|name| !held.contains(name) && !name.starts_with("chainproof."));
    called.map(str::to_owned).collect()
}

fn empty_clusters(config: &Config) -> BTreeSet<String> {
    let assignments = config.endpoints.iter().map(LoadAssignment);
    let empty: BTreeSet<_> = assignments.filter(|assignment| assignment.is_empty()).map(LoadAssignment::name).collect();
    let clusters = config.clusters.iter().map(Cluster);
    let without_endpoints = clusters.filter(|cluster| cluster.eds_name().is_some_and(|name| empty.contains(name)));
    without_endpoints.map(|cluster| cluster.name().to_owned()).collect()
}

/// Gives a sentence for each kind of thing that was missing.
fn fill_gaps(config: &mut Config, source: Source) -> Vec<String> {
    // A listener that runs has its ECDS configs, whatever a dump shows. A list of clusters is whole.
    let (payloads, clusters) = match source {
        Source::Dump(sections) if sections.clusters => (assumed_payloads(config), BTreeSet::new()),
        Source::Dump(_) => (assumed_payloads(config), missing_clusters(config)),
        Source::Stream => (BTreeMap::new(), BTreeSet::new()),
    };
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
