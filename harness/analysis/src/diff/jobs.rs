//! Compares each proxy that the edits can reach, and equal proxies only once.

use chainproof_mesh::telemetry::TraceNames;
use chainproof_mesh::{Proxy, Role};
use chainproof_planner::{self as planner, Detail, EditKey};
use chainproof_source::error::Result;
use chainproof_xds::compare::Object;
use rayon::prelude::*;
use serde_json::Value;

use super::change::{Author, Change, Risk, What};
use super::edits::Edits;
use super::extent::Extent;
use super::found::Found;
use super::gather::gather;
use super::old_and_new::OldAndNew;
use super::pairs::Pair;
use super::patches::WrittenPatches;
use super::proxy::Compared;
use super::sides::Sides;

pub(super) struct Job<'a> {
    pub pair: &'a Pair,
    /// The indices of the proxies that must change just as `pair` does, its own first.
    pub alike: Vec<usize>,
    /// Set for an outbound side of which a part is enough.
    pub part: Option<Extent>,
    pub detail: Detail,
}

pub(super) struct Results {
    pub by_job: Vec<Compared>,
    /// How many proxies have only a part of their changes listed.
    pub abridged: usize,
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
        let part_of = |pair: &Pair| {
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
            if extent.is_whole { None } else { Some(extent) }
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
            jobs.push(Job { pair, alike, part: part_of(pair), detail: detail_for(pair) });
        }
        jobs
    }

    /// `budget` is how many services may be planned for outbound sides of which a part would do.
    pub(super) fn run(&self, jobs: &[Job], budget: usize) -> Result<Results> {
        let written = WrittenPatches::in_mesh(self.new.mesh);
        let compare = |job: &Job, part: Option<&Extent>| match job.pair.both() {
            Some(both) => self.compare_proxy(both, part.map(|part| &part.hosts), job.detail, &written),
            None => Ok(came_or_went(job.pair)),
        };
        let can_plan_in_full = |count: usize| count * self.new.mesh.store.services.len() <= budget;
        if can_plan_in_full(jobs.iter().filter(|job| job.part.is_some()).count()) {
            let by_job = try_each(jobs, |job| compare(job, None))?;
            return Ok(Results { by_job, abridged: 0 });
        }
        let mut by_job = try_each(jobs, |job| compare(job, job.part.as_ref()))?;

        // A change to one service of a kind is a change to all of them, which only a whole plan can name.
        let is_uniform = |job: &Job| job.part.as_ref().is_some_and(|part| part.is_uniform);
        let abridged: Vec<_> =
            (0..jobs.len()).filter(|&index| is_uniform(&jobs[index]) && !by_job[index].found.is_empty()).collect();
        if abridged.len() > 1 && !can_plan_in_full(abridged.len()) {
            let abridged = abridged.iter().map(|&index| jobs[index].alike.len()).sum();
            return Ok(Results { by_job, abridged });
        }
        let in_full = try_each(&abridged, |&index| compare(&jobs[index], None))?;
        for (index, result) in abridged.into_iter().zip(in_full) {
            by_job[index] = result;
        }
        Ok(Results { by_job, abridged: 0 })
    }
}

/// Works in parallel. The error is that of the first item that fails, whichever thread gets there first.
fn try_each<T: Sync>(items: &[T], compare: impl Fn(&T) -> Result<Compared> + Sync + Send) -> Result<Vec<Compared>> {
    let results: Vec<_> = items.par_iter().map(compare).collect();
    results.into_iter().collect()
}

/// A proxy that only one side has.
fn came_or_went(pair: &Pair) -> Compared {
    let shown = |proxy: &Option<Proxy>| Value::from(proxy.as_ref().map(Proxy::to_string));
    let name = pair.workload.clone().unwrap_or_default();
    let change = Change {
        what: What::Changed { name, path: String::new(), from: shown(&pair.old), to: shown(&pair.new) },
        object: Some(Object::Proxy),
        action: None,
        by: Author::User,
        risk: if pair.new.is_none() { Risk::Access } else { Risk::Routing },
        cause: pair.declared_at.clone(),
        with: Vec::new(),
        is_implied: false,
    };
    Compared { found: vec![Found::outside_chains(change)], ..Compared::default() }
}
