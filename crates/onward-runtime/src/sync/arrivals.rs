//! Counting threads into a barrier: flat for a small team, and a combining tree for a large one.
//!
//! Waiters poll one *top* counter, which only increases, so a barrier needs no reset and no sense
//! reversal: it is open once the top reaches the goal that each waiter has computed for itself. Up
//! to [`FAN_IN`] threads add to the top directly. More are split into groups, and the last to
//! arrive in a group arrives in the parent group; the last of all adds to the top. No thread waits
//! inside the tree, which keeps it cheap under oversubscription.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::platform::{AtomicU32, FAN_IN, Padded};

/// How much the top counter increases for each barrier of `threads` threads.
#[inline]
pub(crate) fn increment(threads: u32) -> u32 {
    if threads <= FAN_IN { threads } else { 1 }
}

/// Whether the barrier that ends at `goal` is open. The top wraps, but is never more than one
/// barrier from any waiter's goal.
#[inline]
pub(crate) fn is_open(top: &AtomicU32, goal: u32) -> bool {
    // Acquire pairs with the additions in `arrive`, all of which are in one release sequence.
    top.load(Acquire).wrapping_sub(goal).cast_signed() >= 0
}

/// Opens the next barrier of `threads` threads, at which they wait without having arrived.
#[inline]
pub(crate) fn open(top: &AtomicU32, threads: u32) {
    // Release pairs with `is_open`, and shows what the caller wrote.
    top.fetch_add(increment(threads), Release);
}

/// The counters below the top. All are zero between barriers.
pub(crate) struct Tree(Box<[Padded<AtomicU32>]>);

impl Tree {
    /// A tree for teams of up to `threads`.
    pub fn new(threads: u32) -> Self {
        let levels = std::iter::successors(Some(threads), |&n| (n > 1).then(|| n.div_ceil(FAN_IN)));
        let groups: u32 = levels.skip(1).sum();
        Self((0..groups).map(|_| Padded::default()).collect())
    }

    /// Counts thread `index` of `threads` into the barrier that ends at `goal`. Returns whether
    /// that opened it, in which case the caller wakes the sleepers.
    #[inline]
    pub fn arrive(&self, top: &AtomicU32, goal: u32, index: u32, threads: u32) -> bool {
        (threads <= FAN_IN || self.arrive_in_groups(index, threads, |_, _| {}))
            && Self::add_to_top(top, goal, 1)
    }

    /// As [`Tree::arrive`], but whoever completes a group first calls `merge(leader, other)` for
    /// each of its other threads or subgroups, named by their lowest index. The order of the merges
    /// depends only on `threads`, so a floating-point reduction gives the same result every time.
    pub fn arrive_merging(
        &self,
        top: &AtomicU32,
        goal: u32,
        (index, threads): (u32, u32),
        mut merge: impl FnMut(u32, u32),
    ) -> bool {
        let merge_group = |group: Range<u32>, width: u32| {
            for other in group.clone().skip(1) {
                merge(group.start * width, other * width);
            }
        };
        self.arrive_in_groups(index, threads, merge_group)
            && Self::add_to_top(top, goal, increment(threads))
    }

    #[inline]
    fn add_to_top(top: &AtomicU32, goal: u32, by: u32) -> bool {
        // Release publishes what the threads behind this arrival wrote. Acquire is for the one that
        // opens the barrier, and so does not wait.
        top.fetch_add(by, AcqRel).wrapping_add(by) == goal
    }

    /// Arrives in each ancestor group while it is the last arrival. Returns whether it was the last
    /// of all.
    fn arrive_in_groups(
        &self,
        mut index: u32,
        mut count: u32,
        mut completed: impl FnMut(Range<u32>, u32),
    ) -> bool {
        let (mut level_start, mut width) = (0, 1);
        while count > 1 {
            let group = index / FAN_IN;
            let peers = group * FAN_IN..count.min((group + 1) * FAN_IN);
            let counter = &self.0[(level_start + group) as usize];
            // Each arrival releases its writes, and the last acquires them all to carry them up.
            if counter.fetch_add(1, AcqRel) + 1 != peers.len() as u32 {
                return false;
            }
            // Relaxed: no thread arrives here again before the top increases, which follows this
            // store.
            counter.store(0, Relaxed);
            completed(peers, width);
            (index, count, width) = (group, count.div_ceil(FAN_IN), width * FAN_IN);
            level_start += count;
        }
        true
    }

    /// Forgets the arrivals at a barrier that was cancelled. No thread may be using the tree, and
    /// the start of the next region publishes the stores.
    pub fn clear(&self) {
        self.0.iter().for_each(|counter| counter.store(0, Relaxed));
    }
}
