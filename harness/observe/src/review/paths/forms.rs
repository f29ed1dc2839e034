//! The forms of a request that the proxies on its old and its new way tell apart.

use std::collections::{HashMap, HashSet};

use chainproof_analysis::diff::OldAndNew;
use chainproof_mesh::Role;
use itertools::Itertools;

use super::targets::{Callers, Target};
use crate::Request;
use crate::derive::{PathReading, near_misses, respellings, variations};
use crate::path::{HopRole, Journey, Passage, Scheme};

pub(super) struct Forms {
    /// In the order in which they are to be sent.
    all: Vec<Request>,
    known: HashSet<String>,
    /// The target's own, and those that a route or a rule names.
    named: Vec<Request>,
    met: OldAndNew<Met>,
    is_http: bool,
    /// A gateway's routes are among the target's requests if they are concerned.
    is_public: bool,
    tries_spellings: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct MetChain {
    pod: String,
    role: HopRole,
    label: Option<String>,
}

/// Each with what the proxies before it have taken off the start of a path.
type Met = HashMap<MetChain, Vec<String>>;

impl Forms {
    pub fn of(target: &Target) -> Self {
        let mut forms = Self {
            all: Vec::new(),
            known: HashSet::new(),
            named: target.requests.clone(),
            met: OldAndNew::default(),
            is_http: target.url.scheme != Scheme::Tcp,
            is_public: matches!(target.callers, Callers::Outside),
            tries_spellings: false,
        };
        forms.insert(0, target.requests.clone());
        if forms.is_public && forms.is_http {
            forms.insert(forms.all.len(), target.requests.iter().flat_map(near_misses).collect());
        }
        forms
    }

    pub fn get(&self, place: usize) -> Option<&Request> {
        self.all.get(place)
    }

    /// Adds those that the journeys of the form at `place` suggest. What only one side names comes next.
    pub fn learn(&mut self, place: usize, journeys: OldAndNew<&Journey>) {
        if !self.is_http {
            return;
        }
        let sent = self.all[place].clone();
        let old = suggested(&sent, journeys.old, &mut self.met.old, self.is_public);
        let new = suggested(&sent, journeys.new, &mut self.met.new, self.is_public);
        let gists = OldAndNew { old: &old, new: &new }.map(|all| all.iter().map(Request::gist).collect::<HashSet<_>>());
        let is_shared = |form: &Request| gists.as_ref().each().all(|gists| gists.contains(&form.gist()));
        let found = old.into_iter().chain(new).unique_by(Request::gist).collect_vec();
        let (shared, mut aimed): (Vec<_>, Vec<_>) = found.iter().cloned().partition(is_shared);
        aimed.extend(with_near_misses(&aimed));

        let readings = journeys.map(|journey| {
            let chains = journey.passages().filter_map(Passage::chain);
            PathReading::of(chains.flat_map(|chain| chain.all_filters()).map(|(_, filter)| filter))
        });
        if !self.tries_spellings && readings.old.differs_from(&readings.new) {
            self.tries_spellings = true;
            aimed.extend(self.named.iter().flat_map(respellings));
        }
        if self.tries_spellings {
            aimed.extend(found.iter().flat_map(respellings));
        }
        self.named.extend(found);
        self.insert(place + 1, aimed);
        self.insert(self.all.len(), with_near_misses(&shared));
    }

    fn insert(&mut self, place: usize, mut forms: Vec<Request>) {
        forms.retain(|form| self.known.insert(form.gist()));
        self.all.splice(place..place, forms);
    }
}

/// A bare `/` is what any route or rule without a path gives, and nothing just misses it.
fn with_near_misses(forms: &[Request]) -> Vec<Request> {
    let is_particular = |form: &&Request| form.path != "/" || form.method != hyper::Method::GET;
    forms.iter().cloned().chain(forms.iter().filter(is_particular).flat_map(near_misses)).collect()
}

/// By the chains on a journey that were not met before.
fn suggested(sent: &Request, journey: &Journey, met: &mut Met, is_public: bool) -> Vec<Request> {
    let mut forms = Vec::new();
    for (place, hop) in journey.hops.iter().enumerate() {
        let Some((passage, chain)) = hop.envoy.as_ref().and_then(|passage| Some((passage, passage.chain()?))) else {
            continue;
        };
        let arrived = passage.logged.request.as_ref().and_then(|head| head.path.split('?').next());
        let prefix = arrived.and_then(|path| stripped_prefix(sent.path.path(), path)).unwrap_or_default();
        let label = passage.seen.filter_chain.clone();
        let prefixes = met.entry(MetChain { pod: hop.pod.id.clone(), role: hop.role, label }).or_default();
        // A rewrite of every path to `/` would give ever longer ones.
        if prefixes.iter().any(|known| known == prefix || (!known.is_empty() && prefix.starts_with(known))) {
            continue;
        }
        prefixes.push(prefix.to_owned());
        let is_entrance = is_public && place == 0 && passage.proxy.role == Role::Gateway;
        for mut form in variations(sent, chain, passage.virtual_host().filter(|_| !is_entrance)) {
            // A form with no path of its own keeps the one that has led here.
            let path = if form.path == "/" { sent.path.to_string() } else { format!("{prefix}{}", form.path) };
            if form.set_path(&path).is_ok() {
                forms.push(form);
            }
        }
    }
    forms
}

/// What a rewrite took off the path. Normalisation leaves a prefix that is none.
fn stripped_prefix<'p>(sent: &'p str, arrived: &str) -> Option<&'p str> {
    let prefix = if arrived == "/" { sent.trim_end_matches('/') } else { sent.strip_suffix(arrived)? };
    (prefix != "/" && !prefix.contains(['.', '%']) && !prefix.contains("//")).then_some(prefix)
}
