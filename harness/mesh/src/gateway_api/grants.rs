//! ReferenceGrants, which open a namespace to references from another (G5).

use chainproof_resources::Meta;
use serde::Deserialize;

use super::spec::{GROUP, GroupKind, Reference};
use crate::Index;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Grant {
    from: Vec<Reference>,
    to: Vec<Reference>,
}

/// By the namespace that they open.
#[derive(Default)]
pub struct Grants(Index<String, Grant>);

impl Grants {
    pub fn add(&mut self, namespace: &str, grant: Grant) {
        self.0.add(namespace.to_owned(), grant);
    }

    /// Whether `source` may refer to `target`, which is of `default_kind` unless it says otherwise.
    pub fn allow(&self, source: &Meta, target: &Reference, default_kind: GroupKind) -> bool {
        let is_source = |from: &Reference| {
            from.group_kind(("", "")) == (GROUP, source.kind.name()) && from.namespace_or("") == source.namespace
        };
        let is_target = |to: &Reference| {
            to.group_kind(("", "")) == target.group_kind(default_kind) && (to.name.is_empty() || to.name == target.name)
        };
        let namespace = target.namespace_or(&source.namespace);
        let allows = |grant: &Grant| grant.from.iter().any(is_source) && grant.to.iter().any(is_target);
        namespace == source.namespace || self.0.get(namespace).iter().any(allows)
    }
}
