//! `chainproof routes`.

use std::path::PathBuf;
use std::time::Duration;

use chainproof_analysis as analysis;
use chainproof_analysis::routes::routes;
use chainproof_observe::error::Result;
use chainproof_planner as planner;
use chainproof_scenario::subject::Subject;
use chainproof_text::{plural, printable};
use clap::Args;
use serde_json::json;

use super::args::{Format, SubjectArgs};
use super::source::SourceArgs;
use super::strict::StrictArgs;
use super::{emit, emit_json, say};
use crate::report;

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
        let mut subject = Subject::load(&self.files, &self.subject.overrides(), &[])?;
        let real = self.source.fetch(&mut subject, &self.subject, XDS_DEADLINE).await?;
        let mut proxy = subject.proxy();
        let mut left_out = Vec::new();
        let (config, filled) = match real {
            Some(real) => {
                proxy.role = subject.role_in(&real.config, proxy.role);
                real.notes.iter().for_each(|note| say(note));
                (real.config, real.filled)
            }
            None => {
                let plan =
                    planner::plan(&subject.mesh, &proxy, planner::Options { is_literal: true, ..subject.options() })?;
                left_out = analysis::findings(&subject.mesh, &proxy, subject.options(), &plan)?;
                left_out.retain(|finding| finding.code.leaves_out());
                let filled = plan.filled();
                (plan.config, filled)
            }
        };
        let (routes, plane) = (routes(config, proxy.role, &subject.connection), &subject.mesh.control_plane);
        if self.format == Format::Json {
            emit_json(
                &json!({"dialect": plane.dialect.name, "proxy": proxy, "filled": filled, "left_out": left_out, "routes": routes}),
            )?;
        } else {
            let assumed: String = filled.iter().map(|what| format!("assumed: {}\n", printable(what))).collect();
            let summary = printable(&format!("{} of the {proxy}, in {plane}", plural(routes.len(), "route")));
            emit(&format!(
                "{}{}{assumed}{summary}\n",
                report::routes::text(&routes),
                report::diagnostics::findings(&left_out)
            ))?;
        }
        Ok(self.strict.status(&left_out, false))
    }
}
