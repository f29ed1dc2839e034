//! A change to one field of a manifest, as advice suggests it.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use crate::{Inputs, Manifest};

/// A null value removes the field.
#[derive(Clone, Serialize)]
pub struct Edit {
    pub path: String,
    pub value: Value,
}

impl std::fmt::Display for Edit {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let path = self.path.trim_start_matches('/').replace('/', ".");
        if self.value.is_null() { write!(f, "remove {path}") } else { write!(f, "set {path} to {}", self.value) }
    }
}

#[derive(Clone)]
pub struct Advice {
    pub manifest: Arc<Manifest>,
    pub edit: Edit,
}

impl std::fmt::Debug for Advice {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} of {} = {}", self.edit.path, self.manifest.name, self.edit.value)
    }
}

/// The same input with one manifest edited.
pub fn edited(inputs: &Inputs, manifest: &Arc<Manifest>, edits: &[Edit]) -> Inputs {
    let mut value = manifest.document.value().clone();
    for edit in edits {
        apply(&mut value, edit);
    }
    inputs.with_edit(manifest, value)
}

fn apply(document: &mut Value, edit: &Edit) {
    let mut steps: Vec<_> = chainproof_source::pointer::steps(&edit.path).collect();
    let Some(field) = steps.pop() else { return };
    let parent = steps.into_iter().try_fold(document, |value, step| match value {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        Value::Object(fields) => Some(fields.entry(step).or_insert_with(|| json!({}))),
        _ => None,
    });
    match parent.and_then(Value::as_object_mut) {
        Some(fields) if edit.value.is_null() => drop(fields.shift_remove(&field)),
        Some(fields) => drop(fields.insert(field, edit.value.clone())),
        None => {}
    }
}
