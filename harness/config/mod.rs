//! One proxy's xDS resources, with each filter's origin. The planner, dumps and webhooks all produce this.

mod chain_match;
mod connection;
mod dialling;
mod origin;

pub use connection::{Connection, Dial, Role, Tls, Wire};
pub use origin::{Origin, Source};
use serde_json::{Value, json};

use crate::names::{HCM_TYPE, Layer, ROUTER_TYPE};
use crate::proto::{self, items, take, take_list, text};

/// All values are in the normal form of [`crate::proto`].
#[derive(Clone, Default)]
pub struct Config {
    pub listeners: Vec<Listener>,
    pub routes: Vec<Value>,
    pub clusters: Vec<Value>,
    pub extensions: Vec<Value>,
}

#[derive(Clone)]
pub struct Listener {
    /// Every field but the two lists below.
    pub body: Value,
    pub listener_filters: Vec<Filter>,
    /// The default chain, if there is one, is last.
    pub chains: Vec<Chain>,
}

#[derive(Clone)]
pub struct Chain {
    /// Every field but the filters.
    pub body: Value,
    pub filters: Vec<Filter>,
    pub is_default: bool,
}

#[derive(Clone)]
pub struct Filter {
    /// Every field but a connection manager's HTTP filters.
    pub body: Value,
    pub http: Vec<Filter>,
    pub origin: Origin,
}

fn set_list<T>(message: &mut Value, key: &str, list: impl IntoIterator<Item = T>, to_json: impl Fn(T) -> Value) {
    let list: Vec<_> = list.into_iter().map(to_json).collect();
    if !list.is_empty() {
        message[key] = list.into();
    }
}

impl Config {
    pub fn to_json(&self) -> Value {
        let listeners: Vec<_> = self.listeners.iter().map(Listener::to_json).collect();
        json!({"listeners": listeners, "routes": self.routes, "clusters": self.clusters, "extension_configs": self.extensions})
    }

    pub fn extension(&self, name: &str) -> Option<&Value> {
        self.extensions.iter().find(|extension| extension["name"] == name)
    }

    /// The route configuration of a connection manager, inline or by name.
    pub fn routes_of<'a>(&'a self, manager: &'a Filter) -> Option<&'a Value> {
        let named = || self.routes.iter().find(|routes| routes["name"] == manager.config()["rds"]["route_config_name"]);
        manager.config().get("route_config").or_else(named)
    }

    /// Every network and HTTP filter.
    pub fn filters(&self) -> impl Iterator<Item = (Layer, &Filter)> {
        self.listeners.iter().flat_map(|listener| &listener.chains).flat_map(Chain::all_filters)
    }

    /// Those of [`Self::filters`], and the listener filters too.
    pub fn filters_of_every_layer(&self) -> impl Iterator<Item = &Filter> {
        let listener_filters = self.listeners.iter().flat_map(|listener| &listener.listener_filters);
        self.filters().map(|(_, filter)| filter).chain(listener_filters)
    }
}

impl Listener {
    pub fn from_json(body: Value, origin: &Origin) -> Self {
        let mut listener = Self { body, listener_filters: Vec::new(), chains: Vec::new() };
        listener.absorb(origin);
        listener
    }

    /// Moves the filters and chains that `body` holds to the ends of their lists.
    pub fn absorb(&mut self, origin: &Origin) {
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

    pub fn add_chain(&mut self, chain: Chain) {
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
        text(&self.body["name"])
    }

    pub fn port(&self) -> Option<u16> {
        proto::port(&self.body["address"]["socket_address"]["port_value"])
    }
}

impl Chain {
    pub fn new(body: Value, filters: Vec<Filter>) -> Self {
        Self { body, filters, is_default: false }
    }

    pub fn from_json(body: Value, origin: &Origin) -> Self {
        let mut chain = Self::new(body, Vec::new());
        chain.absorb(origin);
        chain
    }

    pub fn absorb(&mut self, origin: &Origin) {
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
            ("", names) => crate::text::join(names.iter().map(text), ","),
            (name, _) => name.to_owned(),
        }
    }

    pub fn matches(&self) -> &Value {
        &self.body["filter_chain_match"]
    }

    pub fn destination_port(&self) -> Option<u16> {
        proto::port(&self.matches()["destination_port"])
    }

    pub fn manager(&self) -> Option<&Filter> {
        self.filters.iter().find(|filter| filter.is_manager())
    }

    pub fn http_filters(&self) -> &[Filter] {
        self.manager().map_or(&[], |manager| &manager.http)
    }

    /// In the order in which a request meets them.
    pub fn all_filters(&self) -> impl Iterator<Item = (Layer, &Filter)> {
        self.filters.iter().flat_map(|filter| {
            std::iter::once((Layer::Network, filter)).chain(filter.http.iter().map(|http| (Layer::Http, http)))
        })
    }
}

/// Network filters that must be last, by their package below `envoy.extensions.filters.network.`.
const TERMINAL: &str = "http_connection_manager tcp_proxy redis_proxy dubbo_proxy thrift_proxy generic_proxy echo \
    direct_response kafka_mesh rocketmq_proxy sip_proxy";

impl Filter {
    pub fn new(name: &str, config: Value, origin: Origin) -> Self {
        let mut body = json!({"name": name});
        body["typed_config"] = config;
        Self { body, http: Vec::new(), origin }
    }

    pub fn from_json(body: Value, origin: Origin) -> Self {
        let mut filter = Self { body, http: Vec::new(), origin: origin.clone() };
        filter.absorb(&origin);
        filter
    }

    pub fn absorb(&mut self, origin: &Origin) {
        if !self.is_manager() {
            return;
        }
        let config = &mut self.body["typed_config"];
        if let Some(mut unwrapped) = proto::unwrap_typed_struct(config) {
            // Still a TypedStruct, which the control plane cannot patch (P8, P31).
            take(&mut unwrapped, "@type");
            config["value"] = unwrapped;
        } else if proto::is_typed_struct(config) {
            self.origin.unmodelled = Some("its TypedStruct does not parse as a connection manager".to_owned());
            return;
        }
        let filters = take_list(self.config_mut(), "http_filters").into_iter();
        self.http.extend(filters.map(|body| Self { body, http: Vec::new(), origin: origin.clone() }));
    }

    pub fn to_json(&self) -> Value {
        let mut filter = Self { body: self.body.clone(), http: Vec::new(), origin: Origin::external("") };
        if !self.http.is_empty() {
            set_list(filter.config_mut(), "http_filters", &self.http, Self::to_json);
        }
        filter.body
    }

    pub fn name(&self) -> &str {
        text(&self.body["name"])
    }

    pub fn config_type(&self) -> &str {
        proto::config_type(&self.body["typed_config"])
    }

    /// The fields of its inline config, looking through a TypedStruct.
    pub fn config(&self) -> &Value {
        let config = &self.body["typed_config"];
        if proto::is_typed_struct(config) { &config["value"] } else { config }
    }

    fn config_mut(&mut self) -> &mut Value {
        let config = &mut self.body["typed_config"];
        if proto::is_typed_struct(config) { &mut config["value"] } else { config }
    }

    pub fn is_manager(&self) -> bool {
        self.config_type() == HCM_TYPE && self.origin.unmodelled.is_none()
    }

    pub fn is_discovered(&self) -> bool {
        self.body.get("config_discovery").is_some()
    }

    pub fn is_terminal(&self) -> bool {
        let message = self.config_type();
        let package = message.strip_prefix("envoy.extensions.filters.network.").and_then(|p| p.split('.').next());
        message == ROUTER_TYPE || package.is_some_and(|package| TERMINAL.split_whitespace().any(|t| t == package))
    }
}
