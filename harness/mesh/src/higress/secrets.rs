//! `${secret.NAMESPACE/NAME.KEY}`, which the controller fills in wherever it generates a resource (H56).

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chainproof_resources::closed::not_modelled;
use chainproof_resources::finding::{Code, Finding};
use chainproof_resources::{Kind, Manifest, Meta, labels_in};
use chainproof_source::{Location, pointer};
use itertools::Itertools;
use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::setup::scalar_text;
use crate::Mesh;
use crate::ingress::is_addressed_to_higress;

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{(?<source>[^.}/]+)\.(?:(?<namespace>[^/}]+)/)?(?<name>[^.}/]+)\.(?<key>[^}]+)\}")
        .expect("it is a regular expression")
});

/// The Secrets of the input that the controller sees.
pub struct Secrets<'a> {
    /// By namespace and name.
    by_id: HashMap<(String, &'a str), &'a Manifest>,
    root_namespace: String,
}

/// Why a reference has no value.
enum Unfilled<'a> {
    /// The cluster may well have it.
    NotInInput,
    Encrypted(&'a Manifest),
    /// The controller then fills in none of the resource's references.
    Fails(String),
}

impl<'a> Secrets<'a> {
    pub fn among(manifests: &'a [Arc<Manifest>], mesh: &Mesh) -> Self {
        let secrets = manifests.iter().filter(|manifest| manifest.kind == Kind::Secret).map(|secret| {
            let namespace = secret.namespace.as_ref().unwrap_or(&mesh.default_namespace);
            ((namespace.clone(), secret.name.as_str()), &**secret)
        });
        let seen = secrets.filter(|((namespace, _), _)| mesh.install.higress.watches(namespace));
        Self { by_id: seen.collect(), root_namespace: mesh.root_namespace.clone() }
    }

    /// The resource as the controller passes it on, if it is of a kind that the controller translates.
    pub fn fill_resource(&self, meta: Meta, findings: &mut Vec<Finding>) -> Meta {
        let manifest = meta.manifest.clone();
        if !manifest.may_name_secrets() || meta.kind == Kind::ConfigMap {
            return meta;
        }
        let read = manifest.annotations.iter().filter(|(key, _)| is_addressed_to_higress(key));
        let annotations: Map<_, _> = read.map(|(key, value)| (key.clone(), value.as_str().into())).collect();
        let written = json!({"metadata": {"annotations": annotations}, "spec": manifest.spec()});
        let locate = |reference: &str| meta.locate(&pointer_to(reference, &written).unwrap_or_default());
        let Some(filled) = self.fill(&written, &meta.to_string(), &locate, findings) else { return meta };

        let mut value = manifest.document.value().clone();
        value["spec"] = filled["spec"].clone();
        let mut read = Manifest { document: manifest.document.made_into(value), ..Manifest::clone(&manifest) };
        read.annotations.extend(labels_in(&filled["metadata"]["annotations"]));
        meta.read_as(read)
    }

    /// `None` if it stays as it is. As in the controller, each value goes into the JSON text without being escaped.
    pub(super) fn fill(
        &self,
        written: &Value,
        holder: &str,
        locate: &dyn Fn(&str) -> Location,
        findings: &mut Vec<Finding>,
    ) -> Option<Value> {
        let mut text = written.to_string();
        let references: Vec<_> = REFERENCE.captures_iter(&text).unique_by(|found| found[0].to_owned()).collect();
        if references.iter().all(|found| &found["source"] != "secret") {
            return None;
        }
        let mut values = HashMap::new();
        let mut has_failed = false;
        for found in &references {
            let at = locate(&found[0]);
            match self.value_of(found) {
                Ok(value) => _ = values.insert(found[0].to_owned(), value),
                Err(Unfilled::NotInInput) => findings.push(not_in_input(at, holder, &self.name_of(found), &found[0])),
                Err(Unfilled::Encrypted(secret)) => findings.push(encrypted(secret, &self.name_of(found))),
                Err(Unfilled::Fails(cause)) => {
                    findings.push(none_filled(at, holder, &cause));
                    has_failed = true;
                }
            }
        }
        if has_failed || values.is_empty() {
            return None;
        }
        let value = |found: &Captures| values.get(&found[0]).cloned().unwrap_or_else(|| found[0].to_owned());
        text = REFERENCE.replace_all(&text, value).into_owned();
        serde_json::from_str(&text).ok()
    }

    fn namespace_of<'c>(&'c self, reference: &'c Captures) -> &'c str {
        reference.name("namespace").map_or(&self.root_namespace, |namespace| namespace.as_str())
    }

    fn name_of(&self, reference: &Captures) -> String {
        format!("{}/{}", self.namespace_of(reference), &reference["name"])
    }

    fn value_of(&self, reference: &Captures) -> Result<String, Unfilled<'a>> {
        if &reference["source"] != "secret" {
            return Err(Unfilled::Fails("a `${…}` with dots in it names no Secret".to_owned()));
        }
        let namespace = self.namespace_of(reference).to_owned();
        let by_id: &HashMap<(String, &str), &'a Manifest> = &self.by_id;
        let secret = *by_id.get(&(namespace, &reference["name"])).ok_or(Unfilled::NotInInput)?;
        let object = secret.document.value();
        if object.get("sops").is_some() {
            return Err(Unfilled::Encrypted(secret));
        }
        let key = &reference["key"];
        let fails = |cause: &str| Unfilled::Fails(format!("`{key}` of the Secret {} {cause}", self.name_of(reference)));
        let value = match (object["stringData"].get(key), object["data"].get(key)) {
            (Some(plain), _) => scalar_text(plain),
            (None, Some(encoded)) => {
                let digits: String = scalar_text(encoded).split_whitespace().collect();
                let bytes = BASE64_STANDARD.decode(digits).map_err(|_| fails("is not base64"))?;
                String::from_utf8_lossy(&bytes).into_owned()
            }
            (None, None) => return Err(fails("is missing")),
        };
        match serde_json::from_str::<String>(&format!("\"{value}\"")) {
            Ok(_) => Ok(value),
            Err(_) => Err(fails("has a line break, a quote or a backslash, which it does not escape")),
        }
    }
}

/// That of the first text that holds `part`.
fn pointer_to(part: &str, value: &Value) -> Option<String> {
    let within = |step: String, inner| Some(format!("/{step}{}", pointer_to(part, inner)?));
    match value {
        Value::String(text) => text.contains(part).then(String::new),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| within(index.to_string(), item)),
        Value::Object(fields) => fields.iter().find_map(|(key, field)| within(pointer::escape(key).to_string(), field)),
        _ => None,
    }
}

fn not_in_input(at: Location, holder: &str, secret: &str, reference: &str) -> Finding {
    let message = format!("{holder} takes a value from the Secret {secret}, which is not in the input (H56)");
    let help = "add one with a value for tests. Until then the reference stays, as it does where a cluster lacks it";
    Code::NotModelled.at(at, message).about_value(reference).help(help)
}

fn encrypted(secret: &Manifest, name: &str) -> Finding {
    let what = format!("the value of the encrypted Secret {name}");
    not_modelled(&secret.document, "/metadata/name", what).about_value(secret.document.value().clone())
}

fn none_filled(at: Location, holder: &str, cause: &str) -> Finding {
    let message = format!("Higress fills in none of the references of {holder}: {cause} (H56)");
    Code::ResourceIgnored.at(at, message).help("correct that. Until then each reference is passed on as it is written")
}
