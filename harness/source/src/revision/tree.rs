//! The entries of a repository and of its submodules, at one revision.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::repository::{Listed, Repository};
use crate::error::{Error, Result};

/// How many links one path may lead through, as on Linux.
const MOST_LINKS: usize = 40;

#[derive(Clone)]
pub(super) enum Entry {
    File(Object),
    Link(Object),
    /// It turns into a folder when a path first leads to it.
    Submodule(Object),
    /// With the names of its entries.
    Folder(BTreeSet<PathBuf>),
}

#[derive(Clone)]
pub(super) struct Object {
    /// An index into the tree's repositories.
    repository: usize,
    /// From the top of that repository.
    path: PathBuf,
    id: String,
    /// Whether a sparse checkout leaves it out.
    pub is_skipped: bool,
}

pub(super) struct Tree {
    top: PathBuf,
    /// By their paths from the top.
    pub entries: BTreeMap<PathBuf, Entry>,
    repositories: Vec<Repository>,
    /// The submodules that were met, and that are neither changed nor checked out.
    pub absent: Vec<PathBuf>,
}

impl Tree {
    pub fn at(top: &Path, revision: &str) -> Result<Self> {
        let repository = Repository::open(top.to_owned())?;
        let listed = repository.list(revision)?.ok_or_else(|| {
            let top = top.display();
            Error::usage(format!(
                "the repository in {top} has no revision `{revision}`. A shallow clone must fetch it first"
            ))
        })?;
        Ok(Self::of(top, repository, listed))
    }

    /// The index, if a sparse checkout leaves some of it out of the work tree.
    pub fn of_sparse_index(top: &Path) -> Result<Option<Self>> {
        let repository = Repository::open(top.to_owned())?;
        let listed = repository.list_index()?;
        Ok(listed.iter().any(|one| one.is_skipped).then(|| Self::of(top, repository, listed)))
    }

    fn of(top: &Path, repository: Repository, listed: Vec<Listed>) -> Self {
        let mut tree = Self { top: top.into(), entries: BTreeMap::new(), repositories: Vec::new(), absent: Vec::new() };
        tree.mount(Path::new(""), repository, listed);
        tree
    }

    fn mount(&mut self, at: &Path, repository: Repository, listed: Vec<Listed>) {
        self.entries.insert(at.to_owned(), Entry::Folder(BTreeSet::new()));
        for Listed { path, mode, id, is_skipped } in listed {
            if !path.components().all(|part| matches!(part, Component::Normal(_))) {
                continue;
            }
            let mut whole = at.to_owned();
            for name in &path {
                let parent = self.entries.entry(whole.clone()).or_insert_with(|| Entry::Folder(BTreeSet::new()));
                if let Entry::Folder(names) = parent {
                    names.insert(name.into());
                }
                whole.push(name);
            }
            let object = Object { repository: self.repositories.len(), path, id, is_skipped };
            let entry = match mode.as_str() {
                "120000" => Entry::Link(object),
                "160000" => Entry::Submodule(object),
                _ => Entry::File(object),
            };
            self.entries.insert(whole, entry);
        }
        self.repositories.push(repository);
    }

    fn mount_submodule(&mut self, at: &Path, commit: &Object) -> Result<()> {
        let parent = &self.repositories[commit.repository];
        let checkout = self.top.join(at);
        let is_checked_out = checkout.join(".git").exists();
        let is_unchanged = |listed: &Listed| listed.path == commit.path && listed.id == commit.id;
        let staged = if is_checked_out { Vec::new() } else { parent.list_index()? };
        if staged.iter().any(is_unchanged) {
            self.entries.insert(at.to_owned(), Entry::Folder(BTreeSet::new()));
            self.absent.push(at.to_owned());
            return Ok(());
        }
        let name = at.display();
        if staged.iter().any(|listed| listed.path == commit.path && listed.mode == "160000") {
            return Err(Error::usage(format!(
                "the submodule {name} changes, and is not checked out. Run `git submodule update --init`"
            )));
        }
        let folder = if is_checked_out { checkout } else { parent.store_of(&commit.path)? };
        let lacks = || Error::usage(format!("the submodule {name} lacks its commit {}. Fetch it first", commit.id));
        let repository = Repository::open(folder).map_err(|_| lacks())?;
        let listed = repository.list(&commit.id)?.ok_or_else(lacks)?;
        self.mount(at, repository, listed);
        Ok(())
    }

    /// The path without links. One that leaves the repository comes back absolute. `None` if links go in a circle.
    pub fn resolve(&mut self, path: &Path) -> Result<Option<PathBuf>> {
        let mut links_left = MOST_LINKS;
        self.follow_links(path, &mut links_left)
    }

    fn follow_links(&mut self, path: &Path, links_left: &mut usize) -> Result<Option<PathBuf>> {
        let mut resolved = PathBuf::new();
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if resolved.as_os_str().is_empty() => resolved = self.top.join(part),
                Component::ParentDir if resolved.is_relative() => {
                    resolved.pop();
                }
                _ => resolved.push(part),
            }
            // A link may come back into the repository from outside.
            if resolved.is_absolute() && resolved.canonicalize().is_ok_and(|real| real == self.top) {
                resolved.clear();
            }
            match self.entries.get(&resolved) {
                Some(Entry::Submodule(commit)) => self.mount_submodule(&resolved, &commit.clone())?,
                Some(Entry::Link(link)) => {
                    let Some(left) = links_left.checked_sub(1) else { return Ok(None) };
                    *links_left = left;
                    let target = self.repositories[link.repository].object(&link.id);
                    let target = target.map_err(|error| Error::file(&resolved, error))?;
                    let target = resolved.with_file_name(OsStr::from_bytes(&target));
                    let Some(target) = self.follow_links(&target, links_left)? else { return Ok(None) };
                    resolved = target;
                }
                _ => {}
            }
        }
        Ok(Some(resolved))
    }

    pub fn content(&mut self, file: &Object) -> Result<Vec<u8>> {
        self.repositories[file.repository].file(&file.path, &file.id)
    }
}
