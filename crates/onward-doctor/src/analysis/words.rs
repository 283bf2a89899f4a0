//! Says who threads are, what they do, and what a cause is.

use std::collections::HashMap;

use super::causes::Cause;
use super::graph::{Graph, Id};
use crate::diagnosis::{Group, Kind, ThreadId};
use crate::snapshot::{
    Activity, EventKind, Frame, Holder, Library, Lock, LockKind, LoopExit, Object, TeamWait,
    TeamWaitKind, Wait,
};

/// A longer cycle does not read as one sentence.
const LONGEST_SPELT_CYCLE: usize = 4;

/// Sorts threads into sets that do the same thing with the same stack, keeping their order.
pub(super) fn identical(graph: &Graph, ids: &[Id]) -> Vec<Vec<Id>> {
    sort_by_place(graph, ids, |stack| stack.iter().collect())
}

/// The same, by the user's code alone. What lies outside an OpenMP construct is left out too, as only
/// thread 0 has it.
pub(super) fn alike(graph: &Graph, ids: &[Id]) -> Vec<Vec<Id>> {
    sort_by_place(graph, ids, |stack| {
        let construct = stack
            .split_inclusive(|frame| frame.user && frame.outlined)
            .next();
        construct
            .into_iter()
            .flatten()
            .filter(|frame| frame.user)
            .collect()
    })
}

fn sort_by_place(graph: &Graph, ids: &[Id], place: fn(&[Frame]) -> Vec<&Frame>) -> Vec<Vec<Id>> {
    let mut sets: Vec<Vec<Id>> = Vec::new();
    let mut index = HashMap::new();
    for &id in ids {
        let (process, thread) = graph.threads[id];
        let frames = place(&thread.stack).into_iter();
        let place: Vec<_> = frames
            .map(|frame| (&frame.module, frame.offset, &frame.file, frame.line))
            .collect();
        let at = *index
            .entry((process.pid, role(graph, &[id]), place))
            .or_insert_with(|| {
                sets.push(Vec::new());
                sets.len() - 1
            });
        sets[at].push(id);
    }
    sets
}

/// Describes threads that are [`alike`].
pub(super) fn group(graph: &Graph, ids: &[Id]) -> Group {
    let first = graph.threads[ids[0]].1;
    let member = |&id: &Id| ThreadId {
        pid: graph.threads[id].0.pid,
        tid: graph.threads[id].1.tid,
    };
    Group {
        who: who(graph, ids),
        role: role(graph, ids),
        members: ids.iter().map(member).collect(),
        wait: first.wait().cloned(),
        stack: first.stack.clone(),
    }
}

/// Names threads of one process. They are numbered from the oldest.
fn who(graph: &Graph, ids: &[Id]) -> String {
    let (process, thread) = graph.threads[ids[0]];
    let oldest = graph.id(process.threads[0].tid).unwrap_or(0);
    let mut numbers: Vec<usize> = ids.iter().map(|id| id.saturating_sub(oldest)).collect();
    numbers.sort_unstable();
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let runs = runs.collect::<Vec<_>>().join(",");
    let threads = match ids {
        [_] if thread.name != process.name => format!("thread {runs} ({})", thread.name),
        [_] => format!("thread {runs}"),
        _ => format!("threads {runs}"),
    };
    let whole = format!("process {} ({})", process.pid, process.name);
    match (graph.snapshot.processes.len(), process.threads.len()) {
        (1, _) => threads,
        (_, 1) => whole,
        _ => format!("{threads} of {whole}"),
    }
}

/// What the first of `ids` does, with the verb in the number of them all.
fn role(graph: &Graph, ids: &[Id]) -> String {
    let (s, is) = if ids.len() == 1 {
        ("s", "is")
    } else {
        ("", "are")
    };
    match &graph.threads[ids[0]].1.activity {
        Activity::Running => format!("{is} running"),
        Activity::Sleeping => format!("sleep{s} to a deadline"),
        Activity::Idle { on } => format!("wait{s} for {on}"),
        Activity::Uninterruptible => format!("{is} in a system call that cannot be interrupted"),
        Activity::Stopped => format!("{is} stopped"),
        Activity::Unknown => "cannot be read".into(),
        Activity::Waiting(Wait::Loop(found)) => match &found.exit {
            LoopExit::Nothing | LoopExit::Write { computes: true, .. } => {
                format!("{is} in a loop that cannot end")
            }
            LoopExit::NoExit => format!("{is} in a loop that has no exit"),
            LoopExit::Write { polled, .. } => {
                let names: Vec<_> = polled.iter().map(|object| name(object, "memory")).collect();
                format!("poll{s} {}", names.join(" and "))
            }
        },
        Activity::Waiting(wait) => format!("wait{s} {}", awaited(graph, wait)),
    }
}

/// What follows "waits".
fn awaited(graph: &Graph, wait: &Wait) -> String {
    match wait {
        Wait::Lock(lock) => format!("for {}", lock_name(lock)),
        Wait::Event { kind, object } => match kind {
            EventKind::Condition => format!("on {}", titled(object, "the condition variable")),
            EventKind::Semaphore => format!("on {}", titled(object, "the semaphore")),
            EventKind::Barrier => format!("at {}", titled(object, "the barrier")),
            EventKind::Atomic => format!("on {}", titled(object, "the atomic")),
            EventKind::Futex => format!("on {}", titled(object, "the futex")),
            EventKind::Future => "for a future's value".into(),
            EventKind::Park => "to be unparked".into(),
            EventKind::PythonLock => "on a Python lock, event or queue".into(),
        },
        Wait::Join { thread } => match graph.id(*thread) {
            Some(id) => format!("for {} to end", who(graph, &[id])),
            None => "for a thread to end".into(),
        },
        Wait::Child { children } => match children[..] {
            [only] => format!("for process {only} to exit"),
            _ => "for a child process to exit".into(),
        },
        Wait::Pipe { writing: true, .. } => "to write to a full pipe".into(),
        Wait::Pipe { .. } => "to read from an empty pipe".into(),
        Wait::FileLock { path, .. } => format!("for a lock on {path}"),
        Wait::Team(team) => team_place(team),
        Wait::Call {
            library: Library::Openmp,
            function,
            ..
        } => openmp_place(function),
        Wait::Call { function, .. } => format!("in {function}"),
        Wait::Loop(_) | Wait::Unknown => "for something that this release does not know".into(),
    }
}

/// The construct for which a compiler calls an OpenMP runtime's `function`, or else the function.
fn openmp_place(function: &str) -> String {
    const PLACES: [(&str, &str); 8] = [
        ("critical", "at a critical section"),
        ("barrier", "at a barrier"),
        ("loop_end", "at the end of a loop"),
        ("taskwait", "at a taskwait"),
        ("taskgroup", "at the end of a taskgroup"),
        ("ordered", "at an ordered block"),
        ("GOMP_parallel", "at a parallel region"),
        ("fork_call", "at a parallel region"),
    ];
    let place = PLACES.iter().find(|(part, _)| function.contains(part));
    place.map_or_else(|| format!("in {function}"), |(_, place)| (*place).into())
}

fn team_place(team: &TeamWait) -> String {
    let place = match team.kind {
        TeamWaitKind::Barrier | TeamWaitKind::CancellableBarrier => "at a barrier",
        TeamWaitKind::RegionEnd | TeamWaitKind::Idle => "at the end of the parallel region",
        TeamWaitKind::Taskwait => "at a taskwait",
        TeamWaitKind::Taskgroup => "at the end of a taskgroup",
        TeamWaitKind::Dependence => "on a task dependence",
        TeamWaitKind::TasksAtBarrier => "on unfinished tasks before a barrier",
        TeamWaitKind::Ordered => {
            return format!("to run the ordered block of iteration {}", team.detail);
        }
        TeamWaitKind::Doacross => {
            return format!("on iteration {} of a doacross loop", team.detail);
        }
        TeamWaitKind::Other => "in the OpenMP runtime",
    };
    match &team.label {
        Some(label) => format!("{place} (`{label}`)"),
        None => place.into(),
    }
}

/// "`name`", or "the `sort` at 0x…".
fn name(object: &Object, sort: &str) -> String {
    match &object.name {
        Some(name) => format!("`{name}`"),
        None => format!("the {sort} at {:#x}", object.address),
    }
}

/// The title, then "`name`" or "at 0x…".
fn titled(object: &Object, title: &str) -> String {
    match &object.name {
        Some(name) => format!("{title} `{name}`"),
        None => format!("{title} at {:#x}", object.address),
    }
}

fn lock_name(lock: &Lock) -> String {
    let object = &lock.object;
    match lock.kind {
        LockKind::Mutex => name(object, "mutex"),
        LockKind::ReadLock => format!("read access to {}", name(object, "rwlock")),
        LockKind::WriteLock => format!("write access to {}", name(object, "rwlock")),
        LockKind::Once => titled(object, "the one-time initialisation"),
        LockKind::StaticGuard => format!(
            "the initialisation of {}",
            titled(object, "the static variable")
        ),
        LockKind::Loader => "the dynamic loader's lock".into(),
        LockKind::Stream => "the lock of a stdio stream".into(),
        LockKind::Libc => "a lock inside the C library".into(),
        LockKind::Gil => "Python's GIL".into(),
        LockKind::Omp => name(object, "OpenMP lock"),
        LockKind::Critical if object.name.is_none() => "the critical section".into(),
        LockKind::Critical => titled(object, "the critical section"),
        LockKind::Runtime => "a lock inside the OpenMP runtime".into(),
        LockKind::Other => name(object, "lock"),
    }
}

/// The one sentence that names a cause.
pub(super) fn summary(graph: &Graph, cause: &Cause) -> String {
    let sets = alike(graph, &cause.culprits);
    let clause = |ids: &[Id]| format!("{} {}", who(graph, ids), role(graph, ids));
    let first = clause(&sets[0]);
    let wait = graph.threads[cause.culprits[0]].1.wait();
    let and_others = || match &sets[1..] {
        [] => first.clone(),
        [second] => format!("{first} and {}", clause(second)),
        [second, third] => format!("{first}, {} and {}", clause(second), clause(third)),
        [second, rest @ ..] => {
            format!(
                "{first}, {} and {} more threads wait",
                clause(second),
                rest.concat().len()
            )
        }
    };
    match (cause.kind, wait) {
        (Kind::SelfDeadlock, Some(Wait::Lock(lock))) => match lock.kind {
            LockKind::Once | LockKind::StaticGuard => {
                format!("{first}, which it is running itself")
            }
            LockKind::Critical => format!("{first}, which it is already inside"),
            _ => format!("{first}, which it already holds"),
        },
        (Kind::SelfDeadlock, _) => format!("{first}, which it holds through another descriptor"),
        (Kind::WaitCycle, _) => cycle(graph, &cause.culprits),
        (Kind::OwnerGone, _) => format!("{first}, whose holder has exited without releasing it"),
        (Kind::LostInFork, Some(Wait::Lock(lock))) => match lock.holder {
            Holder::LeftInParent { .. } => {
                format!("{first}, which fork() copied while a thread of the parent held it")
            }
            _ => {
                format!("{first}, and fork() left every thread that could release it in the parent")
            }
        },
        (
            Kind::LostInFork,
            Some(
                Wait::Call {
                    library: Library::Openmp,
                    ..
                }
                | Wait::Team(_),
            ),
        ) => {
            format!("{first} for OpenMP threads that fork() left in the parent")
        }
        (Kind::LostInFork, _) => {
            format!("{first}, and fork() left every other thread in the parent")
        }
        (Kind::BarrierMismatch, _) => {
            let is_past = |&id: &Id| matches!(graph.wait(id), Some(Wait::Team(team)) if matches!(team.kind, TeamWaitKind::RegionEnd | TeamWaitKind::Idle));
            let (past, waiting): (Vec<Id>, Vec<Id>) =
                cause.culprits.iter().copied().partition(is_past);
            let verb = if past.len() == 1 { "has" } else { "have" };
            format!(
                "{}, but {} {verb} reached the end of the parallel region without it",
                clause(&waiting),
                who(graph, &past)
            )
        }
        (Kind::EndlessLoop, Some(Wait::Loop(found))) if !found.reason.is_empty() => {
            format!("{first}: {}", found.reason)
        }
        (Kind::EndlessLoop, _) => first,
        (Kind::EndlessPoll, Some(Wait::Loop(found))) if !found.reason.is_empty() => {
            format!(
                "{first}, which no thread is going to write: {}",
                found.reason
            )
        }
        (Kind::EndlessPoll, _) => format!("{first}, which no thread is going to write"),
        (Kind::NoWaker, Some(Wait::Pipe { .. })) => {
            format!("{first}, whose other end its own process holds open")
        }
        (Kind::NoWaker, Some(Wait::Team(team))) if team.open_events => {
            format!("{first} for a detached task, and no thread is left to fulfil its event")
        }
        (Kind::NoWaker, Some(Wait::Lock(_))) => {
            format!("{}, and no thread is left to release it", and_others())
        }
        (Kind::NoWaker, _) if cause.culprits.len() == 1 => {
            format!("{first}, and no thread is left to wake it")
        }
        (Kind::NoWaker, _) => format!("{}, and no thread is left to wake them", and_others()),
        _ => format!("no progress is seen: {}", and_others()),
    }
}

fn cycle(graph: &Graph, ring: &[Id]) -> String {
    if ring.len() > LONGEST_SPELT_CYCLE {
        return format!("{} threads wait for each other in a ring", ring.len());
    }
    let steps = ring
        .iter()
        .zip(ring.iter().cycle().skip(1))
        .map(|(&id, &next)| {
            let (role, next) = (role(graph, &[id]), who(graph, &[next]));
            match graph.wait(id) {
                Some(Wait::Lock(Lock {
                    kind: LockKind::Once | LockKind::StaticGuard,
                    ..
                })) => format!("{role}, begun by {next}"),
                Some(Wait::Lock(_) | Wait::FileLock { .. }) => format!("{role}, held by {next}"),
                Some(Wait::Join { .. }) => format!("waits for the end of {next}"),
                Some(Wait::Child { .. }) => format!("waits for the exit of {next}"),
                Some(Wait::Pipe { writing: true, .. }) => format!("{role}, read by {next}"),
                Some(Wait::Pipe { .. }) => format!("{role}, held open by {next}"),
                _ => format!("{role} for {next}"),
            }
        });
    format!(
        "{} {}",
        who(graph, &ring[..1]),
        steps.collect::<Vec<_>>().join(", which ")
    )
}
