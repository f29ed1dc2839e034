//! Files as they were at a git revision.

use std::collections::HashMap;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::{Error, Result};

const LINK: &str = "120000";
const SUBMODULE: &str = "160000";

/// Copies of files in a temporary folder. The repository's index and work tree are not touched.
pub struct Revision {
    name: String,
    folder: tempfile::TempDir,
    /// By the top of a work tree, the folder for its copy.
    trees: HashMap<PathBuf, PathBuf>,
    /// Those below the paths. A revision does not hold their files.
    pub submodules: Vec<String>,
}

impl Revision {
    pub fn new(name: &str) -> Result<Self> {
        let folder = tempfile::tempdir().map_err(|error| Error::file(std::env::temp_dir(), error))?;
        Ok(Self { name: name.to_owned(), folder, trees: HashMap::new(), submodules: Vec::new() })
    }

    /// A copy of the YAML and JSON files at or below a path of the work tree. `None` if the revision has none.
    pub fn export(&mut self, path: &Path) -> Result<Option<PathBuf>> {
        let (top, within) = place_in_repository(path)?;
        let copy = self.tree(&top)?;
        let list = |pathspec: &Path| -> Result<Vec<(String, String)>> {
            let listed = output(with_index(&top, &copy).args(["ls-files", "--stage", "-z", "--"]).arg(pathspec))?;
            let entry = |line: &str| Some((line.get(..6)?.to_owned(), line.split_once('\t')?.1.to_owned()));
            Ok(listed.split('\0').filter_map(entry).collect())
        };
        let mut entries = list(&Path::new(".").join(&within))?;
        self.submodules.extend(entries.iter().filter(|(mode, _)| mode == SUBMODULE).map(|(_, name)| name.clone()));
        let is_wanted = |(mode, name): &(String, String)| {
            let extension = Path::new(name).extension().unwrap_or_default();
            let is_yaml = ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known));
            mode != SUBMODULE && (is_yaml || mode == LINK || Path::new(name) == within)
        };
        if !entries.iter().any(is_wanted) {
            return Ok(None);
        }
        // A link can lead anywhere in the repository.
        if entries.iter().any(|(mode, _)| mode == LINK) {
            entries = list(Path::new("."))?;
        }
        let names: String =
            entries.iter().filter(|entry| is_wanted(entry)).map(|(_, name)| format!("{name}\0")).collect();
        let as_file = || {
            let mut file = tempfile::tempfile()?;
            file.write_all(names.as_bytes())?;
            file.rewind().map(|()| file)
        };
        let names = as_file().map_err(|error| Error::file(&copy, error))?;
        let prefix = format!("--prefix={}/", copy.display());
        output(with_index(&top, &copy).args(["checkout-index", "--force", "-z", "--stdin", &prefix]).stdin(names))?;
        Ok(Some(copy.join(within)))
    }

    /// Reads the revision's list of files, once for each repository.
    fn tree(&mut self, top: &Path) -> Result<PathBuf> {
        if let Some(copy) = self.trees.get(top) {
            return Ok(copy.clone());
        }
        let wanted = format!("{}^{{tree}}", self.name);
        let tree =
            output(git(top).args(["rev-parse", "--verify", "--quiet", "--end-of-options", &wanted])).map_err(|_| {
                let (name, top) = (&self.name, top.display());
                Error::usage(format!(
                    "the repository in {top} has no revision `{name}`. A shallow clone must fetch it first"
                ))
            })?;
        let copy = self.folder.path().join(self.trees.len().to_string());
        output(with_index(top, &copy).args(["read-tree", tree.trim_end()]))?;
        self.trees.insert(top.to_owned(), copy.clone());
        Ok(copy)
    }
}

/// The top of the work tree, and the path from there. The path need not exist any more.
fn place_in_repository(path: &Path) -> Result<(PathBuf, PathBuf)> {
    let absolute = std::path::absolute(path).map_err(|error| Error::file(path, error))?;
    let folder = absolute.ancestors().find(|ancestor| ancestor.is_dir()).unwrap_or(&absolute);
    let answer = output(git(folder).args(["rev-parse", "--show-toplevel", "--show-prefix"])).map_err(|error| {
        Error::usage(format!("{} is not in a git work tree that can be read: {error}", path.display()))
    })?;
    let mut lines = answer.lines();
    let (top, prefix) = (lines.next().unwrap_or_default(), Path::new(lines.next().unwrap_or_default()));
    Ok((top.into(), prefix.iter().chain(absolute.strip_prefix(folder).unwrap_or(path)).collect()))
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("--literal-pathspecs").current_dir(folder).stdin(Stdio::null());
    // Git sets these for a hook, where they would hide the repository that the path is in.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command
}

fn with_index(top: &Path, copy: &Path) -> Command {
    let mut command = git(top);
    command.env("GIT_INDEX_FILE", copy.with_extension("index"));
    command
}

fn output(command: &mut Command) -> Result<String> {
    let done = command.output().map_err(|error| Error::file("git", error))?;
    if !done.status.success() {
        return Err(Error::usage(format!("git: {}", String::from_utf8_lossy(&done.stderr).trim_end())));
    }
    Ok(String::from_utf8_lossy(&done.stdout).into_owned())
}
