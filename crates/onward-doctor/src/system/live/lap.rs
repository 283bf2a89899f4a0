//! Follows a thread once round a loop, to see which system calls it makes and what comes of them.
//!
//! The thread is interrupted once, in its sleep, which the kernel then resumes. After that it stops
//! only at the start and the end of each call, which cuts nothing short. It is let go at the first
//! signal, and before any call that is not known to be harmless.

use std::io;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use super::descriptor_table::{LAST_STANDARD, link};
use super::descriptors::parse_address;
use super::tracee::{Moment, Tracee};
use super::{short_call, stop};
use crate::snapshot::Tid;
use crate::system::arch::General;
use crate::system::attempt::{self, Outcome};
use crate::system::file_lock::FileLock;
use crate::system::syscall::Syscall;

/// A debugger cannot attach to a thread that is being followed, so a longer lap is not waited for.
const LONGEST_LAP: Duration = Duration::from_secs(12);

/// A lap with more calls does more than try something again.
const MOST_CALLS: usize = 64;

/// What is to be found out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Wanted {
    /// The registers with which the thread enters this sleep.
    Registers(Syscall),
    /// Those, and what it does from one such sleep to the next.
    Lap(Syscall),
    /// What a thread that never sleeps does from one failure to the next.
    Spin,
}

/// A call that came to nothing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Attempt {
    /// The same as a call that waits, with the file and the lock if it asked for one.
    WouldBlock(Syscall, Option<(String, FileLock)>),
    /// The creation of a file or a link that exists already, which is how some locks are taken.
    Taken(String),
    /// A look for a path, and whether that exists.
    Path(String, bool),
    /// A connection to this address.
    Connection(Option<String>),
}

/// What was seen of a thread.
pub(crate) struct Lap {
    /// As they were in its sleep, or in the call that failed.
    pub general: General,
    /// Empty if it got somewhere.
    pub attempts: Vec<Attempt>,
}

/// Starts to follow `tid`. The result comes when the thread has gone round.
pub(crate) fn follow(tid: Tid, wanted: Wanted) -> io::Result<Receiver<io::Result<Lap>>> {
    let (lap, hold) = stop::trace(tid, Moment::HARMLESS, move |tracee| {
        let lap = run(tracee, wanted);
        tracee.leave_call().and(lap)
    })?;
    hold.forgo();
    Ok(lap)
}

fn run(tracee: &mut Tracee, wanted: Wanted) -> io::Result<Lap> {
    let deadline = Instant::now() + LONGEST_LAP;
    let lap = |tracee: &Tracee, attempts| {
        Ok(Lap {
            general: tracee.general,
            attempts,
        })
    };
    let mut anchor = match wanted {
        Wanted::Registers(sleep) | Wanted::Lap(sleep) => Some((sleep.pc, sleep.sp)),
        Wanted::Spin => None,
    };
    let (mut attempts, mut has_begun) = (Vec::new(), false);
    for _ in 0..MOST_CALLS {
        short_call::finish(tracee);
        let call = tracee.next_call(deadline)?;
        let is_anchor = anchor == Some((call.pc, call.sp));
        if is_anchor && (has_begun || matches!(wanted, Wanted::Registers(_))) {
            return lap(tracee, attempts);
        }
        if !attempt::may_be_followed(&call) {
            break;
        }
        has_begun |= is_anchor;
        let result = tracee.complete_call(deadline)?;
        let file = |descriptor| link(tracee.tid(), descriptor);
        let attempt = match attempt::outcome(&call, result) {
            Outcome::Aside => None,
            // A retry may say that it is still trying.
            Outcome::Moved(descriptor) if descriptor <= LAST_STANDARD => None,
            // It may be a log, or a library's look at the file that it is about to lock.
            Outcome::Moved(descriptor)
                if file(descriptor).is_some_and(|path| path.starts_with('/')) =>
            {
                None
            }
            Outcome::Moved(_) | Outcome::Acted => break,
            Outcome::WouldBlock(waiting) => {
                let request = |at: u64| {
                    let word =
                        |index: u64| Some(tracee.word(at.checked_add(8 * index)?).ok()? as i64);
                    Some([word(0)?, word(1)?, word(2)?])
                };
                let lock = (waiting.descriptors()).and_then(|wait| FileLock::wanted(wait, request));
                let lock = lock.and_then(|lock| Some((file(call.arguments[0] as u32)?, lock)));
                Some(Attempt::WouldBlock(waiting, lock))
            }
            Outcome::Looked(address, exists) => {
                path(tracee, address).map(|path| Attempt::Path(path, exists))
            }
            Outcome::Taken(address) => path(tracee, address).map(Attempt::Taken),
            Outcome::Refused => {
                let [_, address, length, ..] = call.arguments;
                let length = (length as usize).min(size_of::<libc::sockaddr_storage>());
                Some(Attempt::Connection(parse_address(&Vec::from_iter(
                    bytes(tracee, address).take(length),
                ))))
            }
        };
        if anchor.is_none() && matches!(attempt, Some(Attempt::WouldBlock(..))) {
            (anchor, has_begun) = (Some((call.pc, call.sp)), true);
        }
        attempts.extend(attempt.filter(|_| has_begun));
    }
    lap(tracee, Vec::new())
}

fn bytes(tracee: &Tracee, address: u64) -> impl Iterator<Item = u8> {
    let words = (address..u64::MAX).step_by(size_of::<u64>());
    words
        .map_while(|at| tracee.word(at).ok())
        .flat_map(u64::to_ne_bytes)
}

/// The path at `address`, unless it is empty, as `fstat` passes it.
fn path(tracee: &Tracee, address: u64) -> Option<String> {
    let bytes = bytes(tracee, address).take(libc::PATH_MAX as usize);
    let bytes = Vec::from_iter(bytes.take_while(|&byte| byte != 0));
    (!bytes.is_empty()).then(|| String::from_utf8_lossy(&bytes).into())
}
