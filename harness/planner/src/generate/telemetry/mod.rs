//! Access logs, tracing and the config of `istio.stats` (TE1 to TE10).

mod collector;
mod formats;
mod loggers;
mod logs;
mod required;
mod stats;
mod tags;
#[cfg(test)]
mod tests;
mod tracers;
mod tracing;

pub use logs::{Logged, add_chain_logs, add_logs};
pub use required::add_required_clusters;
pub use stats::stats_filters;
pub use tracing::add_tracing;

use chainproof_mesh::telemetry::Levels;

use super::site::ChainSite;
use crate::select::Selection;

fn levels<'a>(selection: &Selection<'a>, site: &ChainSite) -> Levels<'a> {
    Levels::of(selection.mesh, selection.proxy, site.service, site.side())
}
