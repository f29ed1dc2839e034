//! `explain` for a terminal.

use std::fmt::Write;

use chainproof_analysis::Why;
use chainproof_observe::instrument::StandIn;
use chainproof_planner::config::Filter;
use chainproof_resources::names::short;
use chainproof_scenario::answers::explain::{Explanation, PatchReport};
use chainproof_scenario::answers::trial::Observed;
use chainproof_text::{printable, printable_lines};
use itertools::join;

use super::diagnostics::findings;
use super::run::observation;
use super::style::{BOLD, DIM, paint};
use crate::report::words::explain::{ExplainReport, Fact, facts, observed_facts, reason};

pub fn explain(report: &ExplainReport) -> String {
    let explanation = report.explanation;
    let mut out = String::new();
    for Fact { label, text } in facts(explanation) {
        let _ = writeln!(out, "{} {}", paint(DIM, format!("{label:10}")), printable(&text));
    }
    out += &filters(explanation, "Network filters", &explanation.chain().filters);
    out += &filters(explanation, "HTTP filters", explanation.chain().http_filters());
    out += &patches(&explanation.context.patches);
    out.extend(report.why.as_ref().map(why));
    out.extend(report.observed.as_ref().map(observed));
    if !explanation.findings.is_empty() {
        out += &format!("\n{}", findings(&explanation.findings));
    }
    out
}

fn heading(title: &str) -> String {
    format!("\n{}\n", paint(BOLD, title))
}

fn filters(explanation: &Explanation, title: &str, filters: &[Filter]) -> String {
    if filters.is_empty() {
        return String::new();
    }
    let mut out = heading(title);
    for (index, filter) in filters.iter().enumerate() {
        let origin = &filter.origin;
        let name = if origin.source.is_users() { paint(BOLD, filter.name()) } else { printable(filter.name()) };
        let rules = if origin.rules.is_empty() { String::new() } else { format!(" ({})", origin.rules.join(", ")) };
        let reason = paint(DIM, format!("{}: {}{rules}", origin.source, reason(explanation, filter)));
        let _ = writeln!(out, "{:3}  {name}\n     {reason}", index + 1);
    }
    out
}

fn patches(patches: &[PatchReport]) -> String {
    if patches.is_empty() {
        return String::new();
    }
    let mut out = heading("Patches");
    for patch in patches {
        let place = paint(DIM, format!("{}:{}", patch.file, patch.line));
        let _ = writeln!(out, "  {}: {}  {place}", printable(&patch.patch), patch.operation);
        let _ = writeln!(out, "     {}", printable(&patch.detail));
    }
    out
}

fn why(why: &Why) -> String {
    let title = heading(&format!("Why {} runs before {}", short(&why.first), short(&why.second)));
    format!("{title}  {}\n  {}\n", printable(&why.reason), printable_lines(&reversal(why)))
}

fn reversal(why: &Why) -> String {
    let Some(change) = &why.change else {
        return "No change that was tried reverses them: neither an edit to either filter's resource, nor an \
            EnvoyFilter that moves one of them."
            .to_owned();
    };
    let mut text = match (&change.at, &change.manifest) {
        (Some(at), _) => format!(
            "To reverse them, change {} ({at}), as checked by planning again:\n{}",
            change.resource,
            join(change.edits.iter().map(|edit| format!("    {edit}")), "\n")
        ),
        (None, manifest) => {
            let yaml = manifest.as_ref().map(chainproof_source::to_yaml).unwrap_or_default();
            let lines = join(yaml.lines().map(|line| format!("    {line}")), "\n");
            format!("To reverse them, add this resource, as checked by planning again:\n{lines}")
        }
    };
    let passed = join(change.also_passes.iter().map(|name| short(name)), ", ");
    if !passed.is_empty() {
        text += &format!("\n  That also moves one of them past {passed}.");
    }
    text
}

fn observed(observed: &Observed) -> String {
    let mut out = heading(&format!("Observed on Envoy {}: {}", observed.envoy, observed.outcome));
    match &observed.detail {
        Some(detail) => out += &(printable_lines(detail) + "\n"),
        None => out += &observation(&observed.request, &observed.seen),
    }
    for Fact { label, text } in observed_facts(observed) {
        let _ = writeln!(out, "  {} {}", paint(DIM, format!("{label:8}")), printable(&text));
    }
    out.extend(observed.caveats.iter().map(|caveat| printable(&caveat.to_string()) + "\n"));

    let mut notes: Vec<_> = observed.stand_ins.iter().map(|held| stand_in(short(&held.name), held)).collect();
    if !notes.is_empty() {
        notes.push("all other filters are real".to_owned());
    }
    notes.extend(observed.newer_envoy.iter().map(|newer| printable(&newer.to_string())));
    notes.extend(observed.adapted.iter().map(|adapted| printable(&adapted.to_string())));
    notes.extend(observed.bypassed.map(str::to_owned));
    out.extend(notes.into_iter().map(|note| paint(DIM, note) + "\n"));
    out
}

/// `name` is its full name or its short one.
pub fn stand_in(name: &str, stand_in: &StandIn) -> String {
    format!("stand-in: {name} runs as a {}, because {}", stand_in.runs_as, stand_in.reason)
}
