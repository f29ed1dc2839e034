//! A filter's config and those of its routes, which Go parses, merges and destroys.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use crate::go::{HttpConfig, Library, Text};
use crate::wire::{self, Field};
use crate::{envoy, lock, report};

/// What the harness says about a filter. `instrument/golang/settings.rs` there writes it, and explains each field.
#[derive(Default)]
pub struct Settings {
    pub mark: String,
    library: Vec<u8>,
    pub plugin_name: Vec<u8>,
    configs: Vec<Vec<u8>>,
    config_keys: Vec<Vec<u8>>,
    pub can_inject: bool,
    pub can_refresh_route: bool,
    pub is_half_duplex: bool,
}

impl Settings {
    fn read(message: &[u8]) -> Self {
        let mut settings = Self::default();
        for field in wire::fields(message) {
            match field {
                (1, Field::Bytes(mark)) => settings.mark = String::from_utf8_lossy(mark).into(),
                (2, Field::Bytes(path)) => settings.library = path.into(),
                (3, Field::Bytes(name)) => settings.plugin_name = name.into(),
                (4, Field::Bytes(config)) => settings.configs.push(config.into()),
                (5, Field::Bytes(key)) => settings.config_keys.push(key.into()),
                (6, _) => settings.can_inject = true,
                (7, _) => settings.can_refresh_route = true,
                (8, _) => settings.is_half_duplex = true,
                _ => {}
            }
        }
        settings
    }

    fn load_library(&self) -> Option<&'static Library> {
        let explain = |cause: &String| report::failure(&self.mark, &format!("its library did not load: {cause}"));
        Library::load(&self.library).inspect_err(explain).ok()
    }
}

/// A config that Go holds, until this is dropped.
struct Parsed {
    library: &'static Library,
    id: u64,
}

impl Parsed {
    fn new(settings: &Settings, config: &[u8], is_of_route: bool) -> Option<Self> {
        let library = settings.load_library()?;
        let argument = HttpConfig {
            plugin_name: Text::of(&settings.plugin_name),
            config: Text::of(config),
            is_route_config: is_of_route.into(),
            concurrency: envoy::get_concurrency(),
        };
        // Go keeps that of a filter as the handle of its metrics, and finalizes it.
        let id = (library.new_config)(if is_of_route { &argument } else { Box::into_raw(Box::new(argument)) });
        if id == 0 {
            let whose = if is_of_route { "a route's config" } else { "its plugin_config" };
            report::failure(&settings.mark, &format!("it refuses {whose}"));
            return None;
        }
        Some(Self { library, id })
    }
}

impl Drop for Parsed {
    fn drop(&mut self) {
        (self.library.destroy_config)(self.id, 0);
    }
}

pub struct FilterConfig {
    pub settings: Arc<Settings>,
    parsed: Parsed,
}

impl FilterConfig {
    pub fn new(message: &[u8]) -> Option<Self> {
        let settings = Settings::read(message);
        let parsed = Parsed::new(&settings, settings.configs.first()?, false)?;
        Some(Self { settings: Arc::new(settings), parsed })
    }

    pub fn library(&self) -> &'static Library {
        self.parsed.library
    }

    /// Go's id of the config that holds on a route.
    pub fn id_on(&self, route: Option<&RouteConfig>) -> u64 {
        let levels = route.iter().flat_map(|route| &route.0);
        levels.fold(self.parsed.id, |parent, level| level.merged_into(parent, &self.settings.plugin_name))
    }
}

/// Envoy gives a module only the most specific config of a route, so that one lists all that lead to it.
pub struct RouteConfig(Vec<Arc<Level>>);

/// The config on one route configuration, virtual host, route or member of a split.
struct Level {
    own: Parsed,
    merged: Mutex<Option<Merged>>,
}

struct Merged {
    parent: u64,
    result: Parsed,
}

impl RouteConfig {
    pub fn new(message: &[u8]) -> Option<Self> {
        /// So that the routes of a virtual host share its config, which may hold state.
        static LEVELS: Mutex<BTreeMap<Vec<u8>, Weak<Level>>> = Mutex::new(BTreeMap::new());
        let settings = Settings::read(message);
        let mut known = lock(&LEVELS);
        let mut levels = Vec::new();
        for (key, config) in settings.config_keys.iter().zip(&settings.configs) {
            let level = match known.get(key).and_then(Weak::upgrade) {
                Some(level) => level,
                None => Arc::new(Level { own: Parsed::new(&settings, config, true)?, merged: Mutex::default() }),
            };
            known.insert(key.clone(), Arc::downgrade(&level));
            levels.push(level);
        }
        Some(Self(levels))
    }
}

impl Level {
    /// Go merges them once, and again when the parent has changed.
    fn merged_into(&self, parent: u64, plugin_name: &[u8]) -> u64 {
        let mut merged = lock(&self.merged);
        if let Some(merged) = merged.as_ref().filter(|merged| merged.parent == parent) {
            return merged.result.id;
        }
        let library = self.own.library;
        let id = (library.merge_configs)(plugin_name.as_ptr(), plugin_name.len(), parent, self.own.id);
        *merged = Some(Merged { parent, result: Parsed { library, id } });
        id
    }
}
