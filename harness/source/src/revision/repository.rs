//! The objects of one repository.

use std::ffi::OsStr;
use std::io::{self, BufRead, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::git::{Dialogue, git, output};
use crate::error::{Error, Result};
use crate::limits;

pub(super) struct Repository {
    /// The top of its work tree, or git's own folder for a submodule that has none.
    folder: PathBuf,
    objects: Dialogue,
    attributes: Dialogue,
}

/// One line of a listing.
pub(super) struct Listed {
    pub path: PathBuf,
    pub mode: String,
    pub id: String,
    /// Whether a sparse checkout leaves it out.
    pub is_skipped: bool,
}

impl Repository {
    pub fn open(folder: PathBuf) -> Result<Self> {
        Ok(Self {
            objects: Dialogue::start(git_in(&folder).args(["cat-file", "--batch"]))?,
            attributes: Dialogue::start(git_in(&folder).args(["check-attr", "-z", "--stdin", "filter"]))?,
            folder,
        })
    }

    /// `None` if there is no such revision.
    pub fn list(&self, revision: &str) -> Result<Option<Vec<Listed>>> {
        let Some(tree) = self.id_of(&format!("{revision}^{{tree}}")) else {
            return Ok(self.is_before_first_commit(revision).then(Vec::new));
        };
        let listing = output(git_in(&self.folder).args(["ls-tree", "-r", "-z", &tree]))?;
        Ok(Some(parse(&listing, |path, facts| {
            let [mode, _, id] = facts else { return None };
            Some(Listed { path, mode: (*mode).into(), id: (*id).into(), is_skipped: false })
        })))
    }

    pub fn list_index(&self) -> Result<Vec<Listed>> {
        let listing = output(git_in(&self.folder).args(["ls-files", "-z", "-t", "--stage"]))?;
        Ok(parse(&listing, |path, facts| {
            let [tag, mode, id, _] = facts else { return None };
            Some(Listed { path, mode: (*mode).into(), id: (*id).into(), is_skipped: *tag == "S" })
        }))
    }

    /// Where git keeps a submodule, whether or not it is checked out.
    pub fn store_of(&self, submodule: &Path) -> Result<PathBuf> {
        let modules = output(git_in(&self.folder).args(["rev-parse", "--git-path", "modules"]))?;
        Ok(self.folder.join(OsStr::from_bytes(modules.trim_ascii_end())).join(submodule))
    }

    fn id_of(&self, name: &str) -> Option<String> {
        let id = output(git_in(&self.folder).args(["rev-parse", "--verify", "--quiet", "--end-of-options", name]));
        Some(String::from_utf8_lossy(id.ok()?.trim_ascii()).into_owned())
    }

    /// For a revision that does not exist: whether it is `HEAD` with no commit yet, or the parent of a first commit.
    fn is_before_first_commit(&self, revision: &str) -> bool {
        let child = ["^", "~", "^1", "~1"].iter().find_map(|suffix| revision.strip_suffix(suffix));
        let Some(child) = child else { return revision == "HEAD" };
        // The commit itself names its parents even where a shallow clone lacks them.
        let commit = self.id_of(&format!("{child}^{{commit}}"));
        let commit = commit.and_then(|id| output(git_in(&self.folder).args(["cat-file", "commit", &id])).ok());
        commit.is_some_and(|text| {
            text.split(|byte| *byte == b'\n').nth(1).is_some_and(|line| !line.starts_with(b"parent "))
        })
    }

    /// At most one byte more than a file may have.
    pub fn object(&mut self, id: &str) -> io::Result<Vec<u8>> {
        let replies = self.objects.ask(format!("{id}\n").as_bytes())?;
        let mut heading = String::new();
        replies.read_line(&mut heading)?;
        let size = heading.trim_end().rsplit(' ').next().and_then(|size| size.parse::<u64>().ok());
        let size = size.ok_or_else(|| io::Error::other(format!("git cannot read the object {id}")))?;
        let mut content = Vec::new();
        replies.take(size.min(limits::FILE_BYTES + 1)).read_to_end(&mut content)?;
        // The rest, and the line break that ends every object.
        io::copy(&mut replies.take(size + 1 - content.len() as u64), &mut io::sink())?;
        Ok(content)
    }

    /// Whether a checkout would pass the file through a program, as for git-crypt and LFS.
    fn is_filtered(&mut self, path: &Path) -> io::Result<bool> {
        let replies = self.attributes.ask(&[path.as_os_str().as_bytes(), b"\0"].concat())?;
        // The path, the attribute and its value.
        let fields = replies.split(0).take(3).collect::<io::Result<Vec<_>>>()?;
        Ok(fields.get(2).is_some_and(|value| value != b"unspecified"))
    }

    /// As a checkout would write it.
    pub fn file(&mut self, path: &Path, id: &str) -> Result<Vec<u8>> {
        if self.is_filtered(path).map_err(|error| Error::file(path, error))? {
            output(git_in(&self.folder).args(["cat-file", "--filters", "--path"]).arg(path).arg(id))
        } else {
            self.object(id).map_err(|error| Error::file(path, error))
        }
    }
}

fn git_in(folder: &Path) -> Command {
    let mut command = git(folder);
    if !folder.join(".git").exists() && folder.join("objects").is_dir() {
        // Its config still names the work tree that is gone.
        command.args(["--git-dir=.", "--work-tree=."]);
    }
    command
}

/// Each line has some facts, a tab and a path.
fn parse(listing: &[u8], read: impl Fn(PathBuf, &[&str]) -> Option<Listed>) -> Vec<Listed> {
    let line = |line: &[u8]| {
        let tab = line.iter().position(|byte| *byte == b'\t')?;
        let facts: Vec<_> = std::str::from_utf8(&line[..tab]).ok()?.split(' ').collect();
        read(OsStr::from_bytes(&line[tab + 1..]).into(), &facts)
    };
    listing.split(|byte| *byte == 0).filter_map(line).collect()
}
