//! `diff` as one self-contained page, with the two chains side by side.

use askama::Template;
use chainproof_analysis::diff::{Author, Change, Comparison, Group, Link, What};
use chainproof_resources::names::{Layer, short};
use chainproof_text::printable;

use crate::report::words::changes::{self, Line};
use crate::report::words::diff::{Caveats, DiffReport};
use crate::report::words::paths::{ADMISSIONS, AdmissionRow, PathRow};
use crate::report::words::requests::Row;

/// A heading names this many proxies in full.
const PROXIES_IN_HEADING: usize = 3;

#[derive(Template)]
#[template(path = "diff.html")]
struct Page {
    title: String,
    sides: String,
    passes: bool,
    second_headline: Option<String>,
    accepted: Vec<String>,
    paths: Vec<PathRow>,
    requests: Vec<Row>,
    admissions_heading: &'static str,
    admissions: Vec<AdmissionRow>,
    /// The user's, and then under a heading the control plane's own.
    parts: [Part; 2],
    caveats: Vec<Caveats>,
}

struct Part {
    heading: &'static str,
    sections: Vec<Section>,
}

struct Section {
    proxies: String,
    chains: String,
    /// Every proxy by name, if the heading cannot hold them.
    everyone: Vec<String>,
    lines: Vec<Line>,
    rows: Vec<[Option<Cell>; 2]>,
}

struct Cell {
    name: String,
    full_name: String,
    class: &'static str,
    is_network: bool,
    /// What happens to it, or nothing.
    mark: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Before,
    After,
}

pub fn diff(report: &DiffReport, passes: bool) -> askama::Result<String> {
    let comparison = report.comparison;
    let part = |heading, author| {
        let groups = comparison.groups.iter().filter(|group| group.by() == author);
        let sections = groups.map(|group| section(comparison, group)).filter(|section| !section.lines.is_empty());
        Part { heading, sections: sections.collect() }
    };
    let mut caveats = report.caveats();
    caveats.retain(|kind| kind.heading != changes::ACCEPTED);
    for entry in caveats.iter_mut().flat_map(|kind| &mut kind.entries) {
        *entry = printable(entry);
    }
    let (title, second_headline) = report.headlines(passes);
    let page = Page {
        title,
        sides: printable(&report.sides),
        passes,
        second_headline,
        accepted: report.accepted_causes().iter().map(|resource| printable(resource)).collect(),
        paths: report.path_rows().into_iter().map(printable_path).collect(),
        admissions_heading: ADMISSIONS,
        admissions: report.admission_rows().into_iter().map(printable_admission).collect(),
        requests: report.request_rows().into_iter().map(printable_row).collect(),
        parts: [part("", Author::User), part(changes::CONTROL_PLANE, Author::ControlPlane)],
        caveats,
    };
    page.render()
}

/// Also drops the backticks that mark names for Markdown.
fn printable_row(mut row: Row) -> Row {
    let mut texts = vec![&mut row.proxies, &mut row.before, &mut row.after, &mut row.because];
    texts.extend(row.examples.iter_mut().flat_map(|request| [&mut request.target, &mut request.caller]));
    for text in texts {
        *text = printable(&text.replace('`', ""));
    }
    row
}

fn printable_path(mut row: PathRow) -> PathRow {
    let mut texts = vec![&mut row.from, &mut row.to, &mut row.before, &mut row.after, &mut row.why, &mut row.because];
    texts.extend(row.examples.iter_mut().flat_map(|request| [&mut request.target, &mut request.caller]));
    for text in texts {
        *text = printable(text);
    }
    row
}

fn printable_admission(mut row: AdmissionRow) -> AdmissionRow {
    for text in [&mut row.workloads, &mut row.before, &mut row.after, &mut row.because] {
        *text = printable(text);
    }
    row
}

fn printable_line(mut line: Line) -> Line {
    let mut texts = vec![&mut line.subject, &mut line.field, &mut line.detail, &mut line.cause];
    if let Some(values) = &mut line.values {
        texts.extend([&mut values.before, &mut values.after]);
    }
    if let Some(script) = &mut line.script {
        texts.extend(script.before.iter_mut().chain(&mut script.after));
    }
    for text in texts {
        *text = printable(text);
    }
    line
}

fn section(comparison: &Comparison, group: &Group) -> Section {
    let scope = changes::scope(comparison, group);
    let mut everyone = Vec::new();
    if group.sites.len() > PROXIES_IN_HEADING {
        everyone.extend(group.sites.iter().map(|site| printable(&changes::proxy(&comparison.proxies[site.proxy]))));
    }
    Section {
        proxies: printable(&scope.proxies),
        chains: printable(&scope.chains),
        everyone,
        lines: changes::lines(group).into_iter().map(printable_line).collect(),
        rows: match group.example.as_deref() {
            Some(chain) => side_by_side(&chain.old, &chain.new, &group.changes),
            None => Vec::new(),
        },
    }
}

/// What happens to a filter. Coming, going and moving outrank a change in place.
fn mark(link: &Link, column: Column, changes: &[Change]) -> &'static str {
    let marks = changes.iter().filter_map(|change| {
        let is_it = change.what.name() == link.name && change.action == link.action;
        match &change.what {
            What::Added { .. } if is_it && column == Column::After => Some("added"),
            What::Removed { .. } if is_it && column == Column::Before => Some("removed"),
            What::Moved { .. } if is_it => Some("moved"),
            What::Moved { name, .. } if is_renamed(&link.name, name, changes) => Some("moved"),
            What::Renamed { to, .. } if is_it || *to == link.name => Some("renamed"),
            What::Changed { .. } if is_it => Some("changed"),
            _ => None,
        }
    });
    marks.min_by_key(|mark| ["renamed", "changed"].contains(mark)).unwrap_or_default()
}

fn is_renamed(old: &str, new: &str, changes: &[Change]) -> bool {
    changes.iter().any(|change| matches!(&change.what, What::Renamed { name, to } if name == old && to == new))
}

/// A filter that keeps its place shares a row with itself. The others have a row of their own.
fn side_by_side(before: &[Link], after: &[Link], changes: &[Change]) -> Vec<[Option<Cell>; 2]> {
    let cell = |link: &Link, column| Cell {
        name: printable(&changes::with_action(short(&link.name), link.action.as_deref())),
        full_name: printable(&link.name),
        class: link.class,
        is_network: link.layer == Layer::Network,
        mark: mark(link, column, changes),
    };
    let mut old = before.iter().map(|link| cell(link, Column::Before)).peekable();
    let mut new = after.iter().map(|link| cell(link, Column::After)).peekable();
    let mut rows = Vec::new();
    loop {
        // A filter can also come or go by a change of another section.
        let is_alone = |cell: &Cell, other: &[Link]| {
            let is_elsewhere =
                cell.mark != "renamed" && other.iter().all(|link| printable(&link.name) != cell.full_name);
            is_elsewhere || ["added", "removed", "moved"].contains(&cell.mark)
        };
        let row = if let Some(gone) = old.next_if(|cell| is_alone(cell, after)) {
            [Some(gone), None]
        } else if let Some(come) = new.next_if(|cell| is_alone(cell, before)) {
            [None, Some(come)]
        } else {
            [old.next(), new.next()]
        };
        if row.iter().all(Option::is_none) {
            return rows;
        }
        rows.push(row);
    }
}
