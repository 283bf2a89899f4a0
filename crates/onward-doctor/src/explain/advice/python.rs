//! The patterns of Python.

use super::pattern::{ANY, BARRIER_COUNT, Level, Pattern};
use super::predicates::{event, is, lock};
use crate::analysis::Kind::{self, NoWaker, OwnerGone, SelfDeadlock, WaitCycle, WorkerGone};
use crate::snapshot::{LockKind, Loss, Wait, WorkKind};

pub(super) static PATTERNS: &[Pattern] = &[
    Pattern {
        level: Level::Object,
        applies: |kind, wait| kind == WaitCycle && lock(wait) == Some(LockKind::Gil),
        help: "release the GIL before blocking in native code: Py_BEGIN_ALLOW_THREADS, pybind11's \
               gil_scoped_release, Cython's `with nogil`, or ctypes.CDLL in place of PyDLL",
        ..ANY
    },
    Pattern {
        level: Level::Object,
        applies: |_, wait| matches!(wait, Wait::Io(wait) if wait.writing),
        call: Some(|frame| is(frame, &["Queue._feed"])),
        help: "a process cannot exit until what it has put on a multiprocessing.Queue has been \
               read: get every item before join()",
        ..ANY
    },
    Pattern {
        level: Level::Object,
        applies: |_, wait| matches!(wait, Wait::Io(wait) if wait.writing),
        call: Some(|frame| is(frame, &["SimpleQueue.put"])),
        help: "put() on a SimpleQueue blocks while its pipe is full: get every item before join()",
        ..ANY
    },
    Pattern {
        level: Level::Context,
        applies: |kind, wait| is_cycle(kind) && work(wait) == Some(WorkKind::EventLoop),
        call: Some(|frame| is(frame, &["BaseServer.shutdown"])),
        help: "shutdown() waits for serve_forever() to return, so call it from another thread",
        ..ANY
    },
    Pattern {
        level: Level::Object,
        applies: |kind, wait| is_cycle(kind) && work(wait) == Some(WorkKind::EventLoop),
        help: "code on an event loop's thread must not block: `await` the coroutine or make it a \
               task, and keep no `threading` lock across an `await`",
        ..ANY
    },
    Pattern {
        level: Level::Object,
        applies: |kind, wait| is_cycle(kind) && work(wait) == Some(WorkKind::Queued),
        help: "a job must not wait for another that it gives to the same executor: call that \
               directly, or use a second executor",
        ..ANY
    },
    Pattern {
        level: Level::Object,
        applies: |kind, wait| is_cycle(kind) && lock(wait) == Some(LockKind::Import),
        help: "a module must not wait for another thread while it is being imported: move that \
               work into a function that is called afterwards",
        ..ANY
    },
    Pattern {
        level: Level::Object,
        applies: |kind, wait| kind == WaitCycle && lock(wait) == Some(LockKind::Logging),
        help: "a handler formats and writes under its own lock: take no lock in `emit`, `__str__` \
               or `__repr__`, or do not log while holding it",
        ..ANY
    },
    Pattern {
        level: Level::Object,
        applies: |_, wait| matches!(loss(wait), Some(Loss::WorkerReplaced)),
        help: "a multiprocessing.Pool waits for ever for a job whose worker has died, as in a \
               crash, an exit or for lack of memory; ProcessPoolExecutor raises an error instead",
        ..ANY
    },
    Pattern {
        level: Level::Object,
        applies: |_, wait| matches!(loss(wait), Some(Loss::HelperEnded { .. })),
        help: "that thread has printed its exception; one common cause is a result or an exception \
               that cannot be unpickled",
        ..ANY
    },
    Pattern {
        level: Level::Object,
        applies: |_, wait| matches!(loss(wait), Some(Loss::Terminated)),
        help: "leaving `with Pool()` terminates the pool, so get the results inside that block",
        ..ANY
    },
    Pattern {
        level: Level::Object,
        applies: |kind, wait| kind == OwnerGone && lock(wait) == Some(LockKind::Script),
        call: Some(|frame| is(frame, &["Queue.get", "SimpleQueue.get", "SimpleQueue.put"])),
        help: "a process that is killed while it uses a multiprocessing queue leaves that locked for \
               good: stop workers with an end marker, or give each a queue of its own",
        ..ANY
    },
    Pattern {
        applies: |kind, _| matches!(kind, NoWaker | WorkerGone),
        call: Some(|frame| is(frame, &["Queue.join", "JoinableQueue.join"])),
        help: "call task_done() for every item, in a `finally`, and see that no exception ends a \
               consumer",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == NoWaker && event(wait).is_some(),
        call: Some(|frame| is(frame, &["Queue.get"])),
        help: "whoever feeds this queue must put an item or an end marker for every consumer, on \
               every path",
        ..ANY
    },
    Pattern {
        applies: |kind, _| matches!(kind, NoWaker | WorkerGone),
        call: Some(|frame| is(frame, &["Barrier.wait"])),
        help: BARRIER_COUNT,
        ..ANY
    },
];

fn is_cycle(kind: Kind) -> bool {
    matches!(kind, SelfDeadlock | WaitCycle)
}

fn work(wait: &Wait) -> Option<WorkKind> {
    match wait {
        Wait::Work(work) => Some(work.kind),
        _ => None,
    }
}

fn loss(wait: &Wait) -> Option<&Loss> {
    match wait {
        Wait::Work(work) => work.loss.as_ref(),
        _ => None,
    }
}
