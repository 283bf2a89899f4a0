//! Tasks that are complete only once an event is fulfilled too.
//!
//! The end of the body and the fulfilment each set a bit, and whichever comes second completes the
//! task. Both use acquire and release, so that it passes on what the other side wrote.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::{Flags, NewTask, Task};
use crate::link::Link;
use crate::tool::{Event, TaskStatus};
use crate::{Thread, message};

const BODY_DONE: u16 = 1;
const FULFILLED: u16 = 2;

/// Tools are told before those bits are set, since the task may be freed after. So that the two
/// events agree on which side came first, each side sets one of these before it reports. They guard
/// no data.
const ENDING: u16 = 4;
const FULFILLING: u16 = 8;

/// The event of a detached task, as a word that the program can keep.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct CompletionEvent(pub usize);

impl NewTask {
    /// Makes the task's completion wait for an event.
    pub fn detach(&self) -> CompletionEvent {
        if !self.0.flags().has(Flags::DETACHED) {
            self.add_flags(Flags::DETACHED);
            // Relaxed, here and below: only the doctor reads the count.
            self.0.team().open_events.fetch_add(1, Relaxed);
        }
        CompletionEvent(self.0.as_ptr() as usize)
    }
}

impl CompletionEvent {
    /// The event of the detached task whose data starts at `data`.
    pub fn of_data(data: *mut u8) -> Self {
        Self(data as usize - size_of::<Task>())
    }

    /// Fulfils the event, from any thread.
    ///
    /// # Safety
    ///
    /// It is from [`NewTask::detach`], and has not been fulfilled.
    pub unsafe fn fulfil(self) {
        if self.0 == 0 {
            message::fail("omp_fulfill_event was given an event that no task has");
        }
        // SAFETY: the task cannot be released before its bit is set below.
        let task = unsafe { Link::from_ptr(self.0 as *const Task) };
        // Completing the task may end the region, and the last thread of the team.
        let team = task.team().share();
        if crate::tool::is_active() {
            let late = task.event.fetch_or(FULFILLING, Relaxed) & ENDING != 0;
            let status = if late {
                TaskStatus::LateFulfill
            } else {
                TaskStatus::EarlyFulfill
            };
            Thread::current().emit(|| Event::TaskSchedule {
                prior: task.get(),
                status,
                next: None,
            });
        }
        match task.event.fetch_or(FULFILLED, AcqRel) & (BODY_DONE | FULFILLED) {
            0 => {}
            BODY_DONE => team.complete(task, None),
            _ => message::fail("omp_fulfill_event was called twice for the same event"),
        }
        team.open_events.fetch_sub(1, Relaxed);
    }
}

impl Thread {
    #[cold]
    pub(super) fn end_detached(&self, task: Link<Task>, resumed: Link<Task>) {
        if task.event.fetch_or(ENDING, Relaxed) & FULFILLING != 0 {
            self.report_end(task, resumed);
        } else {
            self.emit(|| Event::TaskSchedule {
                prior: task.get(),
                status: TaskStatus::Detach,
                next: Some(resumed.get()),
            });
        }
        self.switch_task(resumed);
        if task.event.fetch_or(BODY_DONE, AcqRel) & FULFILLED != 0 {
            self.team().complete(task, Some(self.member()));
        }
    }
}
