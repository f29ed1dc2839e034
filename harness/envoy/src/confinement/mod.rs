//! Confines Envoy, since users' Lua can call any C function from inside it.
//!
//! It takes two steps. Landlock limits its files from before it starts. Then the first listener of its bootstrap runs
//! seal.lua, which filters its system calls. That step comes second because it forbids starting a program, Envoy
//! included.

use std::path::{Path, PathBuf};

use chainproof_confine::{FileAccess, Unavailable, syscall_filters};
use serde_json::{Value, json};

use crate::{RunDir, lua};

/// An Envoy that holds more is killed.
pub const MEMORY_BYTES: u64 = 2 << 30;
/// Set by whoever has taken the first step, and asks for the second.
pub(super) const SEAL_VARIABLE: &str = "CHAINPROOF_SEAL";
/// What Envoy's loader and libraries read. None of it is the user's.
pub(super) const SYSTEM_FILES: [&str; 3] = ["/dev/urandom", "/etc/ld.so.cache", "/sys/devices/system/cpu"];

/// Whether users' code is kept within an Envoy.
#[derive(Clone, Debug, PartialEq)]
pub enum Confinement {
    Confined,
    NotAskedFor,
    Unavailable(Unavailable),
}

/// `program` is Envoy with its libraries, and `folder` its working folder.
pub(super) fn file_access(program: Vec<PathBuf>, run_dir: &RunDir, folder: &Path) -> FileAccess {
    let mut read = Vec::from(SYSTEM_FILES.map(PathBuf::from));
    read.push(run_dir.path().to_owned());
    FileAccess {
        execute: program,
        read,
        write: vec!["/dev/null".into()],
        listen: vec![folder.to_owned()],
        browse: Vec::new(),
    }
}

/// Makes a bootstrap take the second step. If that fails, Envoy exits before it asks for any config.
pub(super) fn add_seal(bootstrap: &mut Value) -> Result<(), Unavailable> {
    let script = format!(
        "local config = {{variable = {}, filters = {}}}; {}",
        lua::string(SEAL_VARIABLE),
        lua::list(syscall_filters()?),
        include_str!("seal.lua"),
    );
    bootstrap["static_resources"]["listeners"] = json!([lua::listener_that_runs("chainproof.seal", &script)]);
    Ok(())
}
