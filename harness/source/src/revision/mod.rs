//! Files as they were at a git revision. They may hold secrets, so they go from git to memory and never to disk.

mod git;
mod tree;

use std::collections::{BTreeMap, btree_map};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use git::place_in_repository;
use tree::{Entry, Tree};

use crate::error::Result;
use crate::files::{self, is_hidden, is_yaml};
use crate::location::SourceFile;

/// The repository's index and work tree are not touched.
pub struct Revision {
    name: String,
    /// By the top of their work trees.
    trees: BTreeMap<PathBuf, Tree>,
    /// The submodules below the paths that were read. A revision does not hold their files.
    pub submodules: Vec<String>,
}

/// What a path of the work tree held at the revision.
pub struct Contents {
    /// In name order, and named as in the work tree.
    pub files: Vec<Arc<SourceFile>>,
    pub is_folder: bool,
}

impl Revision {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), trees: BTreeMap::new(), submodules: Vec::new() }
    }

    /// The file at a path, or the YAML and JSON files below it. `None` if the revision has none.
    pub fn read(&mut self, path: &Path) -> Result<Option<Contents>> {
        let (top, within) = place_in_repository(path)?;
        let tree = match self.trees.entry(top.clone()) {
            btree_map::Entry::Occupied(known) => known.into_mut(),
            btree_map::Entry::Vacant(place) => place.insert(Tree::list(top, &self.name)?),
        };
        let mut walk = Walk { tree, above: Vec::new(), files: Vec::new(), submodules: &mut self.submodules };
        walk.visit(&within, path)?;
        let is_folder = walk.files.first().is_some_and(|file| Path::new(&file.name) != path);
        Ok((!walk.files.is_empty()).then_some(Contents { files: walk.files, is_folder }))
    }
}

/// Finds in a tree what [`files::yaml_files`] would find in a checkout of it.
struct Walk<'a> {
    tree: &'a mut Tree,
    /// The folders that are being read. A link back to one leads to nothing new.
    above: Vec<PathBuf>,
    files: Vec<Arc<SourceFile>>,
    submodules: &'a mut Vec<String>,
}

impl Walk<'_> {
    /// `shown` is the user's name for `path`.
    fn visit(&mut self, path: &Path, shown: &Path) -> Result<()> {
        let Some(path) = self.tree.resolve(path)? else { return Ok(()) };
        let is_wanted = self.above.is_empty() || is_yaml(shown);
        match self.tree.entries.get(&path).cloned() {
            Some(Entry::File(id)) if is_wanted => self.files.push(self.tree.file(&path, &id, shown)?),
            Some(Entry::Submodule) => self.submodules.push(path.display().to_string()),
            Some(Entry::Folder(names)) if !self.above.contains(&path) => {
                self.above.push(path.clone());
                for name in names.iter().filter(|name| !is_hidden(name.as_os_str())) {
                    self.visit(&path.join(name), &shown.join(name))?;
                }
                self.above.pop();
            }
            // What is outside the repository has no revisions.
            None if path.is_absolute() && (path.is_dir() || (is_wanted && path.exists())) => {
                for file in files::yaml_files(&path)? {
                    let name: PathBuf = shown.iter().chain(file.strip_prefix(&path).unwrap_or(&file)).collect();
                    self.files.push(SourceFile::new(name.display().to_string(), files::read(&file)?.text.as_str()));
                }
            }
            _ => {}
        }
        Ok(())
    }
}
