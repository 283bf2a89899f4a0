//! Memory, threads, registers and descriptors, of a live process or of one in a core file.
//!
//! Both are a [`Target`]. Nothing here knows any library, and all that depends on the processor is
//! in `arch`.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
pub(crate) mod arch;
pub(crate) mod attempt;
pub(crate) mod context;
pub(crate) mod core;
mod file_calls;
mod file_lock;
mod files;
mod layout;
pub(crate) mod live;
pub(crate) mod syscall;
mod target;
mod thread;
pub(crate) mod timeout;

pub(crate) use layout::{FileId, Layout, file_name};
pub use live::{Inherited, Scope, obstacle, perf_refusal, release_all, run_handler};
pub(crate) use target::Target;
pub(crate) use thread::{State, ThreadStatus};

pub use self::core::{Binaries, CoreError, ElfKind};
