//! Call stacks, source lines and variable names of another process.
//!
//! The caller gives a [`Target`], which reads the process's memory and opens its files, and the
//! process's [`Mapping`]s. A [`Space`] then unwinds threads and names what it finds. Nothing here
//! stops or changes the process, and the program counter and stack pointer are enough to start
//! from, so a sleeping thread can be left asleep.
//!
//! ```no_run
//! # use onward_stacks::{Mapping, Modules, Registers, Role, Space, Target};
//! # fn show(target: &dyn Target, mappings: &[Mapping], pc: u64, sp: u64) {
//! let modules = Modules::new(|file_name| match file_name {
//!     "libc.so.6" => Role::CLibrary,
//!     _ => Role::Program,
//! });
//! let space = Space::new(&modules, target, mappings);
//! let stack = space.unwind(Registers::new(pc, sp));
//! for frame in space.frames(&stack) {
//!     println!("{:?} at {:?}:{:?}", frame.function, frame.file, frame.line);
//! }
//! # }
//! ```
//!
//! Work is done on demand. A file is opened when an address falls in it, and its debug information
//! is parsed a unit at a time. That of the C library and the language runtimes is never read.
//!
//! Everything read from the process is untrusted and may be half written. A failure makes the
//! answer shorter and is never an error. Names are returned as found: escape them before display.

#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
mod arch;
mod arguments;
mod calls;
mod cfi;
mod cleanup;
mod code;
mod copies;
mod describe;
mod directives;
mod dwarf;
mod elf;
mod frame;
mod guards;
mod hot_spot;
mod locks;
mod module;
mod names;
mod origin;
mod prologue;
pub mod python;
mod python_exports;
mod registers;
mod scan;
mod space;
mod symbols;
mod target;
mod unwind;
mod variables;

pub use arch::registers::{PTHREAD_TID, Register};
pub use frame::{Frame, Language, PhysicalFrame};
pub use guards::{Owned, Possession};
pub use hot_spot::{HotSpot, Poll, Write};
pub use locks::mentions_lock;
pub use module::Modules;
pub use names::readable_name;
pub use origin::{Role, is_users, may_run_users_code};
pub use python::{Gil, Python};
pub use registers::Registers;
pub use space::Space;
pub use target::{Mapping, Target};
