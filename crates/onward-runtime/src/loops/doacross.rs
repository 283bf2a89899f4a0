//! Doacross loops, whose iterations wait for chosen earlier ones.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use onward_waits::Kind;

use crate::memory::Zeroed;
use crate::team::topic;
use crate::tool::{Event, State};
use crate::wait::wait;
use crate::{Space, Thread};

/// In what order a loop nest's iterations post.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Posts {
    /// One thread runs all that share an iteration of the outermost loop, in order. A count for each
    /// such row says how far it has got.
    RowByRow,
    /// No order is known, so each iteration has a bit.
    InAnyOrder,
}

pub(super) struct Doacross {
    loops: Box<[Space]>,
    posts: Posts,
    cells: Zeroed,
}

/// Where an iteration's post shows.
enum Mark<'a> {
    /// The cell has reached this count.
    Count(&'a AtomicU64, u64),
    Bit(&'a AtomicU64, u64),
}

impl Doacross {
    fn new(loops: &[Space], posts: Posts) -> Self {
        let all = loops
            .iter()
            .fold(1, |all: u64, each| all.saturating_mul(each.count()));
        let cells = match posts {
            Posts::RowByRow => loops[0].count().min(all),
            Posts::InAnyOrder => all.div_ceil(64),
        };
        let size = (cells as usize).saturating_mul(size_of::<u64>());
        Self {
            loops: loops.into(),
            posts,
            cells: Zeroed::new(size, align_of::<u64>(), "a doacross loop"),
        }
    }

    /// Nothing for an iteration outside the nest, which nobody has to wait for.
    fn mark(&self, iteration: &[u64]) -> Option<Mark<'_>> {
        // A row of more than 2^64 iterations never gets far enough for the wrapping to matter.
        let flatten = |skip: usize| {
            let mut values = iteration.iter().zip(&self.loops).skip(skip);
            values.try_fold(0, |flat: u64, (&value, each)| {
                Some(
                    flat.wrapping_mul(each.count())
                        .wrapping_add(each.number(value)?),
                )
            })
        };
        let cell = |index: u64| self.cells.as_words().get(index as usize);
        match self.posts {
            Posts::RowByRow => Some(Mark::Count(
                cell(self.loops[0].number(iteration[0])?)?,
                flatten(1)?.saturating_add(1),
            )),
            Posts::InAnyOrder => {
                flatten(0).and_then(|flat| Some(Mark::Bit(cell(flat / 64)?, 1 << (flat % 64))))
            }
        }
    }
}

impl Thread {
    /// Begins a nest of loops, ahead of its worksharing loop.
    pub fn begin_doacross(&self, loops: &[Space], posts: Posts) {
        // One thread runs the iterations in order anyway.
        let shared =
            (self.team_size() > 1).then(|| self.share_with_team(|| Doacross::new(loops, posts)));
        self.member().dispatch.doacross.replace(shared);
    }

    /// Ends the nest, if there is one.
    pub fn end_doacross(&self) {
        self.member().dispatch.doacross.take();
    }

    /// How many loops the nest has; zero if there is nothing to wait for in it.
    pub fn doacross_depth(&self) -> usize {
        self.member()
            .dispatch
            .doacross
            .borrow()
            .as_ref()
            .map_or(0, |nest| nest.loops.len())
    }

    /// Lets those go on that wait for `iteration`, which has the value of each loop's variable.
    pub fn post_iteration(&self, iteration: &[u64]) {
        let nest = self.member().dispatch.doacross.borrow();
        let Some(mark) = nest.as_ref().and_then(|nest| nest.mark(iteration)) else {
            return;
        };
        self.emit(|| Event::Doacross {
            iteration,
            posted: true,
        });
        // Release pairs with `await_iteration`.
        match mark {
            Mark::Count(cell, count) => cell.store(count, Release),
            Mark::Bit(cell, bit) => drop(cell.fetch_or(bit, Release)),
        }
        self.team().signal.notify(topic::ITERATION);
    }

    /// Waits until `iteration` has posted.
    pub fn await_iteration(&self, iteration: &[u64]) {
        let nest = self.member().dispatch.doacross.borrow();
        let Some(mark) = nest.as_ref().and_then(|nest| nest.mark(iteration)) else {
            return;
        };
        // Acquire shows what that iteration wrote before it posted.
        let posted = || match mark {
            Mark::Count(cell, count) => cell.load(Acquire) >= count,
            Mark::Bit(cell, bit) => cell.load(Acquire) & bit != 0,
        };
        let waiting = self.enter_state(State::WaitOrdered, 0);
        let reason = || self.reason_in_team(Kind::Doacross, self.team_size(), [iteration[0], 0]);
        wait(
            &self.team().signal,
            topic::ITERATION,
            |_| (posted() || self.team().is_cancelled()).into(),
            reason,
        );
        drop(waiting);
        self.emit(|| Event::Doacross {
            iteration,
            posted: false,
        });
    }
}
