//! Giving a thread its chunks of a loop, one after another.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::doacross::Nest;
use super::guided::GuidedChunk;
use super::ordered::Turn;
use super::pacing::Pacer;
use super::slots::SlotRef;
use super::stealing::{self, Range, Stealing};
use super::{Chunk, Order, Policy, Schedule, Space};
use crate::Thread;
use crate::arch::CACHE_LINE;
use crate::link::Link;
use crate::memory::Zeroed;
use crate::settings::settings;
use crate::sync::platform::{now, spin_loop};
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
    /// Static chunks, dealt round-robin. The value is the index of the thread's next chunk.
    RoundRobin(u64),
    /// Chunks from the slot's cursor. The fast path may give out those before this index.
    Counter(SlotRef, u64),
    /// Guided chunks from the slot's cursor, and the latest chunk that this thread has computed.
    Guided(SlotRef, GuidedChunk),
    Stealing(Stealing),
}

/// Where a member can claim its next chunk with a single atomic instruction. Both links point into
/// its current slot.
#[derive(Clone, Copy, Default)]
enum FastPath {
    #[default]
    Nothing,
    /// Its own range.
    Range(Link<Range>),
    /// The slot's cursor, as long as that is below this index.
    Cursor(Link<AtomicU64>, u64),
}

/// A member's progress through its current loop.
#[derive(Default)]
pub(crate) struct Dispatch {
    fast_path: Cell<FastPath>,
    /// A chunk that the fast path has claimed from the cursor, and left to the slow path.
    claimed: Cell<Option<u64>>,
    pacer: Cell<Option<Pacer>>,
    space: Cell<Space>,
    /// The space is a team's share of a larger loop, which ends in another's.
    ends_elsewhere: Cell<bool>,
    chunk_size: Cell<u64>,
    method: Cell<Method>,
    work: Cell<Work>,
    pub(super) turn: Turn,
    scratch: Cell<Option<Arc<Zeroed>>>,
    pub(super) doacross: RefCell<Option<Box<Nest>>>,
}

impl Thread {
    /// Begins a worksharing loop. The thread then calls [`Thread::next_chunk`] until that gives
    /// none.
    ///
    /// # Safety
    ///
    /// The thread is in no other worksharing construct of its team, and leaves this one before its
    /// region ends. Every member of the team begins the same constructs in the same order.
    pub unsafe fn begin_loop(&self, space: Space, schedule: Schedule) {
        let work = match schedule.policy {
            // Its first chunk is the whole loop.
            Policy::Guided if self.team_size() == 1 => Work::StaticLoop,
            Policy::Static | Policy::Auto => Work::StaticLoop,
            Policy::Dynamic => Work::DynamicLoop,
            Policy::Guided => Work::GuidedLoop,
        };
        self.begin_work(work, space, schedule);
    }

    /// Has the loop that was just begun given out in chunks of its schedule's size even in a team of
    /// one, which otherwise gets it whole.
    pub fn keep_chunk_size(&self) {
        if self.team_size() == 1 {
            self.member().dispatch.method.set(Method::RoundRobin(0));
        }
    }

    /// Notes that the loop that was just begun is a team's share of a larger one, and not the last.
    pub fn let_loop_end_elsewhere(&self) {
        self.member().dispatch.ends_elsewhere.set(true);
    }

    /// Whether `chunk` has the iteration from which `lastprivate` takes its values.
    #[inline]
    pub fn is_last_chunk(&self, chunk: Chunk) -> bool {
        self.loop_space().ends_with(chunk) && !self.member().dispatch.ends_elsewhere.get()
    }

    /// Begins a `sections` construct, whose chunks are one section each.
    ///
    /// # Safety
    ///
    /// As for [`Thread::begin_loop`].
    pub unsafe fn begin_sections(&self, count: u32) {
        let schedule = Schedule {
            policy: Policy::Dynamic,
            chunk: 1,
            order: Order::Monotonic,
        };
        self.begin_work(Work::Sections, Space::counting(count.into()), schedule);
    }

    fn begin_work(&self, work: Work, space: Space, schedule: Schedule) {
        let dispatch = &self.member().dispatch;
        let chunk_size = schedule.chunk.max(1);
        let ordered = schedule.order == Order::Ordered && self.team_size() > 1;
        // The number of the last chunk, which only a dynamic schedule needs.
        let tail = || space.whole().map_or(0, |whole| whole.last / chunk_size);
        let method = match schedule.policy {
            // In a team of one, splitting the loop into chunks would only add calls.
            _ if self.team_size() == 1 && work != Work::Sections => Method::Share,
            _ if self.team_size() == 1 => Method::RoundRobin(0),
            Policy::Auto | Policy::Static => self.static_method(schedule),
            Policy::Guided => Method::Guided(self.take_slot(), GuidedChunk::default()),
            Policy::Dynamic => self.dynamic_method(schedule.order, tail()),
        };
        // A counter's fast path opens with its first chunk.
        dispatch.fast_path.set(match method {
            Method::Stealing(stealing) => self.fast_path_through(stealing.begin()),
            _ => FastPath::Nothing,
        });
        dispatch.space.set(space);
        dispatch.ends_elsewhere.set(false);
        dispatch.chunk_size.set(chunk_size);
        dispatch.method.set(method);
        dispatch.work.set(work);
        self.begin_turns(ordered);
        self.emit(|| Event::Work {
            work,
            endpoint: Endpoint::Begin,
            count: space.count(),
        });
    }

    fn static_method(&self, schedule: Schedule) -> Method {
        if schedule.order == Order::Ordered {
            self.take_slot();
        }
        if schedule.policy == Policy::Static && schedule.chunk != 0 {
            Method::RoundRobin(self.num().into())
        } else {
            Method::Share
        }
    }

    fn dynamic_method(&self, order: Order, tail: u64) -> Method {
        let (slot_ref, members) = (self.take_slot(), self.team_size());
        let worthwhile = CHUNKS_WORTH_STEALING * u64::from(members)..=stealing::MOST_CHUNKS;
        // A cancelled loop would leave some ranges untouched.
        let may_steal = order == Order::Any && !self.team().cancellable;
        if may_steal && worthwhile.contains(&tail) && !settings().forbids_stealing {
            Method::Stealing(Stealing {
                slot_ref,
                num: self.num(),
                members,
                tail,
            })
        } else {
            // The fast path handles neither `ordered` blocks nor a tool's events.
            let is_plain = order != Order::Ordered && !self.observed.get();
            let fast_chunks = if is_plain { tail } else { 0 };
            let dispatch = &self.member().dispatch;
            dispatch.claimed.set(None);
            let pacer = Pacer::new(self.num(), members, fast_chunks);
            dispatch.pacer.set(pacer);
            Method::Counter(slot_ref, fast_chunks)
        }
    }

    /// The address of `size` zeroed bytes that the team shares for its next construct. Every member
    /// asks for them, and may use them until it asks again.
    ///
    /// # Safety
    ///
    /// As for [`Thread::begin_loop`].
    pub unsafe fn team_scratch(&self, size: usize) -> usize {
        let make = || Zeroed::new(size, CACHE_LINE, "a worksharing construct");
        // SAFETY: passed on from the caller.
        let scratch = unsafe { self.share_with_team(make) };
        let address = scratch.address();
        self.member().dispatch.scratch.set(Some(scratch));
        address
    }

    /// The iterations of the current loop.
    #[inline]
    pub fn loop_space(&self) -> Space {
        self.member().dispatch.space.get()
    }

    /// The thread's next chunk, if the fast path can claim it. That is never the loop's last. On
    /// `None`, the caller falls back to [`Thread::next_chunk`].
    #[inline(always)]
    pub fn next_chunk_fast(&self) -> Option<Chunk> {
        let dispatch = &self.member().dispatch;
        let index = match dispatch.fast_path.get() {
            FastPath::Nothing => return None,
            FastPath::Range(own) => own.take_front(),
            // Relaxed: see `claim_chunk`.
            FastPath::Cursor(cursor, limit) => match cursor.fetch_add(1, Relaxed) {
                index if index < limit => Some(index),
                index => {
                    dispatch.claimed.set(Some(index));
                    None
                }
            },
        };
        let Some(index) = index else {
            dispatch.fast_path.take();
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
        let Some((index, chunk)) = self.claim_chunk(dispatch) else {
            self.end_loop();
            return None;
        };
        let space = dispatch.space.get();
        if space.ends_with(chunk) {
            dispatch.fast_path.take();
            dispatch.method.set(Method::Drained);
        }
        dispatch.turn.take(index, chunk, self.team_size());
        self.emit(|| Event::Chunk {
            work: dispatch.work.get(),
            start: space.value(chunk.first),
            iterations: chunk.count(),
        });
        Some(chunk)
    }

    /// Leaves the current loop, if the thread has not yet: one that is cancelled asks for no more
    /// chunks.
    #[inline]
    pub fn end_loop(&self) {
        let dispatch = &self.member().dispatch;
        if !matches!(dispatch.method.replace(Method::Finished), Method::Finished) {
            dispatch.fast_path.take();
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
        if let Method::Counter(slot_ref, _) | Method::Guided(slot_ref, _) =
            self.member().dispatch.method.get()
        {
            // Relaxed: see below.
            slot_ref.slot().cursor.fetch_or(BEYOND, Relaxed);
        }
    }

    /// The thread's next chunk, and its index among the loop's. Claiming a chunk synchronises no
    /// other memory, so every access here is relaxed.
    #[inline]
    fn claim_chunk(&self, dispatch: &Dispatch) -> Option<(u64, Chunk)> {
        let (space, size, members) = (
            dispatch.space.get(),
            dispatch.chunk_size.get(),
            u64::from(self.team_size()),
        );
        let index = match dispatch.method.get() {
            Method::Finished | Method::Drained => return None,
            Method::Share => {
                dispatch.method.set(Method::Drained);
                let index = self.num().into();
                return Some((index, space.share(index, members)?));
            }
            Method::RoundRobin(index) => {
                dispatch.method.set(
                    index
                        .checked_add(members)
                        .map_or(Method::Drained, Method::RoundRobin),
                );
                index
            }
            Method::Counter(slot_ref, fast_chunks) => {
                dispatch.claim_from(&slot_ref.slot().cursor, fast_chunks)
            }
            Method::Guided(slot_ref, mut known) => {
                let index = slot_ref.slot().cursor.fetch_add(1, Relaxed);
                let chunk = known.advance_to(index, space.whole()?.last, members, size);
                dispatch.method.set(Method::Guided(slot_ref, known));
                return Some((index, chunk?));
            }
            Method::Stealing(stealing) => {
                let own = stealing.slot_ref.range(stealing.num);
                let index = own.take_front().or_else(|| stealing.steal())?;
                if index != stealing.tail {
                    dispatch.fast_path.set(self.fast_path_through(own));
                }
                index
            }
        };
        Some((index, space.chunk(index, size)?))
    }

    /// The fast path of a member whose range is `own`. It reports no events, so a tool rules it
    /// out.
    #[inline]
    fn fast_path_through(&self, own: &Range) -> FastPath {
        if self.observed.get() {
            return FastPath::Nothing;
        }
        // SAFETY: the link is cleared by the loop's end, before the member leaves the slot.
        FastPath::Range(unsafe { Link::new(own) })
    }
}

impl Dispatch {
    /// Claims a chunk from `cursor`, and opens the fast path to as many of the first `fast_chunks`
    /// as the pacer allows.
    #[inline]
    fn claim_from(&self, cursor: &AtomicU64, fast_chunks: u64) -> u64 {
        let nanoseconds = || now().as_nanos() as u64;
        let mut pacer = self.pacer.get();
        let index = self.claimed.take().unwrap_or_else(|| {
            if let Some(until) = pacer.and_then(|pacer| pacer.pause_until()) {
                while nanoseconds() < until {
                    spin_loop();
                }
            }
            // Relaxed: see `claim_chunk`.
            cursor.fetch_add(1, Relaxed)
        });
        let mut limit = fast_chunks;
        if let Some(pacer) = pacer.as_mut().filter(|_| index < fast_chunks) {
            limit = limit.min(pacer.observe(index, fast_chunks, nanoseconds()));
            self.pacer.set(Some(*pacer));
        }
        self.fast_path.set(if index < limit {
            // SAFETY: the link is cleared by the loop's end, before the member leaves the slot.
            FastPath::Cursor(unsafe { Link::new(cursor) }, limit)
        } else {
            FastPath::Nothing
        });
        index
    }
}
