//! Everything in which two configs differ, in time that is linear in their size.
//!
//! Listeners, chains, virtual hosts and clusters are paired by what Envoy picks them by, so their order is no change.
//! The order of filters and routes is.

mod fields;
mod filters;
mod listeners;
mod pairing;
mod routes;

use std::collections::{HashMap, HashSet};

pub use fields::{FieldChange, changed_fields, edited_fields};
pub use filters::rbac_action;
use pairing::{Pairing, name_of};
use serde::Serialize;
use serde_json::Value;

use crate::config::{Chain, Config, Filter, Listener};
use crate::proto::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Object {
    Proxy,
    Listener,
    FilterChain,
    Filter,
    ExtensionConfig,
    RouteConfiguration,
    VirtualHost,
    Route,
    Cluster,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// The first four happen to filters. `after` is the filter before it in its layer.
    Added {
        after: Option<String>,
    },
    Removed,
    Moved {
        was_after: Option<String>,
        after: Option<String>,
    },
    Renamed {
        to: String,
    },
    /// An empty path means that the whole object comes or goes.
    Changed(FieldChange),
}

/// Where in a listener something differs.
pub struct Place<'a, O> {
    /// The new one, unless only the old side has it.
    pub listener: &'a Listener<O>,
    /// There is neither chain for a change to the listener itself.
    pub old_chain: Option<&'a Chain<O>>,
    pub new_chain: Option<&'a Chain<O>>,
}

impl<'a, O> Place<'a, O> {
    /// The new chain, unless only the old side has it.
    pub fn chain(&self) -> Option<&'a Chain<O>> {
        self.new_chain.or(self.old_chain)
    }
}

impl<O> Clone for Place<'_, O> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<O> Copy for Place<'_, O> {}

pub struct Difference<'a, O> {
    pub object: Object,
    pub name: String,
    pub step: Step,
    pub place: Option<Place<'a, O>>,
    pub filter: Option<&'a Filter<O>>,
    /// Whether it only follows from its whole chain coming or going.
    pub is_implied: bool,
}

/// What makes a filter the same one on both sides although its name differs.
pub type Lineage<'a, O> = &'a dyn Fn(&Filter<O>) -> Option<String>;

pub fn compare<'a, O: Clone>(
    old: &'a Config<O>,
    new: &'a Config<O>,
    lineage: Lineage<'a, O>,
) -> Vec<Difference<'a, O>> {
    let by_name = |config: &'a Config<O>| config.extensions.iter().map(|value| (text(&value["name"]), value)).collect();
    let mut comparer = Comparer::new(lineage);
    comparer.extensions = [by_name(old), by_name(new)];
    comparer.listeners(&old.listeners, &new.listeners);
    comparer.extensions_of_no_filter(old, new);
    comparer.route_configurations(&old.routes, &new.routes);
    comparer.named(Object::Cluster, &old.clusters, &new.clusters);
    comparer.found
}

/// Only which filters two chains have, and in what order.
pub fn compare_order<'a, O: Clone>(
    old: Option<&'a Chain<O>>,
    new: Option<&'a Chain<O>>,
    lineage: Lineage<'a, O>,
) -> Vec<Difference<'a, O>> {
    let mut comparer = Comparer::new(lineage);
    comparer.filter_order(&filters::of_chain(old), &filters::of_chain(new));
    comparer.found
}

struct Comparer<'a, O> {
    lineage: Lineage<'a, O>,
    /// The ECDS resources of the old and the new side, by name.
    extensions: [HashMap<&'a str, &'a Value>; 2],
    place: Option<Place<'a, O>>,
    is_implied: bool,
    found: Vec<Difference<'a, O>>,
}

impl<'a, O: Clone> Comparer<'a, O> {
    fn new(lineage: Lineage<'a, O>) -> Self {
        Self { lineage, extensions: Default::default(), place: None, is_implied: false, found: Vec::new() }
    }

    fn note(&mut self, object: Object, name: &str, filter: Option<&'a Filter<O>>, step: Step) {
        let (place, is_implied) = (self.place, self.is_implied);
        self.found.push(Difference { object, name: name.to_owned(), step, place, filter, is_implied });
    }

    fn note_fields(&mut self, object: Object, name: &str, changes: impl IntoIterator<Item = FieldChange>) {
        for change in changes {
            self.note(object, name, None, Step::Changed(change));
        }
    }

    fn note_added(&mut self, object: Object, name: &str, value: &Value) {
        self.note_fields(object, name, [FieldChange::whole(&Value::Null, value)]);
    }

    fn note_removed(&mut self, object: Object, name: &str, value: &Value) {
        self.note_fields(object, name, [FieldChange::whole(value, &Value::Null)]);
    }

    /// Notes the objects that only one side has a name for, and gives the pairs that differ.
    fn pair_by_name<'v>(&mut self, object: Object, old: &'v [Value], new: &'v [Value]) -> Vec<(&'v Value, &'v Value)> {
        if old == new {
            return Vec::new();
        }
        let pairing = Pairing::by(old, new, &[&|value| Some(name_of(value).unwrap_or_default())]);
        for &was in &pairing.removed {
            self.note_removed(object, text(&old[was]["name"]), &old[was]);
        }
        for &now in &pairing.added {
            self.note_added(object, text(&new[now]["name"]), &new[now]);
        }
        let pairs = pairing.pairs.into_iter().map(|(was, now)| (&old[was], &new[now]));
        pairs.filter(|(was, now)| was != now).collect()
    }

    fn named(&mut self, object: Object, old: &[Value], new: &[Value]) {
        for (was, now) in self.pair_by_name(object, old, new) {
            self.note_fields(object, text(&now["name"]), changed_fields(was, now));
        }
    }

    /// The others are compared as part of the filter that asks for them.
    fn extensions_of_no_filter(&mut self, old: &Config<O>, new: &Config<O>) {
        if old.extensions == new.extensions {
            return;
        }
        let filters = old.filters_of_every_layer().chain(new.filters_of_every_layer());
        let asked: HashSet<_> = filters.filter(|filter| filter.is_discovered()).map(Filter::name).collect();
        let [old, new] = [old, new].map(|config| {
            let others = config.extensions.iter().filter(|extension| !asked.contains(text(&extension["name"])));
            others.cloned().collect::<Vec<_>>()
        });
        self.named(Object::ExtensionConfig, &old, &new);
    }
}
