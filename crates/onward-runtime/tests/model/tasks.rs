//! The counts of a task's children, the queue, and the edges between dependent tasks.

#[path = "../../src/tasks/counts.rs"]
mod counts;
#[path = "../../src/tasks/graph.rs"]
mod graph;
#[path = "../../src/tasks/queue.rs"]
mod queue;

use std::cell::Cell;
use std::sync::Arc;

use self::counts::Counts;
use self::graph::Node;
use self::queue::Queue;
use crate::link::Link;
use crate::sync::signal::Signal;
use crate::team::{Team, topic};
use crate::wait::Search;
use crate::{Plain, model, sleep_until};

#[derive(Default)]
pub struct Task {
    node: Cell<Option<Arc<Node>>>,
    counts: Counts,
    priority: Cell<u16>,
    /// What its body writes.
    result: Plain,
    /// Stands for its memory, which is read while it is in use and written when it is freed.
    frees: Plain,
}

// SAFETY: one thread takes the node, and loom checks the rest.
unsafe impl Sync for Task {}

impl Task {
    fn prefetch(_: *mut Self) {}

    fn free(&self) {
        assert_eq!(self.frees.0.replace(1), 0);
    }
}

/// An implicit task, its child, and that one's child. Each runs on a thread of its own.
#[derive(Default)]
struct Family {
    tasks: [Task; 3],
    signal: Signal,
}

impl Family {
    /// What `Team::complete` does.
    fn complete(&self, mut depth: usize) {
        let children = u64::from(depth < 2);
        self.tasks[depth].result.0.set(7);
        assert_eq!(
            self.tasks[depth - 1].frees.0.get() + self.tasks[depth].frees.0.get(),
            0
        );
        self.tasks[depth - 1].counts.complete_child();
        let mut is_released = self.tasks[depth].counts.retire(children);
        while is_released {
            self.tasks[depth].free();
            depth -= 1;
            is_released = self.tasks[depth].counts.release_child();
        }
        self.signal.notify_after_rmw(topic::TASK_DONE);
    }
}

#[test]
fn taskwait_sees_the_child_and_a_barrier_all_descendants_which_are_freed_once() {
    model(3, 2, Family::default, |family, depth| {
        if depth > 0 {
            return family.complete(depth as usize);
        }
        let [implicit, child, grandchild] = &family.tasks;
        sleep_until(&family.signal, topic::TASK_DONE, || {
            implicit.counts.incomplete(1) == 0
        });
        assert_eq!(child.result.0.get(), 7);
        sleep_until(&family.signal, topic::TASK_DONE, || {
            !implicit.counts.has_descendants(1)
        });
        assert_eq!(grandchild.result.0.get(), 7);
        assert_eq!([child.frees.0.get(), grandchild.frees.0.get()], [1, 1]);
    });
}

/// A member's queue, and two tasks for it.
#[derive(Default)]
struct Ready {
    queue: Queue,
    tasks: [Task; 2],
    signal: Signal,
}

// SAFETY: the tasks outlive the threads, and loom checks the rest.
unsafe impl Send for Ready {}
// SAFETY: as above.
unsafe impl Sync for Ready {}

/// One thief may run only the second task, and so can fall asleep at a queue that is not empty.
/// Another may empty it in between.
#[test]
fn a_sleeper_hears_of_a_task_whether_or_not_the_queue_was_empty() {
    model(3, 2, Ready::default, |ready, index| {
        let steal = |search, wanted: &Task| {
            let allowed = |task: &Task| std::ptr::eq(task, wanted);
            let task = ready.queue.take_oldest(search, || true, allowed, None);
            task.inspect(|task| assert_eq!(task.result.0.get(), 7))
        };
        match index {
            0 => ready.tasks.iter().for_each(|task| {
                task.result.0.set(7);
                // What `Team::enqueue` does.
                // SAFETY: the tasks outlive the threads.
                match ready.queue.push(unsafe { Link::new(task) }) {
                    true => ready.signal.notify(topic::TASK_READY),
                    false => ready.signal.notify_after_lock(topic::TASK_READY),
                }
            }),
            1 => sleep_until(&ready.signal, topic::TASK_READY, || {
                steal(Search::Exhaustive, &ready.tasks[1]).is_some()
            }),
            _ => _ = steal(Search::Quick, &ready.tasks[0]),
        }
    });
}

/// Two tasks that run while their parent's thread makes a node that depends on both.
struct Dependent {
    team: Team,
    tasks: [Task; 2],
    nodes: [Arc<Node>; 2],
    successor: Arc<Node>,
}

impl Dependent {
    fn new() -> Self {
        let (tasks, nodes) = (<[Task; 2]>::default(), [Node::new(None), Node::new(None)]);
        (tasks.iter().zip(&nodes)).for_each(|(task, node)| task.node.set(Some(node.clone())));
        Self {
            team: Team::default(),
            tasks,
            nodes,
            successor: Node::new(None),
        }
    }
}

#[test]
fn a_successor_sees_what_its_predecessors_wrote_whenever_they_end() {
    model(3, 2, Dependent::new, |graph, index| {
        let Dependent {
            team,
            tasks,
            successor,
            ..
        } = graph;
        if let Some(task) = tasks.get(index as usize) {
            task.result.0.set(7);
            return team.resolve_dependences(task, None);
        }
        graph
            .nodes
            .iter()
            .for_each(|node| _ = node.precede(successor));
        if !successor.unblock() {
            sleep_until(&team.signal, topic::TASK_DONE, || successor.is_unblocked());
        }
        assert!(tasks.iter().all(|task| task.result.0.get() == 7));
    });
}
