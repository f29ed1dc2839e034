//! The identities of resources in a cluster, and of their patches.

use std::fmt;
use std::sync::Arc;

use crate::Kind;

/// Names one resource. Every version of a resource has the same id, and a clone shares its strings.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ResourceId {
    pub kind: Kind,
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl ResourceId {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }
}

/// Such as `EnvoyFilter shop/add-header`. Kinds of two API groups that share a name print alike.
impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind.name(), self.namespace, self.name)
    }
}

/// Names one patch of an EnvoyFilter, by its place in `configPatches`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PatchId {
    pub resource: ResourceId,
    pub index: usize,
}
