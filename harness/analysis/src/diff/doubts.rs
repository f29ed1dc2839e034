//! What must run on Envoy before a change counts as judged.
//!
//! A changed field says what will happen only where Envoy itself acts on it. What a script, a module or an outside
//! service makes of it shows in requests, or not at all.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use chainproof_planner::config::{Config, Filter};
use chainproof_source::pointer::steps;
use chainproof_xds::compare::Object;
use chainproof_xds::config::without_repeats;
use chainproof_xds::proto::{config_type, descriptor, field, find_within, items, text};
use itertools::Itertools;
use serde_json::Value;

use super::change::{Author, Cause, Change, What};
use super::found::Found;
use super::old_and_new::OldAndNew;

/// Parts of the names of config types.
const CODE: [&str; 4] = [".lua.", ".wasm.", ".golang.", ".dynamic_modules."];
const CALLERS: [&str; 3] = [".ext_authz.", ".ext_proc.", RATE_LIMIT];
const RATE_LIMIT: &str = ".ratelimit.";
/// Istio's own filters count requests and label them, and turn none away.
const TELEMETRY: [&str; 4] = ["istio.", "io.istio.", "stats.PluginConfig", "envoy.tcp.metadataexchange."];

/// Fields that the harness replaces or drops, and why a request says nothing of them.
const REPLACED: [(&[&str], &str); 7] = [
    (&["local_jwks", "remote_jwks"], "tokens are signed with chainproof's own key"),
    (&["tls_certificate_sds_secret_configs", "tls_certificates"], "Envoy is given chainproof's own certificates"),
    (&["validation_context_sds_secret_config", "trusted_ca"], "Envoy trusts chainproof's own authority"),
    (&["verify_certificate_hash", "verify_certificate_spki", "crl"], "clients have chainproof's own certificates"),
    (&["cipher_suites", "ecdh_curves"], "requests are sent with Envoy's default ciphers and curves"),
    (&["upstream_http_filters", "http_filters"], "upstream HTTP filters are not run"),
    (&["cluster_specifier_plugins", "inline_cluster_specifier_plugin"], "plugins that pick a cluster are not run"),
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Doubt {
    pub cause: Option<Cause>,
    pub rests_on: Basis,
}

/// What the effect of a change rests on. Filters go by their names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Basis {
    /// A script, a module, or a filter that stock Envoy lacks.
    Code(String),
    /// A script that could turn requests away. Those that it never refused do not show whether it still does.
    Guard(String),
    /// The answers of the service that this filter calls.
    Service(String),
    /// One of Envoy's own filters.
    Filter(String),
    /// The mesh's own mTLS comes or goes. Only a path has both ends of that.
    MeshTls,
    /// Something that never runs here, and why.
    Replaced(&'static str),
}

/// The filters of both sides by name.
struct Filters<'a>(HashMap<&'a str, Vec<Configured<'a>>>);

/// A filter with the config that it runs with.
struct Configured<'a> {
    filter: &'a Filter,
    config: &'a Value,
}

impl Configured<'_> {
    fn is_telemetry(&self) -> bool {
        TELEMETRY.iter().any(|start| config_type(self.config).starts_with(start))
    }

    /// Whether it is a user's filter of a type that stock Envoy lacks.
    fn is_foreign(&self) -> bool {
        self.filter.origin.source.is_users() && !self.config.is_null() && descriptor(config_type(self.config)).is_none()
    }

    /// Whether its config, or one nested in it, has a type with one of these parts in its name.
    fn has_type_among(&self, parts: &[&str]) -> bool {
        let is_among = |message: &Value| {
            message.get("@type").is_some() && parts.iter().any(|part| config_type(message).contains(part))
        };
        find_within(self.config, &|message| is_among(message).then_some(())).is_some()
    }
}

pub(super) fn find_bases(found: &mut [Found], old: &Config, new: &Config) {
    let filters = Filters::of(OldAndNew { old, new });
    let guards = LazyCell::new(|| guards(old));
    for found in found.iter_mut().filter(|found| !found.change.is_implied) {
        let bases = filters.bases_of(&found.change).into_iter().map(|basis| match basis {
            Basis::Code(name) if guards.contains(&name) => Basis::Guard(name),
            other => other,
        });
        found.bases = bases.collect();
    }
}

/// Those of the user's changes, once their causes are known.
pub(super) fn of(found: &[Found]) -> Vec<Doubt> {
    let mut doubts = Vec::new();
    for Found { change, bases, .. } in found.iter().filter(|found| found.change.by == Author::User) {
        for cause in [change.cause.as_ref()].into_iter().chain(change.with.iter().map(Some)) {
            doubts.extend(bases.iter().map(|basis| Doubt { cause: cause.cloned(), rests_on: basis.clone() }));
        }
    }
    doubts
}

/// The filters with a script that can answer a request, be it their own or a route's.
fn guards(config: &Config) -> HashSet<String> {
    let mut names = HashSet::new();
    let mut route_configurations: Vec<_> = config.routes.iter().collect();
    for filter in without_repeats(config.filters_of_every_layer()) {
        if filter.is_manager() {
            route_configurations.push(&filter.config()["route_config"]);
        } else if can_answer(config_of(filter, config)) {
            names.insert(filter.name().to_owned());
        }
    }
    let hosts = route_configurations.iter().flat_map(|routes| items(&routes["virtual_hosts"]));
    let routes = hosts.clone().flat_map(|host| items(&host["routes"]));
    for holder in route_configurations.iter().copied().chain(hosts).chain(routes) {
        let per_filter = holder["typed_per_filter_config"].as_object().into_iter().flatten();
        names.extend(per_filter.filter(|(_, config)| can_answer(config)).map(|(name, _)| name.clone()));
    }
    names
}

fn can_answer(config: &Value) -> bool {
    let script = |message: &Value| {
        let sources = ["inline_string", "inline_code"].map(|name| text(field(message, name)));
        sources.iter().any(|source| source.contains("respond")).then_some(())
    };
    find_within(config, &script).is_some()
}

/// Its own, or the one that ECDS serves for it.
fn config_of<'a>(filter: &'a Filter, config: &'a Config) -> &'a Value {
    let discovered = if filter.is_discovered() { config.extension(filter.name()) } else { None };
    &discovered.unwrap_or(&filter.body)["typed_config"]
}

impl<'a> Filters<'a> {
    fn of(configs: OldAndNew<&'a Config>) -> Self {
        let mut by_name: HashMap<_, Vec<Configured>> = HashMap::new();
        for config in configs.each() {
            for filter in without_repeats(config.filters_of_every_layer()).filter(|filter| !filter.is_manager()) {
                by_name
                    .entry(filter.name())
                    .or_default()
                    .push(Configured { filter, config: config_of(filter, config) });
            }
        }
        Self(by_name)
    }

    fn bases_of(&self, change: &Change) -> Vec<Basis> {
        let path: Vec<_> = steps(change.what.path().unwrap_or_default()).collect();
        let values = match &change.what {
            What::Changed { from, to, .. } => vec![from, to],
            What::Renamed { .. } => return Vec::new(),
            _ => Vec::new(),
        };
        let touches = |field: &&str| {
            let holds = |value: &&Value| find_within(value, &|message| message.get(field)).is_some();
            path.iter().any(|step| step == field) || (!path.is_empty() && values.iter().any(holds))
        };
        if let Some((_, reason)) = REPLACED.iter().find(|(fields, _)| fields.iter().any(touches)) {
            let is_whole_context = !path.iter().any(|step| step == "common_tls_context") && has_only_mesh_tls(&values);
            return vec![if is_whole_context { Basis::MeshTls } else { Basis::Replaced(reason) }];
        }
        let names = match change.object {
            Some(Object::Filter) if path.last().is_some_and(|field| field == "stat_prefix") => Vec::new(),
            Some(Object::Filter) if touches(&"upgrade_configs") && touches(&"filters") => {
                return vec![Basis::Replaced("the filters of an upgrade are not run")];
            }
            Some(Object::Filter) => vec![change.what.name().to_owned()],
            Some(Object::ExtensionConfig) => return vec![Basis::Replaced("no filter of a chain runs this config")],
            Some(Object::Cluster) if touches(&"load_assignment") => {
                let callers = self.names_where(|config| config.to_string().contains(change.what.name()));
                return callers.into_iter().map(Basis::Service).collect();
            }
            Some(Object::Route | Object::VirtualHost) if touches(&"rate_limits") => {
                self.names_where(|config| config_type(config).contains(RATE_LIMIT))
            }
            Some(Object::Route | Object::VirtualHost | Object::RouteConfiguration) => filters_named_in(&path, &values),
            _ => Vec::new(),
        };
        names.into_iter().filter_map(|name| self.basis(name)).collect()
    }

    fn names_where(&self, test: impl Fn(&Value) -> bool) -> Vec<String> {
        let found = self.0.iter().filter(|(_, versions)| versions.iter().any(|version| test(version.config)));
        found.map(|(name, _)| (*name).to_owned()).sorted().collect()
    }

    fn basis(&self, name: String) -> Option<Basis> {
        let versions = self.0.get(name.as_str())?;
        if versions.iter().all(Configured::is_telemetry) {
            None
        } else if versions.iter().any(|version| version.has_type_among(&CALLERS)) {
            Some(Basis::Service(name))
        } else if versions.iter().any(|version| version.has_type_among(&CODE) || version.is_foreign()) {
            Some(Basis::Code(name))
        } else {
            Some(Basis::Filter(name))
        }
    }
}

/// Whether the values have TLS contexts, and each of those has the certificate and the root that the mesh issues.
fn has_only_mesh_tls(values: &[&Value]) -> bool {
    let is_of_mesh = |context: &Value| {
        let root = &context["combined_validation_context"]["validation_context_sds_secret_config"];
        context["tls_certificate_sds_secret_configs"][0]["name"] == "default" && root["name"] == "ROOTCA"
    };
    let has_context = |of_mesh: bool| {
        let fitting = |message: &Value| (is_of_mesh(message.get("common_tls_context")?) == of_mesh).then_some(());
        values.iter().any(|value| find_within(value, &fitting).is_some())
    };
    has_context(true) && !has_context(false)
}

/// The names of the filters whose per-route config or metadata is in a changed field.
fn filters_named_in(path: &[String], values: &[&Value]) -> Vec<String> {
    let mut names = BTreeSet::new();
    for (field, key) in path.iter().tuple_windows() {
        if is_keyed_by_filter(field) {
            names.insert(key.clone());
        }
    }
    for value in values {
        add_filter_names(path.last().map_or("", String::as_str), value, &mut names);
    }
    names.into_iter().collect()
}

fn add_filter_names(field: &str, value: &Value, names: &mut BTreeSet<String>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        if is_keyed_by_filter(field) {
            names.insert(key.clone());
        } else {
            add_filter_names(key, inner, names);
        }
    }
    for item in items(value) {
        add_filter_names(field, item, names);
    }
}

fn is_keyed_by_filter(field: &str) -> bool {
    ["typed_per_filter_config", "filter_metadata"].contains(&field)
}
