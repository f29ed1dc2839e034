//! Renders a kustomization without its remote bases, and says so.
//!
//! Each is replaced by a file that holds only bare objects for the patches that name them, since Kustomize stops at a
//! patch that finds nothing. Those objects are dropped from what it prints.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use chainproof_resources::finding::{Code, Finding};
use itertools::Itertools;
use serde_json::{Value, json};

use super::patches::{Written, documents_in, text};
use crate::files::Bundle;
use crate::kustomization::{Kustomization, Needs, Remote};

/// The fields of a kustomization, beside its patches, that can change what a base's objects do to the mesh.
const SHAPING: [&str; 8] = [
    "namespace",
    "namePrefix",
    "nameSuffix",
    "commonLabels",
    "labels",
    "commonAnnotations",
    "replacements",
    "transformers",
];

#[derive(Default)]
pub struct WithoutRemotes {
    /// To lay over the user's files.
    pub files: Bundle,
    /// Those of them that stand for a remote base.
    pub stand_ins: HashSet<PathBuf>,
    /// One for each remote base.
    pub findings: Vec<Finding>,
}

impl WithoutRemotes {
    pub fn of(needs: &Needs) -> Self {
        let mut result = Self::default();
        if needs.remotes.is_empty() {
            return result;
        }
        let local = LocalObjects::of(needs);
        let mut stood_for = HashSet::new();
        let remotes = needs.remotes.iter().map(|remote| (remote, needs.shapers_of(&remote.file)));
        // An object that several patches name must be there for the innermost.
        for (index, (remote, shapers)) in remotes.sorted_by_key(|(_, shapers)| Reverse(shapers.len())).enumerate() {
            let patches = Vec::from_iter(shapers.iter().flat_map(|shaper| local.patches_for_others(shaper)));
            let fields = shapers.iter().flat_map(|shaper| SHAPING.map(|field| shaper.field(field)));
            result.findings.push(left_out(remote, fields, &patches));

            let named = patches.iter().filter(|patch| patch.target.is_null());
            let objects = named.filter(|patch| stood_for.insert(patch.subject())).map(bare_object);
            let name = format!(".chainproof-remote-{index}.yaml");
            let stand_in = remote.file.with_file_name(&name);
            result.files.insert(stand_in.clone(), String::from_iter(objects).into());
            result.stand_ins.insert(stand_in);
            result.replace_entry(remote, name, &needs.bundle);
        }
        result
    }

    fn replace_entry(&mut self, remote: &Remote, name: String, bundle: &Bundle) {
        let holder = if self.files.contains_key(&remote.file) { &self.files } else { bundle };
        let Some(document) = documents_in(&remote.file, holder).into_iter().next() else { return };
        let mut kustomization = document.value().clone();
        if let Some(entry) = kustomization.pointer_mut(&remote.pointer) {
            *entry = name.into();
        }
        self.files.insert(remote.file.clone(), kustomization.to_string().into());
    }
}

/// Its part is all that shapes the base, so that `diff` does not pass an edit to any of that.
fn left_out<'a>(remote: &Remote, fields: impl Iterator<Item = &'a Value>, patches: &[Written]) -> Finding {
    let mut shaping = DefaultHasher::new();
    for field in fields.filter(|field| !field.is_null()) {
        field.hash(&mut shaping);
    }
    for patch in patches {
        (&patch.target, patch.document.value()).hash(&mut shaping);
    }
    let message = format!("`{}` is remote and is not fetched, so what it holds is not modelled", remote.address);
    Code::NotModelled
        .at(remote.at.clone(), message)
        .about_value(shaping.finish())
        .help("copy it into the repository, as `kustomize localize` does")
}

fn bare_object(patch: &Written) -> String {
    let written = patch.document.value();
    let metadata = json!({"name": written["metadata"]["name"], "namespace": written["metadata"]["namespace"]});
    format!("---\n{}\n", json!({"apiVersion": written["apiVersion"], "kind": written["kind"], "metadata": metadata}))
}

/// By each kustomization's file, the kinds and names of the objects that its own files and generators make.
struct LocalObjects<'a> {
    needs: &'a Needs,
    by_maker: HashMap<&'a Path, HashSet<(String, String)>>,
}

impl<'a> LocalObjects<'a> {
    fn of(needs: &'a Needs) -> Self {
        let mut by_maker: HashMap<_, HashSet<_>> = HashMap::new();
        for kustomization in &needs.kustomizations {
            let objects = by_maker.entry(kustomization.file.as_path()).or_default();
            for document in kustomization.sources().flat_map(|file| documents_in(&file, &needs.bundle)) {
                objects.insert((text(&document.value()["kind"]), text(&document.value()["metadata"]["name"])));
            }
            for (list, kind) in [("configMapGenerator", "ConfigMap"), ("secretGenerator", "Secret")] {
                let generators = kustomization.field(list).as_array().into_iter().flatten();
                objects.extend(generators.map(|generator| (kind.to_owned(), text(&generator["name"]))));
            }
        }
        Self { needs, by_maker }
    }

    /// Those of a kustomization's patches that name none of these.
    fn patches_for_others(&self, patcher: &Kustomization) -> Vec<Written> {
        let makers = self.needs.patchable_by(patcher);
        let mut patches = Written::all_of(patcher, &self.needs.bundle);
        patches.retain(|patch| !makers.iter().any(|maker| self.by_maker[&*maker.file].contains(&patch.subject())));
        patches
    }
}
