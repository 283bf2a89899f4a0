//! Allocators.

use onward_runtime::Thread;
use onward_runtime::memory::{Allocator, Fallback, Traits};

use crate::items;

/// An `omp_alloctrait_t`.
#[repr(C)]
pub(crate) struct Trait {
    key: i32,
    value: usize,
}

/// The traits that a list gives, unless one of them is not valid.
fn decode(list: &[Trait]) -> Option<Traits> {
    const DEFAULT: usize = usize::MAX;
    let (mut traits, mut other) = (Traits::default(), None);
    for &Trait { key, value } in list {
        // The numbers are those of `omp_alloctrait_key_t` and `omp_alloctrait_value_t`.
        match (key, value) {
            (1..=14, DEFAULT) => {}
            // `sync_hint`, `access` and `partition`, which change nothing on the host. OpenMP 6.0
            // gives `all` a new number, and adds traits that concern devices and partitions.
            (1, 3..=6) | (3, 7..=10 | 19 | 22) | (8, 15..=18) | (9..=14, _) => {}
            (2, _) if value.is_power_of_two() => traits.alignment = value,
            (4, _) => traits.pool_size = value,
            (5, 11) => traits.fallback = Fallback::DefaultMemory,
            (5, 12) => traits.fallback = Fallback::Null,
            (5, 13) => traits.fallback = Fallback::Abort,
            (5, 14) => traits.fallback = Fallback::Other(Allocator::NONE),
            (6, 1..) => other = Some(Allocator(value)),
            (7, 0 | 1) => traits.pinned = value == 1,
            _ => return None,
        }
    }
    if let Fallback::Other(fallback) = &mut traits.fallback {
        *fallback = other?;
    }
    Some(traits)
}

fn or_default(allocator: Allocator) -> Allocator {
    if allocator == Allocator::NONE {
        Thread::current().controls().allocator
    } else {
        allocator
    }
}

entry_points!(
    fn omp_init_allocator(space: usize, count: i32, traits: *const Trait) -> Allocator {
        // The standard's six. LLVM 21 moved the default one from 0 to 99.
        let known = matches!(space, 0..=5 | 99);
        // SAFETY: by the standard, there are that many.
        decode(unsafe { items(traits, count) })
            .filter(|_| known)
            .map_or(Allocator::NONE, Allocator::create)
    }

    fn omp_destroy_allocator(allocator: Allocator) {
        // SAFETY: by the standard, it is an allocator, and is not used again.
        unsafe { allocator.destroy() };
    }

    fn omp_set_default_allocator(allocator: Allocator) {
        let allocator = if allocator == Allocator::NONE {
            Allocator::DEFAULT
        } else {
            allocator
        };
        Thread::current().change_controls(|controls| controls.allocator = allocator);
    }

    fn omp_get_default_allocator() -> Allocator {
        or_default(Allocator::NONE)
    }

    fn omp_alloc(size: usize, allocator: Allocator) -> *mut u8 {
        // SAFETY: by the standard, it is an allocator.
        unsafe { or_default(allocator).allocate(size, 1, false) }
    }

    fn omp_aligned_alloc(align: usize, size: usize, allocator: Allocator) -> *mut u8 {
        // SAFETY: by the standard, it is an allocator.
        unsafe { or_default(allocator).allocate(size, align, false) }
    }

    fn omp_calloc(count: usize, size: usize, allocator: Allocator) -> *mut u8 {
        // SAFETY: passed on from the caller.
        unsafe { omp_aligned_calloc(1, count, size, allocator) }
    }

    fn omp_aligned_calloc(
        align: usize,
        count: usize,
        size: usize,
        allocator: Allocator,
    ) -> *mut u8 {
        // SAFETY: by the standard, it is an allocator.
        unsafe { or_default(allocator).allocate(count.saturating_mul(size), align, true) }
    }

    fn omp_realloc(block: *mut u8, size: usize, allocator: Allocator) -> *mut u8 {
        // SAFETY: by the standard, it is an allocator, and the block is null or from one.
        unsafe {
            if block.is_null() {
                omp_alloc(size, allocator)
            } else {
                allocator.reallocate(block, size)
            }
        }
    }

    fn omp_free(block: *mut u8) {
        // SAFETY: by the standard, the block is null or from an allocator.
        unsafe { Allocator::free(block) };
    }
);
