//! Sends the same requests along whole paths of both meshes, and keeps those whose outcome differs.

mod because;
mod change;
mod forms;
mod lockstep;
mod targets;

use std::collections::{BTreeSet, HashSet};

use chainproof_analysis::diff::{Bearing, Cause, Comparison, OldAndNew, Sides};
use chainproof_mesh::{Proxy, Role};
use chainproof_network::Network;
pub use change::{Effect, PathChange, PathOutcome, Senders, Turn};
use lockstep::{Lockstep, Tried};
use targets::{Audience, Callers, Population, Target};

use crate::EnvoyPool;
use crate::error::Result;
use crate::path::{Client, Extent, Gaps, HopRole, PathOptions, Traveller, reads_identity};

/// A client is worth trying only with this many requests, however many others wait.
const SMALLEST_SHARE: usize = 25;
/// How many sets of clients a target is expected to have, at most, when the requests are shared out.
const USUAL_SETS: usize = 4;
/// So few clients are better named than called everyone.
const MOST_NAMED: usize = 2;

#[derive(Default)]
pub struct PathReview {
    /// Those that open, then those that break, then the others.
    pub changes: Vec<PathChange>,
    /// What the changes rest on. Any request counts for `has_ambient`.
    pub gaps: Gaps,
    /// The hosts and ports with more requests than the limit left room for.
    pub cut_short: BTreeSet<String>,
    pub(super) tried: usize,
    pub(super) unstable: usize,
    /// `None` on a side where no request came to an Envoy.
    pub(super) envoys: OldAndNew<Option<String>>,
    /// The edits for which some path was tried.
    pub(super) tried_for: BTreeSet<Cause>,
    /// The edits with a path that got no request at all.
    pub(super) untried: BTreeSet<Cause>,
    /// The hosts whose paths lead through other waypoints than they did.
    pub(super) change_waypoint: HashSet<String>,
    /// The proxies of either side that another workload's request came to, or one from outside.
    pub(super) crossed: HashSet<Proxy>,
}

/// The work on both meshes.
struct Comparer<'a, 'o, 'n> {
    lockstep: Lockstep<'a, 'o, 'n>,
    population: &'a Population<'a>,
    bearing: &'a Bearing,
    limit: usize,
    review: PathReview,
}

impl PathReview {
    /// `choices` are indices into the settings' Envoys. It takes two jobs of the pool.
    pub(super) async fn of(
        pool: &EnvoyPool,
        sides: &Sides<'_>,
        choices: OldAndNew<usize>,
        comparison: &Comparison,
        limit: usize,
    ) -> Result<Self> {
        if sides.are_narrowed() {
            return Ok(Self::default());
        }
        let networks = sides.networks();
        let networks = networks.as_ref();
        if !networks.each().any(has_workloads) {
            return Ok(Self::default());
        }
        let bearing = sides.bearing(comparison, networks, reads_identity);
        if bearing.concerns.is_empty() {
            return Ok(Self::default());
        }
        let population = Population::of(networks, &bearing.pods);
        let targets = targets::find(networks, &bearing.concerns, &population)?;
        let options = PathOptions { extent: Extent::Met, ..PathOptions::default() };
        let through_old = async |old: &Traveller<'_>| {
            let through_both = async |new: &Traveller<'_>| {
                let lockstep = Lockstep::new(old, new, &bearing.pods);
                let review = Self::default();
                Comparer { lockstep, population: &population, bearing: &bearing, limit, review }.run(&targets).await
            };
            pool.travel(choices.new, networks.new, options.clone(), through_both).await
        };
        pool.travel(choices.old, networks.old, options.clone(), through_old).await
    }
}

fn has_workloads(network: &Network) -> bool {
    network.pods().any(|pod| pod.has_application() && !pod.is_assumed())
}

impl Comparer<'_, '_, '_> {
    async fn run(mut self, targets: &[Target<'_>]) -> Result<PathReview> {
        for (place, target) in targets.iter().enumerate() {
            let later = targets.len() - place - 1;
            match target.callers {
                _ if self.review.tried == self.limit => self.leave_out(target),
                Callers::Outside => self.try_from_outside(target, later).await?,
                Callers::Mesh { .. } => self.try_from_mesh(target, later).await?,
            }
        }
        self.review.envoys = self.lockstep.envoys();
        self.review.changes.sort_by_key(|change| change.effect);
        Ok(self.review)
    }

    fn leave_out(&mut self, target: &Target) {
        self.review.cut_short.insert(target.name());
        // An edit to all that a client sends is judged by the hosts that there was room for.
        let needs_it = target.concerns.iter().filter(|concern| concern.hosts.is_some() || self.review.tried == 0);
        self.review.untried.extend(needs_it.flat_map(|concern| concern.causes.clone()));
    }

    /// `waiting` is how many sets of clients are to follow.
    fn share(&self, waiting: usize) -> usize {
        let left = self.limit - self.review.tried;
        (left / (waiting + 1)).max(SMALLEST_SHARE).min(left)
    }

    async fn try_from_outside(&mut self, target: &Target<'_>, later: usize) -> Result<()> {
        let clients = OldAndNew { old: Client::Outside, new: Client::Outside };
        let tried = self.lockstep.explore(&clients, target, self.share(later)).await?;
        self.record(target, &tried, vec![Client::OUTSIDE.to_owned()], Senders::Some);
        Ok(())
    }

    /// One client stands for those that are like it on both sides.
    async fn try_from_mesh(&mut self, target: &Target<'_>, later: usize) -> Result<()> {
        let Audience { sets, size, is_own } = self.population.audience(target);
        let mut waiting: usize = sets.iter().map(Vec::len).sum();
        for mut untried in sets {
            while let Some(&first) = untried.first() {
                let share = self.share(later + (waiting - 1).min(USUAL_SETS));
                if share == 0 {
                    self.leave_out(target);
                    return Ok(());
                }
                let tried = self.lockstep.explore(&self.population.client(first), target, share).await?;
                let alike = self.population.take_like(first, tried.probes.as_ref(), &mut untried);
                waiting -= alike.len();
                let senders = match alike.len() {
                    _ if is_own => Senders::OwnPods,
                    count if count == size && count > MOST_NAMED => Senders::Everyone,
                    _ => Senders::Some,
                };
                self.record(target, &tried, alike, senders);
            }
        }
        Ok(())
    }

    fn record(&mut self, target: &Target, tried: &Tried, clients: Vec<String>, senders: Senders) {
        let review = &mut self.review;
        review.tried += tried.probes.new.len();
        review.tried_for.extend(target.concerns.iter().flat_map(|concern| concern.causes.clone()));
        review.unstable += tried.unstable;
        if tried.is_cut_short {
            review.cut_short.insert(target.name());
        }
        for probe in tried.probes.as_ref().each().flatten() {
            let mut gaps = Gaps::default();
            gaps.add(&probe.journey);
            review.gaps.has_ambient |= gaps.has_ambient;
            for passage in probe.journey.passages() {
                if senders != Senders::OwnPods && !review.crossed.contains(&passage.proxy) {
                    review.crossed.insert(passage.proxy.clone());
                }
            }
        }
        let waypoints = tried.probes.as_ref().map(|probes| {
            let hops = probes.iter().flat_map(|probe| &probe.journey.hops);
            BTreeSet::from_iter(hops.filter(|hop| hop.role == HopRole::Envoy(Role::Waypoint)).map(|hop| &hop.pod.id))
        });
        if waypoints.differ() {
            review.change_waypoint.insert(target.url.host.clone());
        }
        let meshes = self.lockstep.meshes();
        for &place in &tried.differing {
            let probes = tried.probes.as_ref().map(|probes| &probes[place]);
            probes.each().for_each(|probe| review.gaps.add(&probe.journey));
            let because = because::of(meshes, self.bearing, target, probes);
            review.changes.push(PathChange {
                clients: clients.clone(),
                senders,
                because,
                ..PathChange::of(meshes, probes)
            });
        }
    }
}
