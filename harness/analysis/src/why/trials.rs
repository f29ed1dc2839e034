//! Finds out which of the changes that might reverse two filters do.

use chainproof_planner::config::{Config, Filter};
use chainproof_resources::edit::edited;
use chainproof_resources::{Inputs, Kind};
use chainproof_source::Document;
use itertools::Itertools;
use serde_json::Value;

use super::candidates::Candidate;
use crate::chains::chains;
use crate::replan::Replanner;

pub(super) struct Trials<'a> {
    pub replanner: Replanner<'a>,
    /// The names of the chain's filters before any edit.
    pub order: &'a [&'a str],
    pub first: &'a str,
    pub second: &'a str,
}

/// A change that reverses the two filters.
pub(super) struct Success<Change> {
    pub change: Change,
    /// The other filters that either of the two changes places with.
    pub also_passes: Vec<String>,
}

impl Success<Candidate<'_>> {
    fn beats(&self, untried: &Candidate) -> bool {
        self.also_passes.is_empty() || untried.edits.len() > self.change.edits.len() + 1
    }
}

impl Trials<'_> {
    /// The edit that moves least else, and of those the smallest. It may be one field larger than the smallest of all.
    pub fn best_edit<'c>(&self, inputs: &Inputs, mut candidates: Vec<Candidate<'c>>) -> Option<Success<Candidate<'c>>> {
        // Most of a large input is routes, on which a chain's order seldom depends. So the candidates are tried
        // without them, and only the winner on the whole input.
        let reduced = without_routes(inputs);
        let is_faithful = self.replanner.order(&reduced).is_some_and(|order| order == self.order);
        let quick_inputs = if is_faithful { &reduced } else { inputs };

        candidates.sort_by_key(|candidate| candidate.edits.len());
        let mut successes: Vec<Success<Candidate>> = Vec::new();
        for candidate in candidates {
            if successes.iter().any(|success| success.beats(&candidate)) {
                break;
            }
            successes.extend(self.attempt(quick_inputs, candidate));
        }
        successes.sort_by_key(|success| success.also_passes.len());
        successes.into_iter().find_map(|success| self.attempt(inputs, success.change))
    }

    fn attempt<'c>(&self, inputs: &Inputs, candidate: Candidate<'c>) -> Option<Success<Candidate<'c>>> {
        let new_order = self.replanner.order(&edited(inputs, &candidate.resource.manifest, &candidate.edits))?;
        Some(Success { also_passes: self.passed(&new_order)?, change: candidate })
    }

    /// The first of these new resources that reverses the pair, and leaves every chain of the proxy the filters it had.
    pub fn first_addition(&self, inputs: &Inputs, manifests: Vec<Value>) -> Option<Success<Value>> {
        let before = self.replanner.config(inputs)?;
        manifests.into_iter().find_map(|manifest| {
            let mut extended = inputs.clone();
            extended.add(Document::generated("<a new resource>", manifest.clone())).ok()?;
            let after = self.replanner.config(&extended).filter(|after| has_same_filters(&before, after))?;
            Some(Success { also_passes: self.passed(&self.replanner.order_in(&after)?)?, change: manifest })
        })
    }

    /// The other filters that either of the two has passed. `None` unless the pair is reversed, and no filter is lost.
    fn passed(&self, new_order: &[String]) -> Option<Vec<String>> {
        let was_at = |name: &str| self.order.iter().position(|held| *held == name);
        let is_at = |name: &str| new_order.iter().position(|held| held == name);
        if is_at(self.second)? > is_at(self.first)? || new_order.len() < self.order.len() {
            return None;
        }
        let pair = [self.first, self.second];
        let is_passed =
            |other: &str| pair.iter().any(|own| (was_at(own) < was_at(other)) != (is_at(own) < is_at(other)));
        Some(
            self.order.iter().filter(|name| !pair.contains(name) && is_passed(name)).map(ToString::to_string).collect(),
        )
    }
}

/// Whether each chain has the same filters with the same configs, in any order.
fn has_same_filters(before: &Config, after: &Config) -> bool {
    fn by_name(config: &Config) -> impl Iterator<Item = Vec<&Value>> {
        chains(config).map(|chain| {
            let filters = chain.all_filters().map(|(_, filter)| filter);
            filters.sorted_by_key(|&filter| Filter::name(filter)).map(|filter| &*filter.body).collect()
        })
    }
    let serves = |extension: &Value| after.extensions.contains(extension);
    by_name(before).eq(by_name(after)) && before.extensions.iter().all(serves)
}

fn without_routes(inputs: &Inputs) -> Inputs {
    let for_routing = [Kind::Ingress, Kind::VirtualService, Kind::HttpRoute, Kind::Gateway, Kind::Service];
    let mut reduced = inputs.clone();
    reduced.manifests.retain(|manifest| !for_routing.contains(&manifest.kind));
    reduced
}
