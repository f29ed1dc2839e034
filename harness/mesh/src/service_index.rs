//! Completes the services with what other resources say of them, and indexes them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chainproof_resources::names::USE_WAYPOINT_LABEL;
use chainproof_resources::{Endpoint, Kind, Labels, Meta, Resolution, Service, Workload, made_up_address};
use chainproof_xds::proto::items;
use serde_json::Value;

use crate::Mesh;

impl Mesh {
    pub(crate) fn index_services(&mut self) {
        let mut services = std::mem::take(&mut self.store.services);
        fn seniority(service: &Service) -> impl Ord {
            (service.created, if service.is_kubernetes() { &service.name } else { &service.host }, &service.namespace)
        }
        services.sort_by(|a, b| seniority(a).cmp(&seniority(b)));
        let aliases = aliases(&services);
        for service in &mut services {
            let service = Arc::make_mut(service);
            service.aliases = aliases.get(&service.host).cloned().unwrap_or_default();
            if service.resolution != Resolution::Static && !service.selector.is_empty() {
                service.endpoints = self.pods_of(service).map(|pod| endpoint(pod, service)).collect();
            }
        }

        let namespaces = self.resources.iter().filter(|meta| meta.kind == Kind::Namespace);
        let namespace_labels: HashMap<_, _> =
            namespaces.map(|meta| (meta.name.clone(), meta.manifest.labels.clone())).collect();
        for service in &services {
            if !service.selector.is_empty() && self.pods_of(service).next().is_none() {
                self.store.add_workload(Workload::implied_by(service));
            }
            let store = &mut self.store;
            if let Some(waypoint) = waypoint_of(service, namespace_labels.get(&service.namespace)) {
                store.services_by_waypoint.add(waypoint, service.clone());
            }
            if let Some(label) = service.selector.clone().pop_first() {
                store.services_by_selector.add((service.namespace.clone(), label), service.clone());
            }
            service.stream_ports().for_each(|port| store.services_by_port.add(port.number, service.clone()));
            store.services_by_namespace.add(service.namespace.clone(), service.clone());
            store.services_by_host.add(service.host.clone(), service.clone());
        }
        for meta in self.resources.iter().filter(|meta| meta.kind == Kind::ApiGateway) {
            self.store.api_gateways.add(meta.namespace.clone(), meta.clone());
        }
        self.store.services = services;
    }

    fn pods_of<'a>(&'a self, service: &'a Service) -> impl Iterator<Item = &'a Workload> {
        self.store.workloads_with(&service.namespace, &service.selector)
    }

    /// The Gateway API's Gateway of this name.
    pub fn api_gateway(&self, namespace: &str, name: &str) -> Option<&Meta> {
        self.store.api_gateways.get(namespace).iter().map(|meta| &**meta).find(|meta| meta.name == name)
    }

    /// WP2: whether a waypoint takes the services of another namespace.
    pub fn lets_in(&self, waypoint: &Meta, namespace: &str) -> bool {
        let listener =
            items(&waypoint.manifest.spec()["listeners"]).iter().find(|listener| listener["protocol"] == "HBONE");
        let allowed = listener.map_or(&Value::Null, |listener| &listener["allowedRoutes"]["namespaces"]);
        let has_labels = || {
            let mut namespaces = self.resources.iter().filter(|meta| meta.kind == Kind::Namespace);
            let labels = namespaces.find(|meta| meta.name == namespace).map(|meta| &meta.manifest.labels);
            let mut wanted = allowed["selector"]["matchLabels"].as_object().into_iter().flatten();
            wanted.all(|(key, value)| match key.as_str() {
                "kubernetes.io/metadata.name" => value == namespace,
                // The input may lack the Namespace.
                _ => labels.is_none_or(|labels| labels.get(key).is_some_and(|held| value == held)),
            })
        };
        allowed["from"] == "All" || (allowed["from"] == "Selector" && has_labels())
    }
}

/// A template stands for one pod, at an address that is made up.
fn endpoint(pod: &Workload, service: &Service) -> Endpoint {
    let address = pod.address.unwrap_or_else(|| made_up_address(&format!("{} {:?}", pod.namespace, pod.labels)));
    let lacks = |name: &String| !pod.named_ports.contains_key(name);
    let closed = service.ports.iter().filter(|port| port.target_name.as_ref().is_some_and(lacks));
    Endpoint {
        address: address.to_string(),
        labels: pod.labels.clone(),
        closed_ports: closed.map(|port| port.number).collect(),
        ..Endpoint::default()
    }
}

/// By the host that they lead to in the end. Those that go round in a circle lead nowhere.
fn aliases(services: &[Arc<Service>]) -> HashMap<String, Vec<String>> {
    let mut written: Vec<_> = services.iter().filter_map(|service| Some((service, service.external_name()?))).collect();
    written.sort_by_key(|(service, _)| (&service.namespace, &service.host));
    let next: HashMap<_, _> = written.iter().map(|&(service, target)| (service.host.as_str(), target)).collect();
    let mut aliases: HashMap<String, Vec<String>> = HashMap::new();
    for (service, target) in written {
        let mut passed = HashSet::new();
        let path = std::iter::successors(Some(target), |host| next.get(host).copied());
        let end = path.take_while(|host| passed.insert(*host)).last().filter(|host| !next.contains_key(host));
        if let Some(host) = end {
            aliases.entry(host.to_owned()).or_default().push(service.host.clone());
        }
    }
    aliases
}

/// WP2, as `<namespace>/<name>`. A waypoint's own Service uses none.
fn waypoint_of(service: &Service, namespace_labels: Option<&Labels>) -> Option<String> {
    let is_waypoints_own =
        service.labels.get("gateway.istio.io/managed").is_some_and(|by| by == "istio.io-mesh-controller");
    let mut nearest_first = [Some(&service.labels), namespace_labels].into_iter().flatten();
    let labels = nearest_first.find(|labels| labels.contains_key(USE_WAYPOINT_LABEL)).filter(|_| !is_waypoints_own)?;
    let namespace = labels.get("istio.io/use-waypoint-namespace").unwrap_or(&service.namespace);
    Some(format!("{namespace}/{}", labels[USE_WAYPOINT_LABEL]))
}
