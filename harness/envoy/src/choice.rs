//! The Envoy that a user asks for, and how it is obtained.

use std::path::PathBuf;
use std::time::Duration;

use crate::{Breakdown, RunDir, Version, container, fetch, image, process};

/// How Envoy is run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::EnumMessage, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Runtime {
    /// A child process. Linux only, unless you bring your own binary.
    Process,
    /// A Docker container.
    Container,
}

impl Default for Runtime {
    fn default() -> Self {
        if cfg!(target_os = "linux") { Self::Process } else { Self::Container }
    }
}

/// The Envoy that a user asks for.
#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Pinned(Version),
    Binary(PathBuf),
    OfficialImage(Version),
    LocalImage(Version),
    Image(String),
}

/// An Envoy that is ready to be started.
#[derive(Clone, Debug)]
pub enum Program {
    Binary(PathBuf),
    Image(String),
}

impl Choice {
    pub fn runtime(&self) -> Runtime {
        if matches!(self, Self::Pinned(_) | Self::Binary(_)) { Runtime::Process } else { Runtime::Container }
    }

    /// What reports call it until it has said its version.
    pub fn label(&self) -> String {
        match self {
            Self::Pinned(version) | Self::OfficialImage(version) | Self::LocalImage(version) => version.to_string(),
            Self::Binary(path) => path.display().to_string(),
            Self::Image(image) => image.clone(),
        }
    }

    /// The flags that choose it.
    pub fn flags(&self) -> Vec<String> {
        let label = self.label();
        let words: &[&str] = match self {
            Self::Pinned(_) => &["--envoy-version", &label],
            Self::Binary(_) => &["--envoy", &label],
            Self::OfficialImage(_) => &["--envoy-version", &label, "--runtime", "container"],
            Self::LocalImage(_) => &["--envoy-version", &label, "--runtime", "container", "--image", "local"],
            Self::Image(_) => &["--runtime", "container", "--image", &label],
        };
        words.iter().map(|&word| word.to_owned()).collect()
    }

    pub async fn obtain(&self, run_dir: &RunDir, deadline: Duration) -> Result<Program, Breakdown> {
        Ok(match self {
            Self::Pinned(_) if !cfg!(target_os = "linux") => {
                return Err(Breakdown::Unavailable("the pinned binaries are for Linux".into()));
            }
            Self::Pinned(version) => Program::Binary(fetch::binary(*version, run_dir).await?),
            Self::Binary(path) => Program::Binary(process::check(path, deadline).await?),
            Self::OfficialImage(version) => {
                Program::Image(container::pull(format!("envoyproxy/envoy:v{version}")).await?)
            }
            Self::LocalImage(version) => Program::Image(image::build_local(*version, run_dir, None).await?),
            Self::Image(image) => Program::Image(container::pull(image.clone()).await?),
        })
    }
}
