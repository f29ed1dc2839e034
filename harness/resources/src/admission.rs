//! Collects what the API server and the admission webhook would say about one resource.

use chainproof_source::{Document, pointer};
use serde::de::DeserializeOwned;

use crate::dialect::Dialect;
use crate::finding::{Code, Finding};
use crate::schema::{Definition, Hint, Judge, Objection, ObjectionKind};
use crate::{Labels, Meta};

/// The fields of EnvoyFilter, to suggest in place of a slip.
const FIELDS: &str = "priority workloadSelector labels targetRefs configPatches applyTo match context listener \
    portNumber filterChain filter subFilter name patch operation value routeConfiguration vhost route cluster \
    proxyVersion wasmPhase wasmPriority";

pub struct Admission<'a> {
    pub meta: &'a Meta,
    pub dialect: &'static Dialect,
    pub findings: &'a mut Vec<Finding>,
    /// The first reason to refuse the resource.
    pub refusal: Option<Refusal>,
}

/// Why a resource does not get into the cluster.
#[derive(Clone)]
pub struct Refusal {
    /// The rule of ordering.md, where the cause does not speak for itself.
    pub rule: Option<&'static str>,
    pub cause: String,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.cause)?;
        self.rule.map_or(Ok(()), |rule| write!(f, " ({rule})"))
    }
}

/// An objection as a finding on the object called `name`, and as the refusal that it is, if any.
pub fn explain_objection(
    objection: &Objection,
    document: &Document,
    name: &dyn std::fmt::Display,
    dialect: &Dialect,
) -> (Finding, Option<Refusal>) {
    let (at, field) = (document.locate(&objection.pointer), pointer::dotted(&objection.pointer));
    match &objection.kind {
        ObjectionKind::UnknownField(hint) => {
            let message = format!(
                "`{field}` is not a field of {name} in {}: the API server prunes it, and a strict kubectl refuses the file",
                dialect.name
            );
            let help = match hint {
                Hint::Meant(meant) => format!("did you mean `{meant}`?"),
                Hint::LaterRelease => "it came with a later release of Istio".to_owned(),
                Hint::BelongsUnder(parent) => format!("check its indentation: it may belong under `{parent}`"),
                Hint::PluginSetting(parent) => format!("a setting of the plugin itself belongs under `{parent}`"),
                Hint::None => "check its spelling and its indentation, or remove it".to_owned(),
            };
            (Code::UnknownField.at(at, message).help(help), None)
        }
        ObjectionKind::Invalid { by, demand } => {
            let (general_rule, judge) =
                if *by == Judge::Webhook { ("VK4", "Istio's webhook") } else { ("VK3", "the API server") };
            let refusal =
                Refusal { rule: objection.rule.or(Some(general_rule)), cause: format!("`{field}` must {demand}") };
            let finding = Code::InvalidResource.at(at, format!("{name} would be refused: {refusal}"));
            (finding.help(format!("correct it, or {judge} turns the whole resource away")), Some(refusal))
        }
    }
}

impl Admission<'_> {
    /// Holds the resource against its kind's schema. A fault around the spec, such as in the name, is reported but
    /// leaves it in the plan, since mending that changes nothing else.
    pub fn check_schema(&mut self) {
        let (meta, document) = (self.meta, self.meta.document());
        for repeat in document.repeated_keys() {
            let message =
                format!("`{}` is also on line {}, and kubectl keeps only the later", repeat.key, repeat.earlier_line);
            self.findings.push(Code::ValidationWarning.at(repeat.at, message).help("remove one of them"));
        }
        let Some(definition) = Definition::of(document.value()).filter(|_| !meta.is_installed()) else { return };
        for objection in definition.check_envelope(document.value(), self.dialect) {
            let (finding, refusal) = explain_objection(&objection, document, meta, self.dialect);
            let help = "correct it. Until then, the plan takes the resource as accepted";
            self.findings.push(if refusal.is_some() { finding.help(help) } else { finding });
        }
        for objection in definition.check_spec(document.value(), self.dialect) {
            let (finding, refusal) = explain_objection(&objection, document, meta, self.dialect);
            self.findings.push(finding);
            match refusal {
                Some(refusal) => _ = self.refusal.get_or_insert(refusal),
                None => meta.notes().pruned.push(objection.pointer),
            }
        }
    }

    /// Higress installs no webhook, so only the CRD's schema stands in the way (D9, V16).
    pub fn has_webhook(&self) -> bool {
        self.dialect.admission_webhook
    }

    pub fn report(&mut self, code: Code, pointer: &str, message: impl Into<String>, help: impl Into<String>) {
        self.findings.push(code.at(self.meta.locate(pointer), message).help(help));
    }

    pub fn refuse(
        &mut self,
        rule: &'static str,
        pointer: &str,
        cause: impl std::fmt::Display,
        help: impl Into<String>,
    ) {
        self.report(Code::InvalidResource, pointer, format!("{} would be refused: {cause} ({rule})", self.meta), help);
        self.refusal.get_or_insert_with(|| Refusal { rule: Some(rule), cause: cause.to_string() });
    }

    /// Reads an EnvoyFilter's `spec`, reporting the fields that the API server would prune.
    pub fn read_spec<T: DeserializeOwned>(&mut self, rule: &'static str) -> Option<T> {
        let mut unknown = Vec::new();
        let spec = self.meta.document().read_noting_unknown("/spec", |pointer| unknown.push(pointer));
        unknown.retain(|pointer| !self.meta.notes().pruned.contains(pointer));
        unknown.iter().for_each(|pointer| self.prune(pointer));
        spec.inspect_err(|mismatch| self.refuse_mismatch(rule, mismatch)).ok()
    }

    pub fn refuse_mismatch(&mut self, rule: &'static str, mismatch: &chainproof_source::Mismatch) {
        let message = format!("{} would be refused: {} ({rule})", self.meta, mismatch.message);
        self.findings.push(Code::InvalidResource.at(mismatch.at.clone(), message).help("correct the value"));
        self.refusal.get_or_insert_with(|| Refusal { rule: None, cause: mismatch.message.clone() });
    }

    pub fn prune(&mut self, pointer: &str) {
        let field = pointer.rsplit('/').next().unwrap_or_default();
        let message = format!(
            "`{field}` is not a field here in {}'s {}: the API server prunes it, and a strict kubectl refuses the file",
            self.dialect.name,
            self.meta.kind.name()
        );
        let camel_case = heck::ToLowerCamelCase::to_lower_camel_case(field);
        let help =
            match chainproof_text::nearest(&camel_case, FIELDS.split_whitespace().filter(|known| *known != field)) {
                Some(meant) if meant == camel_case => format!("outside `patch.value`, fields are camelCase: `{meant}`"),
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "check its spelling and its indentation, or remove it".to_owned(),
            };
        self.report(Code::UnknownField, pointer, message, help);
    }

    pub fn check_selector(&mut self, pointer: &str, labels: &Labels) {
        if let Some((key, value)) = labels.iter().find(|(k, v)| k.is_empty() || k.contains('*') || v.contains('*')) {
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
