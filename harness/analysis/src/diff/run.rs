//! Compares the jobs, and plans no more of a large mesh's outbound sides than it takes to see what changes.

use std::collections::BTreeSet;

use chainproof_mesh::Proxy;
use chainproof_source::error::Result;
use chainproof_xds::compare::Object;
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::Value;

use super::change::{Author, Change, Risk, What};
use super::found::Found;
use super::hosts::host_in_change;
use super::jobs::Job;
use super::pairs::Pair;
use super::patches::WrittenPatches;
use super::portions::{self, Portion, Sidecar};
use super::proxy::Compared;
use super::sides::Sides;

/// How many of the changed hosts are planned on every sidecar, each with another kind of change.
const EXAMPLES: usize = 8;

pub(super) struct Results {
    pub by_job: Vec<Compared>,
    /// The jobs that have only a part of their changes listed.
    pub abridged: Vec<usize>,
}

struct Run<'a> {
    sides: &'a Sides<'a>,
    jobs: &'a [Job<'a>],
    written: WrittenPatches<'a>,
    by_job: Vec<Compared>,
}

/// A job, and the hosts to plan for it. `None` for all.
type Task<'a> = (usize, Option<&'a BTreeSet<String>>);

impl Sides<'_> {
    /// `budget` is how many services may be planned for outbound sides of which a part would do.
    pub(super) fn run(&self, jobs: &[Job], budget: usize) -> Result<Results> {
        let by_job = jobs.iter().map(|_| Compared::default()).collect();
        let mut run = Run { sides: self, jobs, written: WrittenPatches::in_mesh(self.new.mesh), by_job };
        let can_plan_in_full = |count: usize| count * self.new.mesh.store.services.len() <= budget;
        if can_plan_in_full(jobs.iter().filter(|job| job.extent.is_some()).count()) {
            run.compare((0..jobs.len()).map(|index| (index, None)))?;
            return Ok(Results { by_job: run.by_job, abridged: Vec::new() });
        }

        let portions = self.portions(jobs, budget);
        run.compare_portions(&portions)?;

        // A change to one service of a kind is a change to all of them, which only a whole plan can name.
        let is_abridged = |&index: &usize| {
            let is_uniform = jobs[index].extent.as_ref().is_some_and(|extent| extent.is_uniform);
            let result = &run.by_job[index];
            (is_uniform || portions[index].is_some()) && result.hosts.is_some() && !result.found.is_empty()
        };
        let mut abridged = (0..jobs.len()).filter(is_abridged).collect_vec();
        if abridged.len() == 1 || can_plan_in_full(abridged.len()) {
            run.compare(abridged.drain(..).map(|index| (index, None)))?;
        }
        Ok(Results { by_job: run.by_job, abridged })
    }

    /// For each job, its portion if others plan some of its hosts. They go by their indices as jobs.
    fn portions(&self, jobs: &[Job], budget: usize) -> Vec<Option<Portion>> {
        let (indices, sidecars): (Vec<_>, Vec<_>) = jobs
            .iter()
            .enumerate()
            .filter_map(|(index, job)| {
                Some((index, Sidecar { proxies: job.pair.both()?, extent: job.extent.as_ref()? }))
            })
            .unzip();
        let mut by_job = jobs.iter().map(|_| None).collect_vec();
        let shared_out = portions::share_out(self.meshes(), &sidecars, budget).unwrap_or_default();
        for (&index, Portion { hosts, stand_ins }) in indices.iter().zip(shared_out) {
            if !stand_ins.is_empty() {
                let stand_ins = stand_ins.into_iter().map(|sidecar| indices[sidecar]).collect();
                by_job[index] = Some(Portion { hosts, stand_ins });
            }
        }
        by_job
    }
}

impl Run<'_> {
    fn compare_portions(&mut self, portions: &[Option<Portion>]) -> Result<()> {
        let jobs = self.jobs;
        let with_all_its_hosts = |index: usize| (index, jobs[index].hosts());
        self.compare(portions.iter().positions(Option::is_none).map(with_all_its_hosts))?;

        let short = portions.iter().enumerate().filter_map(|(index, portion)| Some((index, portion.as_ref()?)));
        let examples = self.examples();
        let hosts = short.clone().map(|(index, portion)| (index, &portion.hosts | &examples)).collect_vec();
        self.compare(hosts.iter().map(|(index, hosts)| (*index, Some(hosts))))?;

        // A sidecar counts as unchanged only if each of its hosts was seen not to change.
        let changes = |index: usize| !self.by_job[index].found.is_empty();
        let in_doubt =
            short.filter(|(index, portion)| !changes(*index) && portion.stand_ins.iter().any(|&other| changes(other)));
        let in_doubt = in_doubt.map(|(index, _)| with_all_its_hosts(index)).collect_vec();
        self.compare(in_doubt.into_iter())
    }

    /// Some of the hosts that have changed so far, those with the most at stake first.
    fn examples(&self) -> BTreeSet<String> {
        let changes = self.by_job.iter().flat_map(|result| &result.found).map(|found| &found.change);
        let of_hosts = changes.filter_map(|change| Some((change, host_in_change(change)?)));
        let kinds = of_hosts.unique_by(|(change, _)| (change.risk, change.object, change.what.path()));
        kinds.sorted_by_key(|(change, _)| change.risk).map(|(_, host)| host).unique().take(EXAMPLES).collect()
    }

    /// Works in parallel. The error is that of the first task that fails, whichever thread gets there first.
    fn compare<'t>(&mut self, tasks: impl Iterator<Item = Task<'t>>) -> Result<()> {
        let tasks = tasks.collect_vec();
        let compare = |&(index, hosts): &Task| {
            let Job { pair, detail, .. } = &self.jobs[index];
            match pair.both() {
                Some(both) => self.sides.compare_proxy(both, hosts, *detail, &self.written),
                None => Ok(came_or_went(pair)),
            }
        };
        let results: Vec<_> = tasks.par_iter().map(compare).collect();
        for ((index, _), result) in tasks.into_iter().zip(results) {
            self.by_job[index] = result?;
        }
        Ok(())
    }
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
