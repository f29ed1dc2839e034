//! The result of one run.

use std::fmt::Write;

use chainproof_observe::Observation;
use chainproof_observe::instrument::StandIn;
use chainproof_resources::finding::{Finding, Severity};
use chainproof_resources::names::short;
use chainproof_scenario::{Failure, Orders, PathResult, RequestResult, RunResult, Verdict};
use chainproof_text::{printable, printable_lines};
use itertools::{Itertools, join};

use super::diagnostics::{self, Diagnostic};
use super::style::{BOLD, DIM, indent, paint, verdict_style};
use crate::report::words::run::{hop_title, path_ending, path_title};

pub fn result_in_brief(result: &RunResult) -> String {
    heading(result) + &problems(result, &Vec::from_iter(&result.caveats))
}

/// Also what each request met.
pub fn result_in_full(result: &RunResult) -> String {
    heading(result) + &traces(result) + &problems(result, &Vec::from_iter(&result.caveats))
}

pub(super) fn heading(result: &RunResult) -> String {
    let on = match (result.dialect, result.same_as) {
        ("", _) => String::new(),
        (dialect, None) => format!("  {dialect}, Envoy {}", result.envoy),
        (dialect, Some(other)) => format!("  {dialect}, Envoy {}, the same config as {other}", result.envoy),
    };
    let verdict = paint(verdict_style(result.outcome), result.outcome.word().to_uppercase());
    let newer_envoy = result.newer_envoy.as_ref().filter(|_| result.same_as.is_none());
    let newer_envoy = newer_envoy.map(|newer| indent(&paint(DIM, newer.to_string()))).unwrap_or_default();
    format!("{verdict} {}{}\n{newer_envoy}", printable(&result.scenario), paint(DIM, on))
}

/// Nothing for a run that repeats another.
pub(super) fn traces(result: &RunResult) -> String {
    let mut out = String::new();
    if result.same_as.is_none() {
        for request in &result.requests {
            out += &indent(&match &request.path {
                Some(way) => path(request, way),
                None => observation(&request.name, &request.observation),
            });
        }
        out += &indent(&stand_ins(&result.stand_ins));
        out.extend(result.notes.iter().map(|note| indent(&paint(DIM, note))));
    }
    out
}

/// Why it did not pass, what it left out, these findings, and how to run it again.
pub(super) fn problems(result: &RunResult, findings: &[&Finding]) -> String {
    let mut out = match (&result.error, &result.detail, result.outcome) {
        (Some(error), ..) => indent(&diagnostics::error(error)),
        (None, Some(reason), Verdict::Skip | Verdict::KnownFailure) => indent(&printable(reason)),
        _ => result.failures.iter().map(|failed| indent(&failure(failed))).collect(),
    };
    out += &indent(&result.hints.iter().map(diagnostics::hint).collect::<String>());
    if result.same_as.is_none() {
        for part in &result.left_out {
            out += &indent(&format!("{} {}", paint(verdict_style(Verdict::Skip), "caveat:"), printable_lines(part)));
        }
    }
    let unsaid = findings.iter().copied().filter(|finding| !result.has_hint(&finding.at, &finding.message));
    out += &indent(&diagnostics::findings(unsaid));
    if result.outcome.is_bad() && !result.rerun.is_empty() {
        out += &format!("  rerun: {}\n\n", printable(&result.rerun));
    }
    out
}

fn path(request: &RequestResult, way: &PathResult) -> String {
    let mut out = format!("{}: {}\n", paint(BOLD, path_title(request, way)), printable(&path_ending(request, way)));
    for hop in &way.hops {
        out += &indent(&match &hop.observation {
            Some(seen) => observation(&hop_title(hop), seen),
            None => paint(BOLD, hop_title(hop)),
        });
    }
    out
}

pub(super) fn observation(name: &str, seen: &Observation) -> String {
    let reply = match seen.status {
        Some(status) => match &seen.late_answerer {
            Some(name) => format!("{status} by {}", printable(short(name))),
            None => status.to_string(),
        },
        None if seen.is_unsent => "not sent, since a connection manager with no HTTP filter never answers".to_owned(),
        None if seen.is_closed => "closed".to_owned(),
        None => "answered".to_owned(),
    };
    let mut out = format!("{}: {reply}\n", paint(BOLD, name));
    for earlier in &seen.replayed {
        out += &format!("  {} {}\n", paint(DIM, "replayed"), printable(&earlier.to_string()));
    }
    // A connection manager alone says nothing that the HTTP list does not.
    let [mut network, http] = seen.labels();
    if seen.network.len() <= 1 && !http.is_empty() {
        network.clear();
    }
    for (label, names) in [("network", &network), ("request", &http), ("response", &seen.response)] {
        if !names.is_empty() {
            let path = join(names.iter().map(|name| short(name)), " > ");
            out += &format!("  {} {}\n", paint(DIM, format!("{label:8}")), printable(&path));
        }
    }
    for error in &seen.code_errors {
        out += &format!("  {} {}\n", paint(verdict_style(Verdict::Fail), "error   "), printable(&error.to_string()));
    }
    out
}

fn stand_ins(stand_ins: &[StandIn]) -> String {
    if stand_ins.is_empty() {
        return String::new();
    }
    let each = stand_ins.iter().map(|stand_in| format!("{} ({})", short(&stand_in.name), stand_in.runs_as));
    paint(DIM, format!("stand-ins: {}", each.unique().join(", ")))
}

fn failure(failure: &Failure) -> String {
    let diagnostic = Diagnostic {
        severity: Severity::Error,
        code: None,
        message: &failure.message,
        at: failure.at.as_ref(),
        line: failure.at.as_ref().and_then(|at| at.line_text()),
        focus: failure.culprit.as_deref().map(short),
        help: None,
    };
    let mut out = diagnostic.render();
    if let Some(orders) = &failure.orders {
        out += &side_by_side(orders, failure.culprit.as_ref());
    }
    if let Some(note) = &failure.note {
        out += &indent(&printable_lines(note));
    }
    out
}

fn side_by_side(Orders { expected, observed }: &Orders, culprit: Option<&String>) -> String {
    let cell = |names: &[String], row: usize| names.get(row).map_or(String::new(), |name| printable(short(name)));
    let width = (0..expected.len()).map(|row| cell(expected, row).chars().count()).fold("expected".len(), usize::max);
    let mut out = format!("  {}\n", paint(BOLD, format!("{:width$}    observed", "expected")));
    for row in 0..expected.len().max(observed.len()) {
        let mark = if observed.get(row) == culprit {
            paint(verdict_style(Verdict::Fail), "  <- out of place")
        } else {
            String::new()
        };
        let _ = writeln!(out, "  {:width$}    {}{mark}", cell(expected, row), cell(observed, row));
    }
    out
}
