//! Any file of a revision or of the work tree, for the tools that read more than YAML.
//!
//! Each `path` here is below `top`, a folder of the work tree. Git is asked about `top` once, and never about `path`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::place::Place;
use super::tree::{Entry, Tree};
use super::walk::Wanted;
use super::{Revision, WorkTree};
use crate::error::Result;
use crate::files::{self, is_hidden};

#[derive(Default)]
pub(super) struct Places(BTreeMap<PathBuf, Place>);

impl Places {
    fn of(&mut self, top: &Path, path: &Path) -> Result<Place> {
        if !self.0.contains_key(top) {
            self.0.insert(top.to_owned(), Place::of(top)?);
        }
        let known = &self.0[top];
        Ok(Place { top: known.top.clone(), within: known.within.join(path.strip_prefix(top).unwrap_or(path)) })
    }
}

impl Revision {
    /// The file itself, or those below a folder in name order, without hidden ones.
    pub fn files_below(&mut self, top: &Path, path: &Path) -> Result<Vec<PathBuf>> {
        let Place { top, within } = self.places.of(top, path)?;
        list(self.tree(top)?, &within, path, Wanted::All, &mut Vec::new())
    }

    /// `None` if there is no file.
    pub fn bytes(&mut self, top: &Path, path: &Path) -> Result<Option<Vec<u8>>> {
        let Place { top, within } = self.places.of(top, path)?;
        content(self.tree(top)?, &within, Wanted::All)
    }
}

impl WorkTree {
    /// As [`Revision::files_below`].
    pub fn files_below(&mut self, top: &Path, path: &Path) -> Result<Vec<PathBuf>> {
        let Place { top, within } = self.places.of(top, path)?;
        let mut found = Vec::new();
        if path.exists() {
            found = self.without_ignored(files::files_below(path)?, path, &top)?;
        }
        if let Some(index) = self.sparse_index(top)? {
            found.extend(list(index, &within, path, Wanted::Skipped, &mut Vec::new())?);
            found.sort();
            found.dedup();
        }
        Ok(found)
    }

    pub fn bytes(&mut self, top: &Path, path: &Path) -> Result<Option<Vec<u8>>> {
        if path.is_file() {
            return files::read_bytes(path).map(Some);
        }
        let Place { top, within } = self.places.of(top, path)?;
        self.sparse_index(top)?.map_or(Ok(None), |index| content(index, &within, Wanted::Skipped))
    }
}

fn content(tree: &mut Tree, path: &Path, wanted: Wanted) -> Result<Option<Vec<u8>>> {
    match tree.resolve(path)?.and_then(|path| tree.entries.get(&path).cloned()) {
        Some(Entry::File(file)) if wanted == Wanted::All || file.is_skipped => tree.content(&file).map(Some),
        _ => Ok(None),
    }
}

/// `above` holds the folders that are being listed. A link back to one leads to nothing new.
fn list(tree: &mut Tree, path: &Path, shown: &Path, wanted: Wanted, above: &mut Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let Some(path) = tree.resolve(path)? else { return Ok(found) };
    match tree.entries.get(&path).cloned() {
        Some(Entry::File(file)) if wanted == Wanted::All || file.is_skipped => found.push(shown.to_owned()),
        Some(Entry::Folder(names)) if !above.contains(&path) => {
            above.push(path.clone());
            for name in names.iter().filter(|name| !is_hidden(name.as_os_str())) {
                found.extend(list(tree, &path.join(name), &shown.join(name), wanted, above)?);
            }
            above.pop();
        }
        _ => {}
    }
    Ok(found)
}
