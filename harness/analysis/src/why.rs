//! Why one filter runs before another, and the smallest edit that reverses them.

use std::sync::Arc;

use chainproof_mesh::{Mesh, Proxy};
use chainproof_planner::config::{Chain, Connection, Dialling, Filter, Source};
use chainproof_planner::{self as planner, Options};
use chainproof_resources::dialect::{Mixing, Phase};
use chainproof_resources::edit::{Edit, edited};
use chainproof_resources::names::{HCM, Layer, short};
use chainproof_resources::{Inputs, Kind, LoadOptions, Meta};
use itertools::join;
use serde::Serialize;
use serde_json::{Value, json};

use crate::chains::predicts_rejection;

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

/// `None` unless both filters are in the chain.
pub fn why(
    inputs: &Inputs,
    load: &LoadOptions,
    proxy: &Proxy,
    connection: &Connection,
    chain: &Chain,
    names: [&str; 2],
) -> Option<Why> {
    let filters: Vec<_> = chain.all_filters().collect();
    let position = |name: &str| filters.iter().position(|(_, filter)| filter.name() == name);
    let (a, b) = (position(names[0])?, position(names[1])?);
    let ((first_layer, first), (second_layer, second)) = (filters[a.min(b)], filters[a.max(b)]);
    let before: Vec<_> = filters.iter().map(|(_, filter)| filter.name()).collect();

    let trials = Trials { load, proxy, connection, before: &before, pair: [first.name(), second.name()] };
    let mixing = load.control_plane.mixing();
    let mut candidates = [candidates(second, first, true, mixing), candidates(first, second, false, mixing)].concat();
    candidates.retain(|_| first_layer == second_layer);
    let change = trials.best(inputs, candidates).map(|(also_passes, (meta, edits))| {
        let at = meta.locate(&edits[0].path);
        Reversal { resource: meta.to_string(), file: at.file.name.clone(), line: at.line, edits, also_passes }
    });
    let reason = if first_layer == second_layer {
        reason(first, second)
    } else {
        "network filters run before all HTTP filters (B18)".to_owned()
    };
    Some(Why { first: first.name().to_owned(), second: second.name().to_owned(), reason, change })
}

type Candidate<'a> = (&'a Arc<Meta>, Vec<Edit>);

/// Plans an input again with edits, to see what they do to one chain.
struct Trials<'a> {
    load: &'a LoadOptions,
    proxy: &'a Proxy,
    connection: &'a Connection,
    before: &'a [&'a str],
    pair: [&'a str; 2],
}

impl Trials<'_> {
    /// The edit that moves least else, and of those the smallest. It may be one field larger than the smallest of all.
    fn best<'c>(&self, inputs: &Inputs, mut candidates: Vec<Candidate<'c>>) -> Option<(Vec<String>, Candidate<'c>)> {
        // Most of a large input is routes, on which a chain's order seldom depends.
        let mut few = inputs.clone();
        few.manifests.retain(|manifest| {
            !matches!(
                manifest.kind,
                Kind::Ingress | Kind::VirtualService | Kind::HttpRoute | Kind::Gateway | Kind::Service
            )
        });
        let screen = if self.chain(&few).is_some_and(|names| names == self.before) { &few } else { inputs };
        candidates.sort_by_key(|(_, edits)| edits.len());
        let mut working: Vec<(Vec<String>, Candidate)> = Vec::new();
        for candidate in candidates {
            let is_beaten = |(passed, (_, edits)): &(Vec<String>, Candidate)| {
                passed.is_empty() || candidate.1.len() > edits.len() + 1
            };
            if working.iter().any(is_beaten) {
                break;
            }
            working.extend(self.passed(screen, &candidate).map(|passed| (passed, candidate)));
        }
        working.sort_by_key(|(passed, _)| passed.len());
        working.into_iter().find_map(|(_, candidate)| Some((self.passed(inputs, &candidate)?, candidate)))
    }

    /// The chain's filters, if Envoy would take their order.
    fn chain(&self, inputs: &Inputs) -> Option<Vec<String>> {
        let mesh = Mesh::load(inputs, self.load).ok()?;
        let options = Options { connections: std::slice::from_ref(self.connection), ..Options::default() };
        let config = planner::plan(&mesh, self.proxy, options).ok()?.config;
        let dial = config.dial(self.proxy.role, self.connection)?;
        let names = config.chain_of(&dial)?.all_filters().map(|(_, filter)| filter.name().to_owned());
        (!predicts_rejection(&config.listeners[dial.listener])).then(|| names.collect())
    }

    /// The other filters that the pair passes, if the edits reverse it.
    fn passed(&self, inputs: &Inputs, (meta, edits): &Candidate) -> Option<Vec<String>> {
        let after = self.chain(&edited(inputs, &meta.manifest, edits))?;
        let was = |name: &str| self.before.iter().position(|held| *held == name);
        let is = |name: &str| after.iter().position(|held| held == name);
        let [first, second] = self.pair;
        if is(second)? > is(first)? || after.len() < self.before.len() {
            return None;
        }
        let places = self.pair.map(|own| (was(own), is(own)));
        let is_passed = |other: &str| places.iter().any(|&(old, new)| (old < was(other)) != (new < is(other)));
        let others = self.before.iter().filter(|name| !self.pair.contains(name));
        Some(others.filter(|name| is_passed(name)).map(ToString::to_string).collect())
    }
}

fn reason(first: &Filter, second: &Filter) -> String {
    let is_patched_in =
        |filter: &Filter| filter.origin.slot.is_none() && matches!(filter.origin.source, Source::Patch(_));
    let decisive = match (first.origin.slot, second.origin.slot) {
        (Some(a), Some(b)) if a == b && rank(first) != rank(second) => {
            "They share a slot, and the higher priority runs first (O4, M3)."
        }
        (Some(a), Some(b)) if a == b => {
            "They tie in one slot, where plugins come first, and then namespace, age and name decide (O5, M3)."
        }
        (Some(_), Some(_)) => "They are in different slots, and the phase counts before any priority (O4).",
        _ if is_patched_in(first) && is_patched_in(second) => {
            "Patches placed both, in the order of `priority`, namespace, age and name (O1, P22)."
        }
        _ if is_patched_in(first) || is_patched_in(second) => {
            "A patch placed one of them by its operation and anchor, which no plugin priority affects (P12)."
        }
        _ => "The control plane's skeleton fixes their places.",
    };
    let each = [first, second].map(|filter| {
        format!("{}: {} ({}).", short(filter.name()), filter.origin.reason, filter.origin.rules.join(", "))
    });
    format!("{decisive} {}", join(each, " "))
}

fn rank(filter: &Filter) -> Option<i64> {
    match &filter.origin.source {
        Source::Plugin(plugin) => Some(plugin.rank().into()),
        Source::Patch(patch) => patch.slot.map(|slot| slot.priority.into()),
        _ => None,
    }
}

/// Every combination of edits that might move a filter ahead of, or behind, another.
fn candidates<'a>(moved: &'a Filter, other: &Filter, ahead: bool, mixing: Mixing) -> Vec<(&'a Arc<Meta>, Vec<Edit>)> {
    let Some(meta) = moved.origin.source.resource().filter(|meta| !meta.is_installed()) else { return Vec::new() };
    let set = |path: &str, value: Value| vec![Edit { path: path.to_owned(), value }];
    let outranking =
        rank(other).map(|rank| if rank == i64::from(i32::MIN) { 0 } else { rank + if ahead { 1 } else { -1 } });
    let ranks = |path: &str| outranking.into_iter().map(|rank| set(path, rank.into())).collect::<Vec<_>>();
    let phases = |path: &str| {
        let values =
            Phase::ALL.map(|phase| if phase == Phase::Unspecified { Value::Null } else { phase.name().into() });
        values.map(|value| set(path, value)).to_vec()
    };
    let dimensions = match &moved.origin.source {
        Source::Plugin(_) => vec![ranks("/spec/priority"), phases("/spec/phase")],
        Source::Patch(patch) => {
            let others_priority =
                other.origin.source.resource().and_then(|meta| meta.manifest.spec()["priority"].as_i64()).unwrap_or(0);
            let priorities = [1, -1].map(|step| set("/spec/priority", (others_priority + step).into())).to_vec();
            let operation = |name: &str| set(&patch.pointer("/patch/operation"), name.into());
            let operations = vec![
                operation(if ahead { "INSERT_BEFORE" } else { "INSERT_AFTER" }),
                operation("INSERT_FIRST"),
                operation("ADD"),
            ];
            let anchor = match patch.matches.filter() {
                None if patch.apply_to.layer() == Some(Layer::Http) => set(
                    &patch.pointer("/match/listener/filterChain/filter"),
                    json!({"name": HCM, "subFilter": {"name": other.name()}}),
                ),
                _ => set(&patch.pointer(patch.anchor_pointer()), other.name().into()),
            };
            let mixed = (mixing != Mixing::None).then(|| [ranks("/spec/wasmPriority"), phases("/spec/wasmPhase")]);
            mixed.into_iter().flatten().chain([priorities, operations, vec![anchor]]).collect()
        }
        _ => Vec::new(),
    };
    let changes_something =
        |edits: &&Vec<Edit>| meta.document().value().pointer(&edits[0].path).unwrap_or(&Value::Null) != &edits[0].value;
    let combinations = dimensions.iter().fold(vec![Vec::new()], |so_far, choices| {
        let extended = so_far.iter().flat_map(|edits| {
            choices.iter().filter(changes_something).map(move |more| [edits.clone(), more.clone()].concat())
        });
        so_far.iter().cloned().chain(extended).collect()
    });
    combinations.into_iter().filter(|edits| !edits.is_empty()).map(|edits| (meta, edits)).collect()
}
