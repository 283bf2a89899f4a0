//! An event count on a futex. A notification costs one load when no thread sleeps.
//!
//! A signal is a futex word. Its low eight bits are *topics* (the futex's bitset), each set while a
//! thread may be sleeping for it. The other bits count wake-ups. The awaited condition is stored
//! elsewhere.
//!
//! | Sleeper                                     | Waker                                          |
//! |---------------------------------------------|------------------------------------------------|
//! | S1. sets its topics, and remembers the word | W1. makes the condition true                   |
//! | S2. fences                                  | W2. fences                                     |
//! | S3. tests the condition once more           | W3. reads the word; stops if no topic is set   |
//! | S4. sleeps unless the word has changed      | W4. clears the topics, counts, and wakes those |
//!
//! A wake-up would be lost if S3 missed W1 and W3 missed S1. The fences are in a total order, so
//! whichever side fences second sees the other's write. If W3 sees the topic, W4 changes the word
//! before it wakes, so S4 either finds it changed or is asleep in time. If W3 finds the topic
//! cleared again, another waker did W4 after S1, to the same effect. The count keeps the word from
//! looking unchanged when another sleeper sets the topic anew; it would take 2^24 wake-ups between
//! S1 and S4 to come round.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::platform::{AtomicU32, Reason, fence, fence_after_rmw, futex_wait, futex_wake};

const ONE_WAKE_UP: u32 = 1 << u8::BITS;

/// A set of up to eight events that share a [`Signal`].
pub(crate) type Topics = u8;

/// See the module's documentation. Every access is relaxed: the fences order them, and the
/// condition carries its own data.
#[derive(Default)]
pub(crate) struct Signal(AtomicU32);

/// A sleeper between S2 and S4.
pub(crate) struct PreparedWait<'a> {
    signal: &'a Signal,
    seen: u32,
    topics: u32,
}

impl Signal {
    /// S1 and S2. The caller tests its condition, and sleeps if that is still false.
    pub fn prepare(&self, topics: Topics) -> PreparedWait<'_> {
        let topics = u32::from(topics);
        let seen = self.0.fetch_or(topics, Relaxed) | topics;
        fence_after_rmw();
        PreparedWait {
            signal: self,
            seen,
            topics,
        }
    }

    /// W2 to W4.
    #[inline]
    pub fn notify(&self, topics: Topics) {
        fence(SeqCst);
        self.wake_sleepers(topics.into());
    }

    /// As [`Signal::notify`], where W1 was an atomic read-modify-write.
    #[inline]
    pub fn notify_after_rmw(&self, topics: Topics) {
        fence_after_rmw();
        self.wake_sleepers(topics.into());
    }

    /// As [`Signal::notify`], where W1 was made under a lock that a sleeper takes for S3. The lock
    /// orders the two sides, as the fences otherwise do.
    #[inline]
    pub fn notify_after_lock(&self, topics: Topics) {
        self.wake_sleepers(topics.into());
    }

    #[inline]
    fn wake_sleepers(&self, topics: u32) {
        let clear =
            |word: u32| (word & topics != 0).then(|| (word & !topics).wrapping_add(ONE_WAKE_UP));
        if self.0.fetch_update(Relaxed, Relaxed, clear).is_ok() {
            futex_wake(&self.0, i32::MAX as u32, topics);
        }
    }
}

impl PreparedWait<'_> {
    /// S4. May return although the condition is still false.
    pub fn sleep(self, reason: &Reason) {
        futex_wait(&self.signal.0, self.seen, self.topics, reason);
    }
}
