//! Golang filters that run for real: in the host, or in an Envoy that has the Golang filter itself.

mod config;
mod routes;
mod settings;

use chainproof_envoy::Version;
use chainproof_planner::config::Filter;
use chainproof_resources::names::{GOLANG_TYPE, Layer};
use chainproof_xds::proto;
pub use config::GolangConfig;
use serde_json::{Value, json};
pub(super) use settings::Settings;
pub(crate) use settings::{GOLANG_HOST, GOLANG_HOST_FILE};

use super::own::own_filter;
use super::substitutes::{Marking, Substitute, push_once};
use super::tracers::NATIVE_TYPE;
use super::{Adapted, Behaviour, Change, Instrumenter};
use crate::Need;
use crate::modules::Library;

const FULL_DUPLEX: Version = Version(1, 39, 0);

/// For an Envoy that has the Golang filter. Its secrets would come from a control plane.
fn in_own_filter(config: GolangConfig, library: &Library) -> Value {
    let mut fields = json!({"library_path": library.path});
    for name in ["library_id", "plugin_name", "plugin_config", "merge_policy"] {
        if !config.field(name).is_null() {
            fields[name] = config.field(name).clone();
        }
    }
    proto::typed_struct(GOLANG_TYPE, fields)
}

impl Instrumenter<'_> {
    pub(super) fn golang_filter(&mut self, layer: Layer, name: &str, config: &Value) -> Substitute {
        match self.real_golang_filter(name, config) {
            Ok(config) => {
                push_once(&mut self.out.code.libraries, name);
                Substitute { config, marking: Marking::Guarded, stand_in: None }
            }
            Err(reason) => self.tracer(layer, name, &Behaviour::default(), config, &reason),
        }
    }

    /// Whether the Envoy at hand has the Golang filter itself.
    fn has_own_golang_filter(&self) -> bool {
        self.rig.has(GOLANG_TYPE)
    }

    /// Its config for Envoy, or why it gets a stand-in.
    fn real_golang_filter(&mut self, name: &str, config: &Value) -> Result<Value, String> {
        let Some((config, library)) = GolangConfig::of(config).zip(self.setup.libraries.get(name)) else {
            let has_filter = self.has_own_golang_filter();
            return Err(
                if has_filter { "its library is not at hand" } else { "stock Envoy has no Golang filter" }.into()
            );
        };
        if let Some(ban) = &self.rig.code_ban {
            return Err(ban.clone());
        }
        if !self.rig.is_pooled() {
            return Err("only the harness's own Envoys run its library".into());
        }
        let mut changes = Vec::new();
        let served = if self.has_own_golang_filter() {
            if !config.field("generic_secrets").is_null() {
                changes.push(Change::NoSecrets);
            }
            in_own_filter(config, library)
        } else {
            changes.push(Change::GolangHost);
            self.in_host(name, config, library)?
        };
        if library.can_dial && self.rig.is_confined {
            changes.push(Change::NoNetwork);
        }
        self.out.note_adapted(Adapted { name: name.to_owned(), changes });
        Ok(served)
    }

    fn in_host(&mut self, name: &str, config: GolangConfig, library: &Library) -> Result<Value, String> {
        if GOLANG_HOST.is_empty() {
            return Err("only a chainproof that is built for Linux with glibc can host its library".into());
        }
        if !self.meets(Need::GolangFilter(name.to_owned())) {
            return Err("this Envoy is too old to host its library".into());
        }
        let plugin_config = config::encoded(config.field("plugin_config"));
        let settings = Settings {
            mark: self.mark(name),
            library: library.path.clone(),
            plugin_name: config.plugin_name().to_owned(),
            configs: vec![plugin_config.map_err(|error| format!("its plugin_config is {error}"))?],
            config_keys: Vec::new(),
            can_inject: library.can_inject,
            can_refresh_route: library.can_refresh_route,
            is_half_duplex: self.rig.version < Some(FULL_DUPLEX),
        };
        let served = settings.packed(NATIVE_TYPE);
        self.hosted_golang.insert(name.to_owned(), settings);
        Ok(served)
    }

    /// The filter that follows a hosted Golang filter at once, and takes the response for it.
    pub(super) fn second_half(&mut self, name: &str, first: &Value) -> Option<Value> {
        self.hosted_golang.get(name)?;
        let mut half = own_filter(&format!("golang-response.{name}"), settings::helper("response"));
        if first["disabled"] == true {
            half["disabled"] = true.into();
        }
        // A route that switches the filter on or off must switch this one too.
        self.http_filters.get_mut(name)?.probes.push(proto::text(&half["name"]).to_owned());
        Some(half)
    }

    /// If any of these filters is hosted, puts the host's lookouts around all but the router. They are
    /// `served` from the index `first` on.
    pub(super) fn add_lookouts(&self, filters: &[Filter], served: &mut Vec<Value>, first: usize) {
        if filters.iter().any(|filter| self.hosted_golang.contains_key(filter.name())) {
            let lookout = |post| own_filter(&format!("golang-lookout.{post}"), settings::helper(post));
            served.insert(served.len() - 1, lookout("before-router"));
            served.insert(first, lookout("first"));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Arc;

    use chainproof_mesh::Role;
    use chainproof_planner::config::{Config, Connection, Dialling, Listener, Origin};
    use chainproof_resources::names::{HCM, HCM_TYPE, ROUTER, ROUTER_TYPE};
    use chainproof_xds::proto::any;

    use super::*;
    use crate::instrument::{Entry, Legend, Rig, Setup, instrument, socket_address};

    #[test]
    fn an_envoy_that_has_the_golang_filter_runs_the_library_itself() {
        let own = json!({"libraryId": "a", "libraryPath": "/real.so", "pluginName": "b"});
        let per_route = any(config::PER_ROUTE_TYPE, json!({"plugins_config": {"b": {"disabled": true}}}));
        let manager = json!({
            "route_config": {"typed_per_filter_config": {"go": per_route}},
            "http_filters": [
                {"name": "go", "typed_config": any(GOLANG_TYPE, own)},
                {"name": ROUTER, "typed_config": any(ROUTER_TYPE, json!({}))},
            ],
        });
        let address = ([0, 0, 0, 0], 8080).into();
        let chain = json!({"filters": [{"name": HCM, "typed_config": any(HCM_TYPE, manager)}]});
        let listener = json!({"name": "l", "address": socket_address(address), "filter_chains": [chain]});
        let listeners = vec![Listener::from_json(listener, &Origin::external("a test"))];
        let config = Config { listeners, ..Config::default() };

        let types = HashSet::from([GOLANG_TYPE, ROUTER_TYPE].map(String::from));
        let entry = Entry::Pooled { suffix: String::new() };
        let rig = Rig { types: Some(&types), entry, ..Rig::foreign(address, socket_address(address), None) };
        let library = Library { path: "/staged.so".into(), ..Library::default() };
        let setup = Setup { libraries: [("go".into(), Arc::new(library))].into(), ..Setup::default() };
        let dial = config.dial(Role::Gateway, &Connection::default()).unwrap();
        let served = instrument(&config, &[dial], &rig, &setup, &mut Legend::default());

        let fields_of = |message| {
            let fields = |part| GolangConfig::of_type(part, message).map(|config| config.0.clone());
            proto::find_within(&served.listeners[0], &fields)
        };
        let expected = json!({"library_path": "/staged.so", "library_id": "a", "plugin_name": "b"});
        assert_eq!(fields_of(GOLANG_TYPE), Some(expected));
        assert_eq!(fields_of(config::PER_ROUTE_TYPE).unwrap()["plugins_config"], json!({"b": {"disabled": true}}));
        assert_eq!(fields_of(NATIVE_TYPE), None);
        assert!(served.stand_ins.is_empty() && served.unmet.is_empty());
    }
}
