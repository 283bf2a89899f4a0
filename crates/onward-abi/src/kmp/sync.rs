//! Barriers, `critical`, `single`, `masked`, `ordered`, `flush`, cancellation and the `error`
//! directive.

use std::ffi::c_char;
use std::sync::atomic::{Ordering, fence};

use onward_runtime::tool::{Event, Mutex, Sync};
use onward_runtime::{Cancellable, Lock, Thread};

use super::{Gtid, Location, WARNING, flags};
use crate::{c_text, directive};

#[inline]
fn barrier_kind(at: Location<'_>) -> Sync {
    const EXPLICIT: u32 = 0x20;
    const IMPLICIT: u32 = 0x1c0;
    match flags(at) {
        flags if flags & EXPLICIT != 0 => Sync::ExplicitBarrier,
        flags if flags & IMPLICIT != 0 => Sync::WorkshareBarrier,
        _ => Sync::ImplementationBarrier,
    }
}

pub(super) fn construct(kind: i32) -> Cancellable {
    match kind {
        1 => Cancellable::Parallel,
        2 => Cancellable::Loop,
        3 => Cancellable::Sections,
        _ => Cancellable::Taskgroup,
    }
}

entry_points!(
    fn __kmpc_barrier(at: Location<'_>, _: Gtid) {
        Thread::current().barrier(barrier_kind(at));
    }

    fn __kmpc_cancel_barrier(at: Location<'_>, _: Gtid) -> i32 {
        Thread::current()
            .cancellable_barrier(barrier_kind(at))
            .into()
    }

    fn __kmpc_cancel(_at: Location<'_>, _: Gtid, kind: i32) -> i32 {
        Thread::current().cancel(construct(kind)).into()
    }

    fn __kmpc_cancellationpoint(_at: Location<'_>, _: Gtid, kind: i32) -> i32 {
        Thread::current().cancellation_point(construct(kind)).into()
    }

    /// Each name has zeroed memory of its own, which serves as the lock.
    fn __kmpc_critical(_at: Location<'_>, _: Gtid, lock: &Lock) {
        lock.set(Mutex::Critical, 0);
    }

    fn __kmpc_critical_with_hint(_at: Location<'_>, _: Gtid, lock: &Lock, hint: u32) {
        lock.set(Mutex::Critical, hint);
    }

    fn __kmpc_end_critical(_at: Location<'_>, _: Gtid, lock: &Lock) {
        lock.unset(Mutex::Critical);
    }

    fn __kmpc_single(_at: Location<'_>, _: Gtid) -> i32 {
        Thread::current().begin_single().into()
    }

    fn __kmpc_end_single(_at: Location<'_>, _: Gtid) {
        Thread::current().end_single();
    }

    /// Copies the variables of the thread that ran a `single` block to the others, and ends the
    /// block.
    fn __kmpc_copyprivate(
        _at: Location<'_>,
        _: Gtid,
        _size: usize,
        own: usize,
        copy: unsafe extern "C" fn(usize, usize),
        ran_block: i32,
    ) {
        let thread = Thread::current();
        if let (Some(source), 0) = (thread.broadcast((ran_block != 0).then_some(own)), ran_block) {
            // SAFETY: by the ABI, it takes two threads' variables; the barrier below keeps the
            // source.
            unsafe { copy(own, source) };
        }
        thread.barrier(Sync::WorkshareBarrier);
    }

    fn __kmpc_master(_at: Location<'_>, _: Gtid) -> i32 {
        Thread::current().begin_masked(0).into()
    }

    fn __kmpc_masked(_at: Location<'_>, _: Gtid, filter: u32) -> i32 {
        Thread::current().begin_masked(filter).into()
    }

    fn __kmpc_end_masked(_at: Location<'_>, _: Gtid) {
        Thread::current().end_masked();
    }

    fn __kmpc_flush(_at: Location<'_>) {
        // This is the construct's whole meaning.
        fence(Ordering::SeqCst);
        Thread::current().emit(|| Event::Flush);
    }

    fn __kmpc_error(_at: Location<'_>, severity: i32, message: *const c_char) {
        // SAFETY: by the ABI, it is a string or null.
        directive::error(severity != WARNING, unsafe { c_text(message) });
    }
);
