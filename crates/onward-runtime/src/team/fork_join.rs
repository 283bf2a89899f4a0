//! The cache line through which a leader forks a region and its workers join.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::Thread;
use crate::sync::platform::{AtomicU32, AtomicU64};

/// What each member of a team runs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Job {
    /// Runs one member's part. It is given this job.
    pub run: unsafe fn(&Thread, &Job),
    /// The function that the compiler made of the region, by which the doctor names it.
    pub code: usize,
    /// Arguments for `run`. They share the epoch's cache line, so reading them costs no miss.
    pub words: [usize; 4],
    /// Likewise.
    pub count: u32,
}

/// One region of a team, in a word: a serial number, whether a tool observes it, and its size.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Epoch(u64);

impl Epoch {
    const OBSERVED: u64 = 1 << 31;

    /// That of a team which has run no region. It has no worker.
    pub const BEFORE_FIRST: Self = Self(1);

    fn serial(self) -> u32 {
        (self.0 >> u32::BITS) as u32
    }

    /// Whether this region is the next after `last`.
    pub fn follows(self, last: Self) -> bool {
        self.serial() == last.serial().wrapping_add(1)
    }

    /// Zero tells the workers to end.
    pub fn size(self) -> u32 {
        (self.0 & (Self::OBSERVED - 1)) as u32
    }

    pub fn is_observed(self) -> bool {
        self.0 & Self::OBSERVED != 0
    }
}

/// A [`Job`] without its padding, which leaves room in the cache line for the join counter.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct PackedJob(unsafe fn(&Thread, &Job), usize, [usize; 4], u32);

#[repr(C)]
pub(super) struct ForkJoin {
    epoch: AtomicU64,
    job: UnsafeCell<PackedJob>,
    /// The top counter of the workers' arrivals at the end of a small region.
    pub arrivals: AtomicU32,
}

impl Default for ForkJoin {
    fn default() -> Self {
        Self {
            epoch: AtomicU64::new(Epoch::BEFORE_FIRST.0),
            job: UnsafeCell::new(PackedJob(|_, _| {}, 0, [0; 4], 0)),
            arrivals: AtomicU32::new(0),
        }
    }
}

impl ForkJoin {
    /// The latest region.
    #[inline]
    pub fn epoch(&self) -> Epoch {
        // Acquire pairs with `publish`, and shows the job and the region's configuration.
        Epoch(self.epoch.load(Acquire))
    }

    /// Starts the region after `last`, and returns it.
    ///
    /// # Safety
    ///
    /// Only the leader calls this, and every worker of `last` has arrived at its end.
    #[inline]
    pub unsafe fn fork(&self, last: Epoch, job: Option<&Job>, size: u32, observed: bool) -> Epoch {
        let serial = u64::from(last.serial().wrapping_add(1)) << u32::BITS;
        let epoch = Epoch(serial | (u64::from(observed) * Epoch::OBSERVED) | u64::from(size));
        // SAFETY: workers read the job only before they arrive.
        unsafe { self.publish(epoch, job) };
        epoch
    }

    /// Makes `epoch` the latest region, with no arrivals.
    ///
    /// # Safety
    ///
    /// Only one thread calls this. If there is a `job`, nobody is reading the last one.
    #[inline]
    pub unsafe fn publish(&self, epoch: Epoch, job: Option<&Job>) {
        if let Some(job) = job {
            // SAFETY: passed on from the caller.
            unsafe { *self.job.get() = PackedJob(job.run, job.code, job.words, job.count) };
        }
        // The second store publishes the first.
        self.arrivals.store(0, Relaxed);
        self.epoch.store(epoch.0, Release);
    }

    /// The job of the latest region.
    ///
    /// # Safety
    ///
    /// The caller is a member of that region, and has not arrived at its end.
    #[inline]
    pub unsafe fn job(&self) -> Job {
        // SAFETY: the leader writes it again only after the caller has arrived.
        let PackedJob(run, code, words, count) = unsafe { *self.job.get() };
        Job {
            run,
            code,
            words,
            count,
        }
    }
}
