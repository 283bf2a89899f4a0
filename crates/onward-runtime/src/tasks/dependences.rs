//! Finding a new task's predecessors among its siblings. Only the parent's thread does this.

use std::sync::Arc;
use std::time::Duration;

use onward_waits::Kind;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::graph::{Exclusion, Node};
use super::{Flags, Scope, Task};
use crate::Thread;
use crate::link::Link;
use crate::sync::platform::{Reason, now};
use crate::team::topic;
use crate::tool::{Data, Endpoint, Event, State, TaskStatus};

/// How many incomplete children a producer may have for each thread before it is throttled. This
/// bounds how far ahead the team can look for ready tasks, at about 0.6 KB a task.
const WINDOW_PER_THREAD: u64 = 512;

/// How often a producer compares its children with the window, since that reads a contended line.
const SPAWNS_PER_CHECK: u32 = 64;

/// How long a throttled producer waits with no child completing before it doubles its window. Its
/// children may be waiting for something that it has yet to do.
const LONGEST_STALL: Duration = Duration::from_millis(100);

/// The smallest table or set that is worth sweeping of complete tasks.
const FEWEST_TO_SWEEP: usize = 64;

/// How a task uses the storage that it names, numbered as tools know it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(i32)]
pub enum Access {
    /// `in`.
    In = 1,
    /// `out`.
    Out = 2,
    /// `inout`.
    InOut = 3,
    /// `mutexinoutset`.
    MutexSet = 4,
    /// `inoutset`.
    Set = 7,
    /// `omp_all_memory`.
    AllMemory = 34,
}

/// One item of a `depend` clause.
#[derive(Clone, Copy, Debug)]
pub struct Dependence {
    /// The storage.
    pub address: usize,
    /// How the task uses it.
    pub access: Access,
}

type Nodes = SmallVec<[Arc<Node>; 1]>;

/// The latest tasks with a dependence on one address.
struct Entry {
    access: Access,
    /// The latest run of tasks with that access, which need not wait for one another.
    latest: Nodes,
    /// The predecessors of any further task that joins that run.
    before: Nodes,
    exclusion: Option<Arc<Exclusion>>,
}

impl Entry {
    fn is_joined_by(&self, access: Access) -> bool {
        access == self.access && matches!(access, Access::In | Access::Set | Access::MutexSet)
    }

    fn add(&mut self, node: &Arc<Node>, access: Access) {
        if !self.is_joined_by(access) {
            self.access = access;
            std::mem::swap(&mut self.before, &mut self.latest);
            self.latest.clear();
            if !self.is_joined_by(access) {
                self.before.clear();
            }
            self.exclusion = (access == Access::MutexSet).then(Arc::default);
        } else if self.latest.len() >= FEWEST_TO_SWEEP
            && self.latest.len() == self.latest.capacity()
        {
            self.latest.retain(|node| !node.is_complete());
            self.latest.reserve(self.latest.len());
        }
        self.latest.push(Arc::clone(node));
    }
}

/// The dependences of a task's children, by address.
#[derive(Default)]
pub(super) struct Table {
    entries: FxHashMap<usize, Entry>,
    /// The latest child that named all of memory.
    all_memory: Option<Arc<Node>>,
    /// How many entries the last sweep left.
    swept_to: usize,
    spawns: u32,
    window_doublings: u32,
}

impl Table {
    /// Calls `found` with each predecessor of a task that has `dependence`. A task that is not
    /// `recorded` in the table cannot take the lock of a `mutexinoutset` set, and so waits for the
    /// whole set.
    fn predecessors(
        &self,
        Dependence { address, access }: Dependence,
        recorded: bool,
        mut found: impl FnMut(&Node),
    ) {
        let nodes = match self.entries.get(&address) {
            _ if access == Access::AllMemory => {
                self.entries
                    .values()
                    .flat_map(|entry| &entry.latest)
                    .for_each(|node| found(node));
                self.all_memory.as_slice()
            }
            Some(entry)
                if entry.is_joined_by(access) && (recorded || access != Access::MutexSet) =>
            {
                &entry.before
            }
            Some(entry) => &entry.latest,
            None => self.all_memory.as_slice(),
        };
        nodes.iter().for_each(|node| found(node));
    }

    /// Makes `node` the latest to have `dependence`, and returns the exclusion that it must take.
    fn record(
        &mut self,
        node: &Arc<Node>,
        Dependence { address, access }: Dependence,
    ) -> Option<Arc<Exclusion>> {
        if access == Access::AllMemory {
            self.entries.clear();
            self.all_memory = Some(Arc::clone(node));
            return None;
        }
        let entry = self.entries.entry(address).or_insert_with(|| Entry {
            access: Access::Out,
            latest: self.all_memory.iter().cloned().collect(),
            before: Nodes::new(),
            exclusion: None,
        });
        entry.add(node, access);
        entry.exclusion.clone()
    }

    /// Forgets addresses whose tasks are all complete, whenever the table has doubled.
    fn sweep(&mut self) {
        if self.entries.len() >= FEWEST_TO_SWEEP.max(2 * self.swept_to) {
            self.entries
                .retain(|_, entry| entry.latest.iter().any(|node| !node.is_complete()));
            self.swept_to = self.entries.len();
        }
    }
}

impl Thread {
    /// Waits for the children that a task with `dependences` would wait for.
    pub fn await_dependences(&self, dependences: &[Dependence]) {
        let (_inside, data) = (self.inside(), Data::default());
        self.emit(|| Event::DependenceWait {
            data: &data,
            endpoint: Endpoint::Begin,
        });
        self.emit(|| Event::Dependences {
            task: &data,
            list: dependences,
        });
        self.await_predecessors(dependences, &data);
        self.emit(|| Event::DependenceWait {
            data: &data,
            endpoint: Endpoint::End,
        });
    }

    fn await_predecessors(&self, dependences: &[Dependence], data: &Data) {
        let parent = self.task();
        let Some(table) = parent.table.take().filter(|_| !self.team().is_orphaned()) else {
            return;
        };
        let node = Node::new(None);
        node.tool_data.0.set(data.0.get());
        dependences.iter().for_each(|&dependence| {
            table.predecessors(dependence, false, |earlier| self.link(earlier, &node))
        });
        parent.table.set(Some(table));
        if !node.unblock() {
            let _waiting = self.enter_state(State::WaitTaskwait, 0);
            let detail = [dependences[0].address as u64, 0];
            self.wait_in_team(
                topic::TASK_DONE,
                self.scope_or(Scope::Children(parent)),
                Kind::Dependence,
                detail,
                || node.is_unblocked(),
            );
        }
    }

    fn link(&self, earlier: &Node, later: &Node) {
        if earlier.precede(later) {
            self.emit(|| Event::DependenceEdge {
                from: &earlier.tool_data,
                to: &later.tool_data,
            });
        }
    }

    #[inline(never)]
    pub(super) fn spawn_dependent(&self, task: Link<Task>, dependences: &[Dependence]) {
        self.emit(|| Event::Dependences {
            task: &task.view.data,
            list: dependences,
        });
        let undeferred = task.flags().has(Flags::UNDEFERRED);
        if undeferred {
            self.await_predecessors(dependences, &task.view.data);
            // Only a task that can outlast this call has to be known to its later siblings.
            if !task.flags().has(Flags::DETACHED) {
                return self.run(task, TaskStatus::Switch);
            }
        }
        self.member().slab.prefetch_next(&task);
        let parent = self.task();
        let mut table = parent.table.take().unwrap_or_default();
        let node = Node::new(Some(task));
        node.tool_data.0.set(task.view.data.0.get());
        let mut exclusions = Vec::new();
        for &dependence in dependences {
            table.predecessors(dependence, true, |earlier| self.link(earlier, &node));
            exclusions.extend(table.record(&node, dependence));
        }
        if !exclusions.is_empty() {
            exclusions.sort_by_key(Arc::as_ptr);
            exclusions.dedup_by_key(|exclusion| Arc::as_ptr(exclusion));
            drop(node.exclusions.try_set(Box::new(exclusions)));
        }
        table.spawns = table.spawns.wrapping_add(1);
        // SAFETY: the table holds the node too, and is not swept before the link's last use.
        let link = unsafe { Link::new(&*node) };
        task.node.set(Some(node));
        let ready = link.unblock() && link.claim_exclusions(0);
        let due = table.spawns.is_multiple_of(SPAWNS_PER_CHECK);
        if due {
            table.sweep();
        }
        parent.table.set(Some(table));
        if ready {
            self.launch(task);
        }
        if due && !self.holds_a_lock() {
            self.throttle();
        }
    }

    /// Runs children, or waits for others to, if there are too many. This keeps memory bounded
    /// however far the producer could outrun them.
    fn throttle(&self) {
        let parent = self.task();
        let Some(mut table) = parent.table.take() else {
            return;
        };
        let window = (WINDOW_PER_THREAD * u64::from(self.team_size())) << table.window_doublings;
        if parent.incomplete_children() > window {
            let caught_up = || parent.incomplete_children() <= window / 2;
            let mut progress = (u64::MAX, Duration::ZERO);
            self.wait_helping(
                topic::TASK_DONE,
                Scope::Descendants(parent),
                self.team_size(),
                caught_up,
                || {
                    if parent.incomplete_children() != progress.0 {
                        progress = (parent.incomplete_children(), now() + LONGEST_STALL);
                    }
                    progress.1.checked_sub(now()).map(Reason::AtMost)
                },
            );
            table.window_doublings += u32::from(!caught_up());
        }
        parent.table.set(Some(table));
    }
}
