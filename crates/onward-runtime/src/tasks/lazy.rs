//! Tasks that run inline, and get a descriptor only if they turn out to need one.
//!
//! Most such tasks only compute, or spawn more of their kind. Until one does something else, it has
//! no child to wait for, and its controls, group and finality are those of its parent. So the
//! thread only counts its *lazy* tasks, which are always the innermost on its stack. The first call
//! of [`Thread::task`] gives all of them descriptors, and from then on they are tasks like any
//! other.
//!
//! When a body returns, all tasks inside it have ended. So the count says which it is: above zero
//! if the task is still lazy, and zero if it has been described.

use std::alloc::Layout;

use super::Flags;
use crate::Thread;
use crate::tool::TaskStatus;

impl Thread {
    /// Runs `code(data)` as a task that has no dependences, and no data of its own.
    ///
    /// # Safety
    ///
    /// `code` is a C function that accepts `data`. `flags` has none but `UNTIED`, `FINAL`,
    /// `MERGEABLE` and `UNDEFERRED`.
    #[inline(always)]
    pub unsafe fn run_now(&self, code: usize, data: usize, flags: Flags) {
        // Of those flags, only a tool asks for the other three.
        if flags.has(Flags::FINAL) || !self.runs_tasks_plainly() {
            // SAFETY: passed on from the caller.
            return unsafe { self.run_described(code, data, flags) };
        }
        self.lazy_tasks.update(|count| count + 1);
        // SAFETY: the caller vouches for the function.
        unsafe { std::mem::transmute::<usize, unsafe extern "C" fn(usize)>(code)(data) };
        match self.lazy_tasks.get().checked_sub(1) {
            Some(outer) => self.lazy_tasks.set(outer),
            None => self.end_task(),
        }
    }

    /// # Safety
    ///
    /// As for [`Thread::run_now`].
    #[inline(never)]
    unsafe fn run_described(&self, code: usize, data: usize, flags: Flags) {
        // SAFETY: the task is run at once, and the caller vouches for the function.
        let task = unsafe {
            let task = self.new_task(Layout::new::<()>(), flags);
            task.set_body(code, 0, data);
            task.0
        };
        let _inside = self.inside();
        self.register_child(task, false);
        self.run(task, TaskStatus::Switch);
    }

    /// Gives each lazy task a descriptor, from the outermost.
    #[cold]
    #[inline(never)]
    pub(crate) fn describe_lazy_tasks(&self) {
        for _ in 0..self.lazy_tasks.take() {
            let parent = self.task_link();
            // SAFETY: it becomes the current task at once.
            let task = unsafe { self.new_task(Layout::new::<()>(), Flags::default()) }.0;
            parent.count_child(task);
            self.suspend(parent, task);
        }
    }
}
