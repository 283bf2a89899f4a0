//! Tells a signal that was sent to the whole job from one that was sent to Onward alone.
//!
//! The command has had the former already, and many programs take a second `SIGINT` or `SIGTERM`
//! as an order to skip their clean-up. The kernel does not say which it was, so Onward keeps a
//! `cat` in the group, and on each signal sends it a byte. If the signal went to the group, `cat`
//! dies of it and cannot echo: the kernel signals a group's youngest member first, and a process
//! acts on a fatal signal before it runs any more code.
//!
//! Slurm and systemd may instead signal a job's processes one by one, in any order. So it also
//! counts if `cat` dies of the same signal a moment before or after Onward receives it.
//!
//! Whatever goes wrong here, the signal is passed on: twice is better than never.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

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

/// How far apart such a sender's signals may be. On cores that are busy with the job, it loses a
/// few time slices between them. A signal to Onward alone is passed on this much later.
const SWEEP: Duration = Duration::from_millis(100);

/// The place of the witness, which is filled again whenever a signal has killed it.
#[derive(Default)]
pub struct Stand {
    witness: Option<Witness>,
    /// What the last one died of, and when, unless Onward has had that signal since.
    death: Option<(i32, Instant)>,
    /// [`SWEEP`], except in tests.
    sweep: Duration,
}

impl Stand {
    pub fn new() -> Self {
        Self {
            witness: Witness::start(),
            death: None,
            sweep: SWEEP,
        }
    }

    pub fn holds(&self, child: Pid) -> bool {
        (self.witness.as_ref()).is_some_and(|it| it.process.id() as i32 == child.as_raw())
    }

    /// Notes that the witness has been reaped.
    pub fn note_end(&mut self, status: ExitStatus) {
        self.death = status.signal().map(|signal| (signal, Instant::now()));
        // One that gave up by itself would do so again.
        self.witness = self.death.and_then(|_| Witness::start());
    }

    /// Whether `signal`, which Onward has just received, reached the witness too.
    pub fn saw(&mut self, signal: i32) -> bool {
        if !WITNESSED.iter().any(|&it| it as i32 == signal) {
            return false;
        }
        let is_recent =
            |&mut (cause, at): &mut (i32, Instant)| cause == signal && at.elapsed() < self.sweep;
        if self.death.take_if(is_recent).is_some() {
            return true;
        }
        let Some(mut silent) = self.witness.take_if(|it| !it.outlives(self.sweep)) else {
            return false;
        };
        let cause = silent.end().and_then(|status| status.signal());
        self.witness = Witness::start();
        cause == Some(signal)
    }
}

struct Witness {
    process: Child,
    line: UnixStream,
}

impl Witness {
    fn start() -> Option<Self> {
        let (line, far_end) = UnixStream::pair().ok()?;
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

    /// Killing does not change the status of a process that is dying already.
    fn end(&mut self) -> Option<ExitStatus> {
        // This fails if the job's loop has reaped it, and its pid may then be another's.
        if self.process.try_wait().ok()?.is_none() {
            self.process.kill().ok()?;
        }
        self.process.wait().ok()
    }

    fn outlives(&mut self, time: Duration) -> bool {
        // It has nothing to say yet, so only its death ends this wait early.
        self.answers_within(time);
        self.line.write_all(b"?").is_ok() && self.answers_within(ECHO_PATIENCE)
    }

    fn answers_within(&mut self, time: Duration) -> bool {
        self.line.set_read_timeout(Some(time)).is_ok() && self.line.read_exact(&mut [0]).is_ok()
    }
}

impl Drop for Witness {
    /// Leaves no zombie to an init that never reaps. If Onward is killed, `cat` reads the end of
    /// its input and exits.
    fn drop(&mut self) {
        self.end();
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn patient() -> (Stand, i32) {
        let stand = Stand {
            sweep: Duration::from_secs(100),
            ..Stand::new()
        };
        let witness = stand.witness.as_ref().unwrap().process.id();
        (stand, witness as i32)
    }

    #[test]
    fn a_sweep_that_reaches_the_witness_first_is_seen_once() {
        let (mut stand, witness) = patient();
        signals::send(witness, libc::SIGTERM);
        let status = stand.witness.as_mut().unwrap().process.wait().unwrap();
        stand.note_end(status);
        assert!(stand.saw(libc::SIGTERM));
        stand.sweep = SWEEP;
        assert!(stand.death.is_none() && !stand.saw(libc::SIGTERM));
    }

    #[test]
    fn so_is_one_that_reaches_it_last() {
        let (mut stand, witness) = patient();
        thread::spawn(move || {
            thread::sleep(SWEEP);
            signals::send(witness, libc::SIGUSR1);
        });
        assert!(stand.saw(libc::SIGUSR1));
    }

    #[test]
    fn an_old_death_or_one_of_another_signal_holds_nothing_back() {
        let mut stand = Stand::new();
        stand.note_end(ExitStatus::from_raw(libc::SIGUSR1));
        assert!(!stand.saw(libc::SIGTERM));
        assert!(!stand.saw(libc::SIGUSR1));
    }
}
