//! The `allocate` clause and `uses_allocators`, which are the routines with a thread number ahead.

use onward_runtime::memory::Allocator;

use super::Gtid;
use crate::omp::memory::{
    Trait, omp_aligned_alloc, omp_alloc, omp_destroy_allocator, omp_free, omp_init_allocator,
};

entry_points!(
    fn __kmpc_alloc(_: Gtid, size: usize, allocator: Allocator) -> *mut u8 {
        // SAFETY: passed on from the caller.
        unsafe { omp_alloc(size, allocator) }
    }

    fn __kmpc_aligned_alloc(_: Gtid, align: usize, size: usize, allocator: Allocator) -> *mut u8 {
        // SAFETY: passed on from the caller.
        unsafe { omp_aligned_alloc(align, size, allocator) }
    }

    fn __kmpc_free(_: Gtid, block: *mut u8) {
        // SAFETY: passed on from the caller.
        unsafe { omp_free(block) };
    }

    fn __kmpc_init_allocator(_: Gtid, space: usize, count: i32, traits: *const Trait) -> Allocator {
        // SAFETY: passed on from the caller.
        unsafe { omp_init_allocator(space, count, traits) }
    }

    fn __kmpc_destroy_allocator(_: Gtid, allocator: Allocator) {
        // SAFETY: passed on from the caller.
        unsafe { omp_destroy_allocator(allocator) };
    }
);
