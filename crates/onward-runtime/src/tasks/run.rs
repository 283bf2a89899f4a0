//! Running a task, completing it and releasing it.

use std::sync::atomic::Ordering::Release;

use super::{Flags, NewTask, Task};
use crate::link::Link;
use crate::team::{Member, Team, topic};
use crate::tool::{CancelStep, Event, TaskStatus};
use crate::{Cancellable, Thread};

impl Thread {
    /// Suspends the current task, reporting `status` to a tool, and runs `task`.
    #[inline(always)]
    pub(super) fn run(&self, task: Link<Task>, status: TaskStatus) {
        if !self.runs_tasks_plainly() {
            return self.run_in_steps(task, status);
        }
        let prior = self.task_link();
        self.suspend(prior, task);
        let [first, second] = self.arguments_of(&task);
        // SAFETY: the creator vouched for the function in `NewTask::set_body`. C lets it ignore an
        // argument on both processors. Only a tool needs the frame that `call_body` makes.
        unsafe {
            let code: unsafe extern "C" fn(usize, usize) = std::mem::transmute(task.code.get());
            code(first, second);
        }
        if task.ends_plainly() {
            self.switch_task(prior);
            self.count_off(task, prior);
        } else {
            self.end_task();
        }
    }

    /// Whether no task has to be reported to a tool, or tested for cancellation.
    #[inline(always)]
    pub(super) fn runs_tasks_plainly(&self) -> bool {
        !self.observed.get() && !self.team().cancellable
    }

    #[inline(never)]
    fn run_in_steps(&self, task: Link<Task>, status: TaskStatus) {
        let _working = self.enter_work();
        self.begin_task(task, status);
        if self.team().cancellable && self.discards_task() {
            task.flags.set(task.flags().without(Flags::CONTINUES));
        } else {
            self.call(task.code.get());
        }
        self.end_task();
    }

    /// Makes `task` the current one, for the program to run its body and call
    /// [`Thread::end_undeferred`].
    ///
    /// # Safety
    ///
    /// As for [`Thread::spawn`], and the caller ends the task before its own task goes on.
    #[inline]
    pub unsafe fn begin_undeferred(&self, task: NewTask) {
        task.add_flags(Flags::UNDEFERRED);
        if self.observed.get() {
            self.mark_entry(true);
        }
        self.register_child(task.0, false);
        self.begin_task(task.0, TaskStatus::Switch);
        if self.observed.get() {
            self.mark_exit_by_program();
        }
    }

    /// Undoes [`Thread::begin_undeferred`].
    ///
    /// # Safety
    ///
    /// The caller began the current task, and has ended every construct that it began since.
    #[inline]
    pub unsafe fn end_undeferred(&self) {
        let task = self.task_link();
        let is_plain = !self.observed.get() && !task.is_implicit() && task.ends_plainly();
        if let Some(resumed) = task.suspended.get().filter(|_| is_plain) {
            self.switch_task(resumed);
            return self.count_off(task, resumed);
        }
        task.view.frames.exit.set(0);
        self.end_task();
        if self.observed.get() {
            self.mark_return();
        }
    }

    /// Asks that the current task's body be called again when it returns, which is how an untied
    /// task goes on from one of its parts to the next.
    ///
    /// # Safety
    ///
    /// The body may be called again.
    pub unsafe fn continue_task(&self) {
        let task = self.task();
        task.flags.set(task.flags() | Flags::CONTINUES);
    }

    /// Makes `task` the current one in place of `prior`.
    #[inline(always)]
    pub(super) fn suspend(&self, prior: Link<Task>, task: Link<Task>) {
        task.member.set(prior.member());
        task.stack_on(Some(prior));
        self.switch_task(task);
    }

    #[inline]
    fn begin_task(&self, task: Link<Task>, status: TaskStatus) {
        let prior = self.task_link();
        self.suspend(prior, task);
        self.emit(|| Event::TaskSchedule {
            prior: prior.get(),
            status,
            next: Some(task.get()),
        });
    }

    #[inline(always)]
    fn arguments_of(&self, task: &Task) -> [usize; 2] {
        let argument = task.argument.get();
        let first = if task.flags().has(Flags::TAKES_THREAD_INDEX) {
            self.index() as usize
        } else {
            argument
        };
        [first, argument]
    }

    #[inline]
    fn call(&self, code: usize) {
        let [first, second] = self.arguments_of(self.task());
        // SAFETY: the creator vouched for the function in `NewTask::set_body`.
        unsafe { self.call_body(code, first, second) };
    }

    #[cold]
    fn discards_task(&self) -> bool {
        // One that is detached must run, or nobody would fulfil its event.
        let discards = self.is_cancelled(Cancellable::Taskgroup)
            && !self
                .task()
                .flags()
                .has(Flags::ALWAYS_RUNS | Flags::DETACHED);
        if discards {
            let construct = if self.task().is_in_cancelled_group() {
                Cancellable::Taskgroup
            } else {
                Cancellable::Parallel
            };
            self.emit(|| Event::Cancel {
                construct,
                step: CancelStep::DiscardedTask,
            });
        }
        discards
    }

    /// Ends the body of the current task, and resumes the one that was suspended for it.
    #[inline(never)]
    pub(super) fn end_task(&self) {
        let task = self.task_link();
        let Some(resumed) = task.suspended.get().filter(|_| !task.is_implicit()) else {
            crate::message::fail("the program ended a task that it had not begun");
        };
        while task.flags().has(Flags::CONTINUES) {
            task.flags.set(task.flags().without(Flags::CONTINUES));
            self.call(task.code.get());
        }
        if task.cleanup.get() != 0 {
            self.call(task.cleanup.get());
        }
        task.forget_dependences();
        if task.flags().has(Flags::DETACHED) {
            return self.end_detached(task, resumed);
        }
        self.report_end(task, resumed);
        self.switch_task(resumed);
        self.team().resolve_dependences(&task, Some(self.member()));
        self.count_off(task, resumed);
    }

    /// Completes a task whose body has returned to `resumed`.
    #[inline(always)]
    fn count_off(&self, task: Link<Task>, resumed: Link<Task>) {
        if task.parent.get() == Some(resumed) && !task.has_descendants() {
            // The commonest case needs no atomic: no other thread refers to this task.
            resumed.children.set(resumed.children.get() - 1);
            if let Some(group) = task.counting_group() {
                group.members.set(group.members.get() - 1);
            }
            // SAFETY: it has no descendants, and its parent, whose thread this is, no longer counts
            // it.
            unsafe { Task::free(task, true) };
        } else {
            self.team().complete(task, Some(self.member()));
        }
    }

    #[inline]
    pub(super) fn report_end(&self, task: Link<Task>, resumed: Link<Task>) {
        self.emit(|| {
            let status = if task.is_in_cancelled_group() {
                TaskStatus::Cancel
            } else {
                TaskStatus::Complete
            };
            Event::TaskSchedule {
                prior: task.get(),
                status,
                next: Some(resumed.get()),
            }
        });
    }
}

impl Team {
    /// Completes a task, on the thread of `member` or on one from outside. The task may be gone
    /// after.
    #[inline(never)]
    pub(super) fn complete(&self, task: Link<Task>, member: Option<&Member>) {
        if let Some(member) = member.filter(|_| task.is_due_to_prune() && task.has_descendants()) {
            self.prune_ancestors(&task, member);
        }
        self.resolve_dependences(&task, member);
        let parent = task.parent.get().expect("only explicit tasks complete");
        parent.counts.complete_child();
        let mut released = task.counts.retire(task.children.get()).then_some(task);
        while let Some(task) = released {
            let parent = task
                .parent
                .get()
                .expect("implicit tasks never subtract their children");
            let group = task.counting_group();
            let by_owner = member.is_some_and(|member| std::ptr::eq(member, task.creator.get()));
            // SAFETY: it is complete and has no descendants, so only this thread knows of it.
            unsafe { Task::free(task, by_owner) };
            if let Some(group) = group {
                // Release pairs with `end_taskgroup`.
                group.released.fetch_add(1, Release);
            }
            released = parent.counts.release_child().then_some(parent);
        }
        self.signal.notify_after_rmw(topic::TASK_DONE);
    }
}

impl Task {
    /// # Safety
    ///
    /// Nobody uses the task again. `by_owner` is true only on the thread that made it.
    #[inline(always)]
    pub(super) unsafe fn free(task: Link<Self>, by_owner: bool) {
        // Its table and its node are gone by now, so there is nothing to drop.
        let (creator, in_slab) = (task.creator, task.flags().has(Flags::IN_SLAB));
        let in_slab = in_slab.then_some(task.data_size as usize);
        // SAFETY: the task came from its creator's slab, and the caller hands it over.
        unsafe { creator.slab.give_back(task.as_ptr(), in_slab, by_owner) };
    }
}
