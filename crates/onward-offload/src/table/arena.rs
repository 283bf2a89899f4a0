//! One allocation for all that a region maps, since a region often has dozens of small items.

use std::ops::Range;
use std::sync::Arc;

use super::{Item, Plan};
use crate::Result;
use crate::backend::Block;
use crate::cuda::Memory;

/// A block, and the part of it that is not yet given out.
pub(super) struct Arena {
    pub block: Arc<Block>,
    rest: Range<usize>,
}

/// Where an item goes, from `start` on. An array begins where a GPU reads it fastest.
fn place(start: usize, item: &Item) -> Range<usize> {
    let size = item.range().len();
    let align = match size {
        ..Memory::ALIGNMENT => item.align,
        _ => item.align.max(Memory::ALIGNMENT),
    };
    let start = start.next_multiple_of(align);
    start..start.saturating_add(size)
}

impl Arena {
    /// Makes room for the items, unless there are fewer than two, or no one block is large enough.
    pub fn new(plan: &mut Plan<'_>, items: &[&Item]) -> Result<Option<Self>> {
        if items.len() < 2 {
            return Ok(None);
        }
        // No allocation can be larger, and stopping there keeps the next item from overflowing.
        let grow = |end, item: &&Item| place(end, item).end.min(isize::MAX as usize);
        let size = items.iter().fold(0, grow);
        let align = items.iter().fold(1, |align, item| item.align.max(align));
        let room = plan.try_aligned(0, size, align)?;
        Ok(room.map(|(start, block)| Self {
            block,
            rest: start..start + size,
        }))
    }

    /// The device address for an item, if there is room for it.
    pub fn take(&mut self, item: &Item) -> Option<usize> {
        let taken =
            Some(place(self.rest.start, item)).filter(|taken| taken.end <= self.rest.end)?;
        self.rest.start = taken.end;
        Some(taken.start)
    }
}
