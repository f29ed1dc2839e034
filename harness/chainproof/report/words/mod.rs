//! What several formats say alike, as plain text that none of them has escaped yet.

pub mod changes;
pub mod diff;
pub mod edits;
pub mod explain;
pub mod lint;
pub mod paths;
pub mod reach;
pub mod requests;
pub mod run;
pub mod send;
mod values;

/// How many proxies or workloads a sentence names before it counts the rest.
pub const NAMED_PROXIES: usize = 6;
