//! A BackendTLSPolicy has no `subjectAltNames`. Istio sends its `hostname` as the SNI, and checks no name (CL12).
//!
//! With the system's roots, anyone can get a certificate that passes. With the user's own, it is only a note.

use chainproof_mesh::Mesh;
use chainproof_mesh::inventory::Inventory;
use chainproof_resources::Kind;
use chainproof_resources::finding::{Code, Finding};
use chainproof_xds::proto::{items, text};

use crate::lint::rule::Rule;

pub(super) struct NameUnchecked;

impl Rule for NameUnchecked {
    fn check_inventory(&self, mesh: &Mesh, _: &Inventory) -> Vec<Finding> {
        let mut findings = Vec::new();
        for meta in mesh.resources_of(Kind::BackendTlsPolicy) {
            let spec = meta.manifest.spec();
            let validation = &spec["validation"];
            // A ServiceEntry can list the names itself.
            let is_for_service = items(&spec["targetRefs"]).iter().any(|target| target["kind"] == Kind::Service.name());
            if !is_for_service || !items(&validation["subjectAltNames"]).is_empty() {
                continue;
            }
            let hostname = text(&validation["hostname"]);
            let has_own_roots = validation["wellKnownCACertificates"].is_null();
            let signer = if has_own_roots { "its authority" } else { "a public authority" };
            let message = format!(
                "{meta} only sends {hostname} as the SNI, so requests go to any server with a certificate from {signer} (CL12)"
            );
            let finding = Code::NameUnchecked.at(meta.locate("/spec/validation/hostname"), message);
            let finding = finding.help(format!("add `subjectAltNames: [{{type: Hostname, hostname: {hostname}}}]`"));
            findings.push(if has_own_roots { finding.noted() } else { finding });
        }
        findings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lint::testing::Expected::{Note, Nothing, Warning};
    use crate::lint::testing::{cart, check};

    #[test]
    fn only_subject_alt_names_are_checked() {
        for (validation, expected) in [
            ("wellKnownCACertificates: System", Warning("from a public authority")),
            ("caCertificateRefs: [{group: '', kind: ConfigMap, name: root}]", Note("from its authority")),
            ("wellKnownCACertificates: System, subjectAltNames: [{type: Hostname, hostname: a.com}]", Nothing),
        ] {
            let policy = format!(
                "---\napiVersion: gateway.networking.k8s.io/v1\nkind: BackendTLSPolicy\nmetadata: {{name: cart}}\n\
                spec: {{targetRefs: [{{group: '', kind: Service, name: cart}}], validation: {{hostname: a.com, {validation}}}}}\n"
            );
            check(Code::NameUnchecked, &(cart() + &policy), expected);
        }
    }
}
