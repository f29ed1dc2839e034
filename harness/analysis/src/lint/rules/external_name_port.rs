//! An ExternalName Service has a port that is named for no protocol, or for TCP.
//!
//! istioctl warns that it takes all traffic on that port. Today such a Service is only a name for its target (SC2).

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::{Kind, Protocol};

use crate::lint::rule::Rule;
use crate::lint::written::Sources;

pub(super) struct ExternalNamePort;

impl Rule for ExternalNamePort {
    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let sources = Sources::of(mesh, Kind::Service);
        let mut findings = Vec::new();
        for service in &mesh.store.services {
            let Some(target) = service.external_name() else { continue };
            let Some(meta) = sources.get(&service.namespace, &service.name) else { continue };
            let ports = service.ports.iter().enumerate();
            for (index, port) in ports.filter(|(_, port)| port.protocol == Protocol::Undeclared || port.name == "tcp") {
                let message = format!(
                    "istioctl analyze warns of the name of port {} of {meta}, though its traffic is that of {target} (SC2)",
                    port.number
                );
                let finding = Code::ExternalNamePort.at(meta.locate(&format!("/spec/ports/{index}")), message);
                let finding = finding.help("name the port for its protocol, such as `https`");
                findings.push(finding.istioctl(Istioctl::ExternalNameServiceTypeInvalidPortName));
            }
        }
        findings
    }
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic};
    use crate::lint::testing::check;

    #[test]
    fn a_port_is_named_for_its_protocol() {
        for (name, expected) in
            [("https", Nothing), ("web", OnlyIfPedantic("[IST0150]")), ("tcp", OnlyIfPedantic("443"))]
        {
            let spec = format!("type: ExternalName, externalName: a.com, ports: [{{name: {name}, port: 443}}]");
            check(Code::ExternalNamePort, &resource("Service", "pay", &spec), expected);
        }
    }
}
