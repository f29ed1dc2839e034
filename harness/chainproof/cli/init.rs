//! `chainproof init`.

use std::path::{Path, PathBuf};

use chainproof_observe::OwnEnvoy;
use chainproof_observe::error::{Error, Result};
use chainproof_scenario::draft::Draft;
use chainproof_scenario::subject::Subject;
use chainproof_source::{to_yaml, write_new};
use chainproof_text::printable;
use clap::Args;
use serde_json::Value;

use super::args::{EnvoyArgs, SubjectArgs};
use super::output::{emit, say};
use super::running::{INTERRUPTED, with_pool};
use crate::report::terminal::PLACEHOLDERS;

/// Writes a starter scenario. Given your manifests, it tries requests on Envoy, and expects what they meet
#[derive(Args)]
#[command(after_help = "Examples:
  chainproof init && chainproof run --bless
  chainproof init k8s/filters.yaml --role gateway --port 8080")]
pub struct Init {
    /// Manifest files, folders or `-`
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The file to write. It must not exist
    #[arg(long, short, value_name = "FILE", default_value = "scenarios/first.yaml")]
    output: PathBuf,
    /// Start no Envoy, and expect the planned order for GET /
    #[arg(long)]
    from_plan: bool,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    envoy: EnvoyArgs,
}

impl Init {
    pub async fn execute(self) -> Result<u8> {
        let name = self.output.display().to_string();
        if self.output.symlink_metadata().is_ok() {
            return Err(Error::usage(format!("{name} exists already. Name another file with --output")));
        }
        let text =
            if self.files.is_empty() { Some(include_str!("starter.yaml").to_owned()) } else { self.draft().await? };
        let Some(text) = text else { return Ok(INTERRUPTED) };
        write_new(&self.output, text.as_bytes())?;
        emit(&format!("Wrote {}\n", printable(&name)))?;
        let is_in_scenarios = self.output.components().any(|part| part.as_os_str() == "scenarios");
        let arguments = if self.output.starts_with("scenarios") {
            String::new()
        } else if is_in_scenarios {
            format!(" {name}")
        } else {
            format!(" {name} --golden golden")
        };
        say(&format!(
            "Read its `expect`, then run `chainproof run{arguments} --bless` to check it and write its golden."
        ));
        Ok(0)
    }

    /// `None` after Ctrl-C.
    async fn draft(&self) -> Result<Option<String>> {
        let subject = self.subject.load(&self.files)?;
        let proxy = subject.proxy();
        let draft = Draft::new(&self.output, &self.files, &subject, &proxy)?;
        // Its resources are found through that folder.
        let folder = self.output.parent().unwrap_or(Path::new(""));
        std::fs::create_dir_all(folder).map_err(|error| Error::file(folder, error))?;

        let mut observed = None;
        if !self.from_plan {
            match self.observe(&subject, &draft).await {
                Ok(None) => return Ok(None),
                Ok(scenario) => observed = scenario,
                Err(lack) if lack.is_lack_of_envoy() => {
                    say(&format!("{lack}\nThe draft is therefore taken from the plan alone."));
                }
                Err(error) => return Err(error),
            }
        }
        let basis = if observed.is_some() { "what Envoy did" } else { "the plan" };
        let scenario = observed.unwrap_or_else(|| draft.by_plan());
        if scenario.get("requests").is_none() {
            say(
                "Envoy does not serve this config, and the scenario expects that. `chainproof explain --observe` says why.",
            );
        }
        if draft.has_placeholders() {
            say(PLACEHOLDERS);
        }
        let heading = format!("# The expectations are a draft, taken from {basis}. Make them say what you intend.");
        Ok(Some(format!("{heading}\n{}", to_yaml(&scenario))))
    }

    /// `None` after Ctrl-C.
    async fn observe(&self, subject: &Subject, draft: &Draft<'_>) -> Result<Option<Value>> {
        let settings = self.envoy.settings(None, false)?;
        let envoy = settings.label(0, OwnEnvoy::of(subject.load.control_plane.dialect));
        say(&format!("Trying requests on Envoy {envoy}"));
        with_pool(settings, async |pool| draft.by_observing(pool).await).await
    }
}
