//! A DestinationRule for a host that no service has.

use chainproof_mesh::Mesh;
use chainproof_resources::finding::{Code, Finding, Istioctl};

use crate::lint::references::{Certainty, References, Upstream};
use crate::lint::written;

pub(super) fn unknown(mesh: &Mesh, certainty: Certainty) -> Vec<Finding> {
    if mesh.store.destination_rules.is_empty() {
        return Vec::new();
    }
    let references = References::new(mesh);
    let mut findings = Vec::new();
    for (meta, rule) in written::destination_rules(mesh) {
        let host = &rule.host;
        if host.starts_with('*') || references.is_under_wildcard(host) {
            continue;
        }
        let Some(lack) = references.lack(Upstream { host, port: None, subset: "" }, meta) else { continue };
        // A ServiceEntry may be in any namespace, so no input shows that there is none.
        let is_shown = lack.certainty == Certainty::Shown && mesh.install.cluster_domain.stem(host).is_some();
        if Certainty::shown_if(is_shown) == certainty {
            let attempt = format!("{meta} is for {host}");
            let finding =
                lack.finding(Code::NoMatch, meta.locate("/spec/host"), &attempt, "no request gets its settings");
            findings.push(finding.istioctl(Istioctl::UnknownDestinationRuleHost));
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lint::testing::Expected::{Nothing, OnlyIfPedantic, Warning};
    use crate::lint::testing::{cart, check, tls_rule};

    #[test]
    fn a_destination_rule_needs_its_host() {
        for (host, expected) in [
            ("cart", Nothing),
            ("*.local", Nothing),
            ("kart", Warning("no request gets its settings. the nearest is cart [IST0174]")),
            ("till.pay.svc.cluster.local", OnlyIfPedantic("no Service pay/till")),
            ("pay.example.com", OnlyIfPedantic("add a ServiceEntry")),
        ] {
            check(Code::NoMatch, &(cart() + &tls_rule("rule", host, "DISABLE")), expected);
        }
    }
}
