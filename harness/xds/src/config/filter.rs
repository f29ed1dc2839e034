//! A filter of any layer. A connection manager has its HTTP filters taken out of its JSON.

use std::collections::HashMap;

use serde_json::Value;

use super::shared::SharedValue;
use crate::names::{HCM_TYPE, ROUTER_TYPE};
use crate::proto::{self, set_list, take, take_list, text};

#[derive(Clone)]
pub struct Filter<O> {
    /// Every field but a connection manager's HTTP filters.
    pub body: SharedValue,
    pub http: Vec<Filter<O>>,
    pub origin: O,
    /// Why its config would not behave as a real proxy's does.
    pub unmodelled: Option<String>,
}

/// Network filters that must be last, by their package below `envoy.extensions.filters.network.`.
const TERMINAL: [&str; 11] = [
    "http_connection_manager",
    "tcp_proxy",
    "redis_proxy",
    "dubbo_proxy",
    "thrift_proxy",
    "generic_proxy",
    "echo",
    "direct_response",
    "kafka_mesh",
    "rocketmq_proxy",
    "sip_proxy",
];

impl<O: Clone> Filter<O> {
    pub fn new(name: &str, config: Value, origin: O) -> Self {
        Self::leaf(proto::object([("name", name.into()), ("typed_config", config)]), origin)
    }

    /// A filter that holds no others.
    pub fn leaf(body: Value, origin: O) -> Self {
        Self { body: body.into(), http: Vec::new(), origin, unmodelled: None }
    }

    pub fn from_json(body: Value, origin: O) -> Self {
        let mut filter = Self::leaf(body, origin.clone());
        filter.absorb(&origin);
        filter
    }

    /// Moves the HTTP filters that a connection manager's `body` holds to the end of their list.
    pub fn absorb(&mut self, origin: &O) {
        if !self.is_manager() {
            return;
        }
        let config = &mut self.body["typed_config"];
        if let Some(mut unwrapped) = proto::unwrap_typed_struct(config) {
            // It stays a TypedStruct, since the control plane cannot patch one as a connection manager (P8, P31).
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
        let mut filter = Filter { body: self.body.clone(), http: Vec::new(), origin: (), unmodelled: None };
        if !self.http.is_empty() {
            set_list(filter.config_mut(), "http_filters", &self.http, Self::to_json);
        }
        filter.body.into()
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

    /// Whether its config comes by ECDS.
    pub fn is_discovered(&self) -> bool {
        !proto::field(&self.body, "config_discovery").is_null()
    }

    /// Whether it must be the last of its list.
    pub fn is_terminal(&self) -> bool {
        let message = self.config_type();
        let Some(below) = message.strip_prefix("envoy.extensions.filters.network.") else {
            return message == ROUTER_TYPE;
        };
        below.split('.').next().is_some_and(|package| TERMINAL.contains(&package))
    }
}

/// Most filters stand in chain after chain. This leaves out each whose body is that of the last of its name.
pub fn without_repeats<'a, O: Clone + 'a>(
    filters: impl Iterator<Item = &'a Filter<O>>,
) -> impl Iterator<Item = &'a Filter<O>> {
    let mut last_bodies = HashMap::new();
    filters.filter(move |&filter| last_bodies.insert(filter.name(), &filter.body) != Some(&filter.body))
}
