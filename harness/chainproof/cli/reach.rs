//! `chainproof reach`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use chainproof_observe::error::Result;
use chainproof_observe::path::left_out;
use chainproof_scenario::answers::reach::survey;
use clap::Args;

use super::args::{EnvoyArgs, Format, MeshArgs, ModuleArgs};
use super::output::{emit, emit_long_json, say, write_report};
use super::report_file;
use super::running::{INTERRUPTED, with_pool};
use super::strict::StrictArgs;
use crate::report::{html, json, terminal};

/// Shows which workloads can reach which Services, and which public routes ask for no credentials
#[derive(Args)]
#[command(after_help = "Examples:
  chainproof reach k8s/
  chainproof reach k8s/ --html reach.html

Every answer rests on requests through real Envoys. `chainproof send` shows the hops of any one.")]
pub struct Reach {
    /// Manifest files, folders or `-`, or one scenario
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[arg(long, default_value = "human")]
    format: Format,
    /// Also write the matrix as a page
    #[arg(long, value_name = "FILE", value_parser = report_file::parser())]
    html: Option<PathBuf>,
    /// How many Services to try at once [default: the number of cores, up to 4]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    mesh: MeshArgs,
    #[command(flatten)]
    modules: ModuleArgs,
    #[command(flatten)]
    envoy: EnvoyArgs,
    #[command(flatten)]
    strict: StrictArgs,
}

impl Reach {
    pub async fn execute(self) -> Result<u8> {
        let subject = self.mesh.load(&self.files, &self.modules)?;
        let settings = self.envoy.one_version("reach", self.jobs, false)?;
        let surveying = with_pool(settings, async |pool| survey(pool, &subject, self.modules.options()).await);
        let Some(reach) = surveying.await? else { return Ok(INTERRUPTED) };
        if let Some(path) = &self.html {
            write_report(path, html::reach(&reach))?;
        }
        match self.format {
            Format::Human => emit(&terminal::reach(&reach))?,
            Format::Json => emit_long_json("paths", json::reach_paths(&reach), &json::reach_rest(&reach))?,
        }
        say(&terminal::reach_summary(&reach));
        Ok(self.strict.status(left_out(&subject.mesh), reach.gaps.fail_strict()))
    }
}
