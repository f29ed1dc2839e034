//! Comments for a pull request, in GitHub's Markdown.

mod comment;
mod diff;
mod lint;

pub use diff::diff;
pub use lint::lint;
