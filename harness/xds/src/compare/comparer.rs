//! The state of one comparison, and how it notes what it finds.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::difference::{Difference, Object, Place, Step};
use super::fields::{FieldChange, changed_fields};
use super::pairing::{Pair, Pairing, name_of};
use crate::config::{Config, Filter};
use crate::proto::text;

/// What makes a filter the same one on both sides although its name differs.
pub type Lineage<'a, O> = &'a dyn Fn(&Filter<O>) -> Option<String>;

/// One side's ECDS resources, by name.
pub(super) type Extensions<'a> = HashMap<&'a str, &'a Value>;

pub(super) struct Comparer<'a, O> {
    pub lineage: Lineage<'a, O>,
    pub old_extensions: Extensions<'a>,
    pub new_extensions: Extensions<'a>,
    /// Where the differences that are noted next are.
    pub place: Option<Place<'a, O>>,
    pub is_implied: bool,
    pub found: Vec<Difference<'a, O>>,
}

impl<'a, O: Clone> Comparer<'a, O> {
    pub fn new(lineage: Lineage<'a, O>) -> Self {
        Self {
            lineage,
            old_extensions: Extensions::new(),
            new_extensions: Extensions::new(),
            place: None,
            is_implied: false,
            found: Vec::new(),
        }
    }

    pub fn note(&mut self, object: Object, name: &str, filter: Option<&'a Filter<O>>, step: Step) {
        self.found.push(Difference {
            object,
            name: name.to_owned(),
            step,
            place: self.place,
            filter,
            is_implied: self.is_implied,
        });
    }

    pub fn note_fields(&mut self, object: Object, name: &str, changes: impl IntoIterator<Item = FieldChange>) {
        for change in changes {
            self.note(object, name, None, Step::Changed(change));
        }
    }

    pub fn note_added(&mut self, object: Object, name: &str, value: &Value) {
        self.note_fields(object, name, [FieldChange::whole(&Value::Null, value)]);
    }

    pub fn note_removed(&mut self, object: Object, name: &str, value: &Value) {
        self.note_fields(object, name, [FieldChange::whole(value, &Value::Null)]);
    }

    /// Notes the objects that only one side has a name for, and gives the pairs that differ.
    pub fn pair_by_name<'v>(
        &mut self,
        object: Object,
        old: &'v [Value],
        new: &'v [Value],
    ) -> Vec<(&'v Value, &'v Value)> {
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
        let pairs = pairing.pairs.into_iter().map(|Pair { was, now }| (&old[was], &new[now]));
        pairs.filter(|(was, now)| was != now).collect()
    }

    /// Compares objects that are the same one if they have the same name.
    pub fn named(&mut self, object: Object, old: &[Value], new: &[Value]) {
        for (was, now) in self.pair_by_name(object, old, new) {
            self.note_fields(object, text(&now["name"]), changed_fields(was, now));
        }
    }

    /// An ECDS resource that a filter asks for is compared as part of that filter.
    pub fn extensions_of_no_filter(&mut self, old: &Config<O>, new: &Config<O>) {
        if old.extensions == new.extensions {
            return;
        }
        let filters = old.filters_of_every_layer().chain(new.filters_of_every_layer());
        let asked: HashSet<_> = filters.filter(|filter| filter.is_discovered()).map(Filter::name).collect();
        let unasked = |config: &Config<O>| {
            let others = config.extensions.iter().filter(|extension| !asked.contains(text(&extension["name"])));
            others.cloned().collect::<Vec<_>>()
        };
        self.named(Object::ExtensionConfig, &unasked(old), &unasked(new));
    }
}
