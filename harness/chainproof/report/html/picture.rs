//! A chain, with the way that one request took through it.

use chainproof_observe::Observation;
use chainproof_observe::instrument::StandIn;
use chainproof_planner::config::{Chain, Filter};
use chainproof_resources::names::{Layer, short};
use chainproof_text::printable;

#[derive(PartialEq)]
pub struct Picture {
    pub title: String,
    pub bands: Vec<Band>,
}

/// Neighbouring filters of one plugin phase, or else of one layer.
#[derive(PartialEq)]
pub struct Band {
    pub label: String,
    pub is_phase: bool,
    pub steps: Vec<Step>,
}

#[derive(PartialEq)]
pub struct Step {
    pub name: String,
    pub class: &'static str,
    pub detail: String,
    pub runs_as: &'static str,
    /// Its place on the way in, and on the way back, counting from 1.
    pub request: Option<usize>,
    pub response: Option<usize>,
    pub is_unreached: bool,
    pub answer: Option<String>,
}

impl Picture {
    /// Without `seen`, it is the planned chain alone.
    pub fn new(title: &str, chain: Option<&Chain>, seen: Option<&Observation>, stand_ins: &[StandIn]) -> Self {
        let planned: Vec<_> = chain.into_iter().flat_map(Chain::all_filters).collect();
        let names: Vec<_> = planned.iter().map(|(_, filter)| filter.name()).collect();
        let reached = seen.map(|seen| [&seen.network[..], &seen.http].concat()).unwrap_or_default();
        let returned = seen.map(|seen| &seen.response[..]).unwrap_or_default();
        let requests = places(&names, &reached, 0..names.len());
        let responses = places(&names, returned, (0..names.len()).rev());

        let reply = seen.map(reply);
        let late_answerer = seen.and_then(|seen| seen.late_answerer.as_ref());
        let late_index = reached.iter().rposition(|name| Some(name) == late_answerer);
        let answered_at = late_index.map_or(reached.len(), |index| index + 1);

        let mut bands: Vec<Band> = Vec::new();
        for (index, (layer, filter)) in planned.iter().enumerate() {
            let stand_in = stand_ins.iter().find(|stand_in| stand_in.name == filter.name());
            let step = Step {
                name: printable(short(filter.name())),
                class: filter.origin.source.class(),
                detail: tooltip(filter),
                runs_as: stand_in.map_or("", |stand_in| stand_in.runs_as),
                request: requests[index],
                response: responses[index],
                is_unreached: seen.is_some() && requests[index].is_none(),
                answer: if requests[index] == Some(answered_at) { reply.clone() } else { None },
            };
            let label = band_label(*layer, filter);
            match bands.last_mut() {
                Some(band) if band.label == label => band.steps.push(step),
                _ => bands.push(Band { label, is_phase: filter.origin.slot.is_some(), steps: vec![step] }),
            }
        }
        let title = reply.map_or(title.to_owned(), |reply| format!("{title}: {reply}"));
        let replayed = seen.iter().flat_map(|seen| &seen.replayed).map(|earlier| format!(", replayed {earlier}"));
        let title = title + &replayed.collect::<String>();
        Self { title: printable(&title), bands }
    }
}

/// For each filter, its place among the marks. A mark goes to the next filter of its name in `order`, so that two of
/// one name are told apart.
fn places(names: &[&str], marks: &[String], order: impl Iterator<Item = usize>) -> Vec<Option<usize>> {
    let mut places = vec![None; names.len()];
    let mut unmarked: Vec<_> = order.collect();
    for (place, mark) in marks.iter().enumerate() {
        if let Some(position) = unmarked.iter().position(|&index| names[index] == mark) {
            places[unmarked.remove(position)] = Some(place + 1);
        }
    }
    places
}

fn reply(seen: &Observation) -> String {
    match seen.status {
        Some(status) => status.to_string(),
        None if seen.is_closed => "closed".to_owned(),
        None => "answered".to_owned(),
    }
}

fn tooltip(filter: &Filter) -> String {
    let origin = &filter.origin;
    let lines = format!("{}\n{}: {} {}", filter.name(), origin.source, origin.reason, origin.rules.join(" "));
    printable(&lines).replace("\\n", " · ")
}

fn band_label(layer: Layer, filter: &Filter) -> String {
    match filter.origin.slot {
        Some(phase) => phase.name().replace("UNSPECIFIED_PHASE", "no phase"),
        None if layer == Layer::Network => "network".to_owned(),
        None => "HTTP".to_owned(),
    }
}
