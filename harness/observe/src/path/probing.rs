//! Tries a request by every way that chance could give it, and in every form that the proxies on those ways tell apart.

use std::collections::{BTreeSet, HashSet};

use chainproof_network::Preference;

use super::{Journey, Scheme, Traveller, Trip};
use crate::derive::{near_misses, variations};
use crate::error::Result;

/// For one request, no more ways than this are tried, and no more forms.
const MOST_WAYS: usize = 16;
const MOST_FORMS: usize = 200;

pub struct Probe {
    pub trip: Trip,
    pub journey: Journey,
}

#[derive(Default)]
pub struct Probes {
    /// The first is the request as it was given.
    pub sent: Vec<Probe>,
    /// Whether there were more than the limits allow.
    pub is_cut_short: bool,
}

/// The preferences that lead to each workload and each cluster that has turned up.
struct Ways {
    waiting: Vec<Preference>,
    known: BTreeSet<String>,
    taken: usize,
}

impl Ways {
    fn from(first: &Preference) -> Self {
        Self { waiting: vec![first.clone()], known: BTreeSet::new(), taken: 0 }
    }

    fn next(&mut self) -> Option<Preference> {
        self.taken += 1;
        if self.taken > MOST_WAYS { None } else { self.waiting.pop() }
    }

    fn note(&mut self, preference: &Preference, journey: &Journey) {
        self.known.extend(journey.choices());
        for alternative in journey.alternatives.iter().rev() {
            if self.known.insert(alternative.clone()) {
                self.waiting.push(preference.and_first(alternative));
            }
        }
    }
}

impl Traveller<'_> {
    /// The same request to each workload behind a Service, and to each cluster of a split.
    pub async fn send_every_way(&self, trip: &Trip) -> Result<Probes> {
        self.explore(trip, |_| Vec::new()).await
    }

    /// As [`Self::send_every_way`], and also with each path, method, header and token that a route or a policy on
    /// the way names, and with one of each that none names.
    pub async fn probe(&self, trip: &Trip) -> Result<Probes> {
        let mut met = HashSet::new();
        let forms = |journey: &Journey| {
            let mut forms = Vec::new();
            for (hop, passage) in journey.hops.iter().filter_map(|hop| Some((hop, hop.envoy.as_ref()?))) {
                let is_new = met.insert((hop.pod.id.clone(), hop.role, passage.seen.filter_chain.clone()));
                if let Some(chain) = passage.chain().filter(|_| is_new && trip.url.scheme != Scheme::Tcp) {
                    let mut requests = variations(&trip.request, chain, passage.virtual_host());
                    // The first request may be just what a rule allows. In gRPC no other method is valid.
                    if trip.url.scheme != Scheme::Grpc && !chain.http_filters().is_empty() {
                        requests.extend(near_misses(&trip.request));
                    }
                    forms.extend(requests.into_iter().map(|request| Trip { request, ..trip.clone() }));
                }
            }
            forms
        };
        self.explore(trip, forms).await
    }

    /// `more_forms` gives the requests that a journey suggests.
    async fn explore(&self, trip: &Trip, mut more_forms: impl FnMut(&Journey) -> Vec<Trip>) -> Result<Probes> {
        let mut probes = Probes::default();
        let mut forms = vec![trip.clone()];
        let mut known = HashSet::from([trip.request.gist()]);
        let mut ways = Ways::from(&trip.preference);
        while let Some(preference) = ways.next() {
            let mut place = 0;
            while let Some(form) = forms.get(place).filter(|_| place < MOST_FORMS) {
                let trip = Trip { preference: preference.clone(), ..form.clone() };
                let journey = self.send(&trip).await?;
                ways.note(&preference, &journey);
                forms.extend(more_forms(&journey).into_iter().filter(|form| known.insert(form.request.gist())));
                probes.sent.push(Probe { trip, journey });
                place += 1;
            }
        }
        probes.is_cut_short = forms.len() > MOST_FORMS || !ways.waiting.is_empty();
        Ok(probes)
    }
}
