//! The fourth stage: applies EnvoyFilter patches, in the control plane's passes (P12 to P31).

mod clusters;
mod filters;
mod listeners;
pub(super) mod matching;
mod outcome;
mod routes;
#[cfg(test)]
mod tests;

pub use outcome::{Clause, Miss, NoOp, Outcomes, PatchOutcome, Target};

use super::generate::Generated;
use super::select::Selection;
use crate::config::Config;
use crate::manifest::Operation;

pub struct Patched {
    pub config: Config,
    pub outcomes: Outcomes,
}

pub fn patch(selection: &Selection, mut generated: Generated) -> Patched {
    let mut outcomes = Outcomes::open(&selection.patches, selection.proxy);
    let mut config = Config::default();
    for sited in generated.listeners.iter_mut().flat_map(|batch| &mut batch.listeners) {
        routes::patch_inline(&selection.patches, sited, &mut outcomes);
    }
    for routes in generated.routes {
        config.routes.push(routes::patch(&selection.patches, routes, &mut outcomes));
    }
    for batch in generated.listeners {
        config.listeners.extend(listeners::patch(selection, batch, &mut outcomes));
    }
    config.clusters = clusters::patch(&selection.patches, generated.clusters, &mut outcomes);
    Patched { config, outcomes }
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
