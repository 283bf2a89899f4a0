//! Every pattern, and all the advice that Onward gives.

use onward_stacks::Language;

use super::Pattern;
use crate::diagnosis::Kind;
use crate::snapshot::{
    EventKind, Frame, Holder, Library, Lock, LockKind, LoopExit, TeamWaitKind, Wait,
};

/// What a row leaves unsaid: any call, in any context.
const ANY: Pattern = Pattern {
    applies: |_, _| true,
    call: |_| true,
    context: None,
    called_back: false,
    because: "",
    entered: "",
    help: "",
};

const KOKKOS_KERNEL: Pattern = Pattern {
    applies: |_, wait| matches!(wait, Wait::Lock(_)),
    context: Some(|frame| kokkos_construct(frame).is_some()),
    entered: "launches the kernel, which holds its execution space's lock",
    help: "a Kokkos kernel must not fence, deep_copy, launch a kernel, or allocate or free a View, \
           even through a call; do that before the launch and capture the result",
    ..ANY
};

const TOOL_CALLBACK: Pattern = Pattern {
    applies: |_, wait| {
        matches!(
            wait,
            Wait::Call {
                library: Library::Openmp,
                ..
            } | Wait::Lock(_)
                | Wait::Event { .. }
                | Wait::Loop(_)
        )
    },
    because: "`{callee}`, a tool's callback, re-enters a runtime that holds its own lock",
    entered: "enters the runtime, which calls the tool with its lock held",
    ..ANY
};

pub(super) static PATTERNS: &[Pattern] = &[
    Pattern {
        call: |frame| {
            in_kokkos(
                frame,
                &[
                    "View",
                    "SharedAllocation",
                    "kokkos_malloc",
                    "kokkos_free",
                    "resize",
                    "realloc",
                    "create_mirror",
                ],
            ) && !in_kokkos(frame, &["Tools::"])
        },
        because: "`{call}` allocated or freed memory, which fences, inside `{context}`, called from `{user}`",
        ..KOKKOS_KERNEL
    },
    Pattern {
        call: |frame| in_kokkos(frame, &["deep_copy", "fence"]),
        because: "`{call}` fenced inside `{context}`, called from `{user}`",
        ..KOKKOS_KERNEL
    },
    Pattern {
        call: |frame| kokkos_construct(frame).is_some(),
        because: "`{call}` was launched inside `{context}`, called from `{user}`",
        ..KOKKOS_KERNEL
    },
    // Without debug information, a launch that was inlined leaves no frame.
    Pattern {
        applies: |kind, _| kind == Kind::SelfDeadlock,
        context: Some(|frame| in_kokkos(frame, &["fence"])),
        entered: "",
        ..KOKKOS_KERNEL
    },
    Pattern {
        call: |frame| starts(frame, &["acc_"]),
        context: Some(|frame| starts(frame, &["acc_", "GOACC_", "goacc_"])),
        help: "an OpenACC profiling callback must not call back into this runtime: note the event, \
               and act on it after the callback has returned",
        ..TOOL_CALLBACK
    },
    Pattern {
        call: |frame| {
            starts(
                frame,
                &["omp_get_", "omp_in_", "omp_set_num_", "omp_set_dynamic"],
            )
        },
        context: Some(|frame| starts(frame, &["__kmpc_", "omp_", "ompt_", "GOMP_"])),
        help: "an OMPT tool must not call OpenMP routines from its initializer or its callbacks: use \
               the entry points from `lookup`, or Onward's runtime, which allows the call",
        ..TOOL_CALLBACK
    },
    Pattern {
        applies: |kind, wait| {
            kind == Kind::LostInFork
                && matches!(
                    wait,
                    Wait::Call {
                        library: Library::Openmp,
                        ..
                    } | Wait::Team(_)
                )
        },
        help: "fork() copies only the calling thread, and this OpenMP runtime does not replace the \
               others: fork before the first parallel region, start workers with exec (\"spawn\" in \
               Python), or use Onward's runtime and fork outside any region",
        ..ANY
    },
    Pattern {
        applies: needs_own_lock,
        context: Some(|frame| frame.signal),
        because: "the signal handler `{callee}` ran while it was locked",
        entered: "the signal arrived here",
        help: "a signal handler must not lock, allocate or print: set a `volatile sig_atomic_t` flag \
               and act on it outside, or block the signal while the lock is held",
        ..ANY
    },
    Pattern {
        applies: |kind, _| kind == Kind::WaitCycle,
        context: Some(|frame| {
            matches!(
                frame.function.as_deref(),
                Some("dlopen" | "dlmopen" | "dlclose")
            )
        }),
        because: "`{callee}` runs inside `{context}`, which holds the loader's lock",
        entered: "loads or unloads the library",
        help: "a library's constructors and destructors must not wait for another thread, which may \
               need the loader: move that work to a function that is called after dlopen returns",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == Kind::WaitCycle && lock(wait) == Some(LockKind::Gil),
        help: "release the GIL before blocking in native code: Py_BEGIN_ALLOW_THREADS, pybind11's \
               gil_scoped_release, Cython's `with nogil`, or ctypes.CDLL in place of PyDLL",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| {
            matches!(kind, Kind::SelfDeadlock | Kind::WaitCycle)
                && matches!(lock(wait), Some(LockKind::Once | LockKind::StaticGuard))
        },
        help: "an initialiser must not use what it is initialising, even through a call or another \
               thread; move that use to after the initialisation",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == Kind::SelfDeadlock && lock(wait) == Some(LockKind::Critical),
        help: "a critical section must not be entered from inside one of the same name, and all \
               unnamed ones count as one; give the inner one a name of its own, or remove it",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| {
            needs_own_lock(kind, wait)
                && matches!(lock(wait), Some(LockKind::ReadLock | LockKind::WriteLock))
        },
        help: "a reader-writer lock cannot be upgraded or taken twice: release it, read locks \
               included, before asking again",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == Kind::SelfDeadlock && matches!(wait, Wait::FileLock { .. }),
        help: "each open() of a file has a lock of its own, so lock through the descriptor that \
               holds it already, or unlock that first",
        ..ANY
    },
    Pattern {
        applies: needs_own_lock,
        context: Some(is_destructor),
        because: "the destructor `{context}` ran while it was locked",
        help: "a destructor that runs under a lock must not take that lock; let the object die after \
               the unlock, for instance by moving it out of the locked scope",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == Kind::SelfDeadlock && lock(wait).is_some(),
        called_back: true,
        context: Some(|frame| {
            frame.user && starts_last(frame, &["{lambda}", "{closure}"]) && !frame.outlined
        }),
        help: "a callback that runs under a lock must not take that lock; release it before calling \
               out, or let the callback use a variant that does not lock",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| {
            kind == Kind::WaitCycle && matches!(wait, Wait::Pipe { writing: true, .. })
        },
        help: "a pipe holds little (64 KiB by default), so read it to the end before waiting for the \
               writer, and read a child's two streams together (`communicate()` in Python)",
        ..ANY
    },
    Pattern {
        applies: |_, wait| matches!(wait, Wait::Pipe { writing: false, .. }),
        help: "a read ends only when every copy of the pipe's writing end is closed; close those that \
               are not needed after fork(), or open the pipe with O_CLOEXEC",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == Kind::WaitCycle && matches!(wait, Wait::Team(_)),
        help: "do not hold a lock or a critical section across a barrier, a taskwait or the end of a \
               region, when the threads or tasks that it waits for need the same",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| {
            kind == Kind::WaitCycle && matches!(wait, Wait::Join { .. } | Wait::Child { .. })
        },
        help: "release whatever a thread or process needs in order to finish before waiting for \
               its end",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| {
            kind == Kind::NoWaker && matches!(wait, Wait::Team(team) if team.open_events)
        },
        help: "call omp_fulfill_event on every path of a detached task, error paths included",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| {
            kind == Kind::NoWaker
                && matches!(wait, Wait::Team(team) if matches!(team.kind, TeamWaitKind::Ordered | TeamWaitKind::Doacross))
        },
        help: "every iteration that another waits for must run, and must reach its `ordered` \
               source",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| {
            kind == Kind::NoWaker
                && matches!(
                    wait,
                    Wait::Lock(Lock {
                        holder: Holder::Thread { .. },
                        ..
                    })
                )
        },
        help: "a waiting thread keeps every lock but a condition variable's own; before it waits, \
               release those that its waker needs",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == Kind::NoWaker && event(wait) == Some(EventKind::Park),
        context: Some(|frame| starts(frame, &["std::sync::mpsc::", "std::sync::mpmc::"])),
        because: "it is in a channel's `send` or `recv`, and nobody is left to use or drop the other end",
        help: "a channel closes only when every sender is gone, the one that the others were \
               cloned from included; drop it before receiving to the end",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == Kind::NoWaker && event(wait) == Some(EventKind::Future),
        help: "give the promise a value or an exception on every path, or let it be destroyed, \
               which also ends the wait",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == Kind::NoWaker && event(wait) == Some(EventKind::PythonLock),
        help: "take locks in one order and not twice (or use RLock), and set an event or put a \
               queue's end marker in a `finally`",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == Kind::NoWaker && event(wait) == Some(EventKind::Condition),
        help: "a signal that is sent before the wait begins is lost: wait in a loop that tests a flag \
               under the mutex, and set that flag and signal on every path",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == Kind::NoWaker && event(wait) == Some(EventKind::Barrier),
        help: "a barrier opens when as many threads have arrived as it was made for; check that \
               count, and that no thread returns early or skips it",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == Kind::NoWaker && lock(wait).is_some(),
        help: "this lock does not record its holder, which is one of these threads or has exited: \
               look for a path that takes it twice, in another order, or without releasing it",
        ..ANY
    },
    Pattern {
        applies: |_, wait| matches!(wait, Wait::Loop(found) if found.exit == LoopExit::NoExit),
        help: "if the source has an exit, the compiler removed it: a flag that another thread or a \
               handler sets must be atomic, and a counter must not overflow",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| {
            matches!(kind, Kind::Stalled | Kind::NoWaker)
                && matches!(
                    wait,
                    Wait::Call {
                        library: Library::Openmp,
                        ..
                    }
                )
        },
        help: "this OpenMP runtime does not record who holds a lock or who is missing at a barrier; \
               `onward run` on Onward's own runtime names the cause",
        ..ANY
    },
];

/// The advice for a finding that matches no pattern.
pub fn usual_fix(kind: Kind) -> &'static str {
    match kind {
        Kind::SelfDeadlock => {
            "release the lock before this call, or split the function into one that locks and one \
             that expects the lock held"
        }
        Kind::WaitCycle => {
            "take these locks in the same order everywhere, or release one before asking for the \
             next"
        }
        Kind::OwnerGone => {
            "release the lock on every way out of the thread that takes it, early returns, \
             exceptions and cancellation included"
        }
        Kind::LostInFork => {
            "fork() copies only the calling thread, and locks as they stand: fork before starting \
             threads, call exec at once, or guard the lock with pthread_atfork"
        }
        Kind::NoWaker => {
            "make sure that whoever should end this wait does so on every path, errors and early \
             returns included"
        }
        Kind::BarrierMismatch => {
            "every thread must reach the same barriers, those that end worksharing constructs \
             included; move the barrier out of any branch or loop that differs between threads"
        }
        Kind::GridNotResident => {
            "blocks may wait for each other only if all fit on the device at once: size the grid \
             by occupancy and launch it cooperatively, or split the kernel in two"
        }
        Kind::EndlessLoop => {
            "bound the loop with an integer count, and look for what keeps it from advancing: a \
             NaN, a step that is zero or too small, values or links that go round"
        }
        Kind::EndlessPoll => {
            "make sure that the polled value is written on every path, errors and early returns \
             included, and that it is atomic"
        }
        Kind::RankMismatch => {
            "every rank must make the same collective calls in the same order, and each blocking \
             receive needs a send that can start"
        }
        Kind::Stalled => {
            "check what these lines wait for; if the program is only slow, allow it more time"
        }
    }
}

fn lock(wait: &Wait) -> Option<LockKind> {
    match wait {
        Wait::Lock(lock) => Some(lock.kind),
        _ => None,
    }
}

fn event(wait: &Wait) -> Option<EventKind> {
    match wait {
        Wait::Event { kind, .. } => Some(*kind),
        _ => None,
    }
}

/// Whether a thread waits for a lock that it holds, or for one of unknown holder that nobody can release.
fn needs_own_lock(kind: Kind, wait: &Wait) -> bool {
    matches!(kind, Kind::SelfDeadlock | Kind::NoWaker) && lock(wait).is_some()
}

fn starts(frame: &Frame, prefixes: &[&str]) -> bool {
    let name = frame.function.as_deref().unwrap_or_default();
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// Like [`starts`], for the last part of a qualified name.
fn starts_last(frame: &Frame, prefixes: &[&str]) -> bool {
    let last = frame
        .function
        .as_deref()
        .and_then(|name| name.rsplit("::").next());
    prefixes
        .iter()
        .any(|prefix| last.is_some_and(|last| last.starts_with(prefix)))
}

fn is_destructor(frame: &Frame) -> bool {
    frame.user
        && match frame.language {
            Language::Rust => frame
                .function
                .as_ref()
                .is_some_and(|name| name.ends_with("::drop")),
            _ => starts_last(frame, &["~", "__del__"]),
        }
}

fn in_kokkos(frame: &Frame, words: &[&str]) -> bool {
    let name = frame
        .function
        .as_deref()
        .and_then(|name| name.strip_prefix("Kokkos::"));
    name.is_some_and(|name| words.iter().any(|word| name.contains(word)))
}

/// The public name of the construct that a frame runs, since only its class may be left after inlining.
pub(super) fn kokkos_construct(frame: &Frame) -> Option<&'static str> {
    let names = [
        ["parallel_for", "ParallelFor"],
        ["parallel_reduce", "ParallelReduce"],
        ["parallel_scan", "ParallelScan"],
    ];
    names
        .into_iter()
        .find(|names| in_kokkos(frame, names))
        .map(|[public, _]| public)
}
