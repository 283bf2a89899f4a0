//! How long, and how politely, a waiter spins before it sleeps.
//!
//! Waking a sleeper takes about a hundred times as long as a spinner takes to notice, so waiters
//! spin. But a spinner on a core that the awaited thread needs delays the very thing it waits for.
//! A waiter therefore keeps its core only briefly, and then offers it to others between looks. How
//! long an offer takes tells the thread who else is there, and it acts on that in its next waits:
//!
//! | The offer         | Who else wants the core       | What the thread does then              |
//! |-------------------|-------------------------------|----------------------------------------|
//! | returns at once   | nobody                        | keeps the core briefly, then offers it |
//! | is taken, briefly | other waiters                 | offers it almost from the start        |
//! | is taken for long | a thread that does not let go | sleeps, since a woken thread preempts  |

use std::cell::Cell;
use std::hint::spin_loop;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use super::platform::now;
use crate::Thread;
use crate::arch::Padded;

/// Looks before the first offer of the core: about 5 µs, several times what a context switch costs.
const EAGER_LOOKS: u32 = 256;

/// Looks between later offers: about 1 µs, so that most of the time is spent looking.
const LOOKS_PER_OFFER: u32 = 48;

/// Looks before an offer when another program's waiters want the core: about 0.5 µs. A team that has all
/// its threads on cores at once gets through its barriers in less, and so keeps the cores.
const SHARED_LOOKS: u32 = 24;

/// How long to spin without making offers: about what sleeping and waking cost in processor time.
const SHY_PATIENCE: Duration = Duration::from_micros(5);

/// How long to go on when threads outnumber cores: time for each of several threads on a core to
/// take a short turn. Any longer only takes time, or a container's quota, from those that work.
const CROWDED_PATIENCE: Duration = Duration::from_micros(200);

/// An offer that nobody takes is one system call, a third of this. One that is taken is two switches.
const OFFER_TAKEN: Duration = Duration::from_nanos(1500);

/// After so many waits on a shared core, or up to twice as many, a thread keeps it once more. Threads do
/// so at different times, which lets a team that is out of step with itself get all its cores at once.
const SHARED_WAITS: u8 = 12;

/// Waiters give the core back well within this, and the kernel's shortest time slice is longer.
const OFFER_KEPT: Duration = Duration::from_micros(500);

/// After an offer that was kept, a thread makes none for this many times as long, which bounds the
/// share of its time that such offers lose.
const SHYNESS: u32 = 8;

/// Up to a limit, since the thread that kept the core may be a member that has gone on to finer work.
const LONGEST_SHYNESS: Duration = Duration::from_millis(50);

/// A move costs some tens of microseconds and a cold cache, so this keeps moves under 1% of the time.
const BETWEEN_MOVES: Duration = Duration::from_millis(10);

/// What a thread has learnt about its core.
#[derive(Default)]
pub(crate) struct Habits {
    /// For how many more waits it takes the core to be wanted by other waiters.
    shared: Cell<u8>,
    no_offers_until: Cell<Duration>,
    no_moves_until: Cell<Duration>,
}

impl Habits {
    fn learn(&self, thread: &Thread, offered_at: Duration, taken_for: Duration) {
        if taken_for > OFFER_KEPT {
            self.shared.set(0);
            self.no_offers_until
                .set(offered_at + taken_for + LONGEST_SHYNESS.min(taken_for * SHYNESS));
        } else if taken_for > OFFER_TAKEN && self.shared.get() == 0 {
            let jitter = offered_at.subsec_micros() % u32::from(SHARED_WAITS);
            self.shared.set(SHARED_WAITS + jitter as u8);
            if !is_crowded()
                && thread.shares_cpu_with_member()
                && offered_at >= self.no_moves_until.get()
            {
                self.no_moves_until.set(offered_at + BETWEEN_MOVES);
                thread.move_to_another_cpu();
            }
        }
    }
}

#[inline]
fn habits() -> Option<&'static Habits> {
    Thread::try_current().map(|thread| &thread.habits)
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
            if let Some(habits) = habits() {
                habits.shared.set(habits.shared.get().saturating_sub(1));
            }
            self.looks = looks_before_offer(EAGER_LOOKS);
        }
        if self.looks == 0 && !self.offer_core() {
            return false;
        }
        // There is none to spend when every look is followed by an offer.
        if self.looks != 0 {
            self.looks = self.looks.saturating_sub(looks);
            (0..looks).for_each(|_| spin_loop());
        }
        true
    }

    fn offer_core(&mut self) -> bool {
        let (habits, now) = (habits(), now());
        // Among more threads than cores, one that keeps the core is most likely a member at work.
        let is_shy =
            !is_crowded() && habits.is_some_and(|habits| now < habits.no_offers_until.get());
        let limit = if is_shy {
            SHY_PATIENCE
        } else if is_crowded() {
            CROWDED_PATIENCE
        } else {
            Duration::MAX
        };
        if now - *self.since.get_or_insert(now) >= limit.min(patience()) {
            *self = Self::default();
            return false;
        }
        if is_shy {
            self.looks = LOOKS_PER_OFFER;
            return true;
        }
        std::thread::yield_now();
        if let Some(thread) = Thread::try_current() {
            thread.habits.learn(thread, now, self::now() - now);
        }
        self.looks = looks_before_offer(LOOKS_PER_OFFER);
        true
    }
}

/// How long to keep the core: `alone` if nobody else wants it.
#[inline]
fn looks_before_offer(alone: u32) -> u32 {
    if is_crowded() {
        0
    } else if habits().is_some_and(|habits| habits.shared.get() != 0) {
        SHARED_LOOKS
    } else {
        alone
    }
}
