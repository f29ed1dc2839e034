//! Gives each change of a comparison its causes: first the resources, and then the field within one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::Causes;
use super::budget::Budget;
use super::mark::Remaining;
use super::search::{Answers, Search};
use super::suspects::Suspects;
use super::trial::Trial;
use crate::diff::change::{Cause, Change};
use crate::diff::extent::Extent;
use crate::diff::gather::gather;
use crate::diff::hosts::host_in_change;
use crate::diff::jobs::Job;
use crate::diff::pairs::{Pair, pair_up};
use crate::diff::patches::WrittenPatches;
use crate::diff::proxy::Compared;
use crate::diff::sides::Sides;

/// With more distinct configs than this, one is planned for all that have the same change and the same suspects.
const JOBS_ASKED_APART: usize = 32;

struct Question<'a> {
    job: usize,
    change: &'a Change,
    suspects: Arc<[usize]>,
}

#[derive(Clone)]
enum Verdict {
    /// It happens with no edit too.
    NoEdit,
    Edits(Vec<Cause>),
    /// Some edit makes it, and the trials did not tell which.
    Unsettled,
}

struct Tracer<'a> {
    sides: &'a Sides<'a>,
    causes: &'a Causes<'a>,
    jobs: &'a [Job<'a>],
    results: &'a [Compared],
    questions: Vec<Question<'a>>,
}

impl Causes<'_> {
    /// There is one result for each job. Gives whether every change that an edit makes was traced to it.
    pub fn trace(&self, sides: &Sides, jobs: &[Job], results: &mut [Compared]) -> bool {
        let mut tracer = Tracer { sides, causes: self, jobs, results, questions: Vec::new() };
        let asked = tracer.ask();
        let verdicts = tracer.answer();
        for (result, questions) in results.iter_mut().zip(asked) {
            for (found, question) in result.found.iter_mut().zip(questions) {
                match &verdicts[question] {
                    Verdict::NoEdit => {}
                    Verdict::Edits(causes) => found.change.put_down_to(causes),
                    Verdict::Unsettled => found.change.put_down_to(&[]),
                }
            }
        }
        !verdicts.iter().any(|verdict| matches!(verdict, Verdict::Unsettled))
    }
}

impl Tracer<'_> {
    /// For each job, the question of each of its changes.
    fn ask(&mut self) -> Vec<Vec<usize>> {
        let edits = self.causes.edits;
        let extents = Extent::of_edits(edits, self.sides.old.mesh, self.sides.new.mesh);
        let planes_differ = self.sides.control_planes_differ();
        let mut known = HashMap::new();
        let mut asked = vec![Vec::new(); self.jobs.len()];
        for (job, result) in self.results.iter().enumerate().filter(|(_, result)| !result.found.is_empty()) {
            // A proxy that comes or goes has its workload for a cause.
            let Some(proxies) = self.jobs[job].pair.both() else { continue };
            let suspects = Suspects::of(proxies, self.sides.meshes(), self.causes, &extents);
            let asker = (self.jobs.len() <= JOBS_ASKED_APART).then_some(job);
            for change in result.found.iter().map(|found| &found.change) {
                let suspects = suspects.behind(change);
                // Where no trial is needed, the suspects alone decide.
                let is_plain = match suspects[..] {
                    [] => true,
                    [only] => self.causes.fields[only].count() <= 1 && !planes_differ,
                    _ => false,
                };
                let about = (!is_plain).then_some((asker, change));
                asked[job].push(*known.entry((about, suspects.clone())).or_insert_with(|| {
                    self.questions.push(Question { job, change, suspects });
                    self.questions.len() - 1
                }));
            }
        }
        asked
    }

    /// One for each question.
    fn answer(&self) -> Vec<Verdict> {
        let mut verdicts = vec![Verdict::NoEdit; self.questions.len()];
        let open = self.made_by_edits();
        for &question in &open {
            verdicts[question] = Verdict::Unsettled;
        }
        let budget = Budget::new(self.sides.new.inputs.manifests.len(), self.jobs.len());
        let answers = self.resources(open, budget).into_iter().sorted();
        let mut budget = budget.for_fields();
        for (edits, questions) in gather(answers.map(|(question, edits)| (edits, question))) {
            let first_lines = edits.iter().map(|&edit| self.causes.of_edit(edit)).collect_vec();
            for &question in &questions {
                verdicts[question] = Verdict::Edits(first_lines.clone());
            }
            if let [edit] = edits[..]
                && self.causes.fields[edit].count() > 1
            {
                for (question, fields) in self.fields(edit, questions, &mut budget) {
                    let line = fields.first().map(|&field| self.causes.fields[edit].line_of(field));
                    verdicts[question] = Verdict::Edits(line.into_iter().collect());
                }
            }
        }
        verdicts
    }

    /// Between two control planes, some changes happen with every edit undone.
    fn made_by_edits(&self) -> Vec<usize> {
        let suspected = self.questions.iter().positions(|question| !question.suspects.is_empty()).collect_vec();
        if suspected.is_empty() || !self.sides.control_planes_differ() {
            return suspected;
        }
        let trial = Trial::without(self.sides, self.causes.edits.all.iter());
        match trial.and_then(|trial| self.undone_in(&trial, &suspected)) {
            Some(undone) => suspected.into_iter().zip(undone).filter_map(|(one, is)| is.then_some(one)).collect(),
            None => suspected,
        }
    }

    fn resources(&self, questions: Vec<usize>, mut budget: Budget) -> Answers {
        let edits = &self.causes.edits.all;
        let mut try_without = |undone: &[usize], asked: &[usize]| {
            budget.spend(self.jobs_of(asked))?;
            self.undone_in(&Trial::without(self.sides, undone.iter().map(|&edit| &edits[edit]))?, asked)
        };
        let suspects = self.questions.iter().map(|question| &*question.suspects).collect_vec();
        Search { suspects: &suspects, try_without: &mut try_without }.narrow(&[], 0..edits.len(), questions)
    }

    fn fields(&self, edit: usize, questions: Vec<usize>, budget: &mut Budget) -> Answers {
        if budget.is_spent() {
            return Answers::new();
        }
        let fields = &self.causes.fields[edit];
        let mut try_without = |undone: &[usize], asked: &[usize]| {
            budget.spend(self.jobs_of(asked))?;
            self.undone_in(&Trial::with(self.sides, &self.causes.edits.all[edit], fields.undone(undone)?)?, asked)
        };
        let all = Vec::from_iter(0..fields.count());
        let suspects = vec![&all[..]; self.questions.len()];
        Search { suspects: &suspects, try_without: &mut try_without }.narrow(&[], 0..all.len(), questions)
    }

    fn jobs_of(&self, asked: &[usize]) -> usize {
        asked.iter().map(|&question| self.questions[question].job).unique().count()
    }

    /// Of each question, whether the trial lacks its change. Each job is planned once.
    fn undone_in(&self, trial: &Trial, asked: &[usize]) -> Option<Vec<bool>> {
        let sides = trial.sides();
        let written = WrittenPatches::in_mesh(sides.new.mesh);
        let by_job = gather(asked.iter().map(|&question| (self.questions[question].job, question)));
        // Where the edits make a workload another proxy, undoing them may make it the old one again.
        let is_other_proxy = |job: usize| self.jobs[job].pair.old != self.jobs[job].pair.new;
        let pairs = if by_job.iter().any(|(job, _)| is_other_proxy(*job)) { pair_up(&sides) } else { Vec::new() };
        // A field that the control planes spell differently never comes back to its old value.
        let is_exact = self.sides.control_planes_differ();
        let of_job = |(job, questions): &(usize, Vec<usize>)| {
            let Job { pair, detail, .. } = &self.jobs[*job];
            let own = if is_other_proxy(*job) { pairs.iter().find(|own| own.old == pair.old) } else { Some(*pair) };
            // As with half of a renaming undone. A proxy that is gone is not back as it was.
            let Some(proxies) = own.and_then(Pair::both) else {
                return Some(questions.iter().map(|&question| (question, true)).collect_vec());
            };
            let changes = questions.iter().map(|&question| self.questions[question].change);
            let hosts = self.results[*job].hosts.as_ref().map(|planned| hosts_to_see(changes.clone(), planned));
            let compared = sides.compare_proxy(proxies, hosts.as_ref(), *detail, &written).ok()?;
            let remaining = Remaining::of(compared.found.iter().map(|found| &found.change));
            let stays =
                changes.map(|change| if is_exact { remaining.has_exactly(change) } else { remaining.has(change) });
            Some(questions.iter().copied().zip(stays).collect_vec())
        };
        let stays: Vec<_> = by_job.par_iter().map(of_job).collect::<Option<_>>()?;
        let stays: HashMap<_, _> = stays.into_iter().flatten().collect();
        Some(asked.iter().map(|question| !stays[question]).collect())
    }
}

/// Those that a trial must plan to show whether the changes remain, where they were found by planning only some.
fn hosts_to_see<'c>(changes: impl Iterator<Item = &'c Change>, planned: &BTreeSet<String>) -> BTreeSet<String> {
    let named = changes.map(host_in_change).collect_vec();
    let mut hosts = if named.contains(&None) { planned.clone() } else { BTreeSet::new() };
    hosts.extend(named.into_iter().flatten());
    hosts
}
