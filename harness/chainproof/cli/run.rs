//! `chainproof run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use chainproof_lab::error::{Error, Result};
use chainproof_lab::observe::EnvoyPool;
use chainproof_lab::scenario::{self, ChainSource, GoldenMode, Job, RunOptions, RunResult, Suite, Verdict};
use chainproof_model::dialect::Dialect;
use chainproof_model::finding::Severity;
use clap::Args;
use futures_util::StreamExt;
use indicatif::ProgressBar;
use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::args::{CheckFormat, EnvoyArgs, SourceArgs, dialect_parser};
use super::watch::{Watcher, affects};
use super::{INTERRUPTED, emit, emit_json, report, say, with_pool, write_report};
use crate::report::{diagnostics, html, junit, terminal};

/// Runs scenarios on Envoy, against their expectations and goldens
#[derive(Args)]
#[command(after_help = "Examples:
  chainproof run
  chainproof run scenarios/mixed-sort/rag-mcp.yaml --watch
  chainproof run --envoy-version all --junit junit.xml --html report.html
  chainproof run --dialect higress-2.2 --xds 127.0.0.1:15010 --apply 'kubectl apply -f -' --delete 'kubectl delete -f -'")]
pub struct Run {
    /// Scenario files or folders
    #[arg(value_name = "PATH", default_value = "scenarios")]
    paths: Vec<PathBuf>,
    /// Run only this dialect, of the scenarios that name it
    #[arg(long, value_parser = dialect_parser())]
    dialect: Option<&'static Dialect>,
    /// Write the goldens of runs whose expectations hold, and delete orphaned ones
    #[arg(long, conflicts_with_all = ["config_dump", "xds"])]
    bless: bool,
    /// [default: golden/ beside the enclosing scenarios/]
    #[arg(long, value_name = "DIR")]
    golden: Option<PathBuf>,
    /// Start a fresh Envoy for each run
    #[arg(long)]
    isolate: bool,
    /// How many Envoys run at once [default: the number of cores, up to 4]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run only the Ith of N equal shares, counting from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(usize, usize)>,
    /// Run in the random order that this seed gives
    #[arg(long, value_name = "SEED")]
    shuffle: Option<u64>,
    /// Run everything N times, to hunt flakes
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    repeat: u32,
    /// Keep going, and rerun what a saved file affects
    #[arg(long)]
    watch: bool,
    /// Download oci:// and https:// modules, and run them
    #[arg(long)]
    pull: bool,
    /// Print every trace, as for a single scenario
    #[arg(long, short)]
    verbose: bool,
    #[arg(long, default_value = "human")]
    format: CheckFormat,
    /// Also write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write a page with the version grid and a picture of each request
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    envoy: EnvoyArgs,
    #[command(flatten)]
    source: SourceArgs,
    /// The shell command that gets each scenario's manifests on stdin, to apply them
    #[arg(long, value_name = "CMD", requires_all = ["xds", "delete", "dialect"])]
    apply: Option<String>,
    /// The same, to delete them afterwards
    #[arg(long, value_name = "CMD", requires = "apply")]
    delete: Option<String>,
}

fn shard(written: &str) -> Result<(usize, usize), String> {
    let parsed = written.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    parsed
        .filter(|(index, count)| (1..=*count).contains(index))
        .ok_or_else(|| "write it as I/N, with I from 1 to N".to_owned())
}

/// Where stderr is no terminal, a line now and then stands in for the bar.
pub(super) struct Progress {
    bar: ProgressBar,
    last_line: Instant,
}

impl Progress {
    pub fn new(total: usize) -> Self {
        Self { bar: ProgressBar::new(total as u64), last_line: Instant::now() }
    }

    pub fn advance(&mut self) {
        self.bar.inc(1);
        if self.bar.is_hidden() && self.last_line.elapsed() > Duration::from_secs(5) {
            self.last_line = Instant::now();
            say(&format!("{} of {} done", self.bar.position(), self.bar.length().unwrap_or_default()));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Run {
    pub async fn execute(self) -> Result<u8> {
        let suite = Suite::find(&self.paths, self.golden.as_deref())?;
        let options = self.options()?;
        // One control plane holds one scenario's manifests at a time.
        let settings = self
            .envoy
            .settings(if self.apply.is_some() { Some(NonZeroUsize::MIN) } else { self.jobs }, self.isolate)?;
        let work = async |pool: &EnvoyPool| {
            if self.watch {
                self.keep_running(pool, suite, &options).await
            } else {
                self.round(pool, &suite, &options, |_| true).await
            }
        };
        Ok(with_pool(settings, work).await?.unwrap_or(INTERRUPTED))
    }

    fn options(&self) -> Result<RunOptions> {
        let source = match (self.source.endpoint(), &self.source.config_dump) {
            (Some(endpoint), _) => {
                ChainSource::Xds(endpoint.into(), self.apply.clone().zip(self.delete.clone()).map(Into::into))
            }
            (_, Some(path)) => ChainSource::Dump(chainproof_lab::live::read_dump(path)?.into()),
            _ => ChainSource::Planner,
        };

        let valued = [("--apply", self.apply.clone()), ("--delete", self.delete.clone())];
        let valued =
            valued.into_iter().chain(self.source.flags()).filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        Ok(RunOptions {
            golden: if self.bless { GoldenMode::Bless } else { GoldenMode::Compare },
            golden_folder: self.golden.clone(),
            source,
            pull: self.pull,
            keeps_chains: self.html.is_some(),
            rerun_flags: valued.flatten().chain(self.pull.then(|| "--pull".to_owned())).collect(),
        })
    }

    async fn keep_running(&self, pool: &EnvoyPool, mut suite: Suite, options: &RunOptions) -> Result<u8> {
        let mut watcher = Watcher::new()?;
        self.paths.iter().try_for_each(|path| watcher.add(path))?;
        // `None` stands for everything. Changes pile up for as long as the suite does not load.
        let mut changed = None;
        loop {
            suite.scenarios.iter().flat_map(|(scenario, _)| &scenario.files).try_for_each(|file| watcher.add(file))?;
            let is_affected = |job: &Job| changed.as_ref().is_none_or(|changed| affects(changed, &job.scenario.files));
            if suite.jobs(1).iter().any(is_affected) {
                self.round(pool, &suite, options, is_affected).await?;
                say("Waiting for a file to be saved. Ctrl-C stops.");
            }
            let pending = changed.insert(std::collections::HashSet::new());
            suite = loop {
                let saved = watcher.changes().await;
                let is_input = |path: &PathBuf| {
                    path.extension().is_none_or(|e| ["yaml", "yml", "json", "wasm"].iter().any(|known| e == *known))
                };
                if saved.iter().any(is_input) {
                    pending.extend(saved);
                    match Suite::find(&self.paths, self.golden.as_deref()) {
                        Ok(suite) => break suite,
                        Err(error) => report(&error),
                    }
                }
            };
        }
    }

    fn jobs(&self, pool: &EnvoyPool, suite: &Suite, is_wanted: impl Fn(&Job) -> bool) -> Result<Vec<Job>> {
        let mut jobs = suite.jobs(pool.settings.envoys.len());
        jobs.retain(|job| self.dialect.is_none_or(|dialect| dialect.name == job.dialect.name));
        if jobs.is_empty() {
            return Err(Error::usage("no scenario names that dialect"));
        }
        let (index, count) = self.shard.unwrap_or((1, 1));
        let mut jobs: Vec<_> = jobs.into_iter().skip(index - 1).step_by(count).filter(is_wanted).collect();
        if let Some(seed) = self.shuffle {
            jobs.shuffle(&mut rand::rngs::StdRng::seed_from_u64(seed));
            jobs.sort_by_key(|job| job.envoy);
        }
        Ok(jobs)
    }

    async fn round(
        &self,
        pool: &EnvoyPool,
        suite: &Suite,
        options: &RunOptions,
        is_wanted: impl Fn(&Job) -> bool,
    ) -> Result<u8> {
        let (started, jobs) = (Instant::now(), self.jobs(pool, suite, is_wanted)?);
        let shows_traces = self.verbose
            || (self.repeat == 1
                && pool.settings.envoys.len() == 1
                && jobs.iter().all(|job| job.scenario.path == jobs[0].scenario.path));
        let repeated =
            jobs.chunk_by(|a, b| a.envoy == b.envoy).flat_map(|same| (0..self.repeat).flat_map(move |_| same));
        let run = async |(index, job)| (index, scenario::run(pool, job, options).await);
        let mut running =
            futures_util::stream::iter(repeated.enumerate()).map(run).buffer_unordered(pool.settings.jobs);
        let mut progress = Progress::new(jobs.len() * self.repeat as usize);
        let (mut finished, mut lacking) = (Vec::new(), std::collections::HashSet::new());
        while let Some((index, mut result)) = running.next().await {
            progress.advance();
            // A missing Envoy stops every scenario alike, and is said once.
            if let Some(error) =
                result.error.as_ref().filter(|error| error.is_lack_of_envoy() && lacking.insert(error.to_string()))
            {
                progress.bar.suspend(|| report(error));
            }
            if self.repeat > 1 && result.outcome == Verdict::Pass {
                (result.requests, result.findings, result.stand_ins) = Default::default();
            }
            finished.push((index, result));
        }
        drop(progress);
        finished.sort_by_key(|(index, _)| *index);
        let mut results: Vec<_> = finished.into_iter().map(|(_, result)| result).collect();
        if options.source.is_planner() && self.shard.is_none_or(|(index, _)| index == 1) {
            results.extend(suite.settle_orphans(options.golden, pool.settings.envoys[0].runtime()));
        }
        self.publish(&results, shows_traces, started.elapsed())?;
        Ok(results.iter().map(RunResult::exit_code).max().unwrap_or(0))
    }

    fn publish(&self, results: &[RunResult], shows_traces: bool, took: Duration) -> Result<()> {
        self.junit.iter().try_for_each(|path| write_report(path, junit::render(results)))?;
        self.html.iter().try_for_each(|path| write_report(path, html::of_run(results)))?;
        let input_errors =
            results.iter().filter_map(|result| result.error.as_ref()).filter(|error| error.exit_code() == 2);
        let mut said = std::collections::HashSet::new();
        input_errors.filter(|error| said.insert(error.to_string())).for_each(report);
        if self.format == CheckFormat::Json {
            return emit_json(&std::collections::BTreeMap::from([("results", results)]));
        }
        let is_said = |result: &RunResult| {
            result.error.as_ref().is_some_and(|error| error.is_lack_of_envoy() || error.exit_code() == 2)
        };
        let shown =
            results.iter().filter(|result| (shows_traces || result.outcome != Verdict::Pass) && !is_said(result));
        let mut text: String = shown.map(|result| terminal::result(result, shows_traces)).collect();
        for result in
            results.iter().filter(|result| self.format == CheckFormat::Github && result.outcome > Verdict::Pass)
        {
            let (at, title) = (
                result.failures.first().and_then(|failure| failure.at.as_ref()),
                format!("{} {}", result.scenario, result.dialect),
            );
            text += &diagnostics::github(Severity::Error, at, &title, result.detail.as_deref().unwrap_or_default());
        }
        emit(&(text + &terminal::summary(results, Some(took))))
    }
}
