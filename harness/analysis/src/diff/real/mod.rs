//! The plan of a proxy against what a real control plane serves it.
//!
//! A cluster holds more than its files, and decides some things by itself. Each step takes one such thing out of both
//! configs, so that what is left to differ is drift.
//!
//! ```text
//! served      the real config, and which parts of it the source has
//! spelling    what a parser, the order of a set or Istio's agent changes
//! opaque      how a message with no schema is written
//! addresses   those that the cluster gives out
//! foreign     the services that the files lack
//! services    which of those a listener, a chain or a host is for
//! endpoints   the health and the place of pods
//! whole       every field of what is left
//! filters     the filters alone, where the files do not give the whole proxy
//! ```

mod addresses;
mod endpoints;
mod filters;
mod foreign;
mod opaque;
mod served;
mod services;
mod spelling;
#[cfg(test)]
mod tests;
mod whole;

use chainproof_mesh::{Mesh, Proxy};
use chainproof_planner::config::{Connection, Fork};
use chainproof_planner::{self as planner, Assumption};
use chainproof_source::error::Result;
use served::Limit;
pub use served::{Drift, Sections, Served};

pub fn compare_with_real(mesh: &Mesh, proxy: &Proxy, connection: &Connection, served: Served) -> Result<Drift> {
    let plan = planner::plan(mesh, proxy, planner::Options { is_literal: true, ..Default::default() })?;
    let is_guess = |assumption: &&Assumption| {
        use Assumption::{CalledCluster, Clusters, SharedByScopes};
        !matches!(assumption, Clusters { .. } | CalledCluster { .. } | SharedByScopes { .. })
    };
    let obstacle = if served.is_traced {
        Some(Limit::Traced)
    } else if plan.config.fork != Fork::NONE {
        Some(Limit::Fork)
    } else {
        plan.assumptions.iter().find(is_guess).cloned().map(Limit::Assumed)
    };
    match obstacle {
        Some(limit) => filters::compare(mesh, proxy, connection, served, limit),
        None => Ok(whole::compare(mesh, proxy, connection, plan.config, served)),
    }
}
