//! The one sentence that names a cause.

use super::causes::Cause;
use super::graph::{Graph, Id};
use super::groups::{self, Naming};
use super::roles::role;
use crate::diagnosis::Kind;
use crate::snapshot::{Holder, Library, Lock, LockKind, Wait};

/// A longer cycle does not read as one sentence.
const LONGEST_SPELT_CYCLE: usize = 4;

/// The sentence, and how it names threads. If they are several of one process, it names that once.
pub(super) fn summary(graph: &Graph, cause: &Cause) -> (String, Naming) {
    let process = graph.threads[cause.culprits[0]].0;
    let together = cause
        .culprits
        .iter()
        .all(|&id| graph.threads[id].0.pid == process.pid);
    let has_company = graph.snapshot.processes.len() > 1 || process.rank.is_some();
    if together && cause.culprits.len() > 1 && has_company {
        let sentence = sentence(graph, cause, groups::in_process);
        (
            format!("in {}, {sentence}", groups::process_name(process)),
            groups::in_process,
        )
    } else {
        (sentence(graph, cause, groups::in_job), groups::in_job)
    }
}

fn sentence(graph: &Graph, cause: &Cause, who: Naming) -> String {
    let sets = groups::by_role(graph, &cause.culprits);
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
            LockKind::Once | LockKind::StaticGuard | LockKind::Queue => {
                format!("{first}, which it is running itself")
            }
            LockKind::Critical => format!("{first}, which it is already inside"),
            _ => format!("{first}, which it already holds"),
        },
        (Kind::SelfDeadlock, _) => format!("{first}, which it holds through another descriptor"),
        (Kind::WaitCycle, _) => cycle(graph, &cause.culprits, who),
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
            let is_past = |&id: &Id| match graph.wait(id) {
                Some(Wait::Team(team)) => team.kind.is_past_the_end(),
                _ => false,
            };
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
            format!("{first}, and no thread is left to fulfil the event of a detached task")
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

fn cycle(graph: &Graph, ring: &[Id], who: Naming) -> String {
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
                    kind: LockKind::Once | LockKind::StaticGuard | LockKind::Queue,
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
