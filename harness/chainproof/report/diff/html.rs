//! `diff` as one self-contained page, with the two chains side by side.

use askama::Template;
use chainproof_analysis::diff::{Author, Change, Group, Link, What};
use chainproof_resources::names::{Layer, short};
use chainproof_text::printable;

use super::DiffReport;
use super::requests::Row;
use super::words::{self, Line};

#[derive(Template)]
#[template(path = "diff/page.html")]
struct Page {
    title: String,
    sides: String,
    request_headline: Option<String>,
    requests: Vec<Row>,
    /// The user's, and then under a heading the control plane's own.
    parts: Vec<(&'static str, Vec<Section>)>,
    caveats: Vec<(&'static str, Vec<String>)>,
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

impl DiffReport<'_> {
    pub fn html(&self) -> askama::Result<String> {
        let part = |(heading, author)| {
            let groups = self.comparison.groups.iter().filter(|group| group.by() == author);
            (heading, groups.map(|group| self.section(group)).filter(|section| !section.lines.is_empty()).collect())
        };
        let mut caveats = self.caveats();
        caveats.iter_mut().flat_map(|(_, entries)| entries).for_each(|entry| *entry = printable(entry));
        let parts = [("", Author::User), (words::CONTROL_PLANE, Author::ControlPlane)].map(part).into();
        let mut requests = self.request_rows();
        for row in &mut requests {
            let examples = row.examples.iter_mut().flat_map(|(target, caller)| [target, caller]);
            let texts = [&mut row.proxies, &mut row.before, &mut row.after, &mut row.because];
            texts.into_iter().chain(examples).for_each(|text| *text = printable(&text.replace('`', "")));
        }
        let (title, request_headline) = (self.headline(), self.request_headline());
        Page { title, sides: printable(&self.sides), request_headline, requests, parts, caveats }.render()
    }

    fn section(&self, group: &Group) -> Section {
        let (proxies, chains) = words::scope(self.comparison, group);
        let names = group.sites.iter().map(|site| printable(&words::proxy(&self.comparison.proxies[site.proxy])));
        let mut lines = words::lines(group);
        for line in &mut lines {
            let values = line.values.iter_mut().flatten().chain(line.script.iter_mut().flatten().flatten());
            let texts = [&mut line.subject, &mut line.field, &mut line.detail, &mut line.cause];
            texts.into_iter().chain(values).for_each(|text| *text = printable(text));
        }
        Section {
            proxies: printable(&proxies),
            chains: printable(&chains),
            everyone: names.filter(|_| group.sites.len() > 3).collect(),
            lines,
            rows: group.example.as_deref().map(|chains| side_by_side(chains, &group.changes)).unwrap_or_default(),
        }
    }
}

fn mark(link: &Link, is_new: bool, changes: &[Change]) -> &'static str {
    let marks = changes.iter().filter_map(|change| {
        let is_it = change.what.name() == link.name && change.action == link.action;
        match &change.what {
            What::Added { .. } if is_it && is_new => Some("added"),
            What::Removed { .. } if is_it && !is_new => Some("removed"),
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
fn side_by_side(chains: &[Vec<Link>; 2], changes: &[Change]) -> Vec<[Option<Cell>; 2]> {
    let cell = |link: &Link, is_new| Cell {
        name: printable(&words::with_action(short(&link.name), link.action.as_deref())),
        full_name: printable(&link.name),
        class: link.class,
        is_network: link.layer == Layer::Network,
        mark: mark(link, is_new, changes),
    };
    let mut old = chains[0].iter().map(|link| cell(link, false)).peekable();
    let mut new = chains[1].iter().map(|link| cell(link, true)).peekable();
    let mut rows = Vec::new();
    loop {
        // A filter can also come or go by a change of another section.
        let is_alone = |cell: &Cell, other: &[Link]| {
            let is_elsewhere =
                cell.mark != "renamed" && other.iter().all(|link| printable(&link.name) != cell.full_name);
            is_elsewhere || ["added", "removed", "moved"].contains(&cell.mark)
        };
        let row = if let Some(gone) = old.next_if(|cell| is_alone(cell, &chains[1])) {
            [Some(gone), None]
        } else if let Some(come) = new.next_if(|cell| is_alone(cell, &chains[0])) {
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
