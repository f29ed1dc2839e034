//! What the plans of some proxies make of the user's patches and plugins.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chainproof_planner::config::Source;
use chainproof_planner::{PatchOutcome, Plan};
use chainproof_resources::{Patch, PatchId, Plugin, ResourceId};

use crate::chains::{chains, users_filters};

#[derive(Default)]
pub(super) struct Usage {
    outcomes: HashMap<PatchId, PatchOutcome>,
    placed_plugins: HashSet<ResourceId>,
}

impl Usage {
    pub fn in_plan(plan: &Plan) -> Self {
        let mut usage = Self::default();
        for outcome in plan.outcomes.iter().filter(|outcome| !outcome.patch.owner.is_installed()) {
            usage.outcomes.insert(outcome.patch.id(), outcome.clone());
        }
        for filter in chains(&plan.config).flat_map(users_filters) {
            if let Source::Plugin(plugin) = &filter.origin.source {
                usage.placed_plugins.insert(plugin.meta.id());
            }
        }
        usage
    }

    pub fn merge(&mut self, other: Self) {
        for (patch, outcome) in other.outcomes {
            match self.outcomes.entry(patch) {
                Entry::Occupied(known) => known.into_mut().combine(outcome),
                Entry::Vacant(unknown) => _ = unknown.insert(outcome),
            }
        }
        self.placed_plugins.extend(other.placed_plugins);
    }

    /// `None` if the patch reaches no proxy.
    pub fn outcome_of(&self, patch: &Arc<Patch>) -> Option<&PatchOutcome> {
        // A refused version of a resource has the same id as the earlier one that stays in force.
        self.outcomes.get(&patch.id()).filter(|outcome| Arc::ptr_eq(&outcome.patch, patch))
    }

    /// Whether some chain has the plugin.
    pub fn places(&self, plugin: &Plugin) -> bool {
        self.placed_plugins.contains(&plugin.meta.id())
    }
}
