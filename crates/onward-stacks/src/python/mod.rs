//! CPython's threads, calls and objects, read from outside a live process or from a core file.
//!
//! [`Space::python`](crate::Space::python) finds the interpreter. A [`Python`] gives each thread's
//! [`Call`]s, and they give the [`Object`]s in their variables.
//!
//! ```no_run
//! # fn show(space: &onward_stacks::Space, tid: u32, futex_word: u64) -> Option<()> {
//! let python = space.python()?;
//! let lock = python.awaited_lock(tid, futex_word)?;
//! let call = python.calls(tid).into_iter().find(|call| call.is_users())?;
//! println!("{} waits for {}", call.function(), call.name_of(&lock)?);
//! # None }
//! ```
//!
//! Everything is reached from the exported variable `_PyRuntime`, so a stripped interpreter will
//! do. None of the process's code is run, so a property has no value here.
//!
//! The process keeps running, and may change or free what is being read. So every read can fail,
//! every walk is bounded, and an answer about a thread that is not asleep may be incomplete. A
//! [`Python`] reads each page once: use one for a whole look, and a new one for the next.
//!
//! Offsets are for 64-bit Linux. Those that differ between releases are in `layout`, and the others stand
//! beside the code that uses them.

mod attributes;
mod blocks;
mod bytecode;
mod call;
mod class;
mod code;
mod collections;
mod coroutine;
mod dict;
mod effect;
mod find;
mod future;
mod gil;
mod heap;
mod interpreter;
mod layout;
mod lines;
mod lock;
mod methods;
mod naming;
mod object;
mod opcodes;
mod scalars;
mod source;
mod summary;
#[cfg(test)]
mod tests;
mod thread;
mod traceback;
mod weave;

pub use bytecode::{Bytecode, Instruction, Operation, Parameters};
pub use call::Call;
pub use coroutine::Coroutine;
pub use effect::{Condition, Effect, Literal};
pub use future::Future;
pub use gil::Gil;
pub use interpreter::Python;
pub use lock::{LockState, SemLockKind};
pub use object::Object;
