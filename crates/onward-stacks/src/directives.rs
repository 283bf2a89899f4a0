//! Finding the OpenMP or OpenACC directive that a call into the runtime was made from.
//!
//! GCC gives that call no line of its own, so it has the line of whatever code precedes it. But the
//! call passes the construct's outlined body, and the first line of that is the directive.

use crate::arch::instructions;
use crate::code::MOST_CODE;
use crate::frame::{Frame, PhysicalFrame, TailCall};
use crate::names;
use crate::space::Space;
use crate::target::Memory;

/// How the names of GCC's entry points begin that take a body, besides `GOMP_task` itself.
#[rustfmt::skip]
const STARTERS: &[&str] = &[
    "GOMP_parallel", "GOMP_taskloop", "GOMP_teams_reg", "GOMP_target_ext", "GOACC_parallel",
];

/// Whether `frame` is in a function of the runtime that takes the body of a construct.
pub fn starts_construct(frame: &Frame) -> bool {
    let name = frame.symbol.as_deref().unwrap_or_default();
    name == "GOMP_task" || STARTERS.iter().any(|start| name.starts_with(start))
}

impl Space<'_> {
    /// The directive whose body `caller` has passed to the call that it is in.
    pub(crate) fn directive_called(&self, caller: &PhysicalFrame) -> Option<Frame> {
        let start = self.within_reach(caller.registers.pc())?;
        let calls =
            instructions::earlier_calls(start, &caller.registers, &Memory::new(self.target));
        let call = calls.last().filter(|call| !call.returned)?;
        (call.arguments.iter().flatten()).find_map(|&body| self.directive(body))
    }

    /// The same for a function that has ended in a jump to the runtime.
    pub(crate) fn directive_jumped_to(&self, call: &TailCall) -> Option<Frame> {
        let [jump] = call.jumps[..] else { return None };
        let start = self.within_reach(jump)?;
        self.directive(instructions::first_argument(start, jump, &self.code)?)
    }

    /// The start of the code that leads to `end`, or of as much of it as is decoded.
    fn within_reach(&self, end: u64) -> Option<u64> {
        let function = self.function_bounds(end.checked_sub(1)?)?;
        Some(function.start.max(end.saturating_sub(MOST_CODE)))
    }

    /// The frame of the directive, if an outlined body starts at `body`.
    fn directive(&self, body: u64) -> Option<Frame> {
        let (image, symbol) = (self.image_at(body)?, self.symbol_at(body)?);
        let offset = image.in_file(body);
        (symbol.range.start == offset && names::is_outlined(&symbol.name())).then_some(())?;
        // The debug information is locked for this statement only, as `frames_at` locks it too.
        let (file, line) =
            (image.module.debug_info(self.target)?).opening_line(offset, self.target)?;
        Some(Frame {
            file: Some(file),
            line: Some(line),
            ..self.frames_at(body).pop()?
        })
    }
}

/// Puts the `frames` of one address, innermost first, at the `directive`.
pub fn move_to(directive: Frame, frames: &mut Vec<Frame>) {
    match (frames.iter()).position(|frame| frame.function == directive.function) {
        Some(own) => {
            // The call has also inherited any functions that were inlined just before it.
            frames.drain(..own);
            (frames[0].file, frames[0].line) = (directive.file, directive.line);
        }
        // The directive's function was inlined, and has left no other code there.
        None => {
            let inlined = Frame {
                symbol: None,
                inlined: true,
                outlined: false,
                offset: frames.first().map_or(0, |frame| frame.offset),
                ..directive
            };
            frames.insert(0, inlined);
        }
    }
}
