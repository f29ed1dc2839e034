//! Workflow commands of GitHub Actions, which show as annotations on the lines at fault.

use chainproof_analysis::diff::{Cause, Risk};
use chainproof_resources::finding::Severity;
use chainproof_scenario::RunResult;
use chainproof_scenario::answers::lint::Linted;
use chainproof_source::{Location, SourceFile};
use chainproof_text::printable_lines;
use itertools::Itertools;

use super::words::changes;
use super::words::diff::DiffReport;
use super::words::run::{Printed, title};

pub fn lint(linted: &Linted) -> String {
    let mut out = String::new();
    for finding in &linted.findings {
        let message = match &finding.help {
            Some(help) => format!("{}\nhelp: {help}", finding.message),
            None => finding.message.clone(),
        };
        out += &annotation(finding.severity, Some(&finding.at), finding.code.name(), &message);
    }
    out
}

pub fn run(results: &[RunResult]) -> String {
    let mut printed = Printed::default();
    let mut out = String::new();
    for result in results {
        if result.outcome.is_bad() {
            let at = match &result.error {
                Some(error) => error.location(),
                None => result.failures.first().and_then(|failure| failure.at.as_ref()),
            };
            out += &annotation(Severity::Error, at, &title(result), result.detail.as_deref().unwrap_or_default());
        }
        for hint in &result.hints {
            let words = [&hint.message].into_iter().chain(&hint.help).join("\nhelp: ");
            out += &annotation(Severity::Note, Some(&hint.at), &title(result), &words);
        }
        if result.same_as.is_none() {
            for part in &result.left_out {
                out += &annotation(Severity::Warning, None, &result.scenario, part);
            }
        }
        for caveat in printed.fresh(&result.caveats) {
            out += &annotation(Severity::Warning, Some(&caveat.at), caveat.code.name(), &caveat.message);
        }
    }
    out
}

/// One for each path and request that changes, each change to who gets in, and each edit that could not be judged.
pub fn diff(report: &DiffReport, passes: bool) -> String {
    let severity = if passes { Severity::Warning } else { Severity::Error };
    let mut out = String::new();
    let mut add = |causes: &[Cause], title: &str, message: &str| {
        // A line of the old side is not in the files that annotations are shown on.
        let at =
            causes.iter().find(|cause| !cause.is_old_line).map(|cause| Line { file: &cause.file, number: cause.line });
        let because = if causes.is_empty() { String::new() } else { format!("\nbecause {}", changes::causes(causes)) };
        out += &annotation_at(severity, at, title, &format!("{}{because}", message.trim_end()));
    };
    for row in report.path_rows() {
        let requests = itertools::join(&row.examples, ", ");
        let message = format!("{requests}: {} → {}\n{}", row.before, row.after, row.reason());
        add(&row.causes, &format!("{} to {} {}", row.from, row.to, row.effect), &message);
    }
    for row in report.request_rows() {
        let requests = if row.examples.is_empty() { row.more } else { itertools::join(&row.examples, "; ") };
        add(&row.causes, &row.proxies, &format!("{requests}: {} → {}", row.before, row.after));
    }
    for unjudged in &report.unjudged {
        add(unjudged.cause.as_slice(), changes::UNJUDGED, &unjudged.reason);
    }
    for (admission, row) in report.comparison.admissions.iter().zip(report.admission_rows()) {
        add(&admission.change.because, &row.workloads, &format!("{}: {} → {}", row.subject, row.before, row.after));
    }
    let all = report.comparison.groups.iter().flat_map(|group| &group.changes);
    let to_access = all.filter(|change| change.counts() && change.risk == Risk::Access && !change.is_implied);
    for change in to_access.unique_by(|change| &change.cause) {
        add(change.cause.as_slice(), "Who gets in", &format!("{} changes", change.what.name()));
    }
    let headline = report.request_headline().unwrap_or_else(|| report.headline());
    let accepted = report.accepted_causes().into_iter().map(|resource| format!("{}: {resource}", changes::ACCEPTED));
    let summary = std::iter::once(headline).chain(accepted).chain(report.all_notes()).join("\n");
    out + &annotation_at(if passes { Severity::Note } else { severity }, None, "chainproof diff", &summary)
}

struct Line<'a> {
    file: &'a str,
    number: u32,
}

fn annotation(severity: Severity, at: Option<&Location>, title: &str, message: &str) -> String {
    annotation_at(severity, at.map(|at| Line { file: &at.file.name, number: at.line }), title, message)
}

fn annotation_at(severity: Severity, at: Option<Line>, title: &str, message: &str) -> String {
    let level = match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let mut place = String::new();
    let mut message = message.to_owned();
    match at {
        // Standard input is no file of the repository.
        Some(at) if at.file == SourceFile::STDIN => message = format!("line {} of the input: {message}", at.number),
        Some(at) => place = format!("file={},line={},", escape_property(at.file), at.number),
        None => {}
    }
    format!("::{level} {place}title={}::{}\n", escape_property(title), escape_data(&message))
}

fn escape_data(text: &str) -> String {
    printable_lines(text).replace('%', "%25").replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}
