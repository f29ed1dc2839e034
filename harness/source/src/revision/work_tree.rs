//! The work tree as git sees it: without the files that it ignores, and with those that a sparse checkout leaves out.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Contents;
use super::browse::Places;
use super::git::{git, output};
use super::place::Place;
use super::tree::Tree;
use super::walk::{self, Wanted};
use crate::error::Result;
use crate::files;

/// Both maps go by the top of a work tree.
#[derive(Default)]
pub struct WorkTree {
    ignored: BTreeMap<PathBuf, HashSet<PathBuf>>,
    sparse_indexes: BTreeMap<PathBuf, Option<Tree>>,
    pub(super) places: Places,
}

impl WorkTree {
    /// The file at a path, or the YAML and JSON files below it. `None` if there are none.
    pub fn read(&mut self, path: &Path) -> Result<Option<Contents>> {
        let Place { top, within } = Place::of(path)?;
        let mut files = Vec::new();
        if path.exists() {
            for file in self.without_ignored(files::yaml_files(path)?, path, &top)? {
                files.push(files::read(&file)?);
            }
        }
        if let Some(index) = self.sparse_index(top)? {
            files.extend(walk::read(index, &within, path, Wanted::Skipped)?);
            files.sort_by(|one, other| Path::new(&one.name).cmp(Path::new(&other.name)));
        }
        Ok(Contents::of(path, files))
    }

    /// Of the files below `path`. Whoever names an ignored path means it.
    pub(super) fn without_ignored(&mut self, files: Vec<PathBuf>, path: &Path, top: &Path) -> Result<Vec<PathBuf>> {
        let takes_all = self.is_ignored(path, top)?;
        let mut kept = Vec::new();
        for file in files {
            if takes_all || !self.is_ignored(&file, top)? {
                kept.push(file);
            }
        }
        Ok(kept)
    }

    pub(super) fn sparse_index(&mut self, top: PathBuf) -> Result<Option<&mut Tree>> {
        if !self.sparse_indexes.contains_key(&top) {
            self.sparse_indexes.insert(top.clone(), Tree::of_sparse_index(&top)?);
        }
        Ok(self.sparse_indexes.get_mut(&top).and_then(Option::as_mut))
    }

    /// By the repository at `top`, or by one inside it that holds the path.
    fn is_ignored(&mut self, path: &Path, top: &Path) -> Result<bool> {
        let Ok(real) = path.canonicalize() else { return Ok(false) };
        let folders = real.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
        for repository in folders.filter(|folder| folder.join(".git").exists()) {
            if !self.ignored.contains_key(repository) {
                self.ignored.insert(repository.to_owned(), ignored_in(repository)?);
            }
            if real.ancestors().any(|step| self.ignored[repository].contains(step)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A folder stands for all that is in it.
fn ignored_in(top: &Path) -> Result<HashSet<PathBuf>> {
    let listing =
        output(git(top).args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]))?;
    let names = listing.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    Ok(names.map(|name| top.join(OsStr::from_bytes(name))).collect())
}
