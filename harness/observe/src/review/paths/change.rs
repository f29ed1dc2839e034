//! A request whose whole path ends otherwise than it did.

use chainproof_analysis::diff::{Cause, OldAndNew};
use chainproof_mesh::{Mesh, Proxy};
use chainproof_planner::config::{Connection, Wire};
use serde::Serialize;

use crate::path::{Hop, HopRole, Journey, Probe, Scheme, Url};
use crate::{Outcome, Request, RequestOutcome};

pub struct PathChange {
    /// The one that was tried, and then those that must get the same answers. Each has its new name.
    pub clients: Vec<String>,
    pub senders: Senders,
    /// With the request's path.
    pub url: Url,
    pub request: Request,
    pub effect: Effect,
    /// `None` where the outcome changes at no proxy, as for a name that no longer resolves.
    pub turn: Option<Turn>,
    pub outcomes: OldAndNew<PathOutcome>,
    pub because: Vec<Cause>,
    /// The user's filters on the new way that did not run themselves.
    pub stand_ins: Vec<String>,
    /// The Envoys on both ways.
    pub(in crate::review) crossings: Vec<Crossing>,
    /// The one that ends the new way by not serving its config.
    pub(in crate::review) unserved: Option<Proxy>,
}

/// What the clients of a change are to its Service.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Senders {
    Some,
    /// All the other workloads of the mesh.
    Everyone,
    /// They stand in for clients that the input lacks.
    OwnPods,
}

/// The most dangerous is first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Effect {
    /// It was not served, and now is.
    Opens,
    /// It was served, and now fails.
    Breaks,
    Changes,
}

/// The hop at which the outcome changes.
pub struct Turn {
    /// As the lists of proxies name it.
    pub proxy: String,
    /// `None` for a proxy that is assumed.
    pub workload: Option<String>,
}

pub(in crate::review) struct Crossing {
    pub proxy: Proxy,
    /// The one that the connection was addressed to.
    pub port: u16,
}

#[derive(Clone, Serialize)]
pub struct PathOutcome {
    /// The client's status. The filter, the route and the cluster are those of the hop at which the outcome changes.
    #[serde(flatten)]
    pub at_turn: RequestOutcome,
    pub reached: bool,
    pub served_by: Option<String>,
    pub stopped_by: Option<String>,
    #[serde(skip)]
    pub stopped_as: Option<HopRole>,
    #[serde(skip)]
    pub why: Option<String>,
}

impl Effect {
    /// A reply counts by its status, whoever gave it. A redirect is no failure.
    pub(in crate::review) fn between(is_served: OldAndNew<bool>, status_after: Option<u16>) -> Self {
        match (is_served.old, is_served.new) {
            (false, true) => Self::Opens,
            (true, false) if status_after.is_none_or(|status| status >= 400) => Self::Breaks,
            _ => Self::Changes,
        }
    }
}

impl PathChange {
    /// With no clients and no causes yet.
    pub(super) fn of(meshes: OldAndNew<&Mesh>, probes: OldAndNew<&Probe>) -> Self {
        let journeys = probes.map(|probe| &probe.journey);
        let turn = turning_hop(journeys);
        let outcome = |mesh, journey: &Journey| {
            let own = turn.and_then(|turn| same_hop(journey, turn)).and_then(|hop| hop.envoy.as_ref());
            let at_turn = own.map(|passage| passage.seen.outcome()).unwrap_or_default();
            PathOutcome {
                at_turn: RequestOutcome { status: journey.status(), ..at_turn },
                reached: journey.is_reached(),
                served_by: journey.served_by().map(str::to_owned),
                stopped_by: journey.stopped_by().map(|hop| hop.pod.id.clone()),
                stopped_as: journey.stopped_by().map(|hop| hop.role),
                why: journey.why(mesh).map(|why| why.words),
            }
        };
        let crossings = journeys.each().flat_map(Journey::passages);
        let last = journeys.new.passages().last();
        let request = probes.new.trip.request.clone();
        let mut url = probes.new.trip.url.clone();
        url.path = request.path.clone();
        Self {
            clients: Vec::new(),
            senders: Senders::Some,
            url,
            request,
            effect: Effect::between(journeys.map(is_served), journeys.new.status()),
            turn: turn.map(|hop| Turn::at(same_hop(journeys.new, hop).unwrap_or(hop))),
            outcomes: meshes.with(journeys, outcome),
            because: Vec::new(),
            stand_ins: journeys.new.users_stand_ins().map(|stand_in| stand_in.name.clone()).collect(),
            crossings: crossings
                .map(|one| Crossing { proxy: one.proxy.clone(), port: one.destination.port() })
                .collect(),
            unserved: last.filter(|last| last.deployment.outcome != Outcome::Served).map(|last| last.proxy.clone()),
        }
    }

    /// The request with the host, the port and the protocol of its URL, as a lone proxy's request has them.
    pub fn addressed(&self) -> Request {
        let protocol = Some(if self.url.scheme == Scheme::Tcp { Wire::Tcp } else { Wire::Http });
        let connection = Connection {
            host: Some(self.url.host.clone()),
            port: Some(self.url.port()),
            protocol,
            ..Connection::default()
        };
        Request { connection, ..self.request.clone() }
    }

    /// Why the side that stops the request does so. If both do, it is the new one.
    pub fn why(&self) -> Option<&str> {
        self.outcomes.new.why.as_deref().or(self.outcomes.old.why.as_deref())
    }
}

impl Turn {
    fn at(hop: &Hop) -> Self {
        let proxy = hop.envoy.as_ref().map_or_else(|| format!("ztunnel of {}", hop.pod.id), |at| at.proxy.to_string());
        Self { proxy, workload: (!hop.pod.is_assumed()).then(|| hop.pod.id.clone()) }
    }
}

fn is_served(journey: &Journey) -> bool {
    journey.status().map_or(journey.is_reached(), |status| status < 300)
}

/// Where the shorter way stops. If neither stops, it is the first hop that sends the request elsewhere.
pub(super) fn turning_hop(journeys: OldAndNew<&Journey>) -> Option<&Hop> {
    let stopped = [journeys.new, journeys.old].into_iter().filter(|journey| !journey.is_reached());
    if let Some(shorter) = stopped.min_by_key(|journey| journey.hops.len()) {
        return shorter.hops.last();
    }
    let outcome = |hop: &Hop| hop.envoy.as_ref().map(|passage| passage.seen.outcome());
    let mut in_step = journeys.old.hops.iter().zip(&journeys.new.hops);
    in_step.find(|(was, now)| outcome(was) != outcome(now)).map(|(_, now)| now).or(journeys.new.hops.first())
}

/// A hop of either way, on this one. Its workload may have another name.
pub(super) fn same_hop<'j>(journey: &'j Journey, hop: &Hop) -> Option<&'j Hop> {
    let in_role = || journey.hops.iter().rev().filter(|own| own.role == hop.role);
    in_role().find(|own| own.pod.id == hop.pod.id).or_else(|| in_role().next())
}
