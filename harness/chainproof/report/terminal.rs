//! Run results for a terminal. The colours are stripped where the output is not one.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Display, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use chainproof_observe::Observation;
use chainproof_observe::instrument::StandIn;
use chainproof_resources::finding::{Finding, Severity};
use chainproof_resources::names::short;
use chainproof_scenario::{Failure, RunResult, Verdict};
use chainproof_text::{plural, printable, printable_lines};
use itertools::join;

use super::diagnostics::{self, Diagnostic};

pub(super) const BOLD: Style = Style::new().bold();
pub(super) const DIM: Style = Style::new().dimmed();

pub(super) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", printable(&text.to_string()))
}

fn verdict_style(verdict: Verdict) -> Style {
    let colour = match verdict {
        Verdict::Skip | Verdict::KnownFailure => AnsiColor::Yellow,
        Verdict::Pass => AnsiColor::Green,
        Verdict::Fail => AnsiColor::Red,
        Verdict::Error => AnsiColor::Magenta,
    };
    colour.on_default().bold()
}

fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n").collect()
}

/// With `shows_traces`, also what each request met.
pub fn result(result: &RunResult, shows_traces: bool) -> String {
    result_with(result, shows_traces, &Vec::from_iter(&result.caveats))
}

pub(super) fn result_with(result: &RunResult, shows_traces: bool, findings: &[&Finding]) -> String {
    let on = match (result.dialect, result.same_as) {
        ("", _) => String::new(),
        (dialect, None) => format!("  {dialect}, Envoy {}", result.envoy),
        (dialect, Some(other)) => format!("  {dialect}, Envoy {}, the same config as {other}", result.envoy),
    };
    let mut out = format!(
        "{} {}{}\n",
        paint(verdict_style(result.outcome), result.outcome.word().to_uppercase()),
        printable(&result.scenario),
        paint(DIM, on)
    );
    if shows_traces && result.same_as.is_none() {
        for request in &result.requests {
            out += &indent(&observation(&request.name, &request.observation));
        }
        out += &indent(&stand_ins(&result.stand_ins));
        out.extend(result.notes.iter().map(|note| indent(&paint(DIM, note))));
    }
    match (&result.error, &result.detail) {
        (Some(error), _) => out += &indent(&diagnostics::error(error)),
        (_, Some(reason)) if result.outcome < Verdict::Pass => out += &indent(&printable(reason)),
        _ => out.extend(result.failures.iter().map(|failed| indent(&failure(failed)))),
    }
    if result.same_as.is_none() {
        let note =
            |part| indent(&format!("{} {}", paint(verdict_style(Verdict::Skip), "caveat:"), printable_lines(part)));
        out.extend(result.left_out.iter().map(String::as_str).map(note));
    }
    out += &indent(&diagnostics::findings(findings.iter().copied()));
    if result.outcome > Verdict::Pass && !result.rerun.is_empty() {
        out += &format!("  rerun: {}\n\n", printable(&result.rerun));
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
    // A connection manager alone says nothing that the HTTP list does not.
    let [mut network, http] = seen.labels();
    network.retain(|_| seen.network.len() > 1 || http.is_empty());
    for (label, names) in [("network", &network), ("request", &http), ("response", &seen.response)] {
        out.extend((!names.is_empty()).then(|| {
            format!(
                "  {} {}\n",
                paint(DIM, format!("{label:8}")),
                printable(&join(names.iter().map(|name| short(name)), " > "))
            )
        }));
    }
    out.extend(seen.code_errors.iter().map(|error| {
        format!("  {} {}\n", paint(verdict_style(Verdict::Fail), "error   "), printable(&error.to_string()))
    }));
    out
}

fn stand_ins(stand_ins: &[StandIn]) -> String {
    let mut each: Vec<_> =
        stand_ins.iter().map(|stand_in| format!("{} ({})", short(&stand_in.name), stand_in.runs_as)).collect();
    let mut seen = BTreeSet::new();
    each.retain(|shown| seen.insert(shown.clone()));
    if stand_ins.is_empty() { String::new() } else { paint(DIM, format!("stand-ins: {}", join(each, ", "))) }
}

pub(super) fn failure(failure: &Failure) -> String {
    let (at, focus) = (failure.at.as_ref().map(|at| (at, at.line_text())), failure.culprit.as_deref().map(short));
    let mut out =
        Diagnostic { severity: Severity::Error, code: None, message: &failure.message, at, focus, help: None }.render();
    if let Some([expected, observed]) = &failure.orders {
        let cell = |names: &[String], row: usize| names.get(row).map_or(String::new(), |name| printable(short(name)));
        let width =
            (0..expected.len()).map(|row| cell(expected, row).chars().count()).fold("expected".len(), usize::max);
        let _ = writeln!(out, "  {}", paint(BOLD, format!("{:width$}    observed", "expected")));
        for row in 0..expected.len().max(observed.len()) {
            let mark = if observed.get(row) == failure.culprit.as_ref() {
                paint(verdict_style(Verdict::Fail), "  <- out of place")
            } else {
                String::new()
            };
            let _ = writeln!(out, "  {:width$}    {}{mark}", cell(expected, row), cell(observed, row));
        }
    }
    out + &failure.note.as_deref().map(|note| indent(&printable_lines(note))).unwrap_or_default()
}

/// The worst verdict of each group of results, by Envoy version.
pub(super) fn grid<'a>(
    results: &'a [RunResult],
    group: impl Fn(&'a RunResult) -> String,
) -> (Vec<&'a str>, BTreeMap<String, Vec<Vec<&'a RunResult>>>) {
    let runs = || results.iter().filter(|result| !result.envoy.is_empty());
    let versions = Vec::from_iter(runs().map(|result| result.envoy.as_str()).collect::<BTreeSet<_>>());
    let mut rows = BTreeMap::new();
    for result in runs() {
        let column = versions.partition_point(|version| *version < result.envoy.as_str());
        rows.entry(group(result)).or_insert_with(|| vec![Vec::new(); versions.len()])[column].push(result);
    }
    (versions, rows)
}

/// A row for each scenario, or in a large suite for each folder.
fn version_grid(results: &[RunResult]) -> String {
    let is_large = results.iter().map(|result| &result.scenario).collect::<BTreeSet<_>>().len() > 30;
    let row = |result: &RunResult| {
        result.scenario.rsplit_once('/').filter(|_| is_large).map_or(&*result.scenario, |(folder, _)| folder).to_owned()
    };
    let (versions, rows) = grid(results, row);
    // Dialects that each ran on their own Envoy make no matrix.
    let (_, runs) = grid(results, |result| format!("{} {}", result.scenario, result.dialect));
    if runs.values().all(|cells| cells.iter().filter(|cell| !cell.is_empty()).count() < 2) {
        return String::new();
    }
    let width = rows.keys().map(|name| name.chars().count()).max().unwrap_or(0);
    let mut out = format!(
        "\n{:width$}{}\n",
        "",
        join(versions.iter().map(|version| paint(BOLD, format!("  {version:>16}"))), "")
    );
    for (name, cells) in rows {
        let cell = |runs: &Vec<&RunResult>| {
            let count = |verdict| runs.iter().filter(|run| run.outcome == verdict).count();
            let shown = [Verdict::Error, Verdict::Fail, Verdict::Skip, Verdict::KnownFailure]
                .into_iter()
                .find(|&verdict| count(verdict) > 0)
                .unwrap_or(Verdict::Pass);
            paint(verdict_style(shown), format!("  {:>16}", format!("{} {}", count(shown), shown.word())))
        };
        let _ = writeln!(out, "{:width$}{}", printable(&name), join(cells.iter().map(cell), ""));
    }
    out
}

pub fn summary(results: &[RunResult], took: Option<Duration>) -> String {
    let count = |verdict| results.iter().filter(|result| result.outcome == verdict).count();
    let worst = results.iter().map(|result| result.outcome).fold(Verdict::Pass, Verdict::max);
    let mut parts = vec![format!("{} passed", count(Verdict::Pass)), format!("{} failed", count(Verdict::Fail))];
    parts.extend((count(Verdict::Error) > 0).then(|| plural(count(Verdict::Error), "error")));
    parts.extend((count(Verdict::Skip) > 0).then(|| format!("{} skipped", count(Verdict::Skip))));
    parts.extend((count(Verdict::KnownFailure) > 0).then(|| plural(count(Verdict::KnownFailure), "known failure")));
    let took = took.map(|took| format!(" in {:.1}s", took.as_secs_f64())).unwrap_or_default();
    let with_caveats = results.iter().filter(|result| result.has_caveats()).count();
    let has_run =
        |result: &RunResult| !result.dialect.is_empty() && !matches!(result.outcome, Verdict::Skip | Verdict::Error);
    let warning = match with_caveats {
        _ if !results.iter().any(has_run) => "Nothing ran, so nothing was checked.\n".to_owned(),
        0 => String::new(),
        count => format!("The caveats above bear on {}.\n", plural(count, "run")),
    };
    let style = verdict_style(if worst == Verdict::Pass && count(Verdict::Pass) == 0 { Verdict::Skip } else { worst });
    format!("{}\n{warning}{}{took}\n", version_grid(results), paint(style, parts.join(", ")))
}
