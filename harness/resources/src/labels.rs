//! Kubernetes labels, and selectors of them.

use std::collections::BTreeMap;

use serde_json::Value;

pub type Labels = BTreeMap<String, String>;

/// The labels or annotations in a map. A value that is no string is taken as it is spelt.
pub fn labels_in(map: &Value) -> Labels {
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    map.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), as_text(value))).collect()
}

/// Whether every pair of `selector` is among `labels` (S2).
pub fn selects(selector: &Labels, labels: &Labels) -> bool {
    selector.iter().all(|(key, value)| labels.get(key) == Some(value))
}
