//! A plugin or Higress's tracer calls a service that the gateway has no cluster for, as no route names it (H57).

use chainproof_mesh::attachment::{self, CreationOrder};
use chainproof_mesh::{Clustered, Role};
use chainproof_resources::finding::{Code, Finding};
use chainproof_source::pointer::escape;
use serde_json::Value;

use crate::lint::references::{Certainty, Lack};
use crate::lint::rule::{Planned, Rule};

/// The fields in which Higress's plugins take the host that they call, in lower case and without `_`.
const CALLEE_FIELDS: [&str; 3] = ["servicename", "servicefqdn", "fqdn"];

pub(super) struct UnroutedCallee;

impl Rule for UnroutedCallee {
    fn check_plan(&self, &Planned { mesh, references, proxy, .. }: &Planned) -> Vec<Finding> {
        if proxy.role != Role::Gateway {
            return Vec::new();
        }
        let clustered = Clustered::on(mesh, proxy);
        let mut findings = Vec::new();
        for plugin in attachment::plugins(mesh, proxy, CreationOrder::AsGiven, None) {
            let meta = &plugin.meta;
            for (pointer, host) in callees(meta.manifest.spec(), "/spec") {
                let finding = |lack: Lack| {
                    lack.finding(
                        Code::NoCluster,
                        meta.locate(&pointer),
                        &format!("{meta} calls {host}"),
                        "each call fails",
                    )
                };
                findings.extend(references.unrouted(clustered.as_ref(), host).map(finding));
            }
        }
        if let Some(collector) = &mesh.install.trace_collector {
            let unknown = references.lack_of_host(&collector.host).filter(|lack| lack.certainty == Certainty::Shown);
            let lack = references.unrouted(clustered.as_ref(), &collector.host).or(unknown);
            let attempt = format!("the gateway sends its spans to {}", collector.host);
            let effect = if collector.is_required { "Envoy rejects its listeners" } else { "they are lost" };
            findings.extend(lack.map(|lack| lack.finding(Code::NoCluster, collector.at.clone(), &attempt, effect)));
        }
        findings
    }
}

/// Each with its pointer. A rule that is switched off calls nothing.
fn callees<'a>(value: &'a Value, at: &str) -> Vec<(String, &'a str)> {
    let mut found = Vec::new();
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        if item["configDisable"] != true {
            found.extend(callees(item, &format!("{at}/{index}")));
        }
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        let pointer = format!("{at}/{}", escape(key));
        match field.as_str() {
            Some(host) if CALLEE_FIELDS.contains(&key.to_lowercase().replace('_', "").as_str()) => {
                found.push((pointer, host))
            }
            _ if key == "defaultConfig" && value["defaultConfigDisable"] == true => {}
            _ => found.extend(callees(field, &pointer)),
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lint::testing::Expected::{Nothing, Warning};
    use crate::lint::testing::{cart, check_in, ingress_to};

    const CART: &str = "cart.shop.svc.cluster.local";

    #[test]
    fn a_callee_needs_a_route_of_its_own() {
        let plugin = |spec: &str| {
            format!(
                "---\n{{apiVersion: extensions.higress.io/v1alpha1, kind: WasmPlugin, \
                 metadata: {{name: auth, namespace: higress-system}}, spec: {{url: 'oci://example.com/a:1', {spec}}}}}\n"
            )
        };
        let calling = plugin(&format!("defaultConfig: {{endpoint: {{service_name: {CART}}}}}"));
        let in_idle_rule =
            format!("matchRules: [{{domain: [a], configDisable: true, config: {{serviceName: {CART}}}}}]");
        let tracing = format!(
            "---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: higress-config, namespace: higress-system}}, \
             data: {{higress: 'tracing: {{enable: true, zipkin: {{service: {CART}, port: 80}}}}'}}}}\n"
        );
        for (caller, routed, expected) in [
            (&calling, "web", Warning("so each call fails")),
            (&calling, "cart", Nothing),
            (&plugin(&in_idle_rule), "web", Nothing),
            (&tracing, "web", Warning("so Envoy rejects its listeners")),
            (&tracing, "cart", Nothing),
        ] {
            check_in("higress-2.2", Code::NoCluster, &(cart() + caller + &ingress_to(routed, 80)), expected);
        }
    }
}
