//! Two resources have the same rank, so their age decides the order of their filters (O1, O5, M3).
//!
//! The same files can then give another chain in another cluster. The rule plans again with the opposite order of
//! creation, and compares the chains.

use std::collections::HashMap;
use std::sync::Arc;

use chainproof_mesh::attachment::CreationOrder;
use chainproof_planner::config::{Chain, Filter, Source};
use chainproof_planner::{self as planner, Options, Plan};
use chainproof_resources::Meta;
use chainproof_resources::dialect::Phase;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::names::short;
use chainproof_source::error::Result;
use itertools::Itertools;

use crate::chains::{chains, users_filters};
use crate::lint::rule::{Planned, Rule};
use crate::priority::written_priority;

pub(super) struct OrderDependsOnCreation;

impl Rule for OrderDependsOnCreation {
    fn check_by_replanning(&self, &Planned { mesh, proxy, options, plan, .. }: &Planned) -> Result<Vec<Finding>> {
        if !could_tie(plan) {
            return Ok(Vec::new());
        }
        let reversed = planner::plan(mesh, proxy, Options { creation_order: CreationOrder::Reversed, ..options })?;
        let pairs = chains(&plan.config).zip(chains(&reversed.config));
        Ok(pairs.flat_map(|(given, reversed)| compare(plan, given, reversed)).collect())
    }
}

/// All that orders a resource before its age does.
#[derive(PartialEq, Eq, Hash)]
struct Rank<'a> {
    namespace: &'a str,
    /// `None` for a plugin.
    patch_priority: Option<i64>,
    /// The phase, and the priority within it.
    slot: Option<(Phase, i32)>,
}

/// Whether two of the user's resources have the same rank.
fn could_tie(plan: &Plan) -> bool {
    let patches = plan.outcomes.iter().map(|outcome| &outcome.patch);
    let envoy_filters = patches.filter(|patch| patch.index == 0 && !patch.owner.is_installed()).map(|patch| {
        let slot = patch.slot.map(|slot| (slot.phase, slot.priority));
        let patch_priority = Some(written_priority(&patch.owner));
        (Rank { namespace: &patch.owner.namespace, patch_priority, slot }, &patch.owner)
    });
    let plugins = plan.config.filters().filter_map(|(_, filter)| {
        let Source::Plugin(plugin) = &filter.origin.source else { return None };
        let slot = Some((plugin.phase, plugin.rank()));
        Some((Rank { namespace: &plugin.meta.namespace, patch_priority: None, slot }, &plugin.meta))
    });
    let mut first_of_rank = HashMap::new();
    envoy_filters
        .chain(plugins)
        .any(|(rank, meta)| *first_of_rank.entry(rank).or_insert_with(|| meta.id()) != meta.id())
}

/// A filter of the user's, which is the same one in both plans if its name and its resource are.
#[derive(Clone, Copy)]
struct Placed<'a> {
    filter: &'a Filter,
    owner: &'a Arc<Meta>,
}

impl PartialEq for Placed<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.has_same_owner(other) && self.filter.name() == other.filter.name()
    }
}

impl<'a> Placed<'a> {
    fn all_in(chain: &'a Chain) -> Vec<Self> {
        users_filters(chain)
            .filter_map(|filter| Some(Self { filter, owner: filter.origin.source.resource()? }))
            .collect()
    }

    fn has_same_owner(&self, other: &Self) -> bool {
        self.owner.id() == other.owner.id()
    }
}

fn compare(plan: &Plan, given: &Chain, reversed: &Chain) -> Vec<Finding> {
    let given = Placed::all_in(given);
    let reversed = Placed::all_in(reversed);
    let only_given = given.iter().filter(|placed| !reversed.contains(placed));
    let only_reversed = reversed.iter().filter(|placed| !given.contains(placed));
    let mut findings: Vec<_> = only_given.chain(only_reversed).map(comes_and_goes).collect();

    let with_position_when_reversed =
        given.iter().filter_map(|placed| Some((placed, reversed.iter().position(|other| other == placed)?)));
    for ((first, first_position), (second, second_position)) in with_position_when_reversed.tuple_windows() {
        if first_position > second_position && !first.has_same_owner(second) {
            findings.extend(changes_places(plan, first.filter, second.filter));
        }
    }
    findings
}

fn comes_and_goes(Placed { filter, owner }: &Placed) -> Finding {
    let message =
        format!("whether {} is in the chain depends on which EnvoyFilter was created first (O1)", filter.name());
    let help = "give the EnvoyFilters different values of `priority`: the lower one is patched in first";
    Code::OrderDependsOnCreation.at(owner.locate("/metadata/name"), message).help(help)
}

fn changes_places(plan: &Plan, first: &Filter, second: &Filter) -> Option<Finding> {
    let TieBreak { rule_id, resource, field, value } = tie_break(plan, first, second)?;
    let name = |filter: &Filter| {
        if first.name() == second.name() {
            format!("the {} of {}", short(filter.name()), filter.origin.source)
        } else {
            short(filter.name()).to_owned()
        }
    };
    let message = format!(
        "{} runs before {} only because of when and under what names they were created ({rule_id})",
        name(first),
        name(second)
    );
    let help = format!("to keep this order, give {resource} `{field}: {value}`");
    let finding = Code::OrderDependsOnCreation.at(resource.locate("/metadata/name"), message);
    Some(finding.advise(help, resource, format!("/spec/{field}"), value))
}

/// The edit that keeps the order which the files give now.
struct TieBreak<'a> {
    rule_id: &'static str,
    resource: &'a Meta,
    field: &'static str,
    value: i64,
}

fn tie_break<'a>(plan: &'a Plan, first: &'a Filter, second: &Filter) -> Option<TieBreak<'a>> {
    match (&first.origin.source, &second.origin.source) {
        (Source::Plugin(plugin), Source::Plugin(_)) => {
            let value = plugin.priority.map_or(0, |priority| i64::from(priority) + 1);
            Some(TieBreak { rule_id: "O5", resource: &plugin.meta, field: "priority", value })
        }
        (Source::Patch(patch), Source::Patch(_)) if first.origin.slot.is_some() && second.origin.slot.is_some() => {
            let value = i64::from(patch.slot?.priority) + 1;
            Some(TieBreak { rule_id: "M3", resource: &patch.owner, field: "wasmPriority", value })
        }
        (Source::Patch(one), Source::Patch(other)) => {
            let ids = [one.id(), other.id()];
            let mut patches = plan.outcomes.iter().map(|outcome| &outcome.patch);
            let later = &patches.rfind(|patch| ids.contains(&patch.id()))?.owner;
            Some(TieBreak { rule_id: "O1", resource: later, field: "priority", value: written_priority(later) + 1 })
        }
        // One is anchored on a filter that moves, and that has its own finding.
        _ => None,
    }
}
