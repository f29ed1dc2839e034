//! What a lint rule is, and what it can look at.

use chainproof_mesh::inventory::Inventory;
use chainproof_mesh::{Mesh, Proxy};
use chainproof_planner::{Clause, Miss, Options, PatchOutcome, Plan};
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Patch, PatchId};
use chainproof_source::error::Result;

use super::references::References;
use super::traffic::Traffic;
use super::usage::Usage;
use crate::outcomes::why_missed;

/// Raises the findings of one code. A rule implements the methods for what it needs to see, which is mostly one.
///
/// It may raise the same finding many times, as for each chain: repeats are dropped.
pub(super) trait Rule: Sync {
    /// Sees the resources as they are written, once.
    fn check_input(&self, _mesh: &Mesh) -> Vec<Finding> {
        Vec::new()
    }

    /// As [`Rule::check_inventory`], but only in a pedantic lint.
    fn check_pedantically(&self, _mesh: &Mesh, _inventory: &Inventory) -> Vec<Finding> {
        Vec::new()
    }

    /// Sees the proxy that was picked, when the answer is about one proxy.
    fn check_choice(&self, _mesh: &Mesh, _proxy: &Proxy) -> Vec<Finding> {
        Vec::new()
    }

    /// Sees all the proxies of the input, unless the user names one.
    fn check_inventory(&self, _mesh: &Mesh, _inventory: &Inventory) -> Vec<Finding> {
        Vec::new()
    }

    /// Sees who sends to whom, unless the user names one proxy.
    fn check_traffic(&self, _traffic: &Traffic) -> Vec<Finding> {
        Vec::new()
    }

    /// Sees each distinct plan. A sidecar that has neither a patch nor a plugin may not be planned at all, and
    /// sidecars that differ only in the rules of their `rbac` filters are planned once.
    fn check_plan(&self, _planned: &Planned) -> Vec<Finding> {
        Vec::new()
    }

    /// As [`Rule::check_plan`], for a rule that plans the proxy again under other options, which can fail.
    fn check_by_replanning(&self, _planned: &Planned) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    /// As [`Rule::check_plan`], for a fault that counts only if every proxy with the patch has it.
    fn suspect(&self, _planned: &Planned) -> Vec<Suspicion> {
        Vec::new()
    }

    /// Sees what became of each of the user's patches, over all proxies together.
    fn check_outcome(&self, _outcome: &PatchOutcome) -> Vec<Finding> {
        Vec::new()
    }

    /// Sees each of the user's patches that reaches some proxy and applies on none.
    fn check_unapplied(&self, _unapplied: &Unapplied) -> Option<Finding> {
        None
    }

    /// Sees which patches and plugins the plans of all proxies use, unless the user names one proxy.
    fn check_usage(&self, _mesh: &Mesh, _inventory: &Inventory, _usage: &Usage) -> Vec<Finding> {
        Vec::new()
    }
}

/// One proxy, with the plan that `options` gave.
pub(super) struct Planned<'a> {
    pub mesh: &'a Mesh,
    pub references: &'a References<'a>,
    pub proxy: &'a Proxy,
    pub options: Options<'a>,
    pub plan: &'a Plan,
}

impl<'a> Planned<'a> {
    /// The outcomes of the user's patches that applied on this proxy.
    pub fn applied_patches(&self) -> impl Iterator<Item = &'a PatchOutcome> {
        self.plan.outcomes.iter().filter(|outcome| outcome.is_applied() && !outcome.patch.owner.is_installed())
    }
}

/// Every patch that the user wrote, those of refused resources included.
pub(super) fn users_patches(mesh: &Mesh) -> impl Iterator<Item = &Patch> {
    mesh.store.user_envoy_filters.iter().flat_map(|filter| &filter.patches).map(|patch| &**patch)
}

/// One proxy's word on a possible fault of a patch. The fault stands unless some proxy clears it.
pub(super) struct Suspicion {
    pub subject: Subject,
    /// `None` where this proxy clears it.
    pub finding: Option<Finding>,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Subject {
    pub code: Code,
    pub patch: PatchId,
    /// Tells several possible faults of the patch apart.
    pub detail: String,
}

/// How much of the cluster the input holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    /// What the input lacks does not exist.
    WholeCluster,
    PartOfCluster,
}

/// A patch that applies nowhere.
pub(super) struct Unapplied<'a> {
    pub mesh: &'a Mesh,
    pub extent: Extent,
    pub patch: &'a Patch,
    pub miss: &'a Miss,
    /// How far the patches of its resource got, if none of them applied.
    pub furthest_of_resource: Option<Clause>,
}

impl Unapplied<'_> {
    /// Whether it would miss in the cluster too, whatever else is there.
    pub fn is_certain(&self) -> bool {
        self.miss.is_certain || self.extent == Extent::WholeCluster
    }

    /// Says why the patch does nothing, at the field that `pointer` names within it.
    pub fn finding(&self, code: Code, pointer: &str) -> Finding {
        let Self { patch, miss, .. } = self;
        code.at(patch.locate(pointer), format!("{patch} does nothing: {}", why_missed(patch, miss)))
    }
}
