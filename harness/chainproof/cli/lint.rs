//! `chainproof lint`.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use chainproof_observe::error::Result;
use chainproof_resources::finding::{Allowed, Severity};
use chainproof_scenario::answers::lint::Linted;
use chainproof_scenario::subject::Subject;
use chainproof_text::plural;
use clap::{Args, ValueEnum};

use super::args::{EnvoyArgs, SubjectArgs};
use super::output::{emit, emit_annotations, emit_json, report, say};
use super::running::{INTERRUPTED, block_on, with_pool};
use super::strict::StrictArgs;
use crate::report::{github, json, markdown, terminal};

/// Prints findings, for every proxy that the files give unless flags name one
#[derive(Args)]
#[command(after_help = "Examples:
  chainproof lint k8s/
  helm template . | chainproof lint - --deny warnings --format github
  kubectl get envoyfilters,wasmplugins,gateways.networking.istio.io,services -A -o yaml | chainproof lint -

To silence a finding on one resource, annotate it:  chainproof/allow: anchor-missing")]
pub struct Lint {
    /// Manifest files, folders or `-`
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Silence a finding, by its code or by istioctl's, such as IST0101
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<Allowed>,
    /// Exit with 1 for more than errors
    #[arg(long)]
    deny: Option<Deny>,
    /// Also give the caution that Istio's webhook gives for every EnvoyFilter (V1)
    #[arg(long)]
    pedantic: bool,
    /// Also have Envoy validate the whole config of each distinct proxy
    #[arg(long)]
    observe: bool,
    #[arg(long, default_value = "human")]
    format: Format,
    #[command(flatten)]
    strict: StrictArgs,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    envoy: EnvoyArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Human,
    Json,
    /// Annotations for GitHub Actions
    Github,
    /// A comment for a pull request
    Markdown,
}

#[derive(Clone, Copy, ValueEnum)]
enum Deny {
    Warnings,
}

impl Lint {
    pub fn execute(self) -> Result<u8> {
        let mut each = Vec::new();
        let mut unread = 0;
        let mut notes = BTreeSet::new();
        for subject in Subject::load_each(&self.files, &self.subject.overrides())? {
            match subject {
                Ok(subject) => {
                    let Some(linted) = self.lint(&subject)? else { return Ok(INTERRUPTED) };
                    each.push(linted);
                    notes.extend(subject.inputs.notes());
                    // Freeing a cluster export value by value takes a good part of the run.
                    std::mem::forget(subject);
                }
                Err(error) => {
                    report(&error);
                    unread = error.exit_code();
                }
            }
        }
        let Some(mut linted) = Linted::together(each) else { return Ok(unread) };
        for note in notes {
            say(&format!("note: {note}"));
        }
        linted.allow(&self.allow);
        self.print(&linted)?;

        let is_denied =
            linted.count(Severity::Error) > 0 || (self.deny.is_some() && linted.count(Severity::Warning) > 0);
        let status = self.strict.status(&linted.findings, linted.has_gap()).max(is_denied.into());
        std::mem::forget(linted);
        Ok(status.max(unread))
    }

    /// `None` after Ctrl-C.
    fn lint(&self, subject: &Subject) -> Result<Option<Linted>> {
        let mut linted = Linted::of(subject)?;
        if self.pedantic {
            linted.add_cautions(subject);
        }
        if self.observe {
            let settings = self.envoy.settings(NonZeroUsize::new(1), false)?;
            if block_on(with_pool(settings, async |pool| linted.validate(subject, pool).await))?.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(linted))
    }

    fn print(&self, linted: &Linted) -> Result<()> {
        if let Some(validation) = &linted.validation {
            say(&format!("Envoy validated {}", plural(validation.configs, "distinct config")));
            for caveat in &validation.caveats {
                say(&format!("note: {caveat}"));
            }
        }
        match self.format {
            Format::Human => emit(&terminal::findings(&linted.findings))?,
            Format::Json => emit_json(&json::lint(linted))?,
            Format::Github => emit_annotations(&github::lint(linted))?,
            Format::Markdown => emit(&markdown::lint(linted))?,
        }
        say(&terminal::lint_summary(linted));
        Ok(())
    }
}
