//! `chainproof routes`.

use std::path::PathBuf;
use std::time::Duration;

use chainproof_observe::error::Result;
use chainproof_scenario::answers::routes::RouteTable;
use clap::Args;

use super::args::{Format, SubjectArgs};
use super::output::{emit, emit_json, say};
use super::source::SourceArgs;
use super::strict::StrictArgs;
use crate::report::{json, terminal};

const XDS_DEADLINE: Duration = Duration::from_secs(20);

/// Prints one proxy's routes, and which filters are on, off or overridden on each
#[derive(Args)]
#[command(after_help = "Examples:
  chainproof routes k8s/
  chainproof routes k8s/ --role gateway --port 8443 --host shop.example.com
  istioctl proxy-config all POD -o json | chainproof routes --config-dump -")]
pub struct Routes {
    /// Manifest files, folders or `-`, or one scenario
    #[arg(value_name = "FILE", required_unless_present_any = ["config_dump", "xds"])]
    files: Vec<PathBuf>,
    #[arg(long, default_value = "human")]
    format: Format,
    #[command(flatten)]
    strict: StrictArgs,
    #[command(flatten)]
    subject: SubjectArgs,
    #[command(flatten)]
    source: SourceArgs,
}

impl Routes {
    pub async fn execute(self) -> Result<u8> {
        let mut subject = self.subject.load(&self.files)?;
        let table = match self.source.fetch(&mut subject, XDS_DEADLINE).await? {
            Some(real) => RouteTable::real(&subject, real),
            None => RouteTable::planned(&subject)?,
        };
        for note in &table.notes {
            say(note);
        }
        match self.format {
            Format::Human => emit(&terminal::routes(&table))?,
            Format::Json => emit_json(&json::routes(&table))?,
        }
        Ok(self.strict.status(&table.left_out, false).max(self.strict.status_of_assumed(&table.filled)))
    }
}
