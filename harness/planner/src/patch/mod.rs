//! The fourth stage: applies EnvoyFilter patches, in the control plane's passes (P12 to P31).

mod clusters;
mod filters;
mod listeners;
pub(crate) mod matching;
mod outcome;
mod routes;
mod sieve;
#[cfg(test)]
mod tests;

use chainproof_resources::Operation;
use chainproof_xds::proto;
pub use outcome::{Clause, Miss, NoOp, Outcomes, PatchOutcome, Target};
use serde_json::Value;
use sieve::Sieve;

use crate::Assumption;
use crate::config::Config;
use crate::generate::Generated;
use crate::select::{Numbered, Selection};

pub struct Patched {
    pub config: Config,
    pub outcomes: Outcomes,
    /// Passed on from [`Generated`].
    pub assumption: Option<Assumption>,
}

/// `generate` gives the unpatched objects. It is called again if a patch that changed nothing has to be explained.
pub fn patch(selection: &Selection, generate: &dyn Fn() -> Generated) -> Patched {
    let sieve = Sieve::new(&selection.patches, |_| false);
    let mut patched = patch_through(selection, &sieve, generate());
    let unexplained = sieve.unexplained(&mut patched.outcomes);
    if unexplained.is_empty() {
        return patched;
    }
    drop(patched);
    patch_through(selection, &Sieve::new(&selection.patches, |patch| unexplained.contains(&patch.position)), generate())
}

fn patch_through(selection: &Selection, sieve: &Sieve, mut generated: Generated) -> Patched {
    let mut outcomes = Outcomes::open(&selection.patches, selection.proxy);
    let mut config = Config::default();
    for sited in generated.listeners.iter_mut().flat_map(|batch| &mut batch.listeners) {
        routes::patch_inline(sieve, sited, &mut outcomes);
    }
    for routes in generated.routes {
        config.routes.push(routes::patch(sieve, routes, &mut outcomes));
    }
    for batch in generated.listeners {
        config.listeners.extend(listeners::patch(selection, sieve, batch, &mut outcomes));
    }
    config.clusters = clusters::patch(sieve, generated.clusters, &mut outcomes);
    Patched { config, outcomes, assumption: generated.assumption }
}

/// P28 and P32, for an object that is not a filter.
fn merge_into(object: &mut Value, patch: &Numbered, outcomes: &mut Outcomes) {
    if patch.replaces_lists() {
        clear_lists(object, &patch.value);
    }
    outcomes.lose(patch, proto::merge(patch.apply_to.message(), object, &patch.value));
}

/// Removes each list that `value` has too. A packed message is never looked into.
fn clear_lists(object: &mut Value, value: &Value) {
    for (field, inner) in value.as_object().into_iter().flatten().filter(|_| value.get("@type").is_none()) {
        match (inner, object.get_mut(field)) {
            (Value::Array(_), Some(_)) => drop(proto::take(object, field)),
            (_, Some(held)) => clear_lists(held, inner),
            (_, None) => {}
        }
    }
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
