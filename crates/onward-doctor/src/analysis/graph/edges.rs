//! Who can end each kind of wait: the edges that leave a thread's node.

use std::slice;

use super::{Graph, Id, Junction, Node};
use crate::analysis::doubt::Doubt;
use crate::analysis::{daemons, io};
use crate::snapshot::{
    Activity, Holder, IoWait, Lock, LoopExit, Object, Occasion, OutsideWriter, Pid, Process,
    TeamWait, TeamWaitKind, Thread, Tid, Wait, Work, WorkKind,
};

impl<'a> Graph<'a> {
    pub(super) fn node_of(&mut self, id: Id) -> Node {
        let (process, thread) = self.threads[id];
        let mut node = Node::default();
        let Some(wait) = self.wait(id) else {
            node.moves = true;
            return node;
        };
        node.doubt = Doubt::of_any_wait(process, self.handlers(process));
        node.add_doubt(thread.repeats.then_some(Doubt::Retries));
        if process.outside_writer == Some(OutsideWriter::Process) {
            self.address_space_sharers(&mut node, process);
        }
        match wait {
            _ if daemons::awaited(self.snapshot, process, wait).is_some() => {
                node.add_doubt(Some(Doubt::Daemon))
            }
            Wait::Lock(lock) => {
                self.lock(&mut node, process, lock);
                if lock.anyone_may_release && !self.in_lock_cycle[id] {
                    self.allow_foreign_unlock(&mut node, process, lock);
                }
            }
            Wait::Event { object, .. } => {
                self.ownerless(&mut node, process, slice::from_ref(object))
            }
            Wait::Join { thread } => self.name_thread(&mut node, *thread),
            Wait::Child { children } => self.children(&mut node, children),
            Wait::Io(wait) if wait.is_closed() => self.closed(&mut node, id, wait),
            Wait::Io(wait) => self.descriptors(&mut node, process, wait),
            Wait::FileLock { peers, .. } => {
                node.add_doubt((!peers.complete).then_some(Doubt::HiddenPeer));
                let holders = self.any_thread_in(&peers.processes);
                (node.moves, node.named) = (holders.moves, holders.named);
            }
            Wait::Storage(_) => node.doubt = Some(Doubt::Unreadable),
            Wait::Work(work) => self.work(&mut node, work),
            Wait::Team(team) => self.team(&mut node, process, team),
            Wait::Call { .. } => {
                node.add_doubt(wait.is_opaque().then_some(Doubt::Unreadable));
                node.named = self.awaited_kernels(id);
                node.named.extend(self.awaited_host_functions(id));
                node.moves = process.gpu_works && self.threads[id].1.waits_for_gpu();
                if node.named.is_empty() {
                    self.ownerless(&mut node, process, &[]);
                }
                if process.communicates_alone && wait.is_for_ranks() {
                    self.other_jobs(&mut node, process);
                }
            }
            Wait::Loop(found) => self.endless(&mut node, process, &found.exit),
            Wait::Unknown => node.moves = true,
        }
        node
    }

    /// A job of one can only be waiting for another job, such as one that it has spawned.
    fn other_jobs(&mut self, node: &mut Node, process: &Process) {
        for other in &self.snapshot.processes {
            if other.pid != process.pid && (other.communicates || other.communicates_alone) {
                node.unnamed.push(self.any_thread_of(other.pid));
            }
        }
    }

    /// Adds the processes that may share `process`'s address space: its parent and its children.
    fn address_space_sharers(&mut self, node: &mut Node, process: &Process) {
        for other in &self.snapshot.processes {
            if other.pid == process.parent || other.parent == process.pid {
                node.unnamed.push(self.any_thread_of(other.pid));
            }
        }
    }

    /// A child ends when its initial thread does, unless any of its threads could end it, which a
    /// core file does not rule out.
    fn children(&mut self, node: &mut Node, children: &[Pid]) {
        node.moves = children.is_empty();
        for &pid in children {
            let cannot_exit = self.process(pid).is_some_and(|child| !child.can_exit);
            let needs_initial = cannot_exit && !self.is_from_core();
            let initial = self.id(pid).filter(|_| needs_initial);
            (node.named).push(initial.unwrap_or_else(|| self.any_thread_of(pid)));
        }
    }

    /// A node that waits for any thread of these processes.
    fn any_thread_in(&mut self, processes: &[Pid]) -> Node {
        Node {
            moves: processes.is_empty(),
            named: Vec::from_iter(processes.iter().map(|&pid| self.any_thread_of(pid))),
            ..Node::default()
        }
    }

    /// The children of the process may have the other end, or be about to connect.
    fn closed(&mut self, node: &mut Node, id: Id, wait: &IoWait) {
        let (process, thread) = self.threads[id];
        node.moves = !io::is_awaited(process, thread);
        node.doubt = io::doubt(wait);
        for child in (self.snapshot.processes.iter()).filter(|other| other.parent == process.pid) {
            node.unnamed.push(self.any_thread_of(child.pid));
        }
    }

    fn descriptors(&mut self, node: &mut Node, process: &Process, wait: &'a IoWait) {
        node.add_doubt(io::doubt(wait));
        if wait.wakes_itself(process.pid) {
            node.add_doubt(self.handlers(process).doubt());
        }
        if wait.has_wake_up {
            self.ownerless(node, process, &[]);
        }
        if wait.is_revocable {
            (node.rescuers).push((self.any_thread_of(process.pid), Doubt::Revoke));
        }
        let peers = &wait.peers;
        let other_end = self.junction(Junction::PipeEnd(&peers.processes), |graph| {
            let mut holders = peers.processes.iter().filter_map(|&pid| graph.process(pid));
            Node {
                doubt: holders.find_map(|peer| Doubt::of_pipe(peer, graph.handlers(peer))),
                ..graph.any_thread_in(&peers.processes)
            }
        });
        node.named.push(other_end);
    }

    fn endless(&mut self, node: &mut Node, process: &Process, exit: &LoopExit) {
        node.add_doubt(process.has_cpu_limit.then_some(Doubt::CpuLimit));
        match exit {
            // A handler may jump out of it, and Go's scheduler takes the thread away in one.
            LoopExit::Nothing => {
                node.add_doubt(self.handlers(process).doubt());
                if process.can_signal {
                    (node.rescuers).push((self.any_thread_of(process.pid), Doubt::Cancel));
                }
            }
            // When time is up, such a loop is worth naming even while other threads get on.
            LoopExit::Write { computes: true, .. }
                if self.snapshot.occasion == Occasion::Timeout
                    && process.threads.iter().any(|other| other.wait().is_none()) =>
            {
                node.add_doubt(Some(Doubt::OtherThread))
            }
            LoopExit::NoExit => self.ownerless(node, process, &[]),
            LoopExit::Write { polled, calls, .. } => {
                node.add_doubt(calls.then_some(Doubt::Sleeps));
                self.ownerless(node, process, polled);
            }
            LoopExit::Unknown => node.moves = true,
        }
    }

    /// A pool's idle members would do new work, but nothing for what it has been given already.
    fn work(&self, node: &mut Node, work: &Work) {
        if work.is_hopeless() {
            return;
        }
        let at_work = |process: &'a Process| {
            let is_at_work = |thread: &&Thread| {
                thread.tid == process.pid || thread.activity == Activity::Running
            };
            process
                .threads
                .iter()
                .filter(is_at_work)
                .map(|thread| thread.tid)
        };
        let workers = work.processes.iter().filter_map(|&pid| self.process(pid));
        let doers = work
            .threads
            .iter()
            .copied()
            .chain(workers.flat_map(at_work));
        doers.for_each(|tid| self.name_thread(node, tid));
        node.moves |= self.is_from_core()
            && work
                .processes
                .iter()
                .any(|&pid| self.process(pid).is_none());
        node.needs_all = work.kind == WorkKind::Tasks && !node.moves;
        if work.kind == WorkKind::Pool {
            let is_idle = |id: Id| self.threads[id].1.service && self.threads[id].1.still;
            node.named.retain(|&id| !is_idle(id));
            node.add_doubt(node.named.is_empty().then_some(Doubt::IdlePool));
        }
    }

    fn name_thread(&self, node: &mut Node, tid: Tid) {
        match self.id(tid) {
            Some(id) => node.named.push(id),
            None => node.moves = true,
        }
    }

    fn ownerless(&mut self, node: &mut Node, process: &Process, objects: &[Object]) {
        node.moves |= process.gpu_works;
        let handlers = self.handlers(process);
        node.add_doubt(Doubt::of_ownerless_wait(process, handlers, objects));
        let sharers = objects
            .iter()
            .flat_map(|object| object.shared_with.iter().flatten());
        for &pid in sharers.chain([&process.pid]) {
            node.unnamed.push(self.any_thread_of(pid));
        }
    }

    fn lock(&mut self, node: &mut Node, process: &Process, lock: &Lock) {
        node.unnamed
            .extend(lock.heir.and_then(|heir| self.id(heir)));
        let object = slice::from_ref(&lock.object);
        match lock.holder {
            Holder::Thread { tid } => self.name_thread(node, tid),
            // The holder of a shared lock may be a process whose core file was not given.
            Holder::Exited { .. } if self.is_from_core() && lock.object.shared_with.is_some() => {
                node.moves = true
            }
            Holder::Exited { certain: true, .. } | Holder::LeftInParent { .. } => {}
            Holder::Likely { tid } => {
                self.name_thread(node, tid);
                self.ownerless(node, process, object);
            }
            Holder::Exited { .. } => node.add_doubt(Some(Doubt::HiddenPeer)),
            Holder::Garbled | Holder::Unknown => self.ownerless(node, process, object),
        }
    }

    fn allow_foreign_unlock(&mut self, node: &mut Node, process: &Process, lock: &Lock) {
        for &pid in (lock.object.shared_with.iter().flatten()).chain([&process.pid]) {
            node.add_doubt(
                self.handlers
                    .get(&pid)
                    .and_then(|handlers| handlers.doubt()),
            );
            node.rescuers.push((self.any_thread_of(pid), Doubt::Unlock));
        }
    }

    fn team(&mut self, node: &mut Node, process: &Process, team: &TeamWait) {
        use TeamWaitKind::*;
        let members: Vec<Id> = (team.members.iter().flatten())
            .filter_map(|&tid| self.id(tid))
            .collect();
        if team.kind == Idle {
            // Nobody but a new thread can take over the pool of a thread 0 that has exited.
            match team.members.first().copied().flatten() {
                Some(primary) => self.name_thread(node, primary),
                None => self.ownerless(node, process, &[]),
            }
            return;
        }
        if members.len() < team.members.len() || members.is_empty() || team.kind == Other {
            node.add_doubt(Some(Doubt::Unreadable));
        }
        if team.open_events || node.doubt == Some(Doubt::Unreadable) {
            self.ownerless(node, process, &[]);
        }
        let junction = match team.kind {
            Barrier | CancellableBarrier | RegionEnd => self.junction(
                Junction::Absent(process.pid, team.team, team.kind),
                |graph| graph.absent_members(team, members),
            ),
            _ => self.junction(Junction::Team(process.pid, team.team), |_| Node {
                named: members,
                ..Node::default()
            }),
        };
        node.named.push(junction);
    }

    fn absent_members(&self, team: &TeamWait, mut members: Vec<Id>) -> Node {
        use TeamWaitKind::*;
        let team_size = members.len();
        members.retain(|&member| match self.wait_in_team(member, team) {
            Some(RegionEnd | Idle) => team.kind != RegionEnd,
            Some(Barrier | CancellableBarrier) => team.kind == RegionEnd,
            _ => true,
        });
        Node {
            // With everyone present the barrier is about to open.
            moves: members.is_empty() && team_size == team.members.len(),
            needs_all: team.kind != CancellableBarrier,
            named: members,
            ..Node::default()
        }
    }

    fn any_thread_of(&mut self, pid: Pid) -> Id {
        self.junction(Junction::Process(pid), |graph| {
            let threads = graph
                .process(pid)
                .into_iter()
                .flat_map(Process::threads_and_tasks);
            let named: Vec<Id> = threads.filter_map(|thread| graph.id(thread.tid)).collect();
            Node {
                moves: named.is_empty(),
                named,
                ..Node::default()
            }
        })
    }

    fn junction(&mut self, key: Junction<'a>, make: impl FnOnce(&mut Self) -> Node) -> Id {
        if !self.junctions.contains_key(&key) {
            let node = make(self);
            self.junctions.insert(key, self.nodes.len());
            self.nodes.push(node);
        }
        self.junctions[&key]
    }
}
