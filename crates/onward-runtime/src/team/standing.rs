//! What a program is told about a thread's place in its team, and in those around that.

use super::{Member, Purpose};
use crate::Thread;

/// A thread's number, and the size of its team.
#[derive(Clone, Copy)]
pub struct Standing {
    /// The number.
    pub num: u32,
    /// The size.
    pub threads: u32,
}

impl Standing {
    /// That of an initial thread.
    pub const ALONE: Self = Self { num: 0, threads: 1 };
}

impl Member {
    /// A league's members work together only inside the runtime. To a tool each is an initial
    /// thread.
    #[inline]
    pub fn standing(&self) -> Standing {
        match self.team().purpose() {
            Purpose::League => Standing::ALONE,
            _ => Standing {
                num: self.num,
                threads: self.team().size(),
            },
        }
    }
}

impl Thread {
    /// The standing of the thread, this one or an ancestor, in the enclosing team at `level`.
    pub fn ancestor(&self, level: u32) -> Option<Standing> {
        std::iter::successors(Some(self.task()), |task| task.team().encountering_task())
            .find(|task| task.team().level() <= level)
            .filter(|task| task.team().level() == level)
            .map(|task| task.member().standing())
    }
}
