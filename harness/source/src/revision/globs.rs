//! What a shell's glob would have matched at a revision. The shell expands it in the work tree, where a deleted file
//! is not, so the glob is worked out again from the paths that it gave.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use super::Revision;
use crate::error::Result;
use crate::files::{is_hidden, is_yaml};

/// `folder/*/rest`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Glob {
    folder: PathBuf,
    rest: PathBuf,
}

impl Glob {
    fn with(&self, name: &Path) -> PathBuf {
        self.folder.iter().chain(name).chain(&self.rest).collect()
    }

    /// The work tree's matches of the narrowest glob that a person would write to match `name` and a named path.
    fn matches_beside(&self, name: &Path, named: &HashSet<&Path>) -> Vec<PathBuf> {
        let entries = Path::new(".").join(&self.folder).read_dir().into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|entry| PathBuf::from(entry.file_name())).collect();
        names.retain(|other| {
            !is_hidden(other.as_os_str()) && other.extension() == name.extension() && self.with(other).exists()
        });
        // As in `policy-*.yaml`.
        let is_akin = |other: &PathBuf| first_word(other) == first_word(name);
        if names.iter().any(|other| is_akin(other) && named.contains(&*self.with(other))) {
            names.retain(is_akin);
        }
        names.iter().map(|other| self.with(other)).collect()
    }
}

fn first_word(name: &Path) -> Option<&str> {
    name.file_stem().and_then(OsStr::to_str)?.split(['-', '_', '.']).next()
}

impl Revision {
    /// The paths that are gone from the work tree, and that a glob would match which now gives only named ones.
    pub fn gone_beside(&mut self, paths: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
        let named: HashSet<_> = paths.iter().map(PathBuf::as_path).collect();
        let mut globs: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for path in paths {
            let parts: Vec<_> = path.components().collect();
            for place in (0..parts.len()).filter(|&place| matches!(parts[place], Component::Normal(_))) {
                let glob = Glob { folder: parts[..place].iter().collect(), rest: parts[place + 1..].iter().collect() };
                globs.entry(glob).or_default().push(path.clone());
            }
        }
        let mut gone = BTreeSet::new();
        for (glob, given) in globs {
            let is_last = glob.rest.as_os_str().is_empty();
            // One folder alone is more likely one environment of several than all that is left of a glob.
            let is_enough =
                |matches: &[PathBuf]| matches.len() > 1 || (is_last && matches.iter().any(|one| is_yaml(one)));
            if !is_enough(&given) {
                continue;
            }
            for name in self.names_in(&glob.folder)? {
                let path = glob.with(&name);
                if is_hidden(name.as_os_str()) || path.exists() || named.contains(&*path) {
                    continue;
                }
                let matches = glob.matches_beside(&name, &named);
                let is_input = |contents: super::Contents| contents.is_folder || is_yaml(&path);
                if is_enough(&matches)
                    && matches.iter().all(|one| named.contains(&**one))
                    && self.read(&path)?.is_some_and(is_input)
                {
                    gone.insert(path);
                }
            }
        }
        Ok(gone)
    }
}
