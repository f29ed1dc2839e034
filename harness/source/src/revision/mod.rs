//! Files as they were at a git revision. They may hold secrets, so they go from git to memory, and to disk only
//! for a tool.

mod browse;
mod git;
mod globs;
mod place;
mod repository;
mod tree;
mod walk;
mod work_tree;

use std::collections::{BTreeMap, BTreeSet, btree_map};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use browse::Places;
use place::Place;
use tree::{Entry, Tree};
use walk::Wanted;
pub use work_tree::WorkTree;

use crate::error::Result;
use crate::location::SourceFile;

/// The repository's index and work tree are not touched.
pub struct Revision {
    name: String,
    /// By the top of their work trees.
    trees: BTreeMap<PathBuf, Tree>,
    places: Places,
}

/// What a path holds on one side.
pub struct Contents {
    /// In name order, and named as in the work tree.
    pub files: Vec<Arc<SourceFile>>,
    pub is_folder: bool,
}

impl Contents {
    fn of(path: &Path, files: Vec<Arc<SourceFile>>) -> Option<Self> {
        let is_folder = Path::new(&files.first()?.name) != path;
        Some(Self { files, is_folder })
    }
}

impl Revision {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), trees: BTreeMap::new(), places: Places::default() }
    }

    /// The file at a path, or the YAML and JSON files below it. `None` if the revision has none.
    pub fn read(&mut self, path: &Path) -> Result<Option<Contents>> {
        let Place { top, within } = Place::of(path)?;
        Ok(Contents::of(path, walk::read(self.tree(top)?, &within, path, Wanted::All)?))
    }

    /// The submodules below the paths that were read, if they are neither changed nor checked out.
    pub fn absent_submodules(&self) -> impl Iterator<Item = &PathBuf> {
        self.trees.values().flat_map(|tree| &tree.absent)
    }

    /// Empty for a folder that is in no repository which has the revision.
    fn names_in(&mut self, folder: &Path) -> Result<BTreeSet<PathBuf>> {
        let Ok(Place { top, within }) = Place::of(&Path::new(".").join(folder)) else { return Ok(BTreeSet::new()) };
        let Ok(tree) = self.tree(top) else { return Ok(BTreeSet::new()) };
        Ok(match tree.resolve(&within)?.and_then(|folder| tree.entries.get(&folder)) {
            Some(Entry::Folder(names)) => names.clone(),
            _ => BTreeSet::new(),
        })
    }

    fn tree(&mut self, top: PathBuf) -> Result<&mut Tree> {
        Ok(match self.trees.entry(top) {
            btree_map::Entry::Occupied(known) => known.into_mut(),
            btree_map::Entry::Vacant(place) => {
                let tree = Tree::at(place.key(), &self.name)?;
                place.insert(tree)
            }
        })
    }
}
