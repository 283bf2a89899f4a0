//! The task descriptor.

use std::cell::Cell;
use std::ops::BitOr;
use std::sync::Arc;
use std::sync::atomic::AtomicU16;

use super::ancestry::Parent;
use super::counts::Counts;
use super::dependences::Table;
use super::graph::Node;
use super::group::Group;
use crate::Thread;
use crate::arch::{CACHE_LINE, prefetch_for_writing};
use crate::link::Link;
use crate::settings::Controls;
use crate::team::{Member, Team};
use crate::tool::TaskView;

/// What kind of task it is.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub struct Flags(u16);

impl Flags {
    // The first three are where both compilers have them, so that translating them is free.
    /// The program would let it change threads.
    pub const UNTIED: Self = Self(1 << 0);
    /// It and its descendants make only undeferred tasks.
    pub const FINAL: Self = Self(1 << 1);
    /// The program would let it share its parent's data.
    pub const MERGEABLE: Self = Self(1 << 2);
    /// Its parent waits for its body.
    pub const UNDEFERRED: Self = Self(1 << 3);
    /// It stands for a `target` construct.
    pub const TARGET: Self = Self(1 << 4);
    /// Its body frees what its data owns, so it runs even when it is cancelled.
    pub const ALWAYS_RUNS: Self = Self(1 << 5);
    /// Its functions take [`Thread::index`] ahead of their argument.
    pub const TAKES_THREAD_INDEX: Self = Self(1 << 6);
    /// It is the task of a thread of the program's, of a `target` region, or of a league's member.
    pub const INITIAL: Self = Self(1 << 7);
    /// Its creator has yet to say what cleans up after it.
    pub const HAS_CLEANUP: Self = Self(1 << 8);
    /// Its creator has yet to give its priority.
    pub const HAS_PRIORITY: Self = Self(1 << 9);
    pub(super) const DETACHED: Self = Self(1 << 10);
    /// Its body has asked to be called again.
    pub(super) const CONTINUES: Self = Self(1 << 11);
    pub(super) const IN_SLAB: Self = Self(1 << 12);

    /// These flags if `condition` holds, and otherwise none.
    #[inline]
    pub fn when(self, condition: bool) -> Self {
        if condition { self } else { Self(0) }
    }

    /// Whether any of `flags` is among these.
    #[inline]
    pub fn has(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }

    #[inline]
    pub(super) fn without(self, flags: Self) -> Self {
        Self(self.0 & !flags.0)
    }
}

impl BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// An implicit or explicit task. An explicit task's data follows it in memory.
///
/// The cells belong to one thread at a time: the creator until it hands the task over, then the
/// thread that runs it, then whoever completes and releases it.
#[repr(C, align(64))]
pub struct Task {
    /// Not released before this task is. Implicit tasks have none.
    pub(super) parent: Parent,
    /// The member that made it. Members outlive their team's tasks.
    pub(super) creator: Link<Member>,
    /// The member that runs it.
    pub(super) member: Cell<Link<Member>>,
    /// The task that its thread suspended to run it, and that cannot finish before it.
    pub(super) suspended: Cell<Option<Link<Task>>>,
    /// Its innermost group, which does not end before the task is released.
    pub(super) group: Cell<Option<Link<Group>>>,
    /// Counts its children, except those that its own thread ran and freed on the fast path.
    pub(super) children: Cell<u64>,
    /// How many ancestors it has had; saturates.
    pub(super) depth: u32,
    pub(super) data_size: u32,
    /// How many tasks are suspended beneath it; wraps.
    pub(super) height: Cell<u16>,
    pub(super) flags: Cell<Flags>,
    pub(super) priority: Cell<u16>,
    /// See [`super::detach`]. It fills the cache line: the compiler would copy a byte of padding
    /// together with `controls`, in unaligned stores that the next task's loads must wait for.
    pub(super) event: AtomicU16,

    pub(crate) controls: Cell<Controls>,
    pub(super) code: Cell<usize>,
    /// Called like `code`, after it or in its place; zero if there is nothing to do.
    pub(super) cleanup: Cell<usize>,
    /// The dependences of its children.
    pub(super) table: Cell<Option<Box<Table>>>,
    /// Its node in its siblings' dependence graph, if it has dependences.
    pub(super) node: Cell<Option<Arc<Node>>>,

    // Other threads write the two counts, so they share a line only with what is seldom used.
    pub(super) argument: Cell<usize>,
    /// What a tool sees of the task.
    pub view: TaskView,
    pub(super) counts: Counts,
}

const _: () = assert!(size_of::<Task>() == 3 * CACHE_LINE);

impl Task {
    #[inline(always)]
    pub(crate) fn implicit(member: Link<Member>, controls: Controls) -> Self {
        Self {
            parent: Parent::new(None),
            creator: member,
            member: Cell::new(member),
            suspended: Cell::new(None),
            group: Cell::new(None),
            children: Cell::new(0),
            depth: 0,
            data_size: 0,
            height: Cell::new(0),
            flags: Cell::default(),
            priority: Cell::new(0),
            event: AtomicU16::new(0),
            controls: Cell::new(controls),
            code: Cell::new(0),
            cleanup: Cell::new(0),
            table: Cell::new(None),
            node: Cell::new(None),
            argument: Cell::new(0),
            view: TaskView::default(),
            counts: Counts::default(),
        }
    }

    /// Prefetches every cache line of the task at `place`, and the first of its data, so that the
    /// misses overlap.
    #[inline(always)]
    pub(super) fn prefetch(place: *const Self) {
        for line in 0..=size_of::<Self>() / CACHE_LINE {
            prefetch_for_writing(place.addr() + line * CACHE_LINE);
        }
    }

    /// Readies an implicit task for another region. Its counts of children simply run on.
    #[inline]
    pub(crate) fn renew(&self, controls: Controls, suspended: Option<Link<Task>>, initial: bool) {
        self.controls.set(controls);
        self.flags.set(Flags::INITIAL.when(initial));
        self.group.set(None);
        self.stack_on(suspended);
    }

    #[inline]
    pub(super) fn stack_on(&self, suspended: Option<Link<Task>>) {
        self.suspended.set(suspended);
        self.height
            .set(suspended.map_or(0, |task| task.height.get().wrapping_add(1)));
    }

    /// What kind of task it is.
    #[inline]
    pub fn flags(&self) -> Flags {
        self.flags.get()
    }

    /// Whether it is a thread's part of a region, not made by a `task` construct.
    #[inline]
    pub fn is_implicit(&self) -> bool {
        self.parent.get().is_none()
    }

    /// The team of the region that contains the task.
    #[inline]
    pub fn team(&self) -> &Team {
        self.creator.get().team()
    }

    /// The number in that team of the thread that runs the task.
    pub fn thread_num(&self) -> u32 {
        self.member.get().team_position().num
    }

    /// The enclosing task: the one that was suspended for it, or that encountered its region.
    pub fn enclosing(&self) -> Option<&Self> {
        self.suspended().or_else(|| self.team().encountering_task())
    }

    /// The task's data, which is empty for an implicit task.
    #[inline]
    pub fn data(&self) -> *mut [u8] {
        let start = std::ptr::from_ref(self).expose_provenance() + size_of::<Self>();
        std::ptr::slice_from_raw_parts_mut(
            std::ptr::with_exposed_provenance_mut(start),
            self.data_size as usize,
        )
    }

    #[inline]
    pub(crate) fn member(&self) -> Link<Member> {
        self.member.get()
    }

    #[inline]
    pub(crate) fn suspended(&self) -> Option<&Self> {
        self.suspended.get().map(Link::get)
    }

    #[inline]
    pub(crate) fn height(&self) -> u32 {
        self.height.get().into()
    }

    /// How many children are not complete.
    #[inline]
    pub(super) fn incomplete_children(&self) -> u64 {
        self.counts.incomplete(self.children.get())
    }

    /// Whether the end of its body leaves nothing to do but to count it off.
    #[inline]
    pub(super) fn ends_plainly(&self) -> bool {
        // SAFETY: the cells belong to this thread, and the references end here.
        let (table, node) = unsafe { (&*self.table.as_ptr(), &*self.node.as_ptr()) };
        !self.flags().has(Flags::CONTINUES | Flags::DETACHED)
            && self.cleanup.get() == 0
            && table.is_none()
            && node.is_none()
    }

    /// Drops its children's dependences, once none is incomplete or no more will be spawned.
    #[inline(always)]
    pub(super) fn forget_dependences(&self) {
        if let Some(table) = self.table.take() {
            drop(table);
        }
    }

    #[inline]
    pub(crate) fn has_descendants(&self) -> bool {
        self.counts.has_descendants(self.children.get())
    }
}

impl Thread {
    /// The tasks on this thread's stack, from the innermost that has a descriptor.
    pub(crate) fn own_tasks(&self) -> impl Iterator<Item = &Task> {
        std::iter::successors(Some(self.described_task()), |task| task.suspended())
    }

    /// This thread's number in `team`, if it has a task of that team on its stack.
    pub fn num_in(&self, team: &Team) -> Option<u32> {
        let own = self.own_tasks().find(|own| std::ptr::eq(own.team(), team));
        own.map(Task::thread_num)
    }
}
