//! From a profile to the causes of lost time, each with the time that mending it would save.
//!
//! The model is that work is conserved. A window in which a job that can keep `width` processors busy
//! did `work` would, with every cause mended, last `work / width`. Each window's remainder is divided
//! among the causes, and what a cause is charged over the run is what mending it alone would save.
//!
//! | module | its job |
//! |---|---|
//! | `parts`, `cache_lines` | what each thread's time in a window was used for |
//! | `survey` | what takes the whole run to know: the width, and which code runs on one thread alone |
//! | `grain` | which waits are so short that they are a construct's price, and nobody's lateness |
//! | `crowding` | threads that queue for a processor |
//! | `ledger` | the division of each window |
//! | `findings` | the evidence for each cause that is worth reporting |
//!
//! Nothing rests on samples being simultaneous, so phases may be much shorter than a window.

mod cache_lines;
mod crowding;
mod finding;
mod findings;
#[cfg(test)]
pub(crate) mod fixtures;
mod grain;
mod ledger;
mod parts;
mod survey;
mod tally;
#[cfg(test)]
mod tests;

pub use finding::{Cause, Evidence, Loss, Place, PlaceRole, SlowKind, Slowdown};
pub use findings::slowdown;
