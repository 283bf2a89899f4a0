//! Forking and joining a region, and as much of a team as the other protocols need.

#[path = "../../src/team/fork_join.rs"]
pub mod fork_join;
#[path = "../../src/team/relay.rs"]
mod relay;

use self::fork_join::{Epoch, ForkJoin, Job};
use self::relay::Relay;
use crate::link::Link;
use crate::loops::slots::{Chain, CurrentSlot};
use crate::sync::arrivals::{self, Tree};
use crate::sync::platform::AtomicU32;
use crate::sync::signal::Signal;
use crate::tasks::Task;
use crate::{Plain, model, sleep_until};

pub mod topic {
    pub const REGION: u8 = 1;
    pub const JOIN: u8 = 2;
    pub const TASK_DONE: u8 = 4;
    pub const TASK_READY: u8 = 8;
    pub const BARRIER: u8 = 16;
}

#[derive(Default)]
pub struct Team {
    pub size: u32,
    pub signal: Signal,
    pub slots: Chain,
}

// SAFETY: loom runs one thread at a time, and checks the accesses that matter.
unsafe impl Send for Team {}
// SAFETY: as above.
unsafe impl Sync for Team {}

impl Team {
    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn is_orphaned(&self) -> bool {
        false
    }

    pub fn note_used_slots(&self) {}

    pub fn enqueue(&self, _: Link<Task>, _: Option<&Member>) {
        unreachable!("the models' successors are waiting threads");
    }
}

#[derive(Default)]
pub struct Member {
    pub current_slot: CurrentSlot,
}

pub struct Thread(Link<Team>, Member);

impl Thread {
    pub fn new(team: &Team) -> Self {
        // SAFETY: a model's team outlives its threads.
        Self(unsafe { Link::new(team) }, Member::default())
    }

    pub fn team(&self) -> &Team {
        &self.0
    }

    pub fn member(&self) -> &Member {
        &self.1
    }
}

struct Regions {
    fork_join: ForkJoin,
    join: Tree,
    signal: Signal,
    /// The leader and the worker write it in turn.
    data: Plain,
}

// SAFETY: the model writes no job.
unsafe impl Sync for Regions {}

#[test]
fn a_region_sees_what_came_before_it_and_shows_what_it_did() {
    let regions = || Regions {
        fork_join: ForkJoin::default(),
        join: Tree::new(2),
        signal: Signal::default(),
        data: Plain::default(),
    };
    model(2, 3, regions, |team, index| {
        let Regions {
            fork_join,
            signal,
            data,
            ..
        } = team;
        let mut last = fork_join.epoch();
        for region in 0..2 {
            if index == 0 {
                assert_eq!(data.0.replace(2 * region + 1), 2 * region);
                // SAFETY: this is the leader, and the worker has arrived.
                last = unsafe { fork_join.fork(last, None, 2, false) };
                signal.notify(topic::REGION);
                sleep_until(signal, topic::JOIN, || {
                    arrivals::is_open(&fork_join.arrivals, 1)
                });
            } else {
                // The first region may have begun before the worker did.
                let has_forked =
                    || fork_join.epoch().size() == 2 && (region == 0 || fork_join.epoch() != last);
                sleep_until(signal, topic::REGION, has_forked);
                last = fork_join.epoch();
                assert_eq!(data.0.replace(2 * region + 2), 2 * region + 1);
                assert!(team.join.arrive(&fork_join.arrivals, 1, 0, 1));
                signal.notify_after_rmw(topic::JOIN);
            }
        }
    });
}

/// A leader, a worker with a relay, and a worker that listens to that.
#[derive(Default)]
struct Relayed {
    fork_join: ForkJoin,
    relay: Relay,
    barrier: AtomicU32,
    signal: Signal,
    /// What the leader writes before the region, and before its barrier.
    data: [Plain; 2],
}

// SAFETY: a job is written once to each line, before the epoch that loom checks.
unsafe impl Sync for Relayed {}

impl Relayed {
    const SIZE: u32 = 3;

    /// As it is at the end of a region that had a barrier. The next has yet to start.
    fn new() -> Self {
        let team = Self::default();
        // SAFETY: no thread has started.
        unsafe {
            let first = team
                .fork_join
                .fork(Epoch::BEFORE_FIRST, None, Self::SIZE, false);
            team.relay.pass_on_region(first, &job(1));
        }
        team.relay.pass_on_barrier(arrivals::increment(Self::SIZE));
        team
    }
}

fn job(code: usize) -> Job {
    Job {
        run: |_, _| {},
        code,
        words: [0; 4],
        count: 0,
    }
}

/// The listener may hear of the region from the leader, and then find the last one's barrier still
/// in the relay.
#[test]
fn a_relay_passes_on_what_came_before_its_news_and_no_old_news() {
    model(3, 2, Relayed::new, |team, num| {
        let (goal, line) = (arrivals::increment(Relayed::SIZE), ForkJoin::default());
        // SAFETY: the line is this thread's own. It only serves to name the two regions.
        let [last, next] = unsafe {
            let last = line.fork(Epoch::BEFORE_FIRST, None, Relayed::SIZE, false);
            [last, line.fork(last, None, Relayed::SIZE, false)]
        };
        if num == 0 {
            team.data[0].0.set(7);
            // SAFETY: this is the leader, and the last region has ended.
            unsafe {
                team.fork_join
                    .fork(last, Some(&job(2)), Relayed::SIZE, false)
            };
            team.signal.notify(topic::REGION);
            team.data[1].0.set(7);
            arrivals::open(&team.barrier, Relayed::SIZE);
            return team.signal.notify_after_rmw(topic::BARRIER);
        }
        let listens = num == 2;
        let relayed = team.relay.region_after(last, num).filter(|_| listens);
        let (epoch, line) = relayed.unwrap_or_else(|| {
            sleep_until(&team.signal, topic::REGION, || {
                team.fork_join.epoch() != last
            });
            (team.fork_join.epoch(), &team.fork_join)
        });
        // SAFETY: this is a member of the region.
        let job = unsafe { line.job() };
        assert!(epoch == next && job.code == 2 && team.data[0].0.get() == 7);
        if !listens {
            // SAFETY: this worker owns the relay, and is entering the region.
            unsafe { team.relay.pass_on_region(epoch, &job) };
        }
        if !(listens && team.relay.has_opened(epoch, goal)) {
            sleep_until(&team.signal, topic::BARRIER, || {
                arrivals::is_open(&team.barrier, goal)
            });
        }
        assert_eq!(team.data[1].0.get(), 7);
        if !listens {
            team.relay.pass_on_barrier(goal);
        }
    });
}
