//! Finds the scenarios below some paths, and the goldens that belong to them.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use chainproof_observe::error::{Error, Result};
use itertools::Itertools;
use rayon::prelude::*;

use crate::{Scenario, golden};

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
    fn answers_for(&self, golden: &Path, stem: &Path, owner: Option<&Entry>) -> bool {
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
}

/// Where the goldens of a file or folder go: below `golden`, or else in `golden/` beside the enclosing `scenarios/`.
pub(crate) fn mirror(path: &Path, given: &Path, golden: Option<&Path>) -> Option<PathBuf> {
    let enclosing = |path: &Path| {
        path.ancestors().find(|folder| folder.file_name().is_some_and(|name| name == "scenarios")).map(Path::to_owned)
    };
    let is_plain = path.components().all(|part| part != Component::ParentDir) && enclosing(path).is_some();
    let full = if is_plain { path.to_owned() } else { path.canonicalize().ok()? };
    match (enclosing(&full), golden) {
        (Some(root), _) => {
            let folder = golden.map_or_else(|| root.with_file_name("golden"), Path::to_owned);
            Some(folder.join(full.strip_prefix(&root).ok()?))
        }
        (None, Some(golden)) if given.is_dir() => Some(golden.join(path.strip_prefix(given).ok()?)),
        (None, golden) => Some(golden?.join(path.file_name()?)),
    }
}

/// One spelling for each path, also of a file that does not exist.
pub fn identity(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolve = |above: &Path| {
        let mut resolved = above.canonicalize().ok()?;
        let missing = path.strip_prefix(above).ok()?;
        if !missing.components().any(|part| part == Component::ParentDir) {
            resolved.extend(missing);
            return Some(resolved);
        }
        // `new/../mesh.yaml` leads back to what exists, once `new` is made.
        for part in missing.components() {
            match part {
                Component::ParentDir => drop(resolved.pop()),
                _ => resolved.push(part),
            }
        }
        Some(identity(&resolved))
    };
    path.ancestors().find_map(resolve).unwrap_or(path.clone())
}

/// The path to `target` from the folder of `from`. Both are absolute.
pub fn relative(target: &Path, from: &Path) -> PathBuf {
    let shared = target.components().zip(from.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared + 1).map(|_| Component::ParentDir);
    up.chain(target.components().skip(shared)).collect()
}

/// Whether the goldens of a path would be there without `--golden`, so that their place alone says whose they are.
pub(crate) fn is_usual_place(path: &Path, place: &Path) -> bool {
    mirror(path, path, None).is_some_and(|usual| identity(&usual) == identity(place))
}

/// The [`identity`] of the scenario whose goldens have this stem without `--golden`.
pub(crate) fn usual_owner(stem: &Path) -> Option<PathBuf> {
    let stem = identity(stem);
    let goldens = stem.ancestors().skip(1).find(|folder| folder.ends_with("golden"))?;
    let scenario = goldens.with_file_name("scenarios").join(stem.strip_prefix(goldens).ok()?);
    let files = ["yaml", "yml", "json"].map(|extension| scenario.with_added_extension(extension));
    files.iter().find(|file| file.exists()).map(|file| identity(file))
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
    let entries: Vec<_> =
        chainproof_source::yaml_files(given)?.par_iter().map(entry).collect::<Vec<_>>().into_iter().flatten().collect();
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
        let mut walk = walkdir::WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        while let Some(Ok(found)) = walk.next() {
            let (name, is_folder) = (found.file_name().to_string_lossy().to_lowercase(), found.file_type().is_dir());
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
            if is_of_note && !named.contains(&path) {
                let resolved: &HashSet<_> =
                    resolved.get_or_insert_with(|| named.iter().map(|path| identity(path)).collect());
                unused.extend((!identity(&path).ancestors().any(|above| resolved.contains(above))).then_some(path));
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
        if paths.len() > 1 {
            let mut seen = HashSet::new();
            entries.retain(|entry| seen.insert(identity(&entry.path)));
        }
        let mut owners = HashMap::new();
        for entry in &entries {
            if let Some(other) = entry.golden.as_ref().and_then(|stem| owners.insert(stem, &entry.path)) {
                let (first, second) = (other.display(), entry.path.display());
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
            let respelt = || {
                stems().find(|(other, _)| other.file_name() == stem.file_name() && identity(other) == identity(&stem))
            };
            let owner = owners.get(&stem).copied().or_else(|| respelt().map(|(_, entry)| entry));
            let is_owned = owner.is_some_and(|entry| {
                entry
                    .scenario
                    .as_ref()
                    .map_or(true, |scenario| scenario.dialects.iter().any(|named| named.name == dialect))
            });
            !is_owned && golden::holds_a_trace(path) && folder.answers_for(path, &stem, owner)
        };
        let mut orphans = Vec::new();
        for folder in &self.folders {
            let files = walkdir::WalkDir::new(&folder.goldens).into_iter().flatten().map(walkdir::DirEntry::into_path);
            orphans.extend(files.filter(|path| is_orphan(folder, path)));
        }
        orphans.into_iter().sorted().dedup().collect_vec()
    }
}
