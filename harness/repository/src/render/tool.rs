//! One confined run of a tool.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use chainproof_confine::{FileAccess, MemoryCap, Unavailable, loaded_files, restrict_files, restrict_tool_calls};
use chainproof_source::error::{Error, Result};
use chainproof_source::{SourceFile, decode, limits};
use rustix::process::Pid;

use super::stage::Stage;

const DEADLINE: Duration = Duration::from_secs(120);
const MEMORY_BYTES: u64 = 2 << 30;
/// A program that needs a loader and no library does not list it.
const LOADERS: [&str; 2] = ["/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1"];
const MESSAGE_BYTES: u64 = 4000;

pub struct Run<'a> {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub stage: &'a Stage,
    /// What is rendered, as the user knows it.
    pub subject: String,
    /// What to do if the tool refuses it.
    pub advice: &'static str,
    pub is_confined: bool,
}

impl Run<'_> {
    /// What it prints.
    pub fn output(&self) -> Result<Arc<SourceFile>> {
        let failed = |error| Error::file(&self.program, error);
        let complaints = self.stage.path.join("stderr");
        let mut command = Command::new(&self.program);
        // With no home and no variables, it finds no plugins, credentials or cluster.
        command.args(&self.arguments).current_dir(&self.stage.path).env_clear().env("HOME", &self.stage.path);
        // Go would interrupt its threads by signals, which it may not send.
        command.env("GODEBUG", "asyncpreemptoff=1");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(File::create(&complaints).map_err(failed)?);
        if self.is_confined {
            self.confine(&mut command).map_err(|cause| {
                self.error(&format!(
                    "it cannot be confined, since {cause}. If you trust the files, pass --unconfined-tools"
                ))
            })?;
        }
        let mut child = command.spawn().map_err(failed)?;
        let cap = MemoryCap::watch(Pid::from_child(&child), MEMORY_BYTES).ok();
        let printed = read_within_limits(&mut child);
        if printed.is_err() {
            let _ = child.kill();
        }
        let status = child.wait().map_err(failed)?;
        let printed = printed.map_err(|error| self.error(&error.to_string()))?;
        if cap.is_some_and(|cap| cap.was_exceeded()) {
            return Err(self.error(&format!("it took more than {} GiB of memory", MEMORY_BYTES >> 30)));
        }
        if !status.success() {
            let mut message = Vec::new();
            File::open(complaints)
                .and_then(|file| file.take(MESSAGE_BYTES).read_to_end(&mut message))
                .map_err(failed)?;
            let message = self.stage.with_originals(&String::from_utf8_lossy(&message));
            let lines = message.lines().filter(|line| !line.is_empty() && !line.starts_with("# Warning"));
            let message = itertools::join(lines, " ");
            // What Kustomize says before this only lists the kustomizations on the way.
            let cause = message.rsplit_once("recursed accumulation of path ").map_or(&*message, |(_, cause)| cause);
            return Err(self.error(&format!("{}. {}", cause.trim_start_matches("Error: "), self.advice)));
        }
        decode(format!("{}, rendered", self.subject), &mut &printed[..])
    }

    fn confine(&self, command: &mut Command) -> Result<(), Unavailable> {
        if is_script(&self.program) {
            return Err(Unavailable::Script);
        }
        let mut listing = Command::new(&self.program);
        listing.arg("--help").env_clear().env("LD_TRACE_LOADED_OBJECTS", "1").current_dir(&self.stage.path);
        let mut execute = loaded_files(&listing.output().map(|done| done.stdout).unwrap_or_default());
        execute.extend(LOADERS.map(PathBuf::from).into_iter().chain([self.program.clone()]));
        let access = FileAccess {
            execute,
            read: vec!["/etc/ld.so.cache".into()],
            browse: vec![self.stage.path.clone()],
            ..FileAccess::default()
        };
        restrict_files(command, &access)?;
        restrict_tool_calls(command)
    }

    fn error(&self, problem: &str) -> Error {
        let tool = self.program.file_name().unwrap_or_default().display();
        Error::usage(format!("{tool} did not render {}: {problem}", self.subject))
    }
}

/// As the shims of version managers are.
fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    File::open(program).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}

fn read_within_limits(child: &mut Child) -> io::Result<Vec<u8>> {
    let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let mut printed = Vec::new();
        let read = stdout.take(limits::FILE_BYTES + 1).read_to_end(&mut printed);
        let _ = sender.send(read.map(|_| printed));
    })?;
    let late = |_| io::Error::other(format!("it took more than {} s", DEADLINE.as_secs()));
    let printed = receiver.recv_timeout(DEADLINE).map_err(late)??;
    if printed.len() as u64 > limits::FILE_BYTES {
        return Err(io::Error::other(format!("it printed more than {} MB", limits::FILE_BYTES >> 20)));
    }
    Ok(printed)
}
