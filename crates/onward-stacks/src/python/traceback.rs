//! The calls that an exception has ended.

use super::call::Call;
use super::object::{BODY, Object};
use crate::frame::Frame;

/// From 3.11 a frame object points to the interpreter's frame, just after `f_back`.
const INTERPRETER_FRAME: u64 = BODY + 8;

/// Python's own limit on recursion.
const LONGEST: usize = 1000;

impl Object<'_> {
    /// The frames of an exception's traceback, from the one that raised.
    pub fn raised_through(&self) -> Vec<Frame> {
        // It follows the exception's dictionary and arguments, and from 3.11 its notes.
        let field = match self.python.minor() {
            ..=10 => BODY + 16,
            _ => BODY + 24,
        };
        let traceback = self.reference(field);
        traceback.map_or_else(Vec::new, |traceback| traceback.traceback())
    }

    /// The frames of a traceback, from the one that raised.
    pub fn traceback(&self) -> Vec<Frame> {
        // These fields follow the header in every release.
        let (next, frame, instruction) = (BODY, BODY + 8, BODY + 16);
        let entries = std::iter::successors(Some(*self), |entry| entry.reference(next));
        let describe = |entry: Object| {
            let object = entry.reference(frame)?;
            let address = match self.python.minor() {
                ..=10 => object.address(),
                _ => object.pointer(INTERPRETER_FRAME)?,
            };
            let call = Call::at(self.python, address)?;
            // The frame itself may have gone on to a `finally` block.
            let line = call.code.line(entry.field(instruction, size_of::<u32>())?);
            Some(Frame {
                line,
                ..call.frame()
            })
        };
        let entries = entries.take_while(|entry| entry.is_exactly(&["traceback"]));
        let mut frames = Vec::from_iter(entries.take(LONGEST).filter_map(describe));
        frames.reverse();
        frames
    }
}
