//! The files of one side.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chainproof_source::error::{Error, Result};
use chainproof_source::{Revision, SourceFile, WorkTree, decode, files_below, is_encrypted, read_bytes};
use itertools::Itertools;

use crate::paths::{shown, top_of};

/// Files with their contents, by path.
pub type Bundle = BTreeMap<PathBuf, Vec<u8>>;

pub enum Side {
    Disk,
    /// The same as git sees it.
    WorkTree(Mutex<WorkTree>),
    Revision(Mutex<Revision>),
}

pub struct Files {
    /// The repositories that the input is in. What a file refers to must be in one of them.
    tops: Vec<PathBuf>,
    side: Side,
}

impl Files {
    pub fn new(paths: &[PathBuf], side: Side) -> Self {
        Self { tops: paths.iter().map(|path| top_of(path)).unique().collect(), side }
    }

    pub fn top_of(&self, path: &Path) -> Option<&Path> {
        self.tops.iter().find(|top| path.starts_with(top)).map(PathBuf::as_path)
    }

    /// The file itself, or those below a folder in name order, without hidden ones.
    pub fn below(&self, path: &Path) -> Result<Vec<PathBuf>> {
        match (&self.side, self.top_of(path)) {
            (Side::Revision(revision), Some(top)) => locked(revision).files_below(top, path),
            (Side::WorkTree(work_tree), Some(top)) => locked(work_tree).files_below(top, path),
            _ if path.exists() => files_below(path),
            _ => Ok(Vec::new()),
        }
    }

    /// `None` if no file is there.
    pub fn bytes(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        match (&self.side, self.top_of(path)) {
            (Side::Revision(revision), Some(top)) => locked(revision).bytes(top, path),
            (Side::WorkTree(work_tree), Some(top)) => locked(work_tree).bytes(top, path),
            _ if path.is_file() => read_bytes(path).map(Some),
            _ => Ok(None),
        }
    }

    /// The same for a file that a tool is to get. A stranger's path or link must not bring the user's files to it.
    pub fn bytes_for_tool(&self, path: &Path) -> Result<Option<Vec<u8>>> {
        if self.leads_outside(path) {
            return Err(Error::usage(format!("{} leads out of the repository, so no tool may read it", shown(path))));
        }
        self.bytes(path)
    }

    pub fn leads_outside(&self, path: &Path) -> bool {
        let Some(top) = self.top_of(path) else { return true };
        // A revision follows no link out of itself.
        let real = path.canonicalize().ok().filter(|_| !matches!(self.side, Side::Revision(_)));
        real.is_some_and(|real| !top.canonicalize().is_ok_and(|top| real.starts_with(top)))
    }
}

/// Empties the files that git-crypt has encrypted, at which a tool would stop, and gives their names.
pub fn empty_encrypted(bundle: &mut Bundle) -> Vec<String> {
    let mut names = Vec::new();
    for (path, bytes) in bundle.iter_mut().filter(|(_, bytes)| is_encrypted(bytes)) {
        bytes.clear();
        names.push(shown(path));
    }
    names
}

pub fn text_of(path: &Path, mut bytes: &[u8]) -> Result<Arc<SourceFile>> {
    decode(shown(path), &mut bytes)
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
