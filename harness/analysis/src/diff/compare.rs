//! Runs the steps of a comparison, and puts their results together.

use std::collections::{BTreeMap, BTreeSet};

use chainproof_resources::finding;
use chainproof_source::error::Result;

use super::causes::Causes;
use super::change::Change;
use super::comparison::Comparison;
use super::edits::Edits;
use super::gaps::Gaps;
use super::group::{self, Shared};
use super::run::Results;
use super::sides::Sides;
use super::{doubts, hidden, kustomize, pairs, route_scopes};

/// Up to this many services, counted once for each distinct sidecar, every outbound side is planned in full.
const SERVICES_PLANNED_IN_FULL: usize = 5_000;

impl Sides<'_> {
    pub fn compare(&self) -> Result<Comparison> {
        self.compare_within(SERVICES_PLANNED_IN_FULL)
    }

    pub(super) fn compare_within(&self, budget: usize) -> Result<Comparison> {
        let old = self.old.mesh;
        let new = self.new.mesh;
        let (edits, proxies) = rayon::join(|| Edits::between(old, new), || pairs::pair_up(self));
        let causes = Causes::index(&edits);
        let jobs = self.jobs(&proxies, &edits);
        let (results, admissions) = rayon::join(|| self.run(&jobs, budget), || self.admissions(&edits, &causes));
        let Results { mut by_job, abridged } = results?;
        let abridged = abridged.into_iter().flat_map(|job| jobs[job].alike.clone()).collect();
        let has_unsettled_causes = !causes.trace(self, &jobs, &mut by_job);

        let shared: Vec<_> = jobs
            .iter()
            .zip(&by_job)
            .map(|(job, result)| Shared { proxies: &job.alike, found: &result.found })
            .collect();
        let groups = group::groups(&shared);

        let mut doubts = BTreeMap::new();
        let mut assumed = BTreeSet::new();
        let mut alike_by_danger = Vec::new();
        for (job, result) in jobs.into_iter().zip(by_job) {
            doubts.insert(job.alike[0], doubts::of(&result.found));
            assumed.extend(result.assumed);
            if let Some(worst) = result.found.iter().map(|found| (found.change.by, found.change.risk)).min() {
                alike_by_danger.push((worst, job.alike));
            }
        }
        alike_by_danger.sort();
        let alike = alike_by_danger.into_iter().map(|(_, proxies)| proxies).collect();

        let gaps = Gaps::find(&edits, old, new);
        let mut left_out = gaps.findings();
        finding::tidy(&mut left_out);

        let mut unjudged = gaps.edited(self, &proxies);
        unjudged.extend(hidden::edits(old, new));
        unjudged.extend(kustomize::edits(old, new));
        unjudged.extend(route_scopes::edit(old, new, &edits, &causes));

        let of_changes = groups.iter().flat_map(|group| &group.changes).flat_map(Change::causes);
        let untraced = causes.untraced(of_changes.chain(admissions.iter().flat_map(|one| &one.change.because)));
        Ok(Comparison {
            proxies,
            groups,
            admissions,
            alike,
            abridged,
            has_unsettled_causes,
            untraced,
            left_out,
            unjudged,
            doubts,
            assumed,
        })
    }
}
