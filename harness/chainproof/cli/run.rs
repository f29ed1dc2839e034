//! `chainproof run`.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use chainproof_observe::EnvoyPool;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::live::read_dump;
use chainproof_observe::webhook::AllowedWebhook;
use chainproof_resources::dialect::Dialect;
use chainproof_scenario::subject::RealSource;
use chainproof_scenario::{
    ChainSource, ClusterCommands, GoldenMode, Round, RunOptions, RunResult, Schedule, Selection, Shard, Suite,
};
use clap::{Args, ValueEnum};
use itertools::Itertools;

use super::args::EnvoyArgs;
use super::output::{emit, emit_annotations, emit_json, report, say, write_report};
use super::progress::Progress;
use super::running::{INTERRUPTED, with_pool};
use super::source::SourceArgs;
use super::strict::StrictArgs;
use super::watch::{Watcher, affects};
use super::{report_file, values};
use crate::report::{github, html, json, junit, terminal};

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
    #[arg(long, value_parser = values::dialect())]
    dialect: Option<&'static Dialect>,
    /// Write the goldens of runs whose expectations hold, and delete those that no scenario owns
    #[arg(long, conflicts_with_all = ["config_dump", "xds"])]
    bless: bool,
    /// [default: golden/ beside the enclosing scenarios/]
    #[arg(long, value_name = "DIR")]
    golden: Option<PathBuf>,
    #[command(flatten)]
    strict: StrictArgs,
    /// Start a fresh Envoy for each run
    #[arg(long)]
    isolate: bool,
    /// How many Envoys run at once [default: the number of cores, up to 4]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run only the Ith of N equal shares, counting from 1
    #[arg(long, value_name = "I/N", value_parser = values::shard)]
    shard: Option<Shard>,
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
    /// Let a scenario's `webhook.url` get the config, keys included, at this host or below this URL. Loopback needs
    /// that only under --user-code off
    #[arg(long, value_name = "HOST|URL", value_delimiter = ',', env = "CHAINPROOF_ALLOW_WEBHOOK")]
    allow_webhook: Vec<String>,
    /// Print every trace, as for a single scenario
    #[arg(long, short)]
    verbose: bool,
    #[arg(long, default_value = "human")]
    format: Format,
    /// Also write JUnit XML
    #[arg(long, value_name = "FILE", value_parser = report_file::parser())]
    junit: Option<PathBuf>,
    /// Also write a page with the version grid and a picture of each request
    #[arg(long, value_name = "FILE", value_parser = report_file::parser())]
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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Human,
    Json,
    /// Annotations for GitHub Actions
    Github,
}

impl Run {
    pub async fn execute(self) -> Result<u8> {
        let suite = Suite::find(&self.paths, self.golden.as_deref())?;
        let options = self.options()?;
        // One control plane holds one scenario's manifests at a time.
        let jobs = if self.apply.is_some() { Some(NonZeroUsize::MIN) } else { self.jobs };
        let settings = self.envoy.settings(jobs, self.isolate)?;
        let work = async |pool: &EnvoyPool| {
            if self.watch {
                self.keep_running(pool, suite, &options).await
            } else {
                self.round(pool, Schedule::new(pool, &suite, self.selection())?, &options).await
            }
        };
        Ok(with_pool(settings, work).await?.unwrap_or(INTERRUPTED))
    }

    fn options(&self) -> Result<RunOptions> {
        let commands = self.apply.clone().zip(self.delete.clone());
        let commands = commands.map(|(apply, delete)| ClusterCommands { apply, delete });
        let source = match self.source.source() {
            Some(RealSource::Xds(server)) => ChainSource::Xds { server, commands },
            Some(RealSource::Dump(path)) => ChainSource::Dump(read_dump(&path)?.into()),
            None => ChainSource::Planner,
        };
        Ok(RunOptions {
            golden: if self.bless { GoldenMode::Bless } else { GoldenMode::Compare },
            golden_folder: self.golden.clone(),
            source,
            pull: self.pull,
            allowed_webhooks: AllowedWebhook::list(self.allow_webhook.iter().map(String::as_str))?,
            keeps_chains: self.html.is_some(),
            rerun_flags: self.rerun_flags(),
        })
    }

    fn rerun_flags(&self) -> Vec<String> {
        let mut words = Vec::new();
        let flags = [
            ("--apply", self.apply.as_slice()),
            ("--delete", self.delete.as_slice()),
            ("--allow-webhook", self.allow_webhook.as_slice()),
        ];
        for (flag, values) in flags {
            words.extend(values.iter().flat_map(|value| [flag.to_owned(), value.clone()]));
        }
        words.extend(self.source.words());
        if self.pull {
            words.push("--pull".to_owned());
        }
        words
    }

    fn selection(&self) -> Selection {
        Selection { dialect: self.dialect, shard: self.shard, shuffle: self.shuffle, repeats: self.repeat as usize - 1 }
    }

    async fn keep_running(&self, pool: &EnvoyPool, mut suite: Suite, options: &RunOptions) -> Result<u8> {
        let mut watcher = Watcher::new()?;
        watcher.add(&self.paths)?;
        // `None` stands for everything. Changes pile up for as long as no scenario is found.
        let mut changed = None;
        loop {
            for entry in &suite.entries {
                watcher.add(entry.files())?;
            }
            let mut schedule = Schedule::new(pool, &suite, self.selection())?;
            schedule.retain(|files| changed.as_ref().is_none_or(|changed| affects(changed, files)));
            if schedule.has_jobs() {
                self.round(pool, schedule, options).await?;
                say("Waiting for a file to be saved. Ctrl-C stops.");
            } else {
                for error in schedule.errors() {
                    report(error);
                }
            }
            let pending = changed.insert(HashSet::new());
            suite = loop {
                pending.extend(watcher.changed_inputs().await);
                match Suite::find(&self.paths, self.golden.as_deref()) {
                    Ok(suite) => break suite,
                    Err(error) => report(&error),
                }
            };
        }
    }

    async fn round(&self, pool: &EnvoyPool, schedule: Schedule<'_>, options: &RunOptions) -> Result<u8> {
        let is_alone = self.repeat == 1 && pool.settings.turns() == 1 && schedule.is_of_one_scenario();
        let started = Instant::now();
        let round = run_with_progress(schedule, options).await;
        let printed = self.print(&round, self.verbose || is_alone, started.elapsed());

        let caveats = round.results.iter().flat_map(|result| &result.caveats);
        let has_gap = round.results.iter().any(RunResult::is_inexact);
        let mut status = self.strict.status(caveats, has_gap).max(round.exit_code());
        status = status.max(self.strict.status_of_assumed(round.results.iter().flat_map(|result| &result.assumed)));

        // One output that cannot be written must not cost the others.
        let junit = self.junit.iter().map(|path| write_report(path, junit::run(&round.results)));
        let html = self.html.iter().map(|path| write_report(path, html::run(&round.results)));
        for error in junit.chain(html).chain([printed]).filter_map(Result::err) {
            report(&error);
            status = status.max(error.exit_code());
        }
        Ok(status)
    }

    fn print(&self, round: &Round, shows_traces: bool, took: Duration) -> Result<()> {
        let errors = round.results.iter().filter_map(|result| result.error.as_deref());
        for error in errors.filter(|error| is_users_fault(error)).unique_by(ToString::to_string) {
            report(error);
        }
        for remark in terminal::remarks(round).lines() {
            say(remark);
        }
        if self.format == Format::Json {
            return emit_json(&json::run(&round.results));
        }
        let is_on_stderr = |error: &Error| error.is_lack_of_envoy() || is_users_fault(error);
        let unsaid = round.results.iter().filter(|result| !result.error.as_deref().is_some_and(is_on_stderr));
        emit(&terminal::results(unsaid, shows_traces))?;
        if self.format == Format::Github {
            emit_annotations(&github::run(&round.results))?;
        }
        emit(&terminal::summary(&round.results, Some(took)))
    }
}

async fn run_with_progress(schedule: Schedule<'_>, options: &RunOptions) -> Round {
    let mut progress = Progress::new(schedule.runs());
    let mut said = HashSet::new();
    let on_result = |result: &RunResult| {
        progress.advance();
        // A missing Envoy stops every scenario alike, and is said once.
        if let Some(error) = &result.error
            && error.is_lack_of_envoy()
            && said.insert(error.to_string())
        {
            progress.suspend(|| report(error));
        }
    };
    schedule.run(options, on_result).await
}

/// Bad usage or input, as against a breakdown.
fn is_users_fault(error: &Error) -> bool {
    error.exit_code() == 2
}
