//! Results as text, JUnit and HTML. Whatever a user wrote stays text in each.

pub mod diagnostics;
mod diff;
mod explanation;
pub mod html;
pub mod junit;
pub mod markdown;
mod observed;
pub mod proxies;
pub mod round;
pub mod routes;
pub mod terminal;

pub use diff::{DiffReport, describe_request};
pub use explanation::{Explanation, Filters, PatchReport};
pub use observed::Observed;

/// Text without its secrets, and with nothing that a terminal or a CI runner would take for a command.
pub fn fit_to_print(text: &str) -> String {
    chainproof_text::inert(&chainproof_secrets::secrets().hide(text))
}
