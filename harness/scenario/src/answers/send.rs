//! One request, followed through every proxy on its way.

use chainproof_analysis::{keep_relevant, silence};
use chainproof_envoy::Version;
use chainproof_mesh::{Mesh, Proxy, Role};
use chainproof_network::{Network, Pod};
use chainproof_observe::EnvoyPool;
use chainproof_observe::error::{Error, Result};
use chainproof_observe::path::{self, Blamed, Client, Gaps, Journey, PathOptions, Probe, Tally, Traveller, Trip};
use chainproof_resources::finding::{Finding, tidy};
use itertools::Itertools;

use crate::subject::Subject;

pub struct Sent {
    pub trip: Trip,
    pub dialect: &'static str,
    /// `None` if the request came to no Envoy.
    pub envoy: Option<Version>,
    pub way: Way,
    /// By the other workloads and clusters that chance could have picked.
    pub other_ways: Vec<Way>,
    pub gaps: Gaps,
    /// The parts of the input that could bear on these ways, and have no part in the answer.
    pub left_out: Vec<Finding>,
}

pub struct Way {
    /// The workload or the cluster that it takes, in place of the first way's. Empty for that one.
    pub by: String,
    pub journey: Journey,
    /// `None` if it reached its server.
    pub why: Option<String>,
    pub blamed: Vec<Blamed>,
}

/// `outside`, or a workload that runs an application.
pub fn client_named(network: &Network, written: &str) -> Result<Client> {
    match Client::named(network, written)? {
        Client::Pod(pod) if !pod.has_application() => Err(Error::usage(format!(
            "{} is a proxy, and sends no request of its own. Name a workload, or `{}` to enter at a gateway",
            pod.id,
            Client::OUTSIDE
        ))),
        client => Ok(client),
    }
}

impl Sent {
    pub async fn of(
        pool: &EnvoyPool,
        subject: &Subject,
        network: &Network<'_>,
        trip: Trip,
        options: PathOptions,
    ) -> Result<Self> {
        let mesh = &subject.mesh;
        let sending =
            async |traveller: &Traveller<'_>| Ok((traveller.send_every_way(&trip).await?, traveller.envoy_version()));
        let travel = async |least| {
            let choice = pool.settings.pick(0, subject.own_envoy().at_least(least));
            pool.travel(choice, network, options.clone(), sending).await
        };
        let (sent, newer_envoy) = pool.settings.on_capable_envoy(travel).await;
        let (probes, envoy) = sent?;
        let mut tally = Tally::default();
        tally.gaps.newer_envoy = newer_envoy;
        tally.add(&probes);
        let left_out = left_out(mesh, &probes.sent);
        let mut ways = probes.sent.into_iter().map(|probe| Way::of(mesh, probe));
        let way = ways.next().expect("the request itself is always sent");
        let dialect = mesh.control_plane.dialect.name;
        Ok(Self { trip, dialect, envoy, way, other_ways: ways.collect(), gaps: tally.gaps, left_out })
    }
}

impl Way {
    fn of(mesh: &Mesh, Probe { trip, journey }: Probe) -> Self {
        let why = journey.why(mesh);
        Self {
            by: trip.preference.first().unwrap_or_default().to_owned(),
            blamed: why.iter().flat_map(|why| why.blamed(mesh)).collect(),
            why: why.map(|why| why.words),
            journey,
        }
    }

    /// Whether the client could not tell the two apart.
    pub fn ends_like(&self, other: &Self) -> bool {
        self.journey.is_reached() == other.journey.is_reached() && self.journey.status() == other.journey.status()
    }
}

fn left_out(mesh: &Mesh, probes: &[Probe]) -> Vec<Finding> {
    let journeys = || probes.iter().map(|probe| &probe.journey);
    let passed = journeys().flat_map(Journey::passages).map(|passage| passage.proxy.clone());
    let pods = journeys().flat_map(Journey::pods).filter(|pod| pod.has_application()).unique_by(|pod| &pod.id);
    let proxies = passed.chain(pods.map(|pod| as_sidecar(mesh, pod))).collect_vec();
    let mut findings = path::left_out(mesh).cloned().collect();
    // With no proxy on the way, what was left out may be the very gateway that is missing.
    if !proxies.is_empty() {
        keep_relevant(mesh, &proxies, &mut findings);
    }
    silence(mesh, &mut findings);
    tidy(&mut findings);
    findings
}

/// Whatever bears on a pod, with a proxy or without, would bear on its sidecar.
fn as_sidecar(mesh: &Mesh, pod: &Pod) -> Proxy {
    Proxy {
        role: Role::SidecarOutbound,
        namespace: pod.namespace.clone(),
        labels: pod.labels.clone(),
        metadata: Default::default(),
        version: String::new(),
        cluster_domain: mesh.install.cluster_domain.clone(),
    }
}
