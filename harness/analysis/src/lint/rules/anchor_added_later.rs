//! A patch's anchor is added by a patch that runs after it, so the patch does nothing (P22).
//!
//! The finished chain has the anchor, which makes this hard to see in a config dump.

use chainproof_planner::Clause;
use chainproof_resources::finding::{Code, Finding};

use crate::lint::rule::{Rule, Unapplied};
use crate::priority::written_priority;

pub(super) struct AnchorAddedLater;

impl Rule for AnchorAddedLater {
    fn check_unapplied(&self, unapplied: &Unapplied) -> Option<Finding> {
        let Unapplied { patch, miss, .. } = unapplied;
        if miss.clause != Clause::AnchorAddedLater {
            return None;
        }
        let adder = miss.culprit.as_ref()?;
        let finding = unapplied.finding(Code::AnchorAddedLater, patch.anchor_pointer());
        Some(if patch.owner.id() == adder.owner.id() {
            finding.help(format!("move it below patch {}", adder.index + 1))
        } else if patch.slot.is_some() {
            finding.help("wasmPhase makes this resource run early (O2): move the patch to a resource without it")
        } else {
            let priority = written_priority(&adder.owner) + 1;
            let help = format!("give {} `priority: {priority}`", patch.owner);
            finding.advise(help, &patch.owner, "/spec/priority".to_owned(), priority)
        })
    }
}
