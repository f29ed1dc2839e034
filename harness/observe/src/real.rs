//! What a run needs of a real control plane.

use std::time::Duration;

use chainproof_mesh::Proxy;
use chainproof_planner::config::Config;
use futures_util::future::LocalBoxFuture;

use crate::error::Result;
pub use crate::node::Node;

/// A real proxy's config.
#[derive(Clone)]
pub struct Real {
    pub config: Config,
    /// The gaps in it that were filled.
    pub filled: Vec<String>,
    /// Rejected and warming updates, and whatever else could make the proxy act otherwise than `config` says.
    pub notes: Vec<String>,
    pub node: Option<Node>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    Any,
    /// Some version must change.
    New,
    /// Waits for that until the deadline, and then takes the config as it is.
    NewIfAny,
}

pub trait ControlPlane: Send + Sync {
    /// Connects as the proxy would. `deadline` is for this and for each later answer.
    fn watch<'a>(&'a self, proxy: &'a Proxy, deadline: Duration) -> LocalBoxFuture<'a, Result<Box<dyn Watch>>>;
}

pub trait Watch {
    /// The config, once everything that its listeners refer to has come and the stream is quiet.
    fn config(&mut self, freshness: Freshness) -> LocalBoxFuture<'_, Result<Real>>;
}
