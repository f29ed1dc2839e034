//! Measures one run of a command.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

#[derive(Clone, Copy)]
pub struct Usage {
    pub seconds: f64,
    pub own_cpu: f64,
    /// Of the children that it waited for.
    pub children_cpu: f64,
    /// The resident memory of the process and its children together, sampled.
    pub peak_megabytes: f64,
}

fn read(id: &str, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{id}/{file}")).unwrap_or_default()
}

fn resident_megabytes(id: &str) -> f64 {
    let status = read(id, "status");
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim_end_matches("kB").trim().parse::<f64>().ok());
    kilobytes.unwrap_or(0.0) / 1000.0
}

/// /proc lists a process's children only on some kernels, but always gives each process's parent.
fn family(id: &str) -> Vec<String> {
    let all =
        std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
    all.filter(|other| {
        other == id || (other.parse::<u32>().is_ok() && stat(other).get(1).is_some_and(|parent| parent == id))
    })
    .collect()
}

/// The fields after the command's name.
fn stat(id: &str) -> Vec<String> {
    read(id, "stat").rsplit(')').next().unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

pub fn measure(command: &mut Command) -> Usage {
    let started = Instant::now();
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let id = child.id().to_string();
    let (running, ended) = mpsc::channel::<()>();
    let sampler = std::thread::spawn({
        let id = id.clone();
        move || {
            let ticks = std::iter::from_fn(|| {
                (ended.recv_timeout(Duration::from_millis(200)) == Err(mpsc::RecvTimeoutError::Timeout)).then_some(())
            });
            ticks.map(|()| family(&id).iter().map(|member| resident_megabytes(member)).sum()).fold(0.0, f64::max)
        }
    });
    // Left unreaped, so that its own CPU time can still be told from its children's.
    waitid(WaitId::Pid(Pid::from_child(&child)), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
    let seconds = started.elapsed().as_secs_f64();
    let ticks: Vec<f64> = stat(&id)[11..15].iter().map(|field| field.parse().unwrap()).collect();
    drop(running);
    // For `diff`, 1 only says that there are differences.
    let is_diff = command.get_args().next().is_some_and(|word| word == "diff");
    let status = child.wait().unwrap();
    assert!(status.success() || (is_diff && status.code() == Some(1)), "{command:?} failed");
    Usage {
        seconds,
        own_cpu: (ticks[0] + ticks[1]) / 100.0,
        children_cpu: (ticks[2] + ticks[3]) / 100.0,
        peak_megabytes: sampler.join().unwrap(),
    }
}

/// The newest Envoy in chainproof's cache.
pub fn cached_envoy() -> PathBuf {
    use etcetera::BaseStrategy;
    let usual = || etcetera::choose_base_strategy().unwrap().cache_dir().join("chainproof");
    let entries =
        std::fs::read_dir(std::env::var_os("CHAINPROOF_CACHE").map_or_else(usual, PathBuf::from)).unwrap().flatten();
    entries.map(|entry| entry.path().join("envoy")).filter(|binary| binary.is_file()).max().unwrap()
}
