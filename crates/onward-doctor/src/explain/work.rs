//! Words for pools, futures and event loops.

use super::doubts;
use super::roles::clause;
use crate::analysis::Actor;
use crate::snapshot::{Casualty, Fate, Loss, Worker};

/// How many of those who are gone are named.
const MOST_NAMED: usize = 2;

pub(super) fn starved(waiters: &Actor, workers: usize) -> String {
    let pool = match workers {
        1 => "the only worker of its pool, which is itself".into(),
        _ => format!("all {workers} workers of its pool, and they all wait like that"),
    };
    format!("{} for a job that is queued behind {pool}", clause(waiters))
}

pub(super) fn blocks_own_loop(waiter: &Actor) -> String {
    clause(waiter) + " for work that needs the event loop, which it is blocking itself"
}

/// `casualties` are those of the waiters' process.
pub(super) fn lost(waiters: &Actor, loss: Option<&Loss>, casualties: &[Casualty]) -> String {
    let cause = match loss {
        Some(Loss::HelperEnded { name }) => {
            format!("the pool's own thread `{name}` has died, so no result can arrive")
        }
        Some(Loss::Terminated) => "the pool has been terminated".into(),
        Some(Loss::WorkerReplaced) => {
            "a worker process has died and been replaced, so its job was lost".into()
        }
        None if casualties.is_empty() => {
            "every worker that could have the job is idle, so it or its result was lost".into()
        }
        None => gone(casualties),
    };
    format!("{}, but {cause}", clause(waiters))
}

pub(super) fn never_marked_done(waiters: &Actor, items: u64, casualties: &[Casualty]) -> String {
    let items = match items {
        1 => "1 item was".into(),
        _ => format!("{items} items were"),
    };
    let gone = (!casualties.is_empty()).then(|| format!(", and {}", gone(casualties)));
    format!(
        "{}, but {items} taken and never marked done{}",
        clause(waiters),
        gone.unwrap_or_default()
    )
}

/// How the first few of `casualties` ended.
pub(super) fn gone(casualties: &[Casualty]) -> String {
    let mut clauses = Vec::from_iter(casualties.iter().take(MOST_NAMED).map(casualty));
    let more = casualties.len().saturating_sub(MOST_NAMED);
    clauses.extend(
        (more > 0).then(|| format!("{more} more {} gone", if more == 1 { "is" } else { "are" })),
    );
    clauses.join(" and ")
}

pub(super) fn casualty(
    Casualty {
        worker, name, fate, ..
    }: &Casualty,
) -> String {
    let who = match worker {
        Worker::Thread => format!("thread `{name}`"),
        Worker::Process => format!("process `{name}`"),
        Worker::Task => format!("task `{name}`"),
        Worker::Job => "an executor's job".into(),
    };
    match fate {
        Fate::Exited { status } => format!("{who} has died with status {status}"),
        Fate::Killed { signal } => format!("{who} was killed by {}", doubts::signal(*signal)),
        Fate::Raised { exception } => format!("{who} has died of {exception}"),
        Fate::Ended => format!("{who} has ended"),
    }
}
