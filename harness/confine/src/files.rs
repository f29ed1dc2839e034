//! The files that a program can open, limited by Landlock.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use landlock::{ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, path_beneath_rules};

use crate::{FileAccess, Unavailable};

/// Makes `command` start with no access to files beyond `access`, and with no open file but its standard streams.
pub fn restrict_files(command: &mut Command, access: &FileAccess) -> Result<(), Unavailable> {
    let ruleset = ruleset(access).map_err(|error| Unavailable::Landlock(error.to_string()))?;
    let ruleset = ruleset.ok_or(Unavailable::NoLandlock)?;
    #[expect(unsafe_code, reason = "Landlock binds only the thread that asks, so the child must ask before its exec")]
    // SAFETY: the closure makes three system calls with plain numbers, and neither allocates nor locks.
    unsafe {
        command.pre_exec(move || {
            let is_restricted = libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) == 0
                && libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
                && libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) == 0;
            if is_restricted { Ok(()) } else { Err(io::Error::last_os_error()) }
        });
    }
    Ok(())
}

/// `None` if the kernel has no Landlock. Its first version is enough, as the system call filter denies what later ones
/// add.
fn ruleset(access: &FileAccess) -> Result<Option<OwnedFd>, RulesetError> {
    let ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(ABI::V1))?
        .create()?
        .add_rules(path_beneath_rules(&access.execute, AccessFs::Execute | AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(&access.read, AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(&access.browse, AccessFs::ReadFile | AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(&access.write, AccessFs::ReadFile | AccessFs::WriteFile))?
        .add_rules(path_beneath_rules(&access.listen, AccessFs::MakeSock | AccessFs::RemoveFile))?;
    Ok(ruleset.into())
}
