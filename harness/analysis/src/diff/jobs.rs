//! Picks the proxies that the edits can reach, and makes one job of those that must change alike.

use std::collections::BTreeSet;

use chainproof_mesh::Role;
use chainproof_mesh::telemetry::TraceNames;
use chainproof_planner::{self as planner, Detail, EditKey};
use rayon::prelude::*;

use super::edits::Edits;
use super::extent::Extent;
use super::gather::gather;
use super::old_and_new::OldAndNew;
use super::pairs::Pair;
use super::sides::Sides;

pub(super) struct Job<'a> {
    pub pair: &'a Pair,
    /// The indices of the proxies that must change just as `pair` does, its own first.
    pub alike: Vec<usize>,
    /// Set for an outbound side.
    pub extent: Option<Extent>,
    pub detail: Detail,
}

impl Job<'_> {
    /// Those that the edits can change, beside one service of each kind. `None` for all.
    pub fn hosts(&self) -> Option<&BTreeSet<String>> {
        self.extent.as_ref().filter(|extent| !extent.is_whole).map(|extent| &extent.hosts)
    }
}

/// Proxies with equal likenesses change alike.
#[derive(PartialEq, Eq, Hash)]
enum Likeness<'a> {
    /// A key leaves out what traces call the proxy, so that counts here if it changes.
    OnBothSides {
        key: Box<EditKey>,
        renamed: Option<Box<OldAndNew<TraceNames>>>,
    },
    OnOneSide {
        workload: Option<&'a str>,
        is_new: bool,
    },
}

impl Sides<'_> {
    pub(super) fn jobs<'a>(&self, proxies: &'a [Pair], edits: &Edits) -> Vec<Job<'a>> {
        let old = self.old.mesh;
        let new = self.new.mesh;
        let all_differ = self.control_planes_differ() || old.root_namespace != new.root_namespace;
        let differs_without_edits = |pair: &Pair| all_differ || pair.old != pair.new;
        let can_differ = |pair: &Pair| differs_without_edits(pair) || edits.reaching(&pair.latest).next().is_some();
        let likeness = |pair: &'a Pair| match pair.both() {
            Some(OldAndNew { old: was, new: now }) => {
                let names = OldAndNew { old: TraceNames::of(old, was), new: TraceNames::of(new, now) };
                let renamed = (names.old != names.new).then(|| Box::new(names));
                Likeness::OnBothSides { key: Box::new(planner::key_across(old, was, new, now)), renamed }
            }
            None => Likeness::OnOneSide { workload: pair.workload.as_deref(), is_new: pair.new.is_some() },
        };
        let affected = proxies.par_iter().enumerate().filter(|(_, pair)| can_differ(pair));
        let likenesses: Vec<_> = affected.map(|(index, pair)| (likeness(pair), index)).collect();

        let extents = Extent::of_edits(edits, old, new);
        let extent_of = |pair: &Pair| {
            if pair.latest.role != Role::SidecarOutbound {
                return None;
            }
            let mut extent = Extent { is_uniform: differs_without_edits(pair), ..Extent::default() };
            for edit in pair.old.iter().chain(&pair.new).flat_map(|proxy| edits.reaching(proxy)) {
                let edited = &edits.all[edit].latest;
                // To the proxies of other namespaces, a workload is only an endpoint.
                if edited.kind.is_workload() && edited.namespace != pair.latest.namespace && !extents[edit].is_whole {
                    extent.hosts.extend(extents[edit].hosts.iter().cloned());
                } else {
                    extent.add(&extents[edit]);
                }
            }
            Some(extent)
        };
        let detail_for = |pair: &Pair| {
            let mut reaching = edits.reaching(&pair.latest).map(|edit| &edits.all[edit]);
            if !differs_without_edits(pair) && reaching.all(|edit| edit.shows_in_outline) {
                Detail::Outline
            } else {
                Detail::Full
            }
        };
        let mut jobs = Vec::new();
        for (_, alike) in gather(likenesses) {
            let pair = &proxies[alike[0]];
            jobs.push(Job { pair, alike, extent: extent_of(pair), detail: detail_for(pair) });
        }
        jobs
    }
}
