//! One proxy's xDS resources, with each filter's origin. `O` says where a filter came from.

mod chain;
mod chain_match;
mod connection;
mod directory;
mod filter;
mod fork;
mod listener;
mod peer;
mod shared;

use std::collections::BTreeSet;

pub use chain::Chain;
pub use connection::{Connection, Dial, Tls, Wire};
pub use directory::{Directory, Record, Served};
pub use filter::{Filter, without_repeats};
pub use fork::Fork;
pub use listener::Listener;
pub use peer::Peer;
use serde_json::{Value, json};
pub use shared::SharedValue;

use crate::names::Layer;
use crate::proto;

/// All values are in the normal form of [`crate::proto`].
#[derive(Clone)]
pub struct Config<O> {
    pub listeners: Vec<Listener<O>>,
    pub routes: Vec<Value>,
    pub clusters: Vec<Value>,
    /// One `ClusterLoadAssignment` for each name that a cluster asks EDS for.
    pub endpoints: Vec<Value>,
    /// The clusters that are known to have no endpoint. One whose pods the input does not show is not among them.
    pub empty_clusters: BTreeSet<String>,
    /// Those that have none in the input, which is silent on their pods. A request to one is answered all the same.
    pub clusters_with_assumed_pods: BTreeSet<String>,
    /// Those that a filter calls, and that are known not to exist. It holds only if the config covers every service.
    pub missing_clusters: BTreeSet<String>,
    pub extensions: Vec<Value>,
    pub fork: Fork,
    pub directory: Directory,
}

impl<O> Default for Config<O> {
    fn default() -> Self {
        Self {
            listeners: Vec::new(),
            routes: Vec::new(),
            clusters: Vec::new(),
            endpoints: Vec::new(),
            empty_clusters: BTreeSet::new(),
            clusters_with_assumed_pods: BTreeSet::new(),
            missing_clusters: BTreeSet::new(),
            extensions: Vec::new(),
            fork: Fork::NONE,
            directory: Directory::default(),
        }
    }
}

impl<O: Clone> Config<O> {
    pub fn chain_of(&self, dial: &Dial) -> Option<&Chain<O>> {
        self.listeners[dial.listener].chains.get(dial.chain?)
    }

    pub fn to_json(&self) -> Value {
        let listeners: Vec<_> = self.listeners.iter().map(Listener::to_json).collect();
        json!({
            "listeners": listeners,
            "routes": self.routes,
            "clusters": self.clusters,
            "endpoints": self.endpoints,
            "extension_configs": self.extensions,
        })
    }

    pub fn extension(&self, name: &str) -> Option<&Value> {
        self.extensions.iter().find(|extension| proto::field(extension, "name") == name)
    }

    /// The route configuration of a connection manager, inline or by name.
    pub fn routes_of<'a>(&'a self, manager: &'a Filter<O>) -> Option<&'a Value> {
        let config = manager.config();
        let named = || self.routes.iter().find(|routes| routes["name"] == config["rds"]["route_config_name"]);
        config.get("route_config").or_else(named)
    }

    /// Every network and HTTP filter.
    pub fn filters(&self) -> impl Iterator<Item = (Layer, &Filter<O>)> {
        self.listeners.iter().flat_map(|listener| &listener.chains).flat_map(Chain::all_filters)
    }

    /// Those of [`Self::filters`], and the listener filters too.
    pub fn filters_of_every_layer(&self) -> impl Iterator<Item = &Filter<O>> {
        let listener_filters = self.listeners.iter().flat_map(|listener| &listener.listener_filters);
        self.filters().map(|(_, filter)| filter).chain(listener_filters)
    }
}
