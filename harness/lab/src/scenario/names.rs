//! The short names by which people refer to filters.

use std::collections::BTreeSet;

use chainproof_model::config::Config;
use chainproof_model::manifest::Mesh;
use chainproof_model::names::{HCM, METADATA_EXCHANGE, NETWORK_PREFIX, plugin_id, short};
use chainproof_model::plan::KNOWN_NAMES;
use chainproof_text::{join, suggestion};

/// Every filter name that the input, its configs or a dialect has.
#[derive(Default)]
pub struct Names {
    in_chains: BTreeSet<String>,
    elsewhere: BTreeSet<String>,
}

impl Names {
    pub fn add_mesh(&mut self, mesh: &Mesh) {
        self.elsewhere.extend(mesh.store.filter_names.iter().cloned());
    }

    pub fn add_config(&mut self, config: &Config) {
        self.in_chains.extend(
            config.filters().map(|(_, filter)| filter.name()).collect::<BTreeSet<_>>().into_iter().map(str::to_owned),
        );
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
