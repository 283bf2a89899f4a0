//! Kernels and memory on Nvidia GPUs.
//!
//! Nothing from CUDA is needed to build. The driver and NVRTC are loaded when they are first
//! needed, and [`Cuda::new`] says so if there is no GPU. The examples end there on a machine
//! without one.
//!
//! # Why launching is `unsafe`
//!
//! Rust cannot check C++. The caller of a launch promises that the kernel touches no memory but its
//! own and its views' elements, writes none that it was given as `const`, and has no data race. The
//! same holds for a reducer's [`DeviceReducer::COMBINE`].

mod arguments;
mod device;
mod kernel;
mod launch;
mod memory;
mod nvrtc;

use std::fmt;
use std::ops::Range;

pub use arguments::{Arguments, DeviceReducer, DeviceType};
pub(crate) use device::finish_all;
pub use kernel::Kernel;
pub use memory::DeviceMemory;

use self::arguments::{Parameters, bytes_of};
use self::device::Device;
use self::kernel::{Combining, Pattern};
use self::launch::Launch;
use crate::space::Sealed;
use crate::{DeviceView, Error, ExecutionSpace, Result, Schedule, tool};

/// The most threads that a multiprocessor of any GPU holds.
const THREADS_PER_MULTIPROCESSOR: usize = 2048;

/// Runs kernels on one GPU, in the order of their launches, and apart from the host.
///
/// A copy, a reduction or a fence waits for the kernels before it, and reports one that failed.
/// After such a failure CUDA refuses all further work in the process.
///
/// ```
/// use onward::{Cuda, DeviceView, cuda::Kernel};
///
/// const RAMP: Kernel =
///     Kernel::new("ramp", "__device__ void ramp(size_t i, onward::View<float> x) { x(i) = i; }");
///
/// let Ok(cuda) = Cuda::new() else { return Ok(()) };
/// let mut x = DeviceView::<f32>::zeros(cuda, "x", [1000])?;
/// // SAFETY: each iteration writes its own element.
/// unsafe { cuda.parallel_for("ramp", 0..1000, RAMP, &mut x) }?;
/// assert_eq!(x.to_host()?[999], 999.0);
/// # Ok::<(), onward::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Cuda {
    device: &'static Device,
    schedule: Schedule,
}

/// The size of a [`Cuda::launch`].
///
/// ```
/// let grid = onward::cuda::Grid { blocks: 64, threads: 128 };
/// assert_eq!(grid.blocks * grid.threads, 8192);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// How many blocks.
    pub blocks: u32,
    /// How many threads each has.
    pub threads: u32,
}

impl Cuda {
    /// The first GPU, under `Schedule::Chunked(1)`, which is a grid-stride loop.
    ///
    /// # Errors
    ///
    /// [`Error::Unavailable`], with the reason.
    ///
    /// ```
    /// match onward::Cuda::new() {
    ///     Ok(cuda) => println!("using {cuda:?}"),
    ///     Err(error) => println!("staying on the host: {error}"),
    /// }
    /// ```
    pub fn new() -> Result<Self> {
        Self::gpu(0)
    }

    /// As [`Cuda::new`], for the GPU of a number.
    ///
    /// ```
    /// assert!(matches!(onward::Cuda::gpu(1000), Err(onward::Error::Unavailable(_))));
    /// ```
    pub fn gpu(number: usize) -> Result<Self> {
        Ok(Self {
            device: Device::get(number)?,
            schedule: Schedule::Chunked(1),
        })
    }

    /// The same GPU, under another schedule. Memory is fastest with chunks of one, which give
    /// neighbouring iterations to neighbouring lanes.
    ///
    /// ```
    /// # let Ok(cuda) = onward::Cuda::new() else { return };
    /// let balanced = cuda.schedule(onward::Schedule::Dynamic(1));
    /// ```
    #[must_use]
    pub const fn schedule(self, schedule: Schedule) -> Self {
        Self { schedule, ..self }
    }

    /// Starts a loop that calls `kernel(i, arguments...)` for each `i`.
    ///
    /// # Errors
    ///
    /// [`Error::Compile`], also if the arguments do not fit the kernel, or a failure of the GPU.
    ///
    /// # Safety
    ///
    /// See [the module](self#why-launching-is-unsafe).
    ///
    /// ```
    /// # use onward::{HostView, cuda::Kernel};
    /// # let Ok(cuda) = onward::Cuda::new() else { return Ok(()) };
    /// let source = "__device__ void scale(size_t i, int a, onward::View<int> x) { x(i) *= a; }";
    /// let mut x = HostView::from_vec("x", [3], vec![1, 2, 3])?.to_device(cuda)?;
    /// // SAFETY: each iteration changes its own element.
    /// unsafe { cuda.parallel_for("scale", 0..3, Kernel::new("scale", source), (10, &mut x)) }?;
    /// assert_eq!(x.to_host()?.as_slice(), [10, 20, 30]);
    /// # Ok::<(), onward::Error>(())
    /// ```
    pub unsafe fn parallel_for(
        &self,
        label: &str,
        range: Range<usize>,
        kernel: Kernel<'_>,
        arguments: impl Arguments,
    ) -> Result<()> {
        tool::report("parallel_for", Self::NAME, label, || {
            let mut launch =
                Launch::new(self, label, kernel, Pattern::For(self.schedule), arguments)?;
            if range.is_empty() {
                return Ok(());
            }
            let fixed = [launch.fit_to(&range, self.schedule.chunk())?];
            // SAFETY: a loop takes its range, and the caller vouches for the kernel.
            unsafe { launch.start(&self.device.scratch.lock(), &fixed) }
        })
    }

    /// Combines what `kernel(i, arguments...)` returns for each `i`, and waits for the result.
    ///
    /// # Errors
    ///
    /// As for [`Cuda::parallel_for`].
    ///
    /// # Safety
    ///
    /// See [the module](self#why-launching-is-unsafe).
    ///
    /// ```
    /// # use onward::{Sum, cuda::Kernel};
    /// # let Ok(cuda) = onward::Cuda::new() else { return Ok(()) };
    /// let odd = Kernel::new("odd", "__device__ size_t odd(size_t i) { return 2 * i + 1; }");
    /// // SAFETY: it touches no memory.
    /// let square: usize = unsafe { cuda.parallel_reduce("odds", 0..1000, Sum, odd, ()) }?;
    /// assert_eq!(square, 1000 * 1000);
    /// # Ok::<(), onward::Error>(())
    /// ```
    pub unsafe fn parallel_reduce<T: DeviceType, R: DeviceReducer<T>>(
        &self,
        label: &str,
        range: Range<usize>,
        reducer: R,
        kernel: Kernel<'_>,
        arguments: impl Arguments,
    ) -> Result<T> {
        tool::report("parallel_reduce", Self::NAME, label, || {
            let pattern = Pattern::Reduce(self.schedule, combining::<T, R>());
            let mut launch = Launch::new(self, label, kernel, pattern, arguments)?;
            let identity = reducer.identity();
            if range.is_empty() {
                return Ok(identity);
            }
            let range = launch.fit_to(&range, self.schedule.chunk())?;
            let totals = {
                let mut scratch = self.device.scratch.lock();
                let fixed = [
                    range,
                    bytes_of(&[identity]),
                    launch.room_for_totals::<T>(&mut scratch)?,
                ];
                // SAFETY: a reduction takes these, and the caller vouches for the kernel.
                unsafe { launch.start(&scratch, &fixed) }?;
                launch.totals(&scratch, identity)?
            };
            Ok(totals
                .into_iter()
                .fold(identity, |a, b| reducer.combine(a, b)))
        })
    }

    /// Starts a loop that sets each element of `output` to the combination of what
    /// `kernel(i, arguments...)` returns for its own iteration and those before it.
    ///
    /// # Errors
    ///
    /// As for [`Cuda::parallel_for`], and unless `output` has one element for each iteration.
    ///
    /// # Safety
    ///
    /// See [the module](self#why-launching-is-unsafe).
    ///
    /// ```
    /// # use onward::{DeviceView, Sum, cuda::Kernel};
    /// # let Ok(cuda) = onward::Cuda::new() else { return Ok(()) };
    /// let index = Kernel::new("index", "__device__ int index(size_t i) { return i; }");
    /// let mut triangles = DeviceView::<i32>::zeros(cuda, "triangles", [4])?;
    /// // SAFETY: it touches no memory.
    /// unsafe { cuda.parallel_scan("triangles", 1..5, &mut triangles, Sum, index, ()) }?;
    /// assert_eq!(triangles.to_host()?.as_slice(), [1, 3, 6, 10]);
    /// # Ok::<(), onward::Error>(())
    /// ```
    pub unsafe fn parallel_scan<T: DeviceType, R: DeviceReducer<T>>(
        &self,
        label: &str,
        range: Range<usize>,
        output: &mut DeviceView<T>,
        reducer: R,
        kernel: Kernel<'_>,
        arguments: impl Arguments,
    ) -> Result<()> {
        tool::report("parallel_scan", Self::NAME, label, || {
            if range.len() != output.len() {
                let cause = format!("{} iterations do not fit {output:?}", range.len());
                return Err(Error::mismatch(label, cause));
            }
            self.device
                .require(label, output.label(), output.storage().device())?;
            let pattern = Pattern::Scan(self.schedule, combining::<T, R>());
            let mut launch = Launch::new(self, label, kernel, pattern, arguments)?;
            if range.is_empty() {
                return Ok(());
            }
            let (identity, mut last) = (bytes_of(&[reducer.identity()]), Parameters::default());
            output.push(&mut last);
            let range = launch.fit_to(&range, self.schedule.chunk())?;
            let mut scratch = self.device.scratch.lock();
            let mut fixed = vec![range, identity, launch.room_for_totals::<T>(&mut scratch)?];
            fixed.extend(last.values);
            // SAFETY: a scan takes these, and the caller vouches for the kernel.
            unsafe { launch.start(&scratch, &fixed) }
        })
    }

    /// Starts a grid in which every thread calls `kernel(grid, arguments...)`, with an
    /// `onward::Grid` for the schedules of `onward/dispatch.cuh`.
    ///
    /// # Errors
    ///
    /// As for [`Cuda::parallel_for`].
    ///
    /// # Safety
    ///
    /// See [the module](self#why-launching-is-unsafe).
    ///
    /// ```
    /// # use onward::{DeviceView, cuda::{Grid, Kernel}};
    /// # let Ok(cuda) = onward::Cuda::new() else { return Ok(()) };
    /// let source = "__device__ void evens(onward::Grid grid, onward::View<int> x) {
    ///     onward::GridTeam team(grid);
    ///     auto loop = onward::dispatch_init(team, onward::Schedule::Guided, 4, 0, -2);
    ///     for (onward::Chunk<int> chunk; onward::dispatch_next(loop, chunk);)
    ///         for (int i : chunk) x(i) = 1;
    /// }";
    /// let mut x = DeviceView::<i32>::zeros(cuda, "x", [5])?;
    /// let grid = Grid { blocks: 2, threads: 32 };
    /// // SAFETY: each iteration writes its own element.
    /// unsafe { cuda.launch("evens", grid, Kernel::new("evens", source), &mut x) }?;
    /// assert_eq!(x.to_host()?.as_slice(), [1, 0, 1, 0, 1]);
    /// # Ok::<(), onward::Error>(())
    /// ```
    pub unsafe fn launch(
        &self,
        label: &str,
        grid: Grid,
        kernel: Kernel<'_>,
        arguments: impl Arguments,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.launch_grid(label, grid, false, kernel, arguments) }
    }

    /// As [`Cuda::launch`], with an `onward::ResidentGrid`, which has a grid-wide `barrier()`.
    ///
    /// # Errors
    ///
    /// Also [`Error::NotResident`], with both numbers, if the blocks cannot all run at once.
    ///
    /// # Safety
    ///
    /// See [the module](self#why-launching-is-unsafe).
    ///
    /// ```
    /// # use onward::{Error, cuda::{Grid, Kernel}};
    /// # let Ok(cuda) = onward::Cuda::new() else { return };
    /// let source = "__device__ void meet(onward::ResidentGrid grid) { grid.barrier(); }";
    /// let meet = Kernel::new("meet", source);
    /// // SAFETY: it touches no memory.
    /// let launch = |blocks| unsafe {
    ///     cuda.launch_resident("meet", Grid { blocks, threads: 256 }, meet, ())
    /// };
    /// let Err(Error::NotResident { resident, .. }) = launch(1_000_000) else { panic!() };
    /// assert!(launch(resident).is_ok());
    /// ```
    pub unsafe fn launch_resident(
        &self,
        label: &str,
        grid: Grid,
        kernel: Kernel<'_>,
        arguments: impl Arguments,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.launch_grid(label, grid, true, kernel, arguments) }
    }

    /// # Safety
    ///
    /// As for [`Cuda::launch`].
    unsafe fn launch_grid(
        &self,
        label: &str,
        Grid { blocks, threads }: Grid,
        resident: bool,
        kernel: Kernel<'_>,
        arguments: impl Arguments,
    ) -> Result<()> {
        tool::report("launch", Self::NAME, label, || {
            let mut launch =
                Launch::new(self, label, kernel, Pattern::Launch { resident }, arguments)?;
            (launch.blocks, launch.threads) = (blocks, threads);
            if resident
                && let resident = launch.resident_blocks()?
                && blocks > resident
            {
                let label = label.into();
                return Err(Error::NotResident {
                    label,
                    blocks,
                    resident,
                });
            }
            // SAFETY: a plain launch takes only its grid, and the caller vouches for the kernel.
            unsafe { launch.start(&self.device.scratch.lock(), &[]) }
        })
    }
}

fn combining<T: DeviceType, R: DeviceReducer<T>>() -> Combining {
    Combining {
        element: T::NAME,
        expression: R::COMBINE,
    }
}

impl fmt::Debug for Cuda {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.device.context.gpu().name().unwrap_or_default();
        write!(f, "GPU {} ({})", self.device.number, name.to_string_lossy())
    }
}

impl Sealed for Cuda {}

impl ExecutionSpace for Cuda {
    const NAME: &'static str = "Cuda";

    fn concurrency(&self) -> usize {
        self.device.multiprocessors as usize * THREADS_PER_MULTIPROCESSOR
    }

    fn fence(&self, label: &str) -> Result<()> {
        tool::report("fence", Self::NAME, label, || self.device.finish(label))
    }
}
