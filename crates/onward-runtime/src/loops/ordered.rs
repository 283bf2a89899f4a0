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
use crate::places::cpus;
use crate::sync::spin::shares_core;
use crate::team::{Public, topic};
use crate::tool::{Event, Mutex, MutexStep, State};
use crate::wait::{Found, wait};

/// A waiter polls this often at full speed, which is enough if its core shares a cache with the
/// last thread's.
const QUICK_POLLS: u32 = 3;

/// After that it adds this many `pause` instructions. Otherwise it tends to take its lane back from
/// the writer, whose store is still queued behind those of the block.
const PAUSES_PER_SLOW_POLL: u32 = 2;

/// A waiter that shares its CPU looks this many lanes back for the turn.
const MOST_AHEAD: u32 = 4;

/// How often it polls, while it is the next on its CPU, before it yields all the same: about 5 µs.
const POLLS_AS_NEXT: u32 = 256;

/// The CPU of a thread that does not wait, or has one to itself. Others count from 1.
const NOWHERE: u32 = 0;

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

    /// The signal and the CPU of a lane's reader. With a signal for each, a turn wakes only one thread.
    #[inline]
    fn reader_of(&self, lane: u32) -> &Public {
        let member = self.team().member_table().members[lane as usize];
        &member.get().public
    }

    /// Whether the turn is near, and all who come before the reader of `lane` wait on other CPUs. A
    /// yield would then send it behind all who share its own, none of whom can take the turn. The
    /// turn has passed through each lane whose ticket is later than that of the reader's last chunk.
    #[cold]
    fn is_next_on_cpu(&self, lane: u32) -> bool {
        let here = cpus::current().map_or(NOWHERE, |cpu| cpu + 1);
        // Relaxed: all of this only decides whether to yield.
        self.reader_of(lane).waits_on.store(here, Relaxed);
        let (slot, members) = (self.member().current_slot.slot_ref(), self.team_size());
        let last_ticket = slot.lane(lane).load(Relaxed);
        let place = |ahead| self.reader_of(ahead).waits_on.load(Relaxed);
        (1..members.min(MOST_AHEAD + 1))
            .map(|back| (lane + members - back) % members)
            .take_while(|&ahead| ![NOWHERE, here].contains(&place(ahead)))
            .any(|ahead| slot.lane(ahead).load(Relaxed) > last_ticket)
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
        let mut polls_as_next = 0..POLLS_AS_NEXT;
        // Acquire pairs with `pass_turn`, and shows what earlier blocks wrote.
        let has_come = || turn.load(Acquire) == chunk.first;
        let ours = |_| {
            if has_come() || self.team().is_cancelled() {
                return Found::Event;
            }
            if shares_core() && !polls_as_next.is_empty() && self.is_next_on_cpu(lane) {
                return (polls_as_next.by_ref().inspect(|_| spin_loop()))
                    .any(|_| has_come())
                    .into();
            }
            if quick_polls.next().is_none() {
                (0..PAUSES_PER_SLOW_POLL).for_each(|_| spin_loop());
            }
            Found::Nothing
        };
        let reader = self.reader_of(lane);
        wait(&reader.signal, topic::ITERATION, ours, || {
            self.reason_in_team(Kind::Ordered, self.team_size(), [chunk.first, 0])
        });
        // Relaxed: it is a hint.
        if reader.waits_on.load(Relaxed) != NOWHERE {
            reader.waits_on.store(NOWHERE, Relaxed);
        }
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
        self.reader_of(next).signal.notify(topic::ITERATION);
    }
}
