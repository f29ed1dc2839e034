//! Completes the services with what other resources say of them, and indexes them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use chainproof_resources::{Kind, Service, TrafficDistribution, Workload};

use super::endpoints::Candidates;
use crate::Mesh;

pub fn index(mesh: &mut Mesh) {
    let mut services = std::mem::take(&mut mesh.store.services);
    services.sort_by(|a, b| seniority(a).cmp(&seniority(b)));
    complete(&mut services, mesh);

    let Mesh { store, resources, .. } = mesh;
    for service in &services {
        // A Gateway's Service has the pod that is deployed with it.
        let has_pod = service.endpoints.iter().any(|endpoint| endpoint.pod().is_some())
            || store.workloads_with(&service.namespace, &service.selector).next().is_some();
        if !service.selector.is_empty() && !has_pod {
            store.add_workload(Workload::implied_by(service));
        }
        store.index_service(service);
    }
    store.services = services;
    for meta in resources.iter().filter(|meta| meta.kind == Kind::ApiGateway) {
        store.api_gateways.add(meta.namespace.clone(), meta.clone());
    }
    store.gateway_classes = resources.iter().filter(|meta| meta.kind == Kind::GatewayClass).cloned().collect();
}

/// Sorts the oldest service first, and those of one age by the name that the control plane knows them by.
fn seniority(service: &Service) -> impl Ord {
    let name = if service.is_kubernetes() { &service.name } else { &service.host };
    (service.created, name, &service.namespace)
}

/// Gives each service its aliases and its endpoints.
fn complete(services: &mut [Arc<Service>], mesh: &Mesh) {
    let aliases = aliases(services);
    let candidates = Candidates::of(mesh);
    let distributions = namespace_distributions(mesh);
    for service in services {
        let service = Arc::make_mut(service);
        service.aliases = aliases.get(&service.host).cloned().unwrap_or_default();
        service.endpoints = candidates.endpoints_of(service);
        let distribution = &mut service.dialling.distribution;
        *distribution = distribution.or(distributions.get(&service.namespace).copied());
    }
}

/// What each namespace sets for the services that set none themselves (CL10).
fn namespace_distributions(mesh: &Mesh) -> HashMap<&String, TrafficDistribution> {
    if !mesh.control_plane.dialect.clusters.namespace_distribution {
        return HashMap::new();
    }
    let namespaces = mesh.resources_of(Kind::Namespace);
    namespaces
        .filter_map(|meta| Some((&meta.name, TrafficDistribution::annotated(&meta.manifest.annotations)?)))
        .collect()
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
