//! A Gateway has a server on a port that no Service of its pods leads to, so no client reaches it (L1).

use std::collections::{BTreeMap, HashSet};

use chainproof_mesh::inventory::{Inventory, Member};
use chainproof_mesh::{Mesh, Role};
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::{Gateway, Kind, ResourceId, Workload};

use crate::lint::json::visit_objects;
use crate::lint::pods::{picked, services_of, with_role};
use crate::lint::references::Certainty;
use crate::lint::rule::Rule;

/// The ports of the ingress gateway's Service in Istio's default profile, and their targets.
const STOCK_PORTS: [u16; 5] = [80, 8080, 443, 8443, 15021];

pub(super) struct PortNotExposed;

impl Rule for PortNotExposed {
    fn check_inventory(&self, mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
        unexposed(mesh, inventory, Certainty::Shown)
    }

    fn check_pedantically(&self, mesh: &Mesh, inventory: &Inventory) -> Vec<Finding> {
        unexposed(mesh, inventory, Certainty::MayBeElsewhere)
    }
}

/// The ports by which clients reach one gateway proxy.
struct Exposure {
    ports: HashSet<u16>,
    certainty: Certainty,
}

/// A server is at fault only if none of its Gateway's proxies has the port.
fn unexposed(mesh: &Mesh, inventory: &Inventory, certainty: Certainty) -> Vec<Finding> {
    let exposures: Vec<_> = with_role(inventory, Role::Gateway).map(|it| (it, exposure(mesh, it))).collect();
    let mut by_gateway: BTreeMap<ResourceId, (&Gateway, Vec<Option<&Exposure>>)> = BTreeMap::new();
    for (Member { proxy, .. }, exposure) in &exposures {
        for gateway in mesh.store.gateways_for(&proxy.namespace, &proxy.labels) {
            if gateway.meta.kind == Kind::Gateway && !gateway.meta.is_installed() {
                by_gateway.entry(gateway.meta.id()).or_insert((gateway, Vec::new())).1.push(exposure.as_ref());
            }
        }
    }
    let mut findings = Vec::new();
    for (Gateway { meta, servers, .. }, exposures) in by_gateway.into_values() {
        let Some(exposures) = exposures.into_iter().collect::<Option<Vec<_>>>() else { continue };
        if Certainty::shown_if(exposures.iter().all(|it| it.certainty == Certainty::Shown)) != certainty {
            continue;
        }
        let service =
            if certainty == Certainty::Shown { "no Service of its pods" } else { "no Service of a default gateway" };
        for (index, server) in servers.iter().enumerate() {
            if server.port != 0 && exposures.iter().all(|exposure| !exposure.ports.contains(&server.port)) {
                let message = format!(
                    "{meta} has a server on port {}, but {service} has that port, so no connection comes (L1)",
                    server.port
                );
                let finding = Code::PortNotExposed.at(meta.locate(&format!("/spec/servers/{index}/port")), message);
                let finding = finding.help("add the port to the gateway's Service, or use one that it has");
                findings.push(finding.istioctl(Istioctl::GatewayPortNotDefinedOnService));
            }
        }
    }
    findings
}

/// `None` where any port may be reached.
fn exposure(mesh: &Mesh, member: &Member) -> Option<Exposure> {
    let proxy = &member.proxy;
    let services = services_of(mesh, proxy);
    if services.is_empty() {
        let is_stock = member.is_assumed && proxy.labels.get("istio").is_some_and(|it| it == "ingressgateway");
        return is_stock.then(|| Exposure { ports: STOCK_PORTS.into(), certainty: Certainty::MayBeElsewhere });
    }
    let mut ports = HashSet::new();
    for service in services {
        let pods: Vec<_> = picked(mesh, Some(&proxy.namespace), &service.selector).collect();
        if pods.iter().any(|pod| is_on_its_node(pod)) {
            return None;
        }
        for port in &service.ports {
            ports.extend([port.number, port.target]);
            ports.extend(pods.iter().filter_map(|pod| pod.named_ports.get(port.target_name.as_ref()?)));
        }
    }
    Some(Exposure { ports, certainty: Certainty::Shown })
}

/// Whether clients can reach it at its node's address.
fn is_on_its_node(pod: &Workload) -> bool {
    let mut has_host_port = false;
    if let Some(meta) = &pod.meta {
        visit_objects(meta.manifest.spec(), &mut |object| has_host_port |= object.get("hostPort").is_some());
    }
    pod.uses_host_network || has_host_port
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic, Warning};
    use crate::lint::testing::{check, gateway, http_server};

    #[test]
    fn a_server_needs_a_port_of_its_service() {
        let spec = "selector: {istio: ingressgateway}, ports: [{name: http, port: 81, targetPort: 8081}]";
        let front = resource("Service", "istio-system/front", spec);
        for (service, port, expected) in [
            (&*front, "81", Nothing),
            (&front, "8081", Nothing),
            (&front, "80", Warning("no Service of its pods has that port")),
            ("", "80", Nothing),
            ("", "81", OnlyIfPedantic("[IST0162]")),
        ] {
            let public = gateway("public", &http_server("'*'").replace("8080", port));
            check(Code::PortNotExposed, &(public + service), expected);
        }
    }
}
