//! The `allocate` clause and directives.

use std::collections::BTreeSet;

use onward_runtime::blocking::Mutex;
use onward_runtime::memory::Allocator;
use onward_runtime::message;

use crate::omp::memory::omp_aligned_alloc;

/// Fortran's allocatables that came from an allocator, and so must not go to `free`.
static FROM_ALLOCATORS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

entry_points!(
    fn GOMP_alloc(align: usize, size: usize, allocator: Allocator) -> *mut u8 {
        // SAFETY: by the ABI, it is an allocator.
        let block = unsafe { omp_aligned_alloc(align, size, allocator) };
        if block.is_null() && size != 0 {
            message::fail(format_args!(
                "out of memory: the allocator of an `allocate` clause cannot provide {size} bytes"
            ));
        }
        block
    }

    fn GOMP_add_alloc(block: usize) {
        FROM_ALLOCATORS.lock().insert(block);
    }

    /// Also forgets the block, which the program is about to free.
    fn GOMP_is_alloc(block: usize) -> bool {
        FROM_ALLOCATORS.lock().remove(&block)
    }
);
