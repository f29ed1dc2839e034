//! The patches that start or stop applying to a proxy.

use std::collections::{HashMap, HashSet};

use chainproof_mesh::Mesh;
use chainproof_planner::PatchOutcome;
use chainproof_resources::{ApplyTo, Patch, PatchId};

use super::change::{Author, Cause, Change, Risk, What};
use crate::outcomes::describe;

/// Knows a patch on both sides. Its position is not enough, since another patch may come to stand there.
#[derive(PartialEq, Eq, Hash)]
struct PatchKey<'a> {
    id: PatchId,
    apply_to: ApplyTo,
    value_name: &'a str,
}

impl<'a> PatchKey<'a> {
    fn of(patch: &'a Patch) -> Self {
        Self { id: patch.id(), apply_to: patch.apply_to, value_name: patch.value_name() }
    }
}

/// Every patch that the user wrote, those of refused resources included.
pub(super) struct WrittenPatches<'a>(HashSet<PatchKey<'a>>);

impl<'a> WrittenPatches<'a> {
    pub fn in_mesh(mesh: &'a Mesh) -> Self {
        let patches = mesh.store.user_envoy_filters.iter().flat_map(|filter| &filter.patches);
        Self(patches.map(|patch| PatchKey::of(patch)).collect())
    }
}

pub(super) fn compare(old: &[PatchOutcome], new: &[PatchOutcome], still_written: &WrittenPatches) -> Vec<Change> {
    let new: HashMap<_, _> = new.iter().map(|outcome| (PatchKey::of(&outcome.patch), outcome)).collect();
    let mut changes = Vec::new();
    for was in old.iter().filter(|outcome| !outcome.patch.owner.is_installed()) {
        let key = PatchKey::of(&was.patch);
        let patch = was.patch.to_string();
        changes.push(match new.get(&key) {
            Some(now) if now.is_applied() == was.is_applied() => continue,
            Some(now) if now.is_applied() => change(What::StartsApplying { patch, reason: describe(now) }, &now.patch),
            Some(now) => change(What::StopsApplying { patch, reason: describe(now) }, &now.patch),
            None if was.is_applied() && still_written.0.contains(&key) => {
                let reason = "its resource is refused, or no longer selects the proxy".to_owned();
                change(What::StopsApplying { patch, reason }, &was.patch)
            }
            None => continue,
        });
    }
    changes
}

fn change(what: What, patch: &Patch) -> Change {
    let cause = Some(Cause::in_resource(&patch.owner, &patch.locate("")));
    Change {
        what,
        object: None,
        action: None,
        by: Author::User,
        risk: Risk::Filters,
        cause,
        with: Vec::new(),
        is_implied: false,
    }
}
