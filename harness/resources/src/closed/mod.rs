//! Closed reading: whatever is neither modelled nor known to be harmless is reported (VK5).
//!
//! A field is modelled if a type that its resource is read as has it. So nothing here lists what is left out.

mod annotations;
mod settings;
mod tools;

use chainproof_source::{Document, pointer};
use chainproof_xds::proto::text;
pub use settings::{unlisted, unread_mesh_settings};
use tools::Unapplied;
pub use tools::is_kustomization;

use crate::admission::explain_objection;
use crate::dialect::Dialect;
use crate::finding::{Code, Finding};
use crate::schema::{Definition, api_of};
use crate::{Kind, Meta};

pub fn not_modelled(document: &Document, pointer: &str, what: impl std::fmt::Display) -> Finding {
    let finding =
        Code::NotModelled.at(document.locate(pointer), format!("{what} is not modelled")).about(document, pointer);
    finding.help("the plan is made without it, so a real proxy may differ where it applies")
}

fn is_harmless(meta: &Meta, field: &str) -> bool {
    let object = meta.document().value();
    Definition::of(object).is_some_and(|definition| definition.is_harmless(object, field))
}

/// Its TLS settings that no plan has. They are harmless to a request that gets in, but they decide who does.
pub fn unplanned_tls_of(meta: &Meta) -> Vec<Finding> {
    let notes = meta.notes();
    let fields = notes.unread.iter().flatten().filter(|field| field.contains("/tls/") && is_harmless(meta, field));
    fields.map(|field| not_modelled(meta.document(), field, format_args!("`{}`", pointer::dotted(field)))).collect()
}

/// What was left out of a resource in force.
pub fn left_out_of(meta: &Meta) -> Vec<Finding> {
    let notes = std::mem::take(&mut *meta.notes());
    let unread = notes.unread.into_iter().flatten().filter(|field| !is_harmless(meta, field));
    let fields = unread.map(|field| (format!("`{}`", pointer::dotted(&field)), field));
    let values = notes.left_out.into_iter().map(|(pointer, what)| (what, pointer));
    let all = fields.chain(values).chain(unplanned_value(meta)).chain(annotations::unmodelled(meta));
    all.map(|(what, pointer)| not_modelled(meta.document(), &pointer, format_args!("in {meta}, {what}"))).collect()
}

/// A value that makes a proxy, or an address, of a sort that the planner does not have.
fn unplanned_value(meta: &Meta) -> Option<(String, String)> {
    let spec = meta.manifest.spec();
    let annotated_class = || meta.manifest.annotations.get("kubernetes.io/ingress.class").map(String::as_str);
    let (what, field) = match meta.kind {
        Kind::Ingress if annotated_class().or(spec["ingressClassName"].as_str()) == Some("istio") => {
            ("the class istio", "ingressClassName")
        }
        Kind::ApiGateway if spec["gatewayClassName"] == "istio-east-west" => {
            ("the class istio-east-west", "gatewayClassName")
        }
        Kind::Service if spec["ipFamilies"][0] == "IPv6" => ("IPv6", "ipFamilies"),
        _ => return None,
    };
    Some((what.to_owned(), format!("/spec/{field}")))
}

fn is_mesh_group(group: &str) -> bool {
    let suffixes = [".istio.io", ".higress.io", ".networking.k8s.io", ".networking.x-k8s.io", "multicluster.x-k8s.io"];
    suffixes.iter().any(|suffix| group.ends_with(suffix)) && !group.starts_with("policy.")
}

/// Whether an object of a kind that is not planned is addressed to Istio or Higress, or was meant to be.
pub fn is_meant_for_mesh(object: &serde_json::Value) -> bool {
    is_mesh_group(api_of(object).0) || Definition::meant_by(object).is_some() || Unapplied::of(object).is_some()
}

/// What to say about such an object.
pub fn unplanned(document: &Document, dialect: &Dialect) -> Vec<Finding> {
    let object = document.value();
    if let Some(unapplied) = Unapplied::of(object) {
        return vec![unapplied.finding(document)];
    }
    let (kind, group) = (text(&object["kind"]), api_of(object).0);
    let whole = || {
        let content =
            [&object["metadata"]["namespace"], &object["metadata"]["name"], object.get("spec").unwrap_or(object)];
        not_modelled(document, "/kind", format_args!("the kind {kind} of {group}"))
            .about_value(content.map(Clone::clone))
    };
    let Some(definition) = Definition::of(object).or_else(|| Definition::meant_by(object)) else {
        return vec![whole()];
    };
    let name = format!("{kind} {}", text(&object["metadata"]["name"]));
    let objections =
        definition.check_envelope(object, dialect).into_iter().chain(definition.check_spec(object, dialect));
    let mut findings: Vec<_> =
        objections.map(|objection| explain_objection(&objection, document, &name, dialect).0).collect();
    let is_accepted = findings.iter().all(|finding| finding.code != Code::InvalidResource);
    findings.extend((is_accepted && !definition.is_harmless(object, "/spec")).then(whole));
    findings
}
