//! A spin lock, for the runtime's critical sections of a few instructions.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use super::platform::{AtomicBool, spin_loop};
use super::spin::Spinner;

/// Its holder never waits, and never runs user or tool code, so it can be no part of a deadlock and
/// needs no wait record. That lets the release be a plain store.
#[derive(Default)]
pub(crate) struct SpinLock<T> {
    held: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the lock lets one thread at a time at the value.
unsafe impl<T: Send> Sync for SpinLock<T> {}

pub(crate) struct Guard<'a, T>(&'a SpinLock<T>);

impl<T> SpinLock<T> {
    #[inline]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        // Acquire pairs with the guard's drop.
        (!self.held.swap(true, Acquire)).then(|| Guard(self))
    }

    /// As [`SpinLock::try_lock`], but leaves the cache line to the holder if there is one.
    #[inline]
    pub fn lock_if_free(&self) -> Option<Guard<'_, T>> {
        // Relaxed: only a hint that the exchange is worth trying.
        (!self.held.load(Relaxed)).then(|| self.try_lock())?
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        self.try_lock().unwrap_or_else(|| self.lock_contended())
    }

    #[cold]
    fn lock_contended(&self) -> Guard<'_, T> {
        // About 5 µs. A holder that takes longer has been preempted.
        const POLLS_BEFORE_YIELD: u32 = 256;
        let (mut spinner, mut polls) = (Spinner::default(), 0..POLLS_BEFORE_YIELD);
        loop {
            if polls.next().is_some() {
                spin_loop();
            } else if !spinner.spin() {
                // We may have preempted it ourselves, if our priority is higher, so really sleep.
                std::thread::sleep(Duration::from_micros(50));
            }
            if let Some(guard) = self.lock_if_free() {
                return guard;
            }
        }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // Release pairs with `try_lock`.
        self.0.held.store(false, Release);
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the guard holds the lock.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard holds the lock, and is borrowed mutably.
        unsafe { &mut *self.0.value.get() }
    }
}
