//! Why one filter runs before another, and the smallest change that reverses them.

mod candidates;
mod moves;
mod reason;
mod trials;

use candidates::{Candidate, Direction, candidates};
use chainproof_mesh::Mesh;
use chainproof_planner::config::Chain;
use chainproof_resources::Inputs;
use chainproof_resources::edit::Edit;
use chainproof_resources::names::Layer;
use chainproof_source::Location;
use chainproof_xds::proto::text;
use moves::Site;
use serde::Serialize;
use serde_json::Value;
use trials::{Success, Trials};

use crate::replan::Replanner;

#[derive(Serialize)]
pub struct Why {
    pub first: String,
    pub second: String,
    pub reason: String,
    /// `None` if no change that was tried reverses them.
    pub change: Option<Reversal>,
}

#[derive(Serialize)]
pub struct Reversal {
    pub resource: String,
    /// `None` for a new resource.
    #[serde(flatten, serialize_with = "file_and_line")]
    pub at: Option<Location>,
    pub edits: Vec<Edit>,
    /// The new resource, where no edit will do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Value>,
    /// The other filters that either of the two changes places with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also_passes: Vec<String>,
}

fn file_and_line<S: serde::Serializer>(at: &Option<Location>, output: S) -> Result<S::Ok, S::Error> {
    let fields = at.iter().flat_map(|at| [("file", Value::from(at.file.name.as_str())), ("line", at.line.into())]);
    output.collect_map(fields)
}

/// `None` unless both filters are in the chain. Their names may come in either order. `mesh` is that of `inputs`.
pub fn why(inputs: &Inputs, mesh: &Mesh, replanner: Replanner, chain: &Chain, [one, other]: [&str; 2]) -> Option<Why> {
    let filters: Vec<_> = chain.all_filters().collect();
    let order: Vec<_> = filters.iter().map(|(_, filter)| filter.name()).collect();
    let one = order.iter().position(|name| *name == one)?;
    let other = order.iter().position(|name| *name == other)?;
    let (layer, first) = filters[one.min(other)];
    let (second_layer, second) = filters[one.max(other)];
    let answer =
        |reason, change| Why { first: first.name().to_owned(), second: second.name().to_owned(), reason, change };
    if layer != second_layer {
        return Some(answer("network filters run before all HTTP filters (B18)".to_owned(), None));
    }

    let mixing = mesh.control_plane.mixing();
    let mut edits = candidates(second, Direction::AheadOf, first, mixing);
    edits.extend(candidates(first, Direction::Behind, second, mixing));
    let trials = Trials { replanner, order: &order, first: first.name(), second: second.name() };
    let by_new_resource = || {
        let list = if layer == Layer::Http { &chain.manager()?.http } else { &chain.filters };
        let index = |name: &str| list.iter().position(|filter| filter.name() == name);
        let site = Site { mesh, proxy: replanner.proxy, port: replanner.connection.port, layer, filters: list };
        trials.first_addition(inputs, site.manifests(index(first.name())?, index(second.name())?)).map(Reversal::adding)
    };
    let change = trials.best_edit(inputs, edits).map(Reversal::editing).or_else(by_new_resource);
    Some(answer(reason::explain(first, second), change))
}

impl Reversal {
    fn editing(Success { change: Candidate { resource, edits }, also_passes }: Success<Candidate>) -> Self {
        let at = Some(resource.locate(&edits[0].path));
        Self { resource: resource.to_string(), at, edits, manifest: None, also_passes }
    }

    fn adding(Success { change: manifest, also_passes }: Success<Value>) -> Self {
        let metadata = &manifest["metadata"];
        let resource = format!("EnvoyFilter {}/{}", text(&metadata["namespace"]), text(&metadata["name"]));
        Self { resource, at: None, edits: Vec::new(), manifest: Some(manifest), also_passes }
    }
}
