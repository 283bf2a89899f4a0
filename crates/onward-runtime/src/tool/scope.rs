//! Keeping a task's frames and a thread's state true while a tool is present.

use std::sync::atomic::Ordering::Release;
use std::sync::atomic::compiler_fence;

use super::{Endpoint, Event, Frames, State, Sync, TaskView};
use crate::Thread;
use crate::arch::{self, slot};

// What a frame's address is, as `ompt_frame_flag_t` says it.
const OF_THE_PROGRAM: i32 = 0x01;
const FRAME_POINTER: i32 = 0x20;
const STACK_ADDRESS: i32 = 0x30;

/// Marks the current task as inside the runtime until it is dropped.
#[must_use]
pub struct Inside<'a>(Option<&'a TaskView>);

impl Drop for Inside<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(view) = self.0 {
            view.frames.enter.set(0);
        }
    }
}

/// Puts the thread's earlier state back when it is dropped.
#[must_use]
pub(crate) struct InState<'a>(Option<(&'a Thread, Option<State>)>);

impl Drop for InState<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some((thread, state)) = self.0 {
            thread.view.state.set(state);
        }
    }
}

/// The frame of the program's function that called the runtime, and what kind of address that is.
#[inline(never)]
fn callers_frame() -> (usize, i32) {
    // Larger than any frame that is likely. Code built without frame pointers keeps other things in
    // that register, and then an address on our own stack has to do.
    const NEAR: usize = 1 << 20;
    let marker = 0u8;
    let here = std::ptr::from_ref(std::hint::black_box(&marker)).addr();
    match arch::read_slot::<{ slot::FRAME }>() {
        frame if frame.wrapping_sub(here) < NEAR => (frame, OF_THE_PROGRAM | FRAME_POINTER),
        _ => (here, STACK_ADDRESS),
    }
}

impl Frames {
    /// Notes that the runtime is about to call the task's code, and gives the place for the frame.
    #[inline(always)]
    pub(crate) fn exit_by_runtime(&self) -> *mut usize {
        self.exit_kind.set(FRAME_POINTER);
        self.exit.as_ptr()
    }
}

impl TaskView {
    /// Makes the view of an implicit task as good as new.
    pub(crate) fn clear(&self) {
        self.data.0.set(0);
        self.frames.exit.set(0);
        self.frames.enter.set(0);
    }
}

impl Thread {
    /// Marks the current task as inside the runtime, unless it already is.
    #[inline(always)]
    pub fn inside(&self) -> Inside<'_> {
        Inside((self.observed.get() && self.mark_entry()).then(|| &self.task().view))
    }

    /// As [`Thread::inside`], until [`Thread::mark_return`]. Returns whether this is the way in.
    #[cold]
    pub(crate) fn mark_entry(&self) -> bool {
        let view = &self.task().view;
        let outside = view.frames.enter.get() == 0;
        if outside {
            view.call_site
                .set(arch::read_slot::<{ slot::RETURN_ADDRESS }>());
            let (frame, kind) = callers_frame();
            view.frames.enter_kind.set(kind);
            // A signal handler that sees the address must see what kind it is.
            compiler_fence(Release);
            view.frames.enter.set(frame);
        }
        outside
    }

    /// Marks the current task as running its own code again.
    pub(crate) fn mark_return(&self) {
        self.task().view.frames.enter.set(0);
    }

    /// Notes that the program itself is about to call the current task's code.
    #[cold]
    pub(crate) fn mark_exit_by_program(&self) {
        let ((frame, kind), frames) = (callers_frame(), &self.task().view.frames);
        frames.exit_kind.set(kind);
        frames.exit.set(frame);
    }

    /// Puts the thread in a state of waiting for `wait_id`.
    #[inline(always)]
    pub(crate) fn enter_state(&self, state: State, wait_id: usize) -> InState<'_> {
        InState(self.observed.get().then(|| {
            self.view.wait_id.set(wait_id);
            (self, self.view.state.replace(Some(state)))
        }))
    }

    /// Puts the thread to work, as on a task that it runs while it waits.
    #[inline(always)]
    pub(crate) fn enter_work(&self) -> InState<'_> {
        InState(self.observed.get().then(|| (self, self.view.state.take())))
    }

    pub(crate) fn set_state(&self, state: Option<State>) {
        self.view.state.set(state);
    }

    /// Runs `wait` as the whole of a barrier or a `taskwait`.
    #[inline(always)]
    pub(crate) fn synchronize<R>(&self, sync: Sync, wait: impl Fn() -> R) -> R {
        if self.observed.get() {
            self.synchronize_observed(sync, &wait)
        } else {
            wait()
        }
    }

    #[cold]
    fn synchronize_observed<R>(&self, sync: Sync, wait: &dyn Fn() -> R) -> R {
        let _inside = self.inside();
        self.emit(|| Event::Sync(sync, Endpoint::Begin));
        let result = self.report_wait(sync, wait);
        self.emit(|| Event::Sync(sync, Endpoint::End));
        result
    }

    /// Runs `wait` as the waiting part of a synchronisation.
    pub(crate) fn report_wait<R>(&self, sync: Sync, wait: impl FnOnce() -> R) -> R {
        let _waiting = self.enter_state(sync.state(), 0);
        self.emit(|| Event::SyncWait(sync, Endpoint::Begin));
        let result = wait();
        self.emit(|| Event::SyncWait(sync, Endpoint::End));
        result
    }
}
