//! The identity of a patch.

use chainproof_resources::{Patch, ResourceId};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct PatchId {
    resource: ResourceId,
    index: usize,
}

impl PatchId {
    pub fn of(patch: &Patch) -> Self {
        Self { resource: patch.owner.id(), index: patch.index }
    }
}
