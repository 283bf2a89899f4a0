//! Finding the line at which a thread took a lock that it holds.
//!
//! No lock records that, but the call is usually in a function that is still on the stack, ahead of
//! where that function now stands, and has the lock's address as an argument.

use crate::target::Memory;
use crate::{Frame, PhysicalFrame, Space, readable_name, x86};

/// How many of a stack's frames are searched.
const MOST_FRAMES: usize = 64;

impl Space<'_> {
    /// The user's line that took the lock at `address`, for the thread with this `stack`, which
    /// must be known to hold it.
    pub fn lock_site(&self, address: u64, stack: &[PhysicalFrame]) -> Option<Frame> {
        let memory = Memory::new(self.target);
        (stack.iter().enumerate().take(MOST_FRAMES)).find_map(|(depth, frame)| {
            let start = self.function_bounds(frame.address())?.start;
            let calls = x86::earlier_calls(start, &frame.registers, &memory);
            let (call, takes) = (calls.iter().rev())
                .filter(|call| call.returned && call.arguments.contains(&Some(address)))
                .find_map(|call| Some((call, self.takes_lock(call.destination)?)))?;
            let frames = self.frames_at(takes.then_some(call.address)?);
            let site = frames.into_iter().find(|it| it.user)?;
            site.line.is_some().then_some(Frame { depth, ..site })
        })
    }

    /// Whether the function called takes a lock or releases one, if its name says either.
    fn takes_lock(&self, called: u64) -> Option<bool> {
        let symbol = self.symbol_at(x86::through_stub(called, &self.code))?;
        let name = readable_name(&symbol.name()).to_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| name.contains(word));
        (says(&["lock", "critical"]) && !says(&["block", "init"]))
            .then(|| !says(&["unlock", "unset", "_end", "~", "destroy"]))
    }
}
