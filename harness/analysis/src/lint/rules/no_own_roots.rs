//! A DestinationRule starts TLS, and names no roots that a sidecar can use.

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::finding::{Code, Finding, Istioctl};
use chainproof_resources::{DestinationRule, Meta};
use chainproof_xds::proto::{items, text};

use crate::lint::rule::Rule;
use crate::lint::written;

pub(super) struct NoOwnRoots;

impl Rule for NoOwnRoots {
    fn check_pedantically(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (meta, rule) in written::destination_rules(mesh) {
            let general = rootless(meta, rule, "/spec/trafficPolicy/tls");
            findings.extend(general.map(|it| it.istioctl(Istioctl::NoServerCertificateVerificationDestinationLevel)));
            for index in 0..items(&meta.manifest.spec()["trafficPolicy"]["portLevelSettings"]).len() {
                let of_port = rootless(meta, rule, &format!("/spec/trafficPolicy/portLevelSettings/{index}/tls"));
                findings.extend(of_port.map(|it| it.istioctl(Istioctl::NoServerCertificateVerificationPortLevel)));
            }
        }
        findings
    }
}

fn rootless(meta: &Meta, rule: &DestinationRule, pointer: &str) -> Option<Finding> {
    let tls = meta.document().value().pointer(pointer)?;
    let has = |field: &str| !text(&tls[field]).is_empty();
    let starts_tls = ["SIMPLE", "MUTUAL"].contains(&text(&tls["mode"]));
    if !starts_tls || has("caCertificates") || (has("credentialName") && rule.selector().is_some()) {
        return None;
    }
    let (effect, help) = if has("credentialName") {
        ("has a credential that only gateways use, so sidecars send plain text", "give it a `workloadSelector`")
    } else if tls["insecureSkipVerify"] == true {
        ("checks no certificate, so requests go to any server", "remove `insecureSkipVerify`")
    } else {
        ("trusts the system's roots, so a server with a private authority gives 503", "name its `caCertificates`")
    };
    Some(Code::NoOwnRoots.at(meta.locate(pointer), format!("{meta} {effect}")).help(help))
}

#[cfg(test)]
mod tests {
    use chainproof_planner::testing::resource;

    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic};
    use crate::lint::testing::check;

    #[test]
    fn tls_without_roots_is_noted() {
        for (policy, expected) in [
            ("tls: {mode: SIMPLE}", OnlyIfPedantic("[IST0128]")),
            ("portLevelSettings: [{port: {number: 443}, tls: {mode: SIMPLE}}]", OnlyIfPedantic("[IST0129]")),
            ("tls: {mode: SIMPLE, credentialName: pay}", OnlyIfPedantic("sidecars send plain text")),
            ("tls: {mode: SIMPLE, insecureSkipVerify: true}", OnlyIfPedantic("checks no certificate")),
            ("tls: {mode: SIMPLE, caCertificates: /etc/root.pem}", Nothing),
            ("tls: {mode: ISTIO_MUTUAL}", Nothing),
        ] {
            let rule = resource("DestinationRule", "pay", &format!("host: a.com, trafficPolicy: {{{policy}}}"));
            check(Code::NoOwnRoots, &rule, expected);
        }
    }
}
