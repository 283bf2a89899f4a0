//! Loops and tasks on the host: translations onto the runtime's regions, schedules and task groups.

mod context;
mod join;
mod panics;
mod scope;
mod team;
mod threads;

use std::ops::Range;

pub(crate) use context::refuse_inside;
pub use join::join;
pub use scope::{Scope, scope};
pub use threads::Threads;

use crate::iterations::Source;
use crate::space::Sealed;
use crate::{ExecutionSpace, Iterations, Reducer, Result, chunks, tool};

/// How many blocks of a scan there are for each thread: enough for a dynamic schedule to even out,
/// and few enough that adding up their totals on one thread does not show.
const SCAN_BLOCKS_PER_THREAD: usize = 32;

/// The one thing in which the host's spaces differ.
pub trait Distribute: Sized {
    /// Folds ranges of `0..len` into the reducer's identity with `run`, and combines the results.
    /// No two ranges overlap, and unless something panics they cover all.
    fn distribute<T: Send>(
        &self,
        len: usize,
        reducer: &impl Reducer<T>,
        run: impl Fn(T, Range<usize>) -> T + Sync,
    ) -> T;

    /// The same space, for a loop over blocks of `block` iterations.
    fn in_blocks(self, block: usize) -> Self;
}

/// A space whose kernels are Rust closures. Each is complete when its call returns.
///
/// If a body panics, chunks that have not begun are skipped. The first panic goes on in the caller
/// once every thread has stopped, and the space stays usable.
///
/// ```
/// use onward::{HostSpace, Serial, Sum, Threads};
///
/// fn norm(space: impl HostSpace, x: &[f64]) -> f64 {
///     space.parallel_reduce("norm", x, Sum, |x| x * x).sqrt()
/// }
/// assert_eq!(norm(Serial, &[3.0, 4.0]), 5.0);
/// assert_eq!(norm(Threads::new(), &[3.0, 4.0]), 5.0);
/// ```
pub trait HostSpace: ExecutionSpace + Distribute {
    /// Calls `body` once for each of the [`Iterations`].
    ///
    /// ```
    /// # use onward::{HostSpace, Threads};
    /// let mut squares = [0; 5];
    /// Threads::new().parallel_for("squares", (0..5, &mut squares), |(i, x)| *x = i * i);
    /// assert_eq!(squares, [0, 1, 4, 9, 16]);
    /// ```
    #[track_caller]
    fn parallel_for<I: Iterations>(&self, label: &str, over: I, body: impl Fn(I::Item) + Sync) {
        let source = over.into_source(label);
        context::kernel("parallel_for", Self::NAME, label, || {
            reduce(self, source, Nothing, body);
        });
    }

    /// Combines what `body` returns for each of the [`Iterations`].
    ///
    /// Under [`Schedule::Static`](crate::Schedule::Static), the same number of threads always gives
    /// the same result, to the last bit.
    ///
    /// ```
    /// # use onward::{HostSpace, Max, Threads};
    /// let mut x = [1.0_f64, 4.0, 16.0];
    /// let change = Threads::new().parallel_reduce("relax", &mut x, Max, |x| {
    ///     let old = std::mem::replace(x, x.sqrt());
    ///     old - *x
    /// });
    /// assert_eq!((x, change), ([1.0, 2.0, 4.0], 12.0));
    /// ```
    #[track_caller]
    fn parallel_reduce<I: Iterations, T: Send>(
        &self,
        label: &str,
        over: I,
        reducer: impl Reducer<T>,
        body: impl Fn(I::Item) -> T + Sync,
    ) -> T {
        let source = over.into_source(label);
        context::kernel("parallel_reduce", Self::NAME, label, || {
            reduce(self, source, reducer, body)
        })
    }

    /// Sets `output[i]` to the combination of what `body` returns for iterations 0 to `i`. It calls
    /// `body` once for each. For a scan that leaves out iteration `i`, write one place further on.
    ///
    /// # Panics
    ///
    /// Unless `output` has one element for each iteration.
    ///
    /// ```
    /// # use onward::{HostSpace, Sum, Threads};
    /// let rows = [vec![1, 2], vec![], vec![3, 4, 5]];
    /// let mut offsets = [0; 4];
    /// Threads::new().parallel_scan("offsets", &rows, &mut offsets[1..], Sum, Vec::len);
    /// assert_eq!(offsets, [0, 2, 2, 5]);
    /// ```
    #[track_caller]
    fn parallel_scan<I: Iterations, T: Clone + Send>(
        &self,
        label: &str,
        over: I,
        output: &mut [T],
        reducer: impl Reducer<T>,
        body: impl Fn(I::Item) -> T + Sync,
    ) {
        let source = over.into_source(label);
        let (len, places) = (source.len(), output.len());
        assert!(
            len == places,
            "{label:?} has {len} iterations, and room for {places} results"
        );
        context::kernel("parallel_scan", Self::NAME, label, || {
            scan(self, source, output, reducer, body);
        });
    }
}

/// The reducer of a loop that has no result.
struct Nothing;

impl Reducer<()> for Nothing {
    fn identity(&self) {}

    #[inline]
    fn combine(&self, (): (), (): ()) {}
}

fn reduce<S: Source, T: Send>(
    space: &impl Distribute,
    source: S,
    reducer: impl Reducer<T>,
    body: impl Fn(S::Item) -> T + Sync,
) -> T {
    space.distribute(source.len(), &reducer, |partial, indices| {
        // SAFETY: this function owns the source, and is given each index at most once.
        unsafe { fold(&source, indices, partial, &reducer, &body) }
    })
}

/// The inner loop. As a function of its own it gets references that the compiler knows nothing else
/// writes through, so it keeps what they hold in registers, and can vectorise.
///
/// # Safety
///
/// As for [`Source::take`], of every index.
#[inline(never)]
unsafe fn fold<S: Source, T>(
    source: &S,
    indices: Range<usize>,
    partial: T,
    reducer: &impl Reducer<T>,
    body: &impl Fn(S::Item) -> T,
) -> T {
    indices.fold(partial, |partial, index| {
        // SAFETY: the caller vouches for the index.
        reducer.combine(partial, body(unsafe { source.take(index) }))
    })
}

/// Scans each block by itself, and then adds to each the total of those before it.
fn scan<S: Source, T: Clone + Send>(
    space: &impl HostSpace,
    source: S,
    output: &mut [T],
    reducer: impl Reducer<T>,
    body: impl Fn(S::Item) -> T + Sync,
) {
    let blocks = match space.concurrency() {
        1 => 1,
        threads => threads * SCAN_BLOCKS_PER_THREAD,
    };
    let size = output.len().div_ceil(blocks).max(1);
    let space = space.in_blocks(size);

    let blocks = (chunks(0..source.len(), size), chunks(&mut *output, size));
    reduce(
        &space,
        blocks.into_source(""),
        Nothing,
        |(indices, block)| {
            let mut total = reducer.identity();
            for (index, place) in indices.zip(block) {
                // SAFETY: this function owns the source, and each index is in one block.
                total = reducer.combine(total, body(unsafe { source.take(index) }));
                place.clone_from(&total);
            }
        },
    );

    let mut total = reducer.identity();
    let totals = output.iter().skip(size - 1).step_by(size).map(|last| {
        total = reducer.combine(total.clone(), last.clone());
        total.clone()
    });
    let mut before: Vec<T> = totals.take(source.len().saturating_sub(1) / size).collect();

    let later = chunks(output.get_mut(size..).unwrap_or_default(), size);
    reduce(
        &space,
        (&mut before, later).into_source(""),
        Nothing,
        |(before, block)| {
            for place in block {
                *place = reducer.combine(before.clone(), place.clone());
            }
        },
    );
}

fn fence(space: &'static str, label: &str) -> Result<()> {
    tool::report("fence", space, label, || {
        refuse_inside(label, |on| on == space)
    })
}

/// Runs a kernel on the calling thread, in order.
///
/// ```
/// use onward::{HostSpace, Serial};
///
/// let order = std::sync::Mutex::new(Vec::new());
/// Serial.parallel_for("in order", 0..3, |i| order.lock().unwrap().push(i));
/// assert_eq!(*order.lock().unwrap(), [0, 1, 2]);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Serial;

impl Sealed for Serial {}

impl HostSpace for Serial {}

impl ExecutionSpace for Serial {
    const NAME: &'static str = "Serial";

    fn concurrency(&self) -> usize {
        1
    }

    fn fence(&self, label: &str) -> Result<()> {
        fence(Self::NAME, label)
    }
}

impl Distribute for Serial {
    fn distribute<T: Send>(
        &self,
        len: usize,
        reducer: &impl Reducer<T>,
        run: impl Fn(T, Range<usize>) -> T + Sync,
    ) -> T {
        run(reducer.identity(), 0..len)
    }

    fn in_blocks(self, _: usize) -> Self {
        self
    }
}
