//! One thread's state in one team.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::fork_join::Epoch;
use super::relay::{self, Relay};
use super::{Purpose, Team};
use crate::arch::{self, Padded};
use crate::link::Link;
use crate::loops::{CurrentSlot, Dispatch};
use crate::places::Placement;
use crate::sync::signal::Signal;
use crate::tasks::{Queue, Slab, Task};
use crate::tool::MemberView;

/// Lives as long as its team, and always belongs to the same thread. Other threads use only the
/// fields that are atomic or locked.
pub(crate) struct Member {
    implicit: Task,
    pub dispatch: Dispatch,
    pub current_slot: CurrentSlot,
    pub slab: Slab,
    pub public: Padded<Public>,
    pub(super) relay: Padded<Relay>,
    /// A worker's current region, or its last.
    pub(super) epoch: Cell<Epoch>,
    team: Link<Team>,
    pub num: u32,
    /// Where the barrier's top counter stands after the last barrier.
    pub(super) barrier_goal: Cell<u32>,
    /// How many barriers and `single` constructs the thread has met in this region.
    pub(super) barriers: Cell<u64>,
    pub(super) singles: Cell<u64>,
    pub(super) region_code: Cell<usize>,
    /// The lock, if any, under which the thread merges its part of a reduction.
    pub(super) merging_under: Cell<Option<Link<crate::Lock>>>,
    /// Whether the team waits for this thread alone to end a reduction.
    pub(super) holds_barrier: Cell<bool>,
    /// An address in the frame in which the thread entered the region.
    pub stack_at_entry: Cell<usize>,
    /// The member to try stealing from first.
    pub victim: Cell<u32>,
    /// Whether it runs new tasks inline, because its queue has filled up.
    pub has_full_queue: Cell<bool>,
    pub placement: Cell<Placement>,
    pub view: MemberView,
}

/// The fields that other members use. Each serves a different construct, so they can share a cache
/// line.
#[derive(Default)]
pub(crate) struct Public {
    pub queue: Queue,
    /// For events that concern few threads: the turn at an `ordered` block, or a region that
    /// includes this worker again.
    pub signal: Signal,
    /// The shared CPU on which a thread waits for that turn.
    pub waits_on: AtomicU32,
    /// The thread's private values, while it is in a reduction.
    pub(super) contribution: AtomicUsize,
}

impl Member {
    pub(super) fn new(team: &Team, num: u32) -> Box<Self> {
        let mut memory = Box::<Self>::new_uninit();
        // SAFETY: the box does not move, and is filled in before anyone follows the link.
        let this = unsafe { Link::from_ptr(memory.as_mut_ptr()) };
        let member = Self {
            implicit: Task::implicit(this, team.config().controls),
            dispatch: Dispatch::default(),
            current_slot: CurrentSlot::default(),
            slab: Slab::default(),
            public: Padded::default(),
            relay: Padded::default(),
            epoch: Cell::new(Epoch::BEFORE_FIRST),
            // SAFETY: the team owns its members.
            team: unsafe { Link::new(team) },
            num,
            barrier_goal: Cell::new(0),
            barriers: Cell::new(0),
            singles: Cell::new(0),
            region_code: Cell::new(0),
            merging_under: Cell::new(None),
            holds_barrier: Cell::new(false),
            stack_at_entry: Cell::new(0),
            victim: Cell::new(num),
            has_full_queue: Cell::new(false),
            placement: Cell::default(),
            view: MemberView::default(),
        };
        Box::write(memory, member)
    }

    #[inline]
    pub fn team(&self) -> &Team {
        self.team.get()
    }

    #[inline]
    pub fn implicit_task(&self) -> Link<Task> {
        // SAFETY: it lives as long as the member, which outlives every task of its team.
        unsafe { Link::new(&self.implicit) }
    }

    /// The relay that the member listens to, if it is one of a large team's later workers.
    #[inline]
    pub(super) fn source(&self) -> Option<&Relay> {
        let source = relay::source_of(self.num)?;
        Some(
            &self.team().member_table().members[source as usize]
                .get()
                .relay,
        )
    }

    /// Resets the member for the team's next region.
    #[inline]
    pub(super) fn begin(&self, code: usize) {
        let config = self.team().config();
        self.barrier_goal.set(0);
        self.barriers.set(0);
        self.singles.set(0);
        self.region_code.set(code);
        self.stack_at_entry.set(arch::stack_pointer());
        self.current_slot.rewind();
        self.placement
            .set(config.leader.of_member(config.bind, self.num, config.size));
        let initial = config.purpose == Purpose::League
            || config.purpose == Purpose::Initial && !self.team().is_in_league();
        self.implicit.renew(
            config.controls,
            config.encountering.filter(|_| self.num == 0),
            initial,
        );
    }
}
