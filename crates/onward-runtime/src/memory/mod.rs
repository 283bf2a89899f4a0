//! Memory for the runtime's own needs, and OpenMP's allocators.

mod allocator;

use std::ptr;
use std::sync::atomic::AtomicU64;

pub use allocator::{Allocator, Fallback, Traits};

use crate::message;

/// What `malloc` aligns to.
const MALLOC_ALIGN: usize = 16;

/// Ends the program, with a message that names `purpose`.
#[cold]
pub fn exhausted(size: usize, purpose: &str) -> ! {
    message::fail(format_args!(
        "out of memory: cannot allocate {size} bytes for {purpose}"
    ))
}

/// Memory that `free` takes back. The program ends, with a message that names `purpose`, if there
/// is none.
pub(crate) fn allocate(size: usize, align: usize, purpose: &str) -> *mut u8 {
    let mut start = ptr::null_mut();
    // SAFETY: `start` is writable.
    match unsafe { libc::posix_memalign(&mut start, align.max(MALLOC_ALIGN), size) } {
        0 => start.cast(),
        _ => exhausted(size, purpose),
    }
}

/// Zeroed memory for threads to share. Large amounts cost nothing until they are touched.
pub struct Zeroed {
    start: *mut u8,
    aligned: *mut u8,
    size: usize,
}

// SAFETY: it hands out only a raw address and atomics.
unsafe impl Send for Zeroed {}
// SAFETY: as above.
unsafe impl Sync for Zeroed {}

impl Zeroed {
    /// `size` bytes, aligned to the power of two `align`. The program ends, with a message that
    /// names `purpose`, if there is not that much.
    pub fn new(size: usize, align: usize, purpose: &str) -> Self {
        let align = align.max(MALLOC_ALIGN);
        // SAFETY: `calloc` has no preconditions.
        let start = unsafe { libc::calloc(1, size.saturating_add(align)) }.cast::<u8>();
        if start.is_null() {
            exhausted(size, purpose);
        }
        Self {
            start,
            aligned: start.map_addr(|address| address.next_multiple_of(align)),
            size,
        }
    }

    /// Where it starts.
    pub fn address(&self) -> usize {
        self.aligned.expose_provenance()
    }

    pub(crate) fn as_words(&self) -> &[AtomicU64] {
        // SAFETY: the memory is aligned, initialised, and at least this long.
        unsafe { std::slice::from_raw_parts(self.aligned.cast(), self.size / size_of::<u64>()) }
    }
}

impl Drop for Zeroed {
    fn drop(&mut self) {
        // SAFETY: it came from `calloc`.
        unsafe { libc::free(self.start.cast()) };
    }
}
