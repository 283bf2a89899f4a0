//! Barriers, mutual exclusion, `single`, `ordered`, cancellation and the `error` directive.

use std::ffi::c_char;

use onward_runtime::tool::{Mutex, Sync};
use onward_runtime::{ATOMIC_LOCK, Cancellable, Lock, Thread, UNNAMED_CRITICAL};

use crate::{c_text, directive, items};

fn construct(which: i32) -> Cancellable {
    match which {
        1 => Cancellable::Parallel,
        2 => Cancellable::Loop,
        4 => Cancellable::Sections,
        _ => Cancellable::Taskgroup,
    }
}

/// A message whose length is -1 if it is a C string.
unsafe fn text<'a>(message: *const c_char, length: isize) -> &'a [u8] {
    // SAFETY: passed on from the caller.
    unsafe {
        if length < 0 {
            c_text(message)
        } else {
            items(message.cast(), length)
        }
    }
}

entry_points!(
    /// GCC calls this for explicit and implicit barriers alike.
    fn GOMP_barrier() {
        Thread::current().barrier(Sync::ImplementationBarrier);
    }

    fn GOMP_barrier_cancel() -> bool {
        Thread::current().cancellable_barrier(Sync::ImplementationBarrier)
    }

    fn GOMP_critical_start() {
        UNNAMED_CRITICAL.set(Mutex::Critical, 0);
    }

    fn GOMP_critical_end() {
        UNNAMED_CRITICAL.unset(Mutex::Critical);
    }

    /// Each name has a zeroed word of its own, which serves as the lock.
    fn GOMP_critical_name_start(lock: &Lock) {
        lock.set(Mutex::Critical, 0);
    }

    fn GOMP_critical_name_end(lock: &Lock) {
        lock.unset(Mutex::Critical);
    }

    fn GOMP_atomic_start() {
        ATOMIC_LOCK.set(Mutex::Atomic, 0);
    }

    fn GOMP_atomic_end() {
        ATOMIC_LOCK.unset(Mutex::Atomic);
    }

    fn GOMP_single_start() -> bool {
        Thread::current().begin_single()
    }

    /// Returns zero to the thread that runs the block, and that thread's `copyprivate` data to the
    /// others.
    fn GOMP_single_copy_start() -> usize {
        let thread = Thread::current();
        if thread.begin_single() {
            0
        } else {
            thread.broadcast(None).unwrap_or(0)
        }
    }

    fn GOMP_single_copy_end(data: usize) {
        let thread = Thread::current();
        thread.end_single();
        thread.broadcast(Some(data));
    }

    fn GOMP_ordered_start() {
        Thread::current().begin_ordered();
    }

    fn GOMP_ordered_end() {
        Thread::current().end_ordered();
    }

    fn GOMP_cancel(which: i32, condition: bool) -> bool {
        let thread = Thread::current();
        if condition {
            thread.cancel(construct(which))
        } else {
            thread.cancellation_point(construct(which))
        }
    }

    fn GOMP_cancellation_point(which: i32) -> bool {
        Thread::current().cancellation_point(construct(which))
    }

    fn GOMP_warning(message: *const c_char, length: isize) {
        // SAFETY: by the ABI, that is the message's length.
        directive::error(false, unsafe { text(message, length) });
    }

    fn GOMP_error(message: *const c_char, length: isize) {
        // SAFETY: by the ABI, that is the message's length.
        directive::error(true, unsafe { text(message, length) });
    }
);
