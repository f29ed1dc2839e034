//! A route leads to a service or a subset that has no endpoint, so its requests get 503 (EP7).

use chainproof_mesh::Mesh;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Destination, Labels, Resolution, Service, VirtualService, Weighted, selects};
use itertools::Itertools;

use crate::lint::rule::Rule;

pub(super) struct NoEndpoints;

impl Rule for NoEndpoints {
    fn check_input(&self, mesh: &Mesh) -> Vec<Finding> {
        let mut findings = Vec::new();
        for routes in mesh.store.mesh_routes.iter().chain(mesh.store.routes_by_gateway.values()) {
            let Some(meta) = routes.meta.as_ref().filter(|meta| !meta.is_installed()) else { continue };
            for to in in_use(routes).unique_by(|to| (&to.host, &to.subset)) {
                let Some(Vacancy { what, help }) = vacancy(mesh, to, &routes.namespace) else { continue };
                let message = format!("{meta} sends traffic to {what}, which has no endpoint (EP7)");
                findings.push(Code::NoEndpoints.at(meta.locate("/metadata/name"), message).help(help));
            }
        }
        findings
    }
}

/// The destinations that get a share of the traffic.
fn in_use(routes: &VirtualService) -> impl Iterator<Item = &Destination> {
    fn sharing(split: &[Weighted]) -> impl Iterator<Item = &Destination> {
        split.iter().filter(|to| to.weight > 0 || split.len() == 1).map(|to| &to.destination)
    }
    let streams = routes.tcp.iter().chain(&routes.tls).map(|rule| &rule.route);
    routes.http.iter().map(|rule| &rule.route).chain(streams).flat_map(|split| sharing(split))
}

struct Vacancy {
    what: String,
    help: String,
}

fn vacancy(mesh: &Mesh, to: &Destination, namespace: &str) -> Option<Vacancy> {
    let namesakes = mesh.store.services_by_host.get(&to.host);
    let is_vacant = |labels: &Labels| {
        let has_none = |service: &Service| {
            service.resolution == Resolution::Static
                && mesh.shows_all_backends(service, labels)
                && !service.endpoints.iter().any(|endpoint| selects(labels, &endpoint.labels))
        };
        namesakes.iter().all(|service| has_none(service))
    };
    let service = namesakes.first()?;
    if is_vacant(&Labels::new()) {
        let help = if service.selector.is_empty() {
            "it has no selector, and lists none that is ready".to_owned()
        } else {
            format!("no workload in {} has the labels {}", service.namespace, spelt(&service.selector))
        };
        return Some(Vacancy { what: to.host.clone(), help });
    }
    let rule = mesh.registry.destination_rules.find(service, namespace, None)?;
    let subset = rule.subsets.iter().find(|subset| subset.name == to.subset)?;
    is_vacant(&subset.labels).then(|| Vacancy {
        what: format!("the subset {} of {}", subset.name, to.host),
        help: format!("none of the service's endpoints has the labels {}", spelt(&subset.labels)),
    })
}

fn spelt(labels: &Labels) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).join(", ")
}
