//! Answers about manifests that need no Envoy: findings, reasons and differences.
//!
//! Each command has a module: `lint`, `diff`, `why`, `routes` and `listing`. `hints` is for a scenario that fails.
//! The other modules are what they share.

mod chains;
pub mod diff;
pub mod entrance;
mod file_id;
mod hints;
mod lint;
mod listing;
mod narrow;
mod outcomes;
mod priority;
mod replan;
pub mod routes;
mod why;

pub use chains::predicts_rejection;
pub use hints::{Diagnosis, Hint, hints_among};
pub use lint::{Lint, about_choice, cautions, findings, keep_relevant, lint, silence};
pub use listing::{Listed, left_out, list};
pub use outcomes::describe as describe_outcome;
pub use replan::Replanner;
pub use why::{Why, why};
