//! Keeps a program to what it is given. Landlock limits its files, a seccomp filter all else that it asks of the
//! kernel, and a watch its memory. None needs a privilege or a user namespace.

#[cfg(target_os = "linux")]
mod files;
mod memory;
#[cfg(target_os = "linux")]
mod syscalls;

use std::path::PathBuf;

#[cfg(not(target_os = "linux"))]
pub use elsewhere::{restrict_files, restrict_server_calls, restrict_tool_calls, syscall_filters};
pub use memory::MemoryCap;
#[cfg(target_os = "linux")]
pub use {
    files::restrict_files, syscalls::restrict_server_calls, syscalls::restrict_tool_calls, syscalls::syscall_filters,
};

/// The length of the abstract socket names that [`syscall_filters`] let a program connect to.
///
/// A filter cannot read an address, but it sees the address's length. This one is too short for an internet address,
/// for the path of any real socket, and for the names that the kernel gives out.
pub const SOCKET_NAME_LENGTH: usize = 4;

/// The files that a program may use. A folder stands for all that is below it, and a missing path for nothing.
#[derive(Clone, Debug, Default)]
pub struct FileAccess {
    /// The program itself, and its loader.
    pub execute: Vec<PathBuf>,
    pub read: Vec<PathBuf>,
    /// Folders that it may list as well as read.
    pub browse: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Folders in which it may make and remove sockets.
    pub listen: Vec<PathBuf>,
}

/// The loader and the libraries of a program, from what it prints under `LD_TRACE_LOADED_OBJECTS`.
pub fn loaded_files(listing: &[u8]) -> Vec<PathBuf> {
    let path_in = |line: &str| {
        let (library, _address) = line.rsplit_once(" (0x")?;
        Some(PathBuf::from(&library[library.find('/')?..]))
    };
    String::from_utf8_lossy(listing).lines().filter_map(path_in).collect()
}

/// Why a program cannot be confined here.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unavailable {
    #[error("that needs Linux")]
    NotLinux,
    #[error("the kernel offers no Landlock")]
    NoLandlock,
    #[error("Landlock failed: {0}")]
    Landlock(String),
    #[error("there is no seccomp filter for this processor: {0}")]
    Seccomp(String),
    #[error("a script starts it")]
    Script,
}

#[cfg(not(target_os = "linux"))]
mod elsewhere {
    use super::{FileAccess, Unavailable};

    pub fn restrict_files(_: &mut std::process::Command, _: &FileAccess) -> Result<(), Unavailable> {
        Err(Unavailable::NotLinux)
    }

    pub fn restrict_tool_calls(_: &mut std::process::Command) -> Result<(), Unavailable> {
        Err(Unavailable::NotLinux)
    }

    pub fn restrict_server_calls(_: &mut std::process::Command) -> Result<(), Unavailable> {
        Err(Unavailable::NotLinux)
    }

    pub fn syscall_filters() -> Result<Vec<Vec<u8>>, Unavailable> {
        Err(Unavailable::NotLinux)
    }
}
