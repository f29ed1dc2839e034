//! `lint` as a comment for a pull request.

use chainproof_resources::finding::Severity;
use chainproof_scenario::answers::lint::Linted;

use super::comment::{Comment, code, prose};
use crate::report::words::lint::{counts, scope};

const COLUMNS: [&str; 3] = ["Finding", "Where", "Problem"];

/// Errors first. Notes are folded away.
pub fn lint(linted: &Linted) -> String {
    let mut comment = Comment::default();
    comment.paragraph(&format!("**{}**", prose(&counts(linted))));
    let serious = [rows(linted, Severity::Error, "**error**"), rows(linted, Severity::Warning, "warning")];
    comment.table(&COLUMNS, &serious.concat());
    comment.folded_table("Notes", &COLUMNS, &rows(linted, Severity::Note, "note"));
    comment.finish(&format!("chainproof lint, {}", scope(linted)))
}

fn rows(linted: &Linted, severity: Severity, label: &str) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for finding in linted.findings.iter().filter(|finding| finding.severity == severity) {
        let mut problem = prose(&finding.message);
        if let Some(help) = &finding.help {
            problem += &format!("<br>Help: {}", prose(help));
        }
        rows.push(vec![format!("{label} {}", code(finding.code.name())), code(&finding.at.to_string()), problem]);
    }
    rows
}
