//! Sends each form of one client's request through both meshes at once, by every way that either could give it.

use std::collections::{BTreeSet, HashMap, HashSet};

use chainproof_analysis::diff::{OldAndNew, PodPair, gather};
use chainproof_mesh::Mesh;
use chainproof_network::Preference;
use futures_util::future::try_join;

use super::forms::Forms;
use super::targets::Target;
use crate::error::Result;
use crate::path::{Client, HopRole, Journey, Probe, Traveller, Trip};
use crate::review::is_refusal;

/// A traveller in each mesh.
pub(super) struct Lockstep<'a, 'o, 'n> {
    old: &'a Traveller<'o>,
    new: &'a Traveller<'n>,
    /// The new name of each renamed workload.
    renamed: HashMap<&'a str, &'a str>,
}

#[derive(Default)]
pub(super) struct Tried {
    /// The same requests on both sides, in the same order.
    pub probes: OldAndNew<Vec<Probe>>,
    /// The places of those whose outcome changes. Each form has one at most for each effect.
    pub differing: Vec<usize>,
    /// How many differed once, but not in the same way a second time.
    pub unstable: usize,
    pub is_cut_short: bool,
}

/// How a journey ended, in the new side's names.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Gist {
    status: Option<u16>,
    is_reached: bool,
    /// The server, or else the last proxy.
    last: Option<String>,
    stopped_as: Option<HopRole>,
}

/// The preferences that lead to each workload and each cluster that has turned up on either side.
struct Ways {
    all: Vec<Preference>,
    known: OldAndNew<BTreeSet<String>>,
}

impl Ways {
    fn note(&mut self, preference: &Preference, journeys: OldAndNew<&Journey>) {
        for (journey, known) in [(journeys.old, &mut self.known.old), (journeys.new, &mut self.known.new)] {
            known.extend(journey.choices());
            for alternative in journey.alternatives.iter().filter(|&name| known.insert(name.clone())) {
                let way = preference.and_first(alternative);
                if !self.all.contains(&way) {
                    self.all.push(way);
                }
            }
        }
    }
}

impl<'a, 'o, 'n> Lockstep<'a, 'o, 'n> {
    pub fn new(old: &'a Traveller<'o>, new: &'a Traveller<'n>, pods: &'a [PodPair]) -> Self {
        let renamed = pods.iter().filter(|pod| pod.old.id != pod.new.id).map(|pod| (&*pod.old.id, &*pod.new.id));
        Self { old, new, renamed: renamed.collect() }
    }

    pub fn meshes(&self) -> OldAndNew<&'a Mesh> {
        OldAndNew { old: self.old.network.mesh, new: self.new.network.mesh }
    }

    pub fn envoys(&self) -> OldAndNew<Option<String>> {
        let versions = OldAndNew { old: self.old.envoy_version(), new: self.new.envoy_version() };
        versions.map(|version| version.map(|version| version.to_string()))
    }

    /// Sends at most `limit` requests. Each way takes all forms in turn, since another way needs other configs.
    pub async fn explore(&self, client: &OldAndNew<Client>, target: &Target<'_>, limit: usize) -> Result<Tried> {
        let mut tried = Tried::default();
        let mut forms = Forms::of(target);
        let mut ways = Ways { all: vec![Preference::default()], known: OldAndNew::default() };
        let mut way = 0;
        'ways: while let Some(preference) = ways.all.get(way).cloned() {
            let mut place = 0;
            while let Some(request) = forms.get(place) {
                if tried.probes.new.len() == limit {
                    tried.is_cut_short = true;
                    break 'ways;
                }
                let trips = client.clone().map(|client| Trip {
                    client,
                    url: target.url.clone(),
                    request: request.clone(),
                    preference: preference.clone(),
                });
                let journeys = self.send(trips.as_ref()).await?;
                ways.note(&preference, journeys.as_ref());
                forms.learn(place, journeys.as_ref());
                tried.probes.old.push(Probe { trip: trips.old, journey: journeys.old });
                tried.probes.new.push(Probe { trip: trips.new, journey: journeys.new });
                place += 1;
            }
            way += 1;
        }
        for place in self.differing(&tried.probes) {
            // Percentages and rate limits make outcomes differ by chance, so each difference must come twice.
            let first = tried.probes.as_ref().map(|probes| &probes[place]);
            let again = self.send(first.map(|probe| &probe.trip)).await?;
            if again.as_ref().map(|journey| self.gist(journey)) == first.map(|probe| self.gist(&probe.journey)) {
                tried.differing.push(place);
            } else {
                tried.unstable += 1;
            }
        }
        Ok(tried)
    }

    async fn send(&self, trips: OldAndNew<&Trip>) -> Result<OldAndNew<Journey>> {
        let mut journeys = OldAndNew::from(try_join(self.old.send(trips.old), self.new.send(trips.new)).await?);
        journeys.old.reply.forget_headers();
        journeys.new.reply.forget_headers();
        Ok(journeys)
    }

    fn gist(&self, journey: &Journey) -> Gist {
        let stop = journey.stopped_by();
        let last = journey.served_by().or(stop.map(|hop| hop.pod.id.as_str()));
        Gist {
            status: journey.status(),
            is_reached: journey.is_reached(),
            last: last.map(|name| self.renamed.get(name).unwrap_or(&name).to_string()),
            stopped_as: stop.map(|hop| hop.role),
        }
    }

    /// A side takes its first way where it lacks the preferred one. So two journeys of a form may differ, though each
    /// of its ways ends as it did. That is no change.
    fn differing(&self, probes: &OldAndNew<Vec<Probe>>) -> Vec<usize> {
        let gists = probes.as_ref().map(|all| Vec::from_iter(all.iter().map(|probe| self.gist(&probe.journey))));
        let by_form = probes.new.iter().enumerate().map(|(place, probe)| (probe.trip.request.gist(), place));
        let mut differing = Vec::new();
        for (_, places) in gather(by_form) {
            let ends = gists.as_ref().map(|all| HashSet::<&Gist>::from_iter(places.iter().map(|&place| &all[place])));
            let reaches_any = ends.as_ref().map(|ends| ends.iter().any(|end| end.is_reached));
            let has_other_servers = ends.old.is_disjoint(&ends.new);
            let mut said = HashSet::new();
            differing.extend(places.into_iter().filter(|&place| {
                let OldAndNew { old: was, new: now } = gists.as_ref().map(|all| &all[place]);
                let is_new_end = !ends.old.contains(now) || reaches_any.differ();
                let verdicts = OldAndNew { old: was, new: now }.map(|end| (end.is_reached, end.status));
                let is_moved = if now.is_reached {
                    has_other_servers
                } else {
                    was.stopped_as != now.stopped_as && !is_refusal(now.status)
                };
                is_new_end && (verdicts.differ() || is_moved) && said.insert(verdicts)
            }));
        }
        differing.sort_unstable();
        differing
    }
}
