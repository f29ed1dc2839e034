//! The short names by which people refer to filters.

use std::collections::BTreeSet;

use chainproof_mesh::Mesh;
use chainproof_planner::KNOWN_NAMES;
use chainproof_planner::config::Config;
use chainproof_resources::Inputs;
use chainproof_resources::names::{HCM, Layer, METADATA_EXCHANGE, NETWORK_PREFIX, plugin_id, short};
use chainproof_text::suggestion;
use chainproof_xds::proto::{items, text};
use itertools::{Itertools, join};

/// Every filter name that the input, its configs or a dialect has.
#[derive(Default)]
pub struct Names {
    in_chains: BTreeSet<String>,
    elsewhere: BTreeSet<String>,
    /// What each name is given to, in a chain or in a patch.
    uses: BTreeSet<(String, Use)>,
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
        let distinct =
            config.filters().map(|(layer, filter)| (filter.name(), used_as(layer))).sorted().dedup().collect_vec();
        for (name, used_as) in distinct {
            self.in_chains.insert(name.to_owned());
            self.uses.insert((name.to_owned(), used_as));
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
        }
    }

    /// Why no trace could list this full name: on the way in, or with `is_response` on the way back.
    pub(crate) fn untraceable(&self, name: &str, is_response: bool) -> Option<&'static str> {
        let is = |used_as| self.uses.contains(&(name.to_owned(), used_as));
        let is_network = is(Use::NetworkFilter) || name.starts_with(NETWORK_PREFIX);
        match (is(Use::HttpFilter), is_network) {
            (false, true) if is_response => Some("is a network filter, and a response path lists only HTTP filters"),
            (false, false) if is(Use::Other) => Some("is neither an HTTP nor a network filter, so no trace lists it"),
            _ => None,
        }
    }

    /// The plugins in a chain that reports show by this name.
    pub(crate) fn plugins_called(&self, name: &str) -> impl Iterator<Item = &String> {
        self.in_chains.iter().filter(move |full| plugin_id(full).is_some() && short(full) == name)
    }

    pub fn add(&mut self, name: &str) {
        self.elsewhere.insert(name.to_owned());
    }

    fn all(&self) -> impl Iterator<Item = String> {
        let expand = |name: &str| {
            if name.starts_with("http.") || name.starts_with("network.") {
                format!("envoy.filters.{name}")
            } else {
                name.to_owned()
            }
        };
        self.in_chains.iter().chain(&self.elsewhere).cloned().chain(KNOWN_NAMES.split_whitespace().map(expand))
    }

    /// The full name, or why there is none. `rbac` is the HTTP filter unless `is_tcp`.
    pub fn resolve(&self, written: &str, is_tcp: bool) -> Result<String, String> {
        let name = match (written, written.strip_prefix("net.")) {
            ("mx", _) => METADATA_EXCHANGE.to_owned(),
            ("hcm", _) => HCM.to_owned(),
            (_, Some(rest)) => format!("{NETWORK_PREFIX}{rest}"),
            _ => written.to_owned(),
        };
        if let Some(exact) =
            [written, &name].into_iter().find(|name| self.in_chains.contains(*name) || self.elsewhere.contains(*name))
        {
            return Ok(exact.to_owned());
        }
        let fits = |full: &String| *full == name || short(full) == name || plugin_id(full) == Some(&name);
        let mut found: BTreeSet<_> =
            self.in_chains.iter().chain(&self.elsewhere).filter(|full| fits(full)).cloned().collect();
        // A real control plane may give the input's plugin another filter name than the dialect does.
        found.retain(|full| {
            self.in_chains.contains(full)
                || plugin_id(full).is_none_or(|id| self.in_chains.iter().all(|other| plugin_id(other) != Some(id)))
        });
        if found.iter().all(|full| full.starts_with("envoy.filters."))
            && (found.is_empty() || ["rbac", "ext_authz"].contains(&written))
        {
            found.extend(self.all().filter(fits));
        }
        if found.len() > 1 && found.iter().all(|full| full.starts_with("envoy.filters.")) {
            found.retain(|full| full.starts_with(NETWORK_PREFIX) == is_tcp);
        }
        match (found.first(), found.len()) {
            (Some(only), 1) => Ok(only.clone()),
            (Some(_), _) => Err(format!("`{written}` is ambiguous. Write one of {}", join(&found, ", "))),
            (None, _) => {
                let all: Vec<_> = self.all().collect();
                Err(format!(
                    "no filter is called `{written}`{}",
                    suggestion(written, all.iter().flat_map(|full| [short(full), full]))
                ))
            }
        }
    }
}
