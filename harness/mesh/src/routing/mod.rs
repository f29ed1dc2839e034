//! What the routes of every API have in common.

pub mod delegate;

use chainproof_resources::finding::Finding;
use chainproof_resources::{Gateway, VirtualService};

/// Another API's resources as Istio's.
#[derive(Default)]
pub(crate) struct Translated {
    pub gateways: Vec<Gateway>,
    pub routes: Vec<VirtualService>,
    pub findings: Vec<Finding>,
}
