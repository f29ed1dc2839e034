//! Envoy as a child process.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use tokio::process::{Child, Command};

use super::Breakdown;
use super::log::Log;

/// What a binary of the user's, or a script around one, needs to start. Users' Lua can read Envoy's environment.
const INHERITED: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

/// A command whose process cannot outlive chainproof. Ctrl-C reaches chainproof alone, which then stops it.
///
/// Linux sends the death signal when the spawning *thread* ends, so spawn from one that lasts.
pub(super) fn child_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).kill_on_drop(true).process_group(0);
    #[cfg(target_os = "linux")]
    #[expect(unsafe_code, reason = "the death signal can only be set between fork and exec")]
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe {
        command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?));
    }
    command
}

/// Makes sure that a binary of the user's is Envoy.
pub(super) async fn check(path: &Path, deadline: Duration) -> Result<PathBuf, Breakdown> {
    let refuse = |cause: String| Breakdown::NotEnvoy { path: path.display().to_string(), cause };
    let output = tokio::time::timeout(deadline, child_command(path).arg("--version").output()).await;
    let output =
        output.map_err(|_| refuse("`--version` did not finish".into()))?.map_err(|error| refuse(error.to_string()))?;
    let banner = String::from_utf8_lossy(&output.stdout);
    if output.status.success() && banner.contains("version: ") && banner.contains('/') {
        return Ok(path.to_owned());
    }
    let said = [banner.trim(), String::from_utf8_lossy(&output.stderr).trim()].concat();
    Err(refuse(format!("`--version` printed `{}`", said.lines().next().unwrap_or_default())))
}

/// Kills the child's whole group once chainproof is gone. The death signal misses an Envoy under a wrapper script, and
/// only Linux has it.
fn guard(child: &Child) -> Option<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "read -r _; kill -s KILL 0"]).process_group(child.id()?.try_into().ok()?);
    shell.env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
}

pub(super) struct Process {
    child: Child,
    _guard: Option<Box<Child>>,
}

impl Process {
    pub fn start(
        binary: &Path,
        arguments: &[String],
        environment: Vec<(&str, String)>,
    ) -> Result<(Self, Log), Breakdown> {
        let mut command = child_command(binary);
        let inherited = INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(inherited).envs(environment);
        command.args(arguments).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(Breakdown::system(format!("start {}", binary.display())))?;
        let log = Log::follow(child.stderr.take().map(tokio::io::BufReader::new));
        Ok((Self { _guard: guard(&child).map(Box::new), child }, log))
    }

    pub async fn stop(mut self) {
        self.kill();
        drop(self.child.wait().await);
    }

    /// The group is this child's own, and holds the real Envoy when `--envoy` names a wrapper script.
    fn kill(&self) {
        if let Some(group) = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = rustix::process::kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
