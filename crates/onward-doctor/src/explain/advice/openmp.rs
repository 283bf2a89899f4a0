//! The patterns of OpenMP.

use onward_stacks::Role;

use super::pattern::{ANY, Level, Pattern, TOOL_CALLBACK};
use super::predicates::{is, lock, starts, team};
use crate::analysis::Kind::{EndlessPoll, LostInFork, NoWaker, SelfDeadlock, Stalled, WaitCycle};
use crate::recognise::table;
use crate::snapshot::{Frame, Library, LockKind, TeamWaitKind};

pub(super) static PATTERNS: &[Pattern] = &[
    Pattern {
        call: Some(|frame| {
            starts(
                frame,
                &["omp_get_", "omp_in_", "omp_set_num_", "omp_set_dynamic"],
            )
        }),
        context: Some(|frame| starts(frame, &["__kmpc_", "omp_", "ompt_", "GOMP_"])),
        help: "an OMPT tool must not call OpenMP routines from its initializer or its callbacks: \
               use the entry points from `lookup`, or Onward's runtime, which allows the call",
        ..TOOL_CALLBACK
    },
    Pattern {
        level: Level::Context,
        applies: |kind, wait| kind == LostInFork && wait.is_openmp(),
        help: "fork() copies only the calling thread, and this OpenMP runtime does not replace the \
               others: fork before the first parallel region, start workers with exec (\"spawn\" \
               in Python), or use Onward's runtime and fork outside any region",
        ..ANY
    },
    Pattern {
        level: Level::Object,
        applies: |kind, wait| kind == SelfDeadlock && lock(wait) == Some(LockKind::Critical),
        help: "a critical section must not be entered from inside one of the same name, and all \
               unnamed ones count as one; give the inner one a name of its own, or remove it",
        ..ANY
    },
    Pattern {
        level: Level::Object,
        applies: |kind, _| matches!(kind, SelfDeadlock | WaitCycle),
        call: Some(|frame| starts(frame, &["omp_set_nest_lock"])),
        help: "a nest lock belongs to a task and not to its thread, so the holder's child tasks \
               must wait for it too: release it before waiting for them, and take locks in one \
               order",
        ..ANY
    },
    Pattern {
        level: Level::Object,
        applies: |kind, wait| kind == NoWaker && team(wait).is_some_and(|team| team.open_events),
        help: "call omp_fulfill_event on every path of a detached task, error paths included",
        ..ANY
    },
    Pattern {
        level: Level::Object,
        applies: |kind, wait| {
            let place = team(wait).map(|team| team.kind);
            kind == NoWaker && matches!(place, Some(TeamWaitKind::Ordered | TeamWaitKind::Doacross))
        },
        help: "every iteration that another waits for must run, and must reach its `ordered` \
               source",
        ..ANY
    },
    Pattern {
        applies: |kind, wait| kind == WaitCycle && team(wait).is_some(),
        help: "do not hold a lock or a critical section across a barrier, a taskwait or the end of \
               a region that others need it to reach; see that no branch skips its release",
        ..ANY
    },
    Pattern {
        level: Level::Runtime,
        applies: |kind, _| matches!(kind, Stalled | EndlessPoll),
        call: Some(|frame| is(frame, &["GOMP_taskyield", "__kmpc_omp_taskyield"])),
        help: "taskyield need not run any other task, so a task must not poll for another's \
               result: order them with `depend` or `taskwait`",
        ..ANY
    },
    Pattern {
        level: Level::Runtime,
        applies: |kind, wait| {
            matches!(kind, Stalled | NoWaker) && wait.library() == Some(Library::Openmp)
        },
        call: Some(in_other_openmp),
        help: "run it again under `onward run`, on Onward's OpenMP runtime: this one does not \
               record who holds a lock or who is missing at a barrier; if the program is in a \
               container, run Onward inside it",
        ..ANY
    },
];

/// Whether the frame is in an OpenMP runtime that is not Onward's.
fn in_other_openmp(frame: &Frame) -> bool {
    let module = frame.module_name().unwrap_or_default();
    table::role(module) == Role::Openmp && !module.contains("onward")
}
