//! The short names by which people refer to filters.

use std::collections::BTreeSet;

use chainproof_mesh::Mesh;
use chainproof_observe::GolangConfig;
use chainproof_planner::KNOWN_NAMES;
use chainproof_planner::config::Config;
use chainproof_resources::Inputs;
use chainproof_resources::names::{HCM, Layer, METADATA_EXCHANGE, NETWORK_PREFIX, plugin_id, short};
use chainproof_text::suggestion;
use chainproof_xds::proto::{items, text};
use itertools::join;
use serde_json::Value;

const BUILT_IN_PREFIX: &str = "envoy.filters.";

/// Every filter name that the input, its configs or a dialect has.
#[derive(Default)]
pub struct Names {
    in_chains: BTreeSet<String>,
    elsewhere: BTreeSet<String>,
    /// What each name is given to, in a chain or in a patch.
    uses: BTreeSet<(String, Use)>,
    /// The `plugin_name` and the `library_id` of each Golang filter.
    golang_aliases: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    HttpFilter,
    NetworkFilter,
    /// A listener filter, a route or a cluster, which no trace lists.
    Other,
}

impl Names {
    pub fn add_mesh(&mut self, mesh: &Mesh) {
        self.elsewhere.extend(mesh.store.filter_names.iter().cloned());
    }

    pub fn add_config(&mut self, config: &Config) {
        let used_as = |layer| if layer == Layer::Network { Use::NetworkFilter } else { Use::HttpFilter };
        let distinct: BTreeSet<_> = config.filters().map(|(layer, filter)| (filter.name(), used_as(layer))).collect();
        for (name, used_as) in distinct {
            self.in_chains.insert(name.to_owned());
            self.uses.insert((name.to_owned(), used_as));
        }
        for filter in config.filters().map(|(_, filter)| &*filter.body).chain(&config.extensions) {
            self.add_aliases(filter);
        }
    }

    pub(crate) fn add_inputs(&mut self, inputs: &Inputs) {
        for patch in inputs.manifests.iter().flat_map(|manifest| items(&manifest.spec()["configPatches"])) {
            let used_as = match text(&patch["applyTo"]) {
                "HTTP_FILTER" | "EXTENSION_CONFIG" => Use::HttpFilter,
                "NETWORK_FILTER" => Use::NetworkFilter,
                _ => Use::Other,
            };
            self.uses.insert((text(&patch["patch"]["value"]["name"]).to_owned(), used_as));
            self.add_aliases(&patch["patch"]["value"]);
        }
    }

    fn add_aliases(&mut self, filter: &Value) {
        let aliases = GolangConfig::of(&filter["typed_config"]).into_iter().flat_map(GolangConfig::aliases);
        self.golang_aliases.extend(aliases.map(str::to_owned));
    }

    /// As [`Self::resolve`], for the name that a module is given under. A Golang filter's alias stays as it is.
    pub fn resolve_module(&self, written: &str, is_tcp: bool) -> Result<String, String> {
        self.resolve(written, is_tcp).or_else(|cause| self.golang_aliases.get(written).cloned().ok_or(cause))
    }

    /// Why no trace could list this full name: on the way in, or with `is_response` on the way back.
    pub(crate) fn untraceable(&self, name: &str, is_http_only: bool) -> Option<&'static str> {
        let is = |used_as| self.uses.contains(&(name.to_owned(), used_as));
        let is_network = is(Use::NetworkFilter) || name.starts_with(NETWORK_PREFIX);
        match (is(Use::HttpFilter), is_network) {
            (false, true) if is_http_only => {
                Some("is a network filter, and a response or a body passes only HTTP filters")
            }
            (false, false) if is(Use::Other) => Some("is neither an HTTP nor a network filter, so no trace lists it"),
            _ => None,
        }
    }

    /// Whether what a user wrote can only mean a network filter.
    pub(crate) fn is_only_of_network(&self, written: &str) -> bool {
        self.resolve(written, false).is_ok_and(|full| {
            let is = |used_as| self.uses.contains(&(full.clone(), used_as));
            (is(Use::NetworkFilter) || full.starts_with(NETWORK_PREFIX)) && !is(Use::HttpFilter)
        })
    }

    /// The plugins in a chain that reports show by this name.
    pub(crate) fn plugins_called(&self, name: &str) -> impl Iterator<Item = &String> {
        self.in_chains.iter().filter(move |full| plugin_id(full).is_some() && short(full) == name)
    }

    pub fn add(&mut self, name: &str) {
        self.elsewhere.insert(name.to_owned());
    }

    fn of_input(&self) -> impl Iterator<Item = &String> {
        self.in_chains.iter().chain(&self.elsewhere)
    }

    /// Those of the input, and those that any dialect generates.
    fn all(&self) -> impl Iterator<Item = String> {
        let expand = |name: &str| {
            if name.starts_with("http.") || name.starts_with("network.") {
                format!("{BUILT_IN_PREFIX}{name}")
            } else {
                name.to_owned()
            }
        };
        self.of_input().cloned().chain(KNOWN_NAMES.split_whitespace().map(expand))
    }

    /// The full name, or why there is none. `rbac` is the HTTP filter unless `is_tcp`.
    pub fn resolve(&self, written: &str, is_tcp: bool) -> Result<String, String> {
        let name = unabbreviated(written);
        for exact in [written, &name] {
            if self.in_chains.contains(exact) || self.elsewhere.contains(exact) {
                return Ok(exact.to_owned());
            }
        }
        let fits = |full: &String| *full == name || short(full) == name || plugin_id(full) == Some(&name);
        let are_built_in = |names: &BTreeSet<String>| names.iter().all(|full| full.starts_with(BUILT_IN_PREFIX));

        let mut found: BTreeSet<_> = self.of_input().filter(|full| fits(full)).cloned().collect();
        found.retain(|full| !self.is_served_under_another_name(full));
        let is_of_both_layers = ["rbac", "ext_authz"].contains(&written);
        if found.is_empty() || (is_of_both_layers && are_built_in(&found)) {
            found.extend(self.all().filter(fits));
        }
        if found.len() > 1 && are_built_in(&found) {
            found.retain(|full| full.starts_with(NETWORK_PREFIX) == is_tcp);
        }
        if found.len() > 1 {
            return Err(format!("`{written}` is ambiguous. Write one of {}", join(&found, ", ")));
        }
        found.pop_first().ok_or_else(|| {
            let all: Vec<_> = self.all().collect();
            let hint = suggestion(written, all.iter().flat_map(|full| [short(full), full]));
            format!("no filter is called `{written}`{hint}")
        })
    }

    /// A real control plane may give the input's plugin another filter name than the dialect does.
    fn is_served_under_another_name(&self, full: &str) -> bool {
        !self.in_chains.contains(full)
            && plugin_id(full).is_some_and(|id| self.in_chains.iter().any(|other| plugin_id(other) == Some(id)))
    }
}

fn unabbreviated(written: &str) -> String {
    match written {
        "mx" => METADATA_EXCHANGE.to_owned(),
        "hcm" => HCM.to_owned(),
        _ => written.strip_prefix("net.").map_or_else(|| written.to_owned(), |rest| format!("{NETWORK_PREFIX}{rest}")),
    }
}
