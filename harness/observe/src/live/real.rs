//! A config that comes from a real control plane.

use chainproof_planner::config::Config;

use super::Node;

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
