//! What changes for every proxy, from one mesh or control plane to another.
//!
//! ```text
//! edits, scope   the resources that differ, and the proxies that each can reach
//! pairs          which proxy of the new side is which of the old
//! jobs, extent   equal proxies as one job, and how much of each to plan
//! proxy          both plans of one job, compared
//! causes, judge  the line behind each change, whose it is, and what is at stake
//! group          equal changes said once
//! unseen         the edits whose effect the plans cannot show
//! hidden, listed those of them that are in another file's shadow, or in a kustomization
//! doubts         the changes whose effect only requests can show
//! ```

mod causes;
mod change;
mod doubts;
mod edits;
mod extent;
mod group;
mod hidden;
mod jobs;
mod judge;
mod listed;
mod pairs;
mod patches;
mod proxy;
mod real;
mod scope;
#[cfg(test)]
mod tests;
mod unseen;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use causes::Causes;
use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Hints;
use chainproof_planner::config::Connection;
use chainproof_resources::finding::{self, Finding};
use chainproof_source::error::Result;
pub use chainproof_xds::compare::Object;
pub use change::{Author, Cause, Change, Risk, Verb, What};
pub use doubts::{Basis, Doubt};
use edits::Edits;
pub use group::{Group, Link, Site, gather};
pub use pairs::Pair;
use proxy::Compared;
pub use real::compare_with_real;
use unseen::Gaps;
pub use unseen::Unjudged;

/// Up to this many services, counted once for each distinct sidecar, every outbound side is planned in full.
const SERVICES_PLANNED_IN_FULL: usize = 5_000;

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub mesh: &'a Mesh,
    pub hints: &'a Hints,
}

pub struct Sides<'a> {
    pub old: Side<'a>,
    pub new: Side<'a>,
    /// With a port or a name, only the chains that take it are compared.
    pub connection: &'a Connection,
}

#[derive(Default)]
pub struct Comparison {
    /// All of them, changed or not.
    pub proxies: Vec<Pair>,
    /// The user's first, and the most dangerous of those first.
    pub groups: Vec<Group>,
    /// The proxies with any change, in sets that have equal configs. The most dangerous set is first.
    pub alike: Vec<Vec<usize>>,
    /// How many sidecars' changes name only one of each kind of service that changes alike, since there are so many.
    pub abridged: usize,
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
        self.groups.iter().any(Group::counts)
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

impl Sides<'_> {
    pub fn compare(&self) -> Result<Comparison> {
        self.compare_within(SERVICES_PLANNED_IN_FULL)
    }

    fn compare_within(&self, budget: usize) -> Result<Comparison> {
        let edits = Edits::between(self.old.mesh, self.new.mesh);
        let (causes, proxies) = (Causes::index(&edits), pairs::pair_up(self));
        let jobs = self.jobs(&proxies, &edits);
        let (mut compared, abridged) = self.run(&jobs, &causes, budget)?;
        let groups = group::groups(jobs.iter().zip(&compared).map(|(job, result)| (&job.alike[..], &result.found[..])));

        let doubts =
            jobs.iter().zip(&mut compared).map(|(job, result)| (job.alike[0], std::mem::take(&mut result.doubts)));
        let doubts = doubts.collect();

        let worst = |result: &Compared| result.found.iter().map(|found| (found.change.by, found.change.risk)).min();
        let mut alike: Vec<_> =
            jobs.into_iter().zip(&compared).filter_map(|(job, result)| Some((worst(result)?, job.alike))).collect();
        alike.sort();
        let alike = alike.into_iter().map(|(_, proxies)| proxies).collect();

        let assumed = compared.into_iter().flat_map(|result| result.assumed).collect();
        let gaps = Gaps::find(&edits, self.old.mesh, self.new.mesh, |mesh| &mesh.findings);
        let tls_gaps = Gaps::find(&edits, self.old.mesh, self.new.mesh, |mesh| &mesh.unplanned_tls);
        let mut unjudged = gaps.edited(self, &proxies);
        unjudged.extend(tls_gaps.edited(self, &proxies));
        unjudged.extend(hidden::edits(self.old.mesh, self.new.mesh));
        unjudged.extend(listed::edits(self.old.mesh, self.new.mesh));
        unjudged.extend(unseen::left_to_ztunnel(&edits, &causes, [self.old.mesh, self.new.mesh]));
        let mut left_out = gaps.findings();
        finding::tidy(&mut left_out);
        Ok(Comparison {
            untraced: unseen::untraced(&edits, &causes, &groups),
            proxies,
            groups,
            alike,
            abridged,
            left_out,
            unjudged,
            doubts,
            assumed,
        })
    }

    fn control_planes_differ(&self) -> bool {
        let [old, new] = [self.old, self.new].map(|side| &side.mesh.control_plane);
        (old.dialect.name, old.mixed_sort, &old.switches) != (new.dialect.name, new.mixed_sort, &new.switches)
    }
}
