//! Plans an input again with edits, to see what they do to one chain.

use chainproof_mesh::{LoadOptions, Mesh, Proxy};
use chainproof_planner::config::{Connection, Dialling};
use chainproof_planner::{self as planner, Options};
use chainproof_resources::edit::edited;
use chainproof_resources::{Inputs, Kind};

use super::candidates::Candidate;
use crate::chains::predicts_rejection;

pub(super) struct Trials<'a> {
    pub load: &'a LoadOptions,
    pub proxy: &'a Proxy,
    pub connection: &'a Connection,
    /// The names of the chain's filters before any edit.
    pub order: &'a [&'a str],
    pub first: &'a str,
    pub second: &'a str,
}

/// A candidate that reverses the two filters.
pub(super) struct Success<'a> {
    pub candidate: Candidate<'a>,
    /// The other filters that either of the two changes places with.
    pub also_passes: Vec<String>,
}

impl Success<'_> {
    fn beats(&self, untried: &Candidate) -> bool {
        self.also_passes.is_empty() || untried.edits.len() > self.candidate.edits.len() + 1
    }
}

impl Trials<'_> {
    /// The edit that moves least else, and of those the smallest. It may be one field larger than the smallest of all.
    pub fn best<'c>(&self, inputs: &Inputs, mut candidates: Vec<Candidate<'c>>) -> Option<Success<'c>> {
        // Most of a large input is routes, on which a chain's order seldom depends. So the candidates are tried
        // without them, and only the winner on the whole input.
        let reduced = without_routes(inputs);
        let is_faithful = self.planned_order(&reduced).is_some_and(|order| order == self.order);
        let quick_inputs = if is_faithful { &reduced } else { inputs };

        candidates.sort_by_key(|candidate| candidate.edits.len());
        let mut successes: Vec<Success> = Vec::new();
        for candidate in candidates {
            if successes.iter().any(|success| success.beats(&candidate)) {
                break;
            }
            successes.extend(self.attempt(quick_inputs, candidate));
        }
        successes.sort_by_key(|success| success.also_passes.len());
        successes.into_iter().find_map(|success| self.attempt(inputs, success.candidate))
    }

    /// `None` unless the edits reverse the pair, and lose no filter.
    fn attempt<'c>(&self, inputs: &Inputs, candidate: Candidate<'c>) -> Option<Success<'c>> {
        let new_order = self.planned_order(&edited(inputs, &candidate.resource.manifest, &candidate.edits))?;
        let was_at = |name: &str| self.order.iter().position(|held| *held == name);
        let is_at = |name: &str| new_order.iter().position(|held| held == name);
        if is_at(self.second)? > is_at(self.first)? || new_order.len() < self.order.len() {
            return None;
        }
        let pair = [self.first, self.second];
        let is_passed =
            |other: &str| pair.iter().any(|own| (was_at(own) < was_at(other)) != (is_at(own) < is_at(other)));
        let passed = self.order.iter().filter(|name| !pair.contains(name) && is_passed(name));
        Some(Success { candidate, also_passes: passed.map(ToString::to_string).collect() })
    }

    /// The names of the chain's filters, if Envoy would take their order.
    fn planned_order(&self, inputs: &Inputs) -> Option<Vec<String>> {
        let mesh = Mesh::load(inputs, self.load).ok()?;
        let options = Options { connections: std::slice::from_ref(self.connection), ..Options::default() };
        let config = planner::plan(&mesh, self.proxy, options).ok()?.config;
        let dial = config.dial(self.proxy.role, self.connection)?;
        if predicts_rejection(&config.listeners[dial.listener]) {
            return None;
        }
        Some(config.chain_of(&dial)?.all_filters().map(|(_, filter)| filter.name().to_owned()).collect())
    }
}

fn without_routes(inputs: &Inputs) -> Inputs {
    let for_routing = [Kind::Ingress, Kind::VirtualService, Kind::HttpRoute, Kind::Gateway, Kind::Service];
    let mut reduced = inputs.clone();
    reduced.manifests.retain(|manifest| !for_routing.contains(&manifest.kind));
    reduced
}
