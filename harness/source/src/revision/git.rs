//! Running the git command.

use std::io::{self, BufReader, Write};
use std::path::Path;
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
