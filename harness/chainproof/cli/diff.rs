//! `chainproof diff`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use chainproof_analysis::diff::Comparison;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::review::Review;
use chainproof_resources::dialect::Dialect;
use chainproof_scenario::answers::diff::{Versions, compare_with_real};
use chainproof_scenario::answers::environments::{Environments, Other, Question};
use chainproof_scenario::saving::{ExpectedSide, Saver};
use chainproof_scenario::subject::RealSource;
use chainproof_text::plural;
use clap::{ArgAction, ArgGroup, Args, ValueEnum};

use super::args::{EnvoyArgs, SubjectArgs};
use super::output::{emit, emit_annotations, emit_json, report, say, write_report};
use super::running::{INTERRUPTED, with_pool};
use super::source::SourceArgs;
use super::strict::StrictArgs;
use super::{report_file, values};
use crate::report::environments::{self, Part};
use crate::report::{DiffReport, RequestWords, github, html, json, markdown, terminal};

/// The flags that name a real control plane.
const REAL: [&str; 2] = ["config_dump", "xds"];

/// Prints what changes for every proxy between revisions, inputs or dialects, or from the model to a real control plane
#[derive(Args)]
#[command(group(ArgGroup::new("other").required(true).multiple(true).args(["base", "to", "against", "config_dump", "xds"])))]
#[command(after_help = "Examples:
  chainproof diff k8s/ --base origin/main --observe --format markdown
  chainproof diff old/ --against new/
  chainproof diff k8s/ --dialect istio-1.27 --to istio-1.30
  chainproof diff k8s/ --config-dump gateway.json")]
pub struct Diff {
    /// Manifest files, folders or `-`: the side that changes are counted from, unless --base gives that
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Count changes from the files at this git revision to those of the work tree
    #[arg(long, value_name = "REF", conflicts_with_all = ["against", "config_dump", "xds"])]
    base: Option<String>,
    /// The dialect of the other side
    #[arg(long, value_name = "DIALECT", value_parser = values::dialect(), conflicts_with_all = REAL)]
    to: Option<&'static Dialect>,
    /// The files of the other side
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = REAL)]
    against: Vec<PathBuf>,
    /// What makes the exit status 1, as a list with commas. All but `never` include an edit that could not be judged
    #[arg(long, value_name = "WHAT", default_value = "changes", overrides_with = "fail_on")]
    #[arg(value_delimiter = ',', action = ArgAction::Set)]
    fail_on: Vec<FailOn>,
    /// A resource whose edit is intended, so that what only such edits cause does not fail the gate
    #[arg(long, value_name = "KIND/NAMESPACE/NAME", value_parser = as_reports_name_it, conflicts_with_all = REAL)]
    accept: Vec<String>,
    #[arg(long, default_value = "human")]
    format: Format,
    /// Also write a page with the chains side by side
    #[arg(long, value_name = "FILE", value_parser = report_file::parser())]
    html: Option<PathBuf>,
    #[command(flatten)]
    strict: StrictArgs,
    #[command(flatten)]
    requests: ObserveArgs,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    envoy: EnvoyArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Requests")]
struct ObserveArgs {
    /// Also send requests along the paths of both sides on Envoy, and list those whose outcome differs
    #[arg(long, conflicts_with_all = REAL, required_if_eq("fail_on", "requests"))]
    observe: bool,
    /// How many to try, over all paths and proxies
    #[arg(long, value_name = "N", default_value = "2000", requires = "observe")]
    max_requests: NonZeroUsize,
    /// Write each listed request to this folder, as a scenario for the new files
    #[arg(long, value_name = "FOLDER", requires = "observe")]
    save: Option<PathBuf>,
    /// The outcome that saved scenarios expect. With `before`, they fail until the change is undone
    #[arg(long, value_name = "SIDE", default_value = "after", requires = "save")]
    #[arg(value_parser = values::word::<ExpectedSide>())]
    expect: ExpectedSide,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Human,
    Json,
    /// A comment for a pull request
    Markdown,
    /// Annotations for GitHub Actions
    Github,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FailOn {
    /// Any change
    Changes,
    /// A change to who gets in, or a config that Envoy no longer serves
    Access,
    /// A request that was served and now fails, or such a config
    Outage,
    /// A request whose outcome changes, or such a config
    Requests,
    Never,
}

/// `KIND NAMESPACE/NAME`, which is taken too.
fn as_reports_name_it(written: &str) -> Result<String, &'static str> {
    let parts = written.split_once(['/', ' ']).filter(|(_, name)| name.contains('/'));
    parts.map(|(kind, name)| format!("{kind} {name}")).ok_or("write it as AuthorizationPolicy/shop/no-admin")
}

/// For one environment.
struct Answer {
    versions: Versions,
    comparison: Comparison,
    review: Option<Review>,
}

impl Answer {
    fn report(&self) -> DiffReport<'_> {
        DiffReport::of_versions(&self.versions, &self.comparison, self.review.as_ref())
    }
}

/// Each report comes with whether it passes.
fn parts<T>(judged: &[(&DiffReport, bool)], write: impl Fn(&DiffReport, bool) -> T) -> Vec<Part<T>> {
    let part = |&(report, passes): &(&DiffReport, bool)| Part {
        environment: report.environment.clone(),
        passes,
        is_quiet: report.is_quiet(),
        report: write(report, passes),
    };
    judged.iter().map(part).collect()
}

impl Diff {
    pub async fn execute(self) -> Result<u8> {
        if self.fail_on == [FailOn::Outage] && !self.requests.observe {
            return Err(Error::usage("--fail-on outage needs --observe, since only requests show one"));
        }
        if let Some(source) = self.source.source() {
            return self.against_real(&source).await;
        }
        let mut answers = Vec::new();
        let Environments { all, errors, notes } = self.environments()?;
        for mut versions in all {
            if self.fail_on.contains(&FailOn::Outage) && !self.requests.observe {
                versions.notes.push("no request was sent, so an outage would not show. Pass --observe".to_owned());
            }
            let comparison = versions.compare()?;
            let mut review = None;
            if self.requests.observe {
                let Some(done) = self.review(&versions, &comparison).await? else { return Ok(INTERRUPTED) };
                if let Some(folder) = &self.requests.save {
                    self.save(folder, &versions, &comparison, &done)?;
                }
                review = Some(done);
            }
            answers.push(Answer { versions, comparison, review });
        }
        // They are about the whole repository, and go where the reader looks.
        let first_changed = answers.iter().position(|answer| !answer.report().is_quiet());
        answers[first_changed.unwrap_or(0)].versions.notes.extend(notes);
        let reports = answers.iter().map(|answer| DiffReport { accepted: self.accept.clone(), ..answer.report() });
        let status = self.report(&Vec::from_iter(reports));
        // Freeing two large meshes value by value takes a good part of the run.
        std::mem::forget(answers);
        errors.iter().for_each(report);
        Ok(errors.iter().map(Error::exit_code).fold(status?, u8::max))
    }

    fn environments(&self) -> Result<Environments> {
        let other = match &self.base {
            Some(base) => Other::Revision(base),
            None if self.against.is_empty() => Other::Dialect,
            None => Other::Files(&self.against),
        };
        Question { files: &self.files, other, given: &self.subject.overrides(), to: self.to }.environments()
    }

    async fn against_real(&self, source: &RealSource) -> Result<u8> {
        let mut subject = self.subject.load(&self.files)?;
        let real = subject.fetch(source, self.envoy.timeout).await?;
        let drift = compare_with_real(&mut subject, real)?;
        self.report(&[DiffReport::against_real(&subject.mesh.control_plane, &drift.comparison, drift.notes)])
    }

    /// `None` after Ctrl-C. Where there is nothing to try, Envoy is not even fetched.
    async fn review(&self, versions: &Versions, comparison: &Comparison) -> Result<Option<Review>> {
        let settings = self.envoy.settings(NonZeroUsize::new(2), false)?;
        if settings.turns() > 1 {
            return Err(Error::usage("`diff` runs one Envoy version. For several, --save the requests and `run` them"));
        }
        let limit = self.requests.max_requests.get();
        with_pool(settings, async |pool| versions.review(pool, comparison, limit).await).await
    }

    fn save(&self, folder: &Path, versions: &Versions, comparison: &Comparison, review: &Review) -> Result<()> {
        let saver = Saver {
            folder,
            subject: &versions.new,
            files: if self.against.is_empty() { &self.files } else { &self.against },
            side: self.requests.expect,
            describe: |request| RequestWords::of(request).to_string(),
        };
        let saved = saver.save(comparison, review)?;
        if saved.has_placeholders {
            say(terminal::PLACEHOLDERS);
        }
        say(&format!("Wrote {} to {}", plural(saved.written, "scenario"), folder.display()));
        if saved.withheld > 0 {
            let requests = plural(saved.withheld, "request");
            say(&format!("Left out {requests} with a secret. --show-secrets writes those too"));
        }
        Ok(())
    }

    /// There is one report for each environment.
    fn report(&self, reports: &[DiffReport]) -> Result<u8> {
        let judged = Vec::from_iter(reports.iter().map(|report| (report, self.status(report) == 0)));
        match self.format {
            Format::Human => emit(&environments::terminal(&parts(&judged, |report, _| terminal::diff(report))))?,
            Format::Json => emit_json(&environments::json(parts(&judged, json::diff)))?,
            Format::Markdown => emit(&environments::markdown(&parts(&judged, markdown::diff)))?,
            Format::Github => {
                emit_annotations(&String::from_iter(parts(&judged, github::diff).into_iter().map(|part| part.report)))?
            }
        }
        if let Some(path) = &self.html {
            let pages: Result<Vec<_>, _> = judged.iter().map(|&(report, passes)| html::diff(report, passes)).collect();
            write_report(path, pages.map(|pages| environments::html(&pages)))?;
        }
        Ok(judged.iter().any(|(_, passes)| !passes).into())
    }

    fn status(&self, report: &DiffReport) -> u8 {
        let has_gap = report.review.is_some_and(Review::has_gap);
        let status = self.strict.status(&report.comparison.left_out, has_gap).max(self.fails(report).into());
        status.max(self.strict.status_of_assumed(report.assumed()))
    }

    fn fails(&self, report: &DiffReport) -> bool {
        let gate = report.gate();
        self.fail_on.iter().any(|criterion| match criterion {
            FailOn::Never => false,
            _ if gate.has_unjudged() => true,
            FailOn::Changes => gate.has_changes(),
            FailOn::Access => gate.changes_access(),
            FailOn::Outage => gate.has_outage(),
            FailOn::Requests => gate.changes_requests(),
        })
    }
}
