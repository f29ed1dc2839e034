//! Workflow commands of GitHub Actions, which show as annotations on the lines at fault.

use chainproof_resources::finding::Severity;
use chainproof_scenario::RunResult;
use chainproof_scenario::answers::lint::Linted;
use chainproof_source::{Location, SourceFile};
use chainproof_text::printable_lines;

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

fn annotation(severity: Severity, at: Option<&Location>, title: &str, message: &str) -> String {
    let level = match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let mut place = String::new();
    let mut message = message.to_owned();
    match at {
        // Standard input is no file of the repository.
        Some(at) if at.file.name == SourceFile::STDIN => message = format!("line {} of the input: {message}", at.line),
        Some(at) => place = format!("file={},line={},", escape_property(&at.file.name), at.line),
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
