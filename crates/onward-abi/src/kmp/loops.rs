//! Worksharing loops, whose bounds Clang gives inclusively, in one of four types.

use onward_runtime::tool::{Endpoint, Event, Work};
use onward_runtime::{Chunk, Index, Order, Policy, Posts, Schedule, Space, Thread};
use smallvec::SmallVec;

use super::{At, Gtid, flags};
use crate::items;

// The numbers of `enum sched_type`.
const STATIC_CHUNKED: i32 = 33;
const STATIC: i32 = 34;
const DYNAMIC: i32 = 35;
const RUNTIME: i32 = 37;
const STATIC_GREEDY: i32 = 40;
const STATIC_BALANCED: i32 = 41;
const STATIC_STEAL: i32 = 44;
const STATIC_SIMD: i32 = 45;
const RUNTIME_SIMD: i32 = 47;
/// What an `ordered` clause adds to the first of those.
const ORDERED: i32 = 32;
const DISTRIBUTE_CHUNKED: i32 = 91;
const DISTRIBUTE: i32 = 92;
const MONOTONIC: i32 = 1 << 29;
const NONMONOTONIC: i32 = 1 << 30;

// The flags of a location that say which construct a static loop stands for.
const IS_SECTIONS: u32 = 0x400;
const IS_DISTRIBUTE: u32 = 0x800;

fn static_work(at: At<'_>) -> Work {
    match flags(at) {
        flags if flags & IS_SECTIONS != 0 => Work::Sections,
        flags if flags & IS_DISTRIBUTE != 0 => Work::Distribute,
        _ => Work::StaticLoop,
    }
}

/// The chunk size that shares a loop evenly, in whole vectors of `width` iterations.
fn simd_share(count: u64, shares: u64, width: u64) -> u64 {
    count
        .div_ceil(shares)
        .div_ceil(width)
        .saturating_mul(width)
        .max(1)
}

fn schedule(number: i32, chunk: i64, space: Space) -> Schedule {
    let (kind, chunk) = (
        number & !(MONOTONIC | NONMONOTONIC),
        chunk.max(0).cast_unsigned(),
    );
    let (kind, order) = match kind - ORDERED {
        unordered @ STATIC_CHUNKED.. => (unordered, Order::Ordered),
        _ if number & NONMONOTONIC != 0 || kind == STATIC_STEAL => (kind, Order::Any),
        _ => (kind, Order::Monotonic),
    };
    let (policy, chunk) = match kind {
        STATIC_CHUNKED => (Policy::Static, chunk.max(1)),
        STATIC | STATIC_GREEDY | STATIC_BALANCED | STATIC_SIMD => (Policy::Static, 0),
        DYNAMIC | STATIC_STEAL => (Policy::Dynamic, chunk),
        RUNTIME | RUNTIME_SIMD => {
            let thread = Thread::current();
            let schedule = thread.controls().schedule().needing(order);
            let chunk = match (kind, schedule.chunk) {
                (RUNTIME, own) => own,
                (_, 0) => simd_share(space.count(), thread.team_size().into(), chunk.max(1)),
                (_, own) => own.saturating_mul(chunk.max(1)),
            };
            let policy = match schedule.policy {
                Policy::Auto => Policy::Guided,
                policy => policy,
            };
            return Schedule {
                policy,
                chunk,
                ..schedule
            };
        }
        // Also `auto`, for which Clang's programs are used to a schedule that balances the load.
        _ => (Policy::Guided, chunk),
    };
    Schedule {
        policy,
        chunk,
        order,
    }
}

/// Narrows `bounds` to the thread's first chunk of a static loop. Returns how far the program then
/// steps both bounds for each further chunk, and whether the thread has the last iteration.
#[inline]
fn static_init<T: Index>(
    at: At<'_>,
    number: i32,
    bounds: (&mut T, &mut T),
    step: i64,
    chunk: i64,
) -> (u64, bool) {
    let (thread, kind) = (Thread::current(), number & !(MONOTONIC | NONMONOTONIC));
    let space = Space::through(*bounds.0, *bounds.1, step);
    let (index, shares) = match kind {
        DISTRIBUTE | DISTRIBUTE_CHUNKED => thread.team().league(),
        _ => (thread.num(), thread.team_size()),
    };
    let (index, shares, count, chunk) = (
        u64::from(index),
        u64::from(shares),
        space.count(),
        chunk.max(1).cast_unsigned(),
    );
    let size = match kind {
        STATIC_CHUNKED | DISTRIBUTE_CHUNKED => Some(chunk),
        STATIC_SIMD => Some(simd_share(count, shares, chunk)),
        _ => None,
    };
    let first = size.map_or_else(
        || space.share(index, shares),
        |size| space.chunk(index, size),
    );
    let work = static_work(at);
    thread.emit(|| Event::Work {
        work,
        endpoint: Endpoint::Begin,
        count,
    });
    let Some(first) = first else {
        if count != 0 {
            // Just past the loop's bound, or at the end of the type the other way round.
            let (bound, direction) = (*bounds.1, step.signum().cast_unsigned());
            let past = T::narrow(bound.widen().wrapping_add(direction));
            (*bounds.0, *bounds.1) = if (past > bound) == (step > 0) {
                (past, bound)
            } else {
                (bound, T::narrow(bound.widen().wrapping_sub(direction)))
            };
        }
        return (space.step(), false);
    };
    thread.emit(|| Event::Chunk {
        work,
        start: space.value(first.first),
        iterations: first.count(),
    });
    (*bounds.0, *bounds.1) = (space.value(first.first), space.value(first.last));
    // No further than just past the end, so that stepping cannot overflow when it need not.
    let left = count - first.first;
    let (stride, is_last) = match size {
        Some(size) => (
            size.saturating_mul(shares).min(left),
            (count - 1) / size % shares == index,
        ),
        None => (left, space.ends_with(first)),
    };
    (stride.wrapping_mul(space.step()), is_last)
}

/// Where `__kmpc_dispatch_next` puts a chunk.
struct Out<'a, T> {
    is_last: Option<&'a mut i32>,
    first: &'a mut T,
    last: &'a mut T,
    step: Option<&'a mut T>,
}

impl<T: Index> Out<'_, T> {
    #[inline(always)]
    fn give(self, thread: &Thread, chunk: Chunk) -> i32 {
        let space = thread.loop_space();
        (*self.first, *self.last) = (space.value(chunk.first), space.value(chunk.last));
        if let Some(is_last) = self.is_last {
            *is_last = space.ends_with(chunk).into();
        }
        if let Some(step) = self.step {
            *step = T::narrow(space.step());
        }
        1
    }
}

#[inline(never)]
fn dispatch_next<T: Index>(
    is_last: Option<&mut i32>,
    first: &mut T,
    last: &mut T,
    step: Option<&mut T>,
) -> i32 {
    let thread = Thread::current();
    thread.next_chunk().map_or(0, |chunk| {
        Out {
            is_last,
            first,
            last,
            step,
        }
        .give(thread, chunk)
    })
}

macro_rules! loops_over {
    ($type:ty, $signed:ty: $static_init:ident, $dispatch_init:ident, $dispatch_next:ident) => {
        entry_points! {
            fn $static_init(
                at: At<'_>, _: Gtid, number: i32, is_last: Option<&mut i32>, lower: &mut $type,
                upper: &mut $type, stride: &mut $signed, step: $signed, chunk: $signed,
            ) {
                let (distance, has_last) = static_init(at, number, (lower, upper), step.into(), chunk.into());
                *stride = Index::narrow(distance);
                if let Some(is_last) = is_last {
                    *is_last = has_last.into();
                }
            }

            fn $dispatch_init(_at: At<'_>, _: Gtid, number: i32, lower: $type, upper: $type, step: $signed, chunk: $signed) {
                let space = Space::through(lower, upper, step.into());
                Thread::current().begin_loop(space, schedule(number, chunk.into(), space));
            }

            fn $dispatch_next(
                _at: At<'_>, _: Gtid, is_last: Option<&mut i32>, first: &mut $type, last: &mut $type, step: Option<&mut $type>,
            ) -> i32 {
                match Thread::try_current().and_then(|thread| Some((thread, thread.next_chunk_at_hand()?))) {
                    Some((thread, chunk)) => Out { is_last, first, last, step }.give(thread, chunk),
                    None => dispatch_next(is_last, first, last, step),
                }
            }
        }
    };
}

loops_over!(i32, i32: __kmpc_for_static_init_4, __kmpc_dispatch_init_4, __kmpc_dispatch_next_4);
loops_over!(u32, i32: __kmpc_for_static_init_4u, __kmpc_dispatch_init_4u, __kmpc_dispatch_next_4u);
loops_over!(i64, i64: __kmpc_for_static_init_8, __kmpc_dispatch_init_8, __kmpc_dispatch_next_8);
loops_over!(u64, i64: __kmpc_for_static_init_8u, __kmpc_dispatch_init_8u, __kmpc_dispatch_next_8u);

/// One loop of a doacross nest.
#[repr(C)]
pub(crate) struct Dimension {
    lower: i64,
    upper: i64,
    step: i64,
}

entry_points! {
    fn __kmpc_for_static_fini(at: At<'_>, _: Gtid) {
        Thread::current().emit(|| Event::Work { work: static_work(at), endpoint: Endpoint::End, count: 0 });
    }

    /// Ends an iteration of an `ordered` loop. The turn passes by chunks, so there is nothing to do.
    fn __kmpc_dispatch_fini(_at: At<'_>, _: Gtid) {}

    fn __kmpc_dispatch_deinit(_at: At<'_>, _: Gtid) {
        Thread::current().end_loop();
    }

    fn __kmpc_doacross_init(_at: At<'_>, _: Gtid, depth: i32, dimensions: *const Dimension) {
        // SAFETY: by the ABI, there is one for each loop.
        let dimensions = unsafe { items(dimensions, depth) };
        let loops: SmallVec<[_; 4]> = dimensions.iter().map(|each| Space::through(each.lower, each.upper, each.step)).collect();
        Thread::current().begin_doacross(&loops, Posts::InAnyOrder);
    }

    fn __kmpc_doacross_post(_at: At<'_>, _: Gtid, values: *const u64) {
        // SAFETY: by the ABI, there is a value for each loop of the nest.
        unsafe { crate::gomp::loops::GOMP_doacross_post(values) };
    }

    fn __kmpc_doacross_wait(_at: At<'_>, _: Gtid, values: *const u64) {
        let thread = Thread::current();
        // SAFETY: by the ABI, there is a value for each loop of the nest.
        thread.await_iteration(unsafe { items(values, thread.doacross_depth()) });
    }

    fn __kmpc_doacross_fini(_at: At<'_>, _: Gtid) {
        Thread::current().end_doacross();
    }
}
