//! Envoy as a child process.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use chainproof_confine::{MemoryCap, Unavailable, restrict_files};
use rustix::process::{Pid, Signal};
use tokio::process::{Child, Command};

use super::confinement::{self, SEAL_VARIABLE};
use super::connector::SocketFolder;
use super::log::Log;
use super::{Breakdown, Confinement, RunDir};

/// What a binary of the user's, or a script around one, needs to start. Users' Lua can read Envoy's environment.
const INHERITED: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

/// What the native tracer or a Golang filter may link, and Envoy does not.
pub(super) const LIBRARIES_OF_MODULES: &str = "libgcc_s.so.1 libresolv.so.2 libpthread.so.0 libdl.so.2";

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

/// Makes sure that a binary of the user's is Envoy, and gives its absolute path.
pub(super) async fn check(path: &Path, deadline: Duration) -> Result<PathBuf, Breakdown> {
    let refuse = |cause: String| Breakdown::NotEnvoy { path: path.display().to_string(), cause };
    let found = which::which(path).unwrap_or_else(|_| path.to_owned());
    let output = tokio::time::timeout(deadline, child_command(&found).arg("--version").output()).await;
    let output =
        output.map_err(|_| refuse("`--version` did not finish".into()))?.map_err(|error| refuse(error.to_string()))?;
    let banner = String::from_utf8_lossy(&output.stdout);
    if output.status.success() && banner.contains("version: ") && banner.contains('/') {
        return std::path::absolute(found).map_err(|error| refuse(error.to_string()));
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

/// With no more of the environment than a program needs to start.
pub(super) fn bare_command(binary: &Path) -> Command {
    let mut command = child_command(binary);
    command.env_clear().envs(INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}

async fn confine(
    command: &mut Command,
    binary: &Path,
    run_dir: &RunDir,
    folder: &SocketFolder,
) -> Result<(), Unavailable> {
    // There is no telling which files and programs a script needs.
    let mut start = [0; 2];
    if File::open(binary).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!" {
        return Err(Unavailable::Script);
    }
    let mut program = libraries(binary).await;
    program.push(binary.to_owned());
    restrict_files(command.as_std_mut(), &confinement::file_access(program, run_dir, folder.path()))?;
    command.env(SEAL_VARIABLE, "1");
    Ok(())
}

/// The loader and the libraries of a binary, as its loader lists them. A static binary prints its version, and has
/// none.
pub(super) async fn libraries(binary: &Path) -> Vec<PathBuf> {
    let mut command = bare_command(binary);
    command.arg("--version").env("LD_TRACE_LOADED_OBJECTS", "1").env("LD_PRELOAD", LIBRARIES_OF_MODULES);
    let listing = command.output().await.map(|output| output.stdout).unwrap_or_default();
    chainproof_confine::loaded_files(&listing)
}

pub(super) struct Process {
    child: Child,
    pub folder: Arc<SocketFolder>,
    pub confinement: Confinement,
    _guard: Option<Box<Child>>,
}

impl Process {
    /// `confinement` is what the bootstrap was prepared for. The field of that name says what the process really got.
    pub async fn start(
        binary: &Path,
        bootstrap: &str,
        arguments: &[String],
        environment: Vec<(&str, String)>,
        mut confinement: Confinement,
        run_dir: &RunDir,
    ) -> Result<(Self, Log), Breakdown> {
        let folder = SocketFolder::create(run_dir).map_err(Breakdown::system("make a folder for Envoy"))?;
        let config = folder.path().join("bootstrap.json");
        std::fs::write(&config, bootstrap).map_err(Breakdown::system(format!("write {}", config.display())))?;

        let mut command = bare_command(binary);
        command.args(arguments).arg("--config-path").arg(config).envs(environment).current_dir(folder.path());
        command.stdout(Stdio::null()).stderr(Stdio::piped());
        if confinement == Confinement::Confined
            && let Err(cause) = confine(&mut command, binary, run_dir, &folder).await
        {
            confinement = Confinement::Unavailable(cause);
        }
        let mut child = command.spawn().map_err(Breakdown::system(format!("start {}", binary.display())))?;
        let log = Log::follow(child.stderr.take().map(tokio::io::BufReader::new));
        Ok((Self { _guard: guard(&child).map(Box::new), child, folder: Arc::new(folder), confinement }, log))
    }

    /// `None` if it is not confined, or has ended.
    pub fn cap_memory(&self) -> Result<Option<MemoryCap>, Breakdown> {
        let (Confinement::Confined, Some(id)) = (&self.confinement, self.id()) else { return Ok(None) };
        MemoryCap::watch(id, confinement::MEMORY_BYTES).map(Some).map_err(Breakdown::system("cap Envoy's memory"))
    }

    fn id(&self) -> Option<Pid> {
        Pid::from_raw(self.child.id()?.try_into().ok()?)
    }

    pub async fn stop(mut self) {
        self.kill();
        drop(self.child.wait().await);
    }

    /// The group is this child's own, and holds the real Envoy when `--envoy` names a wrapper script.
    fn kill(&self) {
        if let Some(group) = self.id() {
            let _ = rustix::process::kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
