//! `diff` as a comment for a pull request.

use chainproof_analysis::diff::{Author, Comparison};
use itertools::join;

use super::comment::{Comment, code, prose};
use crate::report::words::changes::{self, Line};
use crate::report::words::diff::DiffReport;
use crate::report::words::requests::Row;

const COLUMNS: [&str; 5] = ["Proxy", "Change", "Before", "After", "Because"];
const REQUEST_COLUMNS: [&str; 5] = ["Proxy", "Request", "Before", "After", "Because"];

pub fn diff(report: &DiffReport) -> String {
    let mut comment = Comment::default();
    let (unjudged, others): (Vec<_>, Vec<_>) =
        report.caveats().into_iter().partition(|caveats| caveats.heading == changes::UNJUDGED);
    comment.paragraph(&format!("**{}**", report.request_headline().unwrap_or_else(|| report.headline())));
    // Before the tables, which may take all the room.
    for caveats in unjudged {
        comment.list(caveats.heading, &caveats.entries);
    }
    if report.review.is_some() {
        comment.table(&REQUEST_COLUMNS, &Vec::from_iter(report.request_rows().iter().map(request_cells)));
        comment.paragraph(&format!("**{}**", report.headline()));
    }
    comment.table(&COLUMNS, &change_rows(report.comparison, Author::User));
    for caveats in others {
        comment.list(caveats.heading, &caveats.entries);
    }
    comment.folded_table(changes::CONTROL_PLANE, &COLUMNS, &change_rows(report.comparison, Author::ControlPlane));
    comment.finish(&format!("chainproof diff, {}", report.sides))
}

fn request_cells(row: &Row) -> Vec<String> {
    let examples = row.examples.iter().map(|request| format!("{} {}", code(&request.target), prose(&request.caller)));
    let requests = stacked(examples.chain([row.more.clone()]));
    vec![prose(&row.proxies), requests, prose(&row.before), prose(&row.after), prose(&row.because)]
}

fn change_rows(comparison: &Comparison, author: Author) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for group in comparison.groups.iter().filter(|group| group.by() == author) {
        let scope = changes::scope(comparison, group);
        // Only a group's first row says where it is.
        let mut place = stacked([prose(&scope.proxies), prose(&scope.chains)]);
        for line in changes::lines(group) {
            rows.push(change_cells(std::mem::take(&mut place), &line));
        }
    }
    rows
}

fn change_cells(place: String, line: &Line) -> Vec<String> {
    let code_lines = |lines: &[String]| join(lines.iter().map(|line| code(line)), "<br>");
    let (before, after) = match (&line.values, &line.script) {
        (Some(values), _) => (code(&values.before), code(&values.after)),
        (None, Some(script)) => (code_lines(&script.before), code_lines(&script.after)),
        (None, None) => (String::new(), String::new()),
    };
    let verb = if line.is_dangerous { format!("**{}**", line.verb) } else { line.verb.to_owned() };
    let change = stacked([format!("{verb} {}", code(&line.subject)), code(&line.field), prose(&line.detail)]);
    vec![place, change, before, after, prose(&line.cause)]
}

/// One cell, with a line for each part that is not empty.
fn stacked(parts: impl IntoIterator<Item = String>) -> String {
    join(parts.into_iter().filter(|part| !part.is_empty()), "<br>")
}
