//! Labelled parallel loops, tasks and arrays, in the model that Kokkos made familiar, on Onward's
//! runtime.
//!
//! ```
//! use onward::{HostSpace, Sum, Threads};
//!
//! let x = vec![1.0; 1000];
//! let mut y = vec![2.0; 1000];
//! let threads = Threads::new();
//! threads.parallel_for("axpy", (&mut y, &x), |(y, x)| *y += 3.0 * x);
//! let dot = threads.parallel_reduce("dot", (&x, &y), Sum, |(x, y)| x * y);
//! assert_eq!(dot, 5000.0);
//! ```
//!
//! | To | See |
//! |---|---|
//! | run a loop on [`Serial`] or [`Threads`] | [`HostSpace`], [`Iterations`], [`Reducer`] |
//! | run a loop on a GPU | [`Cuda`], [`cuda::Kernel`] |
//! | run tasks | [`join`], [`scope`] |
//! | keep an array on the host or a GPU | [`View`], [`deep_copy`], [`fence`] |
//! | time or trace labelled work | [`tool`] |
//!
//! # What cannot hang
//!
//! A body runs under no lock of the runtime's, so it may allocate, start loops and tasks of its
//! own, and fetch a view from a GPU. A thread that waits for work runs only that work meanwhile, so
//! it may hold a lock of yours. A [`fence`] or [`deep_copy`] that would wait for the kernel which
//! calls it is refused at once.
//!
//! ```
//! use onward::{HostSpace, HostView, Serial};
//!
//! Serial.parallel_for("assemble", 0..1, |_| {
//!     let scratch = HostView::<f64>::new("scratch", [64]);
//!     assert_eq!(scratch.len(), 64);
//!     let refusal = onward::fence("flush").unwrap_err().to_string();
//!     assert!(refusal.contains("flush") && refusal.contains("assemble"));
//! });
//! ```

#[cfg(doctest)]
mod compile_fail;
pub mod cuda;
mod error;
mod host;
mod iterations;
mod reducer;
mod space;
pub mod tool;
mod view;

pub use cuda::Cuda;
pub use error::{Error, Result};
pub use host::{HostSpace, Scope, Serial, Threads, join, scope};
pub use iterations::{Iterations, chunks, segments};
pub use reducer::{Fold, Max, Min, Product, Reducer, Sum};
pub use space::{ExecutionSpace, Schedule, deep_copy, fence};
pub use view::{DeviceView, HostView, Layout, Storage, StorageMut, View, ViewMut, ViewRef};
