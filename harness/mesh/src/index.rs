//! Lists of values by key.

use std::borrow::Borrow;
use std::collections::HashMap;
use std::hash::Hash;

/// Lists by key, each from oldest to newest.
pub struct Index<K, V>(HashMap<K, Vec<V>>);

impl<K, V> Default for Index<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Hash + Eq, V> Index<K, V> {
    /// In no order.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.0.values().flatten()
    }

    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> &[V]
    where
        K: Borrow<Q>,
    {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn add(&mut self, key: K, value: V) {
        self.0.entry(key).or_default().push(value);
    }
}
