//! `diff` as a comment for a pull request.

use chainproof_analysis::diff::{Author, Comparison};
use chainproof_observe::review::Effect;
use itertools::join;

use super::comment::{Comment, code, prose};
use crate::report::words::changes::{self, Line};
use crate::report::words::diff::{Caveats, DiffReport};
use crate::report::words::edits::EditRow;
use crate::report::words::paths::{AdmissionRow, PathRow};
use crate::report::words::requests::{RequestWords, Row};

const COLUMNS: [&str; 5] = ["Proxy", "Change", "Before", "After", "Because"];
const EDIT_COLUMNS: [&str; 3] = ["Edit", "At stake", "Proxies"];
const PATH_COLUMNS: [&str; 5] = ["From", "To", "Before", "After", "Because"];
const ADMISSION_COLUMNS: [&str; 5] = ["Workload", "Change", "Before", "After", "Because"];
const REQUEST_COLUMNS: [&str; 5] = ["Proxy", "Request", "Before", "After", "Because"];

pub fn diff(report: &DiffReport, passes: bool) -> String {
    let mut comment = Comment::default();
    let is_urgent = |caveats: &Caveats| [changes::ACCEPTED, changes::UNJUDGED].contains(&caveats.heading);
    let (urgent, others): (Vec<_>, Vec<_>) = report.caveats().into_iter().partition(is_urgent);
    let (verdict, second_headline) = report.headlines(passes);
    comment.paragraph(&format!("**{verdict}**"));
    // Before the tables, which may take all the room.
    for caveats in urgent {
        comment.list(caveats.heading, &caveats.entries);
    }
    comment.short_table(&PATH_COLUMNS, &Vec::from_iter(report.path_rows().iter().map(path_cells)));
    comment.short_table(&REQUEST_COLUMNS, &Vec::from_iter(report.request_rows().iter().map(request_cells)));
    if let Some(second) = second_headline {
        comment.paragraph(&format!("**{second}**"));
    }
    comment.short_table(&ADMISSION_COLUMNS, &Vec::from_iter(report.admission_rows().iter().map(admission_cells)));
    comment.short_table(&EDIT_COLUMNS, &Vec::from_iter(report.edit_rows().iter().map(edit_cells)));
    comment.folded_table("The changes to Envoy's config", &COLUMNS, &change_rows(report.comparison, Author::User));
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

fn edit_cells(row: &EditRow) -> Vec<String> {
    let stake = if row.is_dangerous { format!("**{}**", row.stake) } else { row.stake.to_owned() };
    vec![prose(&row.edit), format!("{stake} ({})", row.count), prose(&row.proxies)]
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
    let verb = if line.is_dangerous() { format!("**{}**", line.verb) } else { line.verb.to_owned() };
    let change = stacked([format!("{verb} {}", code(&line.subject)), code(&line.field), prose(&line.detail)]);
    vec![place, change, before, after, prose(&line.cause)]
}

/// One cell, with a line for each part that is not empty.
fn stacked(parts: impl IntoIterator<Item = String>) -> String {
    join(parts.into_iter().filter(|part| !part.is_empty()), "<br>")
}
