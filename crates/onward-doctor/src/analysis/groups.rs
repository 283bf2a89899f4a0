//! Sorts threads into groups, and names them.

use std::collections::HashMap;

use super::graph::{Graph, Id};
use super::roles::role;
use crate::diagnosis::{Group, ThreadId};
use crate::snapshot::{Frame, Process, Wait};

/// Sorts threads into sets that do the same thing with the same stack, keeping their order.
pub(super) fn identical(graph: &Graph, ids: &[Id]) -> Vec<Vec<Id>> {
    sort_by_place(graph, ids, |stack| stack.iter().collect())
}

/// The same, by the user's code alone. What lies outside an OpenMP construct is left out too, as
/// only thread 0 has it.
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

/// The same, wherever they do it.
pub(super) fn by_role(graph: &Graph, ids: &[Id]) -> Vec<Vec<Id>> {
    sort_by_place(graph, ids, |_| Vec::new())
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

/// Describes threads that do the same thing, and calls them `who`.
pub(super) fn group(graph: &Graph, ids: &[Id], who: String) -> Group {
    let (process, first) = graph.threads[ids[0]];
    let member = |&id: &Id| ThreadId {
        pid: graph.threads[id].0.pid,
        tid: graph.threads[id].1.tid,
    };
    Group {
        who,
        role: role(graph, ids),
        members: ids.iter().map(member).collect(),
        ranks: Vec::from_iter(process.rank.map(|rank| rank.number)),
        service: first.service,
        wait: first.wait().cloned(),
        stack: first.stack.clone(),
    }
}

/// A way to name threads of one process.
pub(super) type Naming = fn(&Graph, &[Id]) -> String;

/// Names threads so that they can be told from all others of the job.
pub(super) fn in_job(graph: &Graph, ids: &[Id]) -> String {
    let process = graph.threads[ids[0]].0;
    match (graph.snapshot.processes.len(), process.threads.len()) {
        (1, _) if process.rank.is_none() => in_process(graph, ids),
        (_, 1) => process_name(process),
        _ => format!("{} of {}", in_process(graph, ids), process_name(process)),
    }
}

/// Names threads where it is clear which process is meant.
pub(super) fn in_process(graph: &Graph, ids: &[Id]) -> String {
    let (process, thread) = graph.threads[ids[0]];
    let mut numbers: Vec<u32> = ids.iter().map(|&id| graph.numbers[id] as u32).collect();
    numbers.sort_unstable();
    let runs = super::ranks::ranges(&numbers).join(",");
    match ids {
        [_] if !process.name.starts_with(&thread.name) => {
            format!("thread {runs} ({})", thread.name)
        }
        [_] => format!("thread {runs}"),
        _ => format!("threads {runs}"),
    }
}

pub(super) fn process_name(process: &Process) -> String {
    let Process { pid, name, .. } = process;
    match process.rank.map(|rank| rank.number) {
        Some(rank) if process.communicates => format!("rank {rank}"),
        Some(rank) => format!("process {pid} ({name}) of rank {rank}"),
        None => format!("process {pid} ({name})"),
    }
}

/// The number of each of the process's threads. The initial thread is 0, the members of its OpenMP
/// team keep their numbers there, and the others follow from the oldest.
pub(super) fn numbers(process: &Process) -> Vec<usize> {
    let initial = [Some(process.pid)];
    let team = process
        .threads
        .iter()
        .find_map(|thread| match thread.wait() {
            Some(Wait::Team(team)) if team.members.starts_with(&initial) => Some(&team.members[..]),
            _ => None,
        });
    let team = team.unwrap_or(&initial);
    let in_team: HashMap<_, _> = team.iter().zip(0..).collect();
    let mut others = team.len()..;
    let number = |tid| in_team.get(&Some(tid)).copied().or_else(|| others.next());
    process
        .threads
        .iter()
        .map(|thread| thread.tid)
        .filter_map(number)
        .collect()
}
