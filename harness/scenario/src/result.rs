//! What came of running a scenario. Every report is made from this.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chainproof_envoy::Runtime;
use chainproof_mesh::Role;
use chainproof_observe::error::Error;
use chainproof_observe::instrument::{Adapted, StandIn};
use chainproof_observe::webhook::Counts;
use chainproof_observe::{Observation, Outcome};
use chainproof_planner::config::{Chain, Config};
use chainproof_resources::finding::{self, Code, Finding, Severity};
use chainproof_source::Location;
use itertools::join;
use serde::Serialize;
use serde::ser::SerializeMap;

use crate::Stage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Skip,
    /// It failed, as its `known_failure` says that it does.
    KnownFailure,
    Pass,
    Fail,
    Error,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        ["skip", "known-failure", "pass", "fail", "error"][self as usize]
    }
}

#[derive(Clone, Serialize)]
pub struct RunResult {
    pub scenario: String,
    pub dialect: &'static str,
    pub envoy: String,
    pub runtime: Runtime,
    pub outcome: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    pub findings: Vec<Finding>,
    /// The findings that say where the config that ran is not what the files describe.
    pub caveats: Vec<Finding>,
    /// What a real proxy would need besides, and the parts of the config that Envoy was not shown.
    pub left_out: Vec<String>,
    pub stand_ins: Vec<StandIn>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub adapted: Vec<Adapted>,
    pub requests: Vec<RequestResult>,
    /// What was filled in or bypassed, and what Envoy said of a config that it did not serve.
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Counts>,
    /// The dialect whose run stands for this one, since it is served the same config.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_as: Option<&'static str>,
    /// The file that holds its trace, or should. Only set when all expectations hold.
    #[serde(serialize_with = "path_as_text")]
    pub golden: Option<PathBuf>,
    /// Whether it would have had a golden, if there were a place for one.
    #[serde(skip)]
    pub has_no_golden_folder: bool,
    /// The errors and warnings that the scenario does not expect, apart from the caveats.
    #[serde(skip)]
    pub warnings: Vec<Finding>,
    /// What Envoy made of the last config that it was given.
    #[serde(skip)]
    pub last_outcome: Option<Outcome>,
    #[serde(skip)]
    pub description: String,
    #[serde(skip)]
    pub failures: Vec<Failure>,
    #[serde(skip)]
    pub error: Option<Arc<Error>>,
    /// The text for its golden. Kept only where the caller compares.
    #[serde(skip)]
    pub trace: Option<String>,
    #[serde(skip)]
    pub rerun: String,
    #[serde(skip)]
    pub duration: Duration,
}

fn path_as_text<S: serde::Serializer>(path: &Option<PathBuf>, output: S) -> Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.to_string_lossy()).serialize(output)
}

/// What a scenario says about its own input, and need not be told.
pub(crate) struct Expected {
    codes: Vec<Code>,
    is_rejected: bool,
}

impl Expected {
    pub fn of(stages: &[Stage]) -> Self {
        let lists = stages.iter().filter_map(|stage| stage.wants.findings.as_ref());
        Self {
            codes: lists.flat_map(|(codes, _)| codes).copied().collect(),
            is_rejected: stages.iter().any(|stage| stage.wants.rejected.is_some()),
        }
    }

    fn is_caveat(&self, finding: &Finding) -> bool {
        use Code::*;
        match finding.code {
            NotModelled => true,
            code if self.codes.contains(&code) => false,
            InvalidResource | UnknownType | UnknownField | ResourceIgnored | DuplicateResource | MergeAborts
            | WebhookFailed | StaleCache => true,
            _ => finding.severity == Severity::Error && !self.is_rejected,
        }
    }
}

#[derive(Clone)]
pub struct RequestResult {
    pub name: String,
    pub observation: Observation,
    /// The config that served it, if a report needs to say where each filter came from.
    pub chain: Option<(Arc<Config>, usize, usize)>,
}

/// A check that did not hold.
#[derive(Clone, Default)]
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
    pub(crate) fn new(at: &Location, message: String) -> Self {
        Self { at: Some(at.clone()), message, ..Self::default() }
    }
}

impl RunResult {
    pub(crate) fn new(scenario: String, dialect: &'static str, envoy: String, runtime: Runtime) -> Self {
        Self {
            scenario,
            dialect,
            envoy,
            runtime,
            outcome: Verdict::Pass,
            detail: None,
            findings: Vec::new(),
            stand_ins: Vec::new(),
            adapted: Vec::new(),
            requests: Vec::new(),
            notes: Vec::new(),
            webhook: None,
            description: String::new(),
            failures: Vec::new(),
            error: None,
            caveats: Vec::new(),
            left_out: Vec::new(),
            same_as: None,
            golden: None,
            has_no_golden_folder: false,
            warnings: Vec::new(),
            last_outcome: None,
            trace: None,
            rerun: String::new(),
            duration: Duration::ZERO,
        }
    }

    pub(crate) fn skip(&mut self, reason: String) {
        (self.outcome, self.detail) = (Verdict::Skip, Some(reason));
    }

    pub(crate) fn break_down(&mut self, error: Arc<Error>) {
        (self.outcome, self.detail, self.trace) = (Verdict::Error, Some(error.to_string()), None);
        self.error = Some(error);
    }

    pub(crate) fn leave_out(&mut self, parts: impl IntoIterator<Item = String>) {
        for part in parts {
            if !self.left_out.contains(&part) {
                self.left_out.push(part);
            }
        }
    }

    /// Whether it must not be shown as a bare verdict.
    pub fn has_caveats(&self) -> bool {
        !self.caveats.is_empty() || !self.left_out.is_empty()
    }

    /// Fails the run if any check has.
    pub(crate) fn conclude(&mut self) {
        let line = |failure: &Failure| match &failure.at {
            Some(at) => format!("{at}: {}", failure.message),
            None => failure.message.clone(),
        };
        if !self.failures.is_empty() {
            (self.outcome, self.detail) = (Verdict::Fail, Some(join(self.failures.iter().map(line), "\n")));
        }
    }

    /// Picks out the findings that bear on the result. Those of the planner do not, unless its config ran.
    pub(crate) fn weigh_findings(&mut self, expected: &Expected, is_planned: bool) {
        finding::tidy(&mut self.findings);
        for finding in &self.findings {
            if is_planned && expected.is_caveat(finding) {
                self.caveats.push(finding.clone());
            } else if finding.severity != Severity::Note && !expected.codes.contains(&finding.code) {
                self.warnings.push(finding.clone());
            }
        }
    }

    /// A long hunt for flakes cannot afford to keep them for the runs that pass.
    pub(crate) fn forget_details(&mut self) {
        (self.requests, self.findings, self.warnings, self.stand_ins) = Default::default();
    }

    /// Whether it was skipped, or rests on something that was left out.
    pub fn is_inexact(&self) -> bool {
        let has_gap = !self.left_out.is_empty() || self.caveats.iter().any(|finding| finding.code.leaves_out());
        has_gap || self.outcome == Verdict::Skip
    }

    pub fn exit_code(&self) -> u8 {
        self.error.as_deref().map_or((self.outcome == Verdict::Fail).into(), Error::exit_code)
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
        map.serialize_entry("route", &seen.route)?;
        map.serialize_entry("cluster", &seen.cluster)?;
        if let Some(split) = &seen.split {
            map.serialize_entry("split", split)?;
        }
        map.serialize_entry("answered_by", &seen.answered_by())?;
        map.serialize_entry("errors", &seen.code_errors)?;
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
