//! A filter chain, with its network filters taken out of its JSON.

use itertools::Itertools;
use serde_json::Value;

use super::filter::Filter;
use crate::names::Layer;
use crate::proto::{set_list, take_list, text};
use crate::view::ChainMatch;

#[derive(Clone)]
pub struct Chain<O> {
    /// Every field but the filters.
    pub body: Value,
    pub filters: Vec<Filter<O>>,
    pub is_default: bool,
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

    /// Moves the filters that `body` holds to the end of their list.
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
        let name = text(&body["name"]);
        let mut server_names = ChainMatch::of_chain(body).server_names().peekable();
        if !name.is_empty() {
            name.to_owned()
        } else if server_names.peek().is_some() {
            server_names.join(",")
        } else {
            "default".to_owned()
        }
    }

    /// Which connections it takes.
    pub fn criteria(&self) -> ChainMatch<'_> {
        ChainMatch::of_chain(&self.body)
    }

    /// Its [criteria](Self::criteria) as JSON.
    pub fn matches(&self) -> &Value {
        self.criteria().0
    }

    pub fn destination_port(&self) -> Option<u16> {
        self.criteria().destination_port()
    }

    /// Its HTTP connection manager.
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
