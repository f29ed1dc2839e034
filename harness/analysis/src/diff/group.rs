//! Says equal changes once for all the proxies that have them.

use std::sync::Arc;

use super::change::{Author, Change};
use super::found::{Found, Link};
use super::gather::gather;
use super::old_and_new::OldAndNew;

/// Changes that happen in just the same places.
pub struct Group {
    pub changes: Vec<Change>,
    pub sites: Vec<Site>,
    /// The first chain that they happen in, before and after.
    pub example: Option<Arc<OldAndNew<Vec<Link>>>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Site {
    /// An index into the comparison's proxies.
    pub proxy: usize,
    /// Empty for changes to routes, clusters and patches.
    pub chains: Arc<[String]>,
}

impl Group {
    pub fn by(&self) -> Author {
        self.changes.first().map_or(Author::User, |change| change.by)
    }

    pub fn counts(&self) -> bool {
        self.changes.iter().any(Change::counts)
    }
}

/// The changes that some equal proxies all have.
pub(super) struct Shared<'a> {
    pub proxies: &'a [usize],
    pub found: &'a [Found],
}

/// What the changes of a group have in common.
#[derive(PartialEq, Eq, Hash)]
struct GroupKey<'a> {
    by: Author,
    counts: bool,
    is_about_patch: bool,
    places: Vec<SharedPlace<'a>>,
}

#[derive(PartialEq, Eq, Hash)]
struct SharedPlace<'a> {
    /// An index into the sets of equal proxies.
    set: usize,
    chains: &'a Arc<[String]>,
}

/// The most dangerous group is first.
pub(super) fn groups(sets: &[Shared]) -> Vec<Group> {
    let occurrences = sets
        .iter()
        .enumerate()
        .flat_map(|(set, shared)| shared.found.iter().map(move |found| (&found.change, (set, found))));
    let keyed_changes = gather(occurrences).into_iter().map(|(change, occurrences)| {
        let example = occurrences.iter().find_map(|(_, found)| found.example.clone());
        let places = occurrences.into_iter().map(|(set, found)| SharedPlace { set, chains: &found.chains }).collect();
        let key = GroupKey { by: change.by, counts: change.counts(), is_about_patch: change.object.is_none(), places };
        (key, (change, example))
    });
    let mut groups = Vec::new();
    for (key, members) in gather(keyed_changes) {
        let example = members.iter().find_map(|(_, example)| example.clone());
        let mut changes: Vec<_> = members.into_iter().map(|(change, _)| change.clone()).collect();
        changes.sort_by_key(|change| (change.is_implied, change.risk));
        groups.push(Group { changes, sites: sites(sets, &key.places), example });
    }
    groups.sort_by_key(|group| (group.by(), !group.counts(), group.changes.first().map(|change| change.risk)));
    groups
}

fn sites(sets: &[Shared], places: &[SharedPlace]) -> Vec<Site> {
    let mut sites = Vec::new();
    for place in places {
        sites.extend(sets[place.set].proxies.iter().map(|&proxy| Site { proxy, chains: place.chains.clone() }));
    }
    sites.sort_by_key(|site| site.proxy);
    sites.dedup();
    sites
}
