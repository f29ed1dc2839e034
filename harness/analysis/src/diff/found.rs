//! Turns the differences between two configs into changes, and says each once for all the chains that have it.

use std::collections::HashMap;
use std::sync::Arc;

use chainproof_mesh::Role;
use chainproof_planner::config::{Chain, Origin};
use chainproof_resources::names::Layer;
use chainproof_xds::compare::{Difference, Place, rbac_action};
use itertools::Itertools;

use super::change::{Author, Cause, Change, What};
use super::doubts::Basis;
use super::gather::gather;
use super::judge;
use super::old_and_new::OldAndNew;
use crate::entrance::Entrance;

/// One change to one proxy.
pub(super) struct Found {
    pub change: Change,
    pub chains: Arc<[String]>,
    /// The first of those chains, before and after.
    pub example: Option<Arc<OldAndNew<Vec<Link>>>>,
    /// What its effect rests on.
    pub bases: Vec<Basis>,
}

impl Found {
    pub fn outside_chains(change: Change) -> Self {
        Self { change, chains: Arc::default(), example: None, bases: Vec::new() }
    }
}

/// One filter of a chain, for a picture.
pub struct Link {
    pub name: String,
    pub layer: Layer,
    pub action: Option<String>,
    /// The kind of resource that it comes from.
    pub class: &'static str,
}

/// Whose change it is, and the line behind it, unless an edit turns out to make it.
pub(super) struct Blame {
    pub by: Author,
    pub cause: Option<Cause>,
}

pub(super) fn distinct(
    differences: &[Difference<Origin>],
    role: Role,
    blame: impl Fn(&Difference<Origin>) -> Blame,
) -> Vec<Found> {
    let equal_sets = gather(differences.iter().map(|difference| {
        let action = difference.filter.and_then(rbac_action);
        ((difference.object, &difference.name, &difference.step, action, difference.is_implied), difference)
    }));
    // Many changes are in the same chain, and share its picture.
    let mut pictures = HashMap::new();
    let mut found = Vec::new();
    for (_, occurrences) in equal_sets {
        let places = occurrences.iter().filter_map(|difference| difference.place);
        let mut places: Vec<_> = places.map(|place| NamedPlace::new(place, role)).collect();
        places.sort_by_key(|place| place.is_catch_all);
        let pictured = places.iter().map(|place| place.chains).find(|chains| chains.old.or(chains.new).is_some());
        let example = pictured.map(|chains| {
            let addresses = chains.map(|chain| chain.map(std::ptr::from_ref));
            pictures.entry(addresses).or_insert_with(|| Arc::new(chains.map(links))).clone()
        });
        let chains = places.iter().map(|place| &place.name).unique().cloned().collect();
        found.push(Found { change: as_change(occurrences[0], role, &blame), chains, example, bases: Vec::new() });
    }
    found
}

fn as_change(difference: &Difference<Origin>, role: Role, blame: impl Fn(&Difference<Origin>) -> Blame) -> Change {
    let what = What::of(difference.name.clone(), difference.step.clone());
    let Blame { by, cause } = blame(difference);
    Change {
        what: what.without_secrets(),
        object: Some(difference.object),
        action: difference.filter.and_then(rbac_action).map(str::to_owned),
        by,
        risk: judge::risk(difference, role),
        cause,
        with: Vec::new(),
        is_implied: difference.is_implied,
    }
}

/// A chain or a listener, with its name in a report.
struct NamedPlace<'a> {
    name: String,
    is_catch_all: bool,
    chains: OldAndNew<Option<&'a Chain>>,
}

impl<'a> NamedPlace<'a> {
    fn new(place: Place<'a, Origin>, role: Role) -> Self {
        let listener = place.listener;
        let chains = OldAndNew { old: place.old_chain, new: place.new_chain };
        match place.chain() {
            Some(chain) => {
                let entrance = Entrance::of(listener, chain, role);
                Self { name: entrance.to_string(), is_catch_all: entrance.port.is_none(), chains }
            }
            None => Self { name: format!("listener {}", listener.name()), is_catch_all: false, chains },
        }
    }
}

fn links(chain: Option<&Chain>) -> Vec<Link> {
    let filters = chain.into_iter().flat_map(Chain::all_filters);
    let links = filters.map(|(layer, filter)| Link {
        name: filter.name().to_owned(),
        layer,
        action: rbac_action(filter).map(str::to_owned),
        class: filter.origin.source.class(),
    });
    links.collect()
}
