//! Which Envoy to run, as a user asks for it by flags or by the environment.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use chainproof_envoy::{Choice, Runtime, Version, pinned};
use itertools::join;

use crate::error::{Error, Result};
use crate::{Settings, UserCode};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);

/// What is left out has its default.
#[derive(Default)]
pub struct EnvoyOptions {
    /// Pinned versions, prefixes of them, or `all`. With none, each dialect runs on its own Envoy.
    pub versions: Vec<String>,
    pub binary: Option<PathBuf>,
    pub runtime: Option<Runtime>,
    pub image: Option<String>,
    pub timeout: Option<Duration>,
    pub user_code: Option<UserCode>,
}

pub fn parse_seconds(written: &str) -> Result<Duration, String> {
    let seconds = written.trim_end_matches('s').parse().ok().filter(|seconds| (0.001..=86400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "write a number of seconds, up to 86400".to_owned())
}

fn parse_word<T: FromStr>(word: &str) -> Result<T, String> {
    word.parse().map_err(|_| format!("invalid variant: {word}"))
}

/// A variable that is set but empty counts as unset.
fn variable<T>(name: &str, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>> {
    let written = std::env::var_os(name).filter(|written| !written.is_empty());
    let parsed = written.map(|written| parse(&written.to_string_lossy())).transpose();
    parsed.map_err(|cause| Error::usage(format!("{name} is invalid: {cause}")))
}

impl EnvoyOptions {
    pub fn from_environment() -> Result<Self> {
        let list = |written: &str| Ok(written.split(',').map(str::to_owned).collect());
        Ok(Self {
            versions: variable("CHAINPROOF_ENVOY_VERSION", list)?.unwrap_or_default(),
            binary: variable("CHAINPROOF_ENVOY", |path| Ok(path.into()))?,
            runtime: variable("CHAINPROOF_RUNTIME", parse_word)?,
            image: variable("CHAINPROOF_IMAGE", |image| Ok(image.to_owned()))?,
            timeout: variable("CHAINPROOF_TIMEOUT", parse_seconds)?,
            user_code: variable("CHAINPROOF_USER_CODE", parse_word)?,
        })
    }

    /// Those that are asked for. With `takes_any`, a version need not be pinned.
    pub fn versions(&self, takes_any: bool) -> Result<Vec<Version>> {
        let mut versions = Vec::new();
        for written in self.versions.iter().filter(|written| !written.is_empty()) {
            let prefix = format!("{}.", written.trim_start_matches('v'));
            let is_named = |pin: &Version| written == "all" || format!("{pin}.").starts_with(&prefix);
            let found: Vec<_> = pinned().into_iter().filter(is_named).collect();
            if found.is_empty() {
                let choices = join(pinned(), ", ");
                let cause =
                    format!("Envoy {written} is not pinned. Choose from {choices} and all, or pass --envoy PATH");
                match written.parse() {
                    Ok(version) if takes_any => versions.push(version),
                    _ => return Err(Error::usage(cause)),
                }
            }
            versions.extend(found);
        }
        versions.sort();
        versions.dedup();
        Ok(versions)
    }

    pub fn settings(&self, jobs: Option<NonZeroUsize>, isolate: bool) -> Result<Settings> {
        let implied = match (&self.binary, &self.image) {
            (Some(_), _) => Runtime::Process,
            (None, Some(_)) => Runtime::Container,
            (None, None) => Runtime::default(),
        };
        let mut picks_own_envoy = false;
        let mut each = |choice: fn(Version) -> Choice, takes_any| {
            let asked = self.versions(takes_any)?;
            picks_own_envoy = asked.is_empty();
            let versions = if picks_own_envoy { pinned() } else { asked };
            Ok::<_, Error>(versions.into_iter().map(choice).collect())
        };
        let envoys = match (self.runtime.unwrap_or(implied), &self.binary, self.image.as_deref()) {
            (Runtime::Process, Some(path), _) => vec![Choice::Binary(path.clone())],
            (Runtime::Process, None, _) => each(Choice::Pinned, false)?,
            (Runtime::Container, Some(_), _) => {
                return Err(Error::usage("--envoy names a binary, which needs --runtime process"));
            }
            (Runtime::Container, _, None | Some("")) => each(Choice::OfficialImage, true)?,
            (Runtime::Container, _, Some("local")) => each(Choice::LocalImage, false)?,
            (Runtime::Container, _, Some(image)) => vec![Choice::Image(image.to_owned())],
        };
        // The harness's one thread keeps about four Envoys busy.
        let usual = || std::thread::available_parallelism().map_or(1, usize::from).min(4);
        let jobs = jobs.map_or_else(usual, usize::from).min(256);
        let deadline = self.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let user_code = self.user_code.unwrap_or_default();
        Ok(Settings { envoys, picks_own_envoy, jobs, isolate, deadline, user_code })
    }
}
