//! Grouping that keeps the order of its input.

use std::collections::HashMap;
use std::hash::Hash;

use itertools::Itertools;

/// The values of each key, with the keys in the order in which they first come.
pub fn gather<K: Hash + Eq, V>(entries: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    struct Bucket<V> {
        position: usize,
        values: Vec<V>,
    }
    let mut buckets = HashMap::new();
    for (key, value) in entries {
        let position = buckets.len();
        buckets.entry(key).or_insert_with(|| Bucket { position, values: Vec::new() }).values.push(value);
    }
    let in_order = buckets.into_iter().sorted_by_key(|(_, bucket)| bucket.position);
    in_order.map(|(key, bucket)| (key, bucket.values)).collect()
}
