//! A resource that Higress's chart or controller writes.

use std::sync::Arc;

use chainproof_resources::{Created, Kind, Manifest};
use chainproof_source::Document;
use chainproof_source::error::Result;
use serde_json::{Value, json};

pub struct Generated {
    kind: Kind,
    name: String,
    pub spec: Value,
    created: Created,
}

impl Generated {
    pub fn new(kind: Kind, name: &str, spec: Value) -> Self {
        Self { kind, name: name.to_owned(), spec, created: Created::Generated }
    }

    /// An EnvoyFilter for every proxy.
    pub fn patches(name: &str, patches: Vec<Value>) -> Self {
        Self::new(Kind::EnvoyFilter, name, json!({"configPatches": patches}))
    }

    /// The chart's resources are younger than the controller's, and older than the user's.
    pub fn by_the_chart(self) -> Self {
        Self { created: Created::Installed, ..self }
    }
}

pub fn manifests(namespace: &str, generated: Vec<Generated>) -> Result<Vec<Arc<Manifest>>> {
    let mut manifests = Vec::new();
    for Generated { kind, name, spec, created } in generated {
        let metadata = json!({"name": name, "namespace": namespace});
        let value = json!({"apiVersion": "networking.istio.io/v1alpha3", "kind": kind.name(), "metadata": metadata, "spec": spec});
        let document = Document::generated("<Higress install>", value);
        // No API server drops its nulls.
        let read = Manifest::read(document.clone(), 0)?;
        manifests.extend(read.map(|read| Arc::new(Manifest { created, installed: true, document, ..read })));
    }
    Ok(manifests)
}
