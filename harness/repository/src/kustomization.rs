//! The files that Kustomize needs for a folder, found without running it.

use std::path::{Path, PathBuf};

use chainproof_source::error::{Error, Result};
use chainproof_source::{Document, Location, parse};
use serde_json::Value;

use crate::files::{Bundle, Files, text_of};
use crate::paths::{folder_of, without_dots};

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// Their entries are files or folders of resources.
const RESOURCE_LISTS: [&str; 3] = ["resources", "bases", "components"];
/// Their entries are the same for the settings of Kustomize's own plugins, which name further files.
const PLUGIN_LISTS: [&str; 3] = ["generators", "transformers", "validators"];

#[derive(Clone)]
pub struct Kustomization {
    pub file: PathBuf,
    bytes: Vec<u8>,
    /// `None` if it does not parse. Kustomize says why.
    pub document: Option<Document>,
}

impl Kustomization {
    pub fn in_folder(files: &Files, folder: &Path) -> Result<Option<Self>> {
        for file in FILE_NAMES.map(|name| folder.join(name)) {
            let Some(bytes) = files.bytes(&file)? else { continue };
            let documents = text_of(&file, &bytes).and_then(|text| parse(&text)).unwrap_or_default();
            let found = Self { file, bytes, document: documents.into_iter().next() };
            // Flux has a kind of the same name, which is a manifest.
            let api = found.field("apiVersion").as_str().unwrap_or_default();
            return Ok((!api.contains("fluxcd.io")).then_some(found));
        }
        Ok(None)
    }

    pub fn folder(&self) -> &Path {
        folder_of(&self.file)
    }

    /// The files and folders that it takes resources from.
    pub fn sources(&self) -> impl Iterator<Item = PathBuf> {
        RESOURCE_LISTS.into_iter().flat_map(|list| self.listed(list))
    }

    fn uses(&self, other: &Self) -> bool {
        self.sources().any(|path| path == other.folder())
    }

    fn lists(&self, list: &str, other: &Self) -> bool {
        self.listed(list).any(|path| path == other.folder())
    }

    fn listed(&self, list: &str) -> impl Iterator<Item = PathBuf> {
        let entries = self.field(list).as_array().into_iter().flatten().filter_map(Value::as_str);
        entries.map(|entry| without_dots(&self.folder().join(entry)))
    }

    pub fn field(&self, name: &str) -> &Value {
        self.document.as_ref().map_or(&Value::Null, |document| &document.value()[name])
    }

    /// A component changes the resources of whatever uses it, and means nothing alone.
    pub fn is_component(&self) -> bool {
        self.field("kind") == "Component"
    }
}

/// An entry of `resources` that Kustomize would download.
pub struct Remote {
    pub address: String,
    /// The kustomization that lists it.
    pub file: PathBuf,
    pub pointer: String,
    pub at: Location,
}

#[derive(Default)]
pub struct Needs {
    pub bundle: Bundle,
    /// Those on the way, starting with the one that was asked for.
    pub kustomizations: Vec<Kustomization>,
    pub remotes: Vec<Remote>,
    /// Why it cannot be rendered here.
    pub obstacle: Option<Error>,
}

impl Needs {
    pub fn of(files: &Files, folder: &Path) -> Result<Self> {
        let mut needs = Self::default();
        needs.add_folder(files, folder, false)?;
        Ok(needs)
    }

    /// The kustomizations that can change what one lists: itself, those that use it, and the components of each.
    pub fn shapers_of(&self, file: &Path) -> Vec<&Kustomization> {
        self.reached_from(file, |shaper, other| other.uses(shaper) || shaper.lists("components", other))
    }

    /// The kustomizations whose objects one can patch: itself and those that it uses, or for a component any.
    pub fn patchable_by(&self, patcher: &Kustomization) -> Vec<&Kustomization> {
        self.reached_from(&patcher.file, |user, other| patcher.is_component() || user.uses(other))
    }

    fn reached_from(&self, file: &Path, leads: impl Fn(&Kustomization, &Kustomization) -> bool) -> Vec<&Kustomization> {
        let (mut reached, mut others): (Vec<_>, Vec<_>) = self.kustomizations.iter().partition(|one| one.file == file);
        let mut next = 0;
        while let Some(&from) = reached.get(next) {
            reached.extend(others.extract_if(.., |other| leads(from, other)));
            next += 1;
        }
        reached
    }

    /// Says whether the folder has a kustomization.
    fn add_folder(&mut self, files: &Files, folder: &Path, holds_plugins: bool) -> Result<bool> {
        if self.kustomizations.iter().any(|known| known.folder() == folder) {
            return Ok(true);
        }
        let Some(found) = Kustomization::in_folder(files, folder)? else { return Ok(false) };
        self.kustomizations.push(found.clone());
        if !files.leads_outside(&found.file) {
            self.bundle.insert(found.file.clone(), found.bytes.clone());
        }
        let Some(document) = &found.document else { return Ok(true) };
        for list in RESOURCE_LISTS.into_iter().chain(PLUGIN_LISTS) {
            for (index, entry) in found.field(list).as_array().into_iter().flatten().enumerate() {
                let entry = entry.as_str().unwrap_or_default();
                let is_plugin = holds_plugins || PLUGIN_LISTS.contains(&list);
                let Some(problem) = self.add_entry(files, folder, entry, is_plugin)? else { continue };
                let pointer = format!("/{list}/{index}");
                let at = document.locate(&pointer);
                // A component or a plugin changes the other resources, so nothing is right without it.
                if is_remote(entry) && !is_plugin && list != "components" {
                    self.remotes.push(Remote { address: entry.to_owned(), file: found.file.clone(), pointer, at });
                } else {
                    self.obstacle.get_or_insert(Error::invalid(at, problem));
                }
            }
        }
        if found.field("helmCharts").get(0).is_some() {
            let problem = "`helmCharts` has Kustomize run a program, which is not allowed. Commit what it renders, or \
                           name the chart in chainproof.yaml";
            self.obstacle.get_or_insert(Error::invalid(document.locate("/helmCharts"), problem));
        }
        self.add_mentioned(files, folder, document.value())?;
        Ok(true)
    }

    /// Gives what is wrong with the entry, if anything is.
    fn add_entry(&mut self, files: &Files, folder: &Path, entry: &str, is_plugin: bool) -> Result<Option<String>> {
        if entry.contains('\n') {
            return self.add_plugin_files(files, folder, entry.as_bytes()).map(|()| None);
        }
        let path = without_dots(&folder.join(entry));
        if files.leads_outside(&path) {
            return Ok(Some(format!("`{entry}` leads out of the repository, so Kustomize may not read it")));
        }
        if let Some(bytes) = files.bytes(&path)? {
            if is_plugin {
                self.add_plugin_files(files, folder, &bytes)?;
            }
            self.bundle.insert(path, bytes);
            return Ok(None);
        }
        if self.add_folder(files, &path, is_plugin)? {
            return Ok(None);
        }
        Ok(Some(if is_remote(entry) {
            cannot_fetch(entry)
        } else {
            format!("`{entry}` is neither a file nor a folder with a kustomization")
        }))
    }

    fn add_plugin_files(&mut self, files: &Files, folder: &Path, settings: &[u8]) -> Result<()> {
        let documents = text_of(folder, settings).and_then(|text| parse(&text)).unwrap_or_default();
        documents.iter().try_for_each(|document| self.add_mentioned(files, folder, document.value()))
    }

    /// A dozen fields can name a file, as `PATH` or `KEY=PATH`. So every text that does counts.
    fn add_mentioned(&mut self, files: &Files, folder: &Path, value: &Value) -> Result<()> {
        match value {
            Value::Array(items) => items.iter().try_for_each(|item| self.add_mentioned(files, folder, item)),
            Value::Object(fields) => fields.values().try_for_each(|field| self.add_mentioned(files, folder, field)),
            Value::String(text) if !text.contains('\n') => {
                let path = without_dots(&folder.join(text.split_once('=').map_or(&**text, |(_, path)| path)));
                if !self.bundle.contains_key(&path)
                    && !files.leads_outside(&path)
                    && let Some(bytes) = files.bytes(&path)?
                {
                    self.bundle.insert(path, bytes);
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

pub fn cannot_fetch(address: &str) -> String {
    format!(
        "`{address}` is remote, and chainproof fetches nothing. Copy it into the repository, as `kustomize localize` \
         does, or leave what uses it out with --exclude"
    )
}

fn is_remote(entry: &str) -> bool {
    entry.contains(':') || entry.contains("?ref=") || entry.starts_with("github.com/")
}
