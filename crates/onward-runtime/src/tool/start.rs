//! Starting and finishing a tool. Start-up is a state, not a lock: the thread that runs the tool's
//! initialiser has already joined the runtime, so the tool may call anything from there.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::Duration;

use super::{Endpoint, Event};
use crate::Thread;
use crate::settings::settings;
use crate::sync::once_box::OnceBox;
use crate::sync::platform::{Reason, now};
use crate::sync::signal::Signal;
use crate::team::HotTeams;
use crate::wait::wait;

/// How an interface for tools, such as OMPT, plugs in.
pub struct Tool {
    /// Looks for a tool and initialises it. Returns whether it wants events.
    pub start: fn() -> bool,
    /// Takes an event.
    pub event: fn(&Thread, &Event<'_>),
    /// Finalises the tool. No event follows.
    pub finish: fn(),
}

const NOT_STARTED: u8 = 0;
const STARTING: u8 = 1;
const ACTIVE: u8 = 2;
const ABSENT: u8 = 3;

/// How long a thread waits for another to initialise the tool before it goes on unobserved. The
/// initialiser may itself be waiting for that thread, or for a lock that it holds.
const LONGEST_START: Duration = Duration::from_secs(2);

static TOOL: OnceBox<Tool> = OnceBox::new();
/// Stored with release and loaded with acquire, so that whoever sees `ACTIVE` sees what the tool's
/// initialiser did.
static PHASE: AtomicU8 = AtomicU8::new(NOT_STARTED);
static STARTED: OnceBox<Signal> = OnceBox::new();

/// Registers the interface through which the first thread to use the runtime looks for a tool.
///
/// # Safety
///
/// The tool lets no other thread use the tasks and teams of its events.
pub unsafe fn register(tool: Tool) {
    drop(TOOL.try_set(Box::new(tool)));
}

pub(super) fn active() -> Option<&'static Tool> {
    TOOL.get().filter(|_| PHASE.load(Acquire) == ACTIVE)
}

/// Starts the tool, or waits for its start, and reports a thread that has just registered.
pub(crate) fn attach_thread(thread: &Thread) {
    let Some(tool) = TOOL.get() else { return };
    let started = STARTED.get_or_init(Signal::default);
    if PHASE
        .compare_exchange(NOT_STARTED, STARTING, Acquire, Acquire)
        .is_ok()
    {
        PHASE.store(
            if thread.run_tool_code(tool.start) {
                ACTIVE
            } else {
                ABSENT
            },
            Release,
        );
        started.notify(1);
    } else {
        let deadline = now() + LONGEST_START;
        let has_started = |_| (PHASE.load(Acquire) != STARTING).into();
        wait(started, 1, has_started, || {
            deadline.checked_sub(now()).map(Reason::AtMost)
        });
    }
    thread.observe_if_due();
}

/// Reports the end of a thread that the tool has been told of.
pub(crate) fn detach_thread(thread: &Thread) {
    if thread.view.announced.replace(false) {
        thread.observed.set(true);
        if thread.is_worker() {
            // Its last region is gone, so the tool's calls into the runtime find it outside any.
            let (last, (_teams, member)) =
                (thread.task_link(), HotTeams::with_initial_team(settings()));
            thread.switch_team(member.implicit_task());
            thread.emit(|| Event::ThreadEnd);
            thread.switch_team(last);
        } else {
            if thread.is_outermost() {
                thread.emit(|| Event::ImplicitTask(Endpoint::End));
            }
            thread.emit(|| Event::ThreadEnd);
        }
        thread.observed.set(false);
    }
}

/// Ends the calling thread's idle workers, reports its own end, and finalises the tool.
pub fn finish() {
    let Some(tool) = active() else { return };
    if let Some(thread) =
        Thread::try_current().filter(|thread| thread.is_outermost() && !thread.in_tool())
    {
        thread.teams.stop_idle_workers();
        detach_thread(thread);
    }
    if PHASE.swap(ABSENT, AcqRel) == ACTIVE {
        match Thread::try_current() {
            Some(thread) => thread.run_tool_code(tool.finish),
            None => (tool.finish)(),
        }
    }
}

/// Gives up on a tool whose initialiser was running on a thread that stayed in the parent.
pub(crate) fn after_fork(survivor: Option<&Thread>) {
    if !survivor.is_some_and(Thread::in_tool) {
        let _ = PHASE.compare_exchange(STARTING, ABSENT, AcqRel, Acquire);
    }
}

impl Thread {
    /// Begins to report for a thread of the program's, if there is a tool and the thread is in no
    /// construct of which the tool would see only the end.
    #[inline]
    pub(crate) fn observe_if_due(&self) {
        if PHASE.load(Acquire) == ACTIVE && !self.observed.get() && self.is_outermost() {
            self.observed.set(true);
            self.announce();
            self.emit(|| Event::ImplicitTask(Endpoint::Begin));
        }
    }

    /// Reports the thread's beginning, once.
    pub(crate) fn announce(&self) {
        if !self.view.announced.replace(true) {
            self.emit(|| Event::ThreadBegin {
                worker: self.is_worker(),
            });
        }
    }
}

/// Whether no tool will ever take another event.
pub(crate) fn is_absent() -> bool {
    PHASE.load(Acquire) == ABSENT
}

/// Whether a tool takes events.
pub(crate) fn is_active() -> bool {
    active().is_some()
}
