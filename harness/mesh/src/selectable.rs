//! Resources with a label selector, indexed so that a proxy meets only those that could select it.

use std::collections::HashMap;
use std::sync::Arc;

use chainproof_resources::{EnvoyFilter, Labels, Plugin, Policy, Sidecar};

pub trait HasSelector {
    fn selector(&self) -> Option<&Labels>;
}

pub struct Selectable<T>(HashMap<String, InNamespace<T>>);

struct InNamespace<T> {
    /// From oldest to newest. The other fields hold places in it.
    all: Vec<Arc<T>>,
    unselective: Vec<usize>,
    /// By the key and then the value of one label of the selector.
    by_label: HashMap<String, HashMap<String, Vec<usize>>>,
}

impl<T> Default for Selectable<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> InNamespace<T> {
    fn with_label(&self, (key, value): (&String, &String)) -> &[usize] {
        self.by_label.get(key).and_then(|values| values.get(value)).map_or(&[], Vec::as_slice)
    }
}

impl<T> Selectable<T> {
    pub(crate) fn add(&mut self, namespace: String, resource: Arc<T>)
    where
        T: HasSelector,
    {
        let empty = || InNamespace { all: Vec::new(), unselective: Vec::new(), by_label: HashMap::new() };
        let held = self.0.entry(namespace).or_insert_with(empty);
        let rarest = resource.selector().into_iter().flatten().min_by_key(|&label| held.with_label(label).len());
        let places = match rarest {
            Some((key, value)) => held.by_label.entry(key.clone()).or_default().entry(value.clone()).or_default(),
            None => &mut held.unselective,
        };
        places.push(held.all.len());
        held.all.push(resource);
    }

    /// All of a namespace's, from oldest to newest.
    pub fn get(&self, namespace: &str) -> &[Arc<T>] {
        self.0.get(namespace).map_or(&[], |held| &held.all)
    }

    /// Those of every namespace, in no order.
    pub fn values(&self) -> impl Iterator<Item = &Arc<T>> {
        self.0.values().flat_map(|held| &held.all)
    }

    /// Those with no selector.
    pub fn unselective(&self, namespace: &str) -> impl Iterator<Item = &Arc<T>> + use<'_, T> {
        self.0.get(namespace).into_iter().flat_map(|held| held.unselective.iter().map(|&place| &held.all[place]))
    }

    /// All that select these labels, and a few that do not, from oldest to newest.
    pub fn near(&self, namespace: &str, labels: &Labels) -> Vec<&Arc<T>> {
        let Some(held) = self.0.get(namespace) else { return Vec::new() };
        let mut places: Vec<_> =
            labels.iter().flat_map(|label| held.with_label(label)).chain(&held.unselective).collect();
        places.sort();
        places.into_iter().map(|&place| &held.all[place]).collect()
    }
}

impl HasSelector for EnvoyFilter {
    fn selector(&self) -> Option<&Labels> {
        Some(&self.attachment.selector)
    }
}

impl HasSelector for Plugin {
    fn selector(&self) -> Option<&Labels> {
        Some(&self.attachment.selector)
    }
}

impl<T> HasSelector for Policy<T> {
    fn selector(&self) -> Option<&Labels> {
        Some(&self.attachment.selector)
    }
}

impl HasSelector for Sidecar {
    fn selector(&self) -> Option<&Labels> {
        self.selector.as_ref()
    }
}
