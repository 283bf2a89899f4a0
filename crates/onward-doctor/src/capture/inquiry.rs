//! Asks a stuck process what `/proc` does not show: whether an `alarm` is pending, and whose its
//! signal handlers are. One of its threads is stopped, and made to call `getitimer` and
//! `rt_sigaction`. This is done only before a job is ended.

use std::io;
use std::time::Duration;

use crate::recognise::{Inspector, handlers};
use crate::snapshot::{Process, Thread, Tid, Wait, signal_set};
use crate::system::context;
use crate::system::live::{Moment, Tracee, procfs, stop};
use crate::system::syscall::Invocation;

const TIMERS: [i32; 3] = [libc::ITIMER_REAL, libc::ITIMER_VIRTUAL, libc::ITIMER_PROF];

/// The words of a `struct itimerval`, and of the kernel's `struct sigaction`.
type Reply = [u64; 4];

/// What a process has answered. It holds for as long as the process does not run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Answers {
    has_alarm: bool,
    /// The signals that were taken for a library's or an interpreter's, and are the program's own.
    own_signals: u64,
}

impl Answers {
    pub fn add_to(self, process: &mut Process) {
        process.has_timer |= self.has_alarm;
        process.library_signals &= !self.own_signals;
        process.interpreter_signals &= !self.own_signals;
    }

    /// Whether they leave the process a way out.
    pub fn give_hope(self) -> bool {
        self.has_alarm || self.own_signals != 0
    }
}

/// The thread to ask. One that has written part of its data comes last, as its call must then be
/// finished under ptrace.
pub(crate) fn informant(process: &Process) -> Option<Tid> {
    let is_writing =
        |thread: &Thread| matches!(thread.wait(), Some(Wait::Io(wait)) if wait.writing);
    let waiters = process
        .threads
        .iter()
        .filter(|thread| thread.wait().is_some());
    let chosen = waiters.min_by_key(|thread| (thread.service, is_writing(thread)))?;
    Some(chosen.tid)
}

/// # Errors
///
/// If the thread could not be stopped, or a signal came for it: it may not be stuck after all.
pub(crate) fn ask(process: &Process, tid: Tid, inspector: &Inspector) -> io::Result<Answers> {
    if procfs::has_own_seccomp_filter(tid) {
        // A call that the filter does not expect may kill it.
        return Ok(Answers {
            has_alarm: process.can_alarm,
            own_signals: 0,
        });
    }
    let gate =
        context::find_gate(inspector.layout(), inspector.target).ok_or(io::ErrorKind::NotFound)?;
    let excused = process.library_signals | process.interpreter_signals;
    let signals = move || (1..=64).filter(move |&signal| excused & signal_set(&[signal]) != 0);
    let question = move |tracee: &mut Tracee| {
        let mut has_alarm = false;
        for timer in TIMERS {
            let get = |reply| Invocation::new(libc::SYS_getitimer, [timer as u64, reply]);
            let [_, _, seconds, microseconds] = reply_to(tracee, gate, get)?;
            has_alarm |= (seconds, microseconds) != (0, 0);
        }
        let handler = |signal: i32| {
            let get = |reply| {
                let arguments = [signal as u64, 0, reply, size_of::<u64>() as u64];
                Invocation::new(libc::SYS_rt_sigaction, arguments)
            };
            Ok((signal, reply_to(tracee, gate, get)?[0]))
        };
        Ok((
            has_alarm,
            signals().map(handler).collect::<io::Result<Vec<_>>>()?,
        ))
    };
    let ((has_alarm, handlers), _hold) = stop(&[tid], Moment::Any, question).remove(0)?;
    let own =
        (handlers.into_iter()).filter(|&(_, handler)| !handlers::is_borrowed(inspector, handler));
    Ok(Answers {
        has_alarm,
        own_signals: own.fold(0, |set, (signal, _)| set | signal_set(&[signal])),
    })
}

/// How long it is until the `alarm` of the thread `tid`'s process, if one is pending.
pub(crate) fn time_to_alarm(tid: Tid, inspector: &Inspector) -> Option<Duration> {
    (!procfs::has_own_seccomp_filter(tid)).then_some(())?;
    let gate = context::find_gate(inspector.layout(), inspector.target)?;
    let get = |reply| Invocation::new(libc::SYS_getitimer, [libc::ITIMER_REAL as u64, reply]);
    let question = move |tracee: &mut Tracee| reply_to(tracee, gate, get);
    let ([_, _, seconds, microseconds], _hold) =
        stop(&[tid], Moment::Any, question).remove(0).ok()?;
    let left = Duration::from_secs(seconds).saturating_add(Duration::from_micros(microseconds));
    (!left.is_zero()).then_some(left)
}

/// Makes a call that writes its reply to the given address, and leaves the memory there as it was.
fn reply_to(
    tracee: &mut Tracee,
    gate: u64,
    call: impl FnOnce(u64) -> Invocation,
) -> io::Result<Reply> {
    let start = context::below_stack(&tracee.general, size_of::<Reply>() as u64);
    let addresses = [0, 8, 16, 24].map(|offset| start + offset);
    let read = |tracee: &Tracee| {
        let mut words = Reply::default();
        for (word, address) in words.iter_mut().zip(addresses) {
            *word = tracee.word(address)?;
        }
        io::Result::Ok(words)
    };
    let before = read(tracee)?;
    let (result, reply) = (tracee.invoke(gate, call(start)), read(tracee));
    for (word, address) in before.into_iter().zip(addresses) {
        tracee.set_word(address, word)?;
    }
    match result? {
        0 => reply,
        code => Err(io::Error::from_raw_os_error(-code as i32)),
    }
}
