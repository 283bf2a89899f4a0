//! The edges between dependent tasks, which any thread may follow.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use smallvec::SmallVec;

use super::Task;
use crate::arch::prefetch_for_writing;
use crate::link::Link;
use crate::sync::once_box::OnceBox;
use crate::sync::platform::{AtomicBool, AtomicU32};
use crate::sync::spin_lock::SpinLock;
use crate::team::{Member, Team, topic};
use crate::tool::Data;

/// A task's place in the graph. It outlives the task for as long as the parent's table names it.
pub(super) struct Node {
    /// Alive until the node is complete. `None` if the parent's thread waits here itself.
    task: Option<Link<Task>>,
    /// Predecessors that are not complete, and one more until all have been found.
    blockers: AtomicU32,
    /// Set under the lock of `successors`.
    complete: AtomicBool,
    /// Each is alive, because it is blocked by this node.
    successors: SpinLock<SmallVec<[Link<Node>; 2]>>,
    /// The `mutexinoutset` sets that it is in, in the order of their addresses.
    pub exclusions: OnceBox<Vec<Arc<Exclusion>>>,
    /// A copy of the tool's word for the task, which only the parent's thread uses.
    pub tool_data: Data,
}

// SAFETY: the links are followed only as their comments allow, and `tool_data` stays on one thread.
unsafe impl Send for Node {}
// SAFETY: as above; the rest is atomic or locked.
unsafe impl Sync for Node {}

/// The lock of a `mutexinoutset` set. It is `None` while free, and otherwise the queue of waiting
/// tasks, each with how many of its exclusions it holds.
#[derive(Default)]
pub(super) struct Exclusion(SpinLock<Option<VecDeque<Claim>>>);

type Claim = (Link<Node>, usize);

// SAFETY: the nodes are alive while they wait, and are used under the lock or after leaving the
// list.
unsafe impl Send for Exclusion {}
// SAFETY: as above.
unsafe impl Sync for Exclusion {}

impl Node {
    pub fn new(task: Option<Link<Task>>) -> Arc<Self> {
        Arc::new(Self {
            task,
            blockers: AtomicU32::new(1),
            complete: AtomicBool::new(false),
            successors: SpinLock::default(),
            exclusions: OnceBox::default(),
            tool_data: Data::default(),
        })
    }

    #[inline]
    pub fn is_complete(&self) -> bool {
        // Acquire pairs with `resolve`: a task that skips this edge must see what the node's wrote.
        self.complete.load(Acquire)
    }

    /// Makes `successor` wait for this node, unless it is complete. Returns whether that is a new
    /// edge.
    pub fn precede(&self, successor: &Self) -> bool {
        if std::ptr::eq(self, successor) || self.is_complete() {
            return false;
        }
        // SAFETY: the successor cannot run, and so cannot be freed, until the link has been
        // followed.
        let link = unsafe { Link::new(successor) };
        let mut successors = self.successors.lock();
        let new = !self.is_complete() && successors.last() != Some(&link);
        if new {
            // Relaxed: the lock orders it before the matching subtraction.
            successor.blockers.fetch_add(1, Relaxed);
            successors.push(link);
        }
        new
    }

    /// Counts off one blocker, and returns whether it was the last.
    #[inline]
    pub fn unblock(&self) -> bool {
        // Each predecessor releases what it wrote, and the last acquires it all for the task.
        self.blockers.fetch_sub(1, AcqRel) == 1
    }

    pub fn is_unblocked(&self) -> bool {
        // Acquire pairs with `unblock`.
        self.blockers.load(Acquire) == 0
    }

    /// Takes the node's exclusions from number `held` on, and returns whether it has them all. If
    /// not, it is queued, and goes on when that one is handed to it. All take them in the same
    /// order, so they cannot deadlock.
    #[inline]
    pub fn claim_exclusions(&self, held: usize) -> bool {
        let Some(exclusions) = self.exclusions.get() else {
            return true;
        };
        for (index, exclusion) in exclusions.iter().enumerate().skip(held) {
            // Once queued, the node may run and be freed while the lock is still being released.
            let exclusion = Arc::clone(exclusion);
            match &mut *exclusion.0.lock() {
                Some(waiting) => {
                    // SAFETY: the node cannot run before it has left the list.
                    waiting.push_back((unsafe { Link::new(self) }, index + 1));
                    return false;
                }
                free => *free = Some(VecDeque::new()),
            }
        }
        true
    }
}

impl Team {
    /// Unblocks the successors of `task`, which is complete, and releases its exclusions.
    #[inline]
    pub(super) fn resolve_dependences(&self, task: &Task, member: Option<&Member>) {
        if let Some(node) = task.node.take() {
            self.resolve(node, member);
        }
    }

    #[inline(never)]
    fn resolve(&self, node: Arc<Node>, member: Option<&Member>) {
        if self.is_orphaned() {
            // The successors are the parent process's to run, and a lost thread may hold the locks.
            return std::mem::forget(node);
        }
        let advance = |next: Link<Node>, held: usize| {
            if let Some(task) = next.task.filter(|_| next.claim_exclusions(held)) {
                // This thread is likely to run it next.
                Task::prefetch(task.as_ptr());
                self.enqueue(task, member);
            }
        };
        for exclusion in node.exclusions.get().into_iter().flatten() {
            let mut state = exclusion.0.lock();
            match state.as_mut().and_then(VecDeque::pop_front) {
                Some((next, held)) => {
                    drop(state);
                    advance(next, held);
                }
                None => *state = None,
            }
        }
        let successors = {
            let mut successors = node.successors.lock();
            // Release pairs with `is_complete`.
            node.complete.store(true, Release);
            std::mem::take(&mut *successors)
        };
        for successor in &successors {
            prefetch_for_writing(successor.as_ptr().addr());
        }
        for successor in successors.into_iter().rev() {
            // Read first: a waiting thread frees its node as soon as that is unblocked.
            let is_waiter = successor.task.is_none();
            match successor.unblock() {
                true if is_waiter => self.signal.notify_after_rmw(topic::TASK_DONE),
                true => advance(successor, 0),
                false => {}
            }
        }
    }
}
