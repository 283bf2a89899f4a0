//! Waiting in a team, and running its tasks meanwhile.

use std::sync::atomic::Ordering::Relaxed;

use onward_waits::Kind;

use super::Task;
use super::group::Group;
use super::queue::StolenTasks;
use super::spawn::FULL_QUEUE;
use super::thief::Thief;
use crate::Thread;
use crate::link::Link;
use crate::sync::platform::Reason;
use crate::sync::signal::Topics;
use crate::sync::spin;
use crate::team::topic;
use crate::tool::{Sync, TaskStatus};
use crate::wait::{Found, Search, wait};

/// How many other members' queues one quick search tries.
const VICTIMS_PER_QUICK_SEARCH: u32 = 8;

/// How often a thread that listens to a relay also polls the team's own word: every 20 to 50 µs,
/// which is about what waking a relay's sleeping owner takes.
const POLLS_PER_DIRECT_POLL: u32 = 1024;

/// Which tasks a waiter may run. The task that waits stays suspended beneath whichever it picks, so
/// picking one that needs something from it would deadlock.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    /// At a barrier, which cannot open before every task is done anyway.
    Anything,
    /// OpenMP's task scheduling constraint.
    Descendants(&'a Task),
    // A waiter that holds a lock runs only what it is waiting for.
    Children(&'a Task),
    Group(&'a Group),
}

impl Scope<'_> {
    #[inline]
    fn allows(self, task: &Task) -> bool {
        match self {
            Self::Anything => true,
            Self::Descendants(ancestor) => task.descends_from(ancestor),
            Self::Children(parent) => task
                .parent
                .get()
                .is_some_and(|link| std::ptr::eq(link.get(), parent)),
            Self::Group(group) => task.groups().any(|own| std::ptr::eq(own, group)),
        }
    }
}

impl Thread {
    /// Waits for the current task's children to complete.
    #[inline]
    pub fn taskwait(&self) {
        // A lazy task has no children left.
        if self.lazy_tasks.get() == 0 {
            self.taskwait_described();
        }
    }

    #[inline(never)]
    fn taskwait_described(&self) {
        self.synchronize(Sync::Taskwait, || {
            let task = self.task();
            if task.incomplete_children() != 0 {
                self.await_children(task);
            }
            task.forget_dependences();
        });
    }

    #[inline(always)]
    fn await_children(&self, task: &Task) {
        let scope = self.scope_or(Scope::Children(task));
        self.await_tasks(scope, Kind::Taskwait, || task.incomplete_children() == 0);
    }

    /// Waits until tasks of the current one are `done`. They are usually the newest in the thread's
    /// own queue, and those it runs without the state that stealing and sleeping need.
    #[inline(always)]
    pub(super) fn await_tasks(&self, scope: Scope<'_>, kind: Kind, done: impl Fn() -> bool) {
        let (team, own) = (self.team(), &self.member().public.queue);
        while !done() {
            // In any other case, `find_task` would not look at the newest task first, or at all.
            let is_usual =
                own.len() <= FULL_QUEUE && team.shared_queue.len() == 0 && !team.is_orphaned();
            let newest =
                is_usual.then(|| own.take_newest(Search::Quick, |task| scope.allows(task)));
            match newest.flatten() {
                Some(task) => self.run(task, TaskStatus::Switch),
                None => return self.await_other_tasks(scope, kind, &done),
            }
        }
    }

    #[inline(never)]
    fn await_other_tasks(&self, scope: Scope<'_>, kind: Kind, done: &dyn Fn() -> bool) {
        self.wait_in_team(topic::TASK_DONE, scope, kind, [0; 2], done);
    }

    /// Runs one other task, if one is ready and the thread holds no lock.
    pub fn taskyield(&self) {
        if !self.holds_a_lock() && self.team().tasking.load(Relaxed) {
            let _inside = self.inside();
            let scope = Scope::Descendants(self.task());
            if let Some(task) = self.find_task(
                scope,
                Search::Exhaustive,
                self.team_size(),
                &|| false,
                &mut Thief::default(),
            ) {
                self.run(task, TaskStatus::Yield);
            }
        }
    }

    /// Waits until the member's implicit task has no descendants.
    #[inline(always)]
    pub(crate) fn finish_own_tasks(&self) {
        let implicit = self.member().implicit_task();
        if implicit.has_descendants() {
            self.await_descendants(&implicit);
        }
        implicit.forget_dependences();
    }

    #[inline(never)]
    fn await_descendants(&self, implicit: &Task) {
        self.wait_in_team(
            topic::TASK_DONE,
            Scope::Anything,
            Kind::TasksAtBarrier,
            [0; 2],
            || !implicit.has_descendants(),
        );
    }

    /// What OpenMP allows the current task to run, or `under_lock` if the thread holds one.
    #[inline]
    pub(super) fn scope_or<'a>(&'a self, under_lock: Scope<'a>) -> Scope<'a> {
        if self.holds_a_lock() {
            under_lock
        } else {
            Scope::Descendants(self.task())
        }
    }

    /// Runs tasks until `done`, which is announced under one of `topics`.
    #[inline(always)]
    pub(crate) fn wait_in_team(
        &self,
        topics: Topics,
        scope: Scope<'_>,
        kind: Kind,
        detail: [u64; 2],
        done: impl Fn() -> bool,
    ) {
        let size = self.team_size();
        self.wait_helping(topics, scope, size, done, || {
            self.reason_in_team(kind, size, detail)
        });
    }

    /// As [`Thread::wait_in_team`], in a team of `size`. It reads nothing that changes between
    /// regions, so a worker may call it after it has arrived at the end of one.
    #[inline(always)]
    pub(crate) fn wait_helping(
        &self,
        topics: Topics,
        scope: Scope<'_>,
        size: u32,
        done: impl Fn() -> bool,
        reason: impl FnMut() -> Option<Reason>,
    ) {
        self.wait_polling(topics, scope, size, |_| done(), &done, reason);
    }

    /// As [`Thread::wait_helping`], for any task, where the event is usually `relayed`. It tests
    /// `done`, whose cache line the whole team shares, only if the relay may be late.
    #[inline(never)]
    pub(crate) fn wait_relayed(
        &self,
        topics: Topics,
        size: u32,
        relayed: &dyn Fn() -> bool,
        done: &dyn Fn() -> bool,
        reason: &dyn Fn() -> Option<Reason>,
    ) {
        let (mut polls, mut has_slept) = (0u32, false);
        let has_happened = |search| {
            polls = polls.wrapping_add(1);
            has_slept |= search == Search::Exhaustive;
            let is_due = has_slept || polls.is_multiple_of(POLLS_PER_DIRECT_POLL);
            relayed() || (is_due || spin::shares_core()) && done()
        };
        self.wait_polling(topics, Scope::Anything, size, has_happened, done, reason);
    }

    /// Runs tasks until the event `has_happened`. In a quick search that may lag behind `done`.
    #[inline(always)]
    fn wait_polling(
        &self,
        topics: Topics,
        scope: Scope<'_>,
        size: u32,
        mut has_happened: impl FnMut(Search) -> bool,
        done: &dyn Fn() -> bool,
        reason: impl FnMut() -> Option<Reason>,
    ) {
        let team = self.team();
        let mut thief = Thief::default();
        let poll = |search| {
            if has_happened(search) {
                return Found::Event;
            }
            // Relaxed: see `Team::enqueue`.
            if team.tasking.load(Relaxed) && self.run_another(scope, search, size, done, &mut thief)
            {
                Found::Work
            } else {
                Found::Nothing
            }
        };
        wait(&team.signal, topics | topic::TASK_READY, poll, reason);
    }

    #[inline(never)]
    fn run_another(
        &self,
        scope: Scope<'_>,
        search: Search,
        size: u32,
        done: &dyn Fn() -> bool,
        thief: &mut Thief,
    ) -> bool {
        self.find_task(scope, search, size, done, thief)
            .map(|task| self.run(task, TaskStatus::Switch))
            .is_some()
    }

    /// `done` is tested again under the lock of another member's queue. A task there may have been
    /// spawned after the barrier or region that this thread still waits in. If so, acquiring the
    /// lock makes the end of the wait visible, and the task is left alone.
    #[inline]
    fn find_task(
        &self,
        scope: Scope<'_>,
        search: Search,
        size: u32,
        done: &dyn Fn() -> bool,
        thief: &mut Thief,
    ) -> Option<Link<Task>> {
        let allowed = |task: &Task| scope.allows(task);
        if self.team().shared_queue.len() != 0
            && let Some(task) =
                self.team()
                    .shared_queue
                    .take_oldest(Search::Exhaustive, || !done(), allowed, None)
        {
            return Some(task);
        }
        let own = &self.member().public.queue;
        // If each task of a chain also queues a sibling, LIFO order would starve the siblings. The
        // queue would grow until it is overfull, and the chain would then recurse inline.
        let buried = (own.len() > FULL_QUEUE)
            .then(|| own.take_oldest(Search::Quick, || true, allowed, None));
        let task = buried
            .flatten()
            .or_else(|| own.take_newest(search, allowed));
        thief.or_steal(task, search, || self.steal(scope, search, size, done))
    }

    #[inline(never)]
    fn steal(
        &self,
        scope: Scope<'_>,
        search: Search,
        size: u32,
        done: &dyn Fn() -> bool,
    ) -> Option<Link<Task>> {
        let (member, team) = (self.member(), self.team());
        let members = &team.member_table().members[..size as usize];
        let mut stolen = StolenTasks::new();
        // The team may have shrunk since the last steal.
        member.victim.set(member.victim.get().min(size - 1));
        for _ in 0..if search == Search::Exhaustive {
            size
        } else {
            size.min(VICTIMS_PER_QUICK_SEARCH)
        } {
            let victim = member.victim.get();
            if victim != member.num {
                let other = members[victim as usize];
                let more = matches!(scope, Scope::Anything).then_some(&mut stolen);
                if let Some(task) = other.public.queue.take_oldest(
                    search,
                    || !done(),
                    |task| scope.allows(task),
                    more,
                ) {
                    Task::prefetch(task.as_ptr());
                    if !stolen.is_empty() {
                        member.public.queue.extend(&stolen);
                        team.signal.notify(topic::TASK_READY);
                    }
                    return Some(task);
                }
            }
            member
                .victim
                .set(if victim + 1 < size { victim + 1 } else { 0 });
        }
        None
    }
}
