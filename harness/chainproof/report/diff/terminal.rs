//! `diff` for a terminal.

use chainproof_analysis::diff::{Author, Group};
use chainproof_text::printable;

use super::DiffReport;
use super::requests::Row;
use super::words::{self, Line};
use crate::report::terminal::{BOLD, DIM, paint};

/// As wide as the verbs, so that what belongs to a change stands under its subject.
const INDENT: &str = "           ";
/// The control plane's own changes are many, and all of them are in the JSON.
const CONTROL_PLANE_LINES: usize = 20;
const CAVEAT_LINES: usize = 10;

impl DiffReport<'_> {
    pub fn text(&self) -> String {
        let (users, generated): (Vec<_>, Vec<_>) =
            self.comparison.groups.iter().partition(|group| group.by() == Author::User);
        let mut out: String = users.into_iter().map(|group| self.block(group, &words::lines(group))).collect();
        if !generated.is_empty() {
            out += &format!("{}\n\n", paint(BOLD, format!("{}:", words::CONTROL_PLANE)));
        }
        let (mut room, mut hidden) = (CONTROL_PLANE_LINES, 0);
        for group in generated {
            let lines = words::lines(group);
            let shown = if group.counts() { lines.len() } else { lines.len().min(room) };
            (room, hidden) = (room.saturating_sub(shown), hidden + lines.len() - shown);
            out += &self.block(group, &lines[..shown]);
        }
        if hidden > 0 {
            out += &format!("and {hidden} more, which --format json lists\n\n");
        }
        out.extend(self.request_rows().iter().map(request_block));
        for (heading, entries) in self.caveats() {
            out += &format!("{}\n", paint(BOLD, format!("{heading}:")));
            out.extend(entries.iter().take(CAVEAT_LINES).map(|entry| format!("  {}\n", printable(entry))));
            out.extend(entries.get(CAVEAT_LINES).map(|_| format!("  and {} more\n", entries.len() - CAVEAT_LINES)));
            out += "\n";
        }
        out.extend(self.request_headline().map(|headline| headline + "\n"));
        out + &format!("{}, {}\n", self.headline(), printable(&self.sides))
    }

    fn block(&self, group: &Group, lines: &[Line]) -> String {
        if lines.is_empty() {
            return String::new();
        }
        let (proxies, chains) = words::scope(self.comparison, group);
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
}

fn request_block(row: &Row) -> String {
    let mut out =
        format!("{}\n", paint(BOLD, format!("{}: {} → {}", row.proxies, row.before, row.after).replace('`', "")));
    let requests = row.examples.iter().map(|(target, caller)| format!("{target} {caller}"));
    out.extend(
        requests
            .chain([row.more.clone()])
            .filter(|line| !line.is_empty())
            .map(|line| format!("  {}\n", printable(&line))),
    );
    if !row.because.is_empty() {
        out += &format!("  {}\n", paint(DIM, format!("because {}", row.because)));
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
    rows.extend(line.values.iter().map(|[from, to]| format!("{INDENT}{from} → {to}")));
    for (sign, lines) in ['-', '+'].into_iter().zip(line.script.iter().flatten()) {
        rows.extend(lines.iter().map(|code| format!("{INDENT}{sign} {code}")));
    }
    rows
}
