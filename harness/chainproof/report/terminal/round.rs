//! A whole round of runs.

use std::collections::HashSet;
use std::fmt::Write;
use std::time::Duration;

use chainproof_scenario::{GoldenChange, Round, RunResult, Verdict};
use chainproof_text::{plural, printable, printable_lines};
use itertools::{Itertools, join};

use super::run::{heading, problems, traces};
use super::style::{BOLD, paint, verdict_style};
use crate::report::words::run::{Grid, Printed, title};

/// How many files a remark names, since `run .` may meet thousands.
const LISTED_FILES: usize = 10;
/// With more scenarios than this, the version grid has a row for each folder.
const GRID_ROWS: usize = 30;

/// Each result that has something to say. With `shows_traces`, all have.
pub fn results<'a>(results: impl IntoIterator<Item = &'a RunResult>, shows_traces: bool) -> String {
    let mut printed = Printed::default();
    let mut printed_gaps = HashSet::new();
    let mut out = String::new();
    for result in results {
        let mut findings = printed.fresh(&result.caveats);
        if shows_traces || result.outcome.is_bad() {
            findings.extend(printed.fresh(&result.warnings));
        }
        let has_new_gap = !result.left_out.is_empty() && printed_gaps.insert((&result.scenario, &result.left_out));
        let has_moved = result.newer_envoy.is_some() && result.same_as.is_none();
        let has_news = !findings.is_empty() || !result.hints.is_empty() || has_new_gap || has_moved;
        if shows_traces || result.outcome != Verdict::Pass || has_news {
            out += &heading(result);
            if shows_traces {
                out += &traces(result);
            }
            out += &problems(result, &findings);
        }
    }
    out
}

/// What was done to files, and which files had no part.
pub fn remarks(round: &Round) -> String {
    let describe = |change: &GoldenChange| match change {
        GoldenChange::Written(path) => format!("Wrote {}", path.display()),
        GoldenChange::Merged(path) => format!("Deleted {}: the dialect before it has the same trace", path.display()),
        GoldenChange::Orphaned(path) => format!("Deleted {}: no scenario owns it", path.display()),
    };
    let mut lines: Vec<_> = round.golden_changes.iter().map(describe).collect();
    if !round.passed_over.is_empty() {
        let listed = join(round.passed_over.iter().take(LISTED_FILES).map(|path| path.display()), ", ");
        let more = round.passed_over.len().saturating_sub(LISTED_FILES);
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        lines.push(format!("Passed over, as no scenario and named by none: {listed}{more}"));
    }
    let without_golden = round.results.iter().filter(|result| result.has_no_golden_folder).count();
    if without_golden > 0 {
        lines.push(format!(
            "No golden was compared or written for {}. Keep scenarios below a folder named `scenarios`, or pass --golden DIR",
            plural(without_golden, "run")
        ));
    }
    lines.iter().map(|line| printable_lines(line) + "\n").collect()
}

/// Empty unless some run was made on more than one Envoy version.
fn version_grid(results: &[RunResult]) -> String {
    let runs = Grid::new(results, title);
    if runs.rows.values().all(|cells| cells.iter().filter(|cell| !cell.is_empty()).count() < 2) {
        return String::new();
    }
    let is_large = results.iter().map(|result| &result.scenario).unique().count() > GRID_ROWS;
    let Grid { versions, rows } = Grid::new(results, |result| match result.scenario.rsplit_once('/') {
        Some((folder, _)) if is_large => folder.to_owned(),
        _ => result.scenario.clone(),
    });
    let width = rows.keys().map(|name| name.chars().count()).max().unwrap_or(0);
    let headings: String = versions.iter().map(|version| paint(BOLD, format!("  {version:>16}"))).collect();
    let mut out = format!("\n{:width$}{headings}\n", "");
    for (name, cells) in rows {
        let cells: String = cells.iter().map(|runs| grid_cell(runs)).collect();
        let _ = writeln!(out, "{:width$}{cells}", printable(&name));
    }
    out
}

/// The verdict that most needs attention, and how many runs have it.
fn grid_cell(runs: &[&RunResult]) -> String {
    let count = |verdict| runs.iter().filter(|run| run.outcome == verdict).count();
    let by_urgency = [Verdict::Error, Verdict::Fail, Verdict::Skip, Verdict::KnownFailure];
    let shown = by_urgency.into_iter().find(|&verdict| count(verdict) > 0).unwrap_or(Verdict::Pass);
    paint(verdict_style(shown), format!("  {:>16}", format!("{} {}", count(shown), shown.word())))
}

pub fn summary(results: &[RunResult], took: Option<Duration>) -> String {
    let count = |verdict| results.iter().filter(|result| result.outcome == verdict).count();
    let worst = results.iter().map(|result| result.outcome).fold(Verdict::Pass, Verdict::max);
    let mut parts = vec![format!("{} passed", count(Verdict::Pass)), format!("{} failed", count(Verdict::Fail))];
    if count(Verdict::Error) > 0 {
        parts.push(plural(count(Verdict::Error), "error"));
    }
    if count(Verdict::Skip) > 0 {
        parts.push(format!("{} skipped", count(Verdict::Skip)));
    }
    if count(Verdict::KnownFailure) > 0 {
        parts.push(plural(count(Verdict::KnownFailure), "known failure"));
    }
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
