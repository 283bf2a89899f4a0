//! Where running threads are. This is the only part of a look that stops a thread.

use std::io;

use onward_stacks::{PhysicalFrame, Space};

use super::libraries::{self, Call};
use super::stop::{self, Stopped};
use super::target::Target;
use super::{looping, x86_64};
use crate::snapshot::{Tid, Wait};

/// What a thread was doing at the moment of a sample.
#[derive(Default)]
pub(super) struct Sample {
    pub stack: Vec<PhysicalFrame>,
    /// If it was going nowhere: its wait, and a number that stays the same for as long as that
    /// does.
    pub spinning: Option<(Wait, u64)>,
    /// The loop that it cannot leave by itself, where the stack then starts.
    pub looping: Option<onward_loops::Loop>,
}

/// Stops each of the threads in `requests` for a moment, and searches it for a loop within the
/// budget that comes with it.
///
/// A thorough look stops them all at once, since two threads that take turns each seem stuck when
/// seen alone. A routine look proves nothing, and keeps each stop as short as it can.
pub(super) fn sample(
    target: &Target,
    requests: &[(Tid, usize)],
    thorough: bool,
) -> Vec<io::Result<Sample>> {
    let unwind = thorough || libraries::may_spin(&target.layout);
    let together = if thorough { requests.len() } else { 1 };
    let work = |tracer: &stop::Tracer| {
        let space = target.space();
        let mut samples = Vec::new();
        for batch in requests.chunks(together) {
            let (tids, budgets): (Vec<Tid>, Vec<usize>) = batch.iter().copied().unzip();
            let threads = tracer.stop(&tids);
            samples.extend(
                threads
                    .iter()
                    .zip(budgets)
                    .map(|(thread, budget)| match thread {
                        Ok(thread) => Ok(examine(thread, target, &space, unwind, budget)),
                        Err(error) => Err(error.kind().into()),
                    }),
            );
        }
        samples
    };
    stop::trace(work).unwrap_or_default()
}

fn examine(
    thread: &Stopped,
    target: &Target,
    space: &Space,
    unwind: bool,
    budget: usize,
) -> Sample {
    let Some(registers) = x86_64::unwind_registers(&thread.general) else {
        return Sample::default();
    };
    let mut stack = if unwind {
        space.unwind(registers)
    } else {
        Vec::new()
    };
    let looping = looping::examine(thread, target, budget);
    if let Some(found) = &looping {
        looping::move_to_loop(&mut stack, found);
    }
    let spinning = Call::find(&target.layout, &stack)
        .and_then(|call| Some((call.spin(space)?, call.fingerprint(target))));
    Sample {
        stack,
        spinning,
        looping,
    }
}
