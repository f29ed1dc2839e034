//! One self-contained page: the version grid, and a picture of the chain for each request.

use askama::Template;
use chainproof_observe::Observation;
use chainproof_observe::instrument::StandIn;
use chainproof_planner::config::Chain;
use chainproof_resources::finding::Finding;
use chainproof_resources::names::{Layer, short};
use chainproof_scenario::{RunResult, Verdict};
use chainproof_text::printable;

use super::{Explanation, terminal};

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
    /// The verdict, and the section that shows it.
    cells: Vec<Option<(&'static str, usize)>>,
}

#[derive(Default, PartialEq)]
struct Section {
    title: String,
    verdict: &'static str,
    facts: Vec<(&'static str, String)>,
    problem: String,
    pictures: Vec<Picture>,
    notes: Vec<String>,
}

#[derive(PartialEq)]
struct Picture {
    title: String,
    bands: Vec<Band>,
}

#[derive(PartialEq)]
struct Band {
    label: String,
    is_phase: bool,
    steps: Vec<Step>,
}

#[derive(PartialEq)]
struct Step {
    name: String,
    class: &'static str,
    detail: String,
    runs_as: &'static str,
    /// Its place on the way in, and on the way back.
    request: Option<usize>,
    response: Option<usize>,
    is_unreached: bool,
    answer: Option<String>,
}

fn picture(title: &str, chain: Option<&Chain>, seen: Option<&Observation>, stand_ins: &[StandIn]) -> Picture {
    let planned: Vec<_> = chain.into_iter().flat_map(Chain::all_filters).collect();
    let (reached, returned) =
        seen.map(|seen| ([&seen.network[..], &seen.http].concat(), seen.response.clone())).unwrap_or_default();
    // Each mark goes to the next filter of its name, so that two of one name are told apart.
    let assign = |marks: &[String], order: &mut dyn Iterator<Item = usize>| {
        let (mut places, mut free): (_, Vec<_>) = (vec![None; planned.len()], order.collect());
        for (place, mark) in marks.iter().enumerate() {
            if let Some(position) = free.iter().position(|&index| planned[index].1.name() == mark) {
                places[free.remove(position)] = Some(place + 1);
            }
        }
        places
    };
    let (requests, responses) =
        (assign(&reached, &mut (0..planned.len())), assign(&returned, &mut (0..planned.len()).rev()));
    let reply = seen.map(|seen| {
        seen.status.map_or(if seen.is_closed { "closed" } else { "answered" }.to_owned(), |status| status.to_string())
    });
    let late_answerer =
        seen.and_then(|seen| reached.iter().rposition(|name| seen.late_answerer.as_ref() == Some(name)));
    let answered_at = late_answerer.map_or(reached.len(), |index| index + 1);
    let mut bands: Vec<Band> = Vec::new();
    for (index, (layer, filter)) in planned.iter().enumerate() {
        let origin = &filter.origin;
        let step = Step {
            name: printable(short(filter.name())),
            class: origin.source.class(),
            detail: printable(&format!(
                "{}\n{}: {} {}",
                filter.name(),
                origin.source,
                origin.reason,
                origin.rules.join(" ")
            ))
            .replace("\\n", " · "),
            runs_as: stand_ins
                .iter()
                .find(|stand_in| stand_in.name == filter.name())
                .map_or("", |stand_in| stand_in.runs_as),
            request: requests[index],
            response: responses[index],
            is_unreached: seen.is_some() && requests[index].is_none(),
            answer: reply.clone().filter(|_| requests[index] == Some(answered_at)),
        };
        let layer = if *layer == Layer::Network { "network" } else { "HTTP" };
        let label = origin.slot.map_or(layer.to_owned(), |phase| phase.name().replace("UNSPECIFIED_PHASE", "no phase"));
        match bands.last_mut().filter(|band| band.label == label) {
            Some(band) => band.steps.push(step),
            None => bands.push(Band { label, is_phase: origin.slot.is_some(), steps: vec![step] }),
        }
    }
    Picture { title: printable(&reply.map_or(title.to_owned(), |reply| format!("{title}: {reply}"))), bands }
}

fn finding_note(finding: &Finding) -> String {
    printable(&format!("{} at {}: {}", finding.code.name(), finding.at, finding.message))
}

fn section(result: &RunResult) -> Section {
    let shown = (result.outcome != Verdict::Pass || result.has_caveats())
        .then(|| anstream::adapter::strip_str(&terminal::result(result, false)).to_string());
    Section {
        title: printable(&format!("{} {}", result.scenario, result.dialect)),
        verdict: result.outcome.word(),
        facts: Vec::from_iter((!result.description.is_empty()).then(|| ("shows", printable(&result.description)))),
        problem: shown.unwrap_or_default(),
        pictures: result
            .requests
            .iter()
            .map(|r| picture(&r.name, r.chain(), Some(&r.observation), &result.stand_ins))
            .collect(),
        notes: result
            .notes
            .iter()
            .map(|note| printable(note))
            .chain(result.findings.iter().map(finding_note))
            .collect(),
    }
}

pub fn of_run(results: &[RunResult]) -> askama::Result<String> {
    let (versions, grid) = terminal::grid(results, |result| format!("{} {}", result.scenario, result.dialect));
    let mut sections: Vec<Section> = results.iter().filter(|result| result.envoy.is_empty()).map(section).collect();
    let mut rows = Vec::new();
    for (name, columns) in grid {
        let first = sections.len();
        let mut cells = Vec::new();
        for worst in columns.iter().map(|runs| runs.iter().max_by_key(|run| run.outcome)) {
            // Versions that did the same share a section.
            cells.push(worst.map(|run| {
                let (new, on) = (section(run), ("Envoy", printable(&run.envoy)));
                let is_same = |held: &Section| {
                    (held.verdict, &held.problem, &held.pictures) == (new.verdict, &new.problem, &new.pictures)
                };
                let index = sections[first..].iter().position(is_same).map_or(sections.len(), |index| first + index);
                sections.extend((index == sections.len()).then_some(new));
                match sections[index].facts.iter_mut().find(|(label, _)| *label == on.0) {
                    Some((_, versions)) => *versions += &format!(", {}", on.1),
                    None => sections[index].facts.push(on),
                }
                (run.outcome.word(), index)
            }));
        }
        rows.push(Row { name: printable(&name), cells });
    }
    let summary = anstream::adapter::strip_str(&terminal::summary(results, None)).to_string();
    Page { title: summary.lines().last().unwrap_or_default().to_owned(), versions, rows, sections }.render()
}

pub fn of_explanation(explanation: &Explanation) -> askama::Result<String> {
    let observed = explanation.observed.as_ref();
    let served = observed.filter(|observed| observed.detail.is_none());
    let stand_ins = observed.map_or(&[][..], |observed| &observed.stand_ins);
    let patches = explanation.patches.iter().map(|patch| printable(&format!("{}: {}", patch.patch, patch.detail)));
    let facts = explanation.facts().into_iter().chain(observed.map(|observed| ("Envoy", observed.envoy.clone())));
    let facts = facts.chain(observed.into_iter().flat_map(|observed| {
        let errors = observed.seen.code_errors.iter().map(|error| ("error", error.to_string()));
        observed
            .facts()
            .into_iter()
            .chain(errors)
            .chain(observed.caveats.iter().map(|caveat| ("caveat", caveat.to_string())))
    }));
    let section = Section {
        title: printable(explanation.listener),
        verdict: observed.map_or("planned", |observed| observed.outcome),
        facts: facts.map(|(label, fact)| (label, printable(&fact))).collect(),
        problem: observed
            .and_then(|observed| observed.detail.as_deref())
            .map(chainproof_text::printable_lines)
            .unwrap_or_default(),
        pictures: vec![picture(
            served.map_or("the planned chain", |o| &o.request),
            Some(explanation.chain),
            served.map(|o| &o.seen),
            stand_ins,
        )],
        notes: patches.chain(explanation.findings.iter().map(finding_note)).collect(),
    };
    Page { title: "explain".to_owned(), versions: Vec::new(), rows: Vec::new(), sections: vec![section] }.render()
}
