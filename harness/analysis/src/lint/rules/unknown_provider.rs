//! A CUSTOM AuthorizationPolicy names a provider that the mesh config lacks, so it denies all that it matches (B6).
//!
//! It is only a note when the input has no mesh config, since the cluster's may well have the provider.

use chainproof_mesh::Mesh;
use chainproof_resources::Action;
use chainproof_resources::finding::{Code, Finding};

use crate::lint::rule::Rule;

pub(super) struct UnknownProvider;

impl Rule for UnknownProvider {
    fn check_input(&self, mesh: &Mesh) -> Vec<Finding> {
        let mut findings = Vec::new();
        for policy in mesh.store.authorization.values().filter(|policy| policy.spec.action == Action::Custom) {
            let Err(cause) = mesh.authorization_service(&policy.spec.provider) else { continue };
            let message = format!("{} denies all that it matches: {cause} (B6)", policy.meta);
            let finding = Code::UnknownProvider.at(policy.meta.locate("/spec/provider/name"), message);
            findings.push(if mesh.config.is_given {
                finding.help("name one of the mesh config's `extensionProviders`, or mend that entry")
            } else {
                finding.noted().help("pass the mesh's ConfigMap or IstioOperator too, and its provider is used")
            });
        }
        findings
    }
}
