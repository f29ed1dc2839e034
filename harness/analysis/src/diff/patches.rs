//! The patches that start or stop applying to a proxy.

use std::collections::{HashMap, HashSet};

use chainproof_mesh::Mesh;
use chainproof_planner::PatchOutcome;
use chainproof_resources::Patch;

use super::{Author, Cause, Change, Risk, What};
use crate::outcomes::describe;

/// A patch is named by its position, so another patch that comes to stand there must not pass for it.
fn identity(patch: &Patch) -> String {
    format!("{patch} {} {}", patch.apply_to, patch.value_name())
}

/// Every patch that the user wrote, those of refused resources included.
pub(super) struct Written(HashSet<String>);

impl Written {
    pub fn in_mesh(mesh: &Mesh) -> Self {
        let patches = mesh.store.user_envoy_filters.iter().flat_map(|filter| &filter.patches);
        Self(patches.map(|patch| identity(patch)).collect())
    }
}

pub(super) fn compare(old: &[PatchOutcome], new: &[PatchOutcome], still_written: &Written) -> Vec<Change> {
    let new: HashMap<_, _> = new.iter().map(|outcome| (identity(&outcome.patch), outcome)).collect();
    let change = |was: &PatchOutcome| {
        let (key, patch) = (identity(&was.patch), was.patch.to_string());
        let (what, shown) = match new.get(&key) {
            Some(now) if now.is_applied() == was.is_applied() => return None,
            Some(now) if now.is_applied() => (What::StartsApplying { patch, reason: describe(now) }, &now.patch),
            Some(now) => (What::StopsApplying { patch, reason: describe(now) }, &now.patch),
            None if was.is_applied() && still_written.0.contains(&key) => {
                let reason = "its resource is refused, or no longer selects the proxy".to_owned();
                (What::StopsApplying { patch, reason }, &was.patch)
            }
            None => return None,
        };
        let cause = Some(Cause::in_resource(&shown.owner, &shown.locate("")));
        Some(Change {
            what,
            object: None,
            action: None,
            by: Author::User,
            risk: Risk::Filters,
            cause,
            is_implied: false,
        })
    };
    old.iter().filter(|outcome| !outcome.patch.owner.is_installed()).filter_map(change).collect()
}
