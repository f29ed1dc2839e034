//! Finds the scenarios below some paths, and the goldens that belong to them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chainproof_observe::error::{Error, Result};
use rayon::prelude::*;
use walkdir::{DirEntry, WalkDir};

use crate::file::Scenario;
use crate::golden;
use crate::paths::{identity, is_usual_place, mirror};

pub struct Suite {
    pub entries: Vec<Entry>,
    /// Files in the folders that are no scenario, and that no scenario names.
    pub passed_over: Vec<PathBuf>,
    folders: Vec<Mirrored>,
}

/// A folder of scenarios, and the one with its goldens. Other folders may keep theirs in that too.
struct Mirrored {
    scenarios: PathBuf,
    goldens: PathBuf,
}

impl Mirrored {
    /// Whether a golden was written for a scenario of this folder, and no other run has a use for it. `owner` is the
    /// scenario that it is named for in this run.
    fn may_delete(&self, golden: &Path, stem: &Path, owner: Option<&Entry>) -> bool {
        let Some(author) = golden::author(golden) else { return is_usual_place(&self.scenarios, &self.goldens) };
        let is_owners = owner.is_some_and(|owner| identity(&owner.path) == author);
        let is_still_authors = author.exists() && author.file_stem() == stem.file_name();
        author.starts_with(identity(&self.scenarios)) && (is_owners || !is_still_authors)
    }
}

/// A file that is meant as a scenario.
pub struct Entry {
    pub path: PathBuf,
    /// One that cannot be read does not stop the others.
    pub scenario: Result<Arc<Scenario>, Arc<Error>>,
    /// The path of its goldens, less the dialect and the extension.
    pub(crate) golden: Option<PathBuf>,
}

impl Entry {
    /// The files whose change may change its result.
    pub fn files(&self) -> &[PathBuf] {
        self.scenario.as_ref().map_or(std::slice::from_ref(&self.path), |scenario| &scenario.files)
    }

    fn may_run_in(&self, dialect: &str) -> bool {
        match &self.scenario {
            Ok(scenario) => scenario.dialects.iter().any(|named| named.name == dialect),
            Err(_) => true,
        }
    }
}

fn entries_below(given: &Path, golden: Option<&Path>) -> Result<Vec<Entry>> {
    let name = given.display();
    if !given.exists() {
        return Err(Error::usage(format!("there is no {name}. `chainproof init` writes a first scenario")));
    }
    let entry = |path: &PathBuf| {
        let scenario = Scenario::load(path).transpose()?.map(Arc::new).map_err(Arc::new);
        let golden = mirror(path, given, golden).map(|path| path.with_extension(""));
        Some(Entry { path: path.clone(), scenario, golden })
    };
    let entries: Vec<_> = chainproof_source::yaml_files(given)?.par_iter().filter_map(entry).collect();
    if entries.is_empty() {
        let hint = if given.is_dir() {
            "`chainproof init` writes one"
        } else {
            "for a manifest, use `chainproof explain --observe`"
        };
        return Err(Error::usage(format!("{name} holds no scenario: {hint}")));
    }
    Ok(entries)
}

/// Whatever is in the folders and might be taken for a part of the suite, but has no part in it.
fn passed_over(folders: &[&PathBuf], entries: &[Entry]) -> Vec<PathBuf> {
    let has_unreadable = entries.iter().any(|entry| entry.scenario.is_err());
    let named: HashSet<_> = entries.iter().flat_map(Entry::files).collect();
    let mut resolved = None;
    let mut unused = Vec::new();
    for folder in folders {
        let mut walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        while let Some(Ok(found)) = walk.next() {
            let name = found.file_name().to_string_lossy().to_lowercase();
            let is_folder = found.file_type().is_dir();
            let is_hidden = name.starts_with('.');
            let is_yaml = [".yaml", ".yml", ".json"].iter().any(|extension| name.ends_with(extension));
            if is_hidden && is_folder {
                walk.skip_current_dir();
            }
            let is_of_note = match (is_hidden, is_folder) {
                (true, true) => name != ".git",
                (true, false) => is_yaml,
                (false, true) => false,
                // An unreadable scenario may name any manifest.
                (false, false) => !(name.ends_with(".md") || name.ends_with(".snap") || (is_yaml && has_unreadable)),
            };
            let path = found.into_path();
            if !is_of_note || named.contains(&path) {
                continue;
            }
            // A scenario may name it by another spelling, or name a folder above it.
            let resolved: &HashSet<_> =
                resolved.get_or_insert_with(|| named.iter().map(|path| identity(path)).collect());
            if !identity(&path).ancestors().any(|above| resolved.contains(above)) {
                unused.push(path);
            }
        }
    }
    unused
}

impl Suite {
    pub fn find(paths: &[PathBuf], golden: Option<&Path>) -> Result<Self> {
        let mut entries = Vec::new();
        for given in paths {
            entries.extend(entries_below(given, golden)?);
        }
        // A body in JSON or YAML is no scenario.
        let scenarios = entries.iter().filter_map(|entry| entry.scenario.as_ref().ok());
        let bodies: HashSet<_> =
            scenarios.flat_map(|scenario| &scenario.body_files).map(|path| identity(path)).collect();
        let is_body = |entry: &Entry| {
            let has_requests = entry.scenario.as_ref().is_ok_and(|scenario| scenario.written.requests.is_some());
            !bodies.is_empty() && !has_requests && bodies.contains(&identity(&entry.path))
        };
        entries.retain(|entry| !is_body(entry));
        if paths.len() > 1 {
            let mut seen = HashSet::new();
            entries.retain(|entry| seen.insert(identity(&entry.path)));
        }
        let mut owners = HashMap::new();
        for entry in &entries {
            if let Some(other) = entry.golden.as_ref().and_then(|stem| owners.insert(stem, &entry.path)) {
                let first = other.display();
                let second = entry.path.display();
                return Err(Error::usage(format!("{first} and {second} would share their goldens: rename one")));
            }
        }
        let folders: Vec<_> = paths.iter().filter(|given| given.is_dir()).collect();
        let mirrored =
            |folder: &PathBuf| Some(Mirrored { scenarios: folder.clone(), goldens: mirror(folder, folder, golden)? });
        Ok(Self {
            passed_over: passed_over(&folders, &entries),
            folders: folders.into_iter().filter_map(mirrored).collect(),
            entries,
        })
    }

    /// The goldens of these folders that no scenario owns. One that cannot be read keeps all of its own.
    pub fn orphans(&self) -> Vec<PathBuf> {
        let stems = || self.entries.iter().filter_map(|entry| Some((entry.golden.as_ref()?, entry)));
        let owners: HashMap<_, _> = stems().collect();
        let is_orphan = |folder: &Mirrored, path: &Path| {
            let Some((stem, dialect)) = golden::split_name(path) else { return false };
            let by_other_spelling = || {
                stems().find(|(other, _)| other.file_name() == stem.file_name() && identity(other) == identity(&stem))
            };
            let owner = owners.get(&stem).copied().or_else(|| by_other_spelling().map(|(_, entry)| entry));
            let is_owned = owner.is_some_and(|entry| entry.may_run_in(dialect));
            !is_owned && golden::holds_a_trace(path) && folder.may_delete(path, &stem, owner)
        };
        let mut orphans = Vec::new();
        for folder in &self.folders {
            let files = WalkDir::new(&folder.goldens).into_iter().flatten().map(DirEntry::into_path);
            orphans.extend(files.filter(|path| is_orphan(folder, path)));
        }
        orphans.sort();
        orphans.dedup();
        orphans
    }
}
