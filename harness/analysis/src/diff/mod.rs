//! What changes for every proxy, from one mesh or control plane to another. Start at [`compare`].
//!
//! ```text
//! sides, comparison, change   what goes in, and what comes out
//! old_and_new                 what each side has of something
//! edits, scope                the resources that differ, and the proxies that each can reach
//! pairs, pods, matching       which proxy and which pod of the new side is which of the old
//! jobs, extent                equal proxies as one job, and the hosts that the edits concern
//! run, portions               how much of each job to plan
//! plans, proxy, patches       both plans of one job, compared
//! causes, judge               the line behind each change, whose it is, and what is at stake
//! found, group, gather        equal changes said once
//! admission, ambient, edited  who gets in where no Envoy decides it
//! gaps, hidden, kustomize     the edits whose effect the plans cannot show
//! bearing, hosts              the paths that requests must be sent along
//! doubts                      the changes whose effect only requests can show
//! real                        a plan against what a real control plane serves
//! ```

mod admission;
mod ambient;
mod bearing;
mod causes;
mod change;
mod compare;
mod comparison;
mod doubts;
mod edited;
mod edits;
mod extent;
mod found;
mod gaps;
mod gather;
mod group;
mod hidden;
mod hosts;
mod jobs;
mod judge;
mod kustomize;
mod matching;
mod old_and_new;
mod pairs;
mod patches;
mod plans;
mod pods;
mod portions;
mod proxy;
mod real;
mod route_scopes;
mod run;
mod scope;
mod sides;
#[cfg(test)]
mod tests;

pub use admission::{Admission, AdmissionChange, Aspect};
pub use bearing::{Bearing, Concern};
pub use chainproof_xds::compare::Object;
pub use change::{Author, Cause, Change, EditedField, Risk, Unjudged, Verb, What};
pub use comparison::Comparison;
pub use doubts::{Basis, Doubt};
pub use edited::Edited;
pub use found::Link;
pub use gather::gather;
pub use group::{Group, Site};
pub use old_and_new::OldAndNew;
pub use pairs::Pair;
pub use pods::PodPair;
pub use real::{Drift, Sections, Served, compare_with_real};
pub use sides::{Side, Sides};
