//! Kubernetes labels, and selectors of them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::names::{
    CANONICAL_NAME_LABEL, CANONICAL_REVISION_LABEL, DATAPLANE_MODE_LABEL, GATEWAY_CLASS_LABEL, GATEWAY_NAME_LABEL,
    INJECT_LABEL, TLS_MODE_LABEL, TUNNEL_LABEL,
};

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

/// Whether Istio puts this label on every pod of its sort. `labels` are all of the pod's.
pub fn is_added_label(key: &str, labels: &Labels) -> bool {
    match key {
        CANONICAL_NAME_LABEL | CANONICAL_REVISION_LABEL | TLS_MODE_LABEL | TUNNEL_LABEL | GATEWAY_CLASS_LABEL => true,
        INJECT_LABEL | DATAPLANE_MODE_LABEL => labels.contains_key(GATEWAY_NAME_LABEL),
        _ => false,
    }
}

/// Those by which its owner knows a pod.
pub fn written_labels(labels: &Labels) -> Labels {
    let mut written = labels.clone();
    written.retain(|key, _| !is_added_label(key, labels));
    written
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    match_labels: Labels,
    match_expressions: Vec<Requirement>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requirement {
    key: String,
    operator: String,
    values: Vec<String>,
}

const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

impl LabelSelector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        let holds = |requirement: &Requirement| requirement.holds(labels.get(&requirement.key).map(String::as_str));
        selects(&self.match_labels, labels) && self.match_expressions.iter().all(holds)
    }

    /// Whether it matches a Namespace that is written with these labels. The cluster adds one for its name.
    pub fn matches_namespace(&self, name: &str, written: &Labels) -> bool {
        let mut labels = written.clone();
        labels.insert(NAMESPACE_NAME_LABEL.to_owned(), name.to_owned());
        self.matches(&labels)
    }

    /// The same for a Namespace that the input may lack. That one may have any labels beside its name.
    pub fn can_match_namespace(&self, name: &str, written: Option<&Labels>) -> bool {
        if let Some(written) = written {
            return self.matches_namespace(name, written);
        }
        let mut on_name = self.match_expressions.iter().filter(|requirement| requirement.key == NAMESPACE_NAME_LABEL);
        self.match_labels.get(NAMESPACE_NAME_LABEL).is_none_or(|wanted| wanted == name)
            && on_name.all(|requirement| requirement.holds(Some(name)))
    }
}

impl Requirement {
    fn holds(&self, value: Option<&str>) -> bool {
        let is_listed = value.is_some_and(|value| self.values.iter().any(|listed| listed == value));
        match self.operator.as_str() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            _ => false,
        }
    }
}
