//! One proxy's xDS resources, with each filter's origin. `O` says where a filter came from.

mod chain_match;
mod connection;
mod peer;

pub use connection::{Connection, Dial, Tls, Wire};
pub use peer::Peer;
use serde_json::{Value, json};

use crate::names::{HCM_TYPE, Layer, ROUTER_TYPE};
use crate::proto::{self, items, take, take_list, text};

/// All values are in the normal form of [`crate::proto`].
#[derive(Clone)]
pub struct Config<O> {
    pub listeners: Vec<Listener<O>>,
    pub routes: Vec<Value>,
    pub clusters: Vec<Value>,
    pub extensions: Vec<Value>,
    pub fork: Fork,
}

/// How the proxy that a config is for differs from stock Envoy under Istio's agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Fork {
    /// Its Wasm host has Higress's ABI, imports and properties.
    pub wasm_host: bool,
    /// Some of its messages have fields of their own.
    pub own_fields: bool,
    /// Its agent refuses a whole ECDS update if one module cannot be downloaded.
    pub refuses_failed_download: bool,
}

impl Fork {
    pub const NONE: Self = Self { wasm_host: false, own_fields: false, refuses_failed_download: false };
    pub const HIGRESS: Self = Self { wasm_host: true, own_fields: true, refuses_failed_download: true };

    /// Whether its `custom_response` filter or redirect policy has this field, in either spelling, and Envoy's does not.
    pub fn has_own_field(self, name: &str) -> bool {
        const OWN: &str = "withrequestbody maxinternalredirects keeporiginalresponsecode useoriginalrequesturi \
            useoriginalrequestbody onlyredirectupstreamcode";
        self.own_fields && OWN.split(' ').any(|own| own.eq_ignore_ascii_case(&name.replace('_', "")))
    }
}

#[derive(Clone)]
pub struct Listener<O> {
    /// Every field but the two lists below.
    pub body: Value,
    pub listener_filters: Vec<Filter<O>>,
    /// The default chain, if there is one, is last.
    pub chains: Vec<Chain<O>>,
}

#[derive(Clone)]
pub struct Chain<O> {
    /// Every field but the filters.
    pub body: Value,
    pub filters: Vec<Filter<O>>,
    pub is_default: bool,
}

#[derive(Clone)]
pub struct Filter<O> {
    /// Every field but a connection manager's HTTP filters.
    pub body: Value,
    pub http: Vec<Filter<O>>,
    pub origin: O,
    /// Why its config would not behave as a real proxy's does.
    pub unmodelled: Option<String>,
}

fn set_list<T>(message: &mut Value, key: &str, list: impl IntoIterator<Item = T>, to_json: impl Fn(T) -> Value) {
    let list: Vec<_> = list.into_iter().map(to_json).collect();
    if !list.is_empty() {
        message[key] = list.into();
    }
}

impl<O> Default for Config<O> {
    fn default() -> Self {
        Self {
            listeners: Vec::new(),
            routes: Vec::new(),
            clusters: Vec::new(),
            extensions: Vec::new(),
            fork: Fork::NONE,
        }
    }
}

impl<O: Clone> Config<O> {
    pub fn chain_of(&self, dial: &Dial) -> Option<&Chain<O>> {
        self.listeners[dial.listener].chains.get(dial.chain?)
    }

    pub fn to_json(&self) -> Value {
        let listeners: Vec<_> = self.listeners.iter().map(Listener::to_json).collect();
        json!({"listeners": listeners, "routes": self.routes, "clusters": self.clusters, "extension_configs": self.extensions})
    }

    pub fn extension(&self, name: &str) -> Option<&Value> {
        self.extensions.iter().find(|extension| proto::field(extension, "name") == name)
    }

    /// The route configuration of a connection manager, inline or by name.
    pub fn routes_of<'a>(&'a self, manager: &'a Filter<O>) -> Option<&'a Value> {
        let named = || self.routes.iter().find(|routes| routes["name"] == manager.config()["rds"]["route_config_name"]);
        manager.config().get("route_config").or_else(named)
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

impl<O: Clone> Listener<O> {
    pub fn from_json(body: Value, origin: &O) -> Self {
        let mut listener = Self { body, listener_filters: Vec::new(), chains: Vec::new() };
        listener.absorb(origin);
        listener
    }

    /// Moves the filters and chains that `body` holds to the ends of their lists.
    pub fn absorb(&mut self, origin: &O) {
        let filters = take_list(&mut self.body, "listener_filters").into_iter();
        self.listener_filters.extend(filters.map(|filter| Filter::from_json(filter, origin.clone())));
        for chain in take_list(&mut self.body, "filter_chains") {
            self.add_chain(Chain::from_json(chain, origin));
        }
        let Some(default) = take(&mut self.body, "default_filter_chain") else { return };
        match self.chains.last_mut().filter(|chain| chain.is_default) {
            Some(chain) => {
                proto::merge(proto::FILTER_CHAIN, &mut chain.body, &default);
                chain.absorb(origin);
            }
            None => self.chains.push(Chain { is_default: true, ..Chain::from_json(default, origin) }),
        }
    }

    pub fn add_chain(&mut self, chain: Chain<O>) {
        self.chains.insert(self.chains.partition_point(|chain| !chain.is_default), chain);
    }

    pub fn to_json(&self) -> Value {
        let mut listener = self.body.clone();
        set_list(&mut listener, "listener_filters", &self.listener_filters, Filter::to_json);
        set_list(&mut listener, "filter_chains", self.chains.iter().filter(|chain| !chain.is_default), Chain::to_json);
        if let Some(chain) = self.chains.last().filter(|chain| chain.is_default) {
            listener["default_filter_chain"] = chain.to_json();
        }
        listener
    }

    pub fn name(&self) -> &str {
        text(proto::field(&self.body, "name"))
    }

    /// The index of the chain that Envoy picks by `filter_chain_match`.
    pub fn pick_chain(&self, dial: &Dial) -> Option<usize> {
        chain_match::pick(self, dial)
    }

    pub fn port(&self) -> Option<u16> {
        proto::port(&self.body["address"]["socket_address"]["port_value"])
    }
}

impl<O: Clone> Chain<O> {
    pub fn new(body: Value, filters: Vec<Filter<O>>) -> Self {
        Self { body, filters, is_default: false }
    }

    pub fn from_json(body: Value, origin: &O) -> Self {
        let mut chain = Self::new(body, Vec::new());
        chain.absorb(origin);
        chain
    }

    pub fn absorb(&mut self, origin: &O) {
        let filters = take_list(&mut self.body, "filters").into_iter();
        self.filters.extend(filters.map(|filter| Filter::from_json(filter, origin.clone())));
    }

    pub fn to_json(&self) -> Value {
        let mut chain = self.body.clone();
        set_list(&mut chain, "filters", &self.filters, Filter::to_json);
        chain
    }

    pub fn label(&self) -> String {
        Self::label_of(&self.body)
    }

    /// Its name, or else its server names, or else `default`.
    pub fn label_of(body: &Value) -> String {
        match (text(&body["name"]), items(&body["filter_chain_match"]["server_names"])) {
            ("", []) => "default".to_owned(),
            ("", names) => itertools::join(names.iter().map(text), ","),
            (name, _) => name.to_owned(),
        }
    }

    pub fn matches(&self) -> &Value {
        proto::field(&self.body, "filter_chain_match")
    }

    pub fn destination_port(&self) -> Option<u16> {
        proto::port(&self.matches()["destination_port"])
    }

    pub fn manager(&self) -> Option<&Filter<O>> {
        self.filters.iter().find(|filter| filter.is_manager())
    }

    pub fn http_filters(&self) -> &[Filter<O>] {
        self.manager().map_or(&[], |manager| &manager.http)
    }

    /// In the order in which a request meets them.
    pub fn all_filters(&self) -> impl Iterator<Item = (Layer, &Filter<O>)> {
        self.filters.iter().flat_map(|filter| {
            std::iter::once((Layer::Network, filter)).chain(filter.http.iter().map(|http| (Layer::Http, http)))
        })
    }
}

/// Network filters that must be last, by their package below `envoy.extensions.filters.network.`.
const TERMINAL: &str = "http_connection_manager tcp_proxy redis_proxy dubbo_proxy thrift_proxy generic_proxy echo \
    direct_response kafka_mesh rocketmq_proxy sip_proxy";

impl<O: Clone> Filter<O> {
    pub fn new(name: &str, config: Value, origin: O) -> Self {
        Self::leaf(proto::object([("name", name.into()), ("typed_config", config)]), origin)
    }

    /// A filter that holds no others.
    pub fn leaf(body: Value, origin: O) -> Self {
        Self { body, http: Vec::new(), origin, unmodelled: None }
    }

    pub fn from_json(body: Value, origin: O) -> Self {
        let mut filter = Self::leaf(body, origin.clone());
        filter.absorb(&origin);
        filter
    }

    pub fn absorb(&mut self, origin: &O) {
        if !self.is_manager() {
            return;
        }
        let config = &mut self.body["typed_config"];
        if let Some(mut unwrapped) = proto::unwrap_typed_struct(config) {
            // Still a TypedStruct, which the control plane cannot patch (P8, P31).
            take(&mut unwrapped, "@type");
            config["value"] = unwrapped;
        } else if proto::is_typed_struct(config) {
            self.unmodelled = Some("its TypedStruct does not parse as a connection manager".to_owned());
            return;
        }
        let filters = take_list(self.config_mut(), "http_filters").into_iter();
        self.http.extend(filters.map(|body| Self::leaf(body, origin.clone())));
    }

    pub fn to_json(&self) -> Value {
        let mut filter = Filter::leaf(self.body.clone(), ());
        if !self.http.is_empty() {
            set_list(filter.config_mut(), "http_filters", &self.http, Self::to_json);
        }
        filter.body
    }

    pub fn name(&self) -> &str {
        text(proto::field(&self.body, "name"))
    }

    pub fn config_type(&self) -> &str {
        proto::config_type(proto::field(&self.body, "typed_config"))
    }

    /// The fields of its inline config, looking through a TypedStruct.
    pub fn config(&self) -> &Value {
        let config = proto::field(&self.body, "typed_config");
        if proto::is_typed_struct(config) { &config["value"] } else { config }
    }

    fn config_mut(&mut self) -> &mut Value {
        let config = &mut self.body["typed_config"];
        if proto::is_typed_struct(config) { &mut config["value"] } else { config }
    }

    pub fn is_manager(&self) -> bool {
        self.config_type() == HCM_TYPE && self.unmodelled.is_none()
    }

    pub fn is_discovered(&self) -> bool {
        !proto::field(&self.body, "config_discovery").is_null()
    }

    pub fn is_terminal(&self) -> bool {
        let message = self.config_type();
        let package = message.strip_prefix("envoy.extensions.filters.network.").and_then(|p| p.split('.').next());
        message == ROUTER_TYPE || package.is_some_and(|package| TERMINAL.split_ascii_whitespace().any(|t| t == package))
    }
}
