//! The planner: a pure function from a mesh and a proxy to that proxy's xDS resources, in five stages.
//!
//! | Stage | Gives |
//! |---|---|
//! | [`select`] | what reaches the proxy |
//! | [`assume`] | the same, with marked resources for what a connection needs and the input lacks |
//! | [`generate`] | listeners, routes and clusters, before any patch |
//! | [`patch`] | the same after the EnvoyFilters, and what became of each patch |
//! | [`finish`] | the plan, with the answers of ECDS and EDS |
//!
//! An id in a comment, such as S10 or P22, names a rule in the project's docs, starting from `docs/ordering.md`.

mod assume;
mod assumption;
pub mod config;
mod directory;
mod endpoints;
mod finish;
mod generate;
mod key;
mod options;
mod patch;
mod plan;
mod select;
mod serving;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;

use std::time::Instant;

pub use assumption::Assumption;
use chainproof_mesh::{Mesh, Proxy};
use chainproof_source::error::Result;
pub use generate::KNOWN_NAMES;
pub use key::{EditKey, Outlook, PlanKey, key, key_across, outlook};
pub use options::{Coverage, Detail, Options};
pub use patch::{Clause, Miss, NoOp, PatchOutcome, Target};
pub use plan::Plan;
pub use select::{DropCause, Dropped, OnPort, gateway_servers, mtls_policy, namespace_mtls, port_mtls};
pub use serving::{Serving, Unrouted};

pub fn plan(mesh: &Mesh, proxy: &Proxy, options: Options) -> Result<Plan> {
    let selection = timed("select", || select::select(mesh, proxy, options));
    let selection = timed("assume", || assume::assume(selection, options.connections));
    let generate = || timed("generate", || generate::generate(&selection));
    let patched = timed("patch", || patch::patch(&selection, &generate));
    timed("finish", || finish::finish(selection, patched, options.connections))
}

fn timed<T>(stage: &str, run: impl FnOnce() -> T) -> T {
    let started = tracing::enabled!(tracing::Level::DEBUG).then(Instant::now);
    let value = run();
    if let Some(started) = started {
        tracing::debug!(stage, elapsed = ?started.elapsed(), "planned");
    }
    value
}
