//! A namespace has two default Telemetry resources, and only the older takes effect (B14).
//!
//! Those that select one pod are all applied, so a pedantic lint only notes that their age decides.

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::selects;
use itertools::Itertools;

use super::first_at_each_line;
use crate::lint::rivalry::Rivalry;
use crate::lint::rule::Rule;

pub(super) struct TelemetryConflict;

impl Rule for TelemetryConflict {
    fn check_inventory(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let effect = "requests are logged, counted and traced by that one alone (B14)";
        defaults(mesh).iter().map(|rivalry| rivalry.on_loser(Code::TelemetryConflict, effect)).collect()
    }

    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let mut findings = defaults(mesh).iter().map(|it| it.on_winner(Code::TelemetryConflict)).collect_vec();
        for pod in &mesh.store.all_workloads {
            let mut selecting = mesh.store.telemetry.near(&pod.namespace, &pod.labels);
            selecting.retain(|it| !it.attachment.selector.is_empty() && selects(&it.attachment.selector, &pod.labels));
            for telemetry in selecting.iter().filter(|_| selecting.len() > 1) {
                let meta = &telemetry.meta;
                let message = format!(
                    "{meta} is one of {} that select the pods of {}, and where they differ the newest wins (B14)",
                    selecting.len(),
                    pod.name
                );
                let finding = Code::TelemetryConflict.at(meta.locate("/spec/selector"), message).noted();
                findings.push(finding.help("join them").istioctl(Istioctl::ConflictingTelemetryWorkloadSelectors));
            }
        }
        first_at_each_line(findings)
    }
}

fn defaults(mesh: &Mesh) -> Vec<Rivalry<'_>> {
    let all = &mesh.store.telemetry;
    let mut found = Vec::new();
    for namespace in all.values().map(|telemetry| &telemetry.meta.namespace).unique() {
        let wide = all.unselective(namespace).filter(|telemetry| telemetry.attachment.targets.is_empty());
        let known = Istioctl::MultipleTelemetriesWithoutWorkloadSelectors;
        found.extend(Rivalry::among(wide.map(|it| &*it.meta), &format!("the proxies of {namespace}"), known));
    }
    found
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, TwiceIfPedantic, WarningAndMore};
    use crate::lint::testing::check_among_pods;

    #[test]
    fn a_namespace_has_one_default() {
        let logs = "accessLogging: [{providers: [{name: envoy}]}]";
        let of_web = &format!("selector: {{matchLabels: {{app: web}}}}, {logs}")[..];
        for (older, newer, expected) in [
            (logs, logs, WarningAndMore("shop/b does nothing for the proxies of shop", "[IST0160]")),
            (logs, of_web, Nothing),
            (of_web, of_web, TwiceIfPedantic("[IST0159]")),
        ] {
            let yaml = resource("Telemetry", "a", older) + &resource("Telemetry", "b", newer);
            check_among_pods(Code::TelemetryConflict, &yaml, expected);
        }
    }
}
