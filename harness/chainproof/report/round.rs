//! A whole round of runs, for a terminal or as annotations.

use std::collections::HashSet;

use chainproof_resources::finding::{Finding, Severity};
use chainproof_scenario::{GoldenChange, Round, RunResult, Verdict};
use chainproof_text::{plural, printable_lines};
use itertools::join;

use super::{diagnostics, terminal};

/// How many files a remark names, since `run .` may meet thousands.
const LISTED_FILES: usize = 10;

/// Remembers which findings were printed, as one file is often read by many scenarios and in many dialects.
#[derive(Default)]
struct Said<'a>(HashSet<(&'a str, u32, &'a str)>);

impl<'a> Said<'a> {
    fn fresh(&mut self, findings: impl IntoIterator<Item = &'a Finding>) -> Vec<&'a Finding> {
        let is_new = |finding: &&'a Finding| self.0.insert((&finding.at.file.name, finding.at.line, &finding.message));
        findings.into_iter().filter(is_new).collect()
    }
}

/// Each result that has something to say. With `shows_traces`, all have.
pub fn results<'a>(results: impl IntoIterator<Item = &'a RunResult>, shows_traces: bool) -> String {
    let (mut said, mut gaps) = (Said::default(), HashSet::new());
    let show = |result: &'a RunResult| {
        let is_in_doubt = shows_traces || result.outcome > Verdict::Pass;
        let findings = said.fresh(result.caveats.iter().chain(result.warnings.iter().filter(|_| is_in_doubt)));
        let has_new_gap = !result.left_out.is_empty() && gaps.insert((&result.scenario, &result.left_out));
        let is_shown = shows_traces || result.outcome != Verdict::Pass || !findings.is_empty() || has_new_gap;
        is_shown.then(|| terminal::result_with(result, shows_traces, &findings))
    };
    results.into_iter().filter_map(show).collect()
}

/// Workflow commands of GitHub Actions.
pub fn annotations(results: &[RunResult]) -> String {
    let (mut said, mut out) = (Said::default(), String::new());
    for result in results {
        if result.outcome > Verdict::Pass {
            let failed_at = result.failures.first().and_then(|failure| failure.at.as_ref());
            let at = result.error.as_ref().map_or(failed_at, |error| error.location());
            let title = format!("{} {}", result.scenario, result.dialect);
            out += &diagnostics::github(Severity::Error, at, &title, result.detail.as_deref().unwrap_or_default());
        }
        for part in result.left_out.iter().filter(|_| result.same_as.is_none()) {
            out += &diagnostics::github(Severity::Warning, None, &result.scenario, part);
        }
        for caveat in said.fresh(&result.caveats) {
            out += &diagnostics::github(Severity::Warning, Some(&caveat.at), caveat.code.name(), &caveat.message);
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
    let homeless = round.results.iter().filter(|result| result.has_no_golden_folder).count();
    if homeless > 0 {
        lines.push(format!(
            "No golden was compared or written for {}. Keep scenarios below a folder named `scenarios`, or pass --golden DIR",
            plural(homeless, "run")
        ));
    }
    lines.iter().map(|line| printable_lines(line) + "\n").collect()
}
