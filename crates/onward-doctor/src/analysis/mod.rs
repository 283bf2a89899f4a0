//! From a snapshot to a diagnosis, as a pure function. `docs/doctor.md` gives the rules of proof.

mod calls;
mod causes;
mod doubt;
mod findings;
mod gpu;
mod graph;
mod groups;
mod ranks;
mod roles;
mod summary;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use causes::Cause;
use graph::{Graph, Id, Outlook};
pub(crate) use ranks::name as name_ranks;
pub use ranks::{Merger, first_rank};

use crate::diagnosis::{Diagnosis, Edge, Kind, Verdict};
use crate::snapshot::{Activity, Occasion, Snapshot, Thread, Tid, Wait};

/// Says whether the job is stuck, and why.
pub fn diagnose(snapshot: &Snapshot) -> Diagnosis {
    if first_rank(snapshot).is_none() {
        return diagnose_alone(snapshot);
    }
    let mut merger = Merger::default();
    merger.add(snapshot);
    merger.finish()
}

/// The same, without regard to what ranks do for each other.
fn diagnose_alone(snapshot: &Snapshot) -> Diagnosis {
    let graph = Graph::new(snapshot);
    let mut causes = causes::find(&graph);
    let mut verdict = match causes.first() {
        Some(cause) if cause.proved => Verdict::Hung,
        Some(_) => Verdict::Suspected,
        None => Verdict::Running,
    };
    if causes.is_empty()
        && snapshot.occasion == Occasion::Timeout
        && let Some(stall) = stall(&graph)
    {
        let may_wake = |it: &Thread| matches!(it.activity, Activity::Sleeping | Activity::Unknown);
        if (snapshot.threads()).all(|(_, thread)| thread.service || !may_wake(thread)) {
            verdict = Verdict::Suspected;
        }
        causes.push(stall);
    }
    let is_shown = |&id: &Id| !gpu::is_drivers(graph.threads[id].1);
    let everyone: Vec<Id> = (0..graph.threads.len()).filter(is_shown).collect();
    let sets = groups::identical(&graph, &everyone);
    let mut diagnosis = Diagnosis {
        verdict,
        findings: findings::of(&graph, &causes),
        command_stuck: command_is_stuck(&graph),
        groups: sets
            .iter()
            .map(|ids| groups::group(&graph, ids, groups::in_job(&graph, ids)))
            .collect(),
        edges: edges(&graph, &sets),
        notes: snapshot.notes.clone(),
        sources: snapshot.sources.clone(),
        ..Diagnosis::default()
    };
    gpu::extend(&mut diagnosis, snapshot);
    diagnosis
}

/// The outline of a diagnosis, which is all that the watcher needs to decide what to do.
#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// The root cause first.
    pub causes: Vec<Sighting>,
    pub command_stuck: bool,
}

/// A cause, and the threads that make its case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sighting {
    pub proved: bool,
    pub threads: Vec<Tid>,
}

pub(crate) fn outline(snapshot: &Snapshot) -> Outline {
    let graph = Graph::new(snapshot);
    let sighting = |cause: Cause| Sighting {
        proved: cause.proved,
        threads: cause
            .culprits
            .iter()
            .map(|&id| graph.threads[id].1.tid)
            .collect(),
    };
    let mut causes = causes::find(&graph).into_iter().map(sighting).collect();
    ranks::adjust(&mut causes, snapshot);
    Outline {
        causes,
        command_stuck: command_is_stuck(&graph),
    }
}

/// Where a job stands whose time ran out while none of it computed.
fn stall(graph: &Graph) -> Option<Cause> {
    let thread = |id: Id| graph.threads[id].1;
    let mut ids: Vec<Id> = (0..graph.threads.len())
        .filter(|&id| !thread(id).service && thread(id).activity != Activity::Unknown)
        .collect();
    let computes = |thread: &Thread| {
        thread.activity == Activity::Running || thread.wait().is_some() && !thread.still
    };
    if ids.iter().any(|&id| computes(thread(id))) {
        return None;
    }
    ids.sort_by_key(|&id| (!thread(id).has_users_line(), graph.wait(id).is_none()));
    let (victims, culprits): (Vec<Id>, Vec<Id>) =
        ids.into_iter().partition(|&id| match graph.wait(id) {
            Some(Wait::Team(team)) => team.kind.is_past_the_end(),
            wait => matches!(wait, Some(Wait::Join { .. } | Wait::Child { .. })),
        });
    (!culprits.is_empty()).then_some(Cause {
        kind: Kind::Stalled,
        proved: false,
        culprits,
        victims,
    })
}

/// Whether the job can be ended on the strength of a proof.
///
/// A wait for a process or on a descriptor also ends when somebody is killed or interrupted. So a
/// command that is stuck through such a wait is spared while anyone could do that, as the watchdog
/// thread of a test runner or a test's own alarm would.
fn command_is_stuck(graph: &Graph) -> bool {
    let root = graph.snapshot.root;
    let initial: Vec<Id> = match graph.id(root) {
        Some(id) => vec![id],
        // After `pthread_exit` in `main`, the process lasts as long as any of its threads.
        None => (0..graph.threads.len())
            .filter(|&id| graph.threads[id].0.pid == root)
            .collect(),
    };
    if initial.is_empty()
        || initial
            .iter()
            .any(|&id| graph.nodes[id].outlook != Outlook::Stuck)
    {
        return false;
    }
    let mut awaited = graph.reach(&initial);
    awaited.retain(|&id| graph.is_thread(id));
    let process = |id: Id| graph.threads[id].0;
    let on_process = |id| {
        matches!(
            graph.wait(id),
            Some(Wait::Child { .. } | Wait::Pipe { .. } | Wait::FileLock { .. })
        )
    };
    let can_be_broken = awaited
        .iter()
        .any(|&id| on_process(id) || process(id).pid != root);
    let could_signal = |id| process(id).can_signal && graph.nodes[id].outlook == Outlook::Alive;
    // Every shell can set an alarm, so one that merely waits for other processes does not count.
    let could_expire =
        |&id: &Id| process(id).pid != root && process(id).can_alarm && !on_process(id);
    let watchdog = (0..graph.threads.len()).any(could_signal) || awaited.iter().any(could_expire);
    !(can_be_broken && watchdog)
}

/// The waits between `sets` of threads. A thread that is in none has no edge.
fn edges(graph: &Graph, sets: &[Vec<Id>]) -> Vec<Edge> {
    let mut set_of = vec![None; graph.threads.len()];
    for (index, ids) in sets.iter().enumerate() {
        ids.iter().for_each(|&id| set_of[id] = Some(index));
    }
    let mut edges = BTreeSet::new();
    for (from, ids) in sets.iter().enumerate() {
        let targets: BTreeSet<&Id> = ids.iter().flat_map(|&id| &graph.nodes[id].named).collect();
        for &target in targets {
            if graph.is_thread(target) {
                edges.extend(set_of[target].map(|to| Edge { from, to }));
            } else {
                let members = (graph.nodes[target].named.iter()).filter_map(|&id| set_of[id]);
                edges.extend(members.filter(|&to| to != from).map(|to| Edge { from, to }));
            }
        }
    }
    edges.into_iter().collect()
}
