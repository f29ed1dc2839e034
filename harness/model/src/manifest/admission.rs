//! Collects what the API server and the admission webhook would say about one resource.

use serde::de::DeserializeOwned;

use super::attachment::TargetRef;
use super::{Labels, Meta};
use crate::dialect::Dialect;
use crate::finding::{Code, Finding};

/// The fields of EnvoyFilter and the plugin kinds, to suggest in place of a slip.
const FIELDS: &str = "priority phase selector matchLabels workloadSelector labels targetRefs configPatches applyTo match \
    context listener portNumber filterChain filter subFilter name patch operation value routeConfiguration vhost route \
    cluster proxyVersion wasmPhase wasmPriority pluginConfig pluginName failStrategy sha256 vmConfig defaultConfig \
    matchRules imagePullPolicy imagePullSecret";

pub(super) struct Admission<'a> {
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

impl Admission<'_> {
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

    /// Reads `spec`, reporting the fields that the API server would prune, apart from those in `also_known`.
    pub fn read_spec<T: DeserializeOwned>(&mut self, rule: &'static str, also_known: &[&str]) -> Option<T> {
        let mut unknown = Vec::new();
        let spec = self.meta.document().read_noting_unknown("/spec", |pointer| unknown.push(pointer));
        for pointer in unknown.iter().filter(|pointer| !also_known.contains(&&pointer["/spec/".len()..])) {
            self.prune(pointer);
        }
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
        let help = match heck::ToLowerCamelCase::to_lower_camel_case(field) {
            camel if camel != field && field.contains('_') => {
                format!("outside `patch.value`, fields are camelCase: `{camel}`")
            }
            _ => match chainproof_text::nearest(field, FIELDS.split_whitespace().filter(|known| *known != field)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "check its spelling and its indentation, or remove it".to_owned(),
            },
        };
        self.report(Code::UnknownField, pointer, message, help);
    }

    pub fn check_selector(&mut self, pointer: &str, labels: &Labels) {
        if let Some((key, value)) = labels.iter().find(|(k, v)| k.is_empty() || k.contains('*') || v.contains('*')) {
            let cause = format!("the selector `{key}: {value}` has an empty key or a wildcard");
            self.refuse("V2", pointer, cause, "selectors compare whole labels: name one that the pods have");
        } else if labels.is_empty() && self.has_webhook() {
            let help = "remove the selector if that is meant, or add labels";
            self.report(Code::ValidationWarning, pointer, "a selector with no labels selects every proxy (V2)", help);
        }
    }

    pub fn check_targets(&mut self, rule: &'static str, pointer: &str, targets: &[TargetRef]) {
        if targets.len() > 16 {
            self.refuse(rule, pointer, "it has over 16 target references", "split the resource");
        }
        for (index, target) in targets.iter().enumerate() {
            let pointer = format!("{pointer}/{index}");
            if !target.namespace.is_empty() {
                let help = "put the resource in the target's namespace, and remove this one";
                self.refuse(rule, &pointer, "a target reference has a namespace", help);
            } else if target.name.is_empty() {
                self.refuse(rule, &pointer, "a target reference has no name", "add `name`");
            } else if target.target_kind().is_none() && rule == "V12" {
                let cause = format!("`{}/{}` cannot be a target", target.group, target.kind);
                self.refuse(
                    rule,
                    &pointer,
                    cause,
                    "name a Service, ServiceEntry, Gateway or GatewayClass, with its group",
                );
            }
        }
    }
}
