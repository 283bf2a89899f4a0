//! Explicit tasks.
//!
//! A task is *complete* when its body has run and its event, if it has one, is fulfilled. That is
//! what `taskwait` and dependences wait for. It is *released* when it is complete and all its
//! children are released. That is what barriers and task groups wait for, and when its memory is
//! reused; but [`ancestry`] frees earlier those that a chain of tasks leaves behind.
//!
//! A task that has started stays on its thread, untied or not.

mod ancestry;
mod as_if_locked;
mod counts;
mod dependences;
mod detach;
mod graph;
mod group;
mod lazy;
mod queue;
mod reduction;
mod run;
mod slab;
mod spawn;
mod task;
mod taskloop;
mod thief;
mod waiting;

pub use dependences::{Access, Dependence};
pub use detach::CompletionEvent;
pub(crate) use group::SpareGroups;
pub(crate) use queue::Queue;
pub use reduction::{Copies, Hooks, ReductionItem};
pub(crate) use slab::Slab;
pub use spawn::NewTask;
pub use task::{Flags, Task};
pub use taskloop::Grain;
pub(crate) use waiting::Scope;
