//! `chainproof run`.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use chainproof_observe::EnvoyPool;
use chainproof_observe::error::Result;
use chainproof_observe::webhook::AllowedWebhook;
use chainproof_resources::dialect::Dialect;
use chainproof_scenario::{ChainSource, GoldenMode, Round, RunOptions, RunResult, Schedule, Selection, Suite};
use clap::Args;

use super::args::{CheckFormat, EnvoyArgs, SourceArgs};
use super::progress::Progress;
use super::strict::StrictArgs;
use super::values;
use super::watch::{Watcher, affects};
use super::{INTERRUPTED, emit, emit_annotations, emit_json, report, say, with_pool, write_report};
use crate::report::{html, junit, round, terminal};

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
    /// Let a scenario's `webhook.url` get the config, keys included, at this host or below this URL. Loopback needs
    /// that only under --user-code off
    #[arg(long, value_name = "HOST|URL", value_delimiter = ',', env = "CHAINPROOF_ALLOW_WEBHOOK")]
    allow_webhook: Vec<String>,
    /// Print every trace, as for a single scenario
    #[arg(long, short)]
    verbose: bool,
    #[arg(long, default_value = "human")]
    format: CheckFormat,
    /// Also write JUnit XML
    #[arg(long, value_name = "FILE", value_parser = super::report_file::parser())]
    junit: Option<PathBuf>,
    /// Also write a page with the version grid and a picture of each request
    #[arg(long, value_name = "FILE", value_parser = super::report_file::parser())]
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
                self.round(pool, Schedule::new(pool, &suite, self.selection())?, &options).await
            }
        };
        Ok(with_pool(settings, work).await?.unwrap_or(INTERRUPTED))
    }

    fn options(&self) -> Result<RunOptions> {
        let source = match (self.source.endpoint(), &self.source.config_dump) {
            (Some(endpoint), _) => {
                ChainSource::Xds(Box::new(endpoint), self.apply.clone().zip(self.delete.clone()).map(Into::into))
            }
            (_, Some(path)) => ChainSource::Dump(chainproof_observe::live::read_dump(path)?.into()),
            _ => ChainSource::Planner,
        };

        let allowed_webhooks = AllowedWebhook::list(self.allow_webhook.iter().map(String::as_str))?;

        let valued = [("--apply", self.apply.clone()), ("--delete", self.delete.clone())];
        let consents = self.allow_webhook.iter().map(|allowed| ("--allow-webhook", Some(allowed.clone())));
        let valued = valued
            .into_iter()
            .chain(consents)
            .chain(self.source.flags())
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        Ok(RunOptions {
            golden: if self.bless { GoldenMode::Bless } else { GoldenMode::Compare },
            golden_folder: self.golden.clone(),
            source,
            pull: self.pull,
            allowed_webhooks,
            keeps_chains: self.html.is_some(),
            rerun_flags: valued.flatten().chain(self.pull.then(|| "--pull".to_owned())).collect(),
        })
    }

    fn selection(&self) -> Selection {
        Selection { dialect: self.dialect, shard: self.shard, shuffle: self.shuffle, repeats: self.repeat as usize - 1 }
    }

    async fn keep_running(&self, pool: &EnvoyPool, mut suite: Suite, options: &RunOptions) -> Result<u8> {
        let mut watcher = Watcher::new()?;
        self.paths.iter().try_for_each(|path| watcher.add(path))?;
        // `None` stands for everything. Changes pile up for as long as no scenario is found.
        let mut changed = None;
        loop {
            suite.entries.iter().flat_map(|entry| entry.files()).try_for_each(|file| watcher.add(file))?;
            let mut schedule = Schedule::new(pool, &suite, self.selection())?;
            schedule.retain(|files| changed.as_ref().is_none_or(|changed| affects(changed, files)));
            if schedule.has_jobs() {
                self.round(pool, schedule, options).await?;
                say("Waiting for a file to be saved. Ctrl-C stops.");
            } else {
                schedule.errors().for_each(report);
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
        let (started, mut progress) = (Instant::now(), Progress::new(schedule.runs()));
        let mut lacking = HashSet::new();
        let mut on_result = |result: &RunResult| {
            progress.advance();
            // A missing Envoy stops every scenario alike, and is said once.
            let lack = result.error.as_deref().filter(|error| error.is_lack_of_envoy());
            if let Some(error) = lack.filter(|error| lacking.insert(error.to_string())) {
                progress.suspend(|| report(error));
            }
        };
        let round = schedule.run(options, &mut on_result).await;
        drop(progress);
        let printed = self.print(&round, self.verbose || is_alone, started.elapsed());

        let caveats = round.results.iter().flat_map(|result| &result.caveats);
        let status =
            self.strict.status(caveats, round.results.iter().any(RunResult::is_inexact)).max(round.exit_code());

        // One output that cannot be written must not cost the others.
        let junit = self.junit.iter().map(|path| write_report(path, junit::render(&round.results)));
        let html = self.html.iter().map(|path| write_report(path, html::of_run(&round.results)));
        let unwritten = junit.chain(html).chain([printed]).filter_map(Result::err).inspect(report);
        Ok(unwritten.map(|error| error.exit_code()).fold(status, u8::max))
    }

    fn print(&self, round: &Round, shows_traces: bool, took: Duration) -> Result<()> {
        let errors = round.results.iter().filter_map(|result| result.error.as_deref());
        let mut said = HashSet::new();
        errors.filter(|error| error.exit_code() == 2 && said.insert(error.to_string())).for_each(report);
        round::remarks(round).lines().for_each(say);
        if self.format == CheckFormat::Json {
            return emit_json(&BTreeMap::from([("results", &round.results)]));
        }
        let is_unsaid = |result: &&RunResult| {
            result.error.as_ref().is_none_or(|error| !error.is_lack_of_envoy() && error.exit_code() != 2)
        };
        emit(&round::results(round.results.iter().filter(is_unsaid), shows_traces))?;
        if self.format == CheckFormat::Github {
            emit_annotations(&round::annotations(&round.results))?;
        }
        emit(&terminal::summary(&round.results, Some(took)))
    }
}
