//! Tasks that are ready to run.
//!
//! The owner pushes and pops at the back, and thieves steal from the front, under a spin lock.
//! Without contention that costs the one locked instruction that a lock-free deque needs for its
//! fence. In return a thread can inspect a task before it takes it, which OpenMP's task scheduling
//! constraint requires, can take several at once, and can search the whole queue before it sleeps.
//!
//! A thief's quick search passes over a queue that is locked. So the owner never waits behind a
//! line of thieves, however many are idle, and they go on to each other's queues.
//!
//! # Sleepers
//!
//! A thread that is about to sleep sets its topic in the team's signal, and then reads the length
//! of each queue. If that is zero, whoever next adds a task finds the queue empty, and notifies
//! with a fence. Otherwise the sleeper takes the lock. It then either sees a task, or is seen by
//! the thread that adds the task later, under the same lock. So adding to other tasks needs no
//! fence.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::Task;
use crate::link::Link;
use crate::sync::platform::AtomicU32;
use crate::sync::spin_lock::{Guard, SpinLock};
use crate::wait::Search;

/// The most that a thief takes at once, which bounds how long it holds the lock.
pub(super) const MOST_STOLEN: usize = 32;

pub(super) type StolenTasks = SmallVec<[Link<Task>; MOST_STOLEN]>;

type Tasks = VecDeque<Link<Task>>;

#[derive(Default)]
pub(crate) struct Queue {
    /// A task is not released while it is here.
    tasks: SpinLock<Tasks>,
    /// A copy of the length, which saves locking an empty queue. Relaxed: it is only a hint, except
    /// to a thread about to sleep, for which the signal's fences make it current.
    len: AtomicU32,
}

impl Queue {
    #[inline]
    pub(super) fn len(&self) -> u32 {
        self.len.load(Relaxed)
    }

    #[inline(always)]
    fn change<R>(&self, change: impl FnOnce(&mut Tasks) -> R) -> R {
        self.change_locked(self.tasks.lock(), change)
    }

    #[inline(always)]
    fn change_locked<R>(
        &self,
        mut tasks: Guard<'_, Tasks>,
        change: impl FnOnce(&mut Tasks) -> R,
    ) -> R {
        let result = change(&mut tasks);
        self.len.store(tasks.len() as u32, Relaxed);
        result
    }

    /// Returns whether the queue was empty.
    #[inline]
    pub(super) fn push(&self, task: Link<Task>) -> bool {
        self.change(|tasks| {
            tasks.push_back(task);
            tasks.len() == 1
        })
    }

    /// Returns once every thread that was looking at the queue's tasks is done.
    pub(super) fn await_readers(&self) {
        drop(self.tasks.lock());
    }

    pub(super) fn extend(&self, stolen: &[Link<Task>]) {
        self.change(|tasks| tasks.extend(stolen));
    }

    /// Keeps the highest priority at the front, and equal ones in the order of their arrival.
    /// Returns whether the queue was empty.
    pub(super) fn insert_by_priority(&self, task: Link<Task>) -> bool {
        self.change(|tasks| {
            let place = tasks.partition_point(|other| other.priority.get() >= task.priority.get());
            tasks.insert(place, task);
            tasks.len() == 1
        })
    }

    /// Takes the newest task that is `allowed`.
    #[inline(always)]
    pub(super) fn take_newest(
        &self,
        search: Search,
        allowed: impl Fn(&Task) -> bool,
    ) -> Option<Link<Task>> {
        if self.len() == 0 {
            return None;
        }
        self.change(|tasks| match allowed(tasks.back()?) {
            true => tasks.pop_back(),
            false if search == Search::Exhaustive => {
                tasks.remove(tasks.iter().rposition(|task| allowed(task))?)
            }
            false => None,
        })
    }

    /// Takes the oldest task that is `allowed`, if the thief `still_wants` one once it holds the
    /// lock. If `stolen` is given, up to half of the other tasks move there, allowed or not.
    pub(super) fn take_oldest(
        &self,
        search: Search,
        still_wants: impl Fn() -> bool,
        allowed: impl Fn(&Task) -> bool,
        stolen: Option<&mut StolenTasks>,
    ) -> Option<Link<Task>> {
        if self.len() == 0 {
            return None;
        }
        let (tasks, reach) = match search {
            Search::Exhaustive => (self.tasks.lock(), usize::MAX),
            Search::Quick => (self.tasks.lock_if_free()?, 1),
        };
        self.change_locked(tasks, |tasks| {
            let place = tasks
                .iter()
                .take(reach)
                .position(|task| allowed(task))
                .filter(|_| still_wants())?;
            let task = tasks.remove(place);
            if let Some(stolen) = stolen {
                stolen.extend(tasks.drain(..(tasks.len() / 2).min(MOST_STOLEN)));
            }
            task
        })
    }
}
