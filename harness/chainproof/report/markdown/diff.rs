//! `diff` as a comment for a pull request.

use chainproof_analysis::diff::{Author, Comparison};
use chainproof_observe::review::{Effect, Review};
use itertools::join;

use super::comment::{Comment, code, prose};
use crate::report::words::changes::{self, Line};
use crate::report::words::diff::DiffReport;
use crate::report::words::paths::{AdmissionRow, PathRow};
use crate::report::words::requests::{RequestWords, Row};

const COLUMNS: [&str; 5] = ["Proxy", "Change", "Before", "After", "Because"];
const PATH_COLUMNS: [&str; 5] = ["From", "To", "Before", "After", "Because"];
const ADMISSION_COLUMNS: [&str; 5] = ["Workload", "Change", "Before", "After", "Because"];
const REQUEST_COLUMNS: [&str; 5] = ["Proxy", "Request", "Before", "After", "Because"];

pub fn diff(report: &DiffReport, passes: bool) -> String {
    let mut comment = Comment::default();
    let (unjudged, others): (Vec<_>, Vec<_>) =
        report.caveats().into_iter().partition(|caveats| caveats.heading == changes::UNJUDGED);
    let verdict = if passes { "Passes" } else { "Fails" };
    // The verdict stands with what it rests on.
    let mut headlines = Vec::from_iter(report.request_headline().into_iter().chain([report.headline()]));
    if !passes && unjudged.is_empty() && !report.review.is_some_and(Review::differs) {
        headlines.reverse();
    }
    comment.paragraph(&format!("**{verdict}: {}**", headlines[0]));
    // Before the tables, which may take all the room.
    for caveats in unjudged {
        comment.list(caveats.heading, &caveats.entries);
    }
    if let Some(second) = headlines.get(1) {
        comment.table(&PATH_COLUMNS, &Vec::from_iter(report.path_rows().iter().map(path_cells)));
        comment.table(&REQUEST_COLUMNS, &Vec::from_iter(report.request_rows().iter().map(request_cells)));
        comment.paragraph(&format!("**{second}**"));
    }
    comment.table(&ADMISSION_COLUMNS, &Vec::from_iter(report.admission_rows().iter().map(admission_cells)));
    comment.table(&COLUMNS, &change_rows(report.comparison, Author::User));
    for caveats in others {
        comment.list(caveats.heading, &caveats.entries);
    }
    comment.folded_table(changes::CONTROL_PLANE, &COLUMNS, &change_rows(report.comparison, Author::ControlPlane));
    comment.finish(&format!("chainproof diff, {}", report.sides))
}

fn path_cells(row: &PathRow) -> Vec<String> {
    let to = stacked([prose(&row.to), requests(&row.examples, &row.more)]);
    let why = |effect| if row.effect == effect { prose(&row.why) } else { String::new() };
    let before = stacked([prose(&row.before), why(Effect::Opens)]);
    let after = stacked([format!("**{}**: {}", row.effect, prose(&row.after)), why(Effect::Breaks)]);
    vec![prose(&row.from), to, before, after, prose(&row.because)]
}

fn admission_cells(row: &AdmissionRow) -> Vec<String> {
    vec![
        prose(&row.workloads),
        format!("**{}**", row.subject),
        prose(&row.before),
        prose(&row.after),
        prose(&row.because),
    ]
}

fn requests(examples: &[RequestWords], more: &str) -> String {
    let line =
        |request: &RequestWords| format!("{} {}", code(&request.target), prose(&request.caller)).trim_end().to_owned();
    stacked(examples.iter().map(line).chain([more.to_owned()]))
}

fn request_cells(row: &Row) -> Vec<String> {
    let requests = requests(&row.examples, &row.more);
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
