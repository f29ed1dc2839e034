//! What the answers about some paths rest on that is not the real system.

use std::collections::BTreeSet;

use chainproof_network::Place;
use chainproof_planner::Assumption;

use super::{Ending, HopRole, Journey, Probes, Security};

#[derive(Clone, Default)]
pub struct Gaps {
    /// Whether a hop was ztunnel, or came through a tunnel. Both are modelled.
    pub has_ambient: bool,
    /// What the input is silent on, in words.
    pub assumed: BTreeSet<String>,
    /// The user's filters that did not run as themselves, each with the reason.
    pub stand_ins: BTreeSet<String>,
    /// What a real proxy needs besides, and the parts of its config that Envoy could not be shown.
    pub caveats: BTreeSet<String>,
    /// The URLs with more ways or more forms than were tried.
    pub cut_short: BTreeSet<String>,
}

/// The same for many requests, with their number.
#[derive(Default)]
pub struct Tally {
    pub tried: usize,
    pub gaps: Gaps,
}

impl Tally {
    pub fn add(&mut self, probes: &Probes) {
        self.tried += probes.sent.len();
        for probe in &probes.sent {
            self.gaps.add(&probe.journey);
        }
        let first = probes.sent.first().filter(|_| probes.is_cut_short);
        self.gaps.cut_short.extend(first.map(|probe| probe.trip.url.to_string()));
    }
}

impl Gaps {
    pub fn add(&mut self, journey: &Journey) {
        self.has_ambient |= journey.hops.iter().any(|hop| hop.role == HopRole::Ztunnel || hop.tls == Security::Hbone);
        let server = if let Ending::Served(server) = &journey.ending { Some(&server.at.place) } else { None };
        let last_pod = server.and_then(|place| if let Place::Pod(pod) = place { Some(pod) } else { None });
        for pod in journey.hops.iter().map(|hop| &hop.pod).chain(last_pod).filter(|pod| pod.is_assumed()) {
            self.assumed.insert(format!("the workload {}, which the input lacks", pod.id));
        }
        if let Some(Place::Unseen(name)) = server {
            self.assumed.insert(format!("that whatever is behind {name} takes the request"));
        }
        for passage in journey.passages() {
            let under =
                Assumption::under_request(&passage.plan.assumptions, passage.config(), Some(&passage.seen.cluster));
            let bears_on_it = |assumption: &&Assumption| match assumption {
                Assumption::Listener { port } => *port == passage.dial.destination.port(),
                // The pod is named above.
                other => !matches!(other, Assumption::Pod { .. }),
            };
            self.assumed.extend(under.iter().filter(bears_on_it).map(ToString::to_string));
            self.caveats.extend(passage.deployment.caveats.iter().map(ToString::to_string));
        }
        self.stand_ins
            .extend(journey.users_stand_ins().map(|stand_in| format!("{}: {}", stand_in.name, stand_in.reason)));
    }

    pub fn absorb(&mut self, other: Self) {
        self.has_ambient |= other.has_ambient;
        self.assumed.extend(other.assumed);
        self.stand_ins.extend(other.stand_ins);
        self.caveats.extend(other.caveats);
        self.cut_short.extend(other.cut_short);
    }

    /// Whether `--strict` fails on them.
    pub fn fail_strict(&self) -> bool {
        !(self.assumed.is_empty() && self.caveats.is_empty() && self.cut_short.is_empty())
    }

    /// One sentence for each, for the end of a report.
    pub fn notes(&self) -> Vec<String> {
        let ambient = self.has_ambient.then(|| "ztunnel and its tunnels are modelled from source, not run".to_owned());
        let assumed = self.assumed.iter().map(|what| format!("assumed: {what}"));
        let stand_ins = self.stand_ins.iter().map(|what| format!("a stand-in ran for {what}"));
        let cut_short =
            self.cut_short.iter().map(|url| format!("{url} has more routes, rules or endpoints than were tried"));
        ambient
            .into_iter()
            .chain(assumed)
            .chain(stand_ins)
            .chain(self.caveats.iter().cloned())
            .chain(cut_short)
            .collect()
    }
}
