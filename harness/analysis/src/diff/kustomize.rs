//! Edits to what a kustomization lists, where it was named as a file. Kustomize is run only for a folder.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use chainproof_mesh::Mesh;
use chainproof_source::Location;
use chainproof_xds::proto::{items, text};

use super::change::{Cause, Unjudged, Verb, Version};

/// What one side's kustomizations list, and where.
#[derive(Default)]
struct Listings {
    /// The lines that bring each resource of the input, by its name. There may be none.
    resources: BTreeMap<String, Vec<Location>>,
    /// The entries that lead out of the input, as they are written.
    outside: BTreeMap<String, Location>,
}

pub(super) fn edits(old: &Mesh, new: &Mesh) -> Vec<Unjudged> {
    // Files that Kustomize takes over, or gives up, are applied all the same.
    if old.kustomizations.is_empty() || new.kustomizations.is_empty() {
        return Vec::new();
    }
    let old = Listings::of(old);
    let new = Listings::of(new);
    let mut found = Vec::new();
    for (resource, before) in &old.resources {
        let Some(after) = new.resources.get(resource) else { continue };
        if after.len() < before.len() {
            let files: HashSet<_> = after.iter().map(|line| &line.file.text).collect();
            let line = before.iter().find(|line| !files.contains(&line.file.text)).unwrap_or(&before[0]);
            found.push(unjudged(line, Version::Old, &format!("no longer lists {resource}")));
        } else if let ([], [line, ..]) = (&before[..], &after[..]) {
            found.push(unjudged(line, Version::New, &format!("now lists {resource}")));
        }
    }
    for (own, other, version) in [(&old, &new, Version::Old), (&new, &old, Version::New)] {
        for (entry, line) in &own.outside {
            if !other.outside.contains_key(entry) {
                found.push(unjudged(line, version, "lists other resources from outside the input"));
            }
        }
    }
    found
}

fn unjudged(line: &Location, version: Version, what: &str) -> Unjudged {
    let cause = Cause::named("Kustomization".to_owned(), line).edited(Verb::Changed, version);
    Unjudged { cause: Some(cause), reason: format!("it {what}, and Kustomize is not run for a file. Pass its folder") }
}

impl Listings {
    fn of(mesh: &Mesh) -> Self {
        let mut listings = Self::default();
        let resources = || mesh.resources.iter().chain(&mesh.hidden);
        let kustomizations = mesh.kustomizations.iter().map(|document| document.locate(""));
        let starts = resources().map(|meta| meta.locate("")).chain(kustomizations);
        let files: HashSet<_> = starts.map(|line| without_dots(Path::new(&line.file.name))).collect();
        let known: HashSet<_> = files.iter().flat_map(|file| file.ancestors()).collect();
        let mut lines_by_path: HashMap<_, Vec<_>> = HashMap::new();
        for document in &mesh.kustomizations {
            for field in ["resources", "bases", "components"] {
                for (index, entry) in items(&document.value()[field]).iter().map(text).enumerate() {
                    let line = document.locate(&format!("/{field}/{index}"));
                    let path = without_dots(&Path::new(&line.file.name).with_file_name(entry));
                    let is_remote = entry.contains(':') || entry.starts_with("github.com/");
                    if is_remote || (entry.starts_with("..") && !known.contains(path.as_path())) {
                        listings.outside.insert(entry.to_owned(), line);
                    } else {
                        lines_by_path.entry(path).or_default().push(line);
                    }
                }
            }
        }
        for meta in resources() {
            let file = without_dots(Path::new(&meta.locate("").file.name));
            let lines = file.ancestors().filter_map(|path| lines_by_path.get(path)).flatten();
            listings.resources.entry(meta.to_string()).or_default().extend(lines.cloned());
        }
        listings
    }
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => {
                plain.pop();
            }
            other => plain.push(other),
        }
    }
    plain
}
