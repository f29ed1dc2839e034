//! Comments for a pull request, in GitHub's Markdown.

mod comment;
mod diff;
mod environments;
mod lint;

pub use diff::diff;
pub use environments::environments;
pub use lint::lint;
