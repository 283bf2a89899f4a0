//! The spin phase of a wait: how long a waiter polls, and when it yields, before it sleeps.
//!
//! Waking a sleeper takes about a hundred times as long as a spinning thread takes to notice, so
//! waiters spin. But spinning on a core that the awaited thread needs delays that thread. A waiter
//! therefore spins only briefly, and then calls `sched_yield` between polls. It adapts its next
//! waits to whatever else wants the core:
//!
//! | Also wants the core       | Detected by             | What the waiter does                  |
//! |---------------------------|-------------------------|---------------------------------------|
//! | nothing, or other waiters | yields return quickly   | spins briefly, then yields            |
//! | surplus workers           | counting awake workers  | yields from the start                 |
//! | a thread of this program  | [`super::cpu_sharing`]  | migrates, or yields from the start    |
//! | a CPU-bound thread        | a yield returns slowly  | sleeps, since a woken thread preempts |

use std::cell::Cell;
use std::hint::spin_loop;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use super::cpu_sharing::CpuSharing;
use super::platform::now;
use crate::Thread;
use crate::arch::Padded;

/// Polls before the first yield: about 5 µs, several times what a context switch costs.
const POLLS_BEFORE_YIELD: u32 = 256;

/// Polls between later yields: about 1 µs, so that most of the time is spent polling.
const POLLS_PER_YIELD: u32 = 48;

/// How long to spin while yields are backed off. It outlasts a wake-up, even in a virtual machine,
/// or else each of two threads would be asleep again before the other had woken.
const SPIN_TIME_WITHOUT_YIELDS: Duration = Duration::from_micros(50);

/// How long to spin when threads outnumber cores: time for each of several threads on a core to run
/// briefly. Any longer only takes time, or a container's quota, from those that have work.
const SPIN_TIME_OVERSUBSCRIBED: Duration = Duration::from_micros(200);

/// A yield that lasts longer than this went to a CPU-bound thread: waiters yield back well within
/// it, and the kernel's shortest time slice is longer.
const SLOW_YIELD: Duration = Duration::from_micros(500);

/// After a slow yield, a thread does not yield for this many times as long, which bounds the share
/// of its time that slow yields lose.
const YIELD_BACK_OFF_FACTOR: u32 = 8;

/// The cap on that back-off, since the CPU-bound thread may be a member that has since moved on to
/// finer-grained work.
const LONGEST_YIELD_BACK_OFF: Duration = Duration::from_millis(50);

/// What a thread has learnt, in earlier waits, about contention for its core.
#[derive(Default)]
pub(crate) struct SpinState {
    cpu_sharing: CpuSharing,
    no_yields_until: Cell<Duration>,
}

impl SpinState {
    fn yield_core(&self, yielded_at: Duration) {
        std::thread::yield_now();
        let back_at = now();
        let yielded_for = back_at - yielded_at;
        if yielded_for > SLOW_YIELD {
            let back_off = LONGEST_YIELD_BACK_OFF.min(yielded_for * YIELD_BACK_OFF_FACTOR);
            self.no_yields_until.set(back_at + back_off);
        }
    }
}

// These three only tune the spinning, so every access is relaxed.
static SPIN_NANOS: AtomicU64 = AtomicU64::new(0);
static CORES: AtomicU32 = AtomicU32::new(1);
static AWAKE_WORKERS: Padded<AtomicU32> = Padded(AtomicU32::new(0));

/// Sets how long to spin, and how many threads can run at once.
pub(crate) fn configure(spin_time: Duration, cores: u32) {
    set_spin_time(spin_time);
    CORES.store(cores, Relaxed);
}

/// Sets how long waiters spin before they sleep. They always sleep in the end, since only a
/// sleeper's wait can be part of a proof of deadlock.
pub fn set_spin_time(spin_time: Duration) {
    const LONGEST: Duration = Duration::from_millis(200);
    SPIN_NANOS.store(spin_time.min(LONGEST).as_nanos() as u64, Relaxed);
}

/// How long waiters spin before they sleep.
pub fn spin_time() -> Duration {
    Duration::from_nanos(SPIN_NANOS.load(Relaxed))
}

/// Counts a worker that starts, or wakes between regions.
pub(crate) fn worker_woke() {
    AWAKE_WORKERS.fetch_add(1, Relaxed);
}

/// Counts a worker that ends, or sleeps between regions.
pub(crate) fn worker_sleeps() {
    AWAKE_WORKERS.fetch_sub(1, Relaxed);
}

/// Starts the count afresh in a forked child.
pub(crate) fn forget_workers(survivors: u32) {
    AWAKE_WORKERS.store(survivors, Relaxed);
}

/// Whether the workers, and one thread that leads them, outnumber the cores.
#[inline]
fn is_oversubscribed() -> bool {
    AWAKE_WORKERS.load(Relaxed) >= CORES.load(Relaxed)
}

/// One wait's progress from spinning to sleeping.
#[derive(Default)]
pub(crate) struct Spinner {
    /// Polls that are left before the next decision to yield or sleep.
    polls: u32,
    started: bool,
    since: Option<Duration>,
}

impl Spinner {
    /// Pauses between two polls. Returns false, and resets itself, once it is time to sleep.
    #[inline]
    pub fn spin(&mut self) -> bool {
        self.spin_for(1)
    }

    /// As [`Spinner::spin`], with a pause that is `polls` times as long.
    #[inline]
    pub fn spin_for(&mut self, polls: u32) -> bool {
        if !self.started {
            self.started = true;
            self.polls = polls_before_yield(POLLS_BEFORE_YIELD);
        }
        if self.polls == 0 && !self.yield_or_stop() {
            return false;
        }
        // The count is zero when every poll is followed by a yield.
        if self.polls != 0 {
            self.polls = self.polls.saturating_sub(polls);
            (0..polls).for_each(|_| spin_loop());
        }
        true
    }

    /// Yields, unless yields are backed off. Returns false if it is time to sleep.
    fn yield_or_stop(&mut self) -> bool {
        let now = now();
        let is_first = self.since.is_none();
        let waited = now - *self.since.get_or_insert(now);
        // Under oversubscription every core is shared, so there is nothing to adapt to.
        let adapting = Thread::try_current().filter(|_| !is_oversubscribed());
        if is_first && let Some(thread) = adapting {
            thread.spin_state.cpu_sharing.update(thread, now);
        }
        let spin_state = adapting.map(|thread| &thread.spin_state);
        let is_backed_off =
            spin_state.is_some_and(|spin_state| now < spin_state.no_yields_until.get());
        let limit = match spin_state {
            None => SPIN_TIME_OVERSUBSCRIBED,
            Some(spin_state) if is_backed_off && spin_state.cpu_sharing.shares_cpu() => {
                Duration::ZERO
            }
            Some(_) if is_backed_off => SPIN_TIME_WITHOUT_YIELDS,
            Some(_) => Duration::MAX,
        };
        if waited >= limit.min(spin_time()) {
            *self = Self::default();
            return false;
        }
        match spin_state {
            None => std::thread::yield_now(),
            Some(_) if is_backed_off => {}
            Some(spin_state) => spin_state.yield_core(now),
        }
        self.polls = polls_before_yield(POLLS_PER_YIELD);
        true
    }
}

/// Whether another thread of the program may want the caller's core.
#[inline]
pub(crate) fn shares_core() -> bool {
    let shares_cpu = |thread: &Thread| thread.spin_state.cpu_sharing.shares_cpu();
    is_oversubscribed() || Thread::try_current().is_some_and(shares_cpu)
}

/// How many polls precede the next yield: `alone`, or none if the core is shared.
#[inline]
fn polls_before_yield(alone: u32) -> u32 {
    if shares_core() { 0 } else { alone }
}
