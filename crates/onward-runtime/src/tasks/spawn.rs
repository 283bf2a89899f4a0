//! Making a task, and deciding when it runs.

use std::alloc::Layout;
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::ancestry::Parent;
use super::queue::MOST_STOLEN;
use super::{Dependence, Flags, Task};
use crate::link::Link;
use crate::settings::{Replaced, settings};
use crate::team::{Member, Team, topic};
use crate::tool::{Event, TaskStatus};
use crate::{Thread, arch, message};

/// A creator whose queue is this long runs new tasks inline. It is ample for thieves to steal from,
/// and small enough for the tasks to stay in the creator's cache.
pub(super) const FULL_QUEUE: u32 = 256;

/// The same limit for a creator for which inlining is risky. It bounds the tasks' memory at some 2
/// MB, and is as many as libgomp defers in a team of 64.
const OVERFULL_QUEUE: u32 = 4096;

/// How much stack a thread may have used in a region and still run a child task inline. A chain of
/// tasks would otherwise overflow the stack. Trees of some 80 levels stay within it.
const STACK_FOR_NESTING: usize = 32 << 10;

/// A task that has been made, and not yet handed to the runtime.
#[must_use]
pub struct NewTask(pub(super) Link<Task>);

impl NewTask {
    /// Where the task's data goes.
    #[inline]
    pub fn data(&self) -> *mut [u8] {
        self.0.data()
    }

    /// The task whose data starts at `data`.
    ///
    /// # Safety
    ///
    /// `data` is from [`NewTask::data`], and that task has not been handed over.
    #[inline]
    pub unsafe fn from_data(data: *mut u8) -> Self {
        // SAFETY: a task's data directly follows it, and the task is not released before it has
        // run.
        Self(unsafe { Link::from_ptr(data.cast::<Task>().sub(1)) })
    }

    /// What kind of task it is.
    #[inline]
    pub fn flags(&self) -> Flags {
        self.0.flags()
    }

    /// Sets what the task runs: `code(argument)`, and then `cleanup(argument)` unless that is zero.
    /// A task that is cancelled runs only `cleanup`.
    ///
    /// # Safety
    ///
    /// Both are C functions that accept the argument, on any thread of the team.
    #[inline]
    pub unsafe fn set_body(&self, code: usize, cleanup: usize, argument: usize) {
        self.0.code.set(code);
        self.0.cleanup.set(cleanup);
        self.0.argument.set(argument);
    }

    /// Adds to the task's flags.
    #[inline]
    pub fn add_flags(&self, flags: Flags) {
        self.0
            .flags
            .set(self.0.flags() | flags.without(Flags::IN_SLAB));
    }

    /// Sets the task's priority, as far as the settings allow.
    pub fn set_priority(&self, priority: i32) {
        let priority = priority
            .max(0)
            .cast_unsigned()
            .min(settings().max_task_priority);
        self.0.priority.set(priority.try_into().unwrap_or(u16::MAX));
    }

    /// Frees the task without running it.
    pub fn discard(self) {
        // SAFETY: nobody else knows of the task, and this is its creator's thread.
        unsafe { Task::free(self.0, true) };
    }
}

impl Task {
    /// Counts `child` as this task's, and its group's.
    #[inline(always)]
    pub(super) fn count_child(&self, child: Link<Self>) {
        self.children.set(self.children.get() + 1);
        if let Some(group) = child.counting_group() {
            group.members.set(group.members.get() + 1);
        }
    }
}

impl Team {
    /// Makes a task available to the team, from `member` or from a thread outside.
    #[inline]
    pub(super) fn enqueue(&self, task: Link<Task>, member: Option<&Member>) {
        let was_empty = match member {
            Some(member) if task.priority.get() == 0 => member.public.queue.push(task),
            _ => self.shared_queue.insert_by_priority(task),
        };
        if !was_empty {
            // See "Sleepers" in `queue`. Whoever made it non-empty has set the flag below.
            return self.signal.notify_after_lock(topic::TASK_READY);
        }
        // Relaxed: the flag is only a hint, except to a sleeper, for which the notification's fence
        // orders it.
        if !self.tasking.load(Relaxed) {
            self.tasking.store(true, Relaxed);
        }
        self.signal.notify(topic::TASK_READY);
    }
}

impl Thread {
    /// Makes a child of the current task, with room for `data`.
    ///
    /// # Safety
    ///
    /// The result is used only while the task that is current now is the current one.
    #[inline(always)]
    pub unsafe fn new_task(&self, data: Layout, flags: Flags) -> NewTask {
        let parent = self.task_link();
        let Ok(data_size) = data.size().try_into() else {
            message::fail(format_args!(
                "a task has {} bytes of private data, and the limit is 4 GiB",
                data.size()
            ));
        };
        // A race detector sees `free` and `malloc`, but would take a block's next use for a race.
        let (place, in_slab) = self.member().slab.allocate(data, !self.observed.get());
        let inherited = (Flags::FINAL | Flags::UNDEFERRED).when(parent.flags().has(Flags::FINAL));
        // SAFETY: the memory is fresh, and is given back only when the task is released or
        // discarded.
        unsafe {
            place.write(Task {
                parent: Parent::new(Some(parent)),
                group: parent.group.clone(),
                depth: parent.depth.saturating_add(1),
                data_size,
                flags: Cell::new(
                    flags.without(Flags::IN_SLAB) | inherited | Flags::IN_SLAB.when(in_slab),
                ),
                ..Task::implicit(parent.member(), parent.controls.get())
            });
            NewTask(Link::from_ptr(place))
        }
    }

    /// Whether a task with no dependences that is made now would surely run before
    /// [`Thread::spawn`] returns. If so, it needs no copy of its data, and can go to
    /// [`Thread::run_now`].
    #[inline(always)]
    pub fn would_run_now(&self, flags: Flags) -> bool {
        flags.has(Flags::UNDEFERRED)
            || self.is_in_final_task()
            || (self.team_size() == 1 || self.is_queue_full()) && !self.is_inlining_risky()
    }

    #[inline(always)]
    fn prefers_to_run_now(&self) -> bool {
        let no_use = self.team_size() == 1 || self.is_queue_full();
        no_use && (!self.is_inlining_risky() || self.cannot_defer()) || self.team().is_orphaned()
    }

    /// A queue that has filled up counts as full until it is down to one steal for each member.
    /// Otherwise each task that the thread takes from it would let the next child in.
    #[inline(always)]
    fn is_queue_full(&self) -> bool {
        let member = self.member();
        let limit = match member.has_full_queue.get() {
            true => self.team_size().min(FULL_QUEUE / MOST_STOLEN as u32) * MOST_STOLEN as u32,
            false => FULL_QUEUE,
        };
        member
            .has_full_queue
            .set(member.public.queue.len() >= limit);
        member.has_full_queue.get() || self.shared_queue_has(FULL_QUEUE)
    }

    /// Whether the team's queue has this many tasks for each member.
    #[inline(always)]
    fn shared_queue_has(&self, tasks: u32) -> bool {
        self.team().shared_queue.len() / tasks >= self.team_size()
    }

    /// Whether running a child inline could deadlock on a lock that the thread holds, or overflow
    /// the stack.
    #[inline]
    fn is_inlining_risky(&self) -> bool {
        let used = self
            .member()
            .stack_at_entry
            .get()
            .wrapping_sub(arch::stack_pointer());
        self.holds_a_lock() || used > STACK_FOR_NESTING && self.is_in_explicit_task()
    }

    /// Outside any region there is no barrier at which a deferred task would run. The Rust API
    /// promises to defer however many there are.
    #[cold]
    fn cannot_defer(&self) -> bool {
        let is_overfull = self.member().public.queue.len() >= OVERFULL_QUEUE
            || self.shared_queue_has(OVERFULL_QUEUE);
        self.team().encountering_task().is_none()
            || is_overfull && settings().replaced != Replaced::Nothing
    }

    /// Hands a task over, to run once the earlier siblings that it depends on are complete.
    ///
    /// # Safety
    ///
    /// The task has a body, from [`NewTask::set_body`], that suits its flags.
    #[inline(always)]
    pub unsafe fn spawn(&self, task: NewTask, dependences: &[Dependence]) {
        if self.observed.get() || !dependences.is_empty() {
            return self.spawn_in_steps(task.0, dependences);
        }
        self.task().count_child(task.0);
        self.launch(task.0);
    }

    #[inline(never)]
    fn spawn_in_steps(&self, task: Link<Task>, dependences: &[Dependence]) {
        let _inside = self.inside();
        self.register_child(task, !dependences.is_empty());
        if !dependences.is_empty() && !self.team().is_orphaned() {
            self.spawn_dependent(task, dependences);
        } else {
            self.launch(task);
        }
    }

    /// Spawns an empty task with these dependences.
    pub fn spawn_marker(&self, dependences: &[Dependence]) {
        extern "C" fn nothing() {}
        // SAFETY: the function ignores its argument, and the task is handed over at once.
        unsafe {
            let task = self.new_task(Layout::new::<()>(), Flags::default());
            task.set_body(nothing as *const () as usize, 0, 0);
            self.spawn(task, dependences);
        }
    }

    /// Counts the task, and reports it to a tool.
    #[inline]
    pub(super) fn register_child(&self, task: Link<Task>, has_dependences: bool) {
        self.task().count_child(task);
        self.emit(|| {
            // A team of one defers nothing that it need not, and tools are told so.
            task.flags.set(
                task.flags()
                    | Flags::UNDEFERRED.when(
                        self.team_size() == 1 && !has_dependences && self.prefers_to_run_now(),
                    ),
            );
            Event::TaskCreate {
                task: task.get(),
                has_dependences,
            }
        });
    }

    /// Runs or queues a child that is ready.
    #[inline(always)]
    pub(super) fn launch(&self, task: Link<Task>) {
        if task.flags().has(Flags::UNDEFERRED) || self.prefers_to_run_now() {
            self.run(task, TaskStatus::Switch);
        } else {
            self.team().enqueue(task, Some(self.member()));
        }
    }
}
