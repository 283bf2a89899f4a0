//! The CUDA driver, loaded when it is first needed. Nothing from CUDA is needed to build.
//!
//! Every object keeps its [`Context`] alive, binds it to the calling thread before each call, and
//! may be used from any thread. A wait for a [`Stream`] writes a wait record.

mod context;
mod driver;
mod module;
mod stream;

pub use context::{Attribute, Context, Gpu, Limit, Memory};
pub use driver::{Error, Result, driver_version};
pub use module::{Function, Geometry, Module};
pub use stream::{Awaited, Event, Stream};
