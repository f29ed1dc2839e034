//! Answers as reports, with one module for each format. Whatever a user wrote stays text in each.

pub mod environments;
pub mod github;
pub mod html;
pub mod json;
pub mod junit;
pub mod markdown;
pub mod terminal;
mod words;

pub use words::diff::DiffReport;
pub use words::explain::ExplainReport;
pub use words::requests::RequestWords;

/// Text without its secrets, and with nothing that a terminal or a CI runner would take for a command.
pub fn fit_to_print(text: &str) -> String {
    chainproof_text::inert(&chainproof_secrets::secrets().hide(text))
}
