//! Why one filter runs before another, and the smallest edit that reverses them.

mod candidates;
mod reason;
mod trials;

use candidates::{Direction, candidates};
use chainproof_mesh::{LoadOptions, Proxy};
use chainproof_planner::config::{Chain, Connection};
use chainproof_resources::Inputs;
use chainproof_resources::edit::Edit;
use serde::Serialize;
use trials::{Success, Trials};

#[derive(Serialize)]
pub struct Why {
    pub first: String,
    pub second: String,
    pub reason: String,
    /// `None` if no edit to either filter's resource reverses them in this dialect.
    pub change: Option<Reversal>,
}

#[derive(Serialize)]
pub struct Reversal {
    pub resource: String,
    pub file: String,
    pub line: u32,
    pub edits: Vec<Edit>,
    /// The other filters that either of the two changes places with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_passes: Vec<String>,
}

/// `None` unless both filters are in the chain. Their names may come in either order.
pub fn why(
    inputs: &Inputs,
    load: &LoadOptions,
    proxy: &Proxy,
    connection: &Connection,
    chain: &Chain,
    [one, other]: [&str; 2],
) -> Option<Why> {
    let filters: Vec<_> = chain.all_filters().collect();
    let order: Vec<_> = filters.iter().map(|(_, filter)| filter.name()).collect();
    let one = order.iter().position(|name| *name == one)?;
    let other = order.iter().position(|name| *name == other)?;
    let (first_layer, first) = filters[one.min(other)];
    let (second_layer, second) = filters[one.max(other)];
    let answer =
        |reason, change| Why { first: first.name().to_owned(), second: second.name().to_owned(), reason, change };
    if first_layer != second_layer {
        return Some(answer("network filters run before all HTTP filters (B18)".to_owned(), None));
    }

    let mixing = load.control_plane.mixing();
    let mut edits = candidates(second, Direction::AheadOf, first, mixing);
    edits.extend(candidates(first, Direction::Behind, second, mixing));
    let trials = Trials { load, proxy, connection, order: &order, first: first.name(), second: second.name() };
    Some(answer(reason::explain(first, second), trials.best(inputs, edits).map(Reversal::new)))
}

impl Reversal {
    fn new(Success { candidate, also_passes }: Success) -> Self {
        let at = candidate.resource.locate(&candidate.edits[0].path);
        let resource = candidate.resource.to_string();
        Self { resource, file: at.file.name.clone(), line: at.line, edits: candidate.edits, also_passes }
    }
}
