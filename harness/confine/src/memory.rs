//! A cap on the memory that a process really holds.
//!
//! The kernel's own limits count reserved addresses, of which V8 takes gigabytes for each Wasm module, and a cgroup
//! needs a privilege. So a thread samples the process.

use std::fs::File;
use std::io::{self, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

/// In this time a process can fill about 100 MB.
const SAMPLE_EVERY: Duration = Duration::from_millis(25);

/// Kills a child process that holds more than its cap, until it is dropped.
pub struct MemoryCap {
    was_exceeded: Arc<AtomicBool>,
    _stop: mpsc::Sender<()>,
}

impl MemoryCap {
    pub fn watch(process: Pid, cap_bytes: u64) -> io::Result<Self> {
        // The open file stays with this process, even if another later gets its id.
        let status = File::open(format!("/proc/{process}/status"))?;
        let (_stop, stopped) = mpsc::channel();
        let was_exceeded = Arc::new(AtomicBool::new(false));
        let verdict = was_exceeded.clone();
        std::thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(SAMPLE_EVERY) == Err(RecvTimeoutError::Timeout) {
                if held_bytes(&status) > cap_bytes {
                    verdict.store(true, Ordering::SeqCst);
                    let _ = kill_process(process, Signal::KILL);
                }
            }
        })?;
        Ok(Self { was_exceeded, _stop })
    }

    pub fn was_exceeded(&self) -> bool {
        self.was_exceeded.load(Ordering::SeqCst)
    }
}

/// In memory or swapped out. Nothing, once the process is gone.
fn held_bytes(mut status: &File) -> u64 {
    let text = status.rewind().and_then(|()| io::read_to_string(status)).unwrap_or_default();
    let kilobytes = |line: &str| {
        let amount = line.strip_prefix("VmRSS:").or_else(|| line.strip_prefix("VmSwap:"))?;
        amount.trim().strip_suffix(" kB")?.parse::<u64>().ok()
    };
    text.lines().filter_map(kilobytes).sum::<u64>() * 1024
}
