//! Kubernetes labels, and selectors of them.

use std::collections::BTreeMap;

pub type Labels = BTreeMap<String, String>;

/// Whether every pair of `selector` is among `labels` (S2).
pub fn selects(selector: &Labels, labels: &Labels) -> bool {
    selector.iter().all(|(key, value)| labels.get(key) == Some(value))
}
