//! Two Services lead to one port of a pod, one as HTTP and one as TCP. Its sidecar reads that port in only one way.

use std::collections::{BTreeMap, HashSet};

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::{Code, Finding, Istioctl, Severity};
use chainproof_resources::names::TLS_MODE_LABEL;
use chainproof_resources::{Meta, ResourceId, Service, ServicePort};

use crate::lint::rule::Rule;
use crate::lint::written;

pub(super) struct PortConflict;

impl Rule for PortConflict {
    fn check_inventory(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let mut findings = conflicts(mesh, mesh.store.services.iter().map(|service| &**service));
        findings.retain(|finding| finding.severity == Severity::Warning);
        findings
    }

    /// Harmless pairs too, and those with a Service that is refused.
    fn check_pedantically(&self, mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
        let reported: HashSet<_> = self.check_inventory(mesh, inventory).into_iter().map(|it| it.message).collect();
        let mut services: Vec<_> = written::services(mesh).collect();
        services.sort_by(|one, other| (one.created, &one.name).cmp(&(other.created, &other.name)));
        let mut findings = conflicts(mesh, services.iter());
        findings.retain(|finding| !reported.contains(&finding.message));
        findings
    }
}

/// A Service's port that leads to a workload.
#[derive(Clone, Copy)]
struct Way<'a> {
    workload: &'a Meta,
    service: &'a Service,
    port: &'a ServicePort,
}

/// `services` are from oldest to newest.
fn conflicts<'a>(mesh: &'a Mesh, services: impl Iterator<Item = &'a Service>) -> Vec<Finding> {
    let mut ways: BTreeMap<(ResourceId, u16), Vec<Way>> = BTreeMap::new();
    for service in services.filter(|service| service.is_kubernetes() && !service.selector.is_empty()) {
        for pod in mesh.store.workloads_with(&service.namespace, &service.selector) {
            let has_sidecar = pod.labels.get(TLS_MODE_LABEL).is_some_and(|mode| mode == "istio");
            let Some(workload) = pod.meta.as_deref().filter(|_| has_sidecar) else { continue };
            for port in service.stream_ports() {
                let target = port.target_name.as_ref().map_or(Some(&port.target), |name| pod.named_ports.get(name));
                if let Some(&target) = target {
                    ways.entry((workload.id(), target)).or_default().push(Way { workload, service, port });
                }
            }
        }
    }
    ways.into_iter().filter_map(|((_, target), ways)| conflict(target, &ways)).collect()
}

fn conflict(target: u16, ways: &[Way]) -> Option<Finding> {
    let (first, others) = ways.split_first()?;
    let disagrees = |other: &&Way| {
        let protocols = [first.port.protocol, other.port.protocol];
        other.service.name != first.service.name
            && protocols.iter().any(|protocol| protocol.is_http())
            && protocols.iter().any(|protocol| protocol.is_tcp())
    };
    let rival = others.iter().find(disagrees);
    let other = rival.or_else(|| others.iter().find(|other| other.port.number != first.port.number))?;
    let spelt = |way: &Way| format!("{}:{}", way.service.name, way.port.number);
    let both = format!("{} and {} both lead to port {target} of {}", spelt(first), spelt(other), first.workload);
    let at = first.workload.locate("/metadata/name");
    let finding = if rival.is_some() {
        let effect = "one as HTTP and one as TCP. Its sidecar reads all that traffic in one way, \
            so either other protocols fail or HTTP policies see no request";
        Code::PortConflict.at(at, format!("{both}, {effect}")).help("declare the same protocol in both")
    } else {
        let message = format!("{both}, so its sidecar cannot tell their traffic apart");
        Code::PortConflict.at(at, message).noted().help("write policies for the pod's port")
    };
    Some(finding.istioctl(if first.port.number == other.port.number {
        Istioctl::DeploymentAssociatedToMultipleServices
    } else {
        Istioctl::DeploymentConflictingPorts
    }))
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic, Warning};
    use crate::lint::testing::check_among_pods;

    #[test]
    fn a_sidecar_reads_a_port_in_one_way() {
        for (id, app, port, expected) in [
            ("raw", "cart", "name: tcp, port: 80, targetPort: 8080", Warning("[IST0116]")),
            ("raw", "cart", "name: tcp, port: 8080", Warning("cart:80 and raw:8080 both lead to port 8080")),
            ("raw", "cart", "name: http, port: 8080", OnlyIfPedantic("[IST0137]")),
            ("raw", "cart", "name: http, port: 80, targetPort: 8080", Nothing),
            ("raw", "cart", "name: tcp, port: 80", Nothing),
            ("old/raw", "files", "name: tcp, port: 8080", Nothing),
        ] {
            let service = resource("Service", id, &format!("selector: {{app: {app}}}, ports: [{{{port}}}]"));
            check_among_pods(Code::PortConflict, &service, expected);
        }
    }
}
