//! `ordered` blocks, as a queue lock. A chunk's ticket is its first iteration. One ticket a chunk
//! is enough, since a thread runs its chunk in order.
//!
//! A loop has a *lane* for each member: a word on a cache line of its own. The chunks take the
//! lanes in rotation. A chunk has its *turn* once its ticket is in its lane, and passes the turn on
//! by writing the next ticket to the next lane. A thread has one chunk at a time, so each lane has
//! one reader, and passing the turn costs the same however many threads wait. The lanes start at
//! zero, which is the first chunk's ticket.

use std::cell::Cell;
use std::hint::spin_loop;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use onward_waits::Kind;

use super::Chunk;
use crate::Thread;
use crate::arch::prefetch_for_writing;
use crate::sync::signal::Signal;
use crate::team::topic;
use crate::tool::{Event, Mutex, MutexStep, State};
use crate::wait::wait;

/// A waiter polls this often at full speed, which is enough if its core shares a cache with the
/// last thread's.
const QUICK_POLLS: u32 = 3;

/// After that it adds this many `pause` instructions. Otherwise it tends to take its lane back from
/// the writer, whose store is still queued behind those of the block.
const PAUSES_PER_SLOW_POLL: u32 = 2;

/// A member's place in the order of its loop.
#[derive(Default)]
pub(super) struct Turn {
    ordered: Cell<bool>,
    /// The chunk whose turn the member has yet to pass on.
    chunk: Cell<Option<Chunk>>,
    /// That chunk's lane.
    lane: Cell<u32>,
    /// How many `ordered` blocks it has run in that chunk. An iteration runs at most one.
    blocks: Cell<u64>,
}

impl Turn {
    /// Notes that the member has `chunk`, which is number `index` of the loop's.
    #[inline]
    pub fn take(&self, index: u64, chunk: Chunk, members: u32) {
        if self.ordered.get() {
            self.chunk.set(Some(chunk));
            self.lane.set((index % u64::from(members)) as u32);
            self.blocks.set(0);
        }
    }
}

impl Thread {
    /// Readies the member for a loop. If that is `ordered`, it has taken a slot.
    #[inline]
    pub(super) fn begin_turns(&self, ordered: bool) {
        let member = self.member();
        member.dispatch.turn.ordered.set(ordered);
        member.dispatch.turn.chunk.set(None);
        if ordered {
            // Relaxed: it is read once every member has left the slot.
            let is_ordered = &member.current_slot.slot_ref().slot().is_ordered;
            if !is_ordered.load(Relaxed) {
                is_ordered.store(true, Relaxed);
            }
        }
    }

    /// Waits until the current iteration may run its `ordered` block.
    #[inline]
    pub fn begin_ordered(&self) {
        self.report_ordered(MutexStep::Acquire { hint: 0 });
        self.await_turn();
        self.report_ordered(MutexStep::Acquired);
    }

    /// Ends an `ordered` block.
    #[inline]
    pub fn end_ordered(&self) {
        // First, so that a race detector sees the release before the next thread's acquisition.
        self.report_ordered(MutexStep::Released);
        let turn = &self.member().dispatch.turn;
        turn.blocks.set(turn.blocks.get() + 1);
        if turn
            .chunk
            .get()
            .is_some_and(|chunk| chunk.count() == turn.blocks.get())
        {
            self.pass_turn();
        }
    }

    fn ordered_id(&self) -> usize {
        std::ptr::from_ref(&self.team().slots).addr()
    }

    #[inline]
    fn report_ordered(&self, step: MutexStep) {
        self.emit(|| Event::Mutex {
            step,
            mutex: Mutex::Ordered,
            id: self.ordered_id(),
        });
    }

    /// The signal on which the reader of a lane sleeps, so that a turn wakes only that thread.
    #[inline]
    fn signal_for(&self, lane: u32) -> &Signal {
        let member = self.team().member_table().members[lane as usize];
        &member.get().public.signal
    }

    /// The lane of the chunk after the member's.
    #[inline]
    fn next_lane(&self) -> u32 {
        let next = self.member().dispatch.turn.lane.get() + 1;
        if next < self.team_size() { next } else { 0 }
    }

    #[inline]
    fn await_turn(&self) {
        let member = self.member();
        let (Some(chunk), 0) = (
            member.dispatch.turn.chunk.get(),
            member.dispatch.turn.blocks.get(),
        ) else {
            return;
        };
        let lane = member.dispatch.turn.lane.get();
        let turn = member.current_slot.slot_ref().lane(lane);
        let _waiting = self.enter_state(State::WaitOrdered, self.ordered_id());
        let mut quick_polls = 0..QUICK_POLLS;
        let ours = |_| {
            // Acquire pairs with `pass_turn`, and shows what earlier blocks wrote.
            let is_ours = turn.load(Acquire) == chunk.first || self.team().is_cancelled();
            if !is_ours && quick_polls.next().is_none() {
                (0..PAUSES_PER_SLOW_POLL).for_each(|_| spin_loop());
            }
            is_ours.into()
        };
        wait(self.signal_for(lane), topic::ITERATION, ours, || {
            self.reason_in_team(Kind::Ordered, self.team_size(), [chunk.first, 0])
        });
        // This miss then overlaps those of the block.
        let next = member.current_slot.slot_ref().lane(self.next_lane());
        prefetch_for_writing(next.as_ptr().addr());
    }

    /// Lets the next chunk have its turn, if this thread has not yet.
    #[inline]
    pub(super) fn pass_turn(&self) {
        let member = self.member();
        let Some(chunk) = member.dispatch.turn.chunk.get() else {
            return;
        };
        let turn = &member.dispatch.turn;
        if turn.blocks.get() == 0 {
            self.await_turn();
        }
        turn.chunk.set(None);
        let next = self.next_lane();
        let lane = member.current_slot.slot_ref().lane(next);
        // Release pairs with `await_turn`.
        lane.store(chunk.last.wrapping_add(1), Release);
        self.signal_for(next).notify(topic::ITERATION);
    }
}
