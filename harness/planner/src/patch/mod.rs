//! The fourth stage: applies EnvoyFilter patches, in the control plane's passes (P12 to P31).

mod anchor;
mod clusters;
mod filters;
mod listeners;
pub(crate) mod matching;
mod merge;
mod outcome;
mod routes;
mod sieve;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashSet};

pub use outcome::{Clause, Miss, NoOp, Outcomes, PatchOutcome, Target};
use sieve::Sieve;

use crate::Assumption;
use crate::config::Config;
use crate::generate::Generated;
use crate::select::Selection;

pub struct Patched {
    pub config: Config,
    pub outcomes: Outcomes,
    /// That of [`Generated`], and those that joining scoped routes takes.
    pub assumptions: Vec<Assumption>,
}

/// `generate` gives the unpatched objects. It is called again if a patch that changed nothing has to be explained.
pub fn patch(selection: &Selection, generate: &dyn Fn() -> Generated) -> Patched {
    let sieve = Sieve::new(&selection.patches, &HashSet::new());
    let mut patched = patch_through(selection, &sieve, generate());
    let unexplained = sieve.unexplained(&mut patched.outcomes);
    if unexplained.is_empty() {
        return patched;
    }
    drop(patched);
    patch_through(selection, &Sieve::new(&selection.patches, &unexplained), generate())
}

fn patch_through(selection: &Selection, sieve: &Sieve, mut generated: Generated) -> Patched {
    let mut outcomes = Outcomes::open(&selection.patches, selection.proxy);
    let mut config = Config::default();
    for sited in generated.listeners.iter_mut().flat_map(|batch| &mut batch.listeners) {
        routes::patch_inline(sieve, sited, &mut outcomes);
    }
    let mut spread = BTreeSet::new();
    for routes in generated.routes {
        let joined = routes::patch(sieve, routes, &mut outcomes);
        config.routes.push(joined.routes);
        spread.extend(joined.spread);
    }
    for batch in generated.listeners {
        config.listeners.extend(listeners::patch(selection, sieve, batch, &mut outcomes));
    }
    config.listeners.extend(generated.unpatched_listeners);
    config.clusters = clusters::patch(sieve, generated.clusters, &mut outcomes);
    let spread = spread.into_iter().map(|field| Assumption::SharedByScopes { field });
    Patched { config, outcomes, assumptions: generated.assumption.into_iter().chain(spread).collect() }
}
