//! `kustomize build`, and the document that each object came from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use chainproof_resources::finding::Finding;
use chainproof_source::error::{Error, Result};
use chainproof_source::{Document, SourceFile, parse};
use serde_json::{Value, json};

use super::Renderer;
use super::patches::{Patch, documents_in};
use super::remote::WithoutRemotes;
use super::stage::Stage;
use super::tool::Run;
use crate::files::Bundle;
use crate::kustomization::{Needs, Remote, cannot_fetch};
use crate::paths::{shown, without_dots};

const ORIGIN: &str = "config.kubernetes.io/origin";
/// The folder of a kustomization of our own, which lists the user's and asks for origins.
const WRAPPER: &str = "wrapper";

impl Renderer<'_> {
    /// The objects, and a finding for each remote base that they lack.
    pub fn kustomize(&self, folder: &Path, needs: &Needs) -> Result<(Vec<Document>, Vec<Finding>)> {
        let bundle = &needs.bundle;
        let (program, verb) = match (which::which("kustomize"), which::which("kubectl")) {
            (Ok(kustomize), _) => (kustomize, "build"),
            (_, Ok(kubectl)) => (kubectl, "kustomize"),
            _ => {
                return Err(Error::usage(format!(
                    "{} needs Kustomize. Put `kustomize` or `kubectl` on the PATH, or read its files as they are with \
                     --exclude '**/kustomization.yaml'",
                    shown(folder)
                )));
            }
        };
        let stage = Stage::with(bundle)?;
        let without_remotes = WithoutRemotes::of(needs);
        for (original, bytes) in &without_remotes.files {
            stage.write(&Stage::copy_of(original), bytes)?;
        }
        let listed = Path::new("..").join(Stage::copy_of(folder));
        let wrapper = json!({"resources": [listed.to_string_lossy()], "buildMetadata": ["originAnnotations"]});
        stage.write(&Path::new(WRAPPER).join("kustomization.yaml"), wrapper.to_string().as_bytes())?;
        // Flux lets a kustomization name a file outside its folder. The stage holds none from outside the repository.
        let restrictor = if self.is_confined { "LoadRestrictionsNone" } else { "LoadRestrictionsRootOnly" };
        let run = Run {
            program,
            arguments: [verb, WRAPPER, "--load-restrictor", restrictor].map(Into::into).into(),
            stage: &stage,
            subject: shown(folder),
            advice: "It runs without plugins or a network. --exclude leaves a folder out",
            is_confined: self.is_confined,
        };
        let needed = |remote: &Remote, why: &str| {
            Error::invalid(remote.at.clone(), format!("{}. Without it, {why}", cannot_fetch(&remote.address)))
        };
        let remote = needs.remotes.first();
        let output = run.output().map_err(|error| match remote {
            Some(remote) => needed(remote, &error.to_string()),
            None => error,
        })?;
        let mut objects = parse(&output)?;
        objects
            .retain(|object| !origin_of(object.value()).is_some_and(|file| without_remotes.stand_ins.contains(&file)));
        if let Some(remote) = remote.filter(|_| objects.is_empty()) {
            return Err(needed(remote, "there is nothing to check"));
        }
        let mut sources = Sources { bundle, patches: Patch::all_in(needs), parsed: HashMap::new() };
        Ok((objects.into_iter().map(|rendered| sources.trace(rendered)).collect(), without_remotes.findings))
    }
}

struct Sources<'a> {
    bundle: &'a Bundle,
    patches: Vec<Patch>,
    parsed: HashMap<PathBuf, Vec<Document>>,
}

impl Sources<'_> {
    /// The object with the lines of its source, and without the annotation that led there.
    fn trace(&mut self, mut rendered: Document) -> Document {
        let file = origin_of(rendered.value());
        rendered.prune(&[format!("/metadata/annotations/{}", chainproof_source::pointer::escape(ORIGIN))]);
        if rendered.value()["metadata"]["annotations"] == json!({}) {
            rendered.prune(&["/metadata/annotations"]);
        }
        let Some(file) = file else { return rendered };
        let written = self.parsed.entry(file).or_insert_with_key(|file| objects_in(file, self.bundle));
        let object = rendered.value();
        // Of equals, the first.
        let Some(source) = written.iter().rev().max_by_key(|source| likeness(source.value(), object)) else {
            return rendered;
        };
        let mut traced = source.made_into(object.clone());
        for patch in &self.patches {
            patch.credit(&mut traced, source.value());
        }
        traced
    }
}

/// The file that holds the object, or the kustomization that generates it.
fn origin_of(object: &Value) -> Option<PathBuf> {
    let annotation = object["metadata"]["annotations"][ORIGIN].as_str()?;
    let origin = parse(&SourceFile::new("", annotation)).ok()?.pop()?;
    let path = origin.value().get("path").or(origin.value().get("configuredIn"))?.as_str()?;
    Stage::original_of(&without_dots(&Path::new(WRAPPER).join(path)))
}

fn objects_in(file: &Path, bundle: &Bundle) -> Vec<Document> {
    let unlisted = |document: Document| {
        if document.value()["items"].is_array() { document.into_items(Some("items")) } else { vec![document] }
    };
    documents_in(file, bundle).into_iter().flat_map(unlisted).collect()
}

/// In the order of their weight.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    has_kind: bool,
    /// The length of the source's name, if the object's holds it. Kustomize adds prefixes and suffixes.
    shared_name: usize,
    has_namespace: bool,
}

fn likeness(source: &Value, object: &Value) -> Likeness {
    let [written, name] = [source, object].map(|value| value["metadata"]["name"].as_str().unwrap_or_default());
    Likeness {
        has_kind: source["kind"] == object["kind"],
        shared_name: if name.contains(written) { written.len() } else { 0 },
        has_namespace: source["metadata"]["namespace"] == object["metadata"]["namespace"],
    }
}
