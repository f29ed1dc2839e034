//! Answers about manifests that need no Envoy: findings, reasons and differences.

mod bearing;
mod chains;
pub mod diff;
pub mod entrance;
mod lint;
mod narrow;
mod outcomes;
pub mod routes;
mod why;
mod written;

pub use crate::inventory::{Hints, infer};
pub use chains::predicts_rejection;
pub use lint::{findings, lint};
pub use outcomes::describe as describe_outcome;
pub use why::{Edit, Why, why};
