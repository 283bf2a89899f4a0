//! Hands the command the state that Onward was started with.

use std::fs::{self, File};
use std::os::fd::RawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use nix::sys::signal::SigSet;
use nix::unistd;

use super::signals;

/// The signals whose action Rust's runtime or Onward changes.
const CHANGED_SIGNALS: [i32; 2] = [libc::SIGPIPE, libc::SIGCHLD];

/// What is lost by the time `main` runs: Rust's runtime ignores `SIGPIPE`, and opens `/dev/null`
/// in place of a closed standard stream.
struct AtStart {
    ignored: [bool; 2],
    closed: [bool; 3],
}

static AT_START: OnceLock<AtStart> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn record() {
        AT_START.get_or_init(|| AtStart {
            ignored: CHANGED_SIGNALS.map(signals::is_ignored),
            closed: [0, 1, 2].map(|stream| descriptor_flags(stream).is_none()),
        });
    }
    record
};

fn descriptor_flags(descriptor: RawFd) -> Option<i32> {
    // SAFETY: the call only reads a flag, and fails if the descriptor is closed.
    Some(unsafe { libc::fcntl(descriptor, libc::F_GETFD) }).filter(|&flags| flags >= 0)
}

/// Makes the command start with the signal mask `mask`, and all else as Onward found it.
pub fn pass_to(command: &mut Command, mask: SigSet) {
    let at_start = AT_START.get().expect("constructors run before main");
    let restore = move || {
        for (signal, ignored) in CHANGED_SIGNALS.into_iter().zip(at_start.ignored) {
            signals::set_ignored(signal, ignored);
        }
        for (stream, _) in (0..).zip(at_start.closed).filter(|&(_, closed)| closed) {
            unistd::close(stream)?;
        }
        Ok(mask.thread_set_mask()?)
    };
    // SAFETY: `restore` neither allocates nor locks.
    unsafe { command.pre_exec(restore) };
}

/// Lets go of the descriptors that now belong to the command, all but standard error. Otherwise
/// the other end of a pipe would not notice when the command closes its own.
///
/// The job runs by now, so a failure here is no reason to give up.
pub fn release_descriptors() {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = unistd::dup2_stdin(&null).and(unistd::dup2_stdout(&null));
    }
    let entries = fs::read_dir("/proc/self/fd")
        .into_iter()
        .flatten()
        .flatten();
    for descriptor in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        // Everything that Onward opens itself is closed on `exec`; what it inherited cannot be.
        if descriptor > libc::STDERR_FILENO && descriptor_flags(descriptor) == Some(0) {
            let _ = unistd::close::<RawFd>(descriptor);
        }
    }
}
