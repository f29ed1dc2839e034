//! What came of running a scenario. Every report is made from this.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chainproof_envoy::Runtime;
use chainproof_model::config::{Chain, Config, Role};
use chainproof_model::finding::Finding;
use chainproof_source::Location;
use serde::Serialize;
use serde::ser::SerializeMap;

use crate::error::Error;
use crate::instrument::StandIn;
use crate::observe::Observation;
use crate::webhook::Counts;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Skip,
    Pass,
    Fail,
    Error,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        ["skip", "pass", "fail", "error"][self as usize]
    }
}

#[derive(Serialize)]
pub struct RunResult {
    pub scenario: String,
    pub dialect: &'static str,
    pub envoy: String,
    pub runtime: Runtime,
    pub outcome: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    pub findings: Vec<Finding>,
    pub stand_ins: Vec<StandIn>,
    pub requests: Vec<RequestResult>,
    /// What was filled in or bypassed, and what Envoy said of a config that it did not serve.
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Counts>,
    #[serde(skip)]
    pub description: String,
    #[serde(skip)]
    pub failures: Vec<Failure>,
    #[serde(skip)]
    pub error: Option<Error>,
    /// Where its golden belongs, and the text that this run gives. Only set when all expectations hold.
    #[serde(skip)]
    pub golden: Option<(PathBuf, String)>,
    #[serde(skip)]
    pub rerun: String,
    #[serde(skip)]
    pub duration: Duration,
}

pub struct RequestResult {
    pub name: String,
    pub observation: Observation,
    /// The config that served it, if a report needs to say where each filter came from.
    pub chain: Option<(Arc<Config>, usize, usize)>,
}

/// A check that did not hold.
#[derive(Default)]
pub struct Failure {
    pub at: Option<Location>,
    pub message: String,
    /// The expected and the observed order.
    pub orders: Option<[Vec<String>; 2]>,
    /// The first filter out of place.
    pub culprit: Option<String>,
    /// The rule that put it there, or a golden's diff.
    pub note: Option<String>,
}

impl Failure {
    pub(super) fn new(at: &Location, message: String) -> Self {
        Self { at: Some(at.clone()), message, ..Self::default() }
    }
}

impl RunResult {
    pub(super) fn new(scenario: String, dialect: &'static str, envoy: String, runtime: Runtime) -> Self {
        Self {
            scenario,
            dialect,
            envoy,
            runtime,
            outcome: Verdict::Pass,
            detail: None,
            findings: Vec::new(),
            stand_ins: Vec::new(),
            requests: Vec::new(),
            notes: Vec::new(),
            webhook: None,
            description: String::new(),
            failures: Vec::new(),
            error: None,
            golden: None,
            rerun: String::new(),
            duration: Duration::ZERO,
        }
    }

    pub fn exit_code(&self) -> u8 {
        self.error.as_ref().map_or((self.outcome == Verdict::Fail).into(), Error::exit_code)
    }
}

impl RequestResult {
    pub fn chain(&self) -> Option<&Chain> {
        self.chain.as_ref().map(|(config, listener, chain)| &config.listeners[*listener].chains[*chain])
    }
}

impl Serialize for RequestResult {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        let (mut map, seen) = (output.serialize_map(None)?, &self.observation);
        map.serialize_entry("name", &self.name)?;
        map.serialize_entry("status", &seen.status)?;
        map.serialize_entry("closed", &seen.is_closed)?;
        map.serialize_entry("filter_chain", &seen.filter_chain)?;
        map.serialize_entry("network", &seen.network)?;
        map.serialize_entry("http", &seen.http)?;
        map.serialize_entry("response", &seen.response)?;
        map.end()
    }
}

/// The part of a real connection's path that the harness leaves out.
pub fn bypasses(role: Role) -> Option<&'static str> {
    match role {
        Role::Gateway => None,
        Role::SidecarInbound | Role::SidecarOutbound => {
            Some("traffic capture is bypassed: a PROXY header carries the original destination")
        }
        Role::Waypoint => {
            Some("HBONE is bypassed: the client connects to main_internal, and a PROXY header carries the destination")
        }
    }
}
