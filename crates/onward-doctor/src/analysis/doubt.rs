//! The ways out of a wait that lie beyond the job's threads. Any one of them forbids a proof.

use std::fmt;

use nix::sys::signal::Signal;

use crate::snapshot::{Object, OutsideWriter, Process, Thread, Wait};

const fn mask(signals: &[i32]) -> u64 {
    match signals {
        [] => 0,
        [first, rest @ ..] => 1 << (*first - 1) | mask(rest),
    }
}

/// What `alarm` and `setitimer` send. Their timers are invisible, so a handler stands for one.
const TIMER_SIGNALS: u64 = mask(&[libc::SIGALRM, libc::SIGVTALRM, libc::SIGPROF]);

/// glibc's own two signals, and those that dump core by default. Language runtimes catch these to
/// print a backtrace, not to go on.
const DISREGARDED_SIGNALS: u64 = mask(&[
    32,
    33,
    libc::SIGQUIT,
    libc::SIGILL,
    libc::SIGTRAP,
    libc::SIGABRT,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGSEGV,
    libc::SIGXCPU,
    libc::SIGXFSZ,
    libc::SIGSYS,
]);

/// Shells and interpreters catch these whatever their script does.
const ROUTINE_SIGNALS: u64 = mask(&[libc::SIGINT, libc::SIGCHLD]);

/// The signals whose handlers can run. One that every thread blocks, as a handler does its own,
/// stays blocked if all those threads wait for nothing but each other.
fn live_handlers(process: &Process) -> u64 {
    let out_of_reach = |thread: &Thread| match thread.wait().filter(|_| thread.still) {
        Some(Wait::Join { .. }) => thread.blocked_signals,
        Some(Wait::Lock(lock)) if lock.object.shared_with.is_none() => thread.blocked_signals,
        _ => 0,
    };
    let mut blocked = process.caught_signals;
    for thread in &process.threads {
        blocked &= out_of_reach(thread);
        if blocked == 0 {
            break;
        }
    }
    process.caught_signals & !blocked
}

/// A reason why a wait may yet end, although no thread of the job is going to end it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    Timer,
    Tracer,
    Signal(i32),
    SharedMemory,
    Writer(OutsideWriter),
    HiddenPeer,
    ServiceThread,
    OtherThread,
    Sleeps,
    Unreadable,
}

impl Doubt {
    /// The way out that any wait in `process` has.
    pub fn of_any_wait(process: &Process) -> Option<Self> {
        if process.has_timer || live_handlers(process) & TIMER_SIGNALS != 0 {
            Some(Self::Timer)
        } else if process.outside_writer == Some(OutsideWriter::Process) {
            // A lock's owner may be a thread of the other process, under an id that we misread.
            Some(Self::Writer(OutsideWriter::Process))
        } else {
            process.traced.then_some(Self::Tracer)
        }
    }

    /// The way out of a loop that a scheduler in the process has. Go's takes the thread away from
    /// a goroutine in its handler of `SIGURG`.
    pub fn of_preemption(process: &Process) -> Option<Self> {
        (process.caught_signals & mask(&[libc::SIGURG]) != 0).then_some(Self::Signal(libc::SIGURG))
    }

    /// The further way out that a wait with no owner has, when it watches `objects`.
    pub fn of_ownerless_wait(process: &Process, objects: &[Object]) -> Option<Self> {
        let shared = objects.iter().any(|object| object.shared_with.is_some());
        (shared.then_some(Self::SharedMemory))
            .or(process.outside_writer.map(Self::Writer))
            .or(Self::signal(process, 0))
    }

    /// The way out that a pipe has through `peer`, which holds the other end. A handler may write
    /// to it or close it: a pipe to oneself is the usual way to wait for a signal.
    pub fn of_pipe(waiter: &Process, peer: &Process) -> Option<Self> {
        let routine = if waiter.pid == peer.pid {
            0
        } else {
            ROUTINE_SIGNALS
        };
        Self::signal(peer, routine).or((peer.outside_writer == Some(OutsideWriter::AsyncIo))
            .then_some(Self::Writer(OutsideWriter::AsyncIo)))
    }

    fn signal(process: &Process, ignore: u64) -> Option<Self> {
        let caught = live_handlers(process) & !DISREGARDED_SIGNALS & !ignore;
        (caught != 0).then(|| Self::Signal(caught.trailing_zeros() as i32 + 1))
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Signal(number) => {
                let name = Signal::try_from(number)
                    .map_or_else(|_| format!("signal {number}"), |signal| signal.to_string());
                return write!(f, "the handler of {name} could end the wait");
            }
            Self::Timer => "a timer could end the wait",
            Self::Tracer => "a debugger is attached",
            Self::SharedMemory => "the memory is shared, so another process could write to it",
            Self::Writer(OutsideWriter::AsyncIo) => "asynchronous I/O could end the wait",
            Self::Writer(OutsideWriter::Device) => "a device could write to the memory",
            Self::Writer(OutsideWriter::Process) => "another process has the same address space",
            Self::HiddenPeer => "a process that Onward cannot see could end the wait",
            Self::ServiceThread => "a library's own thread could end the wait",
            Self::OtherThread => "another thread could change the loop's variables",
            Self::Sleeps => "the loop sleeps between its rounds, which may be meant",
            Self::Unreadable => "Onward cannot tell what would end the wait",
        })
    }
}
