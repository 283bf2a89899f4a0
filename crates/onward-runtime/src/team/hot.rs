//! Hot teams: those that a thread keeps, with their workers, for its next regions.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::worker::Worker;
use super::{Member, RegionConfig, Team, topic};
use crate::link::Link;
use crate::places::Placement;
use crate::settings::Settings;
use crate::{Thread, fork};

/// A stack, since regions nest: the teams in use come first. The same depth always gets the same
/// team, and so the same threads, which is what keeps `threadprivate` values from region to region.
#[derive(Default)]
pub(crate) struct HotTeams {
    teams: RefCell<Vec<Arc<Team>>>,
    in_use: Cell<usize>,
}

impl HotTeams {
    /// A stack that holds a new thread's outermost team, and that thread's member of it.
    pub fn with_initial_team(settings: &Settings) -> (Self, Link<Member>) {
        let teams = Self::default();
        let team = teams.push();
        // SAFETY: the team has no workers.
        unsafe {
            team.configure(RegionConfig {
                leader: Placement::initial(settings),
                ..*team.config()
            })
        };
        let member = team.member_table().members[0];
        member.begin(0);
        (teams, member)
    }

    /// The team for a new region. It is alive at least until the matching [`HotTeams::pop`].
    #[inline]
    pub(super) fn push(&self) -> Link<Team> {
        let depth = self.in_use.replace(self.in_use.get() + 1);
        let mut teams = self.teams.borrow_mut();
        if teams.get(depth).is_none_or(|team| team.is_orphaned()) {
            Self::create(&mut teams, depth);
        }
        // SAFETY: only `stop_idle_workers` and `create` let a team go, and neither one that is in
        // use.
        unsafe { Link::new(&*teams[depth]) }
    }

    #[cold]
    fn create(teams: &mut Vec<Arc<Team>>, depth: usize) {
        // An orphaned team may have been in the middle of anything, so it is never dropped.
        teams.drain(depth..).for_each(std::mem::forget);
        teams.push(Team::new());
    }

    #[inline]
    pub(super) fn pop(&self) {
        self.in_use.set(self.in_use.get() - 1);
    }

    /// Ends the workers of every team that is not in use.
    pub fn stop_idle_workers(&self) {
        let idle = self.teams.borrow_mut().split_off(self.in_use.get());
        for team in idle {
            if team.is_orphaned() {
                std::mem::forget(team);
                continue;
            }
            // A worker's thread-local destructors may yet ask about the regions around it.
            let alone = RegionConfig {
                encountering: None,
                initial: None,
                ..*team.config()
            };
            // SAFETY: this thread leads the team, and its last region is over.
            unsafe {
                team.configure(alone);
                team.fork_join.fork(team.fork_join.epoch(), None, 0, false);
            }
            team.signal.notify(topic::REGION);
            team.member_table()
                .members
                .iter()
                .for_each(|member| member.public.signal.notify(topic::REGION));
            Worker::join_all(team.pool.leader.workers.take());
        }
    }
}

impl Thread {
    /// Whether the runtime started this thread.
    pub fn is_worker(&self) -> bool {
        self.own_tasks()
            .last()
            .is_some_and(|task| task.member().num != 0)
    }

    /// Whether the thread is the program's own, and in no region or task.
    pub fn is_outermost(&self) -> bool {
        let is_in_task = self.is_in_explicit_task() || self.described_task().suspended().is_some();
        !is_in_task && self.member().num == 0
    }

    /// Ends the thread's workers, to be started again when they are needed. Returns false, and does
    /// nothing, inside a region or a tool's callback.
    pub fn pause(&self) -> bool {
        let free = self.is_outermost() && !self.in_tool();
        if free {
            self.teams.stop_idle_workers();
        }
        free
    }

    /// In a forked child, marks the surviving thread's teams as orphaned. No other thread exists,
    /// so the stores are relaxed.
    pub(crate) fn orphan_teams(&self) {
        let orphan = |team: &Team| {
            team.orphaned.store(true, Relaxed);
            team.tasking.store(false, Relaxed);
        };
        // A signal handler may have forked while a list was being changed; that one is left alone.
        if let (Ok(led), Ok(lone)) = (
            self.teams.teams.try_borrow(),
            self.serial_teams.teams.try_borrow(),
        ) {
            led.iter().for_each(|team| orphan(team));
            lone.iter()
                .for_each(|team| team.member_table().ids[0].store(fork::thread_id(), Relaxed));
        }
        self.own_tasks()
            .map(|task| task.team())
            .filter(|team| team.size() > 1)
            .for_each(orphan);
    }
}
