//! Memory that is kept for reuse, since the driver takes ten to a thousand times as long to
//! allocate and free as to launch a kernel.

use std::collections::BTreeMap;

use onward_runtime::blocking::Mutex;

use crate::cuda::{self, Context, Memory};

/// The pool keeps at most this fraction of the GPU's memory from other libraries and processes.
const SHARE_KEPT: usize = 8;

/// Sizes are rounded up to one of this many between two powers of two, so that blocks of nearly
/// the same size serve for one another.
const SIZES_PER_DOUBLING: usize = 8;

/// The unit in which the driver itself hands out large blocks. Rounding by more would waste memory.
const LARGE_PAGE: usize = 2 << 20;

pub(super) struct Pool {
    context: Context,
    limit: usize,
    spare: Mutex<Spare>,
}

#[derive(Default)]
struct Spare {
    by_size: BTreeMap<usize, Vec<Memory>>,
    bytes: usize,
}

fn rounded(size: usize) -> Option<usize> {
    let step = (1 << size.max(1).ilog2()) / SIZES_PER_DOUBLING;
    size.max(1)
        .checked_next_multiple_of(step.clamp(Memory::ALIGNMENT, LARGE_PAGE))
}

impl Pool {
    pub fn new(context: &Context) -> cuda::Result<Self> {
        Ok(Self {
            context: context.clone(),
            limit: context.gpu().memory()? / SHARE_KEPT,
            spare: Mutex::default(),
        })
    }

    /// Gives `None` if there is no room even without the spare blocks.
    pub fn take(&self, size: usize) -> cuda::Result<Option<Memory>> {
        let Some(size) = rounded(size) else {
            return Ok(None);
        };
        let mut spare = self.spare.lock();
        if let Some(memory) = spare.by_size.get_mut(&size).and_then(Vec::pop) {
            spare.bytes -= size;
            return Ok(Some(memory));
        }
        let allocate = || match self.context.allocate(size) {
            Err(error) if error.is_out_of_memory() => Ok(None),
            other => other.map(Some),
        };
        match allocate()? {
            None if spare.bytes > 0 => {
                *spare = Spare::default();
                allocate()
            }
            other => Ok(other),
        }
    }

    /// Takes back memory that no queued work uses.
    pub fn put(&self, memory: Memory) {
        if memory.size() > self.limit {
            return;
        }
        let mut spare = self.spare.lock();
        // What the program uses now is a better guess than what it once used.
        if spare.bytes + memory.size() > self.limit {
            *spare = Spare::default();
        }
        spare.bytes += memory.size();
        spare.by_size.entry(memory.size()).or_default().push(memory);
    }

    pub fn spare_bytes(&self) -> usize {
        self.spare.lock().bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_rounded_by_an_eighth_or_a_page_at_most() {
        assert_eq!(rounded(0), Some(256));
        assert_eq!(rounded(257), Some(512));
        assert_eq!(rounded((1 << 20) + 1), Some(9 << 17));
        assert_eq!(rounded((64 << 30) + 1), Some((64 << 30) + LARGE_PAGE));
        assert_eq!(rounded(usize::MAX), None);
    }
}
