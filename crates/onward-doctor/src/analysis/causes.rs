//! Tells the causes of a hang from their victims.
//!
//! Causes are sought in three rounds, each among the threads that no earlier cause explains:
//! faults that one thread, team or kernel shows by itself, cycles of named waits, and then sets of threads
//! that wait for nobody but each other.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::device::kind_of;
use super::graph::{Graph, Id, Node, Outlook};
use super::kind::Kind;
use super::order::repeats_last;
use super::{calls, daemons};
use crate::snapshot::{EventKind, Holder, Library, Object, Process, TeamWaitKind, Wait, WorkKind};

pub(super) struct Cause {
    pub kind: Kind,
    pub proved: bool,
    /// The threads that make the case, the most informative first, or else one kernel. A cycle is in
    /// its own order.
    pub culprits: Vec<Id>,
    pub victims: Vec<Id>,
}

impl Cause {
    /// Whether the command's initial thread is among its culprits or its victims.
    pub fn holds_command(&self, graph: &Graph) -> bool {
        let command = graph.id(graph.snapshot.root);
        let mut held = self.culprits.iter().chain(&self.victims);
        held.any(|&id| Some(id) == command)
    }
}

/// Every cause, the root first.
pub(super) fn find(graph: &Graph) -> Vec<Cause> {
    let mut search = Search {
        graph,
        causes: Vec::new(),
        blame: vec![None; graph.nodes.len()],
    };
    search.kernel_faults();
    search.lone_faults();
    search.cycles();
    search.closed_sets();
    let Search {
        mut causes, blame, ..
    } = search;
    let culprits: HashSet<Id> = causes
        .iter()
        .flat_map(|cause| cause.culprits.clone())
        .collect();
    for (id, blame) in blame.into_iter().enumerate().take(graph.threads.len()) {
        if let Some(index) = blame
            && !culprits.contains(&id)
            && !graph.threads[id].1.service
        {
            causes[index].victims.push(id);
        }
    }
    for cause in &mut causes {
        repeats_last(graph, &mut cause.victims);
        if cause.kind != Kind::WaitCycle {
            repeats_last(graph, &mut cause.culprits);
        }
    }
    causes.sort_by_cached_key(|cause| {
        // These may be no more than the effects of another cause.
        let is_vague = matches!(
            cause.kind,
            Kind::EndlessPoll | Kind::NoWaker | Kind::Stalled
        );
        (
            !cause.proved,
            is_vague,
            !cause.holds_command(graph),
            cause.kind,
        )
    });
    causes
}

struct Search<'a> {
    graph: &'a Graph<'a>,
    causes: Vec<Cause>,
    /// For each node, the index of the cause that explains it.
    blame: Vec<Option<usize>>,
}

impl Search<'_> {
    fn add(&mut self, kind: Kind, culprits: Vec<Id>) {
        let proved = culprits
            .iter()
            .all(|&id| self.graph.nodes[id].outlook == Outlook::Stuck);
        culprits
            .iter()
            .for_each(|&id| self.blame[id] = Some(self.causes.len()));
        self.causes.push(Cause {
            kind,
            proved,
            culprits,
            victims: Vec::new(),
        });
    }

    fn is_blocked(&self, id: Id) -> bool {
        self.graph.nodes[id].outlook != Outlook::Alive
    }

    fn kernel_faults(&mut self) {
        for (id, device, index) in self.graph.kernels() {
            if let Some(fault) = device.fault(index) {
                self.add(kind_of(fault), vec![id]);
            }
        }
    }

    fn lone_faults(&mut self) {
        let mut faults = BTreeMap::<_, Vec<Id>>::new();
        for id in (0..self.graph.threads.len()).filter(|&id| self.is_blocked(id)) {
            if let Some((kind, subject)) = self.lone_fault(id) {
                faults
                    .entry((kind, self.graph.threads[id].0.pid, subject))
                    .or_default()
                    .push(id);
            }
        }
        for ((kind, ..), mut culprits) in faults {
            if kind == Kind::BarrierMismatch {
                culprits.extend(self.past_the_barrier(culprits[0]));
            }
            self.add(kind, culprits);
        }
    }

    /// The fault that a thread shows, and a number that is equal for threads that share it.
    fn lone_fault(&self, id: Id) -> Option<(Kind, u64)> {
        let (process, thread) = self.graph.threads[id];
        let wait = self.graph.wait(id)?;
        if let Some(daemon) = daemons::awaited(self.graph.snapshot, process, wait) {
            return Some((Kind::OwnerGone, daemon.pid.into()));
        }
        match wait {
            Wait::Lock(lock) => match lock.holder {
                Holder::Exited { id, .. } => Some((Kind::OwnerGone, id.into())),
                Holder::LeftInParent { id } => Some((Kind::LostInFork, id.into())),
                _ => None,
            },
            Wait::Loop(found) if !found.polls() && !found.is_bare() => {
                let line = thread
                    .stack
                    .iter()
                    .find(|frame| frame.user)
                    .and_then(|frame| frame.line);
                Some((Kind::EndlessLoop, line.unwrap_or(0).into()))
            }
            Wait::Io(wait) if wait.is_closed() => Some((Kind::NoWaker, 0)),
            Wait::Storage(_) => Some((Kind::Stalled, 0)),
            Wait::Work(work)
                if work.kind == WorkKind::Pool && self.graph.nodes[id].named.is_empty() =>
            {
                Some((Kind::WorkerGone, 0))
            }
            Wait::Team(team) if team.kind == TeamWaitKind::Idle => None,
            Wait::Team(team) if process.forked && team.members.contains(&None) => {
                Some((Kind::LostInFork, team.team))
            }
            Wait::Team(team) if !self.past_the_barrier(id).is_empty() => {
                Some((Kind::BarrierMismatch, team.team))
            }
            _ => None,
        }
    }

    /// The members that have reached the end of the region in which `id` waits at a barrier.
    fn past_the_barrier(&self, id: Id) -> Vec<Id> {
        use TeamWaitKind::*;
        match self.graph.wait(id) {
            Some(Wait::Team(team)) if matches!(team.kind, Barrier | CancellableBarrier) => {
                let members = team
                    .members
                    .iter()
                    .flatten()
                    .filter_map(|&tid| self.graph.id(tid));
                members
                    .filter(|&member| self.is_blocked(member))
                    .filter(|&member| {
                        self.graph
                            .wait_in_team(member, team)
                            .is_some_and(TeamWaitKind::is_past_the_end)
                    })
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// Visits the strongly connected sets of blocked nodes, each after those that it waits for.
    /// `explain` is called for a set that leads to no known cause.
    fn visit(&mut self, targets: fn(&Node) -> Vec<Id>, explain: fn(&mut Self, &[Id])) {
        let nodes = &self.graph.nodes;
        let mut edges = DiGraph::<(), (), usize>::with_capacity(nodes.len(), nodes.len());
        nodes.iter().for_each(|_| _ = edges.add_node(()));
        for id in (0..nodes.len()).filter(|&id| self.is_blocked(id)) {
            edges.extend_with_edges(targets(&nodes[id]).into_iter().map(|target| (id, target)));
        }
        for set in kosaraju_scc(&edges) {
            let mut set: Vec<Id> = set.into_iter().map(NodeIndex::index).collect();
            if !self.is_blocked(set[0]) {
                continue;
            }
            set.sort_unstable();
            let known = |search: &Self| {
                let beyond = set.iter().flat_map(|&id| targets(&nodes[id]));
                set.iter()
                    .copied()
                    .chain(beyond)
                    .find_map(|id| search.blame[id])
            };
            if known(self).is_none() {
                explain(self, &set);
            }
            let cause = known(self);
            set.iter()
                .for_each(|&id| self.blame[id] = self.blame[id].or(cause));
        }
    }

    fn cycles(&mut self) {
        self.visit(|node| node.named.clone(), Self::explain_cycle);
    }

    fn explain_cycle(&mut self, set: &[Id]) {
        // Members of a team always wait for each other, so only these waits make a cycle a fault.
        let rank = |id| match self.graph.wait(id)? {
            Wait::Lock(_) => Some(0),
            Wait::FileLock { .. } => Some(1),
            Wait::Child { .. } => Some(2),
            Wait::Join { .. } | Wait::Work(_) => Some(3),
            Wait::Io(_) => Some(4),
            _ => None,
        };
        let ranked = |&id: &Id| Some(((rank(id)?, self.graph.threads[id].1.service), id));
        let start = set.iter().filter_map(ranked).min();
        let Some(mut cycle) = start.and_then(|(_, start)| self.shortest_cycle(start, set)) else {
            return;
        };
        if let Some(likelier) = self.through_likelier_reader(&cycle, set) {
            cycle = likelier;
        }
        // Libraries that listen to each other do so in a healthy job too.
        let listens = |&id: &Id| {
            let reads = matches!(self.graph.wait(id), Some(Wait::Io(wait)) if !wait.writing);
            reads && self.graph.threads[id].1.service
        };
        if cycle.iter().all(listens) {
            return;
        }
        let is_starved = |&id: &Id| matches!(self.graph.wait(id), Some(Wait::Work(work)) if work.kind == WorkKind::Queued);
        if set.iter().all(is_starved) {
            return self.add(Kind::SelfDeadlock, set.into());
        }
        let (process, _) = self.graph.threads[cycle[0]];
        let kind = match self.graph.wait(cycle[0]) {
            _ if cycle.len() > 1 => Kind::WaitCycle,
            // A pipe to oneself is how a thread or a handler wakes the loop, and so says little
            // about the cause if anybody else could end the wait.
            Some(Wait::Io(wait))
                if process.threads.len() > 1 || wait.peers.processes != [process.pid] =>
            {
                return;
            }
            Some(Wait::Io(_)) if self.has_lost_a_worker(cycle[0]) => Kind::WorkerGone,
            Some(Wait::Io(_)) => Kind::NoWaker,
            _ => Kind::SelfDeadlock,
        };
        // Start the cycle in the user's program, and not in a shell that it has run.
        let users = (cycle.iter()).position(|&id| self.graph.threads[id].1.has_users_line());
        cycle.rotate_left(users.unwrap_or(0));
        self.add(kind, cycle);
    }

    /// Children inherit both ends of a pipe, so the shortest cycle may take for its reader a thread
    /// that only waits for its turn to write. This finds one that starts at another reader, in the
    /// eldest process that has one.
    fn through_likelier_reader(&self, cycle: &[Id], set: &[Id]) -> Option<Vec<Id>> {
        let graph = self.graph;
        let waits_its_turn = |id: Id, writer: Id| {
            matches!(graph.wait(id), Some(Wait::Lock(_)))
                && calls::do_the_same(graph.threads[id].1, graph.threads[writer].1)
        };
        let mut steps = cycle.iter().zip(cycle.iter().cycle().skip(1));
        let (writer, peers) = steps.find_map(|(&writer, &reader)| match graph.wait(writer)? {
            Wait::Io(wait) if wait.writing && waits_its_turn(reader, writer) => {
                Some((writer, &wait.peers.processes))
            }
            _ => None,
        })?;
        let ancestors = |process| {
            let line = std::iter::successors(Some(process), |child: &&Process| {
                graph.process(child.parent)
            });
            // A damaged snapshot may make a process its own ancestor.
            line.take(graph.snapshot.processes.len()).count()
        };
        let may_read = |&id: &Id| {
            graph.is_thread(id)
                && id != writer
                && peers.contains(&graph.threads[id].0.pid)
                && !waits_its_turn(id, writer)
        };
        let reader = set.iter().copied().filter(may_read).min_by_key(|&id| {
            let (process, thread) = graph.threads[id];
            (ancestors(process), !thread.has_users_line())
        })?;
        (self.shortest_cycle(reader, set)).filter(|cycle| cycle.last() == Some(&writer))
    }

    /// The threads on the shortest way from `start` back to itself within the sorted `set`.
    fn shortest_cycle(&self, start: Id, set: &[Id]) -> Option<Vec<Id>> {
        let mut came_from = HashMap::new();
        let mut queue = VecDeque::from([start]);
        while !came_from.contains_key(&start) {
            let id = queue.pop_front()?;
            for &target in &self.graph.nodes[id].named {
                if set.binary_search(&target).is_ok() && !came_from.contains_key(&target) {
                    came_from.insert(target, id);
                    queue.push_back(target);
                }
            }
        }
        let back = |id: &Id| (*id != start).then(|| came_from[id]);
        let mut cycle: Vec<Id> = std::iter::successors(Some(came_from[&start]), back)
            .filter(|&id| self.graph.is_thread(id))
            .collect();
        cycle.reverse();
        Some(cycle)
    }

    fn closed_sets(&mut self) {
        self.visit(|node| node.targets().collect(), Self::explain_closed_set);
    }

    fn explain_closed_set(&mut self, set: &[Id]) {
        let mut ranked: Vec<_> = set
            .iter()
            .filter_map(|&id| Some((self.priority(id)?, id)))
            .collect();
        ranked.sort_unstable();
        let Some(&((in_library, _), first)) = ranked.first() else {
            return;
        };
        let kind = match self.graph.wait(first) {
            _ if self.lost_its_threads(first) => Kind::LostInFork,
            Some(Wait::Loop(found)) if !found.polls() => Kind::EndlessLoop,
            Some(Wait::Loop(_)) => Kind::EndlessPoll,
            Some(Wait::Call { .. }) if self.graph.nodes[first].outlook != Outlook::Stuck => {
                Kind::Stalled
            }
            _ if self.has_lost_a_worker(first) => Kind::WorkerGone,
            _ => Kind::NoWaker,
        };
        let informative = ranked
            .into_iter()
            .take_while(|((library, _), _)| *library == in_library);
        self.add(kind, informative.map(|(_, id)| id).collect());
    }

    /// A key that sorts the most informative thread of a closed set first; `None` for a mere victim.
    /// The flag says that none of the user's code is on its stack.
    fn priority(&self, id: Id) -> Option<(bool, u8)> {
        use TeamWaitKind::*;
        let (wait, (process, thread)) = (self.graph.wait(id)?, self.graph.threads[id]);
        // A heartbeat that watches for a flag to stop it says nothing, unless its end is awaited.
        // Where the initial thread only polls, though, the cause is more likely among the others.
        let is_polled = || {
            matches!(
                self.graph
                    .id(process.pid)
                    .and_then(|initial| self.graph.wait(initial)),
                Some(Wait::Loop(_))
            )
        };
        if thread.repeats
            && !self.graph.is_needed(id)
            && (matches!(wait, Wait::Loop(_)) || !is_polled())
        {
            return (!thread.service).then_some((true, u8::MAX));
        }
        let rank = match wait {
            Wait::Loop(_) | Wait::Storage(_) => 0,
            // The compiler writes the destructor of a static object, so it may have no user's
            // frame.
            Wait::Event {
                kind: EventKind::ConditionDestroy,
                ..
            } => return Some((false, 1)),
            Wait::Lock(lock) if matches!(lock.holder, Holder::Garbled | Holder::Unknown) => 1,
            Wait::Event { .. } if calls::joins_python_thread(thread) => 5,
            Wait::Event { .. } if calls::ends_rust_scope(thread) => return None,
            Wait::Team(team)
                if matches!(team.kind, Barrier | CancellableBarrier | RegionEnd | Idle) =>
            {
                return None;
            }
            Wait::Team(team) if team.kind == TasksAtBarrier => 3,
            Wait::Event { .. } | Wait::Team(_) | Wait::Call { .. } => 2,
            Wait::Lock(_) | Wait::Io(_) | Wait::FileLock { .. } => 4,
            Wait::Join { .. } | Wait::Child { .. } | Wait::Work(_) | Wait::Unknown => return None,
        };
        (!thread.service).then(|| (!thread.runs_users_code(), rank))
    }

    /// Whether the thread waits in a script, one of whose workers has failed.
    fn has_lost_a_worker(&self, id: Id) -> bool {
        let (process, thread) = self.graph.threads[id];
        thread.script.is_some() && process.casualties.iter().any(|gone| gone.fate.is_failure())
    }

    /// Whether the thread waits, in the child of a `fork`, for threads that only the parent has.
    fn lost_its_threads(&self, id: Id) -> bool {
        let process = self.graph.threads[id].0;
        let parent_has_threads = (self.graph.process(process.parent))
            .is_some_and(|parent| parent.threads.len() > 1 || parent.had_threads == Some(true));
        let private = |object: &Object| object.shared_with.is_none();
        process.forked
            && process.threads.len() == 1
            && match self.graph.wait(id) {
                Some(Wait::Call {
                    library: Library::Openmp,
                    function,
                    ..
                }) => parent_has_threads || function.contains("parallel"),
                Some(Wait::Lock(lock)) => parent_has_threads && private(&lock.object),
                Some(Wait::Event { object, .. }) => parent_has_threads && private(object),
                _ => false,
            }
    }
}
