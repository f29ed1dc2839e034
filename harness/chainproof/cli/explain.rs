//! `chainproof explain`.

use std::path::PathBuf;

use chainproof_observe::Request;
use chainproof_observe::error::{Error, Result};
use chainproof_planner::config::Connection;
use chainproof_scenario::answers::explain::Explanation;
use chainproof_scenario::answers::trial::{Observed, Trial, TrialOptions};
use chainproof_scenario::subject::{Overrides, Subject};
use clap::Args;

use super::args::{EnvoyArgs, Format, ModuleArgs, SubjectArgs};
use super::output::{emit, emit_json, write_report};
use super::report_file;
use super::request::RequestArgs;
use super::running::{INTERRUPTED, with_pool};
use super::source::SourceArgs;
use super::strict::StrictArgs;
use crate::report::{ExplainReport, html, json, terminal};

/// Prints one proxy's chain, and why each filter is where it is
#[derive(Args)]
#[command(after_help = "Examples:
  chainproof explain filters.yaml
  chainproof explain k8s/ --role sidecar-inbound -n shop --label app=cart --port 8080 --observe
  chainproof explain k8s/ --observe --from pay/ledger --from-ip 10.1.2.3 --path /admin
  chainproof explain filters.yaml --why jwt-auth rag-mcp
  istioctl proxy-config all POD -o json | chainproof explain --config-dump - --observe")]
pub struct Explain {
    /// Manifest files, folders or `-`, or one scenario
    #[arg(value_name = "FILE", required_unless_present_any = ["config_dump", "xds"])]
    files: Vec<PathBuf>,
    /// Also have Envoy validate the whole config, and send one request. Lua and Wasm in the input run, unless
    /// --user-code is off
    #[arg(long)]
    observe: bool,
    /// Say why one filter runs before another, and find the smallest edit that reverses them
    #[arg(long, num_args = 2, value_names = ["A", "B"], conflicts_with_all = ["config_dump", "xds"], action = clap::ArgAction::Set)]
    why: Vec<String>,
    #[arg(long, default_value = "human")]
    format: Format,
    /// Also write a picture of the chain
    #[arg(long, value_name = "FILE", value_parser = report_file::parser())]
    html: Option<PathBuf>,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    trial: TrialArgs,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    envoy: EnvoyArgs,
    #[command(flatten)]
    strict: StrictArgs,
}

#[derive(Args)]
#[command(next_help_heading = "The request that --observe sends")]
struct TrialArgs {
    #[arg(long, default_value = "/")]
    path: String,
    #[command(flatten)]
    request: RequestArgs,
    #[command(flatten)]
    modules: ModuleArgs,
}

impl TrialArgs {
    fn request(&self, connection: Connection) -> Result<Request, String> {
        self.request.learn_secrets(&self.path);
        let mut request = Request::new(connection);
        request.set_path(&self.path)?;
        self.request.apply_to(&mut request)?;
        Ok(request)
    }
}

impl Explain {
    pub async fn execute(self) -> Result<u8> {
        let overrides = Overrides { stand_ins: self.trial.modules.stand_in.clone(), ..self.subject.overrides() };
        let mut subject = Subject::load(&self.files, &overrides)?;
        let request = self.trial.request(subject.connection.clone()).map_err(Error::usage)?;
        subject.connection = request.connection.clone();
        let real = self.source.fetch(&mut subject, self.envoy.timeout).await?;

        let explanation = Explanation::of(&subject, real)?;
        // A misspelt name is an error even without --observe.
        for name in &self.trial.modules.stand_in {
            explanation.full_name(name)?;
        }
        let mut report = ExplainReport { explanation: &explanation, why: None, observed: None };
        if let [a, b] = &self.why[..] {
            report.why = Some(explanation.why(&subject, a, b)?);
        }
        if self.observe {
            let Some(observed) = self.observe(&subject, &explanation, &request).await? else { return Ok(INTERRUPTED) };
            report.observed = Some(observed);
        }

        if let Some(path) = &self.html {
            write_report(path, html::explain(&report))?;
        }
        match self.format {
            Format::Human => emit(&terminal::explain(&report))?,
            Format::Json => emit_json(&json::explain(&report))?,
        }
        let status = self.strict.status(&explanation.findings, report.observed.as_ref().is_some_and(Observed::has_gap));
        let assumed = report.observed.map_or_else(|| explanation.assumed(), |observed| observed.assumed);
        Ok(status.max(self.strict.status_of_assumed(&assumed)))
    }

    /// `None` after Ctrl-C.
    async fn observe(
        &self,
        subject: &Subject,
        explanation: &Explanation,
        request: &Request,
    ) -> Result<Option<Observed>> {
        let options =
            TrialOptions { is_running_already: self.source.config_dump.is_some(), ..self.trial.modules.options() };
        let trial = Trial::new(subject, explanation, options)?;
        let settings = self.envoy.one_version("explain", None, true)?;
        with_pool(settings, async |pool| trial.run(pool, request).await).await
    }
}
