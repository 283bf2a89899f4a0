//! The outline of a diagnosis, which is all that the watcher needs to decide what to do.

use std::collections::{BTreeMap, HashSet};

use super::causes::{self, Cause};
use super::graph::{Graph, Id};
use super::ranks::{Patience, Progress, launchers, members, own_threads, spawners};
use super::survivors::nothing_can_run;
use crate::snapshot::{Activity, Holder, LockKind, Process, Snapshot, Thread, Tid, Wait};

/// How far up the process tree a worker's master is sought. A service has a level or two of
/// workers, and in a damaged snapshot the parents may form a cycle.
const MOST_MASTERS: usize = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct Outline {
    /// The root cause first. The waits of a service that is idle until `SIGTERM` are left out.
    pub causes: Vec<CauseOutline>,
    /// As [`nothing_can_run`] says.
    pub nothing_can_run: bool,
    /// One of the job's own threads computes or moves data.
    pub works: bool,
    /// The threads that have stayed in one wait.
    pub waiters: HashSet<Tid>,
}

/// A cause, and the threads that make its case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CauseOutline {
    pub proved: bool,
    pub threads: Vec<Tid>,
    pub holds: Holds,
}

/// How much of the job a cause holds up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Holds {
    /// Only threads that the command does not wait for.
    Part,
    /// The command's initial thread.
    Command,
    /// A rank, without which the others cannot finish.
    Rank,
}

pub(crate) fn outline(snapshot: &Snapshot) -> Outline {
    let graph = Graph::new(snapshot, &[]);
    let outline_of = |cause: Cause| CauseOutline {
        proved: cause.proved,
        threads: Vec::from_iter(cause.culprits.iter().map(|&id| graph.threads[id].1.tid)),
        holds: match graph.threads[cause.culprits[0]].0.communicates {
            true => Holds::Rank,
            false if cause.holds_command(&graph) => Holds::Command,
            false => Holds::Part,
        },
    };
    let found = causes::find(&graph).into_iter();
    let mut causes = found
        .filter(|cause| !is_idle(&graph, cause))
        .map(outline_of)
        .collect();
    merge_rank_calls(&mut causes, &graph);
    let works = |thread: &Thread| {
        !thread.service
            && matches!(
                thread.activity,
                Activity::Running | Activity::Uninterruptible
            )
    };
    let waiters = (0..graph.threads.len()).filter(|&id| graph.wait(id).is_some());
    Outline {
        causes,
        waiters: waiters.map(|id| graph.threads[id].1.tid).collect(),
        nothing_can_run: nothing_can_run(&graph),
        works: snapshot
            .threads()
            .any(|(process, thread)| process.gpu_works || works(thread)),
    }
}

/// Whether the cause is only a service that waits to be shut down: no wait in it has an owner, and
/// a process in it catches `SIGTERM`, or has that done by the parent whose worker it is. A loop that
/// keeps testing a flag may be waiting for any handler of the program's own.
fn is_idle(graph: &Graph, cause: &Cause) -> bool {
    let has_no_owner = |&id: &Id| match graph.wait(id) {
        Some(Wait::Event { .. } | Wait::Child { .. }) => true,
        Some(Wait::Loop(found)) => found.polls() || found.is_bare(),
        Some(Wait::Io(wait)) => !wait.writing && !wait.is_standard && !wait.is_closed(),
        Some(Wait::Lock(lock)) => lock.holder == Holder::Unknown && lock.kind != LockKind::Script,
        _ => false,
    };
    let master = |worker: &&Process| {
        let parent = graph.process(worker.parent);
        parent.filter(|parent| parent.name == worker.name && parent.pid != worker.pid)
    };
    let awaits_shutdown = |&id: &Id| {
        let mut family =
            std::iter::successors(Some(graph.threads[id].0), master).take(MOST_MASTERS);
        let (process, thread) = graph.threads[id];
        let has_own_handler = graph.handlers(process).has_own(process);
        thread.repeats && has_own_handler
            || family.any(|process| graph.handlers(process).catch(libc::SIGTERM))
    };
    !cause.proved
        && cause.culprits.iter().all(has_no_owner)
        && cause.culprits.iter().any(awaits_shutdown)
}

/// Makes the watcher's outline agree with the merged diagnosis: the calls of a job's ranks are one
/// cause, and none at all while a rank has a fault of its own, or it or a spawned one makes progress.
fn merge_rank_calls(causes: &mut Vec<CauseOutline>, graph: &Graph) {
    let mut jobs = BTreeMap::<u32, Vec<Vec<&Process>>>::new();
    let members = members(graph.snapshot);
    let launchers = launchers(graph.snapshot, &members);
    for (rank, processes) in members {
        jobs.entry(rank.job).or_default().push(processes);
    }
    let processes = graph.snapshot.processes.iter();
    let alone = processes.filter(|process| process.communicates_alone && process.rank.is_none());
    let jobs_of_one = Vec::from_iter(alone.map(|process| vec![vec![process]]));
    for ranks in jobs.values() {
        let threads = || ranks.iter().flat_map(|processes| own_threads(processes));
        let calling = threads().filter(|thread| thread.waits_for_ranks() && thread.still);
        let callers: Vec<Tid> = calling.map(|thread| thread.tid).collect();
        let involves = |cause: &CauseOutline, tids: &HashSet<Tid>| {
            cause.threads.iter().any(|tid| tids.contains(tid))
        };
        let waiting = callers.iter().copied().collect();
        causes.retain(|cause| cause.proved || !involves(cause, &waiting));
        let everyone = threads().map(|thread| thread.tid).collect();
        let explained = causes.iter().any(|cause| involves(cause, &everyone));
        let progresses = |processes: &Vec<_>| {
            Patience::Full.counts_as_progress(Progress::of(graph, processes), false)
        };
        let own_spawners = spawners(graph, ranks);
        let is_related = |job: &&Vec<_>| {
            std::ptr::eq(*job, ranks) || !spawners(graph, job).is_disjoint(&own_spawners)
        };
        let mut related = jobs
            .values()
            .chain(&jobs_of_one)
            .filter(is_related)
            .flatten();
        if !callers.is_empty() && !explained && !related.any(progresses) {
            causes.push(CauseOutline {
                proved: false,
                threads: callers,
                holds: Holds::Rank,
            });
        }
    }
    let is_launchers = |tid: &Tid| {
        graph
            .id(*tid)
            .is_some_and(|id| launchers.contains(&graph.threads[id].0.pid))
    };
    let is_echo = |cause: &CauseOutline| !cause.proved && cause.threads.iter().all(is_launchers);
    if !causes.iter().all(is_echo) {
        causes.retain(|cause| !is_echo(cause));
    }
}
