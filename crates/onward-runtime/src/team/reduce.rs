//! Reductions for which the compiler leaves the method to the runtime.

use std::sync::atomic::Ordering::Relaxed;

use super::Purpose;
use crate::link::Link;
use crate::settings::settings;
use crate::sync::platform::FAN_IN;
use crate::tool::{Endpoint, Event, Mutex, State, Sync};
use crate::{Lock, Thread};

/// One thread's part in a reduction.
pub struct Reduce<'a> {
    /// The thread's private values.
    pub private: usize,
    /// Merges the second thread's private values into the first's.
    pub combine: unsafe extern "C" fn(usize, usize),
    /// A lock that every thread of the reduction names.
    pub lock: &'a Lock,
    /// Whether the caller can merge with atomic operations.
    pub can_be_atomic: bool,
    /// Whether the reduction ends in a barrier.
    pub blocking: bool,
}

/// What the caller does with its private values.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Merge {
    /// Nothing, as another thread has taken them. The reduction is over.
    Done,
    /// Merges them into the result, and calls [`Thread::end_reduction`].
    Plainly,
    /// Merges them atomically, and calls [`Thread::end_reduction`] if the reduction is blocking.
    Atomically,
}

impl Thread {
    /// Begins a reduction. A small team merges straight into the result. A large one would contend
    /// for the result's cache line, so it combines values in the barrier's tree.
    ///
    /// # Safety
    ///
    /// `combine` accepts the `private` of any two of the team's threads, and `lock` lasts until the
    /// reduction ends.
    #[inline]
    pub unsafe fn begin_reduction(&self, reduce: &Reduce<'_>) -> Merge {
        let team = self.team();
        let most_without_tree = if settings().repeatable_reductions {
            1
        } else {
            FAN_IN
        };
        // A cancelled barrier would let a thread leave while another still reads its values.
        if self.team_size() > most_without_tree && !team.cancellable && !team.is_orphaned() {
            // SAFETY: passed on from the caller.
            return unsafe { self.reduce_in_tree(reduce) };
        }
        let alone =
            self.team_size() == 1 && !(team.purpose() == Purpose::Initial && team.is_in_league());
        if !alone {
            if reduce.can_be_atomic {
                return Merge::Atomically;
            }
            self.acquire(reduce.lock, Mutex::Atomic);
        }
        // SAFETY: the caller keeps the lock until `end_reduction`, which clears the link.
        self.member()
            .merging_under
            .set(Some(unsafe { Link::new(reduce.lock) }));
        self.emit(|| Event::Reduction(Endpoint::Begin));
        Merge::Plainly
    }

    unsafe fn reduce_in_tree(&self, reduce: &Reduce<'_>) -> Merge {
        let (team, member_table) = (self.team(), self.team().member_table());
        // Relaxed, here and below: the arrivals order them. In a loop the address stays the same,
        // and so stays in the caches of the threads that merge.
        let contribution = &self.member().public.contribution;
        if contribution.load(Relaxed) != reduce.private {
            contribution.store(reduce.private, Relaxed);
        }
        // The others have nothing to do before the barrier at the end, so they need not arrive
        // there.
        let is_held = reduce.blocking && self.num() != 0;
        let merge = |into: u32, from: u32| {
            let private = |num: u32| {
                member_table.members[num as usize]
                    .public
                    .contribution
                    .load(Relaxed)
            };
            let _reducing = self.enter_state(State::WorkReduction, 0);
            self.emit(|| Event::Reduction(Endpoint::Begin));
            // SAFETY: both threads have arrived, and cannot leave before this one has.
            unsafe { (reduce.combine)(private(into), private(from)) };
            self.emit(|| Event::Reduction(Endpoint::End));
        };
        self.synchronize(Sync::ImplementationBarrier, || {
            let num_and_size = (self.num(), self.team_size());
            self.pass_barrier(is_held, |goal| {
                member_table.barrier.arrive_merging(
                    &team.counters.barrier,
                    goal,
                    num_and_size,
                    merge,
                )
            });
        });
        if self.num() == 0 {
            self.member().holds_barrier.set(reduce.blocking);
            return Merge::Plainly;
        }
        if is_held {
            // A tool sees both barriers.
            self.synchronize(Sync::ImplementationBarrier, || {});
        }
        Merge::Done
    }

    /// Ends a reduction whose values the caller has merged.
    #[inline]
    pub fn end_reduction(&self, blocking: bool) {
        if let Some(lock) = self.member().merging_under.take() {
            self.emit(|| Event::Reduction(Endpoint::End));
            if lock.is_held_by(self) {
                self.release(&lock);
            }
        }
        if self.member().holds_barrier.take() {
            self.synchronize(Sync::ImplementationBarrier, || self.release_barrier());
        } else if blocking {
            self.barrier(Sync::ImplementationBarrier);
        }
    }
}
