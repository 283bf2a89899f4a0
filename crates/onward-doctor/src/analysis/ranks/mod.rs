//! One diagnosis for a job of many ranks, from one snapshot or from thousands.
//!
//! Each snapshot is diagnosed by itself and reduced to a `Part`, in which a stack that an earlier
//! rank had is only an index. So memory grows slowly with the ranks. The parts' wait graphs are then
//! joined into one, in which a call leads to the ranks that can end it.
//!
//! | module | question |
//! |---|---|
//! | `members` | which processes belong to which rank? |
//! | `progress` | does a rank make progress, and so may it still end the others' waits? |
//! | `part`, `state`, `journal` | what is kept of a snapshot, of a rank, and of its records? |
//! | `job` | which ranks are the members of each communicator? |
//! | `messages` | which sends and receives are unmatched, and which nearly match? |
//! | `collectives` | who is behind on a communicator, and where do its members disagree? |
//! | `calls` | what does each call still wait for? |
//! | `waits` | which calls and ranks are the root of the hang, in the joined graph? |
//! | `fold` | which ranks do the same thing? |
//! | `faults` | which have a fault of their own? |
//! | `cause`, `rings`, `remarks`, `case` | if none has, what does not match, and what shows it? |
//! | `merger` | what follows for the whole job? |
//!
//! It is never certain that a call cannot end, so no finding across ranks is proved.

mod calls;
mod case;
mod cause;
mod collectives;
mod faults;
mod fold;
mod job;
mod journal;
mod members;
mod merger;
mod messages;
mod part;
mod progress;
mod remarks;
mod rings;
mod state;
#[cfg(test)]
mod tests;
mod waits;

pub use members::first_rank;
pub(super) use members::{launchers, members, spawners};
pub use merger::Merger;
pub(super) use progress::{Patience, Progress, own_threads};
