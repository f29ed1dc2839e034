//! `chainproof proxies`.

use std::path::PathBuf;

use chainproof_observe::error::Result;
use chainproof_scenario::answers::proxies::ProxyList;
use clap::Args;

use super::args::{Format, SubjectArgs};
use super::output::{emit, emit_json, say};
use crate::report::{json, terminal};

/// Lists the sidecars, gateways and waypoints that the files give, with your filters on each
#[derive(Args)]
#[command(after_help = "Examples:
  chainproof proxies k8s/
  chainproof proxies k8s/ --role gateway --format json

The proxy flags narrow the list. Other commands take a name from it as --workload.")]
pub struct Proxies {
    /// Manifest files, folders or `-`
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[arg(long, default_value = "human")]
    format: Format,
    #[command(flatten)]
    subject: SubjectArgs,
}

impl Proxies {
    pub fn execute(self) -> Result<u8> {
        let subject = self.subject.load(&self.files)?;
        let list = ProxyList::of(&subject)?;
        match self.format {
            Format::Human => emit(&terminal::proxies(&list))?,
            Format::Json => emit_json(&json::proxies(&list))?,
        }
        say(&terminal::proxies_summary(&list));
        Ok(0)
    }
}
