//! The hooks through which a tool, such as an OMPT profiler, observes the runtime.
//!
//! The runtime tests one flag of the current thread at each event. If it is set, the event goes to
//! the process's [`Tool`], with no lock of the runtime's held, so the tool may call back in.

mod delivery;
mod event;
mod frames;
mod start;
mod state;

use std::cell::Cell;

pub(crate) use delivery::MemberView;
pub use event::*;
pub use frames::{Frames, InRuntime};
pub use start::{Tool, finish, register};
pub(crate) use start::{after_fork, attach_thread, detach_thread, is_absent, is_active};

use crate::arch;
use crate::{Purpose, Team, Thread};

/// A word that belongs to the tool, in each thread, region and task.
#[derive(Default)]
#[repr(transparent)]
pub struct Data(pub(crate) Cell<u64>);

impl Data {
    /// Where the tool reads and writes it.
    pub fn as_ptr(&self) -> *mut u64 {
        self.0.as_ptr()
    }
}

/// What a tool sees of a task.
#[derive(Default)]
pub struct TaskView {
    /// The tool's word.
    pub data: Data,
    /// The task's part of the stack.
    pub frames: Frames,
    /// Where the task called the runtime, while `frames.enter` is set. Until a task of a
    /// `taskloop` starts, this carries its iterations.
    call_site: Cell<usize>,
}

impl TaskView {
    /// Makes the view of an implicit task as good as new.
    pub(crate) fn clear(&self) {
        self.data.0.set(0);
        self.frames.exit.set(0);
        self.frames.enter.set(0);
    }
}

/// What a tool sees of a region.
#[derive(Default)]
pub struct RegionView {
    /// The tool's word.
    pub data: Data,
    pub(crate) call_site: Cell<usize>,
    /// How many threads, or teams, the construct asked for.
    pub(crate) requested: Cell<u32>,
}

impl RegionView {
    /// The return address of the call that started the region.
    pub fn call_site(&self) -> usize {
        self.call_site.get()
    }
}

#[derive(Default)]
pub(crate) struct ThreadView {
    data: Data,
    /// `None` while the thread works.
    state: Cell<Option<State>>,
    wait_id: Cell<usize>,
    /// Whether the thread is a worker between regions, whose current task is stale.
    idle: Cell<bool>,
    announced: Cell<bool>,
    in_tool: Cell<bool>,
}

impl Team {
    /// How many threads the region has or, in a league, how many teams.
    pub fn parallelism(&self) -> u32 {
        match self.purpose() {
            Purpose::League => self.view.requested.get(),
            _ => self.size(),
        }
    }
}

impl Thread {
    /// Runs a tool's code. The saved call site is restored after, since the tool's own calls into
    /// the runtime overwrite it.
    pub fn run_tool_code<R>(&self, code: impl FnOnce() -> R) -> R {
        let entry = arch::Entry::save();
        let outer = self.view.in_tool.replace(true);
        let result = code();
        self.view.in_tool.set(outer);
        entry.restore();
        result
    }

    /// Whether a tool gets this thread's events.
    #[inline]
    pub fn is_observed(&self) -> bool {
        self.observed.get()
    }

    /// Whether the caller is a tool's code.
    pub fn in_tool(&self) -> bool {
        self.view.in_tool.get()
    }

    /// The tool's word for this thread.
    pub fn tool_data(&self) -> &Data {
        &self.view.data
    }
}
