//! A revision as a real folder, for the tools that read nothing else.

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::Revision;
use super::place::Place;
use super::tree::{Entry, Tree};
use crate::error::{Error, Result};

/// Only its owner can read it, and it is removed when it is dropped.
pub struct Checkout {
    folder: TempDir,
    /// The top of the work tree that it stands for.
    pub work_tree: PathBuf,
}

impl Checkout {
    pub fn top(&self) -> &Path {
        self.folder.path()
    }

    /// Where a path of the work tree is in this copy.
    pub fn place_of(&self, path: &Path) -> Result<PathBuf> {
        Ok(self.top().join(Place::of(path)?.within))
    }
}

impl Revision {
    /// The whole repository that holds `path`, with its submodules.
    pub fn check_out(&mut self, path: &Path) -> Result<Checkout> {
        let work_tree = Place::of(path)?.top;
        let folder =
            tempfile::Builder::new().prefix("chainproof-").permissions(Permissions::from_mode(0o700)).tempdir();
        let folder = folder.map_err(|error| Error::file(std::env::temp_dir(), error))?;
        write(self.tree(work_tree.clone())?, Path::new(""), folder.path())?;
        Ok(Checkout { folder, work_tree })
    }
}

/// Nothing is written over or through what exists, so no link can lead a write out of `top`.
fn write(tree: &mut Tree, path: &Path, top: &Path) -> Result<()> {
    let copy = top.join(path);
    let failed = |error| Error::file(&copy, error);
    let is_link = matches!(tree.entries.get(path), Some(Entry::Link(_)));
    let Some(resolved) = tree.resolve(path)? else { return Ok(()) };
    match tree.entries.get(path).cloned() {
        _ if is_link => symlink(top.join(resolved), &copy).map_err(failed),
        Some(Entry::File(file)) => {
            let content = tree.content(&file)?;
            File::create_new(&copy).and_then(|mut file| file.write_all(&content)).map_err(failed)
        }
        Some(Entry::Folder(names)) => {
            if path.file_name().is_some() {
                fs::create_dir(&copy).map_err(failed)?;
            }
            names.iter().try_for_each(|name| write(tree, &path.join(name), top))
        }
        _ => Ok(()),
    }
}
