//! The seam between the runtime and a tool that watches it.
//!
//! The runtime tests one flag of the current thread at each event. If it is set, the event goes to
//! the process's [`Tool`], with no lock of the runtime's held, so the tool may call back in.

mod event;
mod scope;
mod start;

use std::cell::Cell;

pub use event::*;
pub use scope::Inside;
pub use start::{Tool, finish, offer};
pub(crate) use start::{after_fork, is_active, meet, part};

use crate::Thread;
use crate::arch::{self, slot};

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

/// Where a task's own stack frames begin and end, laid out as OpenMP's `ompt_frame_t`.
#[derive(Default)]
#[repr(C)]
pub struct Frames {
    /// The frame that called the task's code; zero unless that is running.
    pub(crate) exit: Cell<usize>,
    /// The frame through which the task has entered the runtime; zero while it is outside.
    pub(crate) enter: Cell<usize>,
    exit_kind: Cell<i32>,
    enter_kind: Cell<i32>,
}

/// What a tool sees of a task.
#[derive(Default)]
pub struct TaskView {
    /// The tool's word.
    pub data: Data,
    /// The task's part of the stack.
    pub frames: Frames,
    /// Where the task called the runtime, while `frames.enter` is set.
    call_site: Cell<usize>,
}

/// What a tool sees of a region.
#[derive(Default)]
pub struct RegionView {
    /// The tool's word.
    pub data: Data,
    pub(crate) call_site: Cell<usize>,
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
    /// Nothing while the thread works.
    state: Cell<Option<State>>,
    wait_id: Cell<usize>,
    announced: Cell<bool>,
    in_tool: Cell<bool>,
}

impl Thread {
    /// Reports an event if a tool is present.
    #[inline(always)]
    pub fn emit<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        if self.observed.get() {
            self.deliver(event);
        }
    }

    #[cold]
    #[inline(never)]
    fn deliver<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        let event = event();
        // A tool that takes an OpenMP lock in a callback would otherwise recurse without end.
        if self.in_tool() && matches!(event, Event::Mutex { .. } | Event::Flush) {
            return;
        }
        if let Some(tool) = start::active() {
            self.run_tool_code(|| (tool.event)(self, &event));
        }
    }

    /// Runs a tool's code, whose own calls into the runtime must not pass for the program's.
    pub fn run_tool_code<R>(&self, code: impl FnOnce() -> R) -> R {
        let site = arch::read_slot::<{ slot::RETURN_ADDRESS }>();
        let frame = arch::read_slot::<{ slot::FRAME }>();
        let outer = self.view.in_tool.replace(true);
        let result = code();
        self.view.in_tool.set(outer);
        arch::write_slot::<{ slot::RETURN_ADDRESS }>(site);
        arch::write_slot::<{ slot::FRAME }>(frame);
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

    /// The return address of the program's call that the runtime is serving.
    pub fn call_site(&self) -> usize {
        let view = &self.task().view;
        match view.frames.enter.get() {
            0 => arch::read_slot::<{ slot::RETURN_ADDRESS }>(),
            _ => view.call_site.get(),
        }
    }

    /// What the thread is doing, and what it waits for. Safe in a signal handler.
    pub fn state(&self) -> (State, usize) {
        let working = || {
            if self.team().level() == 0 {
                State::WorkSerial
            } else {
                State::WorkParallel
            }
        };
        (
            self.view.state.get().unwrap_or_else(working),
            self.view.wait_id.get(),
        )
    }
}
