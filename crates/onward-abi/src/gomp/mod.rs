//! What GCC's code calls.

mod depend;
pub(crate) mod loops;
mod memory;
mod parallel;
mod reduction;
mod sync;
mod target;
mod tasks;
