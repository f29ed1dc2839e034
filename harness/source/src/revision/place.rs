//! Which repository a path belongs to.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git::{git, output};
use crate::error::{Error, Result};

pub(super) struct Place {
    /// Of the work tree.
    pub top: PathBuf,
    /// The path from there, with its links not yet followed.
    pub within: PathBuf,
}

impl Place {
    /// The path need not exist any more.
    pub fn of(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path).map_err(|error| Error::file(path, error))?;
        let absolute: PathBuf = absolute.components().collect();
        let current = std::env::current_dir().unwrap_or_default();
        // A revision has its own idea of where a link or a submodule leads, so the work tree's must not be followed.
        let steps = absolute.ancestors().filter(|step| !current.starts_with(step));
        let before_turn = steps.filter(|step| is_turn(step)).last().and_then(Path::parent);
        let folder = before_turn.or_else(|| absolute.ancestors().find(|step| step.is_dir())).unwrap_or(&absolute);
        let mut place = Self::of_folder(folder).map_err(|error| {
            Error::usage(format!("{} is not in a git work tree that can be read: {error}", path.display()))
        })?;
        place.within.extend(absolute.strip_prefix(folder).unwrap_or(path));
        Ok(place)
    }

    fn of_folder(folder: &Path) -> Result<Self> {
        let answer = output(git(folder).args(["rev-parse", "--show-toplevel", "--show-prefix"]))?;
        let mut lines = answer.split(|byte| *byte == b'\n').map(|line| Path::new(OsStr::from_bytes(line)));
        let top = lines.next().unwrap_or(folder).to_owned();
        Ok(Self { top, within: lines.next().unwrap_or(Path::new("")).iter().collect() })
    }
}

/// Whether it is a link or a submodule of the repository around it.
fn is_turn(step: &Path) -> bool {
    let (Some(parent), Some(name)) = (step.parent(), step.file_name()) else { return false };
    if !step.is_symlink() && !step.join(".git").exists() {
        return false;
    }
    let Ok(around) = Place::of_folder(parent) else { return false };
    let is_tracked =
        || output(git(parent).args(["--literal-pathspecs", "ls-files", "--error-unmatch", "--"]).arg(name));
    let stays_inside = step.is_symlink() && step.canonicalize().is_ok_and(|target| target.starts_with(&around.top));
    stays_inside || is_tracked().is_ok()
}
