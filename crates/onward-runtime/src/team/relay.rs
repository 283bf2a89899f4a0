//! Passing the start of a region, and the opening of a barrier, down a tree.
//!
//! A cache line is served to one reader at a time, so news that a whole team reads from one line
//! takes time in proportion to the team's size. Only the first [`DIRECT`] members therefore poll
//! the team's own words. Each other member polls the *relay* of a worker with a lower number, and
//! that worker copies the news there before it acts on it.
//!
//! A relay only speeds a wait up. The team's words stay the truth, and a listener reads them now
//! and then, and before it sleeps. So no thread depends on another to pass the news on, which that
//! one may be slow to do if it is asleep or has lost its core.
//!
//! A relay holds the epoch of one region, that region's job, and its count of arrivals at barriers.
//! A listener ignores it unless the epoch is the one that it expects. The region cannot end before
//! the listener has arrived at its end, so the job is not overwritten while it is read. A worker
//! that has no listener in a region closes its relay, so an old epoch never comes round again.

use std::sync::atomic::Ordering::Release;

use super::fork_join::{Epoch, ForkJoin, Job};
use crate::sync::arrivals;
use crate::sync::platform::FAN_IN;

/// How many members need no relay. Reads of one line overlap in part, so a few more of them cost
/// less than another level does.
const DIRECT: u32 = 2 * FAN_IN;

/// Whether a team of `size` has any listener.
#[inline]
pub(super) fn is_used_by(size: u32) -> bool {
    size > DIRECT
}

/// The worker to whose relay member `num` listens.
#[inline]
pub(super) fn source_of(num: u32) -> Option<u32> {
    num.checked_sub(DIRECT).map(|rank| 1 + rank / FAN_IN)
}

/// Whether any member of a team of `size` listens to member `num`.
#[inline]
pub(super) fn has_listeners(num: u32, size: u32) -> bool {
    num != 0 && size.checked_sub(1).and_then(source_of) >= Some(num)
}

/// A worker's copy of the team's news, in one cache line. Only that worker writes it. In each
/// method, release and acquire hand on whatever the worker acquired with the news.
#[derive(Default)]
pub(super) struct Relay(ForkJoin);

impl Relay {
    /// Passes on the start of a region.
    ///
    /// # Safety
    ///
    /// The caller owns the relay, and calls this once, as a member that enters that region.
    #[inline]
    pub unsafe fn pass_on_region(&self, epoch: Epoch, job: &Job) {
        // SAFETY: the listeners read the last job before the last region ended.
        unsafe { self.0.publish(epoch, Some(job)) };
    }

    /// Withdraws the last region's news. The caller owns the relay, and that region has ended.
    #[inline]
    pub fn close(&self) {
        if self.0.epoch() != Epoch::BEFORE_FIRST {
            // SAFETY: it writes no job, and nobody is in a region whose count this resets.
            unsafe { self.0.publish(Epoch::BEFORE_FIRST, None) };
        }
    }

    /// The region after `last` and the line with its job, if it has been passed on and has member
    /// `num`.
    #[inline]
    pub fn region_after(&self, last: Epoch, num: u32) -> Option<(Epoch, &ForkJoin)> {
        let epoch = self.0.epoch();
        (epoch.follows(last) && num < epoch.size()).then_some((epoch, &self.0))
    }

    /// Passes on that the barrier which ends at `goal` has opened.
    #[inline]
    pub fn pass_on_barrier(&self, goal: u32) {
        self.0.arrivals.store(goal, Release);
    }

    /// Whether that has been passed on, in the region `epoch`.
    #[inline]
    pub fn has_opened(&self, epoch: Epoch, goal: u32) -> bool {
        self.0.epoch() == epoch && arrivals::is_open(&self.0.arrivals, goal)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relay_has_few_listeners_and_knows_whether_it_has_any() {
        for size in (1..200).chain([1024]) {
            for num in 0..size {
                let listeners = (0..size).filter(|&other| source_of(other) == Some(num));
                assert!(listeners.clone().all(|listener| listener > num));
                assert!(listeners.clone().count() <= FAN_IN as usize);
                assert_eq!(has_listeners(num, size), listeners.count() > 0);
            }
            assert_eq!(is_used_by(size), source_of(size - 1).is_some());
        }
    }

    #[test]
    fn the_depth_is_logarithmic() {
        let depth = |num| std::iter::successors(Some(num), |&num| source_of(num)).count();
        assert_eq!(depth(DIRECT - 1), 1);
        for levels in 1..12 {
            assert!(depth(FAN_IN.pow(levels)) <= levels as usize + 1);
        }
    }
}
