//! What came of running a scenario. Every report is made from this.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use chainproof_analysis::Hint;
use chainproof_envoy::Runtime;
use chainproof_observe::error::Error;
use chainproof_observe::instrument::{Adapted, StandIn};
use chainproof_observe::webhook::Counts;
use chainproof_observe::{Deployment, NewerEnvoy, Observation, Outcome};
use chainproof_planner::config::Chain;
use chainproof_resources::finding::{self, Code, Finding, Severity};
use chainproof_source::Location;
use itertools::join;
use serde::Serialize;

use crate::path_result::{PathResult, ServingChain};
use crate::stage::Stage;

/// Of several verdicts, the greatest stands for all.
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
        match self {
            Self::Skip => "skip",
            Self::KnownFailure => "known-failure",
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Error => "error",
        }
    }

    /// Whether it keeps the suite from passing.
    pub fn is_bad(self) -> bool {
        matches!(self, Self::Fail | Self::Error)
    }
}

#[derive(Clone, Serialize)]
pub struct RunResult {
    pub scenario: String,
    pub dialect: &'static str,
    pub envoy: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newer_envoy: Option<NewerEnvoy>,
    pub runtime: Runtime,
    pub outcome: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The likely causes of its failures, and the faults in the scenario that fail nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<Hint>,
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
    /// Of what was filled in, the parts that its outcome rests on.
    #[serde(skip)]
    pub assumed: Vec<String>,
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
pub(crate) struct ExpectedFindings {
    codes: Vec<Code>,
    is_rejected: bool,
}

impl ExpectedFindings {
    pub fn of(stages: &[Stage]) -> Self {
        let lists = stages.iter().filter_map(|stage| stage.expected.findings.as_ref());
        Self {
            codes: lists.flat_map(|codes| &codes.value).copied().collect(),
            is_rejected: stages.iter().any(|stage| stage.expected.rejected.is_some()),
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

#[derive(Clone, Serialize)]
pub struct RequestResult {
    pub name: String,
    #[serde(flatten)]
    pub observation: Observation,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) answered_by: Option<String>,
    /// Kept only if a report needs to say where each filter came from.
    #[serde(skip)]
    pub(crate) served_by: Option<ServingChain>,
    /// For a request with a `url`. `observation` then has no filters, since each hop has its own.
    #[serde(flatten)]
    pub path: Option<PathResult>,
}

#[derive(Clone)]
pub struct Orders {
    pub expected: Vec<String>,
    pub observed: Vec<String>,
}

/// A check that did not hold.
#[derive(Clone, Default)]
pub struct Failure {
    pub at: Option<Location>,
    pub message: String,
    pub orders: Option<Orders>,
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
            newer_envoy: None,
            runtime,
            outcome: Verdict::Pass,
            detail: None,
            hints: Vec::new(),
            findings: Vec::new(),
            stand_ins: Vec::new(),
            adapted: Vec::new(),
            requests: Vec::new(),
            notes: Vec::new(),
            assumed: Vec::new(),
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
        self.outcome = Verdict::Skip;
        self.detail = Some(reason);
    }

    pub(crate) fn break_down(&mut self, error: Arc<Error>) {
        self.outcome = Verdict::Error;
        self.detail = Some(error.to_string());
        self.trace = None;
        self.error = Some(error);
    }

    pub(crate) fn leave_out(&mut self, parts: impl IntoIterator<Item = String>) {
        for part in parts {
            push_once(&mut self.left_out, part);
        }
    }

    pub(crate) fn hint(&mut self, hints: impl IntoIterator<Item = Hint>) {
        for hint in hints {
            if !self.has_hint(&hint.at, &hint.message) {
                self.hints.push(hint);
            }
        }
    }

    pub fn has_hint(&self, at: &Location, message: &str) -> bool {
        self.hints.iter().any(|hint| hint.says(at, message))
    }

    pub(crate) fn add_trace(&mut self, part: &str) {
        self.trace.get_or_insert_default().push_str(part);
    }

    pub(crate) fn note(&mut self, note: String) {
        push_once(&mut self.notes, note);
    }

    pub(crate) fn note_filled(&mut self, what: &impl std::fmt::Display) {
        self.note(format!("filled in: {what}"));
    }

    pub(crate) fn rest_on(&mut self, assumptions: impl IntoIterator<Item = impl ToString>) {
        for assumption in assumptions {
            push_once(&mut self.assumed, assumption.to_string());
        }
    }

    /// Records how the config that ran differs from the one that was planned.
    pub(crate) fn record(&mut self, deployment: Deployment) {
        let outcome = &deployment.outcome;
        self.leave_out(deployment.caveats.iter().map(ToString::to_string));
        if let Some(detail) = outcome.detail() {
            self.note(format!("{}: {detail}", outcome.word()));
        }
        self.record_filters(&deployment);
        self.last_outcome = Some(deployment.outcome);
    }

    /// Records the filters that did not run as they are.
    pub(crate) fn record_filters(&mut self, deployment: &Deployment) {
        let mut stand_ins = deployment.stand_ins.clone();
        stand_ins.retain(|stand_in| !self.stand_ins.contains(stand_in));
        self.stand_ins.extend(stand_ins);
        for adapted in &deployment.adapted {
            self.note(adapted.to_string());
            push_once(&mut self.adapted, adapted.clone());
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
            self.outcome = Verdict::Fail;
            self.detail = Some(join(self.failures.iter().map(line), "\n"));
        }
    }

    /// Picks out the findings that bear on the result. Those of the planner do not, unless its config ran.
    pub(crate) fn weigh_findings(&mut self, expected: &ExpectedFindings, is_planned: bool) {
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
        self.requests = Vec::new();
        self.findings = Vec::new();
        self.warnings = Vec::new();
        self.stand_ins = Vec::new();
    }

    /// Whether it was skipped, or rests on something that was left out.
    pub fn is_inexact(&self) -> bool {
        let has_gap = !self.left_out.is_empty() || self.caveats.iter().any(|finding| finding.code.leaves_out());
        has_gap || self.outcome == Verdict::Skip
    }

    pub fn exit_code(&self) -> u8 {
        match &self.error {
            Some(error) => error.exit_code(),
            None => u8::from(self.outcome == Verdict::Fail),
        }
    }
}

impl RequestResult {
    pub fn chain(&self) -> Option<&Chain> {
        self.served_by.as_ref().map(ServingChain::get)
    }
}

fn push_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}
