//! Tells what an object is: of a planned kind, a slip for one, meant for the mesh, or none of these.

use chainproof_source::Document;
use chainproof_source::error::{Error, Result};
use chainproof_text::nearest;
use chainproof_xds::proto::text;
use serde_json::Value;

use super::tools::Unapplied;
use crate::Kind;
use crate::kind::{Definition, api_of};

/// Whether a document is a Kubernetes object or a list of them.
pub fn is_manifest(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(is_manifest),
        _ => value.get("kind").is_some() || value.get("apiVersion").is_some(),
    }
}

/// `None` for a kind that is not planned. A slip for one that is planned is an error.
pub fn kind_of(document: &Document) -> Result<Option<Kind>> {
    let object = document.value();
    let group = api_of(object).group;
    let name = text(&object["kind"]);
    if let Some(kind) = kinds_named(name).find(|kind| kind.group() == group) {
        return Ok(Some(kind));
    }
    if !name.is_ascii() {
        let cause = format!("the kind {} has characters that are not ASCII", object["kind"]);
        return Err(Error::invalid(document.locate("/kind"), cause));
    }
    if let Some(meant) = misplaced_filter_kind(group, name) {
        let cause = format!("a {name} needs an apiVersion in the group {}", meant.group());
        return Err(Error::invalid(document.locate("/apiVersion"), cause));
    }
    if let Some(meant) = misspelt_kind(group, name)
        && Definition::of(object).is_none()
    {
        let cause = format!("{group} has no kind {}. Did you mean `{}`?", object["kind"], meant.name());
        return Err(Error::invalid(document.locate("/kind"), cause));
    }
    Ok(None)
}

fn kinds_named(name: &str) -> impl Iterator<Item = Kind> {
    Kind::ALL.iter().copied().filter(move |kind| kind.name() == name)
}

/// The kind of this name that adds filters, if `group` is a slip for its group. Other projects have a WasmPlugin of
/// their own, and a slip must not pass for one of those.
fn misplaced_filter_kind(group: &str, name: &str) -> Option<Kind> {
    let kind = kinds_named(name).next().filter(|kind| kind.adds_filters())?;
    let is_near = nearest(group, kinds_named(name).map(|kind| kind.group())).is_some();
    (group.is_empty() || group.ends_with("istio.io") || is_near).then_some(kind)
}

/// A kind of this group whose name is at most one keystroke away.
fn misspelt_kind(group: &str, name: &str) -> Option<Kind> {
    if group.is_empty() {
        return None;
    }
    let name = name.to_ascii_lowercase();
    let is_near = |kind: &Kind| strsim::damerau_levenshtein(&name, &kind.name().to_ascii_lowercase()) <= 1;
    Kind::ALL.iter().copied().filter(|kind| kind.group() == group).find(is_near)
}

/// Whether an object of a kind that is not planned is addressed to Istio or Higress, or was meant to be.
pub fn is_meant_for_mesh(object: &Value) -> bool {
    is_mesh_group(api_of(object).group) || Definition::meant_by(object).is_some() || Unapplied::of(object).is_some()
}

fn is_mesh_group(group: &str) -> bool {
    let suffixes = [".istio.io", ".higress.io", ".networking.k8s.io", ".networking.x-k8s.io", "multicluster.x-k8s.io"];
    suffixes.iter().any(|suffix| group.ends_with(suffix)) && !group.starts_with("policy.")
}
