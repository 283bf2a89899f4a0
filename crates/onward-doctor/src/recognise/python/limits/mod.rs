//! What decides whether a loop goes on: whether it has a limit on its attempts or its time.
//!
//! Libraries count attempts, keep statistics and compute delays whether or not they ever give up,
//! and they test their limit in a helper, behind a guard such as `timeout is not None`. So a lap is
//! interpreted abstractly, with the functions that it calls, over the variables as they are now. A
//! branch on what the lap does not assign to goes one way only. Any other passes its [`Sources`] on
//! to all that it decides.

mod calls;
mod course;
mod frame;
mod function;
mod lap;
mod value;

use std::collections::HashMap;

use onward_loops::Body;
use onward_stacks::python::{Bytecode, Call};

use self::course::Course;
use self::frame::Frame;
pub(super) use self::lap::Limits;
use self::lap::{Lap, MOST_STEPS};
use self::value::Sources;
pub(super) use self::value::contents;
use super::mentions::Scope;

/// A pass that finds a new assignment may open a branch to another in the next. Two are usual.
const MOST_PASSES: usize = 4;

impl Limits {
    /// Those of the loop with this `body` in the first of `calls`, which goes on through all of
    /// `laps` before it is back. The instruction `failing` is taken to raise in every lap.
    pub fn of<'s>(
        calls: &[Call<'s>],
        bytecode: &Bytecode<'s>,
        [body, laps]: [&Body; 2],
        failing: Option<usize>,
    ) -> Self {
        let course = Course::new(&bytecode.instructions, Some(laps));
        let mut lap = Lap::new(calls, body);
        let mut variables = HashMap::new();
        for _ in 0..MOST_PASSES {
            lap.read.clear();
            lap.results.clear();
            (lap.steps, lap.limits, lap.is_stale) = (0, Self::default(), false);
            let mut frame = Frame::new(Scope::Call(calls[0]), bytecode, &course, variables);
            frame.run(&mut lap, &Sources::default(), failing);
            variables = frame.variables;
            if !lap.is_stale || lap.limits.ends.moves {
                break;
            }
        }
        // What has not been read may hold a limit.
        lap.limits.acts.moves |= lap.steps > MOST_STEPS;
        lap.limits
    }
}
