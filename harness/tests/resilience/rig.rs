//! A folder to run chainproof in, and handles on the processes that a test starts there.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use serde_json::Value;

use crate::support::{BINARY, Done, Folder};

/// Only a broken test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);
pub const NOBODY: u32 = 65534;
/// A scenario that passes.
pub const SOUND: &str = "description: sound
dialects: [istio-1.30]
proxy: {role: gateway, namespace: istio-system, port: 8080}
requests: [{expect: {status: 200}}]
";

/// Polls, for what gives no event.
#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The pinned Envoy that [`SOUND`] runs on, in the user's cache.
pub fn envoy() -> &'static PathBuf {
    static ENVOY: LazyLock<PathBuf> = LazyLock::new(|| {
        let rig = Rig::new();
        rig.write("sound.yaml", SOUND);
        let report = rig.run("run sound.yaml --format json").exits(0).json();
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let caches = variable("XDG_CACHE_HOME").unwrap_or_else(|| std::env::home_dir().unwrap().join(".cache"));
        let folder = format!("envoy-{}-{}", report["results"][0]["envoy"].as_str().unwrap(), std::env::consts::ARCH);
        variable("CHAINPROOF_CACHE").unwrap_or(caches.join("chainproof")).join(folder).join("envoy")
    });
    &ENVOY
}

/// A [`Folder`] whose runs have a `TMPDIR` of their own, and ignore the variables that choose an Envoy.
pub struct Rig(Folder);

impl std::ops::Deref for Rig {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.0
    }
}

impl Rig {
    pub fn new() -> Self {
        let folder = Folder::new();
        fs::create_dir(folder.path("tmp")).unwrap();
        Self(folder)
    }

    pub fn command(&self, arguments: &str) -> Command {
        self.command_of(BINARY, arguments)
    }

    pub fn command_of(&self, binary: impl AsRef<std::ffi::OsStr>, arguments: &str) -> Command {
        let mut command = Command::new(binary);
        command.args(shlex::split(arguments).unwrap()).current_dir(self.path(""));
        command.env("NO_COLOR", "1").env("TMPDIR", self.path("tmp"));
        for name in ["ENVOY_VERSION", "ENVOY", "RUNTIME", "IMAGE", "TIMEOUT"] {
            command.env_remove(format!("CHAINPROOF_{name}"));
        }
        command
    }

    /// File modes do not bind root, so root's command runs as nobody, from a copy that nobody can reach.
    pub fn unprivileged(&self, arguments: &str, group: u32) -> Command {
        if !rustix::process::getuid().is_root() {
            return self.command(arguments);
        }
        let copy = self.path("chainproof");
        fs::hard_link(BINARY, &copy).or_else(|_| fs::copy(BINARY, &copy).map(drop)).unwrap();
        self.set_mode("", 0o755);
        std::os::unix::fs::chown(self.path("tmp"), Some(NOBODY), None).unwrap();
        let mut command = self.command_of(copy, arguments);
        command.uid(NOBODY).gid(group).env("HOME", self.path(""));
        command
    }

    pub fn run(&self, arguments: &str) -> Done {
        start(&mut self.command(arguments)).finish()
    }

    pub fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn script(&self, name: &str, body: &str) {
        self.write(name, format!("#!/bin/sh\n{body}\n"));
        self.set_mode(name, 0o755);
    }

    /// Writes a wrapper for `--envoy ./envoy`, which runs `prelude` in this folder and notes the id of each Envoy.
    pub fn wrap_envoy(&self, prelude: &str) {
        let (real, folder) = (envoy().display(), self.path(""));
        let noting = format!("cd {folder:?}\n{prelude}\necho $$ >>pids\ncd \"$OLDPWD\"");
        self.script("envoy", &format!("[ $1 = --version ] || {{\n{noting}\n}}\nexec '{real}' \"$@\""));
    }

    /// The processes that noted their id in `pids`, oldest first.
    pub fn children(&self) -> Vec<Pid> {
        self.read("pids").lines().map(|line| Pid::from_raw(line.parse().unwrap()).unwrap()).collect()
    }

    #[track_caller]
    pub fn assert_children_end(&self) {
        for pid in self.children() {
            let is_running = || fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| !line.is_empty());
            wait_for("a child to end", || (!is_running()).then_some(()));
        }
    }

    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    #[track_caller]
    pub fn assert_no_temporary_files(&self) {
        assert_eq!(self.list("tmp"), [""; 0]);
    }
}

/// Killed when dropped, so that a failed test leaves nothing running.
pub struct Running {
    child: Child,
    outputs: Folder,
}

pub fn start(command: &mut Command) -> Running {
    let outputs = Folder::new();
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| File::create(outputs.path(name)).unwrap());
    Running { child: command.stdout(stdout).stderr(stderr).spawn().unwrap(), outputs }
}

pub fn signal(pid: Pid, signal: Signal) {
    rustix::process::kill_process(pid, signal).unwrap();
}

impl Running {
    pub fn signal(&self, which: Signal) {
        signal(Pid::from_child(&self.child), which);
    }

    #[track_caller]
    pub fn wait_until_it_says(&mut self, text: &str) {
        wait_for(text, || {
            let (has_ended, said) = (self.child.try_wait().unwrap().is_some(), self.outputs.read("stderr"));
            assert!(said.contains(text) || !has_ended, "it ended without `{text}`:\n{said}");
            said.contains(text).then_some(())
        });
    }

    #[track_caller]
    pub fn finish(mut self) -> Done {
        let status = wait_for("the command to end", || self.child.try_wait().unwrap()).code();
        Done { status, stdout: self.outputs.read("stdout"), stderr: self.outputs.read("stderr") }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Of a JSON report on two scenarios: the first must be an error that has these words, and the second must pass.
#[track_caller]
pub fn assert_only_the_first_broke_down(done: Done, words: &[&str]) {
    let report = done.exits(3).json();
    let outcomes: Vec<&Value> = report["results"].as_array().unwrap().iter().map(|result| &result["outcome"]).collect();
    assert_eq!(outcomes, ["error", "pass"], "{report:#}");
    let detail = report["results"][0]["detail"].as_str().unwrap();
    words.iter().for_each(|word| assert!(detail.contains(word), "no `{word}` in\n{detail}"));
}
