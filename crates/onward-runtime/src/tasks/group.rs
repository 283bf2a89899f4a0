//! Task groups.

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};

use onward_waits::Kind;

use super::reduction::Reductions;
use super::{Scope, Task};
use crate::Thread;
use crate::arch::Padded;
use crate::link::Link;
use crate::sync::once_box::OnceBox;
use crate::tool::{Endpoint, Event, Sync};

/// A `taskgroup`. It counts only its owner's children. Each child is released after its own
/// descendants, so those are waited for without the whole team contending for one counter.
pub(crate) struct Group {
    /// Ends after this one.
    outer: Option<Link<Group>>,
    owner: Link<Task>,
    /// Only the owner's thread uses it.
    pub(super) members: Cell<u64>,
    /// Whether it only carries the task reductions of another construct, and so is not the
    /// program's to cancel, or a tool's to see.
    hidden: bool,
    /// Guards no data, so every access is relaxed.
    cancelled: AtomicBool,
    pub(super) reductions: OnceBox<Reductions>,
    pub(super) released: Padded<AtomicU64>,
}

/// A thread's free list of groups, which grows to as many as it has had open at once. Getting
/// aligned memory from `malloc` costs more than all the rest of a group.
pub(crate) type SpareGroups = RefCell<Vec<Box<MaybeUninit<Group>>>>;

impl Task {
    /// The groups that the task is in, from the innermost.
    pub(super) fn groups(&self) -> impl Iterator<Item = &Group> {
        std::iter::successors(self.group.get(), |group| group.outer).map(Link::get)
    }

    /// The group that waits for this task itself, rather than for an ancestor.
    #[inline]
    pub(super) fn counting_group(&self) -> Option<Link<Group>> {
        self.group
            .get()
            .filter(|group| Some(group.owner) == self.parent.get())
    }

    pub(crate) fn cancel_group(&self) {
        if let Some(group) = self.groups().find(|group| !group.hidden) {
            group.cancelled.store(true, Relaxed);
        }
    }

    pub(crate) fn is_in_cancelled_group(&self) -> bool {
        self.groups().any(|group| group.cancelled.load(Relaxed))
    }
}

impl Thread {
    /// Begins a `taskgroup`.
    ///
    /// # Safety
    ///
    /// The caller ends the group before its task ends, and before any group around this one does.
    pub unsafe fn begin_taskgroup(&self) {
        self.begin_group(false);
        self.emit(|| Event::Sync(Sync::Taskgroup, Endpoint::Begin));
    }

    /// Begins a group that only carries the task reductions of a region or a worksharing construct.
    ///
    /// # Safety
    ///
    /// As for [`Thread::begin_taskgroup`].
    pub unsafe fn begin_hidden_taskgroup(&self) {
        self.begin_group(true);
    }

    fn begin_group(&self, hidden: bool) {
        let task = self.task_link();
        let spare = self.spare_groups.borrow_mut().pop();
        let group = Group {
            outer: task.group.get(),
            owner: task,
            members: Cell::new(0),
            hidden,
            cancelled: AtomicBool::new(false),
            reductions: OnceBox::new(),
            released: Padded::default(),
        };
        let group = Box::write(spare.unwrap_or_else(Box::new_uninit), group);
        // SAFETY: `end_taskgroup` drops it, once no task is left in it.
        task.group
            .set(Some(unsafe { Link::from_ptr(Box::into_raw(group)) }));
    }

    /// Waits for the tasks of the innermost group and all their descendants, and ends it.
    ///
    /// # Safety
    ///
    /// The caller began that group, and so no other code counts on it to wait for its tasks.
    pub unsafe fn end_taskgroup(&self) {
        let task = self.task_link();
        let Some(group) = task.group.get().filter(|group| group.owner == task) else {
            crate::message::fail("the program ended a task group that it had not begun");
        };
        let _inside = self.inside();
        // Acquire pairs with the release of each task, and shows what it wrote.
        let empty = || group.released.load(Acquire) == group.members.get();
        let wait = || self.await_tasks(self.scope_or(Scope::Group(&group)), Kind::Taskgroup, empty);
        if group.hidden {
            wait()
        } else {
            self.report_wait(Sync::Taskgroup, wait)
        }
        if let Some(reductions) = group.reductions.get() {
            reductions.and_later().for_each(Reductions::merge);
        }
        task.group.set(group.outer);
        if !group.hidden {
            self.emit(|| Event::Sync(Sync::Taskgroup, Endpoint::End));
        }
        // SAFETY: it came from a box in `begin_group`. Its tasks are gone, or were lost in a fork.
        let spare = unsafe {
            group.as_ptr().drop_in_place();
            Box::from_raw(group.as_ptr().cast())
        };
        self.spare_groups.borrow_mut().push(spare);
    }
}
