//! `chainproof diff`.

mod observe;
mod sides;

use std::path::PathBuf;

use chainproof_analysis::diff::{self, Risk};
use chainproof_observe::error::Result;
use chainproof_observe::review::{RequestChange, Review, unjudged};
use chainproof_resources::dialect::Dialect;
use clap::{ArgGroup, Args, ValueEnum};
use observe::ObserveArgs;

use super::args::{EnvoyArgs, SubjectArgs};
use super::source::SourceArgs;
use super::strict::StrictArgs;
use super::values;
use super::{INTERRUPTED, emit, emit_json, write_report};
use crate::report::DiffReport;

const REAL: [&str; 2] = ["config_dump", "xds"];

/// Prints what changes for every proxy between revisions, inputs or dialects, or from the model to a real control plane
#[derive(Args)]
#[command(group(ArgGroup::new("other").required(true).multiple(true).args(["base", "to", "against", "config_dump", "xds"])), after_help = "Examples:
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
    /// What makes the exit status 1. All but `never` include an edit that could not be judged
    #[arg(long, value_name = "WHAT", default_value = "changes", overrides_with = "fail_on")]
    fail_on: FailOn,
    #[arg(long, default_value = "human")]
    format: Format,
    /// Also write a page with the chains side by side
    #[arg(long, value_name = "FILE", value_parser = super::report_file::parser())]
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

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Human,
    Json,
    /// A comment for a pull request
    Markdown,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FailOn {
    /// Any change
    Changes,
    /// A change to who gets in, or a config that Envoy no longer serves
    Access,
    /// A request whose outcome changes, or such a config
    Requests,
    Never,
}

impl Diff {
    pub async fn execute(self) -> Result<u8> {
        if self.source.is_given() {
            return self.against_real().await;
        }
        let loaded = sides::load(&self)?;
        let comparison = loaded.sides().compare()?;
        let mut review = None;
        if self.requests.observe {
            let Some(done) = self.review(&loaded, &comparison).await? else { return Ok(INTERRUPTED) };
            self.save(&loaded, &comparison, &done)?;
            review = Some(done);
        }
        let status = self.report(DiffReport {
            dialect: loaded.old.mesh.control_plane.dialect.name,
            to: loaded.new.mesh.control_plane.to_string(),
            sides: loaded.description(),
            comparison: &comparison,
            review: review.as_ref(),
            unjudged: unjudged(&comparison, review.as_ref()),
            notes: loaded.notes.clone(),
        });
        // Freeing two large meshes value by value takes a good part of the run.
        std::mem::forget((loaded, comparison));
        status
    }

    async fn against_real(&self) -> Result<u8> {
        let mut subject = sides::read(&self.files, &self.subject)?;
        let Some(real) = self.source.fetch(&mut subject, &self.subject, self.envoy.timeout).await? else {
            return Ok(0);
        };
        subject.hints.role = Some(subject.role_in(&real.config, subject.proxy().role));
        let comparison = diff::compare_with_real(&subject.mesh, &subject.proxy(), &subject.connection, &real.config)?;
        let (plane, to) = (&subject.mesh.control_plane, "the real control plane".to_owned());
        let sides = format!("in the order of filters from {plane} to {to}");
        self.report(DiffReport {
            dialect: plane.dialect.name,
            to,
            sides,
            comparison: &comparison,
            review: None,
            unjudged: Vec::new(),
            notes: real.notes,
        })
    }

    fn report(&self, report: DiffReport) -> Result<u8> {
        let is_partial = report.review.is_some_and(|review| !review.cut_short.is_empty() || !review.caveats.is_empty());
        let status = self.strict.status(&report.comparison.left_out, is_partial).max(self.fails(&report).into());
        match self.format {
            Format::Human => emit(&report.text())?,
            Format::Json => emit_json(&report.json(status == 0))?,
            Format::Markdown => emit(&report.markdown())?,
        }
        self.html.iter().try_for_each(|path| write_report(path, report.html()))?;
        Ok(status)
    }

    fn fails(&self, report: &DiffReport) -> bool {
        let DiffReport { comparison, review, .. } = *report;
        let mut counted = comparison.groups.iter().flat_map(|group| &group.changes).filter(|change| change.counts());
        let opens_or_breaks = |review: &Review| review.breaks() || review.changes.iter().any(RequestChange::opens);
        match self.fail_on {
            FailOn::Never => false,
            _ if !report.unjudged.is_empty() => true,
            FailOn::Changes => comparison.differs() || review.is_some_and(Review::differs),
            FailOn::Access => {
                counted.any(|change| change.risk == Risk::Access && !change.is_implied)
                    || review.is_some_and(opens_or_breaks)
            }
            FailOn::Requests => review.is_some_and(Review::differs),
        }
    }
}
