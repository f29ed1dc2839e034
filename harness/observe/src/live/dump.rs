//! Envoy's admin dump, and the JSON of `istioctl proxy-config listener` and `all`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use chainproof_analysis::diff::Sections;
use chainproof_planner::config::{Config, Listener, Origin};
use chainproof_source::{Location, SourceFile};
use chainproof_xds::proto::{self, items, text};
use heck::ToLowerCamelCase;
use serde_json::{Value, json};

use super::complete::{Source, complete};
use super::note::Note;
use super::subscriptions::LOAD_ASSIGNMENT;
use super::{Node, Real, scopes};
use crate::error::{Cause, Error, Result};

/// The clusters behind the listeners of Istio's bootstrap, which serve statistics and health checks.
const BOOTSTRAP_CLUSTERS: [&str; 2] = ["prometheus_stats", "agent"];
/// Higress's parts of a scope key, which [`scopes`] accounts for.
const SCOPE_EXTRACTORS: [&str; 2] = ["hostValueExtractor", "localPortValueExtractor"];

/// Envoy writes snake_case, and istioctl camelCase.
fn field<'a>(message: &'a Value, name: &str) -> &'a Value {
    message.get(name).unwrap_or_else(|| &message[name.to_lower_camel_case()])
}

struct Dump<'a> {
    json: &'a Value,
    /// Its first line, with none of its text: an error must not quote a file that holds keys.
    at: Location,
    unknown_fields: BTreeSet<String>,
    notes: Vec<Note>,
}

pub fn read(path: &Path) -> Result<Real> {
    let file = chainproof_source::read(path)?;
    chainproof_source::check_count(&file, b",[{", chainproof_source::limits::DUMP_VALUES)?;
    let at = |line: usize| Location::new(&SourceFile::new(&file.name, ""), line.try_into().unwrap_or(1));
    let json: Value = serde_json::from_str(&file.text).map_err(|error| {
        let cause = format!("a config dump must be JSON, as from `istioctl proxy-config all -o json`: {error}");
        Error::input(at(error.line()), Cause::Syntax(cause))
    })?;
    Dump { json: &json, at: at(1), unknown_fields: BTreeSet::new(), notes: Vec::new() }.read()
}

impl<'a> Dump<'a> {
    fn read(mut self) -> Result<Real> {
        let listeners = self.listeners()?;
        let mut config = Config {
            listeners,
            routes: self.resources(
                "dynamic_route_configs",
                "route_config",
                proto::ROUTE_CONFIGURATION,
                "route configuration",
            )?,
            extensions: self.resources("ecds_filters", "ecds_filter", proto::EXTENSION_CONFIG, "ECDS config")?,
            clusters: self.clusters(),
            endpoints: self.resources("dynamic_endpoint_configs", "endpoint_config", LOAD_ASSIGNMENT, "endpoints")?,
            ..Config::default()
        };
        if config.listeners.is_empty() {
            let hint = "Take one with `istioctl proxy-config all POD -o json`";
            let why = self.notes.first().map_or_else(|| format!(". {hint}"), |note| format!(": {note}"));
            return Err(Error::invalid(self.at, format!("this dump has no listener{why}")));
        }
        let scopes =
            self.entries("dynamic_scoped_route_configs").flat_map(|set| items(field(set, "scoped_route_configs")));
        let scopes = scopes.map(|scope| self.normalize(scopes::SCOPE, scope)).collect::<Result<Vec<_>>>()?;
        let node = self.sections().iter().find_map(|section| section["bootstrap"].get("node")).map(Node::from_json);
        if !self.unknown_fields.is_empty() {
            self.notes.push(Note::UnknownFields(self.unknown_fields.iter().cloned().collect()));
        }
        let static_clusters = self.static_clusters();
        config.clusters.extend(static_clusters.iter().map(|name| json!({"name": name})));
        let sections = Sections {
            routes: self.has_list("dynamic_route_configs"),
            clusters: self.has_list("dynamic_active_clusters") || !config.clusters.is_empty(),
            extensions: self.has_list("ecds_filters"),
        };
        Ok(Real { node, static_clusters, ..complete(config, Source::Dump(sections), &scopes, self.notes) })
    }

    fn has_list(&self, list: &str) -> bool {
        self.sections().iter().any(|section| field(section, list).is_array())
    }

    fn sections(&self) -> &'a [Value] {
        self.json.get("configs").map_or(std::slice::from_ref(self.json), items)
    }

    fn entries(&self, list: &'static str) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.sections().iter().flat_map(move |section| items(field(section, list)))
    }

    fn normalize(&mut self, message: &str, resource: &Value) -> Result<Value> {
        let invalid = |error| Error::invalid(self.at.clone(), format!("in `{}`, {error}", text(&resource["name"])));
        let read = proto::normalize(message, resource, &|_| true).map_err(invalid)?;
        let unknown = read.unknown.iter().filter_map(|error| error.pointer.rsplit('/').next());
        let left_out =
            unknown.filter(|name| *name != "@type" && !SCOPE_EXTRACTORS.contains(&&*name.to_lower_camel_case()));
        self.unknown_fields.extend(left_out.map(str::to_owned));
        Ok(read.value)
    }

    fn listener(&mut self, listener: &Value) -> Result<Listener> {
        Ok(Listener::from_json(self.normalize(proto::LISTENER, listener)?, &Origin::external("config dump")))
    }

    fn listener_if_any(&mut self, listener: &Value) -> Result<Option<Listener>> {
        if listener.is_object() { self.listener(listener).map(Some) } else { Ok(None) }
    }

    fn unless_from_bootstrap(&mut self, listener: &Value) -> Result<Option<Listener>> {
        let listener = self.listener(listener)?;
        Ok(if is_from_bootstrap(&listener) { None } else { Some(listener) })
    }

    fn note_rejection(&mut self, kind: &'static str, entry: &Value, current: &Value) {
        let state = field(entry, "error_state");
        if state.is_object() {
            let names = [entry, current, field(state, "failed_configuration")].map(|named| text(&named["name"]));
            self.notes.push(Note::Rejected {
                kind,
                name: names.into_iter().find(|name| !name.is_empty()).unwrap_or_default().to_owned(),
                reason: crate::without_dump(text(&state["details"])),
                has_earlier: current.is_object(),
            });
        }
    }

    /// Those that take connections, and those that are warming with no version before them.
    fn listeners(&mut self) -> Result<Vec<Listener>> {
        let mut listeners = Vec::new();
        for listed in items(self.json).iter().filter(|item| item.is_object()) {
            listeners.extend(self.unless_from_bootstrap(listed)?);
        }
        for entry in self.entries("dynamic_listeners") {
            let active = field(field(entry, "active_state"), "listener");
            self.note_rejection("listener", entry, active);
            let active = self.listener_if_any(active)?;
            let warming = self.listener_if_any(field(field(entry, "warming_state"), "listener"))?;
            self.notes.extend(warming.as_ref().map(|warming| warming_note(active.as_ref(), warming)));
            listeners.extend(active.or(warming));
        }
        // Beside dynamic listeners, the static ones only serve health checks and statistics.
        if listeners.is_empty() {
            for entry in self.entries("static_listeners") {
                listeners.extend(self.unless_from_bootstrap(field(entry, "listener"))?);
            }
        }
        listeners.retain(|listener| !listener.chains.is_empty());
        Ok(listeners)
    }

    fn resources(&mut self, list: &'static str, key: &str, message: &str, kind: &'static str) -> Result<Vec<Value>> {
        let mut resources = Vec::new();
        for entry in self.entries(list) {
            let resource = field(entry, key);
            self.note_rejection(kind, entry, resource);
            if resource.is_object() {
                resources.push(self.normalize(message, resource)?);
            }
        }
        Ok(resources)
    }

    /// Those that run, and those that are warming with no version before them.
    fn clusters(&mut self) -> Vec<Value> {
        let active = self.clusters_by_name("dynamic_active_clusters");
        let mut clusters = self.clusters_by_name("dynamic_warming_clusters");
        if !clusters.is_empty() {
            self.notes.push(Note::WarmingClusters(clusters.keys().map(|&name| name.to_owned()).collect()));
        }
        clusters.extend(active);
        // Its name is all that a request needs, since every cluster is moved to loopback.
        let mut unreadable = Vec::new();
        let read = |(name, cluster): (&str, &Value)| {
            self.normalize(proto::CLUSTER, cluster).unwrap_or_else(|_| {
                unreadable.push(name.to_owned());
                json!({"name": name})
            })
        };
        let clusters = clusters.into_iter().map(read).collect();
        if !unreadable.is_empty() {
            self.notes.push(Note::UnreadableClusters(unreadable));
        }
        clusters
    }

    fn clusters_by_name(&mut self, list: &'static str) -> BTreeMap<&'a str, &'a Value> {
        let mut clusters = BTreeMap::new();
        for entry in self.entries(list) {
            let cluster = &entry["cluster"];
            self.note_rejection("cluster", entry, cluster);
            clusters.extend(cluster["name"].as_str().map(|name| (name, cluster)));
        }
        clusters
    }

    fn static_clusters(&self) -> BTreeSet<String> {
        let names = self.entries("static_clusters").filter_map(|entry| entry["cluster"]["name"].as_str());
        names.map(str::to_owned).collect()
    }
}

/// istioctl's list does not say which listeners are static.
fn is_from_bootstrap(listener: &Listener) -> bool {
    let managers = listener.chains.iter().filter_map(|chain| chain.manager());
    let hosts = managers.flat_map(|manager| items(&manager.config()["route_config"]["virtual_hosts"]));
    let mut routes = hosts.flat_map(|host| items(&host["routes"])).peekable();
    routes.peek().is_some() && routes.all(|route| BOOTSTRAP_CLUSTERS.contains(&text(&route["route"]["cluster"])))
}

fn warming_note(active: Option<&Listener>, warming: &Listener) -> Note {
    let names = |listener: &Listener| -> BTreeSet<String> {
        let filters = listener.chains.iter().flat_map(|chain| chain.all_filters());
        filters.map(|(_, filter)| filter.name().to_owned()).collect()
    };
    let old = active.map(names).unwrap_or_default();
    let new = names(warming);
    Note::WarmingListener {
        name: warming.name().to_owned(),
        has_earlier: active.is_some(),
        added: new.difference(&old).cloned().collect(),
        removed: old.difference(&new).cloned().collect(),
    }
}
