//! Which edits the plans and the requests leave unjudged. A gate passes only if there is none.

use std::collections::{BTreeSet, HashMap, HashSet};

use chainproof_analysis::diff::{Basis, Cause, Comparison, Group, Risk, Unjudged, gather};
use chainproof_resources::names::short;

use super::PathReview;
use crate::{Deployment, Observation};

/// What came of the requests on one side.
pub(super) struct Sent {
    pub envoy: String,
    pub deployment: Deployment,
    /// One for each request.
    pub seen: Vec<Option<Observation>>,
}

/// What the requests showed of one set of equal proxies.
pub(super) enum Evidence {
    Requests(Reach),
    Untried(Obstacle),
}

/// Which filters took part, on either side.
#[derive(Default)]
pub(super) struct Reach {
    reached: HashSet<String>,
    /// Those that answered a request on the old side.
    answered_before: HashSet<String>,
    /// Those that did not run themselves, or not to their end, each with the reason.
    absent: HashMap<String, String>,
}

/// Why no request went through both sides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Obstacle {
    ProxyIsGone,
    OldConfigUnserved,
    Limit,
    NoPort,
}

impl Evidence {
    fn reach(&self) -> Option<&Reach> {
        if let Self::Requests(reach) = self { Some(reach) } else { None }
    }

    fn obstacle(&self) -> Option<Obstacle> {
        if let Self::Untried(obstacle) = self { Some(*obstacle) } else { None }
    }
}

impl Reach {
    pub fn of(old: &Sent, new: &Sent) -> Self {
        let answerers = old.seen.iter().flatten().filter_map(Observation::answered_by);
        let mut reach = Self { answered_before: answerers.map(str::to_owned).collect(), ..Self::default() };
        reach.add(old);
        reach.add(new);
        reach
    }

    fn add(&mut self, Sent { deployment, seen, .. }: &Sent) {
        self.absent.extend(deployment.stand_ins.iter().map(|held| (held.name.clone(), held.reason.clone())));
        for seen in seen.iter().flatten() {
            self.reached.extend(seen.network.iter().chain(&seen.http).cloned());
            let failed = seen.code_errors.iter().filter_map(|error| error.filter.clone());
            self.absent.extend(failed.map(|name| (name, "it failed on Envoy".to_owned())));
        }
    }

    /// Why the filter behind a change did not run on this proxy, whatever it did on others.
    fn absence(&self, basis: &Basis) -> Option<String> {
        let (Basis::Code(name) | Basis::Guard(name) | Basis::Filter(name)) = basis else { return None };
        self.absent.get(name).map(|reason| format!("{} did not run: {reason}", short(name)))
    }

    fn shows(&self, basis: &Basis) -> bool {
        match basis {
            Basis::Code(name) => self.reached.contains(name),
            Basis::Guard(name) => self.answered_before.contains(name),
            Basis::Filter(_) | Basis::Service(_) | Basis::MeshTls | Basis::Replaced(_) => false,
        }
    }
}

impl Obstacle {
    fn reason(self) -> &'static str {
        match self {
            Self::ProxyIsGone => "no request could be tried, since the proxy is gone",
            Self::OldConfigUnserved => "no request could be tried, since Envoy does not serve the old config",
            Self::Limit => "no request could be tried within --max-requests",
            Self::NoPort => "no request could be tried, since the proxy has no known port",
        }
    }
}

/// What is missing if no request shows it.
fn never_shown(basis: &Basis) -> Option<String> {
    match basis {
        Basis::Code(name) => Some(format!("{} did not run: no request was sent through it", short(name))),
        Basis::Guard(name) => {
            Some(format!("{} could refuse requests, and none was tried that it refused", short(name)))
        }
        Basis::Service(name) => Some(format!("the service that {} calls was not asked", short(name))),
        Basis::Replaced(reason) => Some((*reason).to_owned()),
        Basis::MeshTls => Some("no path was tried that shows whether both ends agree on mTLS".to_owned()),
        Basis::Filter(_) => None,
    }
}

pub(super) fn unjudged(
    comparison: &Comparison,
    evidence: &HashMap<usize, Evidence>,
    paths: Option<&PathReview>,
) -> Vec<Unjudged> {
    let mut found = comparison.unjudged.clone();
    found.extend(paths.into_iter().flat_map(|paths| untried_paths(comparison, paths)));
    found.extend(open_doubts(comparison, evidence, paths));
    found.extend(comparison.groups.iter().flat_map(|group| untried(group, evidence)));
    let mut named = HashSet::new();
    found.retain(|Unjudged { cause, reason }| {
        let resource = cause.as_ref().map(|cause| (cause.resource.clone(), cause.file.clone()));
        named.insert((resource, reason.clone()))
    });
    found
}

/// The edits with a path that no request took.
fn untried_paths(comparison: &Comparison, paths: &PathReview) -> Vec<Unjudged> {
    let unjudged = |cause: &Cause, reason: &str| Unjudged { cause: Some(cause.clone()), reason: reason.to_owned() };
    let over_limit =
        paths.untried.iter().map(|cause| unjudged(cause, "some of its paths got no request within --max-requests"));
    let assumed = comparison.admissions.iter().filter(|admission| admission.change.is_assumed);
    let podless = assumed.flat_map(|admission| &admission.change.because);
    let podless = podless.map(|cause| {
        unjudged(cause, "ztunnel enforces it for pods that the input lacks, so no request could be tried")
    });
    over_limit.chain(podless).collect()
}

/// Code that was seen at work on one proxy is judged for all, since many take no request that would reach it.
fn open_doubts(
    comparison: &Comparison,
    evidence: &HashMap<usize, Evidence>,
    paths: Option<&PathReview>,
) -> Vec<Unjudged> {
    let mut doubts = Vec::new();
    for (proxy, of_proxy) in &comparison.doubts {
        let reach = evidence.get(proxy).and_then(Evidence::reach);
        doubts.extend(of_proxy.iter().map(|doubt| (doubt, reach)));
    }
    let mut found = Vec::new();
    for (doubt, reaches) in gather(doubts) {
        let reaches = || reaches.iter().flatten();
        let has_path = paths.zip(doubt.cause.as_ref()).is_some_and(|(paths, cause)| paths.tried_for.contains(cause));
        let reason = match reaches().find_map(|reach| reach.absence(&doubt.rests_on)) {
            Some(absence) => Some(absence),
            None if doubt.rests_on == Basis::MeshTls && has_path => None,
            None if reaches().any(|reach| reach.shows(&doubt.rests_on)) => None,
            None => never_shown(&doubt.rests_on),
        };
        found.extend(reason.map(|reason| Unjudged { cause: doubt.cause.clone(), reason }));
    }
    found
}

/// The changes to proxies that were to be tried, and could not be.
fn untried(group: &Group, evidence: &HashMap<usize, Evidence>) -> Vec<Unjudged> {
    let of_sites = || group.sites.iter().filter_map(|site| evidence.get(&site.proxy));
    let is_tried_elsewhere = of_sites().any(|evidence| evidence.reach().is_some());
    let obstacles: BTreeSet<_> = of_sites().filter_map(Evidence::obstacle).collect();
    let mut found = Vec::new();
    for change in group.changes.iter().filter(|change| change.counts()) {
        // Routes and settings act on requests to known ports alone, while a filter also guards all the others.
        let needs_port = change.risk <= Risk::Filters && !is_tried_elsewhere;
        for obstacle in obstacles.iter().filter(|&&obstacle| obstacle != Obstacle::NoPort || needs_port) {
            found.push(Unjudged { cause: change.cause.clone(), reason: obstacle.reason().to_owned() });
        }
    }
    found
}
