//! Doacross loops: `ordered(n)` with `depend(sink)` and `depend(source)`. An iteration *posts* at
//! its `source`, and waits at each `sink` until the named iteration has posted.

use std::cell::Cell;
use std::hint::spin_loop;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use onward_waits::Kind;

use crate::arch::Padded;
use crate::memory::Zeroed;
use crate::team::topic;
use crate::tool::{Event, State};
use crate::wait::wait;
use crate::{Space, Thread};

/// In what order a loop nest's iterations post.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PostOrder {
    /// One thread runs all that share an iteration of the outermost loop, in order. A count for
    /// each such row says how far it has got.
    RowByRow,
    /// No order is known, so each iteration has a bit.
    InAnyOrder,
}

/// Different threads write neighbouring cells at once. To avoid false sharing, each page of this
/// many cells is interleaved over [`LINES`] pairs of cache lines.
const PAGE: u64 = LINES * (size_of::<Padded<u64>>() / size_of::<u64>()) as u64;
const LINES: u64 = 32;

/// How many cells a thread caches: enough for the rows above its own in a typical stencil.
const CACHED_CELLS: usize = 4;

/// How long a thread that has caught up with a row backs off, in `pause` instructions (about 0.6
/// µs). Each poll takes the cache line from the writer, so in lockstep the two threads would pay a
/// transfer for every iteration.
const BACK_OFF_POLLS: u32 = 32;

/// What the team shares.
struct Shared {
    loops: Box<[Space]>,
    posts: PostOrder,
    cells: Zeroed,
}

/// A member's view of a nest.
pub(super) struct Nest {
    shared: Arc<Shared>,
    /// The numbers of rows and columns, if the nest is one or two loops that count up from zero.
    /// Most are, since GCC and Clang both renumber them.
    grid: Option<[u64; 2]>,
    /// A cache of cells' indices and values. Posts only accumulate, so a stale value is safe.
    seen: [Cell<(u64, u64)>; CACHED_CELLS],
}

/// Where an iteration's post is recorded: a cell's index, and either the count that the cell
/// reaches or the bit that is set in it.
#[derive(Clone, Copy)]
struct Mark {
    cell: u64,
    value: u64,
}

impl Mark {
    #[inline]
    fn in_row(row: u64, number: u64) -> Self {
        Self {
            cell: row,
            value: number.saturating_add(1),
        }
    }

    #[inline]
    fn bit(number: u64) -> Self {
        Self {
            cell: number / 64,
            value: 1 << (number % 64),
        }
    }
}

impl Shared {
    fn new(loops: &[Space], posts: PostOrder) -> Self {
        let all = loops.iter().map(Space::count).fold(1, u64::saturating_mul);
        let cells = match posts {
            PostOrder::RowByRow => loops[0].count().min(all),
            PostOrder::InAnyOrder => all.div_ceil(64),
        };
        let size = cells
            .div_ceil(PAGE)
            .saturating_mul(PAGE * size_of::<u64>() as u64);
        Self {
            loops: loops.into(),
            posts,
            cells: Zeroed::new(size as usize, align_of::<Padded<u64>>(), "a doacross loop"),
        }
    }

    fn grid(&self) -> Option<[u64; 2]> {
        let count =
            |each: &Space| (each.step() == 1 && each.value::<u64>(0) == 0).then(|| each.count());
        match &*self.loops {
            [rows] => Some([count(rows)?, 1]),
            [rows, columns] => Some([count(rows)?, count(columns)?]),
            _ => None,
        }
    }

    /// `None` for an iteration outside the nest, which nobody has to wait for.
    #[inline(never)]
    fn mark(&self, iteration: &[u64]) -> Option<Mark> {
        let mut numbers = self.loops.iter().zip(iteration);
        let row = match self.posts {
            PostOrder::RowByRow => numbers
                .next()
                .and_then(|(each, &value)| each.number(value))?,
            PostOrder::InAnyOrder => 0,
        };
        // A row of more than 2^64 iterations never gets far enough for the wrapping to matter.
        let mut flat = 0u64;
        for (each, &value) in numbers {
            flat = flat
                .wrapping_mul(each.count())
                .wrapping_add(each.number(value)?);
        }
        Some(match self.posts {
            PostOrder::RowByRow => Mark::in_row(row, flat),
            PostOrder::InAnyOrder => Mark::bit(flat),
        })
    }

    #[inline]
    fn cell(&self, number: u64) -> &AtomicU64 {
        let within = number % PAGE;
        let index = number - within + within % LINES * (PAGE / LINES) + within / LINES;
        &self.cells.as_words()[index as usize]
    }

    #[inline]
    fn shows(&self, held: u64, mark: Mark) -> bool {
        match self.posts {
            PostOrder::RowByRow => held >= mark.value,
            PostOrder::InAnyOrder => held & mark.value != 0,
        }
    }
}

impl Nest {
    /// As [`Shared::mark`].
    #[inline(always)]
    fn mark(&self, iteration: &[u64]) -> Option<Mark> {
        let (Some([rows, columns]), &[row, ref rest @ ..]) = (self.grid, iteration) else {
            return self.shared.mark(iteration);
        };
        let column = rest.first().copied().unwrap_or(0);
        (row < rows && column < columns).then(|| match self.shared.posts {
            PostOrder::RowByRow => Mark::in_row(row, column),
            // The cells have been allocated, so this fits.
            PostOrder::InAnyOrder => Mark::bit(row * columns + column),
        })
    }

    #[inline(always)]
    fn is_posted(&self, mark: Mark) -> bool {
        let seen = &self.seen[mark.cell as usize % CACHED_CELLS];
        let (cell, held) = seen.get();
        if cell == mark.cell && self.shared.shows(held, mark) {
            return true;
        }
        // Acquire shows what each iteration wrote before it posted.
        let held = self.shared.cell(mark.cell).load(Acquire);
        seen.set((mark.cell, held));
        self.shared.shows(held, mark)
    }
}

impl Thread {
    /// Begins a nest of loops, ahead of its worksharing loop.
    ///
    /// # Safety
    ///
    /// As for [`Thread::begin_loop`].
    pub unsafe fn begin_doacross(&self, loops: &[Space], posts: PostOrder) {
        // One thread runs the iterations in order anyway.
        let nest = (self.team_size() > 1).then(|| {
            // SAFETY: passed on from the caller.
            let shared = unsafe { self.share_with_team(|| Shared::new(loops, posts)) };
            Box::new(Nest {
                grid: shared.grid(),
                shared,
                seen: Default::default(),
            })
        });
        self.member().dispatch.doacross.replace(nest);
    }

    /// Ends the nest, if there is one.
    pub fn end_doacross(&self) {
        self.member().dispatch.doacross.take();
    }

    /// How many loops the nest has; zero if there is nothing to wait for in it.
    #[inline]
    pub fn doacross_depth(&self) -> usize {
        self.member()
            .dispatch
            .doacross
            .borrow()
            .as_ref()
            .map_or(0, |nest| nest.shared.loops.len())
    }

    /// Releases the threads that wait for `iteration`, which has the value of each loop's variable.
    #[inline]
    pub fn post_iteration(&self, iteration: &[u64]) {
        self.with_mark(iteration, |nest, mark| {
            self.emit(|| Event::Doacross {
                iteration,
                posted: true,
            });
            let cell = nest.shared.cell(mark.cell);
            // Release pairs with `is_posted`. The exchange is no dearer than a store and a fence.
            match nest.shared.posts {
                PostOrder::RowByRow => cell.swap(mark.value, Release),
                PostOrder::InAnyOrder => cell.fetch_or(mark.value, Release),
            };
            self.team().signal.notify_after_rmw(topic::ITERATION);
        });
    }

    /// Waits until `iteration` has posted.
    #[inline(always)]
    pub fn await_iteration(&self, iteration: &[u64]) {
        self.with_mark(iteration, |nest, mark| {
            if !nest.is_posted(mark) {
                self.await_post(nest, mark, iteration[0]);
            }
            self.emit(|| Event::Doacross {
                iteration,
                posted: false,
            });
        });
    }

    #[inline(never)]
    fn await_post(&self, nest: &Nest, mark: Mark, row: u64) {
        let _waiting = self.enter_state(State::WaitOrdered, 0);
        if nest.shared.loops.len() > 1 {
            (0..BACK_OFF_POLLS).for_each(|_| spin_loop());
        }
        let posted = |_| (nest.is_posted(mark) || self.team().is_cancelled()).into();
        let reason = || self.reason_in_team(Kind::Doacross, self.team_size(), [row, 0]);
        wait(&self.team().signal, topic::ITERATION, posted, reason);
    }

    /// Calls `act`, unless the thread is alone or the iteration is outside the nest.
    #[inline(always)]
    fn with_mark(&self, iteration: &[u64], act: impl FnOnce(&Nest, Mark)) {
        if let Some(nest) = &*self.member().dispatch.doacross.borrow()
            && let Some(mark) = nest.mark(iteration)
        {
            act(nest, mark);
        }
    }
}
