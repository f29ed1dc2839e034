//! Answers about manifests that need no Envoy: findings, reasons and differences.

mod advice;
mod bearing;
mod chains;
pub mod diff;
pub mod entrance;
mod lint;
mod listing;
mod merges;
mod misses;
mod narrow;
mod outcomes;
mod references;
mod route_config;
pub mod routes;
mod survey;
mod why;
mod written;

pub use chains::predicts_rejection;
pub use lint::{Lint, findings, lint, silence};
pub use listing::{Listed, list};
pub use outcomes::describe as describe_outcome;
pub use references::{about_choice, left_out};
pub use why::{Why, why};
pub use written::cautions;
