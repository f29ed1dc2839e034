//! Text for messages and reports: wording, differences, and making users' text safe to print.

pub mod diff;
mod inert;
mod wording;

use std::collections::BTreeMap;

pub use inert::{inert, inert_json, printable, printable_lines};
use sha2::{Digest, Sha256};
pub use wording::{nearest, plural, some_of, suggestion, with_causes};

/// The keys in order, each with its values as they came.
pub fn sorted_groups<K: Ord, V>(entries: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups: BTreeMap<K, Vec<V>> = BTreeMap::new();
    for (key, value) in entries {
        groups.entry(key).or_default().push(value);
    }
    groups.into_iter().collect()
}

/// In hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
