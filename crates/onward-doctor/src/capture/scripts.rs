//! What a thorough look adds about a process's Python code, once its stacks are complete.

use std::collections::HashMap;

use onward_stacks::Language;
use onward_stacks::python::Call;

use crate::recognise::{self, Inspector};
use crate::snapshot::{Frame, Gap, Process, Snapshot};

/// How many variables of one call are kept. Arguments come first.
const MOST_LOCALS: usize = 32;

/// `snapshot` holds the processes that were read before this one.
pub(super) fn complete(
    inspector: &Inspector,
    reads_locals: bool,
    process: &mut Process,
    snapshot: &mut Snapshot,
) {
    if reads_locals {
        add_locals(inspector, process);
    }
    drop_ambiguous_sources(process, snapshot);
    if let Some(interpreter) = inspector.space.unreadable_python() {
        let gap = Gap::InterpreterUnread { interpreter }.into();
        if !snapshot.notes.contains(&gap) {
            snapshot.notes.push(gap);
        }
    }
}

/// Gives the user's Python frames their variables, in threads and in tasks.
fn add_locals(inspector: &Inspector, process: &mut Process) {
    let Some(python) = inspector.python() else {
        return;
    };
    for (thread, status) in process.threads.iter_mut().zip(inspector.target.threads()) {
        fill(&mut thread.stack, &python.calls(status.own_id()));
    }
    let calls: HashMap<_, _> = recognise::task_calls(inspector).collect();
    for task in &mut process.tasks {
        // Its loop may have run it since its stack was read.
        let has_stayed = |calls: &&Vec<Call>| calls.iter().map(Call::frame).eq(task.stack.clone());
        if let Some(calls) = calls.get(&task.tid).filter(has_stayed) {
            fill(&mut task.stack, calls);
        }
    }
}

/// `calls` are those of the Python frames in `stack`.
fn fill(stack: &mut [Frame], calls: &[Call]) {
    let frames = (stack.iter_mut()).filter(|frame| frame.language == Language::Python);
    for (frame, call) in frames.zip(calls).filter(|(frame, _)| frame.user) {
        let locals = call.locals().into_iter().take(MOST_LOCALS);
        frame.locals = locals
            .map(|(name, value)| (name, value.summary()))
            .collect();
    }
}

/// Sources are kept by their file's name, and `<string>` is a different text in each program that
/// has one. A forked process shares its parent's.
fn drop_ambiguous_sources(process: &Process, snapshot: &mut Snapshot) {
    let programs = || (snapshot.processes.iter().chain([process])).filter(|other| !other.forked);
    snapshot.sources.retain(|file, _| {
        let is_in_file = |frame: &Frame| frame.user && frame.file.as_ref() == Some(file);
        let runs_file = |program: &&Process| {
            (program.threads.iter()).any(|thread| thread.stack.iter().any(is_in_file))
        };
        !file.starts_with('<') || programs().filter(runs_file).nth(1).is_none()
    });
}
