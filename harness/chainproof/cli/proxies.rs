//! `chainproof proxies`.

use std::path::PathBuf;

use chainproof_analysis as analysis;
use chainproof_mesh::inventory::Inventory;
use chainproof_observe::error::Result;
use chainproof_scenario::subject::Subject;
use clap::Args;

use super::args::{Format, SubjectArgs};
use super::{emit, emit_json, say};
use crate::report::proxies;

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
        let Subject { mesh, hints, .. } = &Subject::load(&self.files, &self.subject.overrides(), &[])?;
        let mut inventory = Inventory::take(mesh, hints);
        inventory.members.retain(|member| hints.admit(&member.proxy));
        let listed = analysis::list(mesh, &inventory.members)?;
        match self.format {
            Format::Json => {
                emit_json(&serde_json::json!({"dialect": mesh.control_plane.dialect.name, "proxies": listed}))?
            }
            Format::Human => emit(&proxies::table(&listed))?,
        }
        say(&proxies::summary(&listed, &inventory));
        Ok(0)
    }
}
