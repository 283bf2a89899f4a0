//! Giving a thread its chunks of a loop, one after another.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::doacross::Doacross;
use super::ordered::Turn;
use super::slots::Seat;
use super::stealing::{self, Range, Stealing};
use super::{Chunk, Order, Policy, Schedule, Space};
use crate::Thread;
use crate::arch::CACHE_LINE;
use crate::link::Link;
use crate::memory::Zeroed;
use crate::tool::{Endpoint, Event, Work};

/// With fewer chunks than this for each thread, stealing takes more cache-line transfers than a
/// shared counter does; and so few are likely to be large, and best started in order.
const CHUNKS_WORTH_STEALING: u64 = 8;

#[derive(Clone, Copy, Default)]
enum Method {
    /// Outside a loop.
    #[default]
    Finished,
    /// This thread has had its last chunk.
    Drained,
    /// One even share for each thread.
    Share,
    /// Chunks in rotation; this is the number of the thread's next.
    Rotation(u64),
    /// Chunks from the slot's cursor.
    Counter(Seat),
    /// Shrinking chunks from the slot's cursor, and the latest that this thread has worked out.
    Guided(Seat, Shrinking),
    Stealing(Stealing),
}

/// A chunk of a guided loop, by its number and its first iteration. The chunks are the same whoever
/// takes them, so threads draw numbers, which takes one atomic that never has to be retried.
#[derive(Clone, Copy, Default)]
struct Shrinking {
    index: u64,
    first: u64,
}

impl Shrinking {
    /// Chunk `index`. Each has a member's share of what is left up to `last`, rounded up to a multiple
    /// of `least`, which a `simd` modifier relies on.
    #[inline]
    fn advance_to(&mut self, index: u64, last: u64, members: u64, least: u64) -> Option<Chunk> {
        loop {
            let left = last - self.first;
            let end = self.first
                + (left / members.saturating_mul(least) * least)
                    .saturating_add(least - 1)
                    .min(left);
            if self.index == index {
                return Some(Chunk {
                    first: self.first,
                    last: end,
                });
            }
            *self = (end < last).then(|| Self {
                index: self.index + 1,
                first: end + 1,
            })?;
        }
    }
}

/// A member's progress through its current loop.
#[derive(Default)]
pub(crate) struct Dispatch {
    /// The member's own range while that is all it needs to look at, which is the fast path.
    /// It is in the member's current slot.
    range: Cell<Option<Link<Range>>>,
    space: Cell<Space>,
    chunk_size: Cell<u64>,
    method: Cell<Method>,
    work: Cell<Work>,
    pub(super) turn: Turn,
    scratch: Cell<Option<Arc<Zeroed>>>,
    pub(super) doacross: RefCell<Option<Arc<Doacross>>>,
}

impl Thread {
    /// Begins a worksharing loop. The thread then calls [`Thread::next_chunk`] until that gives none.
    pub fn begin_loop(&self, space: Space, schedule: Schedule) {
        let work = match schedule.policy {
            // Its first chunk is the whole loop.
            Policy::Guided if self.team_size() == 1 => Work::StaticLoop,
            Policy::Static | Policy::Auto => Work::StaticLoop,
            Policy::Dynamic => Work::DynamicLoop,
            Policy::Guided => Work::GuidedLoop,
        };
        self.begin_work(work, space, schedule);
    }

    /// Begins a `sections` construct, whose chunks are one section each.
    pub fn begin_sections(&self, count: u32) {
        let schedule = Schedule {
            policy: Policy::Dynamic,
            chunk: 1,
            order: Order::Monotonic,
        };
        self.begin_work(Work::Sections, Space::counting(count.into()), schedule);
    }

    fn begin_work(&self, work: Work, space: Space, schedule: Schedule) {
        let (dispatch, members) = (&self.member().dispatch, self.team_size());
        let chunk_size = schedule.chunk.max(1);
        let ordered = schedule.order == Order::Ordered && members > 1;
        let method = match schedule.policy {
            // Nobody is there to take turns with, so chunks would only cost calls.
            _ if members == 1 && work != Work::Sections => Method::Share,
            _ if members == 1 => Method::Rotation(0),
            Policy::Auto | Policy::Static => {
                if ordered {
                    self.take_slot();
                }
                let rotates = schedule.policy == Policy::Static && schedule.chunk != 0;
                if rotates {
                    Method::Rotation(self.num().into())
                } else {
                    Method::Share
                }
            }
            Policy::Guided => Method::Guided(self.take_slot(), Shrinking::default()),
            Policy::Dynamic => {
                let seat = self.take_slot();
                let tail = space.whole().map_or(0, |whole| whole.last / chunk_size);
                let worthwhile = (CHUNKS_WORTH_STEALING * u64::from(members)
                    ..=stealing::MOST_CHUNKS)
                    .contains(&tail);
                // A cancelled loop would leave some ranges untouched.
                if schedule.order == Order::Any && worthwhile && !self.team().cancellable {
                    Method::Stealing(Stealing {
                        seat,
                        num: self.num(),
                        members,
                        tail,
                    })
                } else {
                    Method::Counter(seat)
                }
            }
        };
        dispatch.range.set(match method {
            Method::Stealing(stealing) => {
                // SAFETY: the link is cleared when the range runs out, before the member leaves the slot.
                Some(unsafe { Link::new(stealing.begin()) }).filter(|_| !self.observed.get())
            }
            _ => None,
        });
        dispatch.space.set(space);
        dispatch.chunk_size.set(chunk_size);
        dispatch.method.set(method);
        dispatch.work.set(work);
        dispatch.turn.begin(ordered);
        self.emit(|| Event::Work {
            work,
            endpoint: Endpoint::Begin,
            count: space.count(),
        });
    }

    /// The address of `size` zeroed bytes that the team shares for its next construct. Every member
    /// asks for them, and may use them until it asks again.
    pub fn team_scratch(&self, size: usize) -> usize {
        let scratch =
            self.share_with_team(|| Zeroed::new(size, CACHE_LINE, "a worksharing construct"));
        let address = scratch.address();
        self.member().dispatch.scratch.set(Some(scratch));
        address
    }

    /// The iterations of the current loop.
    #[inline]
    pub fn loop_space(&self) -> Space {
        self.member().dispatch.space.get()
    }

    /// The thread's next chunk if that is at hand, in which case it is not the loop's last. Otherwise
    /// the caller asks [`Thread::next_chunk`].
    #[inline(always)]
    pub fn next_chunk_at_hand(&self) -> Option<Chunk> {
        let dispatch = &self.member().dispatch;
        let Some(index) = dispatch.range.get()?.take_front() else {
            dispatch.range.set(None);
            return None;
        };
        let size = dispatch.chunk_size.get();
        Some(Chunk {
            first: index * size,
            last: index * size + (size - 1),
        })
    }

    /// The thread's next chunk of the current loop.
    pub fn next_chunk(&self) -> Option<Chunk> {
        let dispatch = &self.member().dispatch;
        self.pass_turn();
        let Some(chunk) = self.claim_chunk(dispatch) else {
            self.end_loop();
            return None;
        };
        let space = dispatch.space.get();
        if space.ends_with(chunk) {
            dispatch.method.set(Method::Drained);
        }
        dispatch.turn.take(chunk);
        self.emit(|| Event::Chunk {
            work: dispatch.work.get(),
            start: space.value(chunk.first),
            iterations: chunk.count(),
        });
        Some(chunk)
    }

    /// Leaves the current loop, if the thread has not yet: one that is cancelled asks for no more chunks.
    #[inline]
    pub fn end_loop(&self) {
        let dispatch = &self.member().dispatch;
        if !matches!(dispatch.method.replace(Method::Finished), Method::Finished) {
            dispatch.range.set(None);
            self.emit(|| Event::Work {
                work: dispatch.work.get(),
                endpoint: Endpoint::End,
                count: dispatch.space.get().count(),
            });
        }
    }

    /// Keeps the current loop from giving out more chunks, if they come from a counter.
    pub(crate) fn withhold_chunks(&self) {
        // Far past any chunk that a program gets to, and far from wrapping.
        const BEYOND: u64 = 1 << 63;
        if let Method::Counter(seat) | Method::Guided(seat, _) = self.member().dispatch.method.get()
        {
            // Relaxed: see below.
            seat.slot().cursor.fetch_or(BEYOND, Relaxed);
        }
    }

    /// Handing out a chunk orders nothing, so every access here is relaxed.
    #[inline]
    fn claim_chunk(&self, dispatch: &Dispatch) -> Option<Chunk> {
        let (space, size, members) = (
            dispatch.space.get(),
            dispatch.chunk_size.get(),
            u64::from(self.team_size()),
        );
        match dispatch.method.get() {
            Method::Finished | Method::Drained => None,
            Method::Share => {
                dispatch.method.set(Method::Drained);
                space.share(self.num().into(), members)
            }
            Method::Rotation(index) => {
                dispatch.method.set(
                    index
                        .checked_add(members)
                        .map_or(Method::Drained, Method::Rotation),
                );
                space.chunk(index, size)
            }
            Method::Counter(seat) => space.chunk(seat.slot().cursor.fetch_add(1, Relaxed), size),
            Method::Guided(seat, mut known) => {
                let chunk = known.advance_to(
                    seat.slot().cursor.fetch_add(1, Relaxed),
                    space.whole()?.last,
                    members,
                    size,
                );
                dispatch.method.set(Method::Guided(seat, known));
                chunk
            }
            Method::Stealing(stealing) => {
                let own = stealing.seat.range(stealing.num);
                let index = own.take_front().or_else(|| stealing.steal())?;
                if index != stealing.tail && !self.observed.get() {
                    // SAFETY: as in `begin_work`.
                    dispatch.range.set(Some(unsafe { Link::new(own) }));
                }
                space.chunk(index, size)
            }
        }
    }
}
