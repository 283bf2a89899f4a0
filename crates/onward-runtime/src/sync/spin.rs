//! How long, and how politely, a waiter spins before it sleeps.
//!
//! Waking a sleeper takes about a hundred times as long as a spinner takes to notice, so waiters
//! spin. But a spinner on a core that the awaited thread needs delays the very thing it waits for.
//! A waiter therefore keeps its core only briefly, and then offers it to others between looks. What
//! it learns about who else is there, it acts on in its next waits:
//!
//! | Who else wants the core       | How that shows       | What the thread does then             |
//! |-------------------------------|----------------------|---------------------------------------|
//! | nobody, or another's waiters  | offers come back     | keeps it briefly, then offers it      |
//! | the program's surplus threads | by counting them     | offers it from the start              |
//! | a thread of the same program  | see [`super::apart`] | moves, or offers it from the start    |
//! | a thread that does not let go | an offer is kept     | sleeps, since a woken thread preempts |

use std::cell::Cell;
use std::hint::spin_loop;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use super::apart::Whereabouts;
use super::platform::now;
use crate::Thread;
use crate::arch::Padded;

/// Looks before the first offer of the core: about 5 µs, several times what a context switch costs.
const EAGER_LOOKS: u32 = 256;

/// Looks between later offers: about 1 µs, so that most of the time is spent looking.
const LOOKS_PER_OFFER: u32 = 48;

/// How long to spin without making offers. It outlasts a wake-up, even in a virtual machine, or
/// else each of two threads would be asleep again before the other had woken.
const SHY_PATIENCE: Duration = Duration::from_micros(50);

/// How long to go on when threads outnumber cores: time for each of several threads on a core to
/// take a short turn. Any longer only takes time, or a container's quota, from those that work.
const CROWDED_PATIENCE: Duration = Duration::from_micros(200);

/// Waiters give the core back well within this, and the kernel's shortest time slice is longer.
const OFFER_KEPT: Duration = Duration::from_micros(500);

/// After an offer that was kept, a thread makes none for this many times as long, which bounds the
/// share of its time that such offers lose.
const SHYNESS: u32 = 8;

/// Up to a limit, since the thread that kept the core may be a member that has gone on to finer
/// work.
const LONGEST_SHYNESS: Duration = Duration::from_millis(50);

/// What a thread has learnt about its core.
#[derive(Default)]
pub(crate) struct Habits {
    whereabouts: Whereabouts,
    no_offers_until: Cell<Duration>,
}

impl Habits {
    fn offer_core(&self, offered_at: Duration) {
        std::thread::yield_now();
        let back_at = now();
        let kept_for = back_at - offered_at;
        if kept_for > OFFER_KEPT {
            let shyness = LONGEST_SHYNESS.min(kept_for * SHYNESS);
            self.no_offers_until.set(back_at + shyness);
        }
    }
}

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
fn is_crowded() -> bool {
    AWAKE_WORKERS.load(Relaxed) >= CORES.load(Relaxed)
}

/// One wait's progress from spinning to sleeping.
#[derive(Default)]
pub(crate) struct Spinner {
    /// Looks that are left before the next decision.
    looks: u32,
    started: bool,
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
        if !self.started {
            self.started = true;
            self.looks = looks_before_offer(EAGER_LOOKS);
        }
        if self.looks == 0 && !self.give_way() {
            return false;
        }
        // There is none to spend when every look is followed by an offer.
        if self.looks != 0 {
            self.looks = self.looks.saturating_sub(looks);
            (0..looks).for_each(|_| spin_loop());
        }
        true
    }

    /// Decides what to do with the core. Returns false if that is to sleep.
    fn give_way(&mut self) -> bool {
        let now = now();
        let is_first = self.since.is_none();
        let waited = now - *self.since.get_or_insert(now);
        // Among more threads than cores there is nothing to learn: members share them all.
        let learner = Thread::try_current().filter(|_| !is_crowded());
        if is_first && let Some(thread) = learner {
            thread.habits.whereabouts.take_bearings(thread, now);
        }
        let habits = learner.map(|thread| &thread.habits);
        let is_shy = habits.is_some_and(|habits| now < habits.no_offers_until.get());
        let limit = match habits {
            None => CROWDED_PATIENCE,
            Some(habits) if is_shy && habits.whereabouts.takes_turns() => Duration::ZERO,
            Some(_) if is_shy => SHY_PATIENCE,
            Some(_) => Duration::MAX,
        };
        if waited >= limit.min(patience()) {
            *self = Self::default();
            return false;
        }
        match habits {
            None => std::thread::yield_now(),
            Some(_) if is_shy => {}
            Some(habits) => habits.offer_core(now),
        }
        self.looks = looks_before_offer(LOOKS_PER_OFFER);
        true
    }
}

/// How long to keep the core: `alone` if none of the program's threads wants it.
#[inline]
fn looks_before_offer(alone: u32) -> u32 {
    let takes_turns = |thread: &Thread| thread.habits.whereabouts.takes_turns();
    if is_crowded() || Thread::try_current().is_some_and(takes_turns) {
        0
    } else {
        alone
    }
}
