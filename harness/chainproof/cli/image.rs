//! `chainproof image`.

use chainproof_envoy::{RunDir, build_local_image};
use chainproof_observe::OwnEnvoy;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::options::EnvoyOptions;
use chainproof_resources::dialect::Dialect;
use clap::Args;

use super::output::emit;
use super::running::{INTERRUPTED, interrupted};
use super::values;

/// Builds the image that docker-compose.yml uses, from a pinned Envoy and this binary
#[derive(Args)]
pub struct Image {
    #[arg(long, default_value = "chainproof:local")]
    tag: String,
    /// Take this dialect's Envoy. The default is that of the scenario in docker-compose.yml
    #[arg(long, value_parser = values::dialect(), default_value = "higress-2.2")]
    dialect: &'static Dialect,
    /// Take this pinned version
    #[arg(long, value_name = "VERSION", conflicts_with = "dialect")]
    envoy_version: Option<String>,
}

impl Image {
    pub async fn execute(self) -> Result<u8> {
        let options = EnvoyOptions { versions: Vec::from_iter(self.envoy_version), ..EnvoyOptions::default() };
        let version = match options.versions(false)?[..] {
            [] => OwnEnvoy::of(self.dialect).pinned(),
            [asked] => asked,
            _ => return Err(Error::usage("an image holds one Envoy version")),
        };
        let run_dir = RunDir::create()?;
        tokio::select! {
            built = build_local_image(version, &run_dir, Some(&self.tag)) => emit(&format!("{}\n", built?)).map(|()| 0),
            () = interrupted() => Ok(INTERRUPTED),
        }
    }
}
