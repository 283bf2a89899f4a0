//! Tells a signal that was sent to Onward's process group from one that was sent to Onward alone.
//!
//! The command has had the former already, and many programs take a second `SIGINT` or `SIGTERM`
//! as an order to skip their clean-up. The kernel does not say which it was, so Onward keeps a
//! `cat` in the group, and on each signal sends it a byte. If the signal went to the group, `cat`
//! dies of it and cannot echo: the kernel signals a group's youngest member first, and a process
//! acts on a fatal signal before it runs any more code.
//!
//! Whatever goes wrong here, the signal is passed on: twice is better than never.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};
use nix::unistd::Pid;

use super::signals;

/// The signals that people send to ask something of a program, and that end one without a core.
const WITNESSED: [Signal; 5] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
];

/// An echo takes microseconds, unless somebody has stopped the witness.
const ECHO_PATIENCE: Duration = Duration::from_secs(1);

pub struct Witness {
    process: Child,
    line: UnixStream,
}

impl Witness {
    pub fn start() -> Option<Self> {
        let (line, far_end) = UnixStream::pair().ok()?;
        line.set_read_timeout(Some(ECHO_PATIENCE)).ok()?;
        let far_end = OwnedFd::from(far_end);
        let mut cat = Command::new("/bin/cat");
        cat.env_clear()
            .stdin(far_end.try_clone().ok()?)
            .stdout(far_end)
            .stderr(Stdio::null());
        let expose = || {
            WITNESSED
                .into_iter()
                .for_each(|signal| signals::set_ignored(signal as i32, false));
            Ok(SigSet::from_iter(WITNESSED).thread_unblock()?)
        };
        // SAFETY: `expose` neither allocates nor locks.
        let process = unsafe { cat.pre_exec(expose) }.spawn().ok()?;
        Some(Self { process, line })
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.process.id() as i32)
    }

    /// Whether `signal`, which Onward has just received, reached the witness in `post` too. One
    /// that does not answer is replaced.
    pub fn saw(post: &mut Option<Self>, signal: i32) -> bool {
        let is_witnessed = WITNESSED.iter().any(|&it| it as i32 == signal);
        let Some(mut silent) = post.take_if(|it| is_witnessed && !it.echoes()) else {
            return false;
        };
        let cause = silent.end().and_then(|status| status.signal());
        *post = Self::start();
        cause == Some(signal)
    }

    /// Killing does not change the status of a process that is dying already.
    fn end(&mut self) -> Option<ExitStatus> {
        // This fails if the job's loop has reaped it, and its pid may then be another's.
        if self.process.try_wait().ok()?.is_none() {
            self.process.kill().ok()?;
        }
        self.process.wait().ok()
    }

    fn echoes(&mut self) -> bool {
        self.line
            .write_all(b"?")
            .and_then(|()| self.line.read_exact(&mut [0]))
            .is_ok()
    }
}

impl Drop for Witness {
    /// Leaves no zombie to an init that never reaps. If Onward is killed, `cat` reads the end of
    /// its input and exits.
    fn drop(&mut self) {
        self.end();
    }
}
