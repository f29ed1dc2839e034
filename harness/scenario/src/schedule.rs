//! The one scheduler, behind both `chainproof run` and the library.

use std::path::PathBuf;

use chainproof_observe::EnvoyPool;
use chainproof_observe::error::{Error, Result};
use chainproof_resources::dialect::Dialect;
use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use rand::SeedableRng;
use rand::seq::SliceRandom;

use crate::job::Job;
use crate::suite::Entry;
use crate::{Failure, GoldenChange, GoldenMode, RunOptions, RunResult, Suite, Verdict};

/// Which of a suite's runs are wanted, in what order and how often.
#[derive(Clone, Copy, Default)]
pub struct Selection {
    pub dialect: Option<&'static Dialect>,
    /// The Ith of N shares, counting from 1.
    pub shard: Option<(usize, usize)>,
    /// The seed of a random order.
    pub shuffle: Option<u64>,
    /// How often each run is made after the first time.
    pub repeats: usize,
}

pub struct Schedule<'a> {
    pool: &'a EnvoyPool,
    suite: &'a Suite,
    selection: Selection,
    /// Those of one turn are together, so that its Envoy stays warm.
    jobs: Vec<Job>,
    unreadable: Vec<&'a Entry>,
}

/// What came of a schedule.
#[derive(Default)]
pub struct Round {
    pub results: Vec<RunResult>,
    pub golden_changes: Vec<GoldenChange>,
    /// Files among the scenarios that had no part in any.
    pub passed_over: Vec<PathBuf>,
}

/// Dialects that share their goldens are one job. Otherwise each is its own.
fn jobs_of(entry: &Entry, turn: usize, only: Option<&Dialect>) -> Vec<Job> {
    let Ok(scenario) = &entry.scenario else { return Vec::new() };
    let is_wanted = |dialect: &&Dialect| only.is_none_or(|only| only.name == dialect.name);
    let dialects: Vec<_> = scenario.dialects.iter().copied().filter(is_wanted).collect();
    let job = |dialects: &[_]| Job {
        scenario: scenario.clone(),
        dialects: dialects.to_vec(),
        turn,
        golden: entry.golden.clone(),
    };
    dialects.chunks(if scenario.shares_goldens() { usize::MAX } else { 1 }).map(job).collect()
}

impl<'a> Schedule<'a> {
    pub fn new(pool: &'a EnvoyPool, suite: &'a Suite, selection: Selection) -> Result<Self> {
        let in_turn = |turn| suite.entries.iter().flat_map(move |entry| jobs_of(entry, turn, selection.dialect));
        let all: Vec<_> = (0..pool.settings.turns()).flat_map(in_turn).collect();
        let unreadable: Vec<_> = suite.entries.iter().filter(|entry| entry.scenario.is_err()).collect();
        if all.is_empty() && unreadable.is_empty() {
            return Err(Error::usage("nothing ran: no scenario names that dialect"));
        }
        let (index, count) = selection.shard.unwrap_or((1, 1));
        let mut jobs: Vec<_> = all.into_iter().skip(index - 1).step_by(count).collect();
        if let Some(seed) = selection.shuffle {
            jobs.shuffle(&mut rand::rngs::StdRng::seed_from_u64(seed));
            jobs.sort_by_key(|job| job.turn);
        }
        Ok(Self { pool, suite, selection, jobs, unreadable })
    }

    /// Keeps the scenarios for whose files `is_wanted` holds.
    pub fn retain(&mut self, is_wanted: impl Fn(&[PathBuf]) -> bool) {
        self.jobs.retain(|job| is_wanted(&job.scenario.files));
        self.unreadable.retain(|entry| is_wanted(entry.files()));
    }

    /// How many results it will give, apart from orphaned goldens.
    pub fn runs(&self) -> usize {
        let once: usize = self.jobs.iter().map(|job| job.dialects.len()).sum();
        once * (1 + self.selection.repeats) + self.unreadable.len()
    }

    pub fn has_jobs(&self) -> bool {
        !self.jobs.is_empty()
    }

    /// Why some of its scenarios cannot be read.
    pub fn errors(&self) -> impl Iterator<Item = &Error> {
        self.unreadable.iter().filter_map(|entry| entry.scenario.as_ref().err()).map(AsRef::as_ref)
    }

    pub fn is_of_one_scenario(&self) -> bool {
        self.jobs.iter().all(|job| job.scenario.path == self.jobs[0].scenario.path)
    }

    /// `on_result` sees each result as it comes. The round has them in the schedule's order.
    ///
    /// Boxed, or it would be compiled into the caller's crate, which the release profile does not optimise.
    pub fn run(self, options: &'a RunOptions, on_result: &'a mut dyn FnMut(&RunResult)) -> LocalBoxFuture<'a, Round> {
        Box::pin(self.run_jobs(options, on_result))
    }

    async fn run_jobs(self, options: &RunOptions, on_result: &mut dyn FnMut(&RunResult)) -> Round {
        let (pool, repeats) = (self.pool, self.selection.repeats);
        let by_turn = self.jobs.chunk_by(|a, b| a.turn == b.turn);
        let jobs = by_turn.flat_map(|jobs| (0..=repeats).flat_map(move |_| jobs));
        let run = async |(place, job): (usize, &Job)| (place, job.run(pool, options).await);
        let mut running = futures_util::stream::iter(jobs.enumerate()).map(run).buffer_unordered(pool.settings.jobs);
        let mut finished = Vec::new();
        while let Some((place, (mut results, changes))) = running.next().await {
            results.iter().for_each(&mut *on_result);
            if repeats > 0 {
                results.iter_mut().filter(|result| result.outcome == Verdict::Pass).for_each(RunResult::forget_details);
            }
            finished.push((place, results, changes));
        }
        finished.sort_by_key(|(place, ..)| *place);

        let mut round = Round { passed_over: self.suite.passed_over.clone(), ..Round::default() };
        for (_, results, changes) in finished {
            round.results.extend(results);
            round.golden_changes.extend(changes);
        }
        for entry in &self.unreadable {
            let mut result = self.result_for_file(&entry.path);
            entry.scenario.as_ref().err().into_iter().for_each(|error| result.break_down(error.clone()));
            round.results.push(result);
        }
        if options.source.is_planner() && self.selection.shard.is_none_or(|(index, _)| index == 1) {
            self.settle_orphans(options.golden, &mut round);
        }
        round
    }

    fn result_for_file(&self, path: &std::path::Path) -> RunResult {
        RunResult::new(path.display().to_string(), "", String::new(), self.pool.settings.envoys[0].runtime())
    }

    /// Deletes the orphans when blessing, and gives a failure for each that is left.
    fn settle_orphans(&self, mode: GoldenMode, round: &mut Round) {
        for path in self.suite.orphans() {
            if mode == GoldenMode::Bless && std::fs::remove_file(&path).is_ok() {
                round.golden_changes.push(GoldenChange::Orphaned(path));
                continue;
            }
            let message = "no scenario owns this golden. Delete it, or rerun with --bless".to_owned();
            let mut result = self.result_for_file(&path);
            result.failures.push(Failure { message, ..Failure::default() });
            result.conclude();
            round.results.push(result);
        }
    }
}

impl Round {
    pub fn exit_code(&self) -> u8 {
        self.results.iter().map(RunResult::exit_code).max().unwrap_or(0)
    }
}
