//! The one scheduler, behind both `chainproof run` and the library.

use std::path::{Path, PathBuf};

use chainproof_observe::EnvoyPool;
use chainproof_observe::error::{Error, Result};
use chainproof_resources::dialect::Dialect;
use futures_util::StreamExt;
use rand::SeedableRng;
use rand::seq::SliceRandom;

use crate::golden::{GoldenChange, GoldenMode};
use crate::job::Job;
use crate::options::RunOptions;
use crate::result::{Failure, RunResult, Verdict};
use crate::suite::{Entry, Suite};

/// Which of a suite's runs are wanted, in what order and how often.
#[derive(Clone, Copy, Default)]
pub struct Selection {
    pub dialect: Option<&'static Dialect>,
    pub shard: Option<Shard>,
    /// The seed of a random order.
    pub shuffle: Option<u64>,
    /// How often each run is made after the first time.
    pub repeats: usize,
}

/// One of several equal shares of the jobs.
#[derive(Clone, Copy)]
pub struct Shard {
    /// From 1 to `count`.
    pub number: usize,
    pub count: usize,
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
    let dialects_per_job = if scenario.shares_goldens() { usize::MAX } else { 1 };
    dialects.chunks(dialects_per_job).map(job).collect()
}

impl<'a> Schedule<'a> {
    pub fn new(pool: &'a EnvoyPool, suite: &'a Suite, selection: Selection) -> Result<Self> {
        let in_turn = |turn| suite.entries.iter().flat_map(move |entry| jobs_of(entry, turn, selection.dialect));
        let all: Vec<_> = (0..pool.settings.turns()).flat_map(in_turn).collect();
        let unreadable: Vec<_> = suite.entries.iter().filter(|entry| entry.scenario.is_err()).collect();
        if all.is_empty() && unreadable.is_empty() {
            return Err(Error::usage("nothing ran: no scenario names that dialect"));
        }
        let shard = selection.shard.unwrap_or(Shard { number: 1, count: 1 });
        let mut jobs: Vec<_> = all.into_iter().skip(shard.number - 1).step_by(shard.count).collect();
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
    pub async fn run(self, options: &RunOptions, mut on_result: impl FnMut(&RunResult)) -> Round {
        let pool = self.pool;
        let repeats = self.selection.repeats;
        let by_turn = self.jobs.chunk_by(|a, b| a.turn == b.turn);
        let jobs = by_turn.flat_map(|jobs| (0..=repeats).flat_map(move |_| jobs));
        let run = async |(place, job): (usize, &Job)| (place, job.run(pool, options).await);
        let mut running = futures_util::stream::iter(jobs.enumerate()).map(run).buffer_unordered(pool.settings.jobs);
        let mut finished = Vec::new();
        while let Some((place, mut job)) = running.next().await {
            for result in &mut job.results {
                on_result(result);
                if repeats > 0 && result.outcome == Verdict::Pass {
                    result.forget_details();
                }
            }
            finished.push((place, job));
        }
        finished.sort_by_key(|(place, _)| *place);

        let mut round = Round { passed_over: self.suite.passed_over.clone(), ..Round::default() };
        for (_, job) in finished {
            round.results.extend(job.results);
            round.golden_changes.extend(job.golden_changes);
        }
        for entry in &self.unreadable {
            if let Err(error) = &entry.scenario {
                let mut result = self.result_for_file(&entry.path);
                result.break_down(error.clone());
                round.results.push(result);
            }
        }
        if options.source.is_planner() && self.selection.shard.is_none_or(|shard| shard.number == 1) {
            self.settle_orphans(options.golden, &mut round);
        }
        round
    }

    fn result_for_file(&self, path: &Path) -> RunResult {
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
