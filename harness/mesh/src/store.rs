//! Resources, indexed so that planning one proxy need not read them all.

use std::borrow::Borrow;
use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use chainproof_resources::{
    AuthorizationPolicy, DestinationRule, EnvoyFilter, Gateway, Labels, Meta, PeerAuthentication, Plugin,
    RequestAuthentication, Service, Sidecar, Telemetry, VirtualService, Workload, selects,
};

use crate::routing::OwnTopologies;
use crate::{Selectable, gateway_api, ingress};

/// Lists by key, each from oldest to newest.
pub struct Index<K, V>(HashMap<K, Vec<V>>);

impl<K, V> Default for Index<K, V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<K: Hash + Eq, V> Index<K, V> {
    /// In no order.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.0.values().flatten()
    }

    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> &[V]
    where
        K: Borrow<Q>,
    {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn add(&mut self, key: K, value: V) {
        self.0.entry(key).or_default().push(value);
    }
}

type ByNamespace<T> = Index<String, Arc<T>>;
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
    /// By the waypoint's `<namespace>/<name>`.
    pub services_by_waypoint: Index<String, Arc<Service>>,
    /// Pods, and the pods that Services imply.
    pub all_workloads: Vec<Arc<Workload>>,
    pub workloads: ByNamespace<Workload>,
    pub workloads_by_label: Index<Label, Arc<Workload>>,
    pub gateways: Vec<Arc<Gateway>>,
    /// As written, waypoints included.
    pub(crate) api_gateways: ByNamespace<Meta>,
    pub gateways_by_namespace: ByNamespace<Gateway>,
    /// By one label of the selector, and under `None` without one.
    gateways_by_label: Index<Option<Label>, (usize, Arc<Gateway>)>,
    pub(crate) own_topologies: OwnTopologies,
    /// Until every resource is read, and they can be translated and indexed.
    pub(crate) written_routes: Vec<VirtualService>,
    pub(crate) ingresses: Vec<ingress::Ingress>,
    pub(crate) gateway_api: gateway_api::Written,
    /// With their delegates merged in, from oldest to newest.
    pub mesh_routes: Vec<Arc<VirtualService>>,
    pub routes_by_gateway: Index<String, Arc<VirtualService>>,
    pub mesh_routes_by_host: Index<String, Arc<VirtualService>>,
    pub(crate) destination_rules: Vec<Arc<DestinationRule>>,
    /// Every filter name that the input or the install mentions, whether or not it ends up in a chain.
    pub filter_names: BTreeSet<String>,
}

impl Store {
    pub(crate) fn add_workload(&mut self, workload: Workload) {
        let workload = Arc::new(workload);
        workload.labels.clone().into_iter().for_each(|label| self.workloads_by_label.add(label, workload.clone()));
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
        self.gateways_by_label.add(gateway.selector.clone().pop_last(), (self.gateways.len(), gateway.clone()));
        self.gateways_by_namespace.add(gateway.meta.namespace.clone(), gateway.clone());
        self.gateways.push(gateway);
    }

    pub(crate) fn add_routes(&mut self, routes: VirtualService) {
        self.written_routes.push(routes);
    }

    pub(crate) fn index_routes(&mut self, routes: VirtualService) {
        let routes = Arc::new(routes);
        for gateway in &routes.gateways {
            if gateway == VirtualService::MESH {
                self.mesh_routes.push(routes.clone());
                routes.hosts.iter().for_each(|host| self.mesh_routes_by_host.add(host.clone(), routes.clone()));
            } else {
                self.routes_by_gateway.add(gateway.clone(), routes.clone());
            }
        }
    }

    /// Whether a Gateway picks such a pod by its labels.
    pub fn has_gateway_selecting(&self, namespace: &str, labels: &Labels) -> bool {
        let mut found = labels.clone().into_iter().flat_map(|label| self.gateways_by_label.get(&Some(label)));
        found.any(|(_, gateway)| gateway.applies_to(namespace, labels))
    }

    /// The Gateways that apply to a gateway proxy (L9).
    pub fn gateways_for(&self, namespace: &str, labels: &Labels) -> Vec<&Gateway> {
        let keys = labels.clone().into_iter().map(Some).chain([None]);
        let mut found: Vec<_> = keys.flat_map(|key| self.gateways_by_label.get(&key)).collect();
        found.sort_by_key(|(age, _)| *age);
        found
            .into_iter()
            .map(|(_, gateway)| &**gateway)
            .filter(|gateway| gateway.applies_to(namespace, labels))
            .collect()
    }
}
