//! A listener, with its filters and chains taken out of its JSON.

use serde_json::Value;

use super::chain::Chain;
use super::filter::Filter;
use crate::proto::{self, set_list, take, take_list, text};

#[derive(Clone)]
pub struct Listener<O> {
    /// Every field but the two lists below.
    pub body: Value,
    pub listener_filters: Vec<Filter<O>>,
    /// The default chain, if there is one, is last.
    pub chains: Vec<Chain<O>>,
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

    pub fn port(&self) -> Option<u16> {
        proto::port(&self.body["address"]["socket_address"]["port_value"])
    }
}
