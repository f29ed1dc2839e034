//! A Service's selector picks no pod, so its requests get 503 (EP7).
//!
//! The pod may well be in another file. That is ruled out where the selector just misses a workload with no Service.

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Kind, Workload};

use crate::lint::pods::{NearMiss, picked, spelt};
use crate::lint::references::Certainty;
use crate::lint::rule::Rule;
use crate::lint::written::Sources;

pub(super) struct NoPod;

impl Rule for NoPod {
    fn check_inventory(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        without_pods(mesh, Certainty::Shown)
    }

    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        without_pods(mesh, Certainty::MayBeElsewhere)
    }
}

fn without_pods(mesh: &Mesh, certainty: Certainty) -> Vec<Finding> {
    let store = &mesh.store;
    let sources = Sources::of(mesh, Kind::Service);
    let mut findings = Vec::new();
    for service in store.services.iter().filter(|service| service.is_kubernetes() && !service.selector.is_empty()) {
        let namespace = &service.namespace;
        let has_pod = service.endpoints.iter().any(|endpoint| endpoint.resource().is_some())
            || picked(mesh, Some(namespace), &service.selector).next().is_some();
        if has_pod || service.external_name().is_some() || !mesh.shows_workloads_of(namespace) {
            continue;
        }
        let Some(meta) = sources.get(namespace, &service.name) else { continue };
        let near = NearMiss::among(store.workloads.get(namespace), &service.selector, |pod| !has_service(mesh, pod));
        if Certainty::shown_if(near.is_some()) == certainty {
            let labels = spelt(&service.selector);
            let message =
                format!("{meta} selects {labels}, which no pod of the input has, so its requests get 503 (EP7)");
            let help = near.map_or("correct that, or pass the workload's file too".to_owned(), |near| near.help());
            findings.push(Code::NoPod.at(meta.locate("/spec/selector"), message).help(help));
        }
    }
    findings
}

fn has_service(mesh: &Mesh, pod: &Workload) -> bool {
    pod.meta.as_ref().is_some_and(|meta| !mesh.store.memberships.get(&meta.id()).is_empty())
}

#[cfg(test)]
mod tests {
    use chainproof_network::testing::deployment;
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic, Warning};
    use crate::lint::testing::check_among_pods;

    #[test]
    fn a_selector_that_just_misses_a_workload_is_a_slip() {
        for (workload, wanted, expected) in [
            ("shop/checkout", "checkout", Nothing),
            ("shop/checkout", "chekout", Warning("write `app: checkout`, as Deployment shop/checkout has it")),
            ("shop/checkout", "mail", OnlyIfPedantic("selects app=mail")),
            ("shop/checkout", "carts", OnlyIfPedantic("selects app=carts")),
            ("shop/shard1", "shard2", OnlyIfPedantic("selects app=shard2")),
            ("shop/shard-a", "shard-b", OnlyIfPedantic("selects app=shard-b")),
        ] {
            let service = resource("Service", "new", &format!("selector: {{app: {wanted}}}, ports: [{{port: 80}}]"));
            check_among_pods(Code::NoPod, &(deployment(workload, "") + &service), expected);
        }
    }
}
