//! The Service ports and the public hosts that the edits concern, and the clients to try on each.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chainproof_analysis::diff::{Concern, OldAndNew, PodPair, gather};
use chainproof_network::{Clients, Dataplane, Network, Pod};
use chainproof_resources::{Service, ServicePort};
use itertools::Itertools;

use crate::Request;
use crate::error::Result;
use crate::path::{Client, Likeness, Probe, Trip, Url};
use crate::reach::{PublicRequest, public_requests, service_ports, url_of};

pub(super) struct Target<'a> {
    pub url: Url,
    /// The first ones. The proxies that they meet suggest more.
    pub requests: Vec<Request>,
    pub callers: Callers<'a>,
    pub concerns: Vec<&'a Concern>,
}

pub(super) enum Callers<'a> {
    Outside,
    /// The new side has the old Service if it has none of its own.
    Mesh {
        service: OldAndNew<&'a Service>,
    },
}

impl Target<'_> {
    pub fn name(&self) -> String {
        format!("{}:{}", self.url.host, self.url.port())
    }
}

/// The concerns by host.
struct Concerns<'a> {
    named: HashMap<&'a str, Vec<&'a Concern>>,
    of_any_host: Vec<&'a Concern>,
}

impl<'a> Concerns<'a> {
    fn index(concerns: impl Iterator<Item = &'a Concern>) -> Self {
        let mut index = Self { named: HashMap::new(), of_any_host: Vec::new() };
        for concern in concerns {
            match &concern.hosts {
                Some(hosts) => hosts.iter().for_each(|host| index.named.entry(host).or_default().push(concern)),
                None => index.of_any_host.push(concern),
            }
        }
        index
    }

    fn about<'h>(&self, hosts: impl Iterator<Item = &'h String>) -> Vec<&'a Concern> {
        let named = hosts.filter_map(|host| self.named.get(host.as_str())).flatten();
        named.chain(&self.of_any_host).copied().collect()
    }
}

/// Those that an edit names go first.
pub(super) fn find<'a>(
    networks: OldAndNew<&Network<'a>>,
    concerns: &'a [Concern],
    population: &Population,
) -> Result<Vec<Target<'a>>> {
    let mut targets = public_hosts(networks, concerns)?;
    let has_client = |concern: &&Concern| population.members.iter().any(|member| member.is_concerned(concern));
    targets.extend(services(networks, &Concerns::index(concerns.iter().filter(has_client))));
    targets.sort_by_key(|target| target.concerns.iter().all(|concern| concern.hosts.is_none()));
    Ok(targets)
}

/// Those of the old side: no request went to a port that is new.
fn services<'a>(networks: OldAndNew<&Network<'a>>, concerns: &Concerns<'a>) -> Vec<Target<'a>> {
    let entries = networks.old.mesh.store.services.iter().filter(|one| !one.is_kubernetes() && !one.host.contains('*'));
    let of_entries = entries.flat_map(|entry| entry.stream_ports().map(move |port| (&**entry, port)));
    let ports = service_ports(networks.old).into_iter().chain(of_entries);
    let target = |(old, port): (&'a Service, &ServicePort)| {
        let concerns = Some(concerns.about([&old.host].into_iter())).filter(|found| !found.is_empty())?;
        let new = networks.new.mesh.store.services_by_host.get(&old.host).first().map_or(old, |new| new);
        let Trip { url, request, .. } = Trip::new(Client::Outside, url_of(old, port));
        Some(Target {
            url,
            requests: vec![request],
            callers: Callers::Mesh { service: OldAndNew { old, new } },
            concerns,
        })
    };
    ports.filter_map(target).unique_by(Target::name).collect()
}

/// One for each host and port, with a request for each route of either side that is concerned.
fn public_hosts<'a>(networks: OldAndNew<&Network>, concerns: &'a [Concern]) -> Result<Vec<Target<'a>>> {
    let pods = networks.each().flat_map(Network::pods);
    let gateways = pods.filter(|pod| matches!(pod.dataplane, Dataplane::Gateway(_))).collect_vec();
    let has_gateway = |concern: &&Concern| gateways.iter().any(|gateway| concern.is_of_caller(&gateway.id));
    if !concerns.iter().any(|concern| has_gateway(&concern)) {
        return Ok(Vec::new());
    }
    let concerns = Concerns::index(concerns.iter().filter(has_gateway));
    let routes = networks.map(public_requests).transpose()?.each().flatten();
    let concerned = routes.filter_map(|PublicRequest { gateway, host, backends, trip, .. }| {
        let mut found = concerns.about(backends.iter().chain([&host]));
        found.retain(|concern| concern.is_of_caller(&gateway.id));
        (!found.is_empty()).then_some((trip.url, (trip.request, found)))
    });
    let target = |(url, routes): (Url, Vec<(Request, Vec<&'a Concern>)>)| {
        let (requests, found): (Vec<_>, Vec<_>) = routes.into_iter().unzip();
        let concerns = found.into_iter().flatten().unique_by(|&concern| std::ptr::from_ref(concern)).collect();
        Target { url, requests, callers: Callers::Outside, concerns }
    };
    Ok(gather(concerned).into_iter().map(target).collect())
}

/// The workloads that both sides have, as clients.
pub(super) struct Population<'a> {
    networks: OldAndNew<&'a Network<'a>>,
    clients: OldAndNew<Clients<'a>>,
    members: Vec<Member<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pod: &'a PodPair,
    /// Among each side's clients.
    place: OldAndNew<usize>,
}

/// The clients to try on one Service port.
#[derive(Default)]
pub(super) struct Audience<'a> {
    /// Those that an edit concerns, in sets that leave their pods alike on both sides.
    pub sets: Vec<Vec<Member<'a>>>,
    /// How many there are, concerned or not.
    pub size: usize,
    /// A Service's own pods are its clients only where the input has no other workload.
    pub is_own: bool,
}

impl Member<'_> {
    fn is_concerned(&self, concern: &Concern) -> bool {
        self.pod.as_ref().each().any(|pod| concern.is_of_caller(&pod.id))
    }
}

impl<'a> Population<'a> {
    pub fn of(networks: OldAndNew<&'a Network<'a>>, pods: &'a [PodPair]) -> Self {
        let modules = crate::Modules::default();
        let clients = networks.map(|network| Clients::of(network, |plugin| modules.runs(plugin)));
        let member = |pod: &'a PodPair| {
            let places =
                clients.as_ref().with(pod.as_ref(), |all, own| all.pods.binary_search_by(|one| one.id.cmp(&own.id)));
            Some(Member { pod, place: places.transpose().ok()? })
        };
        let members = pods.iter().filter(|pod| !pod.new.is_assumed()).filter_map(member).collect();
        Self { networks, clients, members }
    }

    pub fn client(&self, member: Member) -> OldAndNew<Client> {
        member.pod.clone().map(Client::Pod)
    }

    pub fn audience(&self, target: &Target) -> Audience<'a> {
        let Callers::Mesh { service } = target.callers else { return Audience::default() };
        let is_behind = |network: &Network, pod: &Arc<Pod>| {
            network.served_ports(pod).any(|served| served.service.host == target.url.host)
        };
        let is_own = |member: &Member| self.networks.with(member.pod.as_ref(), is_behind).each().any(|is_own| is_own);
        let (own, others): (Vec<_>, Vec<_>) = self.members.iter().copied().partition(is_own);
        let is_own = others.is_empty();
        let mut members = if is_own { own } else { others };
        let size = members.len();
        let callers: Option<Vec<_>> = target.concerns.iter().map(|concern| concern.callers.as_deref()).collect();
        if let Some(callers) = callers {
            let callers: HashSet<_> = callers.into_iter().flatten().collect();
            members.retain(|member| member.pod.as_ref().each().any(|pod| callers.contains(&pod.id)));
        }
        let set_of = self.clients.as_ref().with(service, |clients, service| {
            let sets = clients.towards(service, target.url.port()).into_iter().enumerate();
            sets.flat_map(|(set, places)| places.into_iter().map(move |place| (place, set))).collect::<HashMap<_, _>>()
        });
        let keyed = members
            .into_iter()
            .map(|member| (set_of.as_ref().with(member.place, |set_of, place| set_of.get(&place).copied()), member));
        Audience { sets: gather(keyed).into_iter().map(|(_, set)| set).collect(), size, is_own }
    }

    /// Takes out of `untried` the client that was tried and those like it on both sides, and gives their names.
    pub fn take_like(&self, tried: Member, probes: OldAndNew<&Vec<Probe>>, untried: &mut Vec<Member>) -> Vec<String> {
        let likenesses = self.networks.with(probes, |network, probes| Likeness::after(network.mesh, probes));
        let like = |likeness: &Likeness, clients: &Clients, side: fn(OldAndNew<usize>) -> usize| {
            let mut places = untried.iter().map(|member| side(member.place)).collect();
            HashSet::<usize>::from_iter(likeness.take_like(clients, side(tried.place), &mut places))
        };
        let before = like(&likenesses.old, &self.clients.old, |place| place.old);
        let after = like(&likenesses.new, &self.clients.new, |place| place.new);
        let is_like = |member: &mut Member| before.contains(&member.place.old) && after.contains(&member.place.new);
        untried.extract_if(.., is_like).map(|member| member.pod.new.id.clone()).collect()
    }
}
