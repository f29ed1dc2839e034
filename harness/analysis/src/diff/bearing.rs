//! The paths that the edits can bear on, so that requests need to go along no others.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use chainproof_mesh::{Proxy, Role};
use chainproof_network::{Dataplane, Network, Pod};
use chainproof_resources::{Kind, ResourceId};
use itertools::Itertools;

use super::admission::{Aspect, telling_policies};
use super::causes::Causes;
use super::change::{Cause, Change};
use super::comparison::Comparison;
use super::edited::Edited;
use super::edits::Edits;
use super::extent::Extent;
use super::gather::gather;
use super::hosts::{guarded_by, host_in_change, hosts_of, targeted_services};
use super::old_and_new::OldAndNew;
use super::pairs::Pair;
use super::pods::{PodPair, pair_pods};
use super::sides::Sides;

pub struct Bearing {
    pub pods: Vec<PodPair>,
    pub edited: Edited,
    pub concerns: Vec<Concern>,
    /// The edited resources that no change was traced to.
    pub idle: HashSet<ResourceId>,
}

/// The paths from some callers to some hosts.
pub struct Concern {
    /// Those of services, or of a gateway's routes. `None` for all.
    pub hosts: Option<BTreeSet<String>>,
    /// The ids of clients and of gateways. `None` for all.
    pub callers: Option<Arc<HashSet<String>>>,
    pub causes: Vec<Cause>,
}

impl Concern {
    /// For a pod's id on either side.
    pub fn is_of_caller(&self, id: &str) -> bool {
        self.callers.as_ref().is_none_or(|callers| callers.contains(id))
    }
}

struct Search<'a> {
    networks: OldAndNew<&'a Network<'a>>,
    edits: &'a Edits,
    /// One for each edit.
    extents: Vec<Extent>,
    edited: &'a Edited,
    pods_by_proxy: HashMap<&'a Proxy, Vec<&'a Arc<Pod>>>,
    /// The hosts whose routes lead to each host.
    routed_from: HashMap<&'a str, Vec<&'a String>>,
    concerns: Vec<Concern>,
}

impl Sides<'_> {
    /// `reads_identity` says whether a filter with this config may treat clients differently.
    pub fn bearing(
        &self,
        comparison: &Comparison,
        networks: OldAndNew<&Network>,
        reads_identity: impl Fn(&str) -> bool,
    ) -> Bearing {
        let edits = Edits::between(self.old.mesh, self.new.mesh);
        let edited = Edited::of(&edits, &Causes::index(&edits));
        let pods = pair_pods(networks);
        let mut search = Search::new(networks, &edits, &edited);
        search.changed_proxies(comparison);
        search.changed_services();
        search.changed_admissions(comparison);
        let store = &self.new.mesh.store;
        let filters = store.user_envoy_filters.iter().map(|filter| &filter.meta);
        let mut filters = filters.chain(store.user_plugins.iter().map(|plugin| &plugin.meta));
        let is_identity_read = pods.iter().any(PodPair::changes_identity)
            && filters.any(|meta| reads_identity(&meta.manifest.spec().to_string()));
        for pod in &pods {
            search.changed_pod(pod, is_identity_read);
        }
        let concerns = search.concerns;
        let idle = comparison.untraced.iter().filter_map(|cause| cause.id.clone()).collect();
        Bearing { pods, edited, concerns, idle }
    }
}

impl<'a> Search<'a> {
    fn new(networks: OldAndNew<&'a Network<'a>>, edits: &'a Edits, edited: &'a Edited) -> Self {
        let mut pods_by_proxy: HashMap<_, Vec<_>> = HashMap::new();
        for pod in networks.each().flat_map(Network::pods) {
            let proxies = match &pod.dataplane {
                Dataplane::Sidecar { inbound, outbound } => vec![inbound, outbound],
                Dataplane::Gateway(proxy) | Dataplane::Waypoint(proxy) => vec![proxy],
                Dataplane::Ambient | Dataplane::None => Vec::new(),
            };
            for proxy in proxies {
                pods_by_proxy.entry(&**proxy).or_default().push(pod);
            }
        }
        let mut routed_from: HashMap<&str, Vec<_>> = HashMap::new();
        for routes in networks.each().flat_map(|network| &network.mesh.store.mesh_routes) {
            for destination in routes.destinations() {
                routed_from.entry(&destination.host).or_default().extend(&routes.hosts);
            }
        }
        let extents = Extent::of_edits(edits, networks.old.mesh, networks.new.mesh);
        Self { networks, edits, extents, edited, pods_by_proxy, routed_from, concerns: Vec::new() }
    }

    fn add(&mut self, hosts: Option<BTreeSet<String>>, callers: Option<Arc<HashSet<String>>>, causes: Vec<Cause>) {
        let hosts = hosts.map(|mut hosts| {
            hosts.extend(self.routed_to(&hosts));
            hosts
        });
        self.concerns.push(Concern { hosts, callers, causes });
    }

    fn routed_to(&self, hosts: &BTreeSet<String>) -> BTreeSet<String> {
        let sources = hosts.iter().filter_map(|host| self.routed_from.get(host.as_str())).flatten();
        sources.map(|&host| host.clone()).collect()
    }

    fn changed_proxies(&mut self, comparison: &Comparison) {
        let mut changes_of: HashMap<usize, Vec<&Change>> = HashMap::new();
        let firsts: HashSet<_> = comparison.alike.iter().map(|alike| alike[0]).collect();
        for group in comparison.groups.iter().filter(|group| group.counts()) {
            for site in group.sites.iter().filter(|site| firsts.contains(&site.proxy)) {
                let to_config = group.changes.iter().filter(|change| change.object.is_some());
                changes_of.entry(site.proxy).or_default().extend(to_config);
            }
        }
        for alike in &comparison.alike {
            let Some(changes) = changes_of.get(&alike[0]) else { continue };
            let pairs = alike.iter().map(|&index| &comparison.proxies[index]).collect_vec();
            // The two directions of a sidecar that comes or goes are in one set.
            for (role, pairs) in gather(pairs.into_iter().map(|pair| (pair.latest.role, pair))) {
                self.changed_alike(role, &pairs, changes, comparison.abridged.contains(&alike[0]));
            }
        }
    }

    fn changed_alike(&mut self, role: Role, pairs: &[&Pair], changes: &[&Change], is_abridged: bool) {
        let proxies = pairs.iter().flat_map(|pair| pair.old.iter().chain(&pair.new));
        let pods = proxies.filter_map(|proxy| self.pods_by_proxy.get(proxy)).flatten().copied().collect_vec();
        let callers = Arc::new(pods.iter().map(|pod| pod.id.clone()).collect::<HashSet<_>>());
        let own_hosts: BTreeSet<_> = match role {
            Role::SidecarOutbound => BTreeSet::new(),
            _ => pods.iter().flat_map(|pod| hosts_of(self.networks, pod)).collect(),
        };
        for (causes, changes) in gather(changes.iter().map(|change| (change.causes().collect_vec(), *change))) {
            let causes = causes.into_iter().cloned().collect_vec();
            let named = || {
                let mut hosts: BTreeSet<_> = changes.iter().filter_map(|change| host_in_change(change)).collect();
                if is_abridged || changes.iter().any(|change| host_in_change(change).is_none()) {
                    hosts.extend(self.hosts_of_edits(pairs[0], &pods)?);
                }
                Some(hosts)
            };
            match role {
                Role::SidecarInbound => self.add(Some(own_hosts.clone()), None, causes),
                Role::SidecarOutbound => self.add(named(), Some(callers.clone()), causes),
                Role::Waypoint => {
                    let hosts = named().unwrap_or_else(|| own_hosts.clone());
                    self.add(Some(hosts), None, causes);
                }
                Role::Gateway => {
                    let hosts = changes.iter().map(|change| host_in_change(change)).collect();
                    self.add(hosts, Some(callers.clone()), causes.clone());
                    // Clients in the mesh come to an egress gateway by a route.
                    self.add(Some(self.routed_to(&own_hosts)), None, causes);
                }
            }
        }
    }

    /// Those that the edits which reach a proxy are about. `None` if one of them can be about any.
    fn hosts_of_edits(&self, pair: &Pair, pods: &[&Arc<Pod>]) -> Option<BTreeSet<String>> {
        if pair.old != pair.new {
            return None;
        }
        let mut hosts = BTreeSet::new();
        for index in self.edits.reaching(&pair.latest) {
            let edit = &self.edits.all[index];
            let extent = &self.extents[index];
            let is_own = |pod: &&Arc<Pod>| pod.resource.as_ref().is_some_and(|own| own.id() == edit.latest.id());
            let is_of_other_pod = edit.latest.kind.is_workload() && !pods.iter().any(is_own);
            if is_of_other_pod || !(extent.is_whole || extent.is_uniform) {
                hosts.extend(extent.hosts.iter().cloned());
            } else {
                hosts.extend(targeted_services(edit)?);
            }
        }
        // With no edit to explain it, the change is the control plane's.
        (!hosts.is_empty()).then_some(hosts)
    }

    /// kube-proxy and ztunnel follow Services and their endpoints, whether or not an Envoy is told of them.
    fn changed_services(&mut self) {
        let gateways = self.networks.new.pods().filter(|pod| matches!(pod.dataplane, Dataplane::Gateway(_)));
        let gateways = gateways.map(|pod| (pod, hosts_of(self.networks, pod))).collect_vec();
        for (index, edit) in self.edits.all.iter().enumerate() {
            let is_service = matches!(edit.latest.kind, Kind::Service | Kind::ServiceEntry);
            let hosts = if is_service { &self.extents[index].hosts } else { &edit.served_hosts }.clone();
            if hosts.is_empty() {
                continue;
            }
            let causes = self.edited.among([edit.latest.id()]);
            for (gateway, _) in gateways.iter().filter(|(_, own)| !own.is_disjoint(&hosts)) {
                self.add(None, Some(Arc::new([gateway.id.clone()].into())), causes.clone());
            }
            self.add(Some(hosts), None, causes);
        }
    }

    fn changed_admissions(&mut self, comparison: &Comparison) {
        let network = self.networks.new;
        for admission in comparison.admissions.iter().filter(|one| one.change.aspect != Aspect::Identity) {
            let pods = admission.workloads.iter().filter(|_| !admission.change.is_assumed);
            let hosts =
                pods.filter_map(|id| network.pod(id).ok()).flat_map(|pod| hosts_of(self.networks, pod)).collect();
            self.add(Some(hosts), None, admission.change.because.clone());
        }
    }

    fn changed_pod(&mut self, pod: &PodPair, is_identity_read: bool) {
        if !pod.changes_capture() && !pod.changes_identity() {
            return;
        }
        let causes = self.edited.behind_pod(pod);
        let is_waypoint = matches!(pod.new.dataplane, Dataplane::Waypoint(_));
        if pod.changes_capture() || is_waypoint {
            self.add(Some(hosts_of(self.networks, &pod.new)), None, causes.clone());
        }
        let itself = Some(Arc::new(HashSet::from([pod.new.id.clone()])));
        if pod.changes_capture() || is_identity_read {
            return self.add(None, itself, causes);
        }
        let mesh = self.networks.new.mesh;
        let guarded =
            telling_policies(mesh, pod).into_iter().flat_map(|policy| guarded_by(self.networks, policy)).collect();
        self.add(Some(guarded), itself, causes);
    }
}
