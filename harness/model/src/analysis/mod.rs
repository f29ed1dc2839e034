//! Answers about manifests that need no Envoy: findings, reasons and differences.

mod bearing;
mod chains;
mod diff;
mod lint;
mod outcomes;
mod why;
mod written;

pub use crate::inventory::{Hints, infer};
pub use chains::predicts_rejection;
pub use diff::{Change, compare_chains, compare_outcomes};
pub use lint::{findings, lint};
pub use outcomes::describe as describe_outcome;
pub use why::{Edit, Why, why};
