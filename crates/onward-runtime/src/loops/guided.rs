//! The chunks of the guided schedule.

use super::Chunk;

/// A chunk of a guided loop, by its number and its first iteration. The chunks are the same whoever
/// takes them, so threads draw numbers, which takes one atomic that never has to be retried.
#[derive(Clone, Copy, Default)]
pub(super) struct Shrinking {
    index: u64,
    first: u64,
}

impl Shrinking {
    /// Chunk `index`. Each has a member's share of what is left up to `last`, rounded up to a
    /// multiple of `least`, which a `simd` modifier relies on.
    #[inline]
    pub fn advance_to(&mut self, index: u64, last: u64, members: u64, least: u64) -> Option<Chunk> {
        loop {
            let left = last - self.first;
            let end = self.first
                + (left / members.saturating_mul(least) * least)
                    .saturating_add(least - 1)
                    .min(left);
            if self.index == index {
                return Some(Chunk {
                    first: self.first,
                    last: end,
                });
            }
            *self = (end < last).then(|| Self {
                index: self.index + 1,
                first: end + 1,
            })?;
        }
    }
}
