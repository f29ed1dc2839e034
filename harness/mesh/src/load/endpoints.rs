//! Gives each service the pods and WorkloadEntries that it selects (EP1).

use std::collections::HashSet;
use std::sync::Arc;

use chainproof_resources::names::GATEWAY_NAME_LABEL;
use chainproof_resources::{Endpoint, Kind, Locality, Resolution, Service, Workload, selects};

use crate::store::Store;
use crate::{Index, Mesh};

/// All that a selector can pick.
pub struct Candidates<'a> {
    mesh: &'a Mesh,
    /// By namespace, and a label's key and value.
    by_label: Index<[String; 3], Arc<Endpoint>>,
}

impl<'a> Candidates<'a> {
    pub fn of(mesh: &'a Mesh) -> Self {
        let mut by_label = Index::default();
        for endpoint in pods(&mesh.store).map(Endpoint::of_pod).chain(mesh.store.workload_entries.values().cloned()) {
            let endpoint = Arc::new(placed(mesh, endpoint));
            for (key, value) in endpoint.labels.clone() {
                by_label.add([endpoint.namespace.clone(), key, value], endpoint.clone());
            }
        }
        Self { mesh, by_label }
    }

    /// Those that the service selects, or else those that are listed for it.
    pub fn endpoints_of(&self, service: &Service) -> Vec<Arc<Endpoint>> {
        let with_label = |(key, value)| self.by_label.get(&[service.namespace.clone(), key, value]);
        let Some(fewest) = service.selector.clone().into_iter().map(with_label).min_by_key(|found| found.len()) else {
            return self.listed_for(service).into_iter().map(|listed| Arc::new(self.listed(listed))).collect();
        };
        let selected = fewest.iter().filter(|endpoint| selects(&service.selector, &endpoint.labels));
        selected.filter(|endpoint| can_serve(endpoint, service)).cloned().collect()
    }

    /// Where the input has both, the slices are the copies of the Endpoints object.
    fn listed_for<'s>(&'s self, service: &'s Service) -> Vec<&'s Arc<Endpoint>> {
        if !service.is_kubernetes() {
            return service.endpoints.iter().collect();
        }
        let slices = self.mesh.slices_of(service);
        let has_only_legacy = slices.iter().all(|slice| slice.is_legacy);
        slices.iter().filter(|slice| slice.is_legacy == has_only_legacy).flat_map(|slice| &slice.endpoints).collect()
    }

    fn listed(&self, written: &Endpoint) -> Endpoint {
        let mut endpoint = placed(self.mesh, written.clone());
        if !self.mesh.control_plane.dialect.endpoints.names_listed_endpoints {
            endpoint.workload.clear();
            endpoint.namespace.clear();
        }
        endpoint
    }
}

/// A template stands for one pod, unless the input has the pods that were made from it.
fn pods(store: &Store) -> impl Iterator<Item = &Arc<Workload>> {
    let is_template = |pod: &Workload| pod.meta.as_ref().is_some_and(|meta| meta.kind != Kind::Pod);
    let made = store.all_workloads.iter().filter(|pod| !is_template(pod));
    let made: HashSet<_> = made.map(|pod| (&pod.namespace, &pod.name)).collect();
    let is_superseded = move |pod: &Workload| is_template(pod) && made.contains(&(&pod.namespace, &pod.name));
    store.all_workloads.iter().chain(deployed(store)).filter(move |pod| !is_superseded(pod) && !has_ended(pod))
}

/// The pods of those Gateways for which the input has no workload itself.
fn deployed(store: &Store) -> impl Iterator<Item = &Arc<Workload>> {
    store.deployed.values().filter(|pod| {
        let gateway = pod.labels.clone().into_iter().filter(|(key, _)| key == GATEWAY_NAME_LABEL).collect();
        store.workloads_with(&pod.namespace, &gateway).next().is_none()
    })
}

fn has_ended(pod: &Workload) -> bool {
    let phase = pod.meta.as_ref().and_then(|meta| meta.document().value()["status"]["phase"].as_str());
    matches!(phase, Some("Succeeded" | "Failed"))
}

/// With its locality, and the labels by which the control plane says where it is.
fn placed(mesh: &Mesh, mut endpoint: Endpoint) -> Endpoint {
    if endpoint.locality.is_empty() {
        endpoint.locality = mesh.stated_locality(&endpoint.labels);
    }
    endpoint.labels = mesh.placed_labels(&endpoint.labels, &Locality::parse(&endpoint.locality));
    endpoint
}

fn can_serve(endpoint: &Endpoint, service: &Service) -> bool {
    match service.resolution {
        Resolution::Alias(_) => false,
        Resolution::None if service.is_kubernetes() => endpoint.pod().is_some(),
        Resolution::Dns | Resolution::DnsRoundRobin => true,
        _ => endpoint.has_ip_address() || endpoint.address.is_empty(),
    }
}
