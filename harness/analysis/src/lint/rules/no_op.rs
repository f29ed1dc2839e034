//! The control plane skips a patch whatever it matches, as when its object does not take its operation.
//!
//! Admission accepts such a patch, so nothing else tells its author.

use chainproof_planner::Clause;
use chainproof_resources::Context;
use chainproof_resources::finding::{Code, Finding};

use crate::lint::places::clause_pointer;
use crate::lint::rule::{Rule, Unapplied};

pub(super) struct NoOp;

impl Rule for NoOp {
    fn check_unapplied(&self, unapplied: &Unapplied) -> Option<Finding> {
        let Unapplied { patch, miss, .. } = unapplied;
        match miss.clause {
            Clause::NoOp => Some(
                unapplied.finding(Code::NoOp, "/patch/operation").help("use another operation, or remove the patch"),
            ),
            Clause::Context if patch.matches.context == Context::Waypoint => {
                let at = patch.locate(&clause_pointer(miss.clause));
                let message = format!("{patch} does nothing: no object has the context WAYPOINT (S8)");
                Some(Code::NoOp.at(at, message).help("a waypoint's listeners count as SIDECAR_INBOUND"))
            }
            _ => None,
        }
    }
}
