//! A destination names no port, and its service has several, so traffic keeps the port that was dialled (CL2).
//!
//! Where a gateway's port is surely not one of them, that is `no-destination`.

use std::collections::HashMap;

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::Mention;
use chainproof_resources::finding::{Code, Finding, Istioctl};
use itertools::Itertools;

use crate::lint::rule::Rule;
use crate::lint::written;

pub(super) struct PortUnstated;

impl Rule for PortUnstated {
    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let with_several = written::services(mesh).filter(|service| service.ports.len() > 1);
        let ports: HashMap<_, _> = with_several.map(|service| (service.host, service.ports)).collect();
        let mut findings = Vec::new();
        for routes in written::routes(mesh) {
            for to in routes.destinations().filter(|to| to.port.is_none()) {
                let Some((Mention { meta, pointer }, ports)) = to.mention.as_deref().zip(ports.get(&to.host)) else {
                    continue;
                };
                let message = format!(
                    "{meta} names no port of {}, so traffic keeps the one that was dialled, and fails if that is none \
                    of the service's (CL2)",
                    to.host
                );
                let help = format!("name one of {}", ports.iter().map(|port| port.number).join(", "));
                let finding = Code::PortUnstated.at(meta.locate(pointer), message).help(help);
                findings.push(finding.istioctl(Istioctl::VirtualServiceDestinationPortSelectorRequired));
            }
        }
        findings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic};
    use crate::lint::testing::{cart, check, check_among_pods, mesh_route};

    #[test]
    fn a_service_with_several_ports_needs_one_named() {
        check_among_pods(Code::PortUnstated, &mesh_route("cart", "host: cart"), OnlyIfPedantic("80, 9090 [IST0112]"));
        check_among_pods(Code::PortUnstated, &mesh_route("cart", "host: cart, port: {number: 80}"), Nothing);
        check(Code::PortUnstated, &(cart() + &mesh_route("cart", "host: cart")), Nothing);
    }
}
