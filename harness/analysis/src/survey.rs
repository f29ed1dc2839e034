//! What the plans of many proxies show together. A resource is at fault only if it works on none of them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chainproof_mesh::attachment::CreationOrder;
use chainproof_mesh::{Mesh, Proxy};
use chainproof_planner::config::Source;
use chainproof_planner::{self as planner, Options, PatchOutcome, Plan};
use chainproof_resources::finding::{self, Finding};
use chainproof_resources::{Meta, Patch};
use chainproof_source::error::Result;
use itertools::Itertools;

use crate::{chains, merges, outcomes, route_config};

/// The address of a resource or a patch, which tells it apart within one mesh.
pub fn identity<T>(shared: &Arc<T>) -> usize {
    Arc::as_ptr(shared).addr()
}

/// A fault of a patch that holds unless some proxy clears it.
pub struct Suspicion {
    pub patch: usize,
    pub subject: String,
    /// `None` where this proxy clears it.
    pub finding: Option<Finding>,
}

#[derive(Default)]
pub struct Survey {
    findings: Vec<Finding>,
    outcomes: HashMap<usize, PatchOutcome>,
    suspicions: HashMap<(usize, String), Option<Finding>>,
    /// The plugins that some chain has.
    pub placed_plugins: HashSet<usize>,
    orders: HashSet<Vec<String>>,
}

pub struct Verdict {
    pub findings: Vec<Finding>,
    /// Each distinct order of the users' filters in a chain.
    pub orders: HashSet<Vec<String>>,
}

impl Survey {
    /// Of one proxy, whose plan was made with `options`.
    pub fn of(mesh: &Mesh, proxy: &Proxy, options: Options, plan: &Plan) -> Result<Self> {
        let mut findings = chains::findings(mesh, plan);
        findings.extend(merges::undone(plan));
        findings.extend(route_config::late_headers(&plan.config));
        if could_tie(plan) {
            let reversed = planner::plan(mesh, proxy, Options { creation_order: CreationOrder::Reversed, ..options })?;
            findings.extend(chains::creation_order(plan, &reversed));
        }
        finding::tidy(&mut findings);
        let mut survey = Self { findings, ..Self::default() };
        for outcome in plan.outcomes.iter().filter(|outcome| !outcome.patch.owner.is_installed()) {
            survey.outcomes.insert(identity(&outcome.patch), outcome.clone());
        }
        for Suspicion { patch, subject, finding } in route_config::suspicions(plan) {
            survey.suspect((patch, subject), finding);
        }
        let mut orders = Vec::new();
        for chain in plan.config.listeners.iter().flat_map(|listener| &listener.chains) {
            let users = chain.all_filters().map(|(_, filter)| filter).filter(|filter| filter.origin.source.is_users());
            let mut order = Vec::new();
            for filter in users {
                if let Source::Plugin(plugin) = &filter.origin.source {
                    survey.placed_plugins.insert(identity(plugin));
                }
                order.push(filter.name());
            }
            orders.push(order);
        }
        let owned = |order: Vec<&str>| order.into_iter().map(str::to_owned).collect();
        survey.orders.extend(orders.into_iter().sorted().dedup().map(owned));
        Ok(survey)
    }

    fn suspect(&mut self, key: (usize, String), finding: Option<Finding>) {
        if finding.is_none() || !self.suspicions.contains_key(&key) {
            self.suspicions.insert(key, finding);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.findings.extend(other.findings);
        for (patch, outcome) in other.outcomes {
            match self.outcomes.get_mut(&patch) {
                Some(held) => held.combine(outcome),
                None => drop(self.outcomes.insert(patch, outcome)),
            }
        }
        other.suspicions.into_iter().for_each(|(key, finding)| self.suspect(key, finding));
        self.placed_plugins.extend(other.placed_plugins);
        self.orders.extend(other.orders);
    }

    pub fn has_outcome(&self, patch: &Arc<Patch>) -> bool {
        self.outcomes.contains_key(&identity(patch))
    }

    /// `is_complete` says that the input is all that the cluster holds, so that every miss is certain.
    pub fn verdict(mut self, mesh: &Mesh, is_complete: bool) -> Verdict {
        for filter in &mesh.store.user_envoy_filters {
            let own: Vec<_> = filter.patches.iter().filter_map(|patch| self.outcomes.get(&identity(patch))).collect();
            self.findings.extend(outcomes::findings(mesh, &own, is_complete));
        }
        self.findings.extend(self.suspicions.into_values().flatten());
        Verdict { findings: self.findings, orders: self.orders }
    }
}

/// Whether two of the user's resources have the same kind of rank, and the same rank.
fn could_tie(plan: &Plan) -> bool {
    let patches = plan
        .outcomes
        .iter()
        .map(|outcome| &outcome.patch)
        .filter(|patch| patch.index == 0 && !patch.owner.is_installed());
    let priority = |patch: &Patch| patch.owner.manifest.spec()["priority"].as_i64().or(Some(0));
    let filters =
        patches.map(|patch| ((priority(patch), patch.slot.map(|slot| (slot.phase, slot.priority))), &patch.owner));
    let plugins = plan.config.filters().filter_map(|(_, filter)| match &filter.origin.source {
        Source::Plugin(plugin) => Some(((None, Some((plugin.phase, plugin.rank()))), &plugin.meta)),
        _ => None,
    });
    let mut first: HashMap<_, &Arc<Meta>> = HashMap::new();
    filters.chain(plugins).any(|(rank, meta)| !Arc::ptr_eq(first.entry((rank, &meta.namespace)).or_insert(meta), meta))
}
