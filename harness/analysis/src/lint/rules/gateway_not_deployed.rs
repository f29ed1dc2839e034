//! A Gateway's `parametersRef` is to something other than a ConfigMap, so Istio deploys no proxy for it.

use chainproof_mesh::Mesh;
use chainproof_resources::Kind;
use chainproof_resources::finding::{Code, Finding};
use chainproof_xds::proto::text;

use crate::lint::rule::Rule;

pub(super) struct GatewayNotDeployed;

impl Rule for GatewayNotDeployed {
    fn check_input(&self, mesh: &Mesh) -> Vec<Finding> {
        let managed = mesh.store.gateways.iter().filter(|it| it.service.as_ref().is_some_and(|it| it.is_managed));
        let mut findings = Vec::new();
        for meta in managed.map(|gateway| &gateway.meta) {
            let reference = &meta.manifest.spec()["infrastructure"]["parametersRef"];
            let is_config_map = reference["kind"] == Kind::ConfigMap.name() && text(&reference["group"]).is_empty();
            if reference.is_object() && !is_config_map {
                let message = format!(
                    "{meta} takes its parameters from {}/{}, so Istio deploys no proxy for it, and no request is served",
                    text(&reference["group"]),
                    text(&reference["kind"])
                );
                let finding = Code::GatewayNotDeployed.at(meta.locate("/spec/infrastructure/parametersRef"), message);
                findings.push(finding.help("refer to a ConfigMap, with the group \"\", or remove the field"));
            }
        }
        findings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lint::testing::Expected::{Nothing, Warning};
    use crate::lint::testing::{check, edge};

    #[test]
    fn parameters_are_in_a_config_map() {
        for (reference, expected) in [
            ("group: '', kind: ConfigMap", Nothing),
            ("group: example.com, kind: Settings", Warning("from example.com/Settings")),
            ("group: example.com, kind: ConfigMap", Warning("deploys no proxy")),
        ] {
            let field = format!("infrastructure: {{parametersRef: {{{reference}, name: edge}}}}, listeners:");
            let yaml = edge("{name: http, port: 80, protocol: HTTP}").replace("listeners:", &field);
            check(Code::GatewayNotDeployed, &yaml, expected);
        }
    }
}
