//! `chainproof render`.

use std::net::SocketAddr;
use std::path::PathBuf;

use chainproof_analysis as analysis;
use chainproof_observe::error::Result;
use chainproof_observe::instrument::static_bootstrap;
use chainproof_planner as planner;
use chainproof_scenario::subject::Subject;
use clap::{Args, ValueEnum};

use super::args::SubjectArgs;
use super::output::{emit_config_json, emit_config_yaml, say};
use super::strict::StrictArgs;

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

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Syntax {
    #[value(alias = "human")]
    Yaml,
    Json,
}

impl Render {
    pub fn execute(self) -> Result<u8> {
        let subject = Subject::load(&self.files, &self.subject.overrides(), &[])?;
        if self.manifests {
            let items: Vec<_> = subject.inputs.manifests.iter().map(|manifest| manifest.document.value()).collect();
            match self.format {
                Syntax::Json => {
                    emit_config_json(&serde_json::json!({"apiVersion": "v1", "kind": "List", "items": items}))?
                }
                Syntax::Yaml => emit_config_yaml(items)?,
            }
            return Ok(0);
        }
        let proxy = subject.proxy();
        let options = planner::Options { is_literal: !self.is_static, ..subject.options() };
        let plan = planner::plan(&subject.mesh, &proxy, options)?;
        let findings = self.strict.is_on().then(|| analysis::findings(&subject.mesh, &proxy, options, &plan));
        let (findings, config) = (findings.transpose()?.unwrap_or_default(), plan.config);
        say(&format!("{}, for the {proxy}", subject.mesh.control_plane));
        let mut value = config.to_json();
        if self.is_static {
            let (mut setup, modules) = subject.setup(&config)?;
            setup.modules = modules.in_place(&config)?;
            let (bootstrap, stand_ins) =
                static_bootstrap(&config, &subject.dial(&config, proxy.role)?, &setup, self.listen);
            stand_ins
                .iter()
                .for_each(|s| say(&format!("stand-in: {} runs as a {}, because {}", s.name, s.runs_as, s.reason)));
            value = bootstrap;
        }
        if self.format == Syntax::Json { emit_config_json(&value) } else { emit_config_yaml([&value]) }?;
        Ok(self.strict.status(&findings, false))
    }
}
