//! How long, and how politely, a waiter spins before it sleeps.
//!
//! Waking a sleeper takes about a hundred times as long as a spinner takes to notice, so waiters
//! spin. But a spinner on a core that the awaited thread needs delays the very thing it waits for.
//! A waiter therefore keeps its core only briefly, and not at all when the runtime's threads
//! outnumber the cores. After that it offers the core to others between looks.

use std::hint::spin_loop;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use super::platform::now;
use crate::arch::Padded;

/// Looks before the first offer of the core: about 5 µs, several times what a context switch costs.
const EAGER_LOOKS: u32 = 256;

/// Looks between later offers: about 1 µs, so that most of the time is spent looking.
const LOOKS_PER_OFFER: u32 = 48;

/// How long to go on when threads outnumber cores: time for each of several threads on a core to
/// take a short turn. Any longer only takes time, or a container's quota, from those that work.
const CROWDED_PATIENCE: Duration = Duration::from_micros(200);

// These three only tune the spinning, so every access is relaxed.
static PATIENCE_NANOS: AtomicU64 = AtomicU64::new(0);
static CORES: AtomicU32 = AtomicU32::new(1);
static AWAKE_WORKERS: Padded<AtomicU32> = Padded(AtomicU32::new(0));

/// Sets how long to spin, and how many threads can run at once.
pub(crate) fn configure(patience: Duration, cores: u32) {
    set_patience(patience);
    CORES.store(cores, Relaxed);
}

/// Sets how long waiters spin before they sleep. They always sleep in the end, since only a
/// sleeper's wait can be part of a proof of deadlock.
pub fn set_patience(patience: Duration) {
    const LONGEST: Duration = Duration::from_millis(200);
    PATIENCE_NANOS.store(patience.min(LONGEST).as_nanos() as u64, Relaxed);
}

/// How long waiters spin before they sleep.
pub fn patience() -> Duration {
    Duration::from_nanos(PATIENCE_NANOS.load(Relaxed))
}

/// Counts a worker that starts, or wakes between regions.
pub(crate) fn worker_woke() {
    AWAKE_WORKERS.fetch_add(1, Relaxed);
}

/// Counts a worker that ends, or sleeps between regions.
pub(crate) fn worker_rests() {
    AWAKE_WORKERS.fetch_sub(1, Relaxed);
}

/// Starts the count afresh in a forked child.
pub(crate) fn forget_workers(survivors: u32) {
    AWAKE_WORKERS.store(survivors, Relaxed);
}

/// Whether the workers, and one thread that leads them, outnumber the cores.
#[inline]
pub(crate) fn is_crowded() -> bool {
    AWAKE_WORKERS.load(Relaxed) >= CORES.load(Relaxed)
}

/// One wait's progress from spinning to sleeping.
#[derive(Default)]
pub(crate) struct Spinner {
    looks: u32,
    since: Option<Duration>,
}

impl Spinner {
    /// Lets a moment pass. Returns false once it is time to sleep, and then starts afresh.
    #[inline]
    pub fn spin(&mut self) -> bool {
        self.spin_for(1)
    }

    /// As [`Spinner::spin`], for a waiter that stays away `looks` times as long between looks.
    #[inline]
    pub fn spin_for(&mut self, looks: u32) -> bool {
        if self.looks < EAGER_LOOKS && !is_crowded() {
            self.looks += looks;
            (0..looks).for_each(|_| spin_loop());
            return true;
        }
        self.offer_core()
    }

    fn offer_core(&mut self) -> bool {
        let limit = if is_crowded() {
            patience().min(CROWDED_PATIENCE)
        } else {
            patience()
        };
        let now = now();
        if now - *self.since.get_or_insert(now) >= limit {
            *self = Self::default();
            return false;
        }
        std::thread::yield_now();
        self.looks = EAGER_LOOKS - LOOKS_PER_OFFER;
        true
    }
}
