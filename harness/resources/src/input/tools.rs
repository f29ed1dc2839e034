//! Files for the tools that make manifests. Where they are not run, what they would do is missing.

use std::path::Path;

use chainproof_source::Document;
use chainproof_xds::proto::text;
use serde_json::Value;

/// Where Helm's values stand: in a values file, in Flux's HelmRelease and Sail's Istio, and in Argo CD's Application.
const MESH_SETTINGS: [&str; 3] =
    ["/meshConfig", "/spec/values/meshConfig", "/spec/source/helm/valuesObject/meshConfig"];

const KUSTOMIZE_API: &str = "kustomize.config.k8s.io/";

/// The fields of a kustomization that leave the objects as they are written.
const INERT_IN_KUSTOMIZATION: [&str; 10] = [
    "apiVersion",
    "kind",
    "metadata",
    "resources",
    "bases",
    "images",
    "replicas",
    "secretGenerator",
    "generatorOptions",
    "sortOptions",
];

/// Kustomize knows its file by the name, and asks for no `apiVersion`.
pub fn is_kustomization(document: &Document) -> bool {
    let has_its_name =
        || Path::new(&document.locate("").file.name).file_stem().is_some_and(|stem| stem == "kustomization");
    document.value()["apiVersion"].as_str().map_or_else(has_its_name, |api| api.starts_with(KUSTOMIZE_API))
}

/// What a tool's file would do to the mesh, if the tool were run.
pub enum Unapplied<'a> {
    HelmValues { pointer: &'static str },
    Kustomization { field: &'a str },
}

impl<'a> Unapplied<'a> {
    pub fn of(object: &'a Value) -> Option<Self> {
        if text(&object["apiVersion"]).starts_with(KUSTOMIZE_API) {
            let field = object.as_object()?.keys().find(|field| !INERT_IN_KUSTOMIZATION.contains(&field.as_str()))?;
            return Some(Self::Kustomization { field });
        }
        let has_settings =
            |pointer: &&str| object.pointer(pointer).and_then(Value::as_object).is_some_and(|map| !map.is_empty());
        MESH_SETTINGS.into_iter().find(has_settings).map(|pointer| Self::HelmValues { pointer })
    }
}

pub fn without_inert_fields(kustomization: &Value) -> Value {
    let fields = kustomization.as_object().into_iter().flatten();
    let acting = fields.filter(|(field, _)| !INERT_IN_KUSTOMIZATION.contains(&field.as_str()));
    acting.map(|(field, value)| (field.clone(), value.clone())).collect()
}
