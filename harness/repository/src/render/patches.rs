//! The patches of some kustomizations, so that a field that one has set gets its line.

use std::path::Path;

use chainproof_source::{Document, parse};
use serde_json::Value;

use crate::files::{Bundle, text_of};
use crate::kustomization::{Kustomization, Needs};
use crate::paths::without_dots;

const LISTS: [&str; 3] = ["patchesStrategicMerge", "patches", "patchesJson6902"];

/// One document of one entry of a kustomization's patches.
pub struct Written {
    pub document: Document,
    /// Null if the document names its object itself.
    pub target: Value,
}

impl Written {
    pub fn all_of(kustomization: &Kustomization, bundle: &Bundle) -> Vec<Self> {
        let Some(listing) = &kustomization.document else { return Vec::new() };
        let mut patches = Vec::new();
        for list in LISTS {
            for (index, entry) in kustomization.field(list).as_array().into_iter().flatten().enumerate() {
                let documents = written_for(listing, &format!("/{list}/{index}"), kustomization.folder(), bundle);
                patches
                    .extend(documents.into_iter().map(|document| Self { document, target: entry["target"].clone() }));
            }
        }
        patches
    }

    /// The kind and the name of what it patches. Each is empty if it is not given.
    pub fn subject(&self) -> (String, String) {
        let written = self.document.value();
        match &self.target {
            Value::Null => (text(&written["kind"]), text(&written["metadata"]["name"])),
            target => (text(&target["kind"]), text(&target["name"])),
        }
    }
}

/// A strategic merge patch, or the value of one operation of a JSON patch.
pub struct Patch {
    /// Empty for any.
    kind: String,
    /// Empty for any.
    name: String,
    /// Where in an object `value` goes. A last step of `-` is the end of a list.
    pointer: String,
    value: Document,
}

impl Patch {
    /// Those of a base come before those of what uses it.
    pub fn all_in(needs: &Needs) -> Vec<Self> {
        let written = needs.kustomizations.iter().rev().flat_map(|one| Written::all_of(one, &needs.bundle));
        written.flat_map(Self::of).collect()
    }

    fn of(written: Written) -> Vec<Self> {
        let (kind, name) = written.subject();
        let document = written.document;
        // A target's name is a regular expression.
        let name = if name.contains(['*', '|', '(', '[', '^', '$', '+']) { String::new() } else { name };
        let Value::Array(operations) = document.value() else {
            return vec![Self { kind, name, pointer: String::new(), value: document }];
        };
        let setting = operations.iter().enumerate().filter(|(_, operation)| operation.get("value").is_some());
        let patch = |(index, operation): (usize, &Value)| Self {
            kind: kind.clone(),
            name: name.clone(),
            pointer: text(&operation["path"]),
            value: document.part(&format!("/{index}/value")),
        };
        setting.map(patch).collect()
    }

    /// Only a value that the object really has is credited, so the patch's other selectors need not be read.
    pub fn credit(&self, object: &mut Document, original: &Value) {
        let value = object.value();
        let has_name = value["metadata"]["name"].as_str().is_some_and(|name| name.contains(&self.name));
        if !has_name || !(self.kind.is_empty() || value["kind"] == self.kind) {
            return;
        }
        let appended = self.pointer.strip_suffix("/-").and_then(|list| {
            let index = value.pointer(list)?.as_array()?.iter().rposition(|item| item == self.value.value())?;
            Some(format!("{list}/{index}"))
        });
        object.credit_patch(appended.as_ref().unwrap_or(&self.pointer), &self.value, original);
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// An entry is a file's name or a patch's text, alone or under `path` or `patch`.
fn written_for(kustomization: &Document, entry: &str, folder: &Path, bundle: &Bundle) -> Vec<Document> {
    let mut pointers = ["", "/path", "/patch"].into_iter().map(|field| format!("{entry}{field}"));
    let found = pointers.find_map(|pointer| Some((kustomization.value().pointer(&pointer)?.as_str()?, pointer)));
    let Some((text, pointer)) = found else { return Vec::new() };
    let file = without_dots(&folder.join(text));
    if bundle.contains_key(&file) {
        documents_in(&file, bundle)
    } else {
        Vec::from_iter(kustomization.embedded(&pointer).ok().flatten())
    }
}

/// None if the file is missing or does not parse. Kustomize has said so, if it matters.
pub fn documents_in(file: &Path, bundle: &Bundle) -> Vec<Document> {
    chainproof_secrets::learn_file_name(file);
    bundle.get(file).and_then(|bytes| parse(&text_of(file, bytes).ok()?).ok()).unwrap_or_default()
}
