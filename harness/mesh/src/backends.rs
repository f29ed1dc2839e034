//! Where the traffic for a service's port goes, and whether the input says so in full (EP1, EP2, EP7).

use chainproof_resources::{
    Endpoint, EndpointSlice, LOCALITY_LABELS, Labels, Locality, Resolution, Service, ServicePort, selects,
};

use crate::{Mesh, Topic};

/// The endings of labels that a pod gets from its controller, its node or its cluster, so that no template has them.
const GIVEN_TO_PODS: [&str; 8] = [
    "pod-template-hash",
    "controller-revision-hash",
    "/pod-name",
    "/pod-index",
    "job-name",
    "kubernetes.io/hostname",
    "topology.istio.io/cluster",
    "topology.istio.io/network",
];

/// An endpoint, with its port that a service's port leads to.
#[derive(Clone, Copy)]
pub struct Backend<'a> {
    pub endpoint: &'a Endpoint,
    pub port: u16,
}

impl Mesh {
    /// The backends of one port that have a subset's labels. Services of one host and namespace pool theirs.
    pub fn backends(&self, service: &Service, port: &ServicePort, subset: &Labels) -> Vec<Backend<'_>> {
        let is_same_port = |own: &&ServicePort| {
            if service.resolves_by_dns() { own.number == port.number } else { own.name == port.name }
        };
        let mut backends = Vec::new();
        for namesake in self.namesakes(service) {
            let Some(own_port) = namesake.ports.iter().find(is_same_port) else { continue };
            for endpoint in &namesake.endpoints {
                // Envoy takes only one name to look up in turn.
                let is_full = namesake.resolution == Resolution::DnsRoundRobin && !backends.is_empty();
                if !is_full && let Some(port) = endpoint.target(namesake, own_port) {
                    backends.push(Backend { endpoint, port });
                }
            }
        }
        let is_dialled = |endpoint: &Endpoint| {
            endpoint.has_ip_address()
                || endpoint.socket_path().is_some()
                || (service.resolves_by_dns() && !endpoint.address.is_empty())
        };
        backends.retain(|backend| is_dialled(backend.endpoint) && selects(subset, &backend.endpoint.labels));
        backends
    }

    /// Whether a subset of the service can have no backend besides those that the input gives it.
    pub fn shows_all_backends(&self, service: &Service, subset: &Labels) -> bool {
        let is_given = |key: &String| {
            LOCALITY_LABELS.contains(&key.as_str()) || GIVEN_TO_PODS.iter().any(|ending| key.ends_with(ending))
        };
        let shows_all = |namesake: &Service| {
            if namesake.endpoints.iter().any(|endpoint| endpoint.address.is_empty()) {
                false
            } else if namesake.selector.is_empty() {
                !namesake.is_kubernetes() || !self.slices_of(namesake).is_empty()
            } else {
                self.shows_workloads_of(&namesake.namespace)
                    && !namesake.selector.keys().chain(subset.keys()).any(is_given)
            }
        };
        let mut namesakes = self.namesakes(service).peekable();
        namesakes.peek().is_some() && namesakes.all(shows_all)
    }

    /// The locality that a pod's or an endpoint's labels state, as `region/zone/subzone`.
    pub fn stated_locality(&self, labels: &Labels) -> String {
        Locality::stated_in(labels, self.control_plane.dialect.endpoints.topology_locality_label)
    }

    /// With the labels by which the control plane says where a proxy or an endpoint is.
    pub fn placed_labels(&self, labels: &Labels, locality: &Locality) -> Labels {
        let cluster = ("topology.istio.io/cluster".to_owned(), self.install.cluster_id.clone());
        labels.clone().into_iter().chain(locality.labels()).chain([cluster]).collect()
    }

    pub(crate) fn slices_of(&self, service: &Service) -> &[EndpointSlice] {
        self.store.slices.get(&[service.namespace.clone(), service.name.clone()])
    }

    /// The services with this one's host and namespace, itself included.
    pub fn namesakes<'a, 's>(&'a self, service: &'s Service) -> impl Iterator<Item = &'a Service> + use<'a, 's> {
        let with_host = self.store.services_by_host.get(&service.host).iter().map(|namesake| &**namesake);
        with_host.filter(|namesake| namesake.namespace == service.namespace)
    }

    /// The machines of a WorkloadGroup register themselves, so no input has them all.
    pub fn shows_workloads_of(&self, namespace: &str) -> bool {
        self.speaks_of(Topic::WorkloadsIn(namespace)) && !self.store.namespaces_with_groups.contains(namespace)
    }
}
