//! The processes of a running job, through `/proc`, perf and ptrace.

mod census;
mod clocks;
mod delivery;
mod descriptor_table;
mod descriptors;
mod job;
pub(crate) mod lap;
mod member;
mod mounts;
mod obstacle;
pub(crate) mod perf;
mod process;
pub(crate) mod procfs;
mod reach;
mod scout;
mod short_call;
mod stop;
mod storage;
pub(crate) mod stream;
mod tick;
mod tracee;
pub(crate) mod view;

pub(crate) use census::Census;
pub use census::Scope;
pub(crate) use clocks::{Meter, own_time, thread_time};
pub use delivery::run_handler;
pub use descriptor_table::Inherited;
pub(crate) use job::{Job, Layouts};
pub(crate) use member::{CROWD, Member};
pub use obstacle::obstacle;
pub use perf::refusal as perf_refusal;
pub(crate) use process::LiveProcess;
pub(crate) use reach::open_own;
pub use stop::release_all;
pub(crate) use stop::stop;
pub(crate) use tracee::{Moment, Tracee};
