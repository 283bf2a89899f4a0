//! Copies of functions that each lane of a warp can run for itself.
//!
//! GCC's code has a stack for each warp, and makes a warp's first lane do its atomics and system
//! calls. In a copy, the frame is in the lane's local memory, and every lane counts as the first.

use super::function::{Function, Line, OPENING, split_address};
use super::program::{Changes, Definition, Program, renamed};
use super::retries;
use super::stack::{Frame, PRINT, needs_library};
use super::update::{self, Thread, Update};

/// The name of a function's copy.
pub(super) fn name(original: &str) -> String {
    format!("{original}$lanes")
}

/// Whether lanes that run this for themselves get what separate warps would. They cannot wait for
/// each other, so that rules out whatever a lock could be made of.
fn suits_lanes(line: &Line<'_>) -> bool {
    let is_prologue = matches!(line.operand(0), "%ustmp0" | "%fstmp0");
    let names_lane = |register: &str| {
        let mut special = ["%tid", "%laneid", "%lanemask", "%warpid"].into_iter();
        special.any(|name| register.starts_with(name))
    };
    match line.name() {
        // GCC guards those that follow an action of the first lane, and the guard is now false.
        "shfl" | "bar" => !line.guard.is_empty(),
        "barrier" | "vote" | "match" | "activemask" | "redux" => false,
        _ => !may_be_of_lock(line) && (is_prologue || !line.read().any(names_lane)),
    }
}

/// Whether it is a fence, a load that may poll, or an atomic whose result is used.
fn may_be_of_lock(line: &Line<'_>) -> bool {
    match line.name() {
        "atom" => line.operand(0) != "_" || line.opcode.contains(".cas."),
        "ld" => [".volatile", ".relaxed", ".acquire"]
            .iter()
            .any(|order| line.opcode.contains(order)),
        name => matches!(name, "membar" | "fence"),
    }
}

/// The text of the copy, which still has updates to be lowered. It may call `routines`, and the
/// copies of whatever else it calls are added to `changes`. Those have no recursion, as
/// [`Leaves`](super::stack::Leaves) has shown.
pub(super) fn copy<'a>(
    program: &Program<'a>,
    original: Definition<'a>,
    text: &str,
    routines: &[&str],
    changes: &mut Changes<'a>,
) -> Option<String> {
    let function = Function::parse(text).filter(|_| !text.contains("%simtstack_ar"))?;
    let mut draft = function.draft();
    draft[0] = renamed(&draft[0], original.name, &name(original.name));
    for (at, line) in function.instructions() {
        if line.operands.contains(&"[%sspslot]") {
            draft[at].clear();
        } else if reads_lane_mask(&function, line) {
            draft[at] = format!("mov.u32 {},-1;", line.operand(0));
        } else if !suits_lanes(line) || is_serial_in_loop(&function, at) {
            return None;
        }
    }
    let frame = Frame::of(&function)?;
    if let Some(at) = frame.at {
        let (alignment, size) = (Frame::ALIGNMENT, frame.size().max(1));
        draft[OPENING] += &format!("\n.local .align {alignment} .b8 %lane_frame[{size}];");
        draft[at] = format!(
            "cvta.local.u64 %frame,%lane_frame;\nadd.u64 %frame,%frame,{};",
            frame.arguments
        );
    }
    for call in function.calls()? {
        if call.callee != PRINT && !routines.contains(&call.callee) {
            let callee = program
                .find(original.unit, call.callee)
                .filter(|_| !needs_library(call.callee))?;
            add_copy(program, callee, changes)?;
            changes.declare(original.unit, callee, &name(callee.name));
            call.redirect(&function, &mut draft, &name(callee.name));
        }
    }
    Some(draft.join("\n"))
}

fn add_copy<'a>(
    program: &Program<'a>,
    callee: Definition<'a>,
    changes: &mut Changes<'a>,
) -> Option<()> {
    if changes.defines(callee.unit, &name(callee.name)) {
        return Some(());
    }
    let simpler = retries::replace(callee.text);
    let text = simpler.as_deref().unwrap_or(callee.text);
    // It is called from a loop, wherever the update stands in it.
    let function = Function::parse(text)?;
    if function.lines.iter().any(is_serial) {
        return None;
    }
    let text = update::lower(&copy(program, callee, text, &[], changes)?, Thread::Lane)?;
    changes.append(callee.unit, text);
    Some(())
}

/// Whether a line can have no part in waiting for another thread, or in taking turns with it.
pub(super) fn never_waits(line: &Line<'_>) -> bool {
    !may_be_of_lock(line) && !is_serial(line)
}

/// 32 times as many threads would take 32 times as long to get their turn.
fn is_serial(line: &Line<'_>) -> bool {
    Update::parse(line).is_some_and(|update| update.operation.is_serial())
}

fn is_serial_in_loop(function: &Function<'_>, at: usize) -> bool {
    is_serial(&function.lines[at]) && function.is_in_loop(at)
}

/// A lane acts for itself if this mask leaves its number as it is.
fn reads_lane_mask(function: &Function<'_>, line: &Line<'_>) -> bool {
    let is_of_masks = |(base, _)| {
        let mut writers = function.writers(base).iter();
        writers.any(|&at| function.lines[at].operand(1) == "__nvptx_uni")
    };
    line.opcode == "ld.shared.u32" && split_address(line.operand(1)).is_some_and(is_of_masks)
}
