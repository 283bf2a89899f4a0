//! Carrying panics from the threads that run bodies to the one that waits for them.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

#[derive(Default)]
pub(super) struct Panics {
    /// Only saves work, so it is relaxed.
    any: AtomicBool,
    /// All are kept, since dropping one runs code that may panic in its turn.
    payloads: Mutex<Vec<Box<dyn Any + Send>>>,
}

impl Panics {
    /// Runs `body`, and never unwinds. That is as safe as unwinding, since the waiter resumes it.
    #[inline]
    pub fn catch<R>(&self, body: impl FnOnce() -> R) -> Option<R> {
        let outcome = catch_unwind(AssertUnwindSafe(body));
        outcome.map_err(|payload| self.keep(payload)).ok()
    }

    #[cold]
    fn keep(&self, payload: Box<dyn Any + Send>) {
        self.any.store(true, Relaxed);
        let mut payloads = self.payloads.lock().unwrap_or_else(PoisonError::into_inner);
        payloads.push(payload);
    }

    /// Whether a panic is known to have been caught.
    #[inline]
    pub fn any(&self) -> bool {
        self.any.load(Relaxed)
    }

    /// Goes on with the first panic, if there was one.
    #[inline]
    pub fn resume(self) {
        let payloads = self.payloads.into_inner();
        // The others are dropped before the unwinding starts.
        let first = payloads
            .unwrap_or_else(PoisonError::into_inner)
            .into_iter()
            .next();
        if let Some(payload) = first {
            resume_unwind(payload);
        }
    }
}
