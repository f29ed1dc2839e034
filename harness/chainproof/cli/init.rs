//! `chainproof init`.

use std::path::{Path, PathBuf};

use chainproof_observe::OwnEnvoy;
use chainproof_observe::error::{Error, Result};
use chainproof_planner::config::Connection;
use chainproof_scenario::draft::Draft;
use chainproof_scenario::subject::Subject;
use chainproof_scenario::writing::{PLACEHOLDERS, Setting};
use chainproof_source::{to_yaml, write_new};
use chainproof_text::printable;
use clap::Args;

use super::args::{EnvoyArgs, SubjectArgs};
use super::{INTERRUPTED, emit, say, with_pool};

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
        let arguments = match (self.output.starts_with("scenarios"), is_in_scenarios) {
            (true, _) => String::new(),
            (false, true) => format!(" {name}"),
            (false, false) => format!(" {name} --golden golden"),
        };
        say(&format!(
            "Read its `expect`, then run `chainproof run{arguments} --bless` to check it and write its golden."
        ));
        Ok(0)
    }

    /// `None` after Ctrl-C.
    async fn draft(&self) -> Result<Option<String>> {
        let subject = Subject::load(&self.files, &self.subject.overrides(), &[])?;
        let proxy = subject.proxy();
        let config = subject.plan(&proxy)?.config;
        let dial = subject.dial(&config, proxy.role)?;
        let (port, protocol, host) = (Some(dial.destination.port()), Some(dial.protocol), Some(dial.host.clone()));
        let connection = Connection { port, protocol, host, ..subject.connection.clone() };
        let Subject { inputs, load, hints, .. } = &subject;
        let draft = Draft {
            path: &self.output,
            setting: Setting { files: &self.files, inputs, load, hints, proxy: &proxy, connection },
            asked: &subject.connection,
            config: &config,
            dial: &dial,
            names: &subject.names(&config),
        };
        // Its resources are found through that folder.
        let folder = self.output.parent().unwrap_or(Path::new(""));
        std::fs::create_dir_all(folder).map_err(|error| Error::file(folder, error))?;

        let observed = async {
            let settings = self.envoy.settings(None, false)?;
            say(&format!("Trying requests on Envoy {}", settings.label(0, OwnEnvoy::of(load.control_plane.dialect))));
            with_pool(settings, async |pool| draft.by_observing(pool).await).await
        };
        let (scenario, basis) = match if self.from_plan { None } else { Some(observed.await) } {
            Some(Ok(None)) => return Ok(None),
            Some(Ok(Some(scenario))) => (scenario, "what Envoy did"),
            Some(Err(error)) if !error.is_lack_of_envoy() => return Err(error),
            unobserved => {
                if let Some(Err(lack)) = unobserved {
                    say(&format!("{lack}\nThe draft is therefore taken from the plan alone."));
                }
                (draft.by_plan(), "the plan")
            }
        };
        if scenario.get("requests").is_none() {
            say(
                "Envoy does not serve this config, and the scenario expects that. `chainproof explain --observe` says why.",
            );
        }
        if draft.setting.has_placeholders() {
            say(PLACEHOLDERS);
        }
        let heading = format!("# The expectations are a draft, taken from {basis}. Make them say what you intend.");
        Ok(Some(format!("{heading}\n{}", to_yaml(&scenario))))
    }
}
