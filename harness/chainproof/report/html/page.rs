//! The page of `run` and of `explain`: the version grid, and a picture of the chain for each request.

use askama::Template;
use chainproof_resources::finding::Finding;
use chainproof_scenario::{HopResult, RequestResult, RunResult, Verdict};
use chainproof_text::{printable, printable_lines};
use itertools::join;

use super::picture::Picture;
use crate::report::terminal::{plain, result_in_brief, summary};
use crate::report::words::explain::{ExplainReport, Fact, facts, observed_facts};
use crate::report::words::run::{Grid, hop_title, path_ending, path_title, title};

const ENVOY: &str = "Envoy";

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    title: String,
    versions: Vec<&'a str>,
    rows: Vec<Row>,
    sections: Vec<Section>,
}

struct Row {
    name: String,
    cells: Vec<Option<Link>>,
}

/// A verdict, and the index of the section that shows it.
struct Link {
    verdict: &'static str,
    section: usize,
}

struct Section {
    title: String,
    verdict: &'static str,
    facts: Vec<Fact>,
    problem: String,
    pictures: Vec<Picture>,
    notes: Vec<String>,
}

impl Section {
    fn of_run(result: &RunResult) -> Self {
        let mut facts = Vec::new();
        if !result.description.is_empty() {
            facts.push(Fact::new("shows", printable(&result.description)));
        }
        let has_problem = result.outcome != Verdict::Pass || result.has_caveats() || !result.hints.is_empty();
        for request in &result.requests {
            if let Some(way) = &request.path {
                let sentence = format!("{}: {}", path_title(request, way), path_ending(request, way));
                facts.push(Fact::new("path", printable(&sentence)));
                if !way.hops.is_empty() {
                    facts.push(Fact::new("through", printable(&join(way.hops.iter().map(hop_title), " > "))));
                }
            }
        }
        facts.extend(result.newer_envoy.iter().map(|newer| Fact::new("note", printable(&newer.to_string()))));
        let notes = result.notes.iter().map(|note| printable(note));
        Self {
            title: printable(&title(result)),
            verdict: result.outcome.word(),
            facts,
            problem: if has_problem { plain(&result_in_brief(result)) } else { String::new() },
            pictures: result.requests.iter().flat_map(|request| pictures(request, result)).collect(),
            notes: notes.chain(result.findings.iter().map(finding_note)).collect(),
        }
    }

    fn shows_the_same_as(&self, other: &Self) -> bool {
        self.verdict == other.verdict && self.problem == other.problem && self.pictures == other.pictures
    }

    fn add_envoy(&mut self, version: &str) {
        let version = printable(version);
        match self.facts.iter_mut().find(|fact| fact.label == ENVOY) {
            Some(versions) => versions.text += &format!(", {version}"),
            None => self.facts.push(Fact::new(ENVOY, version)),
        }
    }
}

/// One for each Envoy that the request came to.
fn pictures(request: &RequestResult, run: &RunResult) -> Vec<Picture> {
    let Some(way) = &request.path else {
        return vec![Picture::new(&request.name, request.chain(), Some(&request.observation), &run.stand_ins)];
    };
    let picture = |(hop, place): (&HopResult, usize)| {
        let title = format!("{}, hop {place}: {}", path_title(request, way), hop_title(hop));
        Picture::new(&title, hop.chain(), hop.observation.as_ref(), &run.stand_ins)
    };
    way.hops.iter().zip(1..).filter(|(hop, _)| hop.observation.is_some()).map(picture).collect()
}

fn finding_note(finding: &Finding) -> String {
    printable(&format!("{} at {}: {}", finding.code.name(), finding.at, finding.message))
}

pub fn run(results: &[RunResult]) -> askama::Result<String> {
    let grid = Grid::new(results, title);
    let mut sections: Vec<_> = results.iter().filter(|result| result.envoy.is_empty()).map(Section::of_run).collect();
    let mut rows = Vec::new();
    for (name, columns) in grid.rows {
        let first_of_row = sections.len();
        let worst_runs = columns.iter().map(|runs| runs.iter().max_by_key(|run| run.outcome));
        let cells = worst_runs.map(|worst| worst.map(|run| link(&mut sections, first_of_row, run))).collect();
        rows.push(Row { name: printable(&name), cells });
    }
    let title = plain(&summary(results, None)).lines().last().unwrap_or_default().to_owned();
    Page { title, versions: grid.versions, rows, sections }.render()
}

/// Adds a section for the run, unless another Envoy version of its row did the same.
fn link(sections: &mut Vec<Section>, first_of_row: usize, run: &RunResult) -> Link {
    let own = Section::of_run(run);
    let shared = (first_of_row..sections.len()).find(|&index| sections[index].shows_the_same_as(&own));
    let section = shared.unwrap_or_else(|| {
        sections.push(own);
        sections.len() - 1
    });
    sections[section].add_envoy(&run.envoy);
    Link { verdict: run.outcome.word(), section }
}

pub fn explain(report: &ExplainReport) -> askama::Result<String> {
    let explanation = report.explanation;
    let observed = report.observed.as_ref();
    let mut facts = facts(explanation);
    if let Some(observed) = observed {
        facts.push(Fact::new(ENVOY, &observed.envoy));
        facts.extend(observed.newer_envoy.iter().map(|newer| Fact::new("note", newer.to_string())));
        facts.extend(observed_facts(observed));
        facts.extend(observed.seen.code_errors.iter().map(|error| Fact::new("error", error.to_string())));
        facts.extend(observed.caveats.iter().map(|caveat| Fact::new("caveat", caveat.to_string())));
    }
    for fact in &mut facts {
        fact.text = printable(&fact.text);
    }

    let chain = Some(explanation.chain());
    let stand_ins = observed.map_or(&[][..], |observed| &observed.stand_ins);
    let picture = match observed {
        Some(served) if served.detail.is_none() => Picture::new(&served.request, chain, Some(&served.seen), stand_ins),
        _ => Picture::new("the planned chain", chain, None, stand_ins),
    };
    let patches =
        explanation.context.patches.iter().map(|patch| printable(&format!("{}: {}", patch.patch, patch.detail)));
    let section = Section {
        title: printable(explanation.listener().name()),
        verdict: observed.map_or("planned", |observed| observed.outcome),
        facts,
        problem: observed.and_then(|observed| observed.detail.as_deref()).map(printable_lines).unwrap_or_default(),
        pictures: vec![picture],
        notes: patches.chain(explanation.findings.iter().map(finding_note)).collect(),
    };
    Page { title: "explain".to_owned(), versions: Vec::new(), rows: Vec::new(), sections: vec![section] }.render()
}
