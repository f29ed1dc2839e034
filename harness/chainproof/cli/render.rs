//! `chainproof render`.

use std::net::SocketAddr;
use std::path::PathBuf;

use chainproof_observe::error::Result;
use chainproof_scenario::answers::render::Rendering;
use chainproof_scenario::subject::Subject;
use clap::{Args, ValueEnum};
use serde_json::json;

use super::args::SubjectArgs;
use super::output::{emit_config_json, emit_config_yaml, say};
use super::strict::StrictArgs;
use crate::report::terminal;

/// Prints the proxy's xDS resources as they are, secrets included
#[derive(Args)]
#[command(after_help = "Examples:
  chainproof render filters.yaml --format json
  chainproof render filters.yaml --static > envoy.yaml && envoy -c envoy.yaml
  chainproof render scenarios/mixed-sort/rag-mcp.yaml --manifests | kubectl apply -f -")]
pub struct Render {
    /// Manifest files, folders or `-`, or one scenario
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Print a bootstrap for plain `envoy -c`: one chain, with its tracers and an upstream
    #[arg(long = "static")]
    is_static: bool,
    /// Where that Envoy listens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:10000", requires = "is_static")]
    listen: SocketAddr,
    /// Print a scenario's resources
    #[arg(long, conflicts_with = "is_static")]
    manifests: bool,
    #[arg(long, default_value = "yaml")]
    format: Syntax,
    #[command(flatten)]
    strict: StrictArgs,
    #[command(flatten)]
    subject: SubjectArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Syntax {
    Yaml,
    Json,
}

impl Render {
    pub fn execute(self) -> Result<u8> {
        let subject = self.subject.load(&self.files)?;
        if self.manifests {
            self.print_manifests(&subject)?;
            return Ok(0);
        }
        let rendering = if self.is_static { Rendering::runnable(&subject)? } else { Rendering::literal(&subject)? };
        let findings = if self.strict.is_on() { rendering.findings()? } else { Vec::new() };
        say(&format!("{}, for the {}", subject.mesh.control_plane, rendering.proxy));
        let config = if self.is_static {
            let (bootstrap, stand_ins) = rendering.bootstrap(self.listen)?;
            for stand_in in &stand_ins {
                say(&terminal::stand_in(&stand_in.name, stand_in));
            }
            bootstrap
        } else {
            rendering.resources()
        };
        match self.format {
            Syntax::Yaml => emit_config_yaml([&config])?,
            Syntax::Json => emit_config_json(&config)?,
        }
        Ok(self.strict.status(&findings, false).max(self.strict.status_of_assumed(&rendering.filled())))
    }

    fn print_manifests(&self, subject: &Subject) -> Result<()> {
        let items: Vec<_> = subject.inputs.manifests.iter().map(|manifest| manifest.document.value()).collect();
        match self.format {
            Syntax::Yaml => emit_config_yaml(items),
            Syntax::Json => emit_config_json(&json!({"apiVersion": "v1", "kind": "List", "items": items})),
        }
    }
}
