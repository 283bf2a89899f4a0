//! Where the program's part of the stack ends and the runtime's begins, for each task.
//!
//! If there may be a tool, the library's entry thunks store the caller's stack and frame pointers
//! in the thread slot. The first gives the return address and an exact boundary, whether or not the
//! program keeps frame pointers.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::Release;
use std::sync::atomic::compiler_fence;

use crate::Thread;
use crate::arch::{self, slot};

// What a frame's address is, as `ompt_frame_flag_t` says it.
const OF_THE_PROGRAM: i32 = 0x01;
const CANONICAL_FRAME_ADDRESS: i32 = 0x10;
const FRAME_POINTER: i32 = 0x20;
const STACK_ADDRESS: i32 = 0x30;

/// Larger than any likely frame, so an address further away is left over from an earlier call.
const NEAR: usize = 1 << 20;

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

impl Frames {
    /// Notes that the runtime is about to call the task's code, and gives the place for the frame.
    #[inline(always)]
    pub(crate) fn exit_by_runtime(&self) -> *mut usize {
        self.exit_kind.set(FRAME_POINTER);
        self.exit.as_ptr()
    }
}

/// Marks the current task as inside the runtime until it is dropped.
#[must_use]
pub struct InRuntime<'a>(pub(super) Option<&'a Thread>);

impl Drop for InRuntime<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(thread) = self.0 {
            thread.mark_return();
        }
    }
}

fn publish((address, kind): (usize, i32), to: &Cell<usize>, kind_to: &Cell<i32>) {
    kind_to.set(kind);
    // A signal handler that sees the address must see what kind it is.
    compiler_fence(Release);
    to.set(address);
}

/// An address in the caller's frame.
#[inline(always)]
fn here() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

impl Thread {
    /// The addresses that the current task's frames can have.
    #[inline(always)]
    fn own_stack(&self) -> Range<usize> {
        match self.task().view.frames.exit.get() {
            0 => here()..here() + NEAR,
            exit => here()..exit,
        }
    }

    /// The address just below the frame that made the current task's call, if that came through a
    /// thunk.
    fn entry(&self) -> Option<usize> {
        Some(arch::read_slot::<{ slot::STACK }>()).filter(|stack| self.own_stack().contains(stack))
    }

    /// The frame of the runtime's entry point.
    fn runtimes_frame(&self) -> (usize, i32) {
        self.entry().map_or((here(), STACK_ADDRESS), |stack| {
            (stack + size_of::<usize>(), CANONICAL_FRAME_ADDRESS)
        })
    }

    /// The frame of the program's function that has called the runtime.
    fn programs_frame(&self) -> (usize, i32) {
        let ((stack, _), limit) = (self.runtimes_frame(), self.own_stack().end);
        // Code that is built without frame pointers keeps other things in that register.
        match arch::read_slot::<{ slot::FRAME }>() {
            frame if (stack..limit).contains(&frame) => (frame, OF_THE_PROGRAM | FRAME_POINTER),
            _ => (stack, OF_THE_PROGRAM | STACK_ADDRESS),
        }
    }

    /// The return address of the program's call that the runtime is serving, or zero if there is
    /// none.
    pub fn call_site(&self) -> usize {
        let task = self.task();
        if task.view.frames.enter.get() != 0 {
            task.view.call_site.get()
        } else if self.is_in_own_code() {
            // SAFETY: the address is in a frame of this thread's stack, above ours. For an event
            // that no call brought about, it is that of an earlier call, and nobody uses the word.
            self.entry()
                .map_or(0, |stack| unsafe { arch::return_address(stack) })
        } else if task.is_implicit() {
            task.team().view.call_site()
        } else {
            0
        }
    }

    /// Whether the current task has begun its code, and not finished it.
    fn is_in_own_code(&self) -> bool {
        self.task().view.frames.exit.get() != 0 || self.task().enclosing().is_none()
    }

    /// Marks the current task as inside the runtime, unless it already is.
    #[inline(always)]
    pub fn inside(&self) -> InRuntime<'_> {
        InRuntime((self.observed.get() && self.mark_entry(false)).then_some(self))
    }

    /// As [`Thread::inside`], for what the runtime may also do before or after the task's code.
    #[cold]
    pub(super) fn inside_if_called(&self) -> InRuntime<'_> {
        if self.is_in_own_code() {
            self.inside()
        } else {
            InRuntime(None)
        }
    }

    /// As [`Thread::inside`], until [`Thread::mark_return`]. Returns whether this is the way in. If
    /// the program is to call the next task's code itself, the runtime will have no frame between
    /// the two.
    #[cold]
    pub(crate) fn mark_entry(&self, program_calls: bool) -> bool {
        let view = &self.task().view;
        let outside = view.frames.enter.get() == 0;
        if outside {
            view.call_site.set(self.call_site());
            let frame = if program_calls {
                self.programs_frame()
            } else {
                self.runtimes_frame()
            };
            publish(frame, &view.frames.enter, &view.frames.enter_kind);
        }
        outside
    }

    /// Marks the current task as running its own code again.
    pub(crate) fn mark_return(&self) {
        self.task().view.frames.enter.set(0);
    }

    /// Notes that the enclosing task is about to call the current task's code.
    #[cold]
    pub(crate) fn mark_exit_by_program(&self) {
        if let Some(caller) = self.task().enclosing() {
            let (outer, own) = (&caller.view.frames, &self.task().view.frames);
            publish(
                (outer.enter.get(), outer.enter_kind.get()),
                &own.exit,
                &own.exit_kind,
            );
        }
    }
}
