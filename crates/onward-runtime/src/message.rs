//! What the runtime says to the user, on standard error.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;

/// Writes text in one piece and under no lock, so that threads do not mix their lines and a forked
/// child cannot hang here.
pub fn print(text: &str) {
    // SAFETY: the descriptor is only borrowed: `ManuallyDrop` keeps it from being closed.
    let mut stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    // There is nowhere left to report a failure to.
    let _ = stderr.write_all(text.as_bytes());
}

/// Prints one line, and goes on.
#[cold]
pub fn warn(text: impl Display) {
    print(&format!("onward: {text}\n"));
}

/// Prints one line about a mistake in the program, and ends it as `exit(1)` does.
#[cold]
pub fn fail(text: impl Display) -> ! {
    warn(text);
    // SAFETY: `exit` has no preconditions. It flushes what the program has printed so far.
    unsafe { libc::exit(1) }
}
