//! Onward's devices: the host, an emulated one, and Nvidia GPUs. OpenACC and OpenMP share them.
//!
//! A [`Slot`] is a device that may be started, and a [`Device`] one that has been. A construct or
//! routine makes a [`Call`] of it, with its clauses as [`Item`]s, and an [`Observer`] may watch.
//! The runtime's rules hold here too: no lock is held while a program's or a tool's code runs, and
//! a thread that sleeps says what it waits for. Nothing happens until a device is first asked for.

mod backend;
pub mod cuda;
mod device;
mod emulated;
mod error;
mod events;
mod host;
pub mod images;
mod nvptx;
mod ptx;
mod slot;
mod table;

pub use backend::{Kernel, Region, Shape};
pub use device::{Call, DataRegion, Device, Direction};
pub use emulated::libraries;
pub use error::{Error, Result, Span};
pub use events::{Data, Event, Observer};
pub use nvptx::clang;
pub use slot::{
    DEVICE_VARIABLE, Description, Kind, Slot, accelerators, gpus, host, is_emulated, running,
};
pub use table::{Item, Model, Motion, Role};
