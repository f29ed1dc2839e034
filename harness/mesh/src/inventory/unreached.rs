//! Why a resource reaches no proxy.

use std::sync::Arc;

use chainproof_resources::{Labels, TargetRef, Workload};

use super::injection::NoProxy;

#[derive(Clone)]
pub enum Unreached {
    NoProxy(Arc<Workload>, NoProxy),
    /// Its selector picks only this workload, in a namespace that it does not reach.
    OtherNamespace(Arc<Workload>),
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
    NoWaypoint {
        index: usize,
        target: TargetRef,
    },
}
