//! The state that a team shares for each worksharing construct.
//!
//! Every member encounters the same constructs in the same order, so the n-th gets the n-th *slot*.
//! A zeroed slot is ready for use, so no thread initialises one or waits for that. Slots are
//! allocated in a linked list of blocks. A thread that reaches the end appends a block, so it can
//! run any distance ahead. The last thread to leave a block clears it and moves it to the end.

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::stealing::Range;
use crate::Thread;
use crate::arch::{CACHE_LINE, Padded};
use crate::link::Link;
use crate::sync::once_box::OnceBox;
use crate::sync::platform::{AtomicBool, AtomicU32, AtomicU64};

/// As many as a member's ranges for them fit in one cache line.
const SLOTS_PER_BLOCK: usize = CACHE_LINE / size_of::<Range>();

/// How many blocks a chain keeps beyond those in use, once a thread has run far ahead.
const SPARE_BLOCKS: usize = 2;

#[derive(Default)]
pub(super) struct Slot {
    /// The number of the next chunk, in a schedule that has one counter.
    pub cursor: AtomicU64,
    /// Whether the slot's lanes are used, for `ordered` blocks.
    pub is_ordered: AtomicBool,
    /// Whether the stealing schedule has given out its last chunk.
    pub tail_taken: AtomicBool,
    /// Flips after each use of the ranges; see [`Range`].
    pub parity: AtomicBool,
    shared: OnceBox<Arc<dyn Any + Send + Sync>>,
}

impl Slot {
    /// # Safety
    ///
    /// Every use of the slot happens before this or after it, which is also why relaxed will do.
    unsafe fn clear(&self) {
        if self.cursor.load(Relaxed) != 0 {
            self.cursor.store(0, Relaxed);
        }
        if self.tail_taken.load(Relaxed) {
            self.tail_taken.store(false, Relaxed);
            self.parity.store(!self.parity.load(Relaxed), Relaxed);
        }
        // SAFETY: passed on from the caller.
        drop(unsafe { self.shared.take() });
    }
}

/// What a block has for each member, in each of its slots.
#[derive(Default)]
struct Share {
    ranges: [Range; SLOTS_PER_BLOCK],
    /// See [`super::ordered`].
    lanes: [AtomicU64; SLOTS_PER_BLOCK],
}

struct Block {
    slots: [Padded<Slot>; SLOTS_PER_BLOCK],
    shares: Box<[Padded<Share>]>,
    /// Whether the ranges have been used.
    has_stolen: AtomicBool,
    next: OnceBox<Block>,
    /// How many members have gone on to the next block.
    left: Padded<AtomicU32>,
}

impl Block {
    fn new(members: u32) -> Self {
        Self {
            slots: Default::default(),
            shares: (0..members).map(|_| Padded::default()).collect(),
            has_stolen: AtomicBool::new(false),
            next: OnceBox::default(),
            left: Padded::default(),
        }
    }

    /// # Safety
    ///
    /// As for [`Slot::clear`].
    unsafe fn clear(&self) {
        if self.slots.iter().any(|slot| slot.tail_taken.load(Relaxed))
            && !self.has_stolen.load(Relaxed)
        {
            self.has_stolen.store(true, Relaxed);
        }
        for (index, slot) in self.slots.iter().enumerate() {
            if slot.is_ordered.load(Relaxed) {
                slot.is_ordered.store(false, Relaxed);
                let lanes = self.shares.iter().map(|share| &share.lanes[index]);
                lanes.for_each(|lane| lane.store(0, Relaxed));
            }
            // SAFETY: passed on from the caller.
            unsafe { slot.clear() };
        }
        if self.left.load(Relaxed) != 0 {
            self.left.store(0, Relaxed);
        }
    }
}

impl Drop for Block {
    /// Without recursion, since a chain can be long.
    fn drop(&mut self) {
        // SAFETY: the chain from here on belongs to this block alone.
        unsafe {
            let mut rest = self.next.take();
            while let Some(block) = rest {
                rest = block.next.take();
            }
        }
    }
}

/// A team's blocks, from the oldest that some member has not left.
#[derive(Default)]
pub(crate) struct Chain(OnceBox<Block>);

impl Chain {
    /// Makes the chain ready for another region.
    ///
    /// # Safety
    ///
    /// Every use of the chain happens before this or after it.
    pub unsafe fn rewind(&self) {
        let mut block = self.0.get();
        while let Some(used) = block {
            block = used.next.get().filter(|_| used.left.load(Relaxed) != 0);
            // SAFETY: passed on from the caller.
            unsafe { used.clear() };
        }
    }

    /// Readies the chain for a team whose size has changed to `members`.
    ///
    /// The leader allocates the two blocks that loops with barriers alternate between. If a worker
    /// did, its first `malloc` would take 64 MiB of address space for an arena, which `ulimit -v`
    /// counts.
    ///
    /// # Safety
    ///
    /// As for [`Chain::rewind`], which has been called since the last use.
    pub unsafe fn fit(&self, members: u32) {
        let blocks = || std::iter::successors(self.0.get(), |block| block.next.get());
        if blocks().any(|block| block.shares.len() < members as usize) {
            // SAFETY: passed on from the caller.
            drop(unsafe { self.0.take() });
        }
        // A member that was not in the last loops has ranges whose marks disagree with the parity.
        // Relaxed: the start of the region publishes the stores.
        for block in blocks().filter(|block| block.has_stolen.swap(false, Relaxed)) {
            block
                .shares
                .iter()
                .flat_map(|share| &share.ranges)
                .for_each(Range::reset);
            block
                .slots
                .iter()
                .for_each(|slot| slot.parity.store(false, Relaxed));
        }
        let first = self.0.get_or_init(|| Block::new(members));
        first.next.get_or_init(|| Block::new(members));
    }

    /// Moves the first block to the end.
    ///
    /// # Safety
    ///
    /// Every member has left the first block, and the caller has not left the second.
    unsafe fn recycle(&self) {
        // SAFETY: members look at the head only on their way into the first block, and at its
        // `next` only on their way out. The next to recycle must wait for the caller to leave the
        // second.
        let first = unsafe {
            let first = self.0.take().expect("members were in it");
            drop(
                self.0
                    .try_set(first.next.take().expect("members are in it")),
            );
            first.clear();
            first
        };
        let mut spare = first;
        for block in
            std::iter::successors(self.0.get(), |block| block.next.get()).take(SPARE_BLOCKS)
        {
            match block.next.try_set(spare) {
                Ok(()) => return,
                Err(refused) => spare = refused,
            }
        }
    }
}

/// A reference to one construct's slot, valid until the member takes its next slot.
#[derive(Clone, Copy)]
pub(super) struct SlotRef {
    block: Link<Block>,
    index: usize,
}

impl SlotRef {
    #[inline]
    pub fn slot<'a>(self) -> &'a Slot {
        &self.block.get().slots[self.index % SLOTS_PER_BLOCK]
    }

    /// The range of member `num`.
    #[inline]
    pub fn range<'a>(self, num: u32) -> &'a Range {
        &self.block.get().shares[num as usize].ranges[self.index % SLOTS_PER_BLOCK]
    }

    /// One of the slot's lanes, of which there is one for each member.
    #[inline]
    pub fn lane<'a>(self, lane: u32) -> &'a AtomicU64 {
        &self.block.get().shares[lane as usize].lanes[self.index % SLOTS_PER_BLOCK]
    }
}

/// The slot that a member took last in this region.
#[derive(Default)]
pub(crate) struct CurrentSlot(Cell<Option<SlotRef>>);

impl CurrentSlot {
    #[inline]
    pub fn rewind(&self) {
        self.0.set(None);
    }

    #[inline]
    pub(super) fn slot_ref(&self) -> SlotRef {
        self.0.get().expect("the construct has taken a slot")
    }
}

impl Thread {
    /// The slot of the next construct.
    pub(super) fn take_slot(&self) -> SlotRef {
        let (current_slot, team) = (&self.member().current_slot, self.team());
        let start_of = |block: &OnceBox<Block>| SlotRef {
            // SAFETY: a block is recycled only when every member has left it, this one included.
            block: unsafe { Link::new(block.get_or_init(|| Block::new(team.size()))) },
            index: 0,
        };
        let slot_ref = match current_slot.0.get() {
            Some(slot_ref) if slot_ref.index + 1 < SLOTS_PER_BLOCK => SlotRef {
                index: slot_ref.index + 1,
                ..slot_ref
            },
            Some(SlotRef { block, .. }) => {
                let slot_ref = start_of(&block.next);
                // Each member releases its use of the block, and the last acquires them all.
                if block.left.fetch_add(1, AcqRel) + 1 == team.size() {
                    // SAFETY: all have left this block, so they have left those before it too.
                    unsafe { team.slots.recycle() };
                }
                slot_ref
            }
            None => {
                team.note_used_slots();
                start_of(&team.slots.0)
            }
        };
        current_slot.0.set(Some(slot_ref));
        slot_ref
    }

    /// A value that the whole team shares: the one made by the first thread to get here.
    ///
    /// # Safety
    ///
    /// As for [`Thread::begin_loop`], and `make` begins no construct.
    pub unsafe fn share_with_team<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let shared = self
            .take_slot()
            .slot()
            .shared
            .get_or_init(|| Arc::new(make()));
        Arc::clone(shared).downcast().unwrap_or_else(|_| {
            crate::message::fail(
                "the threads of a team did not all meet the same worksharing constructs",
            )
        })
    }
}
