//! The result of comparing two sides.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use chainproof_resources::finding::Finding;

use super::admission::Admission;
use super::change::{Cause, Unjudged};
use super::doubts::Doubt;
use super::group::Group;
use super::pairs::Pair;

#[derive(Default)]
pub struct Comparison {
    /// All of them, changed or not.
    pub proxies: Vec<Pair>,
    /// The user's first, and the most dangerous of those first.
    pub groups: Vec<Group>,
    /// The changes to who gets in that are in no proxy's config.
    pub admissions: Vec<Admission>,
    /// The proxies with any change, in sets that have equal configs. The most dangerous set is first.
    pub alike: Vec<Vec<usize>>,
    /// The sidecars for which only some of the changed services are named, since there are so many.
    pub abridged: BTreeSet<usize>,
    /// Whether there were too many edits to find the one behind every change.
    pub has_unsettled_causes: bool,
    /// The edited mesh resources that no change was traced to.
    pub untraced: Vec<Cause>,
    /// What the model does not read in an edited resource.
    pub left_out: Vec<Finding>,
    /// The edits that no plan has, so that no request can show their effect either.
    pub unjudged: Vec<Unjudged>,
    /// What the changes rest on, under the first proxy of each set in `alike`.
    pub doubts: BTreeMap<usize, Vec<Doubt>>,
    /// The gaps in the input that were filled for a proxy that changes.
    pub assumed: BTreeSet<String>,
}

impl Comparison {
    pub fn differs(&self) -> bool {
        self.groups.iter().any(Group::counts) || !self.admissions.is_empty()
    }

    /// How many proxies these are. The two directions of a sidecar are one.
    pub fn count(&self, proxies: impl IntoIterator<Item = usize>) -> usize {
        let identities = proxies.into_iter().map(|index| {
            let Pair { workload, latest, .. } = &self.proxies[index];
            (workload, &latest.namespace, &latest.labels, latest.role.is_sidecar())
        });
        identities.collect::<HashSet<_>>().len()
    }

    /// The indices of the proxies that differ.
    pub fn changed(&self) -> BTreeSet<usize> {
        let sites = self.groups.iter().filter(|group| group.counts()).flat_map(|group| &group.sites);
        sites.map(|site| site.proxy).collect()
    }
}
