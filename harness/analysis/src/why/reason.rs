//! Says what decides the order of two filters of one layer.

use chainproof_planner::config::{Filter, Source};
use chainproof_resources::names::short;

pub(super) fn explain(first: &Filter, second: &Filter) -> String {
    format!("{} {} {}", what_decides(first, second), how_placed(first), how_placed(second))
}

fn what_decides(first: &Filter, second: &Filter) -> &'static str {
    let is_patched_in =
        |filter: &Filter| filter.origin.slot.is_none() && matches!(filter.origin.source, Source::Patch(_));
    match (first.origin.slot, second.origin.slot) {
        (Some(one), Some(other)) if one != other => {
            "They are in different slots, and the phase counts before any priority (O4)."
        }
        (Some(_), Some(_)) if slot_priority(first) != slot_priority(second) => {
            "They share a slot, and the higher priority runs first (O4, M3)."
        }
        (Some(_), Some(_)) => {
            "They tie in one slot, where plugins come first, and then namespace, age and name decide (O5, M3)."
        }
        _ if is_patched_in(first) && is_patched_in(second) => {
            "Patches placed both, in the order of `priority`, namespace, age and name (O1, P22)."
        }
        _ if is_patched_in(first) || is_patched_in(second) => {
            "A patch placed one of them by its operation and anchor, which no plugin priority affects (P12)."
        }
        _ => "The control plane's skeleton fixes their places.",
    }
}

fn how_placed(filter: &Filter) -> String {
    format!("{}: {} ({}).", short(filter.name()), filter.origin.reason, filter.origin.rules.join(", "))
}

/// What orders a plugin, or a patch with a phase, within its slot.
pub(super) fn slot_priority(filter: &Filter) -> Option<i32> {
    match &filter.origin.source {
        Source::Plugin(plugin) => Some(plugin.rank()),
        Source::Patch(patch) => patch.slot.map(|slot| slot.priority),
        _ => None,
    }
}
