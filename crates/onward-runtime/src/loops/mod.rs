//! Worksharing loops: who runs which iterations, and in what order.
//!
//! Whatever the type, bounds and stride of a loop, it becomes a [`Space`] whose iterations are
//! numbered from zero, and the schedules deal only in those numbers. They promise that:
//!
//! - every iteration is given out exactly once, and nothing overflows at the ends of the type;
//! - exactly one chunk is marked as the last, and its thread is given nothing after it, which is
//!   what both compilers' `lastprivate` relies on;
//! - loops stay apart however far a thread runs ahead of the others.

mod dispatch;
mod doacross;
mod guided;
mod ordered;
mod pacing;
mod schedule;
mod slots;
mod space;
mod stealing;

pub(crate) use dispatch::Dispatch;
pub use doacross::PostOrder;
pub use schedule::{Order, Policy, Schedule};
pub(crate) use slots::{Chain, CurrentSlot};
pub use space::{Chunk, Index, Space};
