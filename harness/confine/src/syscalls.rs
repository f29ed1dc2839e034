//! The system calls that a confined program may make. It starts no process, signals none, and opens no network socket.

use std::collections::BTreeMap;
use std::env::consts::ARCH;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::*;
use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq};
use seccompiler::{BackendError, BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule};

use crate::{SOCKET_NAME_LENGTH, Unavailable};

/// Each of these acts on the process itself, on what it has open, or on paths that Landlock guards.
#[rustfmt::skip]
const HARMLESS: &[c_long] = &[
    // Files
    SYS_read, SYS_readv, SYS_pread64, SYS_write, SYS_writev, SYS_lseek, SYS_close, SYS_dup, SYS_dup3, SYS_fstat,
    SYS_newfstatat, SYS_faccessat, SYS_readlinkat, SYS_getcwd, SYS_unlinkat,
    // Memory
    SYS_brk, SYS_munmap, SYS_mprotect, SYS_mremap, SYS_madvise, SYS_mincore, SYS_membarrier, SYS_pkey_alloc,
    SYS_pkey_free, SYS_pkey_mprotect,
    // Threads and their signals
    SYS_futex, SYS_set_robust_list, SYS_rseq, SYS_sched_yield, SYS_sched_getaffinity, SYS_sched_getparam,
    SYS_sched_getscheduler, SYS_getcpu, SYS_exit, SYS_exit_group, SYS_rt_sigaction, SYS_rt_sigprocmask,
    SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall,
    // Time and events
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_gettimeofday, SYS_nanosleep, SYS_timerfd_create,
    SYS_timerfd_settime, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_ppoll, SYS_eventfd2,
    SYS_pipe2,
    // Sockets, which can only be local streams
    SYS_bind, SYS_listen, SYS_accept4, SYS_shutdown, SYS_getsockname, SYS_getpeername, SYS_getsockopt, SYS_setsockopt,
    SYS_sendto, SYS_sendmsg, SYS_recvfrom, SYS_recvmsg,
    // Facts
    SYS_getpid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getrandom, SYS_getrusage, SYS_sysinfo,
    SYS_uname,
];

/// Older forms of the same, which only x86 has.
#[cfg(target_arch = "x86_64")]
const OLDER_FORMS: &[c_long] =
    &[SYS_dup2, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_unlink, SYS_time, SYS_poll, SYS_epoll_wait];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_FORMS: &[c_long] = &[];

/// What a tool needs besides, to start and to list folders. Landlock lets it execute only itself.
const OF_A_TOOL: &[c_long] = &[
    SYS_execve,
    SYS_set_tid_address,
    SYS_getdents64,
    #[cfg(target_arch = "x86_64")]
    SYS_arch_prctl,
];

/// What Redis needs besides.
const OF_A_SERVER: &[c_long] = &[
    #[cfg(target_arch = "x86_64")]
    SYS_epoll_create,
];

const NETWORK_FAMILIES: [c_int; 2] = [AF_INET, AF_INET6];
/// The bits of a socket's type that are not flags.
const SOCKET_TYPE: c_int = 0xf;
/// The family, the zero that marks a name as abstract, and the name.
const ABSTRACT_ADDRESS_LENGTH: c_int = (size_of::<sa_family_t>() + 1 + SOCKET_NAME_LENGTH) as c_int;

/// The filters in the order in which to install them, each as the kernel takes it: an array of `sock_filter`.
///
/// The last forbids `execve`, so the program has to install them itself, once it has started.
pub fn syscall_filters() -> Result<Vec<Vec<u8>>, Unavailable> {
    let unavailable = |error: BackendError| Unavailable::Seccomp(error.to_string());
    let duds = dud_network_sockets().map_err(unavailable)?;
    let allowed = guarded_calls().and_then(allow_list).map_err(unavailable)?;
    Ok(vec![encode(duds), encode(allowed)])
}

/// Makes `command` start with the same limits, and with no socket at all. It is for a tool that reads files and
/// prints. Call [`crate::restrict_files`] first, since this filter forbids Landlock's own calls.
pub fn restrict_tool_calls(command: &mut Command) -> Result<(), Unavailable> {
    restrict_calls(command, &[SYS_socket, SYS_socketpair, SYS_connect], OF_A_TOOL)
}

/// As [`restrict_tool_calls`], for a server that listens on a local socket and connects to none.
pub fn restrict_server_calls(command: &mut Command) -> Result<(), Unavailable> {
    restrict_calls(command, &[SYS_connect], &[OF_A_TOOL, OF_A_SERVER].concat())
}

fn restrict_calls(command: &mut Command, denied: &[c_long], added: &[c_long]) -> Result<(), Unavailable> {
    let filter = guarded_calls().and_then(|mut allowed| {
        allowed.insert(SYS_socket, local_stream()?);
        allowed.retain(|call, _| !denied.contains(call));
        allowed.extend(added.iter().map(|&call| (call, Vec::new())));
        allow_list(allowed)
    });
    let filter = filter.map_err(|error| Unavailable::Seccomp(error.to_string()))?;
    #[expect(unsafe_code, reason = "the filter must bind the child alone, and from before its exec")]
    // SAFETY: the closure makes two system calls on a filter that is built already, and neither allocates nor locks.
    unsafe {
        command.pre_exec(move || seccompiler::apply_filter(&filter).map_err(|_| io::Error::last_os_error()));
    }
    Ok(())
}

fn encode(program: BpfProgram) -> Vec<u8> {
    let mut bytes = Vec::new();
    for instruction in program {
        bytes.extend(instruction.code.to_ne_bytes());
        bytes.extend([instruction.jt, instruction.jf]);
        bytes.extend(instruction.k.to_ne_bytes());
    }
    bytes
}

/// Envoy aborts if it cannot open a network socket or set its options, and it opens one even to check an address. So
/// these calls do nothing and give 0. As a descriptor that is /dev/null, on which connecting fails in the usual way.
fn dud_network_sockets() -> Result<BpfProgram, BackendError> {
    let duds = BTreeMap::from([
        (SYS_socket, one_of(0, &NETWORK_FAMILIES)?),
        (SYS_setsockopt, one_of(0, &[STDIN_FILENO])?),
        (SYS_close, one_of(0, &[STDIN_FILENO])?),
    ]);
    SeccompFilter::new(duds, SeccompAction::Allow, SeccompAction::Errno(0), ARCH.try_into()?)?.try_into()
}

/// The harmless calls, and those that are `allowed` besides.
fn allow_list(mut allowed: BTreeMap<c_long, Vec<SeccompRule>>) -> Result<BpfProgram, BackendError> {
    allowed.extend(HARMLESS.iter().chain(OLDER_FORMS).map(|&call| (call, Vec::new())));
    // "No such call" makes libraries fall back, as from `clone3`, whose flags a filter cannot see, to `clone`.
    let refusal = SeccompAction::Errno(ENOSYS.cast_unsigned());
    SeccompFilter::new(allowed, refusal, SeccompAction::Allow, ARCH.try_into()?)?.try_into()
}

/// The calls that are harmless only with certain arguments. Any one of a call's rules allows it.
fn guarded_calls() -> Result<BTreeMap<c_long, Vec<SeccompRule>>, BackendError> {
    Ok(BTreeMap::from([
        // The earlier filter makes duds of the network sockets.
        (SYS_socket, [local_stream()?, one_of(0, &NETWORK_FAMILIES)?].concat()),
        (SYS_socketpair, local_stream()?),
        (SYS_connect, one_of(2, &[ABSTRACT_ADDRESS_LENGTH])?),
        (SYS_clone, all([masked(0, CLONE_THREAD, CLONE_THREAD)?])?),
        // Before Linux 6.2, Landlock lets a file that can be read be truncated.
        (SYS_openat, all([masked(2, O_TRUNC, 0)?])?),
        // Shared memory can be kept without counting as the process's.
        (SYS_mmap, all([masked(3, MAP_SHARED, 0)?])?),
        // It may read its limits, with no new value.
        (SYS_prlimit64, all([SeccompCondition::new(2, Qword, Eq, 0)?])?),
        (SYS_sched_setaffinity, one_of(0, &[0])?),
        (SYS_prctl, one_of(0, &[PR_SET_NAME, PR_GET_NAME])?),
        // Others would signal another process, or lock a file against it.
        (SYS_fcntl, one_of(1, &[F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD, F_DUPFD_CLOEXEC])?),
        (SYS_ioctl, one_of(1, &[FIONREAD as c_int])?),
    ]))
}

fn local_stream() -> Result<Vec<SeccompRule>, BackendError> {
    all([equals(0, AF_UNIX)?, masked(1, SOCKET_TYPE, SOCK_STREAM)?])
}

fn equals(argument: u8, value: c_int) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(argument, Dword, Eq, value.cast_unsigned().into())
}

fn masked(argument: u8, mask: c_int, value: c_int) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(argument, Dword, MaskedEq(mask.cast_unsigned().into()), value.cast_unsigned().into())
}

fn all<const N: usize>(conditions: [SeccompCondition; N]) -> Result<Vec<SeccompRule>, BackendError> {
    Ok(vec![SeccompRule::new(conditions.into())?])
}

fn one_of(argument: u8, values: &[c_int]) -> Result<Vec<SeccompRule>, BackendError> {
    values.iter().map(|&value| SeccompRule::new(vec![equals(argument, value)?])).collect()
}
