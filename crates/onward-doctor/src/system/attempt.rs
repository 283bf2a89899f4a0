//! System calls that a thread makes in vain.

use libc::{EACCES, EAGAIN, ECONNREFUSED, EEXIST, ENOENT, ENXIO};

use super::arch::number;
use super::syscall::Syscall;
use super::timeout::Timeout;

/// What a finished call says about its thread's progress.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Outcome {
    /// Nothing.
    Aside,
    /// It has moved data through this descriptor.
    Moved(u32),
    /// It has taken a lock, reaped a child or done something else that is not known.
    Acted,
    /// It would have had to wait, as this call does.
    WouldBlock(Syscall),
    /// It has looked for the path at this address, and found it or not.
    Looked(u64, bool),
    /// It could not create the file or the link at this address, since that exists.
    Taken(u64),
    /// Nobody listened at the address that it connected to.
    Refused,
}

/// Whether a thread may be followed through a call. Those that start a program, a process or a
/// thread, or deal with signals, would show the tracer or be changed by it.
pub(crate) fn may_be_followed(call: &Syscall) -> bool {
    outcome(call, 0) != Outcome::Acted || outcome(call, -i64::from(EAGAIN)) != Outcome::Acted
}

/// Whether a call starts or ends a program, a process or a thread.
pub(crate) fn starts_or_ends(call: &Syscall) -> bool {
    use libc::*;
    [
        SYS_execve,
        SYS_execveat,
        number::SYS_fork,
        number::SYS_vfork,
        SYS_clone,
        SYS_clone3,
        SYS_exit,
        SYS_exit_group,
        SYS_rt_sigreturn,
    ]
    .contains(&call.number)
}

/// What came of `call`, to which the kernel answered with `result`.
pub(crate) fn outcome(call: &Syscall, result: i64) -> Outcome {
    use Outcome::*;
    let [first, second, third, fourth, ..] = call.arguments;
    let failed_with = |codes: &[i32]| codes.iter().any(|&code| result == -i64::from(code));
    let with_second = |second: i32| {
        let mut call = *call;
        call.arguments[1] = second as u64;
        WouldBlock(call)
    };
    let looked = |path| match result {
        _ if failed_with(&[ENOENT, ENXIO]) => Looked(path, false),
        // A folder is mostly made just in case, ahead of the real attempt.
        _ if failed_with(&[EEXIST])
            && ![number::SYS_mkdir, libc::SYS_mkdirat].contains(&call.number) =>
        {
            Taken(path)
        }
        _ if failed_with(&[EEXIST]) || result >= 0 => Looked(path, true),
        _ => Aside,
    };
    #[rustfmt::skip]
    return match call.number {
        libc::SYS_read | libc::SYS_readv | libc::SYS_write | libc::SYS_writev
        | libc::SYS_recvfrom | libc::SYS_recvmsg | libc::SYS_sendto | libc::SYS_sendmsg => match result {
            1.. => Moved(first as u32),
            _ if failed_with(&[EAGAIN]) => WouldBlock(*call),
            _ => Aside,
        },
        libc::SYS_accept | libc::SYS_accept4 if failed_with(&[EAGAIN]) => WouldBlock(*call),
        libc::SYS_flock if failed_with(&[EAGAIN]) => WouldBlock(*call),
        libc::SYS_fcntl => match second as i32 {
            libc::F_SETLK if failed_with(&[EAGAIN, EACCES]) => with_second(libc::F_SETLKW),
            libc::F_OFD_SETLK if failed_with(&[EAGAIN, EACCES]) => with_second(libc::F_OFD_SETLKW),
            _ => Aside,
        },
        libc::SYS_wait4 if result == 0 => WouldBlock(*call),
        number::SYS_poll | libc::SYS_ppoll | number::SYS_select | libc::SYS_pselect6
        | number::SYS_epoll_wait | libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => {
            let timeout = Timeout::of(call).filter(|_| result == 0);
            timeout.map_or(Aside, |timeout| WouldBlock(timeout.removed()))
        }
        libc::SYS_connect if failed_with(&[ECONNREFUSED, ENOENT]) => Refused,
        number::SYS_access | number::SYS_stat | number::SYS_lstat | number::SYS_open | number::SYS_mkdir => looked(first),
        libc::SYS_faccessat | libc::SYS_faccessat2 | libc::SYS_newfstatat | libc::SYS_statx
        | libc::SYS_openat | libc::SYS_mkdirat => looked(second),
        // A lock that works on NFS is a link, and its holder is probed with signal 0.
        number::SYS_link | number::SYS_symlink => looked(second),
        libc::SYS_symlinkat => looked(third),
        libc::SYS_linkat => looked(fourth),
        libc::SYS_kill if second as i32 == 0 => Aside,
        libc::SYS_getrandom | libc::SYS_uname | number::SYS_readlink | libc::SYS_readlinkat
        | libc::SYS_connect | libc::SYS_socket | libc::SYS_close | libc::SYS_fstat | libc::SYS_lseek
        | libc::SYS_fchmod | libc::SYS_ftruncate | libc::SYS_ioctl | libc::SYS_getdents64
        | libc::SYS_getsockopt | libc::SYS_setsockopt | libc::SYS_getsockname | libc::SYS_bind
        | libc::SYS_getpid | libc::SYS_getppid | libc::SYS_gettid | libc::SYS_getuid
        | libc::SYS_geteuid | libc::SYS_getcwd | libc::SYS_umask | libc::SYS_futex
        | libc::SYS_sched_yield | libc::SYS_nanosleep | libc::SYS_clock_nanosleep
        | libc::SYS_clock_gettime | libc::SYS_restart_syscall | libc::SYS_brk | libc::SYS_mmap
        | libc::SYS_munmap | libc::SYS_madvise | libc::SYS_mprotect => Aside,
        _ => Acted,
    };
}
