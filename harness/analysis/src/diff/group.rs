//! Says equal changes once: first across the chains of a proxy, and then across proxies.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use chainproof_planner::config::Chain;
use chainproof_resources::names::Layer;
use chainproof_xds::compare::rbac_action;

use super::{Author, Change, What};

/// Changes that happen in just the same places.
pub struct Group {
    pub changes: Vec<Change>,
    pub sites: Vec<Site>,
    /// The first chain that they happen in, before and after.
    pub example: Option<Arc<[Vec<Link>; 2]>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Site {
    /// An index into the comparison's proxies.
    pub proxy: usize,
    /// Empty for changes to routes, clusters and patches.
    pub chains: Arc<[String]>,
}

/// One filter of a chain, for a picture.
pub struct Link {
    pub name: String,
    pub layer: Layer,
    pub action: Option<String>,
    /// The kind of resource that it comes from.
    pub class: &'static str,
}

pub(super) fn links(chain: Option<&Chain>) -> Vec<Link> {
    let filters = chain.into_iter().flat_map(Chain::all_filters);
    let links = filters.map(|(layer, filter)| Link {
        name: filter.name().to_owned(),
        layer,
        action: rbac_action(filter).map(str::to_owned),
        class: filter.origin.source.class(),
    });
    links.collect()
}

/// One change to one proxy.
pub(super) struct Found {
    pub change: Change,
    pub chains: Arc<[String]>,
    pub example: Option<Arc<[Vec<Link>; 2]>>,
}

impl Change {
    /// Whether it makes the two sides differ. Settings that only the control planes spell differently do not.
    pub fn counts(&self) -> bool {
        self.by == Author::User || !(self.is_implied || matches!(self.what, What::Changed { .. }))
    }
}

impl Group {
    pub fn by(&self) -> Author {
        self.changes.first().map_or(Author::User, |change| change.by)
    }

    pub fn counts(&self) -> bool {
        self.changes.iter().any(Change::counts)
    }
}

/// The values of each key, with the keys in the order in which they first come.
pub fn gather<K: Hash + Eq, V>(entries: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut gathered: HashMap<K, (usize, Vec<V>)> = HashMap::new();
    for (key, value) in entries {
        let position = gathered.len();
        gathered.entry(key).or_insert_with(|| (position, Vec::new())).1.push(value);
    }
    let mut ordered: Vec<_> = gathered.into_iter().collect();
    ordered.sort_by_key(|(_, (position, _))| *position);
    ordered.into_iter().map(|(key, (_, values))| (key, values)).collect()
}

/// Each list of changes comes with the proxies that share it. The most dangerous group is first.
pub(super) fn groups<'a>(results: impl Iterator<Item = (&'a [usize], &'a [Found])>) -> Vec<Group> {
    let results: Vec<_> = results.collect();
    let each =
        results.iter().enumerate().flat_map(|(result, (_, found))| found.iter().map(move |found| (result, found)));
    let by_change = gather(each.map(|(result, found)| (&found.change, (result, found))));
    let by_places = gather(by_change.into_iter().map(|(change, places)| {
        let example = places.iter().find_map(|(_, found)| found.example.clone());
        let places: Vec<_> = places.into_iter().map(|(result, found)| (result, &found.chains)).collect();
        ((change.by, change.counts(), change.object.is_none(), places), (change, example))
    }));
    let mut groups = Vec::new();
    for ((.., places), members) in by_places {
        let sites = places
            .into_iter()
            .flat_map(|(result, chains)| results[result].0.iter().map(|&proxy| Site { proxy, chains: chains.clone() }));
        let mut sites: Vec<_> = sites.collect();
        sites.sort_by_key(|site| site.proxy);
        sites.dedup();
        let example = members.iter().find_map(|(_, example)| example.clone());
        let mut changes: Vec<_> = members.into_iter().map(|(change, _)| change.clone()).collect();
        changes.sort_by_key(|change| (change.is_implied, change.risk));
        groups.push(Group { changes, sites, example });
    }
    groups.sort_by_key(|group| (group.by(), !group.counts(), group.changes.first().map(|change| change.risk)));
    groups
}
