//! `chainproof lint`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use chainproof_analysis as analysis;
use chainproof_observe::error::Result;
use chainproof_observe::validation::Validator;
use chainproof_resources::finding::{self, Code, Finding, Severity};
use chainproof_scenario::subject::Subject;
use chainproof_text::plural;
use clap::{Args, ValueEnum};
use itertools::join;

use super::args::{EnvoyArgs, SubjectArgs};
use super::strict::StrictArgs;
use super::{INTERRUPTED, block_on, emit, emit_annotations, emit_json, say, with_pool};
use crate::report::{diagnostics, markdown};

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
    /// Silence a finding
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    allow: Vec<Code>,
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
        let subject = Subject::load(&self.files, &self.subject.overrides(), &[])?;
        let Subject { inputs, load, mesh, hints, connection, .. } = &subject;
        let mut lint = analysis::lint(inputs, load, mesh, hints, connection)?;
        let mut findings = std::mem::take(&mut lint.findings);
        let proxies: Vec<_> = lint.pods().collect();
        findings.extend(analysis::cautions(mesh).filter(|_| self.pedantic));
        let mut has_gap = false;
        let mut envoys = Vec::new();
        if self.observe {
            let settings = self.envoy.settings(NonZeroUsize::new(1), false)?;
            let validating = with_pool(settings, async |pool| {
                Validator { pool, inputs, load, connection }.validate(mesh, &proxies, subject.own_envoy()).await
            });
            let Some(mut validation) = block_on(validating)? else { return Ok(INTERRUPTED) };
            analysis::silence(mesh, &mut validation.findings);
            findings.extend(validation.findings);
            finding::tidy(&mut findings);
            envoys.extend(validation.envoys.iter().map(ToString::to_string));
            say(&format!("Envoy validated {}", plural(validation.configs, "distinct config")));
            validation.caveats.iter().for_each(|caveat| say(&format!("note: {caveat}")));
            has_gap = !validation.caveats.is_empty();
        }
        findings.retain(|finding| !self.allow.contains(&finding.code));
        let dialect = &subject.mesh.control_plane;
        let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
        let mut checked = match (proxies.first(), proxies.len()) {
            (Some(only), 1) => format!("the {only}"),
            (None, _) => "no proxy, since the input gives none".to_owned(),
            (_, count) => format!("{count} proxies"),
        };
        if !envoys.is_empty() {
            checked += &format!(", on Envoy {}", join(&envoys, ", "));
        }
        let counts = [(Severity::Error, "error"), (Severity::Warning, "warning"), (Severity::Note, "note")]
            .map(|(severity, noun)| plural(count(severity), noun));
        match self.format {
            Format::Json => {
                let mut report = serde_json::json!({"dialect": dialect.dialect.name, "findings": findings});
                if self.observe {
                    report["observed"] = serde_json::json!({"envoys": envoys});
                }
                emit_json(&report)?
            }
            Format::Github => emit_annotations(&findings.iter().map(annotation).collect::<String>())?,
            Format::Markdown => {
                let footer = format!("chainproof lint, in {dialect}, for {checked}");
                emit(&markdown::of_findings(&findings, &counts.join(", "), &footer))?
            }
            Format::Human => emit(&diagnostics::findings(&findings))?,
        }
        say(&format!("{}, in {dialect}, for {checked}", counts.join(", ")));
        let is_denied = count(Severity::Error) > 0 || (self.deny.is_some() && count(Severity::Warning) > 0);
        let status = self.strict.status(&findings, has_gap).max(is_denied.into());
        // Freeing a cluster export value by value takes a good part of the run.
        std::mem::forget((subject, findings));
        Ok(status)
    }
}

fn annotation(finding: &Finding) -> String {
    let message = finding.help.iter().fold(finding.message.clone(), |message, help| format!("{message}\nhelp: {help}"));
    diagnostics::github(finding.severity, Some(&finding.at), finding.code.name(), &message)
}
