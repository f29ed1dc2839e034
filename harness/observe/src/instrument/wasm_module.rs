//! A Wasm module of the user's, and the changes that let stock Envoy run it.

use std::fmt;

use chainproof_resources::names::{WASM_TYPE, short};
use chainproof_xds::proto::any;
use itertools::join;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::own::{OWN, V8, add_upstream_filter, own_filter};

/// A module that is at hand.
#[derive(Default)]
pub struct Module {
    /// Where Envoy finds it, as a DataSource.
    pub code: Value,
    pub size: usize,
    /// The names of the functions that it imports.
    pub imports: Vec<String>,
    /// Whether it was built with one of Higress's SDKs.
    pub has_higress_marker: bool,
    /// How its bytes differ from the user's.
    pub changes: Vec<Change>,
}

/// One thing that is done so that stock Envoy runs a module as the real proxy does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "change", content = "import", rename_all = "kebab-case")]
pub enum Change {
    /// The ABI marker is renamed, and the plugin gets the body while it holds the headers back.
    Marker,
    /// It gets `route_name` and `cluster_name`, and can keep the route.
    Properties,
    /// It can set the buffer limit.
    BufferLimit,
    /// Its Redis calls become HTTP calls to the bridge.
    Redis,
    IdleImport(String),
    FailingImport(String),
    /// This and the rest are of a Golang filter.
    GolangHost,
    BareReplies,
    NoNetwork,
    NoSecrets,
}

/// A real module that runs with changes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Adapted {
    pub name: String,
    pub changes: Vec<Change>,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Marker => f.write_str("ABI 0.2.100 runs as 0.2.1, with the body let through behind held headers"),
            Self::Properties => f.write_str("route_name, cluster_name and clear_route_cache are provided"),
            Self::BufferLimit => f.write_str("it can set the buffer limit, which needs Envoy 1.38"),
            Self::Redis => f.write_str("its Redis calls go to a redis-server of the run's own"),
            Self::IdleImport(name) => write!(f, "{name} does nothing"),
            Self::FailingImport(name) => write!(f, "{name} always fails"),
            Self::GolangHost => f.write_str("chainproof does the part of Envoy's Golang filter"),
            Self::BareReplies => f.write_str("a 200 that it sends itself lacks the route's response headers"),
            Self::NoNetwork => f.write_str("any connection that it opens itself fails"),
            Self::NoSecrets => f.write_str("its generic_secrets are left out"),
        }
    }
}

impl fmt::Display for Adapted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} is the real module, adapted to stock Envoy: {}", short(&self.name), join(&self.changes, "; "))
    }
}

impl Module {
    /// A cluster that no request goes to, with a VM of this module. Envoy may call none of the module's hooks there, so
    /// it needs no config.
    pub fn holder(&self, number: usize) -> Value {
        let name = format!("{OWN}module.{number}");
        let allowed: Map<_, _> = self.imports.iter().map(|import| (import.clone(), json!({}))).collect();
        let plugin = json!({
            "name": name,
            "failure_policy": "FAIL_OPEN",
            "capability_restriction_config": {"allowed_capabilities": allowed},
            "vm_config": {"vm_id": name, "runtime": V8, "code": {"local": self.code}},
        });
        let filter = own_filter("module", any(WASM_TYPE, json!({"config": plugin})));
        let mut cluster = json!({"name": name});
        add_upstream_filter(&mut cluster, filter);
        cluster
    }
}
