//! What `explain --observe` saw.

use chainproof_observe::instrument::StandIn;
use chainproof_observe::{self as observe, Adapted, Caveat, Observation, RbacAction, Request};
use chainproof_resources::names::short;
use chainproof_text::{printable, printable_lines};
use serde::Serialize;

use super::terminal::{BOLD, DIM, observation, paint};

#[derive(Serialize)]
pub struct Observed {
    pub envoy: String,
    pub outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bypassed: Option<&'static str>,
    pub stand_ins: Vec<StandIn>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub adapted: Vec<Adapted>,
    pub caveats: Vec<Caveat>,
    #[serde(skip)]
    pub request: String,
    #[serde(flatten)]
    pub seen: Observation,
    #[serde(skip_serializing_if = "Option::is_none")]
    answered_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rbac_action: Option<RbacAction>,
    /// The identity that was asked for, if Envoy saw none.
    #[serde(skip_serializing_if = "Option::is_none")]
    unseen_identity: Option<String>,
}

impl Observed {
    pub fn new(run: observe::Observed, request: &Request, bypassed: Option<&'static str>) -> Self {
        let (seen, from) = (run.observations.into_iter().next().unwrap_or_default(), &request.connection.from);
        let is_unseen = from.has_identity() && seen.status.is_some() && seen.principal.is_empty();
        Self {
            envoy: run.envoy.to_string(),
            outcome: run.deployment.outcome.word(),
            detail: run.deployment.outcome.detail(),
            bypassed,
            stand_ins: run.deployment.stand_ins,
            adapted: run.deployment.adapted,
            caveats: run.deployment.caveats,
            request: format!("{} {}", request.method, request.path),
            answered_by: seen.answered_by().map(str::to_owned),
            rbac_action: seen.rbac_action(),
            unseen_identity: is_unseen.then(|| from.to_string()),
            seen,
        }
    }

    /// What became of the request, each with its label.
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let seen = &self.seen;
        let late = seen.late_answerer.as_deref().map(|name| short(name).to_owned());
        let last = late.or_else(|| seen.labels().concat().pop()).unwrap_or_default();
        let answer = match seen.details.as_str() {
            "via_upstream" => "by the upstream".to_owned(),
            "" if seen.is_closed && !last.is_empty() => format!("closed at {last}"),
            "" if seen.late_answerer.is_some() => format!("by {last}"),
            "" => String::new(),
            details => format!("by {last}: {details}"),
        };
        let client = match &self.unseen_identity {
            Some(identity) => format!("none: {identity} shows only by mTLS, which this connection does not use"),
            None => seen.principal.clone(),
        };
        let mut facts = vec![
            ("identity", client),
            ("route", seen.route.clone()),
            ("cluster", seen.cluster.clone()),
            ("split", seen.split.clone().unwrap_or_default()),
            ("answered", answer),
        ];
        facts.retain(|(_, fact)| !fact.is_empty());
        facts.extend(seen.code_logs.iter().map(|line| ("logged", line.clone())));
        facts
    }

    pub(super) fn text(&self) -> String {
        let mut out = format!("\n{}\n", paint(BOLD, format!("Observed on Envoy {}: {}", self.envoy, self.outcome)));
        match &self.detail {
            Some(detail) => out += &(printable_lines(detail) + "\n"),
            None => out += &observation(&self.request, &self.seen),
        }
        for (label, fact) in self.facts() {
            out += &format!("  {} {}\n", paint(DIM, format!("{label:8}")), printable(&fact));
        }
        let stand_in =
            |s: &StandIn| format!("stand-in: {} runs as a {}, because {}", short(&s.name), s.runs_as, s.reason);
        let mut notes: Vec<_> = self.stand_ins.iter().map(stand_in).collect();
        notes.extend((!notes.is_empty()).then(|| "all other filters are real".to_owned()));
        notes.extend(self.adapted.iter().map(|adapted| printable(&adapted.to_string())));
        notes.extend(self.bypassed.map(str::to_owned));
        out.extend(self.caveats.iter().map(|caveat| printable(&caveat.to_string()) + "\n"));
        out.extend(notes.into_iter().map(|note| paint(DIM, note) + "\n"));
        out
    }
}
