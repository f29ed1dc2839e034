//! A Telemetry's rule for access logs names no provider, and the mesh has no default one (TE2).

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::{Code, Finding, Istioctl};

use crate::lint::rule::Rule;

pub(super) struct NoLogProvider;

impl Rule for NoLogProvider {
    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        if mesh.config.default_providers.access_logging.as_ref().is_some_and(|names| !names.is_empty()) {
            return Vec::new();
        }
        let mut findings = Vec::new();
        for telemetry in mesh.store.telemetry.values() {
            let meta = &telemetry.meta;
            let rules = telemetry.spec.access_logging.iter().enumerate();
            for (index, _) in rules.filter(|(_, rule)| rule.providers.is_empty() && rule.disabled != Some(true)) {
                let message = format!(
                    "{meta} has a rule with no provider: requests are logged only by an earlier rule's, and not by this \
                    one's `filter` (TE2)"
                );
                let finding = Code::NoLogProvider.at(meta.locate(&format!("/spec/accessLogging/{index}")), message);
                findings.push(finding.help("name one, such as `envoy`").istioctl(Istioctl::InvalidTelemetryProvider));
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
    fn a_rule_that_logs_needs_a_provider() {
        for (rule, expected) in [
            ("providers: [{name: envoy}]", Nothing),
            ("disabled: true", Nothing),
            ("filter: {expression: 'response.code >= 400'}", OnlyIfPedantic("[IST0157]")),
        ] {
            check(
                Code::NoLogProvider,
                &resource("Telemetry", "logs", &format!("accessLogging: [{{{rule}}}]")),
                expected,
            );
        }
    }
}
