//! The input: the objects that the user's files hold, in the order in which they are applied.

pub(crate) mod bearing;
mod chart_values;
mod manifest;
mod network_policy;
mod recognition;
pub(crate) mod release;
mod secrets;
mod template;
pub(crate) mod tools;
pub(crate) mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use bearing::may_bear_on_mesh;
use chainproof_source::error::{self, Cause, Error, Result};
use chainproof_source::{Contents, Document};
use chainproof_text::some_of;
use chainproof_xds::proto::text;
use itertools::join;
pub use manifest::{Created, Manifest};
pub use network_policy::NetworkPolicy;
use rayon::prelude::*;
pub use recognition::is_manifest;
use secrets::WaitingSecrets;
use serde_json::Value;
use variables::{Filler, Substitutions, placeholder};

use crate::Kind;
use crate::dialect::Dialect;
use crate::finding::Finding;
use crate::names::HIGRESS_CONFIG_MAP;

/// Files are parsed this many at a time, so that a bad one is reported without reading all that come after it.
const FILES_AT_ONCE: usize = 64;

#[derive(Clone, Default)]
pub struct Inputs {
    pub manifests: Vec<Arc<Manifest>>,
    /// Objects that are meant for the mesh, of kinds that are not planned.
    pub unplanned: Vec<Arc<Document>>,
    /// What the files refer to, and could not be had.
    pub unread: Vec<Finding>,
    pub kustomizations: Vec<Arc<Document>>,
    pub network_policies: Vec<Arc<NetworkPolicy>>,
    /// Values for `${NAME}` that go before those that Flux's own resources give.
    pub variables: BTreeMap<String, String>,
    /// The files that are left out, since git-crypt has encrypted them.
    pub encrypted_files: BTreeSet<String>,
    unknown_variables: BTreeSet<String>,
    substitutions: Substitutions,
    secrets: WaitingSecrets,
    step: u32,
    /// How many objects were added, of any kind.
    objects: usize,
}

impl Inputs {
    /// Whether there was no object at all, as when a command that should have printed some failed.
    pub fn is_blank(&self) -> bool {
        self.objects == 0
    }

    pub fn object_count(&self) -> usize {
        self.objects
    }

    /// What the reader must know about how the files were read.
    pub fn notes(&self) -> Vec<String> {
        let stands_in = |name: &String| {
            format!("`${{{name}}}` has no value in chainproof.yaml, so `{}` stands for it", placeholder(name))
        };
        let mut notes = Vec::from_iter(self.unknown_variables.iter().map(stands_in));
        if !self.encrypted_files.is_empty() {
            let files = some_of(&Vec::from_iter(self.encrypted_files.clone()), 5);
            notes.push(format!("what git-crypt has encrypted is left out, with any edit to it: {files}"));
        }
        notes
    }

    /// Reads files, folders and `-`.
    pub fn from_paths(paths: &[PathBuf]) -> Result<Self> {
        let mut inputs = Self::default();
        for path in paths {
            inputs.add_path(path)?;
        }
        Ok(inputs)
    }

    pub fn add_path(&mut self, path: &Path) -> Result<()> {
        let files = chainproof_source::yaml_files(path)?;
        if files.is_empty() {
            return Err(Error::usage(format!("{} holds no YAML or JSON file", path.display())));
        }
        for file in &files {
            chainproof_secrets::learn_file_name(file);
        }
        self.add_files(&files, path.is_dir(), |file| chainproof_source::parse(&chainproof_source::read(file)?))
    }

    /// Adds what a file or a folder held at a git revision.
    pub fn add_contents(&mut self, contents: &Contents) -> Result<()> {
        for file in &contents.files {
            chainproof_secrets::learn_file_name(Path::new(&file.name));
        }
        self.add_files(&contents.files, contents.is_folder, chainproof_source::parse)
    }

    fn add_files<F: Sync>(
        &mut self,
        files: &[F],
        is_folder: bool,
        parse: fn(&F) -> Result<Vec<Document>>,
    ) -> Result<()> {
        // One batch is added while the next is parsed.
        let mut parsed = Vec::new();
        for batch in files.chunks(FILES_AT_ONCE) {
            let (added, next) =
                rayon::join(|| self.add_parsed(parsed, is_folder), || batch.par_iter().map(parse).collect());
            added?;
            parsed = next;
        }
        self.add_parsed(parsed, is_folder)
    }

    fn add_parsed(&mut self, files: Vec<Result<Vec<Document>>>, is_folder: bool) -> Result<()> {
        for documents in files {
            // A folder also holds values files and the like, but a file that was named must be meant.
            let added = documents.and_then(|documents| {
                if !is_folder {
                    expect_a_manifest(&documents)?;
                }
                documents.into_iter().try_for_each(|document| self.add(document))
            });
            let Err(error) = added else { continue };
            if let error::Kind::Input { at, cause: Cause::Encrypted } = error.kind() {
                self.encrypted_files.insert(at.file.name.clone());
            } else if !(is_folder && is_in_unrelated_file(&error)) {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Adds an object, a `List` of objects or a bare list.
    pub fn add(&mut self, document: Document) -> Result<()> {
        chainproof_secrets::learn(document.value());
        self.add_learnt(document)
    }

    fn add_learnt(&mut self, mut document: Document) -> Result<()> {
        self.objects += 1;
        let value = document.value();
        if value.is_array() || (text(&value["kind"]).ends_with("List") && value["items"].is_array()) {
            return document.into_items(Some("items")).into_iter().try_for_each(|item| self.add_learnt(item));
        }
        if bearing::is_encrypted(value) {
            if may_bear_on_mesh(&value.to_string()) || text(&value["kind"]).starts_with("ENC[") {
                self.unplanned.push(Arc::new(document));
            }
            return Ok(());
        }
        if let Some(install) = chart_values::as_install(&document)? {
            return self.add_learnt(install);
        }
        self.substitutions.note(value);
        let is_object = text(&value["apiVersion"]).contains(".istio.io/")
            || (value["apiVersion"].is_string() && value["metadata"]["name"].is_string());
        if is_object && text(&value["kind"]).is_empty() {
            return Err(Error::invalid(document.locate(""), "this resource has no `kind`"));
        }
        if tools::is_kustomization(&document) {
            self.kustomizations.push(Arc::new(document.clone()));
        }
        match recognition::kind_of(&document)? {
            Some(kind) => match Manifest::read_as(kind, document, self.step) {
                Ok(manifest) => self.manifests.extend(self.secrets.let_in(Arc::new(manifest))),
                // Whatever refers to it is told that the input lacks it.
                Err(_) if kind == Kind::Secret => {}
                Err(error) => return Err(error),
            },
            None if recognition::is_meant_for_mesh(value) => {
                document.prune_nulls();
                self.unplanned.push(Arc::new(document));
            }
            None => self.network_policies.extend(NetworkPolicy::read(&document).map(Arc::new)),
        }
        Ok(())
    }

    /// The same input with one manifest's value changed.
    pub fn with_edit(&self, target: &Arc<Manifest>, value: Value) -> Self {
        let edited = Arc::new(Manifest { document: target.document.with_value(value), ..Manifest::clone(target) });
        let manifests =
            self.manifests.iter().map(|manifest| if Arc::ptr_eq(manifest, target) { &edited } else { manifest });
        Self { manifests: manifests.cloned().collect(), ..self.clone() }
    }

    /// Does what Flux does to `${NAME}`. It comes last, since any file may give a value.
    pub fn fill_variables(&mut self) -> Result<()> {
        for map in self.manifests.iter().filter(|manifest| manifest.kind == Kind::ConfigMap) {
            self.substitutions.note_config_map(&map.name, map.document.value());
        }
        let mut filler = Filler { values: self.substitutions.values(), unknown: BTreeSet::new() };
        filler.values.extend(self.variables.clone());
        for manifest in &mut self.manifests {
            if let Some(filled) = filler.filled(manifest.document.value()) {
                chainproof_secrets::learn(&filled);
                *manifest =
                    Arc::new(Manifest::read_as(manifest.kind, manifest.document.with_value(filled), manifest.step)?);
            }
        }
        self.unknown_variables.extend(filler.unknown);
        Ok(())
    }

    /// What is added from here on is applied later than all before it.
    pub fn next_step(&mut self) {
        self.step += 1;
    }

    /// The dialect for this input when none is asked for.
    pub fn dialect(&self) -> &'static Dialect {
        let needs_higress = self.needs_higress();
        if !needs_higress && let Some(release) = release::named_release(&self.manifests) {
            return Dialect::nearest_istio(release.minor);
        }
        Dialect::default_for(needs_higress)
    }

    /// Whether the input has something that only Higress understands.
    pub fn needs_higress(&self) -> bool {
        self.manifests.iter().any(|manifest| match manifest.kind {
            Kind::EnvoyFilter => manifest.spec().get("wasmPhase").is_some(),
            Kind::Ingress => manifest.spec()["ingressClassName"] == "higress",
            Kind::ConfigMap => manifest.name == HIGRESS_CONFIG_MAP,
            Kind::Deployment => manifest.is_higress_controller(),
            kind => kind.group().ends_with(".higress.io"),
        })
    }

    pub fn to_yaml(&self) -> String {
        let documents = self.manifests.iter().map(|manifest| chainproof_source::to_yaml(manifest.document.value()));
        join(documents, "---\n")
    }
}

/// Whether the error is in a file that cannot be a mesh resource or a workload.
fn is_in_unrelated_file(error: &Error) -> bool {
    match error.kind() {
        error::Kind::Input { at, cause: Cause::Syntax(_) | Cause::Template } => !may_bear_on_mesh(&at.file.text),
        // Such an error keeps no text.
        error::Kind::Input { at, cause: Cause::Encoding } => chainproof_source::read_bytes(Path::new(&at.file.name))
            .is_ok_and(|bytes| !may_bear_on_mesh(&String::from_utf8_lossy(&bytes))),
        _ => false,
    }
}

/// Refuses a file that has documents, and no Kubernetes object among them.
fn expect_a_manifest(documents: &[Document]) -> Result<()> {
    let holds_one = |document: &Document| {
        let value = document.value();
        is_manifest(value) || chart_values::is_values_file(document) || value.get(0).is_some_and(is_manifest)
    };
    match documents.first() {
        Some(first) if !documents.iter().any(holds_one) => Err(Error::input(first.locate(""), Cause::NoKind)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_that_reads_as_a_boolean_keeps_its_spelling() {
        for name in ["n", "off", "true"] {
            let yaml = format!("{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}}}");
            let mut inputs = super::Inputs::default();
            let documents = chainproof_source::parse(&chainproof_source::SourceFile::new("pod.yaml", yaml)).unwrap();
            for document in documents {
                inputs.add(document).unwrap();
            }
            assert_eq!(inputs.manifests[0].name, name);
        }
    }
}
