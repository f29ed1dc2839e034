//! Two Sidecar resources are for one pod, and only the older takes effect (SC3).

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::names::CAPTURED_ANNOTATION;
use chainproof_resources::selects;
use itertools::Itertools;

use super::first_at_each_line;
use crate::lint::rivalry::Rivalry;
use crate::lint::rule::Rule;

pub(super) struct SidecarConflict;

impl Rule for SidecarConflict {
    fn check_inventory(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let effect = "the hosts and ports that only it lists are unknown there (SC3)";
        first_at_each_line(rivalries(mesh).iter().map(|it| it.on_loser(Code::SidecarConflict, effect)).collect())
    }

    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        first_at_each_line(rivalries(mesh).iter().map(|it| it.on_winner(Code::SidecarConflict)).collect())
    }
}

fn rivalries(mesh: &Mesh) -> Vec<Rivalry<'_>> {
    let sidecars = &mesh.store.sidecars;
    let mut found = Vec::new();
    for namespace in sidecars.values().map(|sidecar| &sidecar.meta.namespace).unique() {
        let defaults = sidecars.unselective(namespace).filter(|sidecar| sidecar.selector.is_none());
        let known = Istioctl::MultipleSidecarsWithoutWorkloadSelectors;
        found.extend(Rivalry::among(defaults.map(|it| &*it.meta), &format!("the pods of {namespace}"), known));

        let pods = mesh.store.workloads.get(namespace).iter();
        for pod in pods.filter(|pod| !pod.annotations.contains_key(CAPTURED_ANNOTATION)) {
            let near = sidecars.near(namespace, &pod.labels).into_iter();
            let selecting = near.filter(|it| it.selector.as_ref().is_some_and(|labels| selects(labels, &pod.labels)));
            let known = Istioctl::ConflictingSidecarWorkloadSelectors;
            found.extend(Rivalry::among(selecting.map(|it| &*it.meta), &format!("the pods of {}", pod.name), known));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lint::testing::Expected::{Nothing, WarningAndMore};
    use crate::lint::testing::{check_among_pods, sidecar};

    #[test]
    fn a_pod_takes_one_sidecar_resource() {
        for (older, newer, expected) in [
            ("app: web", "app: web", WarningAndMore("shop/b does nothing for the pods of web", "[IST0110]")),
            ("", "", WarningAndMore("shop/b does nothing for the pods of shop", "[IST0111]")),
            ("app: web", "app: cart", Nothing),
            ("", "app: web", Nothing),
        ] {
            check_among_pods(Code::SidecarConflict, &(sidecar("a", older) + &sidecar("b", newer)), expected);
        }
    }
}
