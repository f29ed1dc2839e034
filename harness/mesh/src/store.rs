//! Resources, indexed so that planning one proxy need not read them all.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use chainproof_resources::{
    AuthorizationPolicy, DestinationRule, Endpoint, EndpointSlice, EnvoyFilter, Gateway, Labels, Meta,
    PeerAuthentication, Plugin, ProxyVariables, RequestAuthentication, ResourceId, Service, Sidecar, Telemetry,
    VirtualService, Workload, selects,
};
use itertools::Itertools;

use crate::own_config::OwnConfig;
use crate::{Index, Membership, Selectable};

type ByNamespace<T> = Index<String, Arc<T>>;
/// A key and its value.
type Label = (String, String);

#[derive(Default)]
pub struct Store {
    pub envoy_filters: Selectable<EnvoyFilter>,
    pub plugins: Selectable<Plugin>,
    /// The input's own, refused ones included, from oldest to newest.
    pub user_envoy_filters: Vec<Arc<EnvoyFilter>>,
    pub user_plugins: Vec<Arc<Plugin>>,
    pub authorization: Selectable<AuthorizationPolicy>,
    pub authentication: Selectable<RequestAuthentication>,
    pub peer_authentication: Selectable<PeerAuthentication>,
    pub telemetry: Selectable<Telemetry>,
    pub sidecars: Selectable<Sidecar>,
    pub services: Vec<Arc<Service>>,
    pub services_by_namespace: ByNamespace<Service>,
    pub services_by_host: Index<String, Arc<Service>>,
    /// By their namespace and one label of their selector.
    pub services_by_selector: Index<(String, Label), Arc<Service>>,
    pub services_by_port: Index<u16, Arc<Service>>,
    /// Pods, and the pods that Services imply.
    pub all_workloads: Vec<Arc<Workload>>,
    pub workloads: ByNamespace<Workload>,
    pub workloads_by_label: Index<Label, Arc<Workload>>,
    /// By namespace.
    pub(crate) workload_entries: Index<String, Endpoint>,
    /// By the namespace and the name of their Service.
    pub(crate) slices: Index<[String; 2], EndpointSlice>,
    /// Those with a WorkloadGroup, whose machines add their own WorkloadEntries.
    pub(crate) namespaces_with_groups: BTreeSet<String>,
    /// By the resource that gives the endpoint.
    pub memberships: Index<ResourceId, Membership>,
    pub gateways: Vec<Arc<Gateway>>,
    /// As written, waypoints included.
    pub(crate) api_gateways: ByNamespace<Meta>,
    pub(crate) gateway_classes: Vec<Arc<Meta>>,
    pub gateways_by_namespace: ByNamespace<Gateway>,
    /// Places in `gateways`, by one label of the selector, and under `None` without one.
    gateways_by_label: Index<Option<Label>, usize>,
    /// By namespace.
    pub(crate) proxy_variables: Index<String, ProxyVariables>,
    /// By the text of a pod's annotation.
    pub(crate) own_configs: HashMap<String, OwnConfig>,
    /// The pod for each Gateway API Gateway. These are not among the workloads.
    pub deployed: ByNamespace<Workload>,
    /// With their delegates merged in, from oldest to newest.
    pub mesh_routes: Vec<Arc<VirtualService>>,
    pub routes_by_gateway: Index<String, Arc<VirtualService>>,
    pub mesh_routes_by_host: Index<String, Arc<VirtualService>>,
    pub destination_rules: Vec<Arc<DestinationRule>>,
    /// Every filter name that the input or the install mentions, whether or not it ends up in a chain.
    pub filter_names: BTreeSet<String>,
}

impl Store {
    pub(crate) fn add_workload(&mut self, workload: Workload) {
        let workload = Arc::new(workload);
        for label in workload.labels.clone() {
            self.workloads_by_label.add(label, workload.clone());
        }
        self.workloads.add(workload.namespace.clone(), workload.clone());
        self.all_workloads.push(workload);
    }

    /// The workloads of a namespace that have all these labels.
    pub fn workloads_with<'a, 'l>(
        &'a self,
        namespace: &'l str,
        labels: &'l Labels,
    ) -> impl Iterator<Item = &'a Workload> + use<'a, 'l> {
        let by_label = labels.clone().into_iter().map(|label| self.workloads_by_label.get(&label));
        let fewest = by_label.chain([self.workloads.get(namespace)]).min_by_key(|pods| pods.len()).unwrap_or_default();
        fewest.iter().map(|pod| &**pod).filter(move |pod| pod.namespace == namespace && selects(labels, &pod.labels))
    }

    pub(crate) fn add_gateway(&mut self, gateway: Gateway) {
        let gateway = Arc::new(gateway);
        self.gateways_by_label.add(gateway.selector.clone().pop_last(), self.gateways.len());
        self.gateways_by_namespace.add(gateway.meta.namespace.clone(), gateway.clone());
        self.gateways.push(gateway);
    }

    /// Enters one of `services` in their indexes.
    pub(crate) fn index_service(&mut self, service: &Arc<Service>) {
        if let Some(label) = service.selector.clone().pop_first() {
            self.services_by_selector.add((service.namespace.clone(), label), service.clone());
        }
        for port in service.stream_ports() {
            self.services_by_port.add(port.number, service.clone());
        }
        for endpoint in &service.endpoints {
            if let Some(member) = endpoint.resource() {
                self.memberships
                    .add(member.id(), Membership { host: service.host.clone(), endpoint: endpoint.clone() });
            }
        }
        self.services_by_namespace.add(service.namespace.clone(), service.clone());
        self.services_by_host.add(service.host.clone(), service.clone());
    }

    pub(crate) fn add_routes(&mut self, routes: VirtualService) {
        let routes = Arc::new(routes);
        for gateway in &routes.gateways {
            if gateway == VirtualService::MESH {
                self.mesh_routes.push(routes.clone());
                for host in &routes.hosts {
                    self.mesh_routes_by_host.add(host.clone(), routes.clone());
                }
            } else {
                self.routes_by_gateway.add(gateway.clone(), routes.clone());
            }
        }
    }

    /// Whether a Gateway picks such a pod by its labels.
    pub fn has_gateway_selecting(&self, namespace: &str, labels: &Labels) -> bool {
        let mut found = labels.clone().into_iter().flat_map(|label| self.gateways_by_label.get(&Some(label)));
        found.any(|&place| self.gateways[place].applies_to(namespace, labels))
    }

    /// The Gateways that apply to a gateway proxy (L9).
    pub fn gateways_for(&self, namespace: &str, labels: &Labels) -> Vec<&Gateway> {
        let keys = labels.clone().into_iter().map(Some).chain([None]);
        let places = keys.flat_map(|key| self.gateways_by_label.get(&key)).sorted();
        let oldest_first = places.map(|&place| &*self.gateways[place]);
        oldest_first.filter(|gateway| gateway.applies_to(namespace, labels)).collect()
    }
}
