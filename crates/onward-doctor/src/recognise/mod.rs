//! Turns a thread's system call, frames and memory into a typed wait. It judges nothing.
//!
//! Each library has a module that describes it as a `Library`: which files are its own, and how its
//! waits are read. `table` lists them, and the other modules apply the table to a thread.

mod call;
pub(crate) mod cuda;
mod cxx;
pub(crate) mod doing;
mod fortran;
mod futex;
mod glibc;
mod guards;
pub(crate) mod handlers;
mod initialisers;
mod inspector;
pub(crate) mod launcher;
mod library;
mod loops;
mod mpi;
mod names;
mod onward;
mod openmp;
mod others;
mod python;
mod python_exit;
mod python_names;
mod recorder;
mod retry;
mod routine;
mod runtimes;
mod rust;
mod script_notes;
mod shell;
mod sleep;
pub(crate) mod table;
pub(crate) mod torch;

pub(crate) use call::Call;
pub(crate) use futex::Futex;
pub(crate) use glibc::{FUTEX_FRAMES, MUTEX_OWNER, had_threads};
pub(crate) use guards::{Possessions, awaits_guard, channel_call};
pub(crate) use initialisers::find_initialiser;
pub(crate) use inspector::Inspector;
pub(crate) use loops::LoopReader;
pub(crate) use names::is_reserved;
pub(crate) use python::{
    TaskSample, casualties, gil_holder, is_interpreter, lock_site, read_tasks, script_spin,
    shared_locks, task_calls,
};
pub(crate) use retry::{awaited, has_deadline, routine};
pub(crate) use routine::Routine;
pub(crate) use runtimes::opaque_runtime;
pub(crate) use script_notes::Claim;
pub(crate) use sleep::{
    in_system_call, is_being_woken, names_nobody, place_in_library, place_in_script,
};
pub(crate) use table::Loaded;
