//! What OpenACC's entry points and OpenMP's have in common.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use onward_offload::{DataRegion, Device, Result};
use onward_runtime::message;

/// Ends the program with the error, if there is one.
pub(crate) fn or_fail<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|error| message::fail(error))
}

/// A `data` region and its device, or `None` for one that maps nothing.
pub(crate) type OpenRegion = Option<(Arc<Device>, DataRegion)>;

/// The regions that a thread is in, innermost first. A thread's unfinished tasks form a stack, so
/// their regions do too. There is no destructor, which `exit` would run before handlers that may
/// still use a device.
type Stack = Option<ManuallyDrop<Box<Open>>>;

struct Open(OpenRegion, Stack);

thread_local! {
    static OPEN: Cell<Stack> = const { Cell::new(None) };
}

pub(crate) fn open_region(region: OpenRegion) {
    OPEN.set(Some(ManuallyDrop::new(Box::new(Open(region, OPEN.take())))));
}

pub(crate) fn close_region() -> OpenRegion {
    let Open(region, outer) = *ManuallyDrop::into_inner(OPEN.take()?);
    OPEN.set(outer);
    region
}
