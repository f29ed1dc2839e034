//! One scenario in the dialects that share their goldens: on one Envoy, or each on its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use chainproof_envoy::{Choice, Version};
use chainproof_observe::error::{Error, Result};
use chainproof_observe::{EnvoyPool, OwnEnvoy};
use chainproof_resources::dialect::Dialect;
use itertools::join;

use crate::file::Scenario;
use crate::golden::{GoldenChange, GoldenMode, Goldens, Observed};
use crate::located::Located;
use crate::options::RunOptions;
use crate::parts;
use crate::paths::mirror;
use crate::result::{Failure, RunResult, Verdict};
use crate::run::Precedent;
use crate::runner::Runner;

pub(crate) struct Job {
    pub scenario: Arc<Scenario>,
    pub dialects: Vec<&'static Dialect>,
    /// Which of the Envoys that were asked for it runs on.
    pub turn: usize,
    /// The path of its goldens, less the dialect and the extension.
    pub golden: Option<PathBuf>,
}

pub(crate) struct JobResult {
    /// One for each dialect.
    pub results: Vec<RunResult>,
    pub golden_changes: Vec<GoldenChange>,
}

/// Runs a scenario that is in no suite, and so has no goldens.
pub(crate) async fn run_alone(pool: &EnvoyPool, turn: usize, scenario: Scenario) -> Vec<RunResult> {
    let job = Job { dialects: scenario.dialects.clone(), scenario: Arc::new(scenario), turn, golden: None };
    job.run(pool, &RunOptions::default()).await.results
}

impl Job {
    pub async fn run(&self, pool: &EnvoyPool, options: &RunOptions) -> JobResult {
        let mut precedents = (self.dialects.len() > 1).then(Vec::new);
        let mut results = Vec::new();
        for &dialect in &self.dialects {
            results.push(self.run_dialect(pool, dialect, options, precedents.as_mut()).await);
        }
        if let Some(first) = results.first_mut() {
            first.hint(self.scenario.unknown_rules());
        }
        let golden_changes = self.settle_goldens(options, &mut results).unwrap_or_else(|error| {
            let error = Arc::new(error);
            for result in results.iter_mut().filter(|result| result.trace.is_some()) {
                result.break_down(error.clone());
            }
            Vec::new()
        });
        for (result, dialect) in results.iter_mut().zip(&self.dialects) {
            if options.golden != GoldenMode::Leave {
                result.trace = None;
            }
            if result.outcome.is_bad() {
                let least = result.newer_envoy.as_ref().map(|newer| newer.envoy);
                result.rerun = self.rerun(&pool.settings.envoys[self.envoy(pool, dialect, least)], dialect, options);
            }
        }
        JobResult { results, golden_changes }
    }

    /// The index among the pool's Envoys of the one that a dialect runs on. `least` is what the run needs.
    fn envoy(&self, pool: &EnvoyPool, dialect: &Dialect, least: Option<Version>) -> usize {
        pool.settings.pick(self.turn, OwnEnvoy::of(dialect).at_least(self.scenario.min_envoy()).at_least(least))
    }

    async fn run_dialect(
        &self,
        pool: &EnvoyPool,
        dialect: &'static Dialect,
        options: &RunOptions,
        mut precedents: Option<&mut Vec<Precedent>>,
    ) -> RunResult {
        let started = Instant::now();
        let blank_result = |envoy: usize| {
            let choice = &pool.settings.envoys[envoy];
            let name = self.scenario.path.display().to_string();
            let description = self.scenario.description().to_owned();
            RunResult { description, ..RunResult::new(name, dialect.name, choice.label(), choice.runtime()) }
        };
        let first_envoy = self.envoy(pool, dialect, None);
        let mut result = blank_result(first_envoy);
        let run = async |least| {
            let envoy = self.envoy(pool, dialect, least);
            result = blank_result(envoy);
            let runner = Runner { pool, envoy, scenario: &self.scenario, options };
            parts::run(runner, dialect, precedents.as_deref_mut(), &mut result).await
        };
        let (ran, newer_envoy) = pool.settings.on_capable_envoy(run).await;
        result.newer_envoy = newer_envoy;
        match ran {
            Ok(()) => self.conclude(dialect, &mut result),
            // A check that has failed already stays a failure.
            Err(Error::TooOld(too_old)) => {
                result.skip(too_old.to_string());
                self.conclude(dialect, &mut result);
            }
            Err(error) => result.break_down(error.into()),
        }
        let own = OwnEnvoy::of(dialect);
        if first_envoy != pool.settings.pick(self.turn, own) {
            result.notes.push(format!("`min_envoy` rules out this dialect's own Envoy, {}", own.pinned()));
        }
        result.duration = started.elapsed();
        result
    }

    /// Gives the verdict on the expectations. Only a run that passes keeps its trace, for the golden.
    fn conclude(&self, dialect: &Dialect, result: &mut RunResult) {
        result.conclude();
        if let Some(Located { value: reason, at }) = self.scenario.known_failure(dialect) {
            if result.outcome == Verdict::Fail {
                result.outcome = Verdict::KnownFailure;
                result.detail = Some(reason);
            } else if result.outcome == Verdict::Pass {
                let message =
                    format!("this passes, but is marked as a known failure ({reason}). Remove `known_failure`");
                result.failures.push(Failure::new(&at, message));
                result.conclude();
            }
        }
        if result.outcome != Verdict::Pass {
            result.trace = None;
        }
    }

    /// Compares or blesses the goldens of the runs that passed.
    fn settle_goldens(&self, options: &RunOptions, results: &mut [RunResult]) -> Result<Vec<GoldenChange>> {
        if !options.source.is_planner() {
            return Ok(Vec::new());
        }
        let Some(stem) = &self.golden else {
            for result in results {
                result.has_no_golden_folder = result.trace.is_some();
            }
            return Ok(Vec::new());
        };
        let sharing = if self.scenario.shares_goldens() { &self.scenario.dialects } else { &self.dialects };
        let with_goldens = sharing.iter().filter(|dialect| self.scenario.known_failure(dialect).is_none());
        let goldens = Goldens {
            stem,
            dialects: with_goldens.map(|dialect| dialect.name).collect(),
            scenario: &self.scenario.path,
        };
        let runs: Vec<_> = results.iter().filter_map(observed).collect();

        let changes = if options.golden == GoldenMode::Bless { goldens.bless(&runs)? } else { Vec::new() };
        let paths = match options.golden {
            GoldenMode::Leave => goldens.places(&runs),
            _ => runs.iter().map(|run| goldens.path(run)).collect(),
        };
        let compare = |run| if options.golden == GoldenMode::Compare { goldens.compare(run) } else { Ok(None) };
        let failures = runs.iter().map(compare).collect::<Result<Vec<_>>>()?;
        let traced = results.iter_mut().filter(|result| result.trace.is_some());
        for ((result, path), failure) in traced.zip(paths).zip(failures) {
            result.golden = Some(path);
            result.failures.extend(failure);
            result.conclude();
        }
        Ok(changes)
    }

    /// The command that repeats one run alone.
    fn rerun(&self, envoy: &Choice, dialect: &Dialect, options: &RunOptions) -> String {
        let path = self.scenario.path.display().to_string();
        let mut words = Vec::from(["chainproof", "run", &path, "--dialect", dialect.name].map(str::to_owned));
        words.extend(envoy.flags());
        if let Some(folder) = options.golden_folder.as_ref().and_then(|given| self.golden_flag(given)) {
            words.extend(["--golden".to_owned(), folder.display().to_string()]);
        }
        words.extend_from_slice(&options.rerun_flags);
        join(words.iter().map(|word| shlex::try_quote(word).unwrap_or(word.into())), " ")
    }

    /// The `--golden` that finds the same goldens when the scenario is run alone.
    fn golden_flag<'a>(&'a self, given: &'a Path) -> Option<&'a Path> {
        let path = &self.scenario.path;
        let stem = self.golden.as_ref()?;
        let is_same = mirror(path, path, Some(given)).is_some_and(|alone| alone.with_extension("") == *stem);
        if is_same { Some(given) } else { stem.parent() }
    }
}

fn observed(result: &RunResult) -> Option<Observed<'_>> {
    Some(Observed { dialect: result.dialect, envoy: &result.envoy, trace: result.trace.as_ref()? })
}
