//! Memory for tasks. Each member keeps the blocks that it has used, so a task costs no `malloc`.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Task;
use crate::arch::Padded;
use crate::memory;

/// The data that fits in a block beside its task: 32 words, which few tasks exceed.
const BLOCK_DATA: usize = 256;

/// The most blocks that a member keeps, just under 2 MiB. Throttling keeps it well below that unless
/// tasks are made under a lock.
const MOST_BLOCKS: u32 = 4096;

struct Free {
    next: *mut Free,
}

#[derive(Default)]
pub(crate) struct Slab {
    free: Cell<*mut Free>,
    blocks: Cell<u32>,
    /// Blocks that other threads have given back. The owner only ever takes them all, so the list
    /// has no ABA problem.
    returned: Padded<AtomicPtr<Free>>,
}

impl Slab {
    /// Room for a task with `data` after it, and whether that is a block of the slab's. Only the
    /// owner calls this. Memory that is not `reusable` comes from `malloc`.
    #[inline]
    pub(super) fn allocate(&self, data: Layout, reusable: bool) -> (*mut Task, bool) {
        let (block, fits) = (
            self.free.get(),
            reusable && data.size() <= BLOCK_DATA && data.align() <= align_of::<Task>(),
        );
        if block.is_null() || !fits {
            return self.allocate_slowly(data, fits);
        }
        // SAFETY: a block on the list starts with a `Free`.
        self.free.set(unsafe { (*block).next });
        (block.cast(), true)
    }

    #[inline(never)]
    fn allocate_slowly(&self, data: Layout, fits: bool) -> (*mut Task, bool) {
        // The load is a hint. Acquire pairs with `give_back`: the other thread is done with them.
        if fits && !self.returned.load(Relaxed).is_null() {
            self.free.set(self.returned.swap(ptr::null_mut(), Acquire));
            return self.allocate(data, true);
        }
        if fits && self.blocks.get() < MOST_BLOCKS {
            self.blocks.set(self.blocks.get() + 1);
            return (
                memory::allocate(size_of::<Task>() + BLOCK_DATA, align_of::<Task>(), "a task")
                    .cast(),
                true,
            );
        }
        // The start of the allocation, then the task, then its data.
        let align = data.align().max(align_of::<Task>());
        let ahead = (size_of::<*mut u8>() + size_of::<Task>()).next_multiple_of(align);
        let start = memory::allocate(ahead.saturating_add(data.size()), align, "a task");
        // SAFETY: both lie within the first `ahead` bytes, and are aligned as the data is.
        unsafe {
            let task = start.add(ahead).cast::<Task>().sub(1);
            task.cast::<*mut u8>().sub(1).write(start);
            (task, false)
        }
    }

    /// Takes back what [`Slab::allocate`] gave.
    ///
    /// # Safety
    ///
    /// `task` and `in_slab` came from this slab, and nobody uses the memory again. `by_owner` is true
    /// only on the owner's thread.
    #[inline]
    pub(super) unsafe fn give_back(&self, task: *mut Task, in_slab: bool, by_owner: bool) {
        let block = task.cast::<Free>();
        // SAFETY: the caller hands the memory over, and `allocate_slowly` says where its start is kept.
        unsafe {
            if !in_slab {
                libc::free(task.cast::<*mut libc::c_void>().sub(1).read());
            } else if by_owner {
                block.write(Free {
                    next: self.free.replace(block),
                });
            } else {
                // Release pairs with `allocate_slowly`.
                let _ = self.returned.fetch_update(Release, Relaxed, |next| {
                    block.write(Free { next });
                    Some(block)
                });
            }
        }
    }
}

impl Drop for Slab {
    fn drop(&mut self) {
        for mut block in [self.free.get(), *self.returned.0.get_mut()] {
            while !block.is_null() {
                // SAFETY: each block on a list came from `memory::allocate`, and is there once.
                unsafe {
                    let next = (*block).next;
                    libc::free(block.cast());
                    block = next;
                }
            }
        }
    }
}
