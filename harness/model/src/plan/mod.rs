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
mod finish;
mod generate;
mod patch;
mod proxy;
mod select;
#[cfg(test)]
pub(crate) mod testing;

use std::time::Instant;

pub use assume::Assumption;
use chainproof_source::error::Result;
pub use generate::KNOWN_NAMES;
pub use patch::{Clause, Miss, NoOp, PatchOutcome, Target};
pub use proxy::Proxy;
pub use select::{CreationOrder, attached, attaches};

use crate::config::{Config, Connection};
use crate::finding::Finding;
use crate::manifest::Mesh;

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The connections that will be made. A port or a host that nothing declares is assumed for them.
    pub connections: &'a [Connection],
    pub coverage: Coverage,
    pub creation_order: CreationOrder,
}

/// How many of the mesh's services and Gateways the plan covers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Coverage {
    #[default]
    Whole,
    /// The proxy's own namespace, what its patches name and a few more, so that planning every proxy takes linear time.
    Sample,
}

pub struct Plan {
    pub config: Config,
    /// What became of each patch of the EnvoyFilters that attach to the proxy, in patch order.
    pub outcomes: Vec<PatchOutcome>,
    pub findings: Vec<Finding>,
    pub assumptions: Vec<Assumption>,
    /// Whether sampling left out Gateways that a patch might have matched.
    pub is_partial: bool,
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
    let generated = timed("generate", || generate::generate(&selection));
    let patched = timed("patch", || patch::patch(&selection, generated));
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
