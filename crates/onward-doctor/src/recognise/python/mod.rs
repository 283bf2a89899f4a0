//! CPython: its GIL, the objects that scripts wait on, and the frames of scripts.
//!
//! | module | reads |
//! |---|---|
//! | `objects` | what a thread waits for in a method of the standard library |
//! | `holders` | who holds a lock, and where it was taken |
//! | `pools`, `casualties` | who would do a piece of work, and who has died |
//! | `event_loop`, `tasks` | asyncio |
//! | `xdist` | which threads only carry a test run's messages |
//! | `loops`, `deeds`, `mentions` | what a loop does that sleeps between its laps |
//! | `limits` | whether such a loop will give up |

mod casualties;
mod deeds;
mod event_loop;
mod holders;
mod limits;
mod loops;
mod mentions;
mod objects;
mod pools;
mod script;
mod tasks;
mod xdist;

use onward_stacks::python::Call;
use onward_stacks::{Frame, PhysicalFrame};

use self::loops::Pause;
use self::script::Script;
pub(crate) use self::tasks::{TaskSample, read as read_tasks};
use super::futex::{Futex, Waiter};
use super::inspector::Inspector;
use super::library::Library;
use super::routine::{Nap, Routine};
use super::script_notes::SharedLock;
use crate::snapshot::{
    Activity, Casualty, EventKind, Holder, Lock, LockKind, ScriptCall, Thread, Tid, Wait,
    signal_set,
};
use crate::system::syscall::{Blocking, Syscall};
use crate::system::timeout::Timeout;

/// How many frames lie at most between a sleep and an extension module's function that made it.
const EXTENSION_DEPTH: usize = 6;

const INTERPRETER: Library = Library {
    stems: &["python", "python2", "python3", "libpython*"],
    interpreter_signals: signal_set(&[libc::SIGINT]),
    waiters: &[
        (
            "PyThread_acquire_lock",
            Waiter::Event(EventKind::PythonLock),
        ),
        ("_PyParkingLot_Park", Waiter::Event(EventKind::PythonLock)),
    ],
    read_futex: Some(gil_wait),
    read_sleeper: Some(read_sleeper),
    read_routine: Some(read_routine),
    describe: Some(add_script_frames),
    ..Library::PLAIN
};

pub(super) const LIBRARIES: &[Library] = &[
    INTERPRETER,
    Library {
        stems: &["_ctypes"],
        ..Library::PLAIN
    },
];

pub(crate) fn is_interpreter(module: &str) -> bool {
    INTERPRETER.owns(module)
}

/// The thread's wait for a GIL, if the futex belongs to one that another holds. A waiter wakes every
/// few milliseconds to ask the holder to let go, and then waits again.
fn gil_wait(process: &Inspector, tid: Tid, futex: &Futex) -> Option<Wait> {
    let id = process.python()?.gil_at(futex.word)?.holder?;
    let holder = process.target.thread_known_as(id)?;
    (holder != tid).then(|| {
        Wait::Lock(Lock {
            kind: LockKind::Gil,
            object: process.target.object(futex.word),
            holder: Holder::Thread { tid: holder },
            heir: None,
            anyone_may_release: false,
        })
    })
}

/// Who holds the GIL, if that is what `activity` waits for.
pub(crate) fn gil_holder(activity: &Activity) -> Option<Tid> {
    match activity {
        Activity::Waiting(Wait::Lock(Lock {
            kind: LockKind::Gil,
            holder: Holder::Thread { tid },
            ..
        })) => Some(*tid),
        _ => None,
    }
}

fn add_script_frames(process: &Inspector, thread: &mut Thread, stack: &[PhysicalFrame]) {
    let mut threads = process.target.threads().iter();
    if let Some(python) = process.python()
        && let Some(status) = threads.find(|status| status.tid == thread.tid)
    {
        python.weave(status.own_id(), stack, &mut thread.stack);
    }
}

/// Says what a sleeping thread waits for in its script's terms.
fn read_sleeper(process: &Inspector, thread: &mut Thread, call: &Syscall) {
    let is_native = matches!(
        thread.wait(),
        Some(Wait::Lock(_) | Wait::Team(_) | Wait::Call { .. })
    );
    let Some(script) = Script::of(process).filter(|_| !is_native) else {
        return;
    };
    let calls = script.calls(thread.tid);
    let is_writing = matches!(thread.wait(), Some(Wait::Io(wait)) if wait.writing);
    let is_timed = thread.activity == Activity::Sleeping;
    let found = match event_loop::polling(script, thread.tid, &thread.activity) {
        _ if is_timed => None,
        Some(activity) => Some((activity, ScriptCall::default())),
        None => awaited(script, thread.tid, &calls, call, Some(&thread.activity)),
    };
    // The lock of a pipe's writing end is taken only by a thread that has something to send.
    let is_sending = is_writing
        || calls
            .iter()
            .take(2)
            .any(|call| matches!(&*call.function(), "put" | "_feed"))
            && matches!(found, Some((Activity::Waiting(Wait::Lock(_)), _)));
    let found_wait = found.is_some();
    if let Some((activity, mut call)) = found {
        call.is_parked = thread.tid == process.target.pid() && objects::is_parked(&calls);
        (thread.activity, thread.script) = (activity, Some(call));
    }
    thread.service |= thread.wait().is_some() && xdist::is_idle(&calls);
    // Rebuilding a result from its pickle may sleep, or wait in an extension module.
    let is_reaping = matches!(thread.wait(), Some(Wait::Child { .. }));
    let is_fetching = found_wait
        || is_reaping
        || Timeout::of(call).is_some()
        || call.descriptors().is_some() && !is_timed;
    if pools::is_idle(&calls) && is_fetching && !is_sending
        || matches!(
            thread.wait(),
            Some(Wait::Event {
                kind: EventKind::Work,
                ..
            })
        )
    {
        thread.service = true;
        thread.script.get_or_insert_default();
    }
}

fn awaited<'s>(
    script: Script<'s>,
    tid: Tid,
    calls: &[Call<'s>],
    call: &Syscall,
    blocked: Option<&Activity>,
) -> Option<(Activity, ScriptCall)> {
    let on_futex = call.blocking() == Blocking::Futex;
    let lock = on_futex.then(|| {
        script
            .python
            .awaited_lock(script.own_id(tid), Futex::new(call).word)
    });
    let lock = lock.flatten();
    // Code that is called from Python may sleep on a futex of its own.
    (lock.is_some() || !on_futex).then_some(())?;
    objects::awaited(script, calls, lock, blocked)
}

/// Reads the loop around a sleep that the interpreter itself makes.
fn read_routine(process: &Inspector, nap: &Nap) -> Option<Routine> {
    let script = Script::of(process)?;
    let calls = Some(script.calls(nap.tid)).filter(|calls| !calls.is_empty())?;
    let frames = process
        .space
        .symbols(&nap.stack[..nap.stack.len().min(EXTENSION_DEPTH)]);
    if frames.iter().any(|frame| {
        frame.user
            && frame
                .module
                .as_ref()
                .is_some_and(|path| path.contains(".so"))
    }) {
        return None;
    }
    if pools::is_idle(&calls) && nap.untimed.is_some() {
        return Some(Routine::Serves);
    }
    let retries = |activity, call| Routine::Retries {
        state: 0,
        activity,
        call: Some(call),
        test: None,
    };
    if let Some(untimed) = &nap.untimed
        && let Some(activity) = event_loop::polling(script, nap.tid, untimed)
    {
        return Some(match activity {
            Activity::Sleeping => Routine::Advances,
            activity => retries(activity, ScriptCall::default()),
        });
    }
    let call = Timeout::of(nap.call).map_or(*nap.call, |timeout| timeout.removed());
    let found = awaited(script, nap.tid, &calls, &call, nap.untimed.as_ref());
    if let Some((activity, call)) = found
        .clone()
        .filter(|(_, call)| call.function == "joblib.Parallel")
    {
        return Some(retries(activity, call));
    }
    let found = found.or_else(|| Some((nap.untimed.clone()?, ScriptCall::default())));
    let pause = found.map(|(activity, call)| Pause::new(activity, call, &calls));
    Some(loops::routine(script, &calls, pause))
}

/// What the running thread `tid` does, if its script spins.
pub(crate) fn script_spin(process: &Inspector, tid: Tid) -> Option<Routine> {
    let script = Script::of(process)?;
    loops::spin(script, &script.calls(tid))
}

/// Whether the thread `tid` is in a script's loop that watches the clock.
pub(super) fn has_deadline(process: &Inspector, tid: Tid) -> bool {
    Script::of(process).is_some_and(|script| loops::has_deadline(script, &script.calls(tid)))
}

/// Where the script took the lock at `address`.
pub(crate) fn lock_site(process: &Inspector, address: u64) -> Option<Frame> {
    let claims = process.script.claims.get()?;
    let shared = || {
        shared_locks(process)
            .into_iter()
            .find(|lock| lock.address == address)
    };
    (claims
        .get(&address)
        .and_then(|claims| claims.first().cloned()))
    .or_else(|| Some(shared()?.claim))?
    .site
}

/// The locks between processes that the script holds.
pub(crate) fn shared_locks(process: &Inspector) -> Vec<SharedLock> {
    Script::of(process).map_or_else(Vec::new, holders::shared_locks)
}

/// The id and the calls of each task that is on no thread's stack.
pub(crate) fn task_calls<'s>(process: &'s Inspector) -> impl Iterator<Item = (Tid, Vec<Call<'s>>)> {
    (Script::of(process).into_iter()).flat_map(event_loop::suspended_tasks)
}

/// Those whom the script has started, and who are gone.
pub(crate) fn casualties(process: &Inspector) -> Vec<Casualty> {
    Script::of(process).map_or_else(Vec::new, casualties::find)
}
