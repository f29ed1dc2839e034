//! What changes for every proxy, from one mesh or control plane to another. Start at [`compare`].
//!
//! ```text
//! sides, comparison, change   what goes in, and what comes out
//! old_and_new                 what each side has of something
//! edits, scope                the resources that differ, and the proxies that each can reach
//! pairs                       which proxy of the new side is which of the old
//! jobs, extent                equal proxies as one job, and how much of each to plan
//! plans, proxy, patches       both plans of one job, compared
//! causes, words, judge        the line behind each change, whose it is, and what is at stake
//! found, group, gather        equal changes said once
//! gaps, hidden, kustomize,    the edits whose effect the plans cannot show
//!   ztunnel
//! doubts                      the changes whose effect only requests can show
//! real                        a plan against what a real control plane serves
//! ```

mod causes;
mod change;
mod compare;
mod comparison;
mod doubts;
mod edits;
mod extent;
mod found;
mod gaps;
mod gather;
mod group;
mod hidden;
mod jobs;
mod judge;
mod kustomize;
mod old_and_new;
mod pairs;
mod patches;
mod plans;
mod proxy;
mod real;
mod scope;
mod sides;
#[cfg(test)]
mod tests;
mod words;
mod ztunnel;

pub use chainproof_xds::compare::Object;
pub use change::{Author, Cause, Change, Risk, Unjudged, Verb, What};
pub use comparison::Comparison;
pub use doubts::{Basis, Doubt};
pub use found::Link;
pub use gather::gather;
pub use group::{Group, Site};
pub use old_and_new::OldAndNew;
pub use pairs::Pair;
pub use real::{Drift, Sections, Served, compare_with_real};
pub use sides::{Side, Sides};
