//! Results as text, JUnit and HTML. Whatever a user wrote stays text in each.

pub mod diagnostics;
mod explanation;
pub mod html;
pub mod junit;
mod observed;
pub mod round;
pub mod terminal;

pub use explanation::{Explanation, Filters, PatchReport};
pub use observed::Observed;
