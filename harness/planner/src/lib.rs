//! The planner: a pure function from a mesh and a proxy to that proxy's xDS resources, in five stages.
//!
//! | Stage | Gives |
//! |---|---|
//! | [`select`] | what reaches the proxy |
//! | [`assume`] | the same, with marked resources for what a connection needs and the input lacks |
//! | [`generate`] | listeners, routes and clusters, before any patch |
//! | [`patch`] | the same after the EnvoyFilters, and what became of each patch |
//! | [`finish`] | the plan, with the answers of ECDS |

mod assume;
pub mod config;
mod finish;
mod generate;
mod key;
mod patch;
mod select;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::time::Instant;

pub use assume::Assumption;
use chainproof_mesh::attachment::CreationOrder;
use chainproof_mesh::{Mesh, Proxy};
use chainproof_source::error::Result;
pub use generate::KNOWN_NAMES;
pub use key::{PlanKey, key};
pub use patch::{Clause, Miss, NoOp, PatchOutcome, Target};

use crate::config::{Config, Connection};

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The connections that will be made. A port or a host that nothing declares is assumed for them.
    pub connections: &'a [Connection],
    /// Whether the plan is only to be read. A proxy whose workload is in the input then gets what the control plane
    /// would serve, and beyond that only a port or a host that a connection names.
    pub is_literal: bool,
    pub coverage: Coverage<'a>,
    pub creation_order: CreationOrder,
}

/// How much of a proxy's config the plan covers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Coverage<'a> {
    #[default]
    Whole,
    /// Of a sidecar, only the side that its role names. Of the mesh's services, those that a patch, a plugin or a
    /// connection names, and the first of each kind that no patch can tell apart. Each patch has the outcome that it
    /// has on the whole side, and the cost does not grow with the mesh.
    Distinct,
    /// The same, and the services with these hosts.
    Hosts(&'a BTreeSet<String>),
}

pub struct Plan {
    pub config: Config,
    /// What became of each patch of the EnvoyFilters that attach to the proxy, in patch order.
    pub outcomes: Vec<PatchOutcome>,
    pub assumptions: Vec<Assumption>,
}

impl Plan {
    /// Its assumptions, in words.
    pub fn filled(&self) -> Vec<String> {
        self.assumptions.iter().map(ToString::to_string).collect()
    }
}

pub fn plan(mesh: &Mesh, proxy: &Proxy, options: Options) -> Result<Plan> {
    let selection = timed("select", || select::select(mesh, proxy, options));
    let selection = timed("assume", || assume::assume(selection, options.connections));
    let generate = || timed("generate", || generate::generate(&selection));
    let patched = timed("patch", || patch::patch(&selection, &generate));
    timed("finish", || finish::finish(selection, patched))
}

fn timed<T>(stage: &str, run: impl FnOnce() -> T) -> T {
    let started = tracing::enabled!(tracing::Level::DEBUG).then(Instant::now);
    let value = run();
    if let Some(started) = started {
        tracing::debug!(stage, elapsed = ?started.elapsed(), "planned");
    }
    value
}
