//! Answers about manifests that need no Envoy: which proxies they address, findings, reasons and differences.

mod accounts;
mod chains;
mod diff;
mod lint;
mod proxies;
mod why;
mod written;

pub use accounts::describe as describe_account;
pub use chains::predicts_rejection;
pub use diff::{Change, compare_accounts, compare_chains};
pub use lint::{findings, lint};
pub use proxies::{Hints, addressed, infer};
pub use why::{Edit, Why, why};
