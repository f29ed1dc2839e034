//! What the planner gives.

use crate::assumption::Assumption;
use crate::config::Config;
use crate::patch::PatchOutcome;

/// One proxy's config, and how it came about.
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
