//! Applies EnvoyFilter patches, in the control plane's passes (P12 to P31).

mod clusters;
mod filters;
mod listeners;
mod routes;

pub(super) use clusters::Cluster;
pub(super) use listeners::Built;

use super::ledger::{Clause, Miss, Tracked};
use crate::manifest::Operation;

/// The cell of the operations table that says "none".
fn no_op(patch: &Tracked, rule: &str) -> Miss {
    Miss::new(Clause::NoOp, format!("{} is not an operation of {} ({rule})", patch.written_operation, patch.apply_to))
}

fn needs_anchor(patch: &Tracked, rule: &str) -> Miss {
    Miss::new(Clause::NoOp, format!("{} on {} needs an anchor ({rule})", patch.operation, patch.apply_to))
}

/// Where P12 puts an insertion. `hit` is the anchor's first hit, and `None` without an anchor.
fn insertion_point(operation: Operation, hit: Option<Option<usize>>, length: usize) -> Option<usize> {
    match (operation, hit) {
        (Operation::InsertFirst, _) | (Operation::InsertBefore, None) => Some(0),
        (Operation::InsertBefore, Some(hit)) => hit,
        (Operation::InsertAfter, Some(hit)) => hit.map(|index| index + 1),
        _ => Some(length),
    }
}
