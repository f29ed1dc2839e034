//! `diff` for a terminal.

use chainproof_analysis::diff::{Author, Comparison, Group};
use chainproof_text::printable;

use super::style::{BOLD, DIM, paint};
use crate::report::words::changes::{self, Line, Scope};
use crate::report::words::diff::{Caveats, DiffReport};
use crate::report::words::paths::{AdmissionRow, PathRow};
use crate::report::words::requests::Row;

/// As wide as the verbs, so that what belongs to a change stands under its subject.
const INDENT: &str = "           ";
/// The control plane's own changes are many, and all of them are in the JSON.
const CONTROL_PLANE_LINES: usize = 20;
const CAVEAT_LINES: usize = 10;

pub fn diff(report: &DiffReport) -> String {
    let comparison = report.comparison;
    let (users, generated): (Vec<_>, Vec<_>) = comparison.groups.iter().partition(|group| group.by() == Author::User);
    let mut out: String = users.into_iter().map(|group| block(comparison, group, &changes::lines(group))).collect();
    if !generated.is_empty() {
        out += &control_plane_blocks(comparison, &generated);
    }
    out.extend(report.admission_rows().iter().map(admission_block));
    out.extend(report.path_rows().iter().map(path_block));
    out.extend(report.request_rows().iter().map(request_block));
    out.extend(report.caveats().iter().map(caveat_block));
    out.extend(report.request_headline().map(|headline| headline + "\n"));
    out + &format!("{}, {}\n", report.headline(), printable(&report.sides))
}

/// Changes that count are all shown, and others while there is room.
fn control_plane_blocks(comparison: &Comparison, groups: &[&Group]) -> String {
    let mut out = format!("{}\n\n", paint(BOLD, format!("{}:", changes::CONTROL_PLANE)));
    let mut room = CONTROL_PLANE_LINES;
    let mut hidden = 0;
    for group in groups {
        let lines = changes::lines(group);
        let shown = if group.counts() { lines.len() } else { lines.len().min(room) };
        room = room.saturating_sub(shown);
        hidden += lines.len() - shown;
        out += &block(comparison, group, &lines[..shown]);
    }
    if hidden > 0 {
        out += &format!("and {hidden} more, which --format json lists\n\n");
    }
    out
}

fn block(comparison: &Comparison, group: &Group, lines: &[Line]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let Scope { proxies, chains } = changes::scope(comparison, group);
    let heading = if chains.is_empty() { proxies } else { format!("{proxies}: {chains}") };
    let mut out = format!("{}\n", paint(BOLD, heading));
    for (index, line) in lines.iter().enumerate() {
        out.extend(rows(line).iter().map(|row| format!("{}\n", printable(row))));
        let shares_cause = lines.get(index + 1).is_some_and(|next| next.cause == line.cause);
        if !line.cause.is_empty() && !shares_cause {
            out += &format!("{INDENT}{}\n", paint(DIM, &line.cause));
        }
    }
    out + "\n"
}

fn admission_block(row: &AdmissionRow) -> String {
    let heading = paint(BOLD, &row.workloads);
    let values = printable(&format!("{} → {}", row.before, row.after));
    let cause = if row.because.is_empty() { String::new() } else { format!("{INDENT}{}\n", paint(DIM, &row.because)) };
    format!("{heading}\n  changed  {}\n{INDENT}{values}\n{cause}\n", row.subject)
}

fn path_block(row: &PathRow) -> String {
    let heading = format!("{} to {} {}: {} → {}", row.from, row.to, row.effect, row.before, row.after);
    let examples = row.examples.iter().map(ToString::to_string);
    outcome_block(&heading, examples.chain([row.more.clone(), row.reason()]), &row.because)
}

fn request_block(row: &Row) -> String {
    let heading = format!("{}: {} → {}", row.proxies, row.before, row.after).replace('`', "");
    let examples = row.examples.iter().map(ToString::to_string);
    outcome_block(&heading, examples.chain([row.more.clone()]), &row.because)
}

fn outcome_block(heading: &str, lines: impl Iterator<Item = String>, because: &str) -> String {
    let mut out = format!("{}\n", paint(BOLD, heading));
    out.extend(lines.filter(|line| !line.is_empty()).map(|line| format!("  {}\n", printable(&line))));
    if !because.is_empty() {
        out += &format!("  {}\n", paint(DIM, format!("because {because}")));
    }
    out + "\n"
}

fn caveat_block(Caveats { heading, entries }: &Caveats) -> String {
    let mut out = format!("{}\n", paint(BOLD, format!("{heading}:")));
    out.extend(entries.iter().take(CAVEAT_LINES).map(|entry| format!("  {}\n", printable(entry))));
    if entries.len() > CAVEAT_LINES {
        out += &format!("  and {} more\n", entries.len() - CAVEAT_LINES);
    }
    out + "\n"
}

fn rows(line: &Line) -> Vec<String> {
    let tail = match line.verb {
        _ if !line.field.is_empty() => format!(": {}", line.field),
        _ if line.detail.is_empty() => String::new(),
        "renamed" => format!(" {}", line.detail),
        "stops applying" | "starts applying" => format!(": {}", line.detail),
        _ => format!(", {}", line.detail),
    };
    let mut rows = vec![format!("  {:7}  {}{tail}", line.verb, line.subject)];
    if let Some(values) = &line.values {
        rows.push(format!("{INDENT}{} → {}", values.before, values.after));
    }
    if let Some(script) = &line.script {
        rows.extend(script.before.iter().map(|code| format!("{INDENT}- {code}")));
        rows.extend(script.after.iter().map(|code| format!("{INDENT}+ {code}")));
    }
    rows
}
