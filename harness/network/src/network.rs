//! A mesh's pods and services, by name and by address.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use chainproof_mesh::inventory::{Hints, Inventory, Member, NoProxy};
use chainproof_mesh::{Backend, Mesh, Role};
use chainproof_resources::{Address, Labels, Service, ServicePort, Workload, selects};
use chainproof_text::suggestion;
use itertools::{Itertools, join};

use crate::network_policies::NetworkPolicies;
use crate::{Dataplane, Destination, Place, Pod};

pub struct Network<'m> {
    pub mesh: &'m Mesh,
    /// By id.
    pods: BTreeMap<String, Arc<Pod>>,
    /// More than one only where made-up addresses collide.
    pods_by_address: HashMap<IpAddr, Vec<Arc<Pod>>>,
    services_by_address: HashMap<IpAddr, Arc<Service>>,
    /// The waypoint of each service, by the service's namespace and host.
    service_waypoints: HashMap<(&'m str, &'m str), Arc<Pod>>,
    pod_waypoints: HashMap<IpAddr, Arc<Pod>>,
}

pub struct ServedPort<'m> {
    pub service: &'m Service,
    pub declared: &'m ServicePort,
    /// The pod's own.
    pub target: u16,
}

#[derive(Debug, thiserror::Error)]
pub enum UnknownWorkload {
    #[error("no workload in the input is called {name}{hint}")]
    Missing { name: String, hint: String },
    #[error("{name} could be {}: add its namespace", join(ids, " or "))]
    Ambiguous { name: String, ids: Vec<String> },
}

impl<'m> Network<'m> {
    /// Of the hints, only the proxies' version and metadata count.
    pub fn of(mesh: &'m Mesh, hints: &Hints) -> Self {
        Self::with_inventory(mesh, &Inventory::take(mesh, hints))
    }

    pub fn with_inventory(mesh: &'m Mesh, inventory: &Inventory) -> Self {
        let Inventory { members, proxyless, .. } = inventory;
        let with_proxy = members.chunk_by(|a, b| a.id() == b.id()).filter_map(|sides| pod_with_proxy(mesh, sides));
        let without = proxyless.iter().filter_map(|(workload, cause)| pod_without_proxy(mesh, workload, *cause));
        let policies = NetworkPolicies::of(mesh);
        let pods = with_proxy.chain(without).map(|pod| Pod { network_policies: policies.selecting(&pod), ..pod });
        let mut network = Self {
            mesh,
            pods: pods.map(|pod| (pod.id.clone(), Arc::new(pod))).collect(),
            pods_by_address: HashMap::new(),
            services_by_address: HashMap::new(),
            service_waypoints: HashMap::new(),
            pod_waypoints: HashMap::new(),
        };
        network.index_addresses();
        network.index_waypoints();
        network
    }

    fn index_addresses(&mut self) {
        for pod in self.pods.values() {
            self.pods_by_address.entry(pod.address).or_default().push(pod.clone());
        }
        for replica in self.mesh.store.all_workloads.iter().filter(|workload| !workload.is_implied()) {
            if let Some(pod) = self.pods.get(&format!("{}/{}", replica.namespace, replica.name)) {
                self.pods_by_address.entry(replica.pod_address()).or_insert_with(|| vec![pod.clone()]);
            }
        }
        for service in &self.mesh.store.services {
            if let Address::Ip(address) | Address::Allocated(address) = service.address {
                self.services_by_address.entry(address).or_insert_with(|| service.clone());
            }
        }
    }

    fn index_waypoints(&mut self) {
        let users = &self.mesh.waypoints;
        for pod in self.pods.values() {
            let Dataplane::Waypoint(proxy) = &pod.dataplane else { continue };
            let name = proxy.gateway_name().unwrap_or_default();
            for service in users.services(&pod.namespace, name) {
                self.service_waypoints.insert((&service.namespace, &service.host), pod.clone());
            }
            self.pod_waypoints.extend(users.pods(&pod.namespace, name).iter().map(|&user| (user, pod.clone())));
        }
    }

    /// By namespace and name.
    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods.values()
    }

    /// The workload that is written as `NAMESPACE/NAME`, or as a name that only one has.
    pub fn pod(&self, written: &str) -> Result<&Arc<Pod>, UnknownWorkload> {
        if let Some(pod) = self.pods.get(written) {
            return Ok(pod);
        }
        let name = written.to_owned();
        let named = self.pods().filter(|pod| pod.id.split_once('/').is_some_and(|(_, own)| own == written));
        match &named.collect_vec()[..] {
            [only] => Ok(only),
            [] => Err(UnknownWorkload::Missing { name, hint: suggestion(written, self.pods.keys().map(|id| &**id)) }),
            several => {
                Err(UnknownWorkload::Ambiguous { name, ids: several.iter().map(|pod| pod.id.clone()).collect() })
            }
        }
    }

    /// The ports of Services that lead to a pod.
    pub fn served_ports(&self, pod: &Pod) -> impl Iterator<Item = ServedPort<'m>> + use<'m> {
        let store = &self.mesh.store;
        let memberships = pod.resource.as_ref().map_or(&[][..], |resource| store.memberships.get(&resource.id()));
        memberships.iter().flat_map(move |member| {
            let services = store.services_by_host.get(&member.host).iter().filter(|service| service.is_kubernetes());
            services.flat_map(move |service| {
                service.stream_ports().filter_map(move |declared| {
                    Some(ServedPort { service, declared, target: member.endpoint.target(service, declared)? })
                })
            })
        })
    }

    /// The waypoint to which ztunnel sends what is addressed to this place.
    pub fn waypoint_of(&self, place: &Place) -> Option<Arc<Pod>> {
        match place {
            Place::Service(service) => self.service_waypoints.get(&(&*service.namespace, &*service.host)).cloned(),
            Place::Pod(pod) => self.pod_waypoints.get(&pod.address).cloned(),
            Place::Outside(_) | Place::Unseen(_) => None,
        }
    }

    /// What has an address. A pod is looked for in `namespace` first.
    pub(crate) fn locate(&self, address: SocketAddr, namespace: &str) -> Destination {
        let ip = address.ip();
        let pod =
            self.pods_by_address.get(&ip).and_then(|pods| pods.iter().min_by_key(|pod| pod.namespace != namespace));
        let service = || self.services_by_address.get(&ip).cloned().map(Place::Service);
        let place = pod.cloned().map(Place::Pod).or_else(service);
        Destination { place: place.unwrap_or_else(|| Place::Outside(ip.to_string())), address }
    }

    /// The same for an address that is known to be a service's.
    pub(crate) fn locate_service(&self, address: SocketAddr) -> Option<Destination> {
        Some(Destination { place: Place::Service(self.services_by_address.get(&address.ip())?.clone()), address })
    }

    /// Where a service's port leads. If the input does not show its pods, one is assumed (EP7).
    pub fn backends(&self, service: &Service, port: &ServicePort) -> Vec<Destination> {
        let no_subset = Labels::new();
        let shown = self.mesh.backends(service, port, &no_subset);
        if shown.is_empty() && !self.mesh.shows_all_backends(service, &no_subset) {
            return vec![self.assumed_backend(service, port.target)];
        }
        shown.into_iter().filter_map(|backend| self.locate_backend(backend)).collect()
    }

    fn locate_backend(&self, Backend { endpoint, port }: Backend) -> Option<Destination> {
        match endpoint.address.parse::<IpAddr>() {
            Ok(address) => Some(self.locate((address, port).into(), &endpoint.namespace)),
            Err(_) => self.resolve_name(&endpoint.address, &endpoint.namespace, port).ok()?.into_iter().next(),
        }
    }

    /// The pod that a Service's selector implies, or else one of which nothing is known.
    pub(crate) fn assumed_backend(&self, service: &Service, port: u16) -> Destination {
        let prefix = format!("{}/", service.namespace);
        let neighbours = self.pods.range(prefix.clone()..).take_while(|(id, _)| id.starts_with(&prefix));
        let mut assumed = neighbours.map(|(_, pod)| pod).filter(|pod| pod.is_assumed());
        match assumed.find(|pod| !service.selector.is_empty() && selects(&service.selector, &pod.labels)) {
            Some(pod) => Destination::of_pod(pod, port),
            None => Destination::unseen(&service.host, port),
        }
    }
}

/// `sides` are the members of one workload.
fn pod_with_proxy(mesh: &Mesh, sides: &[Member]) -> Option<Pod> {
    let proxy = |member: &Member| Box::new(member.proxy.clone());
    let dataplane = match sides {
        [inbound, outbound] => Dataplane::Sidecar { inbound: proxy(inbound), outbound: proxy(outbound) },
        [only] if only.proxy.role == Role::Waypoint => Dataplane::Waypoint(proxy(only)),
        _ => Dataplane::Gateway(proxy(sides.first()?)),
    };
    let member = sides.first()?;
    let written = if member.is_assumed { None } else { mesh.pod_of(&member.proxy) };
    let assumed = Workload {
        namespace: member.proxy.namespace.clone(),
        labels: member.proxy.labels.clone(),
        ..Workload::default()
    };
    let pod = Pod::new(member.id(), written.unwrap_or(&assumed), dataplane);
    (!is_ruled_out(mesh, &pod)).then_some(pod)
}

fn pod_without_proxy(mesh: &Mesh, workload: &Workload, cause: NoProxy) -> Option<Pod> {
    let dataplane = if cause == NoProxy::Ambient { Dataplane::Ambient } else { Dataplane::None };
    let pod = Pod::new(format!("{}/{}", workload.namespace, workload.name), workload, dataplane);
    (!is_ruled_out(mesh, &pod)).then_some(pod)
}

/// No application is assumed in a namespace whose workloads the input has.
fn is_ruled_out(mesh: &Mesh, pod: &Pod) -> bool {
    pod.is_assumed() && pod.has_application() && mesh.shows_workloads_of(&pod.namespace)
}
