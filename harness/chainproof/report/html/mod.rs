//! Self-contained pages. Their markup and styles are the files beside this one.

mod diff;
mod page;
mod picture;
mod reach;
mod send;

pub use diff::diff;
pub use page::{explain, run};
pub use reach::reach;
pub use send::send;
