//! A Redis of the run's own, as a child process with a private socket. It is started on first use.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use chainproof_confine::{FileAccess, MemoryCap, Unavailable, restrict_files, restrict_server_calls};
use chainproof_text::printable;
use rustix::process::Pid;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::sync::OnceCell;

use crate::confinement::SYSTEM_FILES;
use crate::connector::SocketFolder;
use crate::process::{bare_command, libraries};
use crate::{Breakdown, MEMORY_BYTES, RunDir};

const PROGRAMS: [&str; 2] = ["redis-server", "valkey-server"];
const SOCKET: &str = "redis";
/// It has no port, saves nothing, and needs no more open files than any account may have.
const ARGUMENTS: [&str; 8] = ["--port", "0", "--unixsocket", SOCKET, "--save", "", "--maxclients", "200"];

/// Dropping it ends the process.
pub struct RedisServer {
    process: OnceCell<Result<Process, Breakdown>>,
    folder: SocketFolder,
    /// A plugin can send any command, and some commands write files or dial out.
    is_confined: bool,
}

struct Process {
    _memory_cap: Option<MemoryCap>,
    _child: Child,
}

impl RedisServer {
    pub fn new(run_dir: &RunDir, is_confined: bool) -> Result<Self, Breakdown> {
        let folder = SocketFolder::create(run_dir).map_err(Breakdown::system("make a folder for Redis"))?;
        Ok(Self { process: OnceCell::new(), folder, is_confined })
    }

    pub async fn connect(&self) -> Result<UnixStream, Breakdown> {
        self.process.get_or_init(|| self.start()).await.as_ref().map_err(Clone::clone)?;
        UnixStream::connect(self.folder.short_path().join(SOCKET)).await.map_err(Breakdown::system("connect to Redis"))
    }

    /// Why it did not start, if it was needed.
    pub fn breakdown(&self) -> Option<&Breakdown> {
        self.process.get()?.as_ref().err()
    }

    async fn start(&self) -> Result<Process, Breakdown> {
        let program = PROGRAMS.into_iter().find_map(|name| which::which(name).ok()).ok_or(Breakdown::NoRedis)?;
        let failed = |cause: String| Breakdown::Redis(format!("{} {cause}", program.display()));
        let mut command = bare_command(&program);
        command.args(ARGUMENTS).current_dir(self.folder.path()).stdout(Stdio::piped()).stderr(Stdio::null());
        if self.is_confined {
            let unconfined = |cause| failed(format!("cannot be confined, since {cause}. Pass --user-code unconfined"));
            self.confine(&mut command, &program).await.map_err(unconfined)?;
        }
        let mut child = command.spawn().map_err(|error| failed(format!("did not run: {error}")))?;
        until_ready(&mut child).await.map_err(|last_line| failed(format!("ended with `{}`", printable(&last_line))))?;

        let id = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)).filter(|_| self.is_confined);
        let memory_cap = id.map(|id| MemoryCap::watch(id, MEMORY_BYTES)).transpose();
        Ok(Process { _memory_cap: memory_cap.map_err(Breakdown::system("cap Redis's memory"))?, _child: child })
    }

    async fn confine(&self, command: &mut Command, program: &Path) -> Result<(), Unavailable> {
        let access = FileAccess {
            execute: [libraries(program).await, vec![program.to_owned()]].concat(),
            read: SYSTEM_FILES.map(PathBuf::from).into(),
            listen: vec![self.folder.path().to_owned()],
            ..FileAccess::default()
        };
        restrict_files(command.as_std_mut(), &access)?;
        restrict_server_calls(command.as_std_mut())
    }
}

/// Reads its log, and then closes it, which Redis takes no notice of. Fails with the last line.
async fn until_ready(child: &mut Child) -> Result<(), String> {
    let mut lines = BufReader::new(child.stdout.take().ok_or_else(String::new)?).lines();
    let mut last_line = String::new();
    while let Ok(Some(line)) = lines.next_line().await {
        if line.to_lowercase().contains("ready to accept connections") {
            return Ok(());
        }
        last_line = line;
    }
    Err(last_line)
}
