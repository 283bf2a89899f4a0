//! Tasks for a program whose locks the runtime cannot see, such as a Rust program. Each call
//! behaves as if the thread held a lock, and so runs no task that might need that lock.

use super::NewTask;
use crate::{Thread, locks};

impl Thread {
    /// Queues a task, and does not run it before the thread next waits.
    ///
    /// # Safety
    ///
    /// As for [`Thread::spawn`].
    #[inline]
    pub unsafe fn defer(&self, task: NewTask) {
        // SAFETY: passed on from the caller.
        self.as_if_locked(|| unsafe { self.spawn(task, &[]) });
    }

    /// As [`Thread::end_taskgroup`], running no task meanwhile that is not in the group.
    ///
    /// # Safety
    ///
    /// As for [`Thread::end_taskgroup`].
    #[inline]
    pub unsafe fn end_taskgroup_as_if_locked(&self) {
        // SAFETY: passed on from the caller.
        self.as_if_locked(|| unsafe { self.end_taskgroup() });
    }

    /// How many tasks lie in the thread's own queue, for others to take. It is only a hint.
    #[inline]
    pub fn queued_tasks(&self) -> u32 {
        self.member().public.queue.len()
    }

    #[inline]
    fn as_if_locked(&self, call: impl FnOnce()) {
        locks::count_acquisition();
        call();
        locks::count_release();
    }
}
