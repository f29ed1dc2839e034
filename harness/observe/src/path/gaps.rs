//! What the answers about some paths rest on that is not the real system.

use std::collections::BTreeSet;

use chainproof_mesh::Mesh;
use chainproof_network::{Place, Pod, is_about_capture};
use chainproof_planner::Assumption;
use chainproof_resources::finding::Finding;
use chainproof_resources::names::short;
use chainproof_xds::view::Route;
use serde_json::Value;

use super::{Ending, HopRole, Journey, Passage, Probes, Security};
use crate::instrument::{delays, percent};
use crate::{Caveat, NewerEnvoy};

/// The parts of the input that have no part in a path's answer.
pub fn left_out(mesh: &Mesh) -> impl Iterator<Item = &Finding> {
    mesh.findings.iter().filter(|finding| finding.code.leaves_out() && !is_about_capture(finding))
}

#[derive(Clone, Default)]
pub struct Gaps {
    /// Set by whoever chose the Envoy, since no journey shows it.
    pub newer_envoy: Option<NewerEnvoy>,
    /// Whether a hop was ztunnel, or came through a tunnel. Both are modelled.
    pub has_ambient: bool,
    /// What the input is silent on, in words.
    pub assumed: BTreeSet<String>,
    /// The user's filters that did not run as themselves, each with the reason.
    pub stand_ins: BTreeSet<String>,
    /// The filters that call a service. No call crosses the mesh: a stand-in answers it.
    pub callers: BTreeSet<String>,
    /// What a real proxy needs besides, and the parts of its config that Envoy could not be shown.
    pub caveats: BTreeSet<String>,
    /// Those that may select a pod on the way, each with its place. Any of them may drop the connection.
    pub network_policies: BTreeSet<String>,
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
        for pod in journey.pods() {
            self.add_pod(pod);
        }
        if let Some(Place::Unseen(name)) = server {
            self.assumed.insert(format!("that whatever is behind {name} takes the request"));
        }
        for (hop, passage) in journey.hops.iter().filter_map(|hop| Some((hop, hop.envoy.as_ref()?))) {
            let proxy = &hop.pod.id;
            self.callers.extend(callers(passage).map(|name| format!("{} of {proxy}", short(name))));
            if passage.routes().any(aborts_by_chance) {
                self.caveats.insert(format!("a route of {proxy} aborts some requests by chance, so runs may differ"));
            }
            if passage.routes().any(|route| delays::is_too_long(fault_of(route))) {
                let seconds = delays::LONGEST.as_secs();
                self.caveats.insert(format!("a delay that a route of {proxy} injects ran for only {seconds} s"));
            }
            let under =
                Assumption::under_request(&passage.plan.assumptions, passage.config(), Some(&passage.seen.cluster));
            let bears_on_it = |assumption: &&Assumption| match assumption {
                Assumption::Listener { port } => *port == passage.dial.destination.port(),
                // The pod is named above.
                other => !matches!(other, Assumption::Pod { .. }),
            };
            self.assumed.extend(under.iter().filter(bears_on_it).map(ToString::to_string));
            self.caveats.extend(passage.seen.unmet.iter().map(|need| Caveat::from(need).to_string()));
            self.caveats.extend(passage.deployment.caveats.iter().map(ToString::to_string));
        }
        self.stand_ins.extend(
            journey.users_stand_ins().map(|stand_in| format!("{}: {}", short(&stand_in.name), stand_in.reason)),
        );
    }

    /// For a pod on a path, or for a client that got the answers of another like it.
    pub fn add_pod(&mut self, pod: &Pod) {
        if pod.is_assumed() {
            self.assumed.insert(format!("the workload {}, which the input lacks", pod.id));
        }
        self.network_policies.extend(pod.network_policies.iter().map(ToString::to_string));
    }

    pub fn absorb(&mut self, other: Self) {
        self.has_ambient |= other.has_ambient;
        self.assumed.extend(other.assumed);
        self.stand_ins.extend(other.stand_ins);
        self.callers.extend(other.callers);
        self.caveats.extend(other.caveats);
        self.network_policies.extend(other.network_policies);
        self.cut_short.extend(other.cut_short);
    }

    /// Whether `--strict` fails on them.
    pub fn fail_strict(&self) -> bool {
        [&self.assumed, &self.caveats, &self.network_policies, &self.cut_short].iter().any(|gaps| !gaps.is_empty())
    }

    /// One sentence for each, for the end of a report.
    pub fn notes(&self) -> Vec<String> {
        let ambient = self.has_ambient.then(|| "ztunnel and its tunnels are modelled from source, not run".to_owned());
        let assumed = self.assumed.iter().map(|what| format!("assumed: {what}"));
        let stand_ins = self.stand_ins.iter().map(|what| format!("a stand-in ran for {what}"));
        let callers =
            self.callers.iter().map(|filter| format!("a stand-in answered for any service that {filter} calls"));
        let network_policies =
            self.network_policies.iter().map(|policy| format!("{policy} is not modelled, and may drop a connection"));
        let cut_short =
            self.cut_short.iter().map(|url| format!("{url} has more routes, rules or endpoints than were tried"));
        let newer_envoy = self.newer_envoy.iter().map(ToString::to_string);
        newer_envoy
            .chain(ambient)
            .chain(assumed)
            .chain(stand_ins)
            .chain(callers)
            .chain(self.caveats.iter().cloned())
            .chain(network_policies)
            .chain(cut_short)
            .collect()
    }
}

/// Of the filters that a request met.
fn callers(passage: &Passage) -> impl Iterator<Item = &str> {
    const CALLING_TYPES: [&str; 3] = [".ext_authz.", ".ext_proc.", ".ratelimit."];
    let was_met = |name: &str| passage.seen.network.iter().chain(&passage.seen.http).any(|met| met == name);
    let filters = passage.chain().into_iter().flat_map(|chain| chain.all_filters()).map(|(_, filter)| filter);
    let calling =
        filters.filter(move |filter| filter.origin.source.is_users() && was_met(filter.name())).filter(|filter| {
            let config = passage.config().extension(filter.name()).unwrap_or(&filter.body);
            CALLING_TYPES.iter().any(|part| filter.config_type().contains(part))
                || config.to_string().contains("httpCall")
        });
    calling.map(|filter| filter.name())
}

fn fault_of(route: Route<'_>) -> &Value {
    &route.0["typed_per_filter_config"]["envoy.filters.http.fault"]
}

fn aborts_by_chance(route: Route) -> bool {
    let share = percent(&fault_of(route)["abort"]["percentage"]);
    0.0 < share && share < 100.0
}
