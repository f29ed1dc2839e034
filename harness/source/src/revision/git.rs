//! Running the git command.

use std::ffi::OsStr;
use std::io::{self, BufReader, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::error::{Error, Result};

/// A git command that answers one question after another. It ends when its input closes, however this process ends.
pub(super) struct Dialogue {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Dialogue {
    pub fn start(command: &mut Command) -> Result<Self> {
        // With `GIT_FLUSH=0` in the environment, git would hold its answers back.
        let spawned = command.env("GIT_FLUSH", "1").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.map_err(|error| Error::file("git", error))?;
        let replies = BufReader::new(child.stdout.take().expect("its output is piped"));
        Ok(Self { child, replies })
    }

    pub fn ask(&mut self, question: &[u8]) -> io::Result<&mut BufReader<ChildStdout>> {
        self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(question)?;
        Ok(&mut self.replies)
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.child.wait();
    }
}

/// The top of the work tree, and the path from there. The path need not exist any more.
pub(super) fn place_in_repository(path: &Path) -> Result<(PathBuf, PathBuf)> {
    let absolute = std::path::absolute(path).map_err(|error| Error::file(path, error))?;
    let folder = absolute.ancestors().find(|ancestor| ancestor.is_dir()).unwrap_or(&absolute);
    let answer = output(git(folder).args(["rev-parse", "--show-toplevel", "--show-prefix"])).map_err(|error| {
        Error::usage(format!("{} is not in a git work tree that can be read: {error}", path.display()))
    })?;
    let mut lines = answer.split(|byte| *byte == b'\n').map(|line| Path::new(OsStr::from_bytes(line)));
    let top = lines.next().unwrap_or(folder);
    let prefix = lines.next().unwrap_or(Path::new(""));
    Ok((top.into(), prefix.iter().chain(absolute.strip_prefix(folder).unwrap_or(path)).collect()))
}

pub(super) fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).stdin(Stdio::null());
    // Git sets these for a hook, where they would hide the repository that the path is in.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command
}

pub(super) fn output(command: &mut Command) -> Result<Vec<u8>> {
    let done = command.output().map_err(|error| Error::file("git", error))?;
    if !done.status.success() {
        return Err(Error::usage(format!("git: {}", String::from_utf8_lossy(&done.stderr).trim_end())));
    }
    Ok(done.stdout)
}
