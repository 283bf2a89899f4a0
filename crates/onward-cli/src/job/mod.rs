//! Runs a command and its descendants so that they cannot tell that Onward stands over them.
//!
//! The command is Onward's child, in Onward's process group, so that it shares the terminal with
//! the rest of its pipeline. Onward blocks every signal and takes them one at a time in
//! [`Job::supervise`], the only place where it sleeps. It adopts the job's orphans, so that the
//! job is always the tree of processes below it.

mod inherited;
mod signals;
mod terminal;
mod tree;
mod witness;

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::sys::prctl;
use nix::unistd::{self, Pid};

use self::signals::Received;
use self::terminal::Terminal;
use self::tree::Change;
use self::witness::Stand;
use crate::program::CannotStart;
use crate::status::say;

/// How long a job has to act on `SIGTERM`: enough for a launcher to pass it to its remote ranks,
/// and a small part of the two seconds in which a deadlocked job must be gone.
const TERMINATION_GRACE: Duration = Duration::from_millis(500);

/// How long killed processes have to disappear. Freeing a few hundred gigabytes takes seconds, and
/// a process in uninterruptible sleep may never go.
const KILL_PATIENCE: Duration = Duration::from_secs(10);

/// How often an ending job is looked at, since only the deaths of children are signalled.
const ENDING_POLL: Duration = Duration::from_millis(10);

/// How a job came to an end.
pub enum Ending {
    /// The command exited or was killed. Its descendants may live on.
    Command(ExitStatus),
    /// The watcher asked for this status.
    Ended(u8),
}

impl Ending {
    /// Gives Onward's exit status, or dies of the signal that the command died of.
    pub fn pass_on(self) -> ExitCode {
        ExitCode::from(match self {
            Self::Ended(status) => status,
            Self::Command(status) => match status.signal() {
                Some(signal) => signals::die_of(signal),
                None => status.code().unwrap_or_default() as u8,
            },
        })
    }
}

/// What other threads can do with a job.
#[derive(Clone)]
pub struct Handle(Arc<Mutex<Shared>>);

#[derive(Default)]
struct Shared {
    /// Children that Onward had before the job, such as the `tee` of a shell's `2> >(tee log)`.
    strangers: Vec<Pid>,
    witness: Stand,
    /// Set by [`Handle::end`].
    requested_status: Option<u8>,
    /// Set by [`Handle::hold`].
    held: bool,
}

impl Shared {
    /// Notes the end of a child that is not the command, since its pid may be used again.
    fn forget(&mut self, child: Pid, status: ExitStatus) {
        self.strangers.retain(|&it| it != child);
        if self.witness.holds(child) {
            self.witness.note_end(status);
        }
    }
}

impl Handle {
    /// Says that [`Handle::end`] is coming. The job lasts until then, even if the command exits.
    pub fn hold(&self) {
        self.lock().held = true;
    }

    /// Has every process of the job ended, and [`Job::supervise`] return this status.
    pub fn end(&self, status: u8) {
        self.lock().requested_status = Some(status);
        signals::send(unistd::getpid().as_raw(), libc::SIGCHLD);
    }

    /// Whether a child of Onward is the command or an orphan of the job, and not a bystander.
    pub fn includes_child(&self, pid: u32) -> bool {
        let (pid, shared) = (Pid::from_raw(pid as i32), self.lock());
        !shared.strangers.contains(&pid) && !shared.witness.holds(pid)
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A running command and its descendants.
pub struct Job {
    command: Pid,
    terminal: Option<Terminal>,
    shared: Handle,
}

impl Job {
    /// Starts the command. Onward must have no second thread yet, as that would take signals.
    ///
    /// Onward then lets go of every descriptor that it inherited but standard error. Files that
    /// the user may name as `/dev/stdout` or `/dev/fd/N` must be opened before this call.
    pub fn start(mut command: Command) -> Result<Self> {
        prctl::set_child_subreaper(true).context("cannot adopt the job's orphans")?;
        let strangers = tree::children();
        let terminal = Terminal::open();
        inherited::pass_to(&mut command, signals::block_all()?);
        let child = command.spawn().map_err(|cause| CannotStart {
            program: command.get_program().into(),
            cause,
        })?;
        inherited::release_descriptors();
        let shared = Shared {
            strangers,
            witness: Stand::new(),
            ..Shared::default()
        };
        Ok(Self {
            command: Pid::from_raw(child.id() as i32),
            terminal,
            shared: Handle(Arc::new(Mutex::new(shared))),
        })
    }

    /// The process id of the command.
    pub fn command(&self) -> u32 {
        self.command.as_raw() as u32
    }

    pub fn handle(&self) -> Handle {
        self.shared.clone()
    }

    /// Stands in for the command until it ends, or until another thread asks for the job's end.
    pub fn supervise(mut self) -> Result<Ending> {
        let ending = loop {
            let signal = signals::receive();
            if signal.number != libc::SIGCHLD {
                self.forward(&signal);
            } else if !self.shared.lock().held
                && let Some(status) = self.reap().context("lost track of the command")?
            {
                break Ending::Command(status);
            } else if let Some(status) = self.shared.lock().requested_status {
                break Ending::Ended(status);
            }
        };
        self.shared.lock().witness = Stand::default();
        if let Ending::Ended(_) = ending {
            self.end();
        }
        Ok(ending)
    }

    /// Passes a signal on, unless the command has had it already.
    fn forward(&mut self, signal: &Received) {
        let to_whole_group =
            signal.is_from_terminal() || self.shared.lock().witness.saw(signal.number);
        if signal.sender == Some(self.command) || signal.sender == Some(unistd::getpid()) {
            return;
        }
        let group = unistd::getpgid(Some(self.command)).ok();
        if signal.number == libc::SIGCONT {
            self.terminal.iter_mut().for_each(Terminal::hand_back);
        }
        let leads_own_group = group == Some(self.command);
        if leads_own_group && (to_whole_group || signal.number == libc::SIGCONT) {
            // Run directly, it would have led the group that the signal was meant for.
            signals::send(-self.command.as_raw(), signal.number);
        } else if !to_whole_group || group != Some(unistd::getpgrp()) {
            signals::send(self.command.as_raw(), signal.number);
        }
    }

    /// Collects every child that has ended, and returns the command's status if it is among them.
    fn reap(&mut self) -> io::Result<Option<ExitStatus>> {
        while let Some((pid, change)) = tree::changed_child()? {
            match change {
                Change::Ended(status) if pid == self.command => return Ok(Some(status)),
                Change::Ended(status) => self.shared.lock().forget(pid, status),
                Change::Stopped(signal) if pid == self.command => self.follow_stop(signal),
                Change::Stopped(_) | Change::Traced => {}
            }
        }
        Ok(None)
    }

    /// Stops as the command has, so that the shell takes the terminal back.
    ///
    /// A `SIGSTOP` away from the terminal comes from a tool that knows the command's pid, and will
    /// continue only that.
    fn follow_stop(&mut self, signal: i32) {
        let in_foreground = self
            .terminal
            .as_mut()
            .is_some_and(|it| it.note_stop(self.command));
        if in_foreground || signal != libc::SIGSTOP {
            signals::act_on(signal);
        }
    }

    /// Ends every process of the job, however it has detached itself.
    fn end(&self) {
        self.signal_all(&[libc::SIGTERM, libc::SIGCONT]);
        let mut survivors = self.drain(&[], TERMINATION_GRACE);
        if !survivors.is_empty() {
            survivors = self.drain(&[libc::SIGKILL], KILL_PATIENCE);
        }
        self.terminal.iter().for_each(Terminal::restore);
        for pid in survivors {
            say(format_args!(
                "process {pid} did not end: it is another user's, or in uninterruptible sleep"
            ));
        }
    }

    /// Sends `signals` in rounds until the job is gone, or returns what is left after `patience`.
    /// A child that is forked between two rounds is adopted, and caught by the next.
    fn drain(&self, signals: &[i32], patience: Duration) -> Vec<Pid> {
        let deadline = Instant::now() + patience;
        loop {
            while let Ok(Some(_)) = tree::changed_child() {}
            let left = self.signal_all(signals);
            if left.is_empty() || Instant::now() > deadline {
                return left;
            }
            std::thread::sleep(ENDING_POLL);
        }
    }

    fn signal_all(&self, signals: &[i32]) -> Vec<Pid> {
        let members = tree::descendants(self.command, &self.shared.lock().strangers);
        for &signal in signals {
            members
                .iter()
                .for_each(|pid| signals::send(pid.as_raw(), signal));
        }
        members
    }
}
