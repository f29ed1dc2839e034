//! Moves a run to a newer Envoy, if its own turns out to lack something that it needs.
//!
//! Only the served config and the requests show what a run needs. So each starts on its own Envoy, ends with [`TooOld`]
//! at the first thing which that one cannot do, and is then made again from the start.

use std::collections::BTreeSet;
use std::fmt;

use chainproof_envoy::{Version, pinned};
use chainproof_resources::names::short;
use itertools::join;
use serde::Serialize;

use super::Settings;
use crate::error::{Error, Result};

/// From this release on, Envoy's module ABI is stable, and has the calls that the harness's own modules make. It is also
/// the first pin after the one that mishandles HTTP authorizers.
const FIRST_CAPABLE: Version = Version(1, 38, 0);

/// Something that not every pinned Envoy can do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "need", content = "filter", rename_all = "kebab-case")]
pub enum Need {
    GolangFilter(String),
    /// That of the plugin which sets it.
    BufferLimit(String),
    ModelFallback,
    HttpAuthorizer,
}

/// The Envoy at hand cannot do all that a run needs.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("it needs Envoy {} or later, for {}", self.least(), join(needs, " and "))]
pub struct TooOld {
    pub envoy: Version,
    pub needs: BTreeSet<Need>,
}

/// What reports say of a run that was moved.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NewerEnvoy {
    pub envoy: Version,
    pub in_place_of: Version,
    pub needs: BTreeSet<Need>,
}

impl Need {
    /// The oldest Envoy that meets it.
    pub fn least(&self) -> Version {
        FIRST_CAPABLE
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::GolangFilter(name) => write!(f, "the Golang filter {}", short(name)),
            Self::BufferLimit(name) => write!(f, "the buffer limit that {} sets", short(name)),
            Self::ModelFallback => f.write_str("the model fallback"),
            Self::HttpAuthorizer => f.write_str("the whole answer of an HTTP authorizer"),
        }
    }
}

impl TooOld {
    fn least(&self) -> Version {
        self.needs.iter().map(Need::least).max().unwrap_or_default()
    }

    /// The nearest pinned Envoy that meets the needs.
    fn way_out(&self) -> Option<NewerEnvoy> {
        let envoy = pinned().into_iter().find(|pin| *pin >= self.least())?;
        Some(NewerEnvoy { envoy, in_place_of: self.envoy, needs: self.needs.clone() })
    }
}

impl fmt::Display for NewerEnvoy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { envoy, in_place_of, needs } = self;
        write!(f, "Envoy {envoy} ran in place of {in_place_of}, which is too old for {}", join(needs, " and "))
    }
}

impl Settings {
    /// Makes a run, and makes it again if its Envoy is too old and the user did not choose that one.
    ///
    /// `run` gets the least version that will do, for [`OwnEnvoy::at_least`](super::OwnEnvoy::at_least).
    pub async fn on_capable_envoy<T>(
        &self,
        mut run: impl AsyncFnMut(Option<Version>) -> Result<T>,
    ) -> (Result<T>, Option<NewerEnvoy>) {
        let first = run(None).await;
        if let Err(Error::TooOld(too_old)) = &first
            && self.picks_own_envoy
            && let Some(newer) = too_old.way_out()
        {
            return (run(Some(newer.envoy)).await, Some(newer));
        }
        (first, None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::EnvoyOptions;

    /// A run that needs a fallback if `has_need`, and gives the version that it ran on.
    async fn run(versions: &[&str], has_need: bool) -> (Result<String, String>, Option<String>) {
        let versions = versions.iter().map(|&version| version.to_owned()).collect();
        let settings = EnvoyOptions { versions, ..EnvoyOptions::default() }.settings(None, false).unwrap();
        let run = async |least: Option<Version>| {
            let envoy = least.unwrap_or(Version(1, 36, 4));
            if has_need && envoy < Need::ModelFallback.least() {
                return Err(TooOld { envoy, needs: [Need::ModelFallback].into() }.into());
            }
            Ok(envoy.to_string())
        };
        let (ran, newer) = settings.on_capable_envoy(run).await;
        (ran.map_err(|error| error.to_string()), newer.map(|newer| newer.to_string()))
    }

    #[tokio::test]
    async fn only_a_run_with_a_need_moves_and_only_if_its_envoy_was_not_chosen() {
        assert_eq!(run(&[], false).await, (Ok("1.36.4".into()), None));
        let moved = "Envoy 1.38.2 ran in place of 1.36.4, which is too old for the model fallback";
        assert_eq!(run(&[], true).await, (Ok("1.38.2".into()), Some(moved.into())));
        let refused = "it needs Envoy 1.38.0 or later, for the model fallback";
        assert_eq!(run(&["1.36"], true).await, (Err(refused.into()), None));
    }
}
