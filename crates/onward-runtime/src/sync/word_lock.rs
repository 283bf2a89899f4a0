//! A lock in four bytes that records its owner.
//!
//! The word is zero, or the owner, or the owner with [`LOCK_CONTENDED`]. A thread sets that bit
//! before it sleeps, and a release that finds it wakes one sleeper. The release also wipes the bit
//! while others may still sleep, so a thread that has slept sets it again: when it takes the lock,
//! or when it goes back to sleep. The duty to wake is thus handed on until nobody is left.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use onward_waits::LOCK_CONTENDED;

use super::platform::{AtomicU32, Reason, futex_wait, futex_wake};

const EVERY_TOPIC: u32 = u32::MAX;

/// Takes the lock if it is free.
#[inline]
pub(crate) fn try_acquire(word: &AtomicU32, owner: u32) -> bool {
    // Acquire pairs with `release`, and shows us what the last owner wrote.
    word.compare_exchange(0, owner, Acquire, Relaxed).is_ok()
}

/// As [`try_acquire`], but fails if `owner` is zero. It needs no branch for that.
#[inline]
pub(crate) fn try_acquire_if_named(word: &AtomicU32, owner: u32) -> bool {
    // Zero for any other owner. No lock is contended without having an owner.
    let expected = owner.wrapping_sub(1) & LOCK_CONTENDED;
    // Acquire: as above.
    word.compare_exchange(expected, owner, Acquire, Relaxed)
        .is_ok()
}

/// Takes the lock, sleeping whenever `spin` says that it has tried for long enough.
pub(crate) fn acquire(
    word: &AtomicU32,
    owner: u32,
    mut spin: impl FnMut() -> bool,
    reason: &Reason,
) {
    let mut claim = owner;
    loop {
        // Relaxed, here and below: a stale value only fails the exchange that follows.
        let seen = word.load(Relaxed);
        if seen == 0 {
            if try_acquire(word, claim) {
                return;
            }
        } else if !spin() {
            let marked = seen | LOCK_CONTENDED;
            if word
                .compare_exchange(seen, marked, Relaxed, Relaxed)
                .is_ok()
            {
                futex_wait(word, marked, EVERY_TOPIC, reason);
                claim = owner | LOCK_CONTENDED;
            }
        }
    }
}

/// Frees the lock, and wakes a sleeper if there may be one.
#[inline]
pub(crate) fn release(word: &AtomicU32) {
    if is_contended(free(word)) {
        wake_next(word);
    }
}

/// The first half of [`release`]. If the word that it returns [`is_contended`], the caller must do
/// the second.
#[inline]
#[must_use]
pub(crate) fn free(word: &AtomicU32) -> u32 {
    // Release pairs with `try_acquire`.
    word.swap(0, Release)
}

/// Whether a thread may be asleep on a lock whose word is `value`.
#[inline]
pub(crate) fn is_contended(value: u32) -> bool {
    value & LOCK_CONTENDED != 0
}

/// The second half of [`release`].
#[inline]
pub(crate) fn wake_next(word: &AtomicU32) {
    futex_wake(word, 1, EVERY_TOPIC);
}

/// The owner, or zero. Only a comparison with the caller's own id is reliable, as no other thread
/// writes that; so the load can be relaxed.
#[inline]
pub(crate) fn owner(word: &AtomicU32) -> u32 {
    word.load(Relaxed) & !LOCK_CONTENDED
}
