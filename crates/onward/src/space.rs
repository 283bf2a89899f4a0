//! What all execution spaces have in common.

use onward_runtime::{Order, Policy};

use crate::{Result, Storage, StorageMut, View, cuda, host, tool, view};

/// How a loop's iterations are dealt out. A chunk of zero is taken as one.
///
/// ```
/// use onward::{HostSpace, Schedule, Sum, Threads};
///
/// let threads = Threads::new().schedule(Schedule::Dynamic(4));
/// let work = threads.parallel_reduce("triangle", 0..100, Sum, |i| (0..i).count());
/// assert_eq!(work, 4950);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Schedule {
    /// One even share for each thread.
    Static,
    /// Chunks of this size, in rotation.
    Chunked(usize),
    /// Chunks of this size, to whoever asks.
    Dynamic(usize),
    /// Likewise, in chunks that shrink to this size.
    Guided(usize),
}

impl Schedule {
    /// The fewest iterations that are dealt out together.
    pub(crate) fn chunk(self) -> usize {
        match self {
            Self::Static => 1,
            Self::Chunked(size) | Self::Dynamic(size) | Self::Guided(size) => size.max(1),
        }
    }

    /// The same schedule, for a loop over blocks of `block` iterations.
    pub(crate) fn in_blocks(self, block: usize) -> Self {
        let size = self.chunk().div_ceil(block);
        match self {
            Self::Static => Self::Static,
            Self::Chunked(_) => Self::Chunked(size),
            Self::Dynamic(_) => Self::Dynamic(size),
            Self::Guided(_) => Self::Guided(size),
        }
    }

    pub(crate) fn for_runtime(self) -> onward_runtime::Schedule {
        let (policy, chunk) = match self {
            Self::Static => (Policy::Static, 0),
            Self::Chunked(_) => (Policy::Static, self.chunk()),
            Self::Dynamic(_) => (Policy::Dynamic, self.chunk()),
            Self::Guided(_) => (Policy::Guided, self.chunk()),
        };
        onward_runtime::Schedule {
            policy,
            chunk: chunk as u64,
            order: Order::Any,
        }
    }
}

/// Keeps the crate's traits from being implemented elsewhere.
pub trait Sealed {}

/// A place where kernels run: [`Serial`](crate::Serial), [`Threads`](crate::Threads) or
/// [`Cuda`](crate::Cuda).
///
/// ```
/// use onward::{ExecutionSpace, Serial};
///
/// fn describe<E: ExecutionSpace>(space: E) -> String {
///     format!("{} runs {} at once", E::NAME, space.concurrency())
/// }
/// assert_eq!(describe(Serial), "Serial runs 1 at once");
/// ```
pub trait ExecutionSpace: Copy + Send + Sync + Sealed {
    /// What tools call it.
    const NAME: &'static str;

    /// How many threads a long loop gets.
    ///
    /// ```
    /// # use onward::{ExecutionSpace, Threads};
    /// assert_eq!(Threads::new().count(3).concurrency(), 3);
    /// ```
    fn concurrency(&self) -> usize;

    /// Waits until the caller's work on this space is complete.
    ///
    /// # Errors
    ///
    /// [`Error::WouldDeadlock`](crate::Error::WouldDeadlock) inside a kernel on this space, however
    /// deeply. On a GPU, the failure of any kernel that was waited for.
    ///
    /// ```
    /// # use onward::{ExecutionSpace, HostSpace, Serial, Threads};
    /// Serial.parallel_for("outer", 0..1, |_| {
    ///     assert!(Threads::new().fence("other space").is_ok());
    ///     assert!(Serial.fence("own space").is_err());
    /// });
    /// ```
    fn fence(&self, label: &str) -> Result<()>;

    /// As [`deep_copy`], but waits only for this space and for the GPU that either view is on.
    ///
    /// ```
    /// # use onward::{ExecutionSpace, HostView, Serial};
    /// let source = HostView::from_fn("squares", [4], |[i]| i * i);
    /// let mut copy = source.mirror();
    /// Serial.deep_copy("save", &mut copy, &source)?;
    /// assert_eq!(copy[3], 9);
    /// # Ok::<(), onward::Error>(())
    /// ```
    fn deep_copy<T: Clone, const R: usize>(
        &self,
        label: &str,
        to: &mut View<impl StorageMut<Element = T>, R>,
        from: &View<impl Storage<Element = T>, R>,
    ) -> Result<()> {
        tool::report("deep_copy", Self::NAME, label, || {
            self.fence(label)?;
            view::copy(label, to, from)
        })
    }
}

/// What tools are told of the space of an operation that concerns them all.
const ALL_SPACES: &str = "all";

/// Waits until the caller's work on every space is complete.
///
/// # Errors
///
/// [`Error::WouldDeadlock`](crate::Error::WouldDeadlock) inside any kernel or task, since that is
/// part of the work. Otherwise the failure of any GPU kernel that was waited for.
///
/// ```
/// use onward::{Error, HostSpace, Threads};
///
/// onward::fence("before")?;
/// Threads::new().parallel_for("solve", 0..4, |_| {
///     let (label, kernel) = ("inside".into(), "solve".into());
///     assert_eq!(onward::fence("inside"), Err(Error::WouldDeadlock { label, kernel }));
/// });
/// # Ok::<(), Error>(())
/// ```
pub fn fence(label: &str) -> Result<()> {
    tool::report("fence", ALL_SPACES, label, || {
        host::refuse_inside(label, |_| true)?;
        cuda::finish_all(label)
    })
}

/// Does a [`fence`], copies one view to another of the same extents and layout, and waits for that.
/// Either may be on the host or on a GPU.
///
/// Inside a kernel, copy through [`ExecutionSpace::deep_copy`] or [`View::to_host`] instead.
///
/// # Errors
///
/// Those of [`fence`], and [`Error::Mismatch`](crate::Error::Mismatch). `to` is then unchanged.
///
/// ```
/// use onward::{HostView, ViewMut, deep_copy};
///
/// let source = HostView::from_fn("source", [2, 2], |[i, j]| 10 * i + j);
/// let mut buffer = [0; 4];
/// deep_copy("export", &mut ViewMut::from_mut_slice("buffer", [2, 2], &mut buffer)?, &source)?;
/// assert_eq!(buffer, [0, 1, 10, 11]);
/// # Ok::<(), onward::Error>(())
/// ```
pub fn deep_copy<T: Clone, const R: usize>(
    label: &str,
    to: &mut View<impl StorageMut<Element = T>, R>,
    from: &View<impl Storage<Element = T>, R>,
) -> Result<()> {
    tool::report("deep_copy", ALL_SPACES, label, || {
        fence(label)?;
        view::copy(label, to, from)
    })
}
