//! Reports for people. The colours are stripped where the output is no terminal.

mod diagnostics;
mod diff;
mod explain;
mod lint;
mod proxies;
mod reach;
mod round;
mod routes;
mod run;
mod send;
mod style;
mod table;

pub use diagnostics::{error, findings};
pub use diff::diff;
pub use explain::{explain, stand_in};
pub use lint::lint_summary;
pub use proxies::{proxies, proxies_summary};
pub use reach::{reach, reach_summary};
pub use round::{remarks, results, summary};
pub use routes::routes;
pub use run::{result_in_brief, result_in_full};
pub use send::send;
pub use style::plain;

/// For a scenario that was written without the secrets of its manifests.
pub const PLACEHOLDERS: &str = "The copied manifests have placeholders for what may be secret, so a filter that reads \
    those values may act otherwise. To keep them, name files in place of a pipe, or pass --show-secrets.";
