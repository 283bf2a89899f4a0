//! Where running threads are. This is the only part of a look that stops a thread.

use std::io;

use onward_stacks::{PhysicalFrame, Space};

use super::libraries::{self, Call};
use super::stop::{self, Stopped};
use super::target::Target;
use super::x86_64;
use crate::snapshot::{Tid, Wait};

/// What a thread was doing at the moment of a sample.
#[derive(Default)]
pub(super) struct Sample {
    pub stack: Vec<PhysicalFrame>,
    /// If it was going nowhere: its wait, and a number that stays the same for as long as that does.
    pub spinning: Option<(Wait, u64)>,
}

/// Stops each of `tids` for a moment.
///
/// A thorough look stops them all at once, since two threads that take turns each seem stuck when
/// seen alone. A routine look proves nothing, and keeps each stop as short as it can.
pub(super) fn sample(target: &Target, tids: &[Tid], thorough: bool) -> Vec<io::Result<Sample>> {
    let unwind = thorough || libraries::may_spin(&target.layout);
    let together = if thorough { tids.len() } else { 1 };
    let work = |tracer: &stop::Tracer| {
        let space = target.space();
        let mut samples = Vec::new();
        for batch in tids.chunks(together) {
            let threads = tracer.stop(batch);
            samples.extend(threads.iter().map(|thread| match thread {
                Ok(thread) => Ok(examine(thread, target, &space, unwind)),
                Err(error) => Err(error.kind().into()),
            }));
        }
        samples
    };
    stop::trace(work).unwrap_or_default()
}

fn examine(thread: &Stopped, target: &Target, space: &Space, unwind: bool) -> Sample {
    let Some(registers) = x86_64::unwind_registers(&thread.general) else {
        return Sample::default();
    };
    let stack = if unwind {
        space.unwind(registers)
    } else {
        Vec::new()
    };
    let spinning = Call::find(&target.layout, &stack)
        .map(|call| (call.wait(space, true), call.fingerprint(target)));
    Sample { stack, spinning }
}
