//! What is said of the parts of the input that are not planned at all: kinds, other tools' files, and releases.

use std::sync::Arc;

use chainproof_source::Document;
use chainproof_xds::proto::text;

use super::report::not_modelled;
use crate::Manifest;
use crate::admission::objections::finding_for;
use crate::dialect::Dialect;
use crate::finding::{Code, Finding};
use crate::input::bearing::is_encrypted;
use crate::input::release::{Release, named_release};
use crate::input::tools::{Unapplied, without_inert_fields};
use crate::input::variables::is_unfilled;
use crate::kind::{Definition, api_of};

/// What to say about an object that is meant for the mesh, and is of a kind that is not planned.
pub fn unplanned(document: &Document, dialect: &Dialect) -> Vec<Finding> {
    let object = document.value();
    if is_encrypted(object) {
        return vec![not_modelled(document, "/kind", "an encrypted resource").about_value(object.clone())];
    }
    if let Some(unapplied) = Unapplied::of(object) {
        return vec![unapplied_file(document, &unapplied)];
    }
    let Some(definition) = Definition::of(object).or_else(|| Definition::meant_by(object)) else {
        return vec![unplanned_kind(document)];
    };
    let name = format!("{} {}", text(&object["kind"]), text(&object["metadata"]["name"]));
    let mut objections = definition.check_envelope(object, dialect);
    objections.extend(definition.check_spec(object, dialect));
    let mut findings: Vec<_> =
        objections.iter().map(|objection| finding_for(objection, document, &name, dialect)).collect();
    let is_accepted = findings.iter().all(|finding| finding.code != Code::InvalidResource);
    if is_accepted && !definition.is_harmless(object, "/spec") {
        findings.push(unplanned_kind(document));
    }
    findings
}

fn unplanned_kind(document: &Document) -> Finding {
    let object = document.value();
    let what = format!("the kind {} of {}", text(&object["kind"]), api_of(object).group);
    let content = [&object["metadata"]["namespace"], &object["metadata"]["name"], object.get("spec").unwrap_or(object)];
    not_modelled(document, "/kind", what).about_value(content.map(Clone::clone))
}

fn unapplied_file(document: &Document, unapplied: &Unapplied) -> Finding {
    match unapplied {
        Unapplied::HelmValues { pointer } => Code::NotModelled
            .at(document.locate(pointer), "mesh settings in the values of a chart other than istiod are not modelled")
            .about(document, pointer)
            .help("add the ConfigMap `istio` that the chart renders to the input"),
        Unapplied::Kustomization { field } => Code::NotModelled
            .at(
                document.locate(&format!("/{field}")),
                format!("a kustomization is not applied, so its `{field}` is not modelled"),
            )
            .about_value(without_inert_fields(document.value()))
            .help("pass its folder, and Kustomize renders that"),
    }
}

/// Says so if the input names a release that has no dialect, and the nearest stands in for it.
pub fn unmodelled_release(manifests: &[Arc<Manifest>], dialect: &Dialect) -> Option<Finding> {
    let Release { minor, named_in } = named_release(manifests)?;
    if Dialect::nearest_istio(minor).name != dialect.name || dialect.istio_minor() == Some(minor) {
        return None;
    }
    let message = format!("this names Istio 1.{minor}, which is not modelled. {} stands in for it", dialect.name);
    Some(Code::NotModelled.at(named_in.document.locate("/metadata/name"), message).about_value(minor))
}

/// A value that waits for its `${NAME}` is not wrong. Its resource is still left out.
pub fn excuse_variable(finding: &mut Finding) {
    let has_variable = || is_unfilled(&finding.message) || finding.at.line_text().is_some_and(is_unfilled);
    if finding.code == Code::InvalidResource && has_variable() {
        let message = "this resource is not modelled, since it has a variable with no value";
        let excused = Code::NotModelled.at(finding.at.clone(), message).about_value(finding.message.clone());
        *finding = excused.help("give the value under `variables` in chainproof.yaml");
    }
}
