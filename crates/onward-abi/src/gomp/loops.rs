//! Worksharing loops and sections. GCC has one set of entry points for `long` and one for
//! `unsigned long long`; a chunk's bounds have the same bits in either.
//!
//! libgomp gives out chunks strictly in order, even in a `nonmonotonic` loop, and programs rely on
//! that. So no loop here has [`Order::Any`], and `symbols.txt` makes the `nonmonotonic` entry
//! points aliases of the others.

use onward_runtime::tool::Sync;
use onward_runtime::{Order, Policy, PostOrder, Schedule, Space, Thread};
use smallvec::SmallVec;

use super::reduction::Table;
use crate::items;
use crate::variadic::Arguments;

/// Out-parameters for a chunk's first value and its bound. Null if GCC divides the loop itself.
type Out<'a> = Option<&'a mut u64>;

pub(super) fn signed_space(start: i64, end: i64, step: i64) -> Space {
    Space::until(start, end, step.cast_unsigned(), step >= 0)
}

pub(super) fn schedule(policy: Policy, chunk: u64, order: Order) -> Schedule {
    Schedule {
        policy,
        chunk,
        order,
    }
}

pub(super) fn runtime_schedule(order: Order) -> Schedule {
    Thread::current().controls().schedule().needing(order)
}

/// The schedule of the entry points that take it as a number.
fn numbered_schedule(number: i64, chunk: u64, order: Order) -> Schedule {
    const MONOTONIC: u32 = 1 << 31;
    // Zero is `runtime`, and so is the number of `auto`, which GCC lowers to `static`.
    match Policy::from_number(number as u32 & !MONOTONIC) {
        None | Some(Policy::Auto) => runtime_schedule(order),
        Some(policy) => schedule(policy, chunk, order),
    }
}

#[inline(never)]
fn next(first: &mut u64, end: &mut u64) -> bool {
    let thread = Thread::current();
    let Some(chunk) = thread.next_chunk() else {
        return false;
    };
    let space = thread.loop_space();
    (*first, *end) = (space.value(chunk.first), space.stop(chunk));
    true
}

/// # Safety
///
/// As for [`Thread::begin_loop`].
unsafe fn start(space: Space, schedule: Schedule, first: Out<'_>, end: Out<'_>) -> bool {
    let (Some(first), Some(end)) = (first, end) else {
        return true;
    };
    // SAFETY: by the ABI, constructs nest, and all of a team meet the same ones.
    unsafe { Thread::current().begin_loop(space, schedule) };
    next(first, end)
}

unsafe fn begin_nest(depth: u32, counts: *const u64) -> Space {
    // SAFETY: by the ABI, there is a count for each loop.
    let counts = unsafe { items(counts, depth) };
    let loops: SmallVec<[_; 4]> = counts.iter().copied().map(Space::counting).collect();
    // SAFETY: by the ABI, constructs nest, and all of a team meet the same ones.
    unsafe { Thread::current().begin_doacross(&loops, PostOrder::RowByRow) };
    loops[0]
}

/// Sets up what a construct shares besides its iterations: task reductions, and `scratch` bytes of
/// memory, whose address replaces their number.
unsafe fn begin_sharing(reductions: Option<Table>, scratch: Option<&mut usize>) {
    let thread = Thread::current();
    if let Some(table) = reductions {
        // SAFETY: by the ABI, each thread has a table of its own.
        unsafe { table.begin_workshare(thread) };
    }
    if let Some(scratch) = scratch {
        // SAFETY: by the ABI, constructs nest, and all of a team meet the same ones.
        *scratch = unsafe { thread.team_scratch(*scratch) };
    }
}

fn next_section() -> u32 {
    Thread::current()
        .next_chunk()
        .map_or(0, |chunk| chunk.first as u32 + 1)
}

fn end() -> &'static Thread {
    let thread = Thread::current();
    thread.end_loop();
    thread.end_doacross();
    thread
}

/// Defines the starts of loops with one schedule: signed, unsigned, and doacross if it has one.
macro_rules! loop_starts {
    ($signed:ident, $unsigned:ident $(, $doacross:ident)?: |$($chunk:ident)?| $schedule:expr) => {
        entry_points! {
            fn $signed(
                from: i64, to: i64, step: i64, $($chunk: u64,)? first: Out<'_>, end: Out<'_>,
            ) -> bool {
                // SAFETY: by the ABI, constructs nest, and all of a team meet the same ones.
                unsafe { start(signed_space(from, to, step), $schedule, first, end) }
            }

            fn $unsigned(
                up: bool, from: u64, to: u64, step: u64, $($chunk: u64,)?
                first: Out<'_>, end: Out<'_>,
            ) -> bool {
                // SAFETY: as above.
                unsafe { start(Space::until(from, to, step, up), $schedule, first, end) }
            }
        }
        loop_starts!(@doacross [$($doacross)?] [$($chunk)?] $schedule);
    };
    (@doacross [] $chunk:tt $schedule:expr) => {};
    (@doacross [$name:ident] [$($chunk:ident)?] $schedule:expr) => {
        entry_points! {
            fn $name(
                depth: u32, counts: *const u64, $($chunk: u64,)? first: Out<'_>, end: Out<'_>,
            ) -> bool {
                // SAFETY: by the ABI, there is a count for each loop, and constructs nest.
                unsafe { start(begin_nest(depth, counts), $schedule, first, end) }
            }
        }
    };
}

loop_starts!(GOMP_loop_static_start, GOMP_loop_ull_static_start, GOMP_loop_doacross_static_start:
    |chunk| schedule(Policy::Static, chunk, Order::Monotonic));
loop_starts!(GOMP_loop_dynamic_start, GOMP_loop_ull_dynamic_start, GOMP_loop_doacross_dynamic_start:
    |chunk| schedule(Policy::Dynamic, chunk, Order::Monotonic));
loop_starts!(GOMP_loop_guided_start, GOMP_loop_ull_guided_start, GOMP_loop_doacross_guided_start:
    |chunk| schedule(Policy::Guided, chunk, Order::Monotonic));
loop_starts!(GOMP_loop_runtime_start, GOMP_loop_ull_runtime_start, GOMP_loop_doacross_runtime_start:
    | | runtime_schedule(Order::Monotonic));
loop_starts!(GOMP_loop_ordered_static_start, GOMP_loop_ull_ordered_static_start:
    |chunk| schedule(Policy::Static, chunk, Order::Ordered));
loop_starts!(GOMP_loop_ordered_dynamic_start, GOMP_loop_ull_ordered_dynamic_start:
    |chunk| schedule(Policy::Dynamic, chunk, Order::Ordered));
loop_starts!(GOMP_loop_ordered_guided_start, GOMP_loop_ull_ordered_guided_start:
    |chunk| schedule(Policy::Guided, chunk, Order::Ordered));
loop_starts!(GOMP_loop_ordered_runtime_start, GOMP_loop_ull_ordered_runtime_start:
    | | runtime_schedule(Order::Ordered));

/// Defines the starts of loops that have task reductions or scratch memory.
macro_rules! sharing_loop_starts {
    ($($name:ident($($parameter:ident: $type:ty),*) => $order:ident, $space:expr;)*) => {$(
        entry_points! {
            fn $name(
                $($parameter: $type,)* number: i64, chunk: u64, first: Out<'_>, end: Out<'_>,
                reductions: Option<Table>, scratch: Option<&mut usize>,
            ) -> bool {
                // SAFETY: by the ABI, each thread has a table of its own, and a nest has its
                // counts. Constructs nest.
                unsafe {
                    begin_sharing(reductions, scratch);
                    start($space, numbered_schedule(number, chunk, Order::$order), first, end)
                }
            }
        }
    )*};
}

sharing_loop_starts! {
    GOMP_loop_start(from: i64, to: i64, step: i64) => Monotonic, signed_space(from, to, step);
    GOMP_loop_ordered_start(from: i64, to: i64, step: i64) => Ordered, signed_space(from, to, step);
    GOMP_loop_ull_start(up: bool, from: u64, to: u64, step: u64)
        => Monotonic, Space::until(from, to, step, up);
    GOMP_loop_ull_ordered_start(up: bool, from: u64, to: u64, step: u64)
        => Ordered, Space::until(from, to, step, up);
    GOMP_loop_doacross_start(depth: u32, counts: *const u64)
        => Monotonic, begin_nest(depth, counts);
}

variadic_entry_point!(GOMP_doacross_wait => doacross_wait);

unsafe extern "C" fn doacross_wait(arguments: &Arguments) {
    let thread = Thread::current();
    // SAFETY: by the ABI, there is an argument for each loop of the nest.
    thread.await_iteration(&unsafe { arguments.first(thread.doacross_depth()) });
}

entry_points!(
    /// The next chunk of any loop.
    fn GOMP_loop_next(first: &mut u64, end: &mut u64) -> bool {
        let at_hand = |thread| Some((thread, Thread::next_chunk_fast(thread)?));
        let Some((thread, chunk)) = Thread::try_current().and_then(at_hand) else {
            return next(first, end);
        };
        // It is not the last, so the value after it is in the loop too.
        let space = thread.loop_space();
        (*first, *end) = (space.value(chunk.first), space.value(chunk.last + 1));
        true
    }

    fn GOMP_loop_end() {
        end().barrier(Sync::WorkshareBarrier);
    }

    /// Returns whether the region has been cancelled.
    fn GOMP_loop_end_cancel() -> bool {
        end().cancellable_barrier(Sync::WorkshareBarrier)
    }

    fn GOMP_loop_end_nowait() {
        end();
    }

    fn GOMP_doacross_post(iteration: *const u64) {
        let thread = Thread::current();
        // SAFETY: by the ABI, there is an index for each loop of the nest.
        thread.post_iteration(unsafe { items(iteration, thread.doacross_depth()) });
    }

    /// Returns the number of a section, from one, or zero if none is left.
    fn GOMP_sections_start(count: u32) -> u32 {
        // SAFETY: by the ABI, constructs nest, and all of a team meet the same ones.
        unsafe { Thread::current().begin_sections(count) };
        next_section()
    }

    fn GOMP_sections2_start(
        count: u32,
        reductions: Option<Table>,
        scratch: Option<&mut usize>,
    ) -> u32 {
        // SAFETY: by the ABI, each thread has a table of its own.
        unsafe {
            begin_sharing(reductions, scratch);
            GOMP_sections_start(count)
        }
    }

    fn GOMP_sections_next() -> u32 {
        next_section()
    }

    /// A `scope` with task reductions.
    fn GOMP_scope_start(reductions: Option<Table>) {
        // SAFETY: by the ABI, each thread has a table of its own.
        unsafe { begin_sharing(reductions, None) };
    }
);
