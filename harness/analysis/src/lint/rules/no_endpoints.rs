//! A route leads to a service or a subset that has no endpoint, so its requests get 503 (EP7).

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::{Destination, Labels, Resolution, Service, VirtualService, Weighted, selects};
use itertools::Itertools;

use crate::lint::pods::spelt;
use crate::lint::rule::Rule;
use crate::lint::written;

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

    /// Subsets that select none of the input's endpoints, whether or not a route leads there.
    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (meta, rule) in written::destination_rules(mesh) {
            let namesakes = mesh.store.services_by_host.get(&rule.host);
            if namesakes.iter().all(|service| service.external_name().is_some()) {
                continue;
            }
            for (index, subset) in rule.subsets.iter().enumerate().filter(|(_, subset)| !subset.labels.is_empty()) {
                let mut endpoints = namesakes.iter().flat_map(|service| &service.endpoints);
                if !endpoints.any(|endpoint| selects(&subset.labels, &endpoint.labels)) {
                    let message = format!(
                        "the subset {} of {meta} selects no endpoint of the input, so requests for it get 503 (EP7)",
                        subset.name
                    );
                    let finding = Code::NoEndpoints.at(meta.locate(&format!("/spec/subsets/{index}")), message);
                    let help = format!("pass the workload with the labels {} too", spelt(&subset.labels));
                    findings.push(finding.help(help).istioctl(Istioctl::DestinationRuleSubsetNotSelectPods));
                }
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

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic};
    use crate::lint::testing::check_among_pods;

    #[test]
    fn a_subset_that_no_route_uses_is_checked_if_pedantic() {
        for (labels, expected) in [("app: cart", Nothing), ("version: v2", OnlyIfPedantic("labels version=v2"))] {
            let spec = format!("host: cart, subsets: [{{name: new, labels: {{{labels}}}}}]");
            check_among_pods(Code::NoEndpoints, &resource("DestinationRule", "cart", &spec), expected);
        }
    }
}
