//! Why a resource reaches no proxy.

use std::sync::Arc;

use chainproof_resources::{Labels, TargetRef, Workload};

use super::injection::NoProxy;

#[derive(Clone)]
pub enum Unreached {
    NoProxy(Arc<Workload>, NoProxy),
    /// Its selector picks only this workload, in a namespace that it does not reach.
    OtherNamespace(Arc<Workload>),
    /// It is for a gateway, and the install has its own in this other namespace.
    GatewayElsewhere(String),
    NoWorkload {
        selector: Labels,
        nearest: Option<Arc<Workload>>,
    },
    /// The input has others of the target's kind.
    NoTarget {
        index: usize,
        target: TargetRef,
        others: Vec<String>,
    },
    /// The waypoint that the target names is for other traffic, or for other namespaces.
    WaypointRefuses {
        index: usize,
        target: TargetRef,
        waypoint: String,
    },
    /// The target's pods are deployed by hand, and lack the label with its name.
    Unlabelled {
        index: usize,
        target: TargetRef,
    },
    NoWaypoint {
        index: usize,
        target: TargetRef,
    },
}
