//! What the API server and the admission webhook would say about one resource.
//!
//! Most kinds are only held against their schema. Those that add filters have checks of their own.

mod envoy_filter;
pub(crate) mod objections;
mod patch;
mod plugin;
mod schema;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::sync::Arc;

use chainproof_source::Mismatch;
use objections::{finding_for, refusal_for};

use crate::dialect::{ControlPlane, Dialect, Mixing};
use crate::finding::{Code, Finding};
use crate::kind::Definition;
use crate::{Labels, Meta, Refusal};

/// One resource on its way into the cluster.
pub struct Admission<'a> {
    pub meta: &'a Arc<Meta>,
    pub dialect: &'static Dialect,
    mixing: Mixing,
    pub findings: &'a mut Vec<Finding>,
    /// The first reason to refuse the resource.
    pub refusal: Option<Refusal>,
}

impl<'a> Admission<'a> {
    /// Starts with what the kind's schema says about the resource.
    pub fn begin(meta: &'a Arc<Meta>, control_plane: &ControlPlane, findings: &'a mut Vec<Finding>) -> Self {
        let mut admission =
            Self { meta, dialect: control_plane.dialect, mixing: control_plane.mixing(), findings, refusal: None };
        admission.check_repeated_keys();
        admission.check_schema();
        admission
    }

    pub fn is_refused(&self) -> bool {
        self.refusal.is_some()
    }

    fn check_repeated_keys(&mut self) {
        for repeat in self.meta.document().repeated_keys() {
            let message =
                format!("`{}` is also on line {}, and kubectl keeps only the later", repeat.key, repeat.earlier_line);
            self.findings.push(Code::ValidationWarning.at(repeat.at, message).help("remove one of them"));
        }
    }

    /// Holds the resource against its kind's schema. A fault around the spec, such as in the name, is reported but
    /// leaves it in the plan, since mending that changes nothing else.
    fn check_schema(&mut self) {
        let meta = self.meta;
        if meta.is_installed() {
            return;
        }
        let document = meta.document();
        let Some(definition) = Definition::of(document.value()) else { return };
        for objection in definition.check_envelope(document.value(), self.dialect) {
            let mut finding = finding_for(&objection, document, meta, self.dialect);
            if finding.code == Code::InvalidResource {
                finding = finding.help("correct it. Until then, the plan takes the resource as accepted");
            }
            self.findings.push(finding);
        }
        for objection in definition.check_spec(document.value(), self.dialect) {
            self.findings.push(finding_for(&objection, document, meta, self.dialect));
            match refusal_for(&objection) {
                Some(refusal) => _ = self.refusal.get_or_insert(refusal),
                None => meta.notes().pruned.push(objection.pointer),
            }
        }
    }

    /// Higress installs no webhook, so only the CRD's schema stands in the way (D9, V16).
    fn has_webhook(&self) -> bool {
        self.dialect.admission_webhook
    }

    fn report(&mut self, code: Code, pointer: &str, message: impl Into<String>, help: impl Into<String>) {
        self.findings.push(code.at(self.meta.locate(pointer), message).help(help));
    }

    fn refuse(&mut self, rule: &'static str, pointer: &str, cause: impl Display, help: impl Into<String>) {
        self.report(Code::InvalidResource, pointer, format!("{} would be refused: {cause} ({rule})", self.meta), help);
        self.refusal.get_or_insert_with(|| Refusal { rule: Some(rule), cause: cause.to_string() });
    }

    /// Refuses the resource for a value that its type cannot hold.
    pub fn refuse_mismatch(&mut self, rule: &'static str, mismatch: &Mismatch) {
        let message = format!("{} would be refused: {} ({rule})", self.meta, mismatch.message);
        self.findings.push(Code::InvalidResource.at(mismatch.at.clone(), message).help("correct the value"));
        self.refusal.get_or_insert_with(|| Refusal { rule: None, cause: mismatch.message.clone() });
    }

    /// A selector has whole labels, of at most 63 characters (V2).
    fn check_selector(&mut self, pointer: &str, labels: &Labels) {
        let is_malformed =
            |(key, value): &(&String, &String)| key.is_empty() || key.contains('*') || value.contains('*');
        if let Some((key, value)) = labels.iter().find(is_malformed) {
            let cause = format!("the selector `{key}: {value}` has an empty key or a wildcard");
            self.refuse("V2", pointer, cause, "selectors compare whole labels: name one that the pods have");
        } else if labels.values().any(|value| value.chars().count() > 63) {
            self.refuse("V2", pointer, "a label of the selector has over 63 characters", "name one that the pods have");
        } else if labels.is_empty() && self.has_webhook() {
            let help = "remove the selector if that is meant, or add labels";
            self.report(Code::ValidationWarning, pointer, "a selector with no labels selects every proxy (V2)", help);
        }
    }
}
