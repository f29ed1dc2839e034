//! Compares each proxy that the edits can reach, and equal proxies only once.

use std::sync::Arc;

use chainproof_mesh::Role;
use chainproof_planner as planner;
use chainproof_source::error::Result;
use rayon::prelude::*;
use serde_json::Value;

use super::causes::Causes;
use super::edits::Edits;
use super::extent::Extent;
use super::group::{Found, gather};
use super::patches::Written;
use super::proxy::Compared;
use super::{Author, Change, Object, Pair, Risk, Sides, What};

pub(super) struct Job<'a> {
    pair: &'a Pair,
    /// The indices of the proxies that must change just as `pair` does, its own included.
    pub alike: Vec<usize>,
    /// Set for an outbound side of which a part is enough.
    part: Option<Extent>,
}

impl Sides<'_> {
    pub(super) fn jobs<'a>(&self, proxies: &'a [Pair], edits: &Edits) -> Vec<Job<'a>> {
        let meshes = [self.old.mesh, self.new.mesh];
        let all_differ = self.control_planes_differ() || meshes[0].root_namespace != meshes[1].root_namespace;
        let likeness = proxies
            .par_iter()
            .map(|pair| {
                let can_differ = all_differ || pair.old != pair.new || edits.reaching(&pair.latest).next().is_some();
                can_differ.then(|| match pair.both() {
                    Some([was, now]) => Ok([planner::key(meshes[0], was), planner::key(meshes[1], now)]),
                    None => Err((pair.workload.clone(), pair.new.is_some())),
                })
            })
            .collect::<Vec<_>>();
        let sets = gather(likeness.into_iter().enumerate().filter_map(|(index, key)| Some((key?, index))));
        let extents = Extent::of_edits(edits, meshes);
        let part_of = |pair: &Pair| {
            let mut extent = Extent { is_uniform: all_differ || pair.old != pair.new, ..Extent::default() };
            let reaching = pair.old.iter().chain(&pair.new).flat_map(|proxy| edits.reaching(proxy));
            reaching.for_each(|edit| extent.add(&extents[edit]));
            Some(extent).filter(|extent| !extent.is_whole)
        };
        let job = |(_, alike): (_, Vec<usize>)| {
            let pair = &proxies[alike[0]];
            Job { pair, alike, part: (pair.latest.role == Role::SidecarOutbound).then(|| part_of(pair)).flatten() }
        };
        sets.into_iter().map(job).collect()
    }

    /// The result of each job, and how many proxies have only a part of their changes listed.
    pub(super) fn run(&self, jobs: &[Job], causes: &Causes, budget: usize) -> Result<(Vec<Compared>, usize)> {
        let written = Written::in_mesh(self.new.mesh);
        let compare = |job: &Job, is_in_full: bool| {
            let hosts = job.part.as_ref().filter(|_| !is_in_full).map(|part| &part.hosts);
            job.pair
                .both()
                .map_or_else(|| Ok(came_or_went(job.pair)), |both| self.compare_proxy(both, hosts, (causes, &written)))
        };
        let fits = |count: usize| count * self.new.mesh.store.services.len() <= budget;
        let is_small = fits(jobs.iter().filter(|job| job.part.is_some()).count());
        let mut results = jobs
            .par_iter()
            .map(|job| compare(job, is_small))
            .collect::<Vec<_>>()
            .into_iter()
            .collect::<Result<Vec<_>>>()?;

        // A change to one service of a kind is a change to all of them, which only a whole plan can name.
        let is_abridged = |&index: &usize| {
            !is_small
                && jobs[index].part.as_ref().is_some_and(|part| part.is_uniform)
                && !results[index].found.is_empty()
        };
        let abridged: Vec<_> = (0..jobs.len()).filter(is_abridged).collect();
        if abridged.len() > 1 && !fits(abridged.len()) {
            return Ok((results, abridged.iter().map(|&index| jobs[index].alike.len()).sum()));
        }
        for (&index, result) in
            abridged.iter().zip(abridged.par_iter().map(|&index| compare(&jobs[index], true)).collect::<Vec<_>>())
        {
            results[index] = result?;
        }
        Ok((results, 0))
    }
}

/// A proxy that only one side has.
fn came_or_went(pair: &Pair) -> Compared {
    let [from, to] =
        [&pair.old, &pair.new].map(|proxy| proxy.as_ref().map_or(Value::Null, |proxy| proxy.to_string().into()));
    let what = What::Changed { name: pair.workload.clone().unwrap_or_default(), path: String::new(), from, to };
    let risk = if pair.new.is_none() { Risk::Access } else { Risk::Routing };
    let (object, cause) = (Some(Object::Proxy), pair.declared_at.clone());
    let change = Change { what, object, action: None, by: Author::User, risk, cause, is_implied: false };
    Compared { found: vec![Found { change, chains: Arc::default(), example: None }], ..Compared::default() }
}
