//! Changes to who gets in that no Envoy's config shows: what ztunnel enforces, and who a client is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chainproof_mesh::Mesh;
use chainproof_network::ztunnel::{self, Enforced};
use chainproof_network::{Dataplane, Facts, Network, Place, Pod};
use chainproof_resources::{AuthorizationPolicy, Kind, ResourceId};
use itertools::Itertools;
use serde::Serialize;

use super::change::Cause;
use super::edited::Edited;
use super::gather::gather;
use super::old_and_new::OldAndNew;
use super::pods::PodPair;
use super::scope::holds_mesh_settings;

/// One change, with all the workloads that have it.
#[derive(Clone, Debug, Serialize)]
pub struct Admission {
    pub workloads: Vec<String>,
    #[serde(flatten)]
    pub change: AdmissionChange,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct AdmissionChange {
    pub aspect: Aspect,
    /// This and the next are in words.
    pub before: String,
    pub after: String,
    pub because: Vec<Cause>,
    /// Whether the input lacks the workloads.
    #[serde(skip)]
    pub is_assumed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Aspect {
    Allowed,
    Denied,
    StrictPorts,
    Dataplane,
    Waypoint,
    /// The pod has another service account, and some policy tells the two apart.
    Identity,
}

impl Aspect {
    /// Whether it is what ztunnel does with a given connection.
    pub fn is_ztunnels_rule(self) -> bool {
        matches!(self, Self::Allowed | Self::Denied | Self::StrictPorts)
    }
}

pub(super) fn of_pods(networks: OldAndNew<&Network>, pods: &[PodPair], edited: &Edited) -> Vec<Admission> {
    let mut found = Vec::new();
    for pod in pods {
        let changes = Compared { networks, pod, edited }.changes();
        found.extend(changes.into_iter().map(|change| (change, pod.new.id.clone())));
    }
    gather(found).into_iter().map(|(change, workloads)| Admission { workloads, change }).collect()
}

/// The policies with a condition that only one of the pod's two identities meets.
pub(super) fn telling_policies<'m>(mesh: &'m Mesh, pod: &PodPair) -> Vec<&'m AuthorizationPolicy> {
    if !pod.changes_identity() {
        return Vec::new();
    }
    let mut peers = pod.as_ref().map(|pod| pod.peer());
    peers.old.ip = peers.new.ip;
    let destination = (pod.new.address, 0).into();
    let tells_apart = |policy: &&AuthorizationPolicy| {
        let conditions = policy.spec.rules.iter().flat_map(|rule| rule.sources.iter().chain(&rule.when)).flatten();
        // Envoy takes a principal in any of these domains for one in the mesh's own (AZ4).
        let trust_domains = mesh.config.trust_domains().chain(["cluster.local"]).collect_vec();
        conditions.cartesian_product(trust_domains).any(|(condition, trust_domain)| {
            let facts = peers.as_ref().map(|client| Facts { client, trust_domain, destination, request: None });
            facts.map(|facts| facts.meet(condition, &policy.meta.namespace)).differ()
        })
    };
    let all = mesh.store.authorization.values().map(|policy| &**policy);
    all.filter(tells_apart).sorted_by_key(|policy| policy.meta.id()).collect()
}

struct Compared<'a> {
    networks: OldAndNew<&'a Network<'a>>,
    pod: &'a PodPair,
    edited: &'a Edited,
}

impl Compared<'_> {
    fn changes(&self) -> Vec<AdmissionChange> {
        let mut changes = Vec::from_iter(self.identity());
        let is_ambient = self.pod.as_ref().map(|pod| matches!(pod.dataplane, Dataplane::Ambient));
        if is_ambient.differ() {
            let dataplanes = self.pod.as_ref().map(|pod| dataplane_word(pod).to_owned());
            changes.extend(self.change(Aspect::Dataplane, dataplanes, Vec::new));
        } else if is_ambient.new {
            changes.extend(self.enforced());
            changes.extend(self.waypoints());
        }
        changes
    }

    /// `None` if the sides say the same. Where `causes` gives none, the pod's own edit is the cause.
    fn change(
        &self,
        aspect: Aspect,
        words: OldAndNew<String>,
        causes: impl FnOnce() -> Vec<Cause>,
    ) -> Option<AdmissionChange> {
        words.differ().then(|| {
            let because = Some(causes()).filter(|causes| !causes.is_empty());
            let because = because.unwrap_or_else(|| self.edited.behind_pod(self.pod));
            AdmissionChange {
                aspect,
                before: words.old,
                after: words.new,
                because,
                is_assumed: self.pod.new.is_assumed(),
            }
        })
    }

    fn on_each_side<T>(&self, ask: impl Fn(&Network, &Arc<Pod>) -> T) -> OldAndNew<T> {
        self.networks.with(self.pod.as_ref(), ask)
    }

    fn identity(&self) -> Option<AdmissionChange> {
        let has_identity = self.pod.as_ref().each().any(|pod| !matches!(pod.dataplane, Dataplane::None));
        if !has_identity || telling_policies(self.networks.new.mesh, self.pod).is_empty() {
            return None;
        }
        self.change(Aspect::Identity, self.pod.as_ref().map(|pod| pod.service_account.clone()), Vec::new)
    }

    fn enforced(&self) -> Vec<AdmissionChange> {
        let enforced = self.on_each_side(|network, pod| Enforced::on(network.mesh, pod));
        let enforced = enforced.as_ref();
        let policies = || {
            let ids = |network: &Network, pod: &Arc<Pod>| {
                ztunnel::policies(network.mesh, pod).iter().map(|policy| policy.meta.id()).collect_vec()
            };
            let mut resources = self.on_each_side(ids).each().flatten().collect_vec();
            if self.networks.map(|network| network.mesh.config.trust_domain()).differ() {
                resources.extend(self.networks.each().flat_map(|network| mesh_settings(network.mesh)));
            }
            self.edited.among(resources)
        };
        let modes = || {
            let ids = self.on_each_side(|network, pod| Enforced::peer_authentications(network.mesh, pod));
            self.edited.among(ids.each().flatten())
        };
        let changes = [
            self.change(Aspect::Allowed, enforced.map(|all| listed(&all.allowed, "no one")), policies),
            self.change(Aspect::Denied, enforced.map(|all| listed(&all.denied, "no one")), policies),
            self.change(Aspect::StrictPorts, enforced.map(|all| listed(&all.strict_ports, "no port")), modes),
        ];
        changes.into_iter().flatten().collect()
    }

    /// That of the pod itself, and that of each of its Services. A new Service counts if it is a new way around them.
    fn waypoints(&self) -> Vec<AdmissionChange> {
        let own = self.on_each_side(|network, pod| Front::of(network, &Place::Pod(pod.clone())));
        let of_services = self.on_each_side(|network, pod| {
            let hosts = network.served_ports(pod).map(|served| &served.service.host);
            let services = hosts.flat_map(|host| network.mesh.store.services_by_host.get(host).first());
            let front = |service: &Arc<_>| Front::of(network, &Place::Service(Arc::clone(service)));
            BTreeMap::from_iter(services.map(|service| (service.name.clone(), front(service))))
        });
        let namespace = &self.pod.new.namespace;
        let change = |service: Option<&str>, fronts: OldAndNew<&Front>| {
            self.change(Aspect::Waypoint, fronts.map(|front| front.words.clone()), || {
                let service = service.map(|name| ResourceId::new(Kind::Service, namespace, name));
                let gateways = fronts.each().filter_map(|front| front.resource.clone());
                let mut causes = self.edited.among(service.into_iter().chain(gateways));
                causes.extend(self.edited.namespace(namespace));
                causes
            })
        };
        let of_service = |(service, new): (&String, &Front)| {
            let likest = || of_services.old.values().min_by_key(|old| old.words != new.words);
            change(Some(service), OldAndNew { old: of_services.old.get(service).or_else(likest)?, new })
        };
        change(None, own.as_ref()).into_iter().chain(of_services.new.iter().filter_map(of_service)).unique().collect()
    }
}

/// The waypoint in front of a pod or a Service, if there is one.
struct Front {
    words: String,
    resource: Option<ResourceId>,
}

impl Front {
    fn of(network: &Network, place: &Place) -> Self {
        let Some(waypoint) = network.waypoint_of(place) else {
            return Self { words: "none".to_owned(), resource: None };
        };
        let words = match place {
            Place::Service(service) if network.mesh.waypoints.in_front_of(service).is_some() => {
                format!("{}, also for gateways", waypoint.id)
            }
            _ => waypoint.id.clone(),
        };
        Self { words, resource: waypoint.resource.as_ref().map(|meta| meta.id()) }
    }
}

fn mesh_settings(mesh: &Mesh) -> impl Iterator<Item = ResourceId> {
    let maps = mesh.resources.iter().filter(|meta| meta.kind == Kind::ConfigMap);
    maps.filter(|meta| holds_mesh_settings(meta, mesh)).map(|meta| meta.id())
}

fn listed(entries: &BTreeSet<String>, none: &str) -> String {
    if entries.is_empty() { none.to_owned() } else { entries.iter().join("; ") }
}

fn dataplane_word(pod: &Pod) -> &'static str {
    match pod.dataplane {
        Dataplane::Ambient => "ztunnel",
        Dataplane::Sidecar { .. } => "a sidecar",
        Dataplane::Gateway(_) | Dataplane::Waypoint(_) => "a gateway",
        Dataplane::None => "none",
    }
}
