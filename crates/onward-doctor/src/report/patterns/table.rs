//! Every pattern, with its advice.

use super::Pattern;
use super::signs::*;
use crate::diagnosis::Kind::{
    EndlessLoop, EndlessPoll, LostInFork, NoWaker, SelfDeadlock, Stalled, WaitCycle,
};
use crate::snapshot::{EventKind, Holder, Library, LockKind, LoopExit, TeamWaitKind, Wait};

/// What a row leaves unsaid: any call, in any context.
const ANY: Pattern = Pattern {
    applies: |_, _| true,
    call: None,
    context: None,
    called_back: false,
    line: None,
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
        wait.library() == Some(Library::Openmp)
            || matches!(wait, Wait::Lock(_) | Wait::Event { .. } | Wait::Loop(_))
    },
    because: "`{callee}`, a tool's callback, re-enters a runtime that holds its own lock",
    entered: "enters the runtime, which calls the tool with its lock held",
    ..ANY
};

const SPIN_LOCK: Pattern = Pattern {
    applies: |kind, wait| kind == EndlessPoll && polls(wait),
    help: "this loop waits for a lock that is never released: look for a path that takes it twice, \
           in another order, or without releasing it",
    ..ANY
};

const PIPE_LEFT_OPEN: &str = "a read ends only when every copy of the pipe's writing end is \
    closed; close those that are not needed after fork(), or open the pipe with O_CLOEXEC";

const BARRIER_COUNT: &str = "a barrier or latch opens when as many threads have arrived as it was \
    made for; check that count, and that no thread returns early, throws or skips it";

pub(super) static PATTERNS: &[Pattern] = &[
    Pattern {
        applies: |kind, _| kind == Stalled,
        context: Some(|frame| frame.module_name() == Some("srun")),
        because: "srun waits for its tasks, which Slurm starts out of Onward's sight",
        help: "put Onward inside, so that it watches each task: \
               `srun onward run --save DIR -- ./app`",
        ..ANY
    },
    Pattern {
        call: Some(kokkos_allocates),
        because: "`{call}` allocated or freed memory, which fences, inside `{context}`, called \
                  from `{user}`",
        ..KOKKOS_KERNEL
    },
    Pattern {
        call: Some(|frame| in_kokkos(frame, &["deep_copy", "fence"])),
        because: "`{call}` fenced inside `{context}`, called from `{user}`",
        ..KOKKOS_KERNEL
    },
    Pattern {
        call: Some(|frame| kokkos_construct(frame).is_some()),
        because: "`{call}` was launched inside `{context}`, called from `{user}`",
        ..KOKKOS_KERNEL
    },
    // Without debug information, a launch that was inlined leaves no frame.
    Pattern {
        applies: |kind, _| kind == SelfDeadlock,
        context: Some(|frame| in_kokkos(frame, &["fence"])),
        entered: "",
        ..KOKKOS_KERNEL
    },
    Pattern {
        call: Some(|frame| starts(frame, &["acc_"])),
        context: Some(|frame| starts(frame, &["acc_", "GOACC_", "goacc_"])),
        help: "an OpenACC profiling callback must not call back into this runtime: note the event, \
               and act on it after the callback has returned",
        ..TOOL_CALLBACK
    },
    Pattern {
        call: Some(|frame| {
            starts(
                frame,
                &["omp_get_", "omp_in_", "omp_set_num_", "omp_set_dynamic"],
            )
        }),
        context: Some(|frame| starts(frame, &["__kmpc_", "omp_", "ompt_", "GOMP_"])),
        help: "an OMPT tool must not call OpenMP routines from its initializer or its callbacks: \
               use the entry points from `lookup`, or Onward's runtime, which allows the call",
        ..TOOL_CALLBACK
    },
    Pattern {
        applies: |kind, wait| kind == LostInFork && wait.is_openmp(),
        help: "fork() copies only the calling thread, and this OpenMP runtime does not replace the \
               others: fork before the first parallel region, start workers with exec (\"spawn\" \
               in Python), or use Onward's runtime and fork outside any region",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == NoWaker && holder(wait) == Some(Holder::Garbled),
        because: "its memory is not that of a mutex which anybody has locked",
        help: "initialise a mutex before its first use, and see that it is neither freed nor \
               overwritten while it is in use; AddressSanitizer or Valgrind finds where",
        ..ANY
    },
    Pattern {
        applies: needs_own_lock,
        context: Some(|frame| frame.signal),
        because: "the signal handler `{callee}` ran while it was locked",
        entered: "the signal arrived here",
        help: "a signal handler must not lock, allocate or print: set a `volatile sig_atomic_t` \
               flag and act on it outside, or block the signal while the lock is held",
        ..ANY
    },
    Pattern {
        applies: |kind, _| kind == WaitCycle,
        context: Some(|frame| is(frame, &["dlopen", "dlmopen", "dlclose"])),
        because: "`{callee}` runs inside `{context}`, which holds the loader's lock",
        entered: "loads or unloads the library",
        help: "a library's constructors and destructors must not wait for another thread, which \
               may need the loader: move that work to a function that is called after dlopen \
               returns",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == WaitCycle && lock(wait) == Some(LockKind::Gil),
        help: "release the GIL before blocking in native code: Py_BEGIN_ALLOW_THREADS, pybind11's \
               gil_scoped_release, Cython's `with nogil`, or ctypes.CDLL in place of PyDLL",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| {
            matches!(kind, SelfDeadlock | WaitCycle)
                && matches!(lock(wait), Some(LockKind::Once | LockKind::StaticGuard))
        },
        help: "an initialiser must not use what it is initialising, or wait for a thread that \
               does, as at a join or a barrier; initialise first, or move that use to afterwards",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == SelfDeadlock && lock(wait) == Some(LockKind::FortranUnit),
        because: "one I/O statement runs inside another on the same unit",
        help: "a function that is called in the list of a `print`, `write` or `read` must do no \
               I/O on that unit: put its result in a variable first",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == WaitCycle && lock(wait) == Some(LockKind::FortranUnit),
        help: "an I/O statement holds its unit while the functions in its list run: put their \
               results in variables first",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == SelfDeadlock && lock(wait) == Some(LockKind::Critical),
        help: "a critical section must not be entered from inside one of the same name, and all \
               unnamed ones count as one; give the inner one a name of its own, or remove it",
        ..ANY
    },
    Pattern {
        applies: |kind, _| matches!(kind, SelfDeadlock | WaitCycle),
        call: Some(|frame| starts(frame, &["omp_set_nest_lock"])),
        help: "a nest lock belongs to a task and not to its thread, so the holder's child tasks \
               must wait for it too: release it before waiting for them, and take locks in one \
               order",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| {
            needs_own_lock(kind, wait)
                && matches!(lock(wait), Some(LockKind::ReadLock | LockKind::WriteLock))
        },
        help: "a reader-writer lock cannot be upgraded or taken twice: release it, read locks \
               included, before asking again, and take several in one order everywhere",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == SelfDeadlock && matches!(wait, Wait::FileLock { .. }),
        help: "each open() of a file has a lock of its own, so lock through the descriptor that \
               holds it already, or unlock that first",
        ..ANY
    },
    Pattern {
        applies: needs_own_lock,
        context: Some(is_destructor),
        because: "the destructor `{context}` ran while it was locked",
        help: "a destructor that runs under a lock must not take that lock; let the object die \
               after the unlock, for instance by moving it out of the locked scope",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == SelfDeadlock && lock(wait).is_some(),
        context: Some(|frame| {
            frame.user && starts_last(frame, &["{lambda}", "{closure}"]) && !frame.outlined
        }),
        called_back: true,
        help: "a callback that runs under a lock must not take that lock; release it before \
               calling out, or let the callback use a variant that does not lock",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == NoWaker && event(wait) == Some(EventKind::ConditionDestroy),
        because: "other threads still wait on it",
        help: "wake and join a condition variable's waiters before it is destroyed, which for a \
               static object is at exit",
        ..ANY
    },
    Pattern {
        applies: |_, wait| matches!(wait, Wait::Pipe { writing: true, .. }),
        call: Some(|frame| is(frame, &["Queue._feed"])),
        help: "a process cannot exit until what it has put on a multiprocessing.Queue has been \
               read: get every item before join()",
        ..ANY
    },
    Pattern {
        applies: |kind, _| kind == NoWaker,
        call: Some(|frame| is(frame, &["ApplyResult.get", "IMapIterator.next"])),
        help: "a multiprocessing.Pool waits for ever for a task whose worker has died, as in a \
               crash or for lack of memory; ProcessPoolExecutor raises an error instead",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == WaitCycle && matches!(wait, Wait::Pipe { writing: true, .. }),
        help: "a pipe holds little (64 KiB by default), so read it to the end before waiting for \
               the writer, and read a child's two streams together (`communicate()` in Python)",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == WaitCycle && team(wait).is_some(),
        help: "do not hold a lock or a critical section across a barrier, a taskwait or the end of \
               a region that others need it to reach; see that no branch skips its release",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| {
            kind == WaitCycle && matches!(wait, Wait::Pipe { writing: false, .. })
        },
        help: PIPE_LEFT_OPEN,
        ..ANY
    },
    Pattern {
        applies: |kind, wait| {
            kind == WaitCycle && matches!(wait, Wait::Join { .. } | Wait::Child { .. })
        },
        help: "release whatever a thread or process needs in order to finish before waiting for \
               its end",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == NoWaker && team(wait).is_some_and(|it| it.open_events),
        help: "call omp_fulfill_event on every path of a detached task, error paths included",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| {
            let place = team(wait).map(|team| team.kind);
            kind == NoWaker && matches!(place, Some(TeamWaitKind::Ordered | TeamWaitKind::Doacross))
        },
        help: "every iteration that another waits for must run, and must reach its `ordered` \
               source",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| {
            kind == NoWaker && matches!(holder(wait), Some(Holder::Thread { .. }))
        },
        help: "a waiting thread keeps every lock but a condition variable's own; before it waits, \
               release those that its waker needs",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == NoWaker && event(wait) == Some(EventKind::Park),
        context: Some(|frame| starts(frame, &["std::sync::mpsc::", "std::sync::mpmc::"])),
        because: "it is in a channel's `send` or `recv`, and nobody is left to use or drop the \
                  other end",
        help: "a channel closes only when every sender is gone, the one that the others were \
               cloned from included; drop it before receiving to the end",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == NoWaker && event(wait) == Some(EventKind::Future),
        help: "give the promise a value or an exception on every path, or let it be destroyed; a \
               task must not wait for another that is queued behind it in the same pool",
        ..ANY
    },
    Pattern {
        applies: |kind, _| kind == NoWaker,
        call: Some(|frame| is(frame, &["Future.result"])),
        help: "a task must not wait for another that is queued behind it in the same executor, and \
               a future that you made yourself needs a result or an exception on every path",
        ..ANY
    },
    Pattern {
        applies: |kind, _| kind == NoWaker,
        call: Some(|frame| is(frame, &["Queue.join", "JoinableQueue.join"])),
        help: "call task_done() for every item, in a `finally`, and see that no exception has \
               ended a consumer",
        ..ANY
    },
    Pattern {
        applies: |kind, _| kind == NoWaker,
        call: Some(|frame| is(frame, &["Queue.get", "Queue.put"])),
        help: "put an end marker for every consumer, in a `finally`, and see that no exception has \
               ended the queue's other side",
        ..ANY
    },
    Pattern {
        applies: |kind, _| kind == NoWaker,
        call: Some(|frame| {
            is(frame, &["Barrier.wait"]) || starts(frame, &["std::barrier::", "std::latch::"])
        }),
        help: BARRIER_COUNT,
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == NoWaker && event(wait) == Some(EventKind::Barrier),
        help: BARRIER_COUNT,
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == NoWaker && event(wait) == Some(EventKind::Atomic),
        call: Some(|frame| starts(frame, &["std::atomic::wait", "std::__atomic_base::wait"])),
        help: "a store does not end an atomic's wait(): call notify_one() or notify_all() after \
               it, on every path",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == NoWaker && event(wait) == Some(EventKind::PythonLock),
        help: "take locks in one order and not twice (or use RLock), and set an event or release a \
               lock in a `finally`",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == NoWaker && event(wait) == Some(EventKind::Condition),
        help: "a signal that is sent before the wait begins is lost: wait in a loop that tests a \
               flag under the mutex, set that flag and signal on every path, and wake all waiters \
               if it concerns them all",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == NoWaker && lock(wait).is_some(),
        help: "this lock does not record its holder, which is one of these threads or has exited: \
               look for a path that takes it twice, in another order, or without releasing it",
        ..ANY
    },
    Pattern {
        applies: |_, wait| matches!(wait, Wait::Pipe { writing: false, .. }),
        help: PIPE_LEFT_OPEN,
        ..ANY
    },
    Pattern {
        applies: |_, wait| matches!(wait, Wait::Loop(found) if found.exit == LoopExit::NoExit),
        help: "if the source has an exit, the compiler removed it: a flag that another thread or a \
               handler sets must be atomic, and a counter must not overflow",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == EndlessPoll && polls_lock(wait),
        ..SPIN_LOCK
    },
    Pattern {
        context: Some(|frame| frame.depth == 0 && frame.function.as_deref().is_some_and(says_lock)),
        ..SPIN_LOCK
    },
    Pattern {
        line: Some(|line| line.contains("omp_test_") || line.contains("try_lock(")),
        ..SPIN_LOCK
    },
    Pattern {
        applies: |kind, _| kind == EndlessLoop,
        line: Some(|line| line.contains("eof(") || line.contains("scanf(")),
        help: "a stream that is not open, or whose next word cannot be read, never reaches its \
               end: test the read itself, as in `while (in >> x)` or `while (fscanf(...) == 1)`",
        ..ANY
    },
    Pattern {
        applies: |kind, _| matches!(kind, Stalled | EndlessPoll),
        call: Some(|frame| is(frame, &["GOMP_taskyield", "__kmpc_omp_taskyield"])),
        help: "taskyield need not run any other task, so a task must not poll for another's \
               result: order them with `depend` or `taskwait`",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| {
            matches!(kind, Stalled | NoWaker) && wait.library() == Some(Library::Openmp)
        },
        call: Some(in_other_openmp),
        help: "this OpenMP runtime does not record who holds a lock or who is missing at a \
               barrier; `onward run` on Onward's own runtime names the cause",
        ..ANY
    },
];
