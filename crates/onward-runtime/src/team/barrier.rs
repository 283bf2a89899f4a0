//! A barrier inside a region, and what the doctor is told about any wait in a team.
//!
//! A thread arrives only when all the tasks that descend from its implicit task are done. Every
//! task descends from some member, so when all have arrived no task is left, and the team needs no
//! count of its tasks for everyone to write.

use onward_waits::{Kind, Record};

use super::{Member, Team, relay, topic};
use crate::sync::arrivals;
use crate::sync::platform::Reason;
use crate::tasks::Scope;
use crate::tool::Sync;
use crate::{Thread, message};

impl Team {
    #[inline]
    fn barrier_kind(&self) -> Kind {
        if self.cancellable {
            Kind::CancellableBarrier
        } else {
            Kind::Barrier
        }
    }

    /// Whether a wait at the barrier that ends at `goal` is over.
    #[inline]
    fn is_barrier_over(&self, goal: u32) -> bool {
        arrivals::is_open(&self.counters.barrier, goal) || self.is_cancelled()
    }
}

impl Member {
    /// Counts one more barrier in a team of `size`, and returns the goal at which that opens.
    #[inline]
    fn count_barrier(&self, size: u32) -> u32 {
        let goal = self
            .barrier_goal
            .get()
            .wrapping_add(arrivals::increment(size));
        self.barrier_goal.set(goal);
        self.barriers.update(|barriers| barriers + 1);
        goal
    }
}

impl Thread {
    /// Waits for the team and its tasks, or until the region is cancelled.
    #[inline]
    pub fn barrier(&self, sync: Sync) {
        self.synchronize(sync, || {
            let team = self.team();
            self.pass_barrier(false, |goal| {
                team.member_table().barrier.arrive(
                    &team.counters.barrier,
                    goal,
                    self.num(),
                    self.team_size(),
                )
            });
        });
    }

    /// `arrive` counts this thread in, and says whether that opened the barrier. A thread that
    /// `is_held` stays beyond that, until [`Thread::release_barrier`], which counts as a second
    /// one.
    #[inline(always)]
    pub(super) fn pass_barrier(&self, is_held: bool, arrive: impl FnOnce(u32) -> bool) {
        let (member, team) = (self.member(), self.team());
        self.finish_own_tasks();
        let (earlier, size) = (member.barriers.get(), self.team_size());
        let mut goal = member.count_barrier(size);
        if size == 1 || team.is_cancelled() {
            return;
        }
        let has_opened = arrive(goal);
        if has_opened {
            team.signal.notify_after_rmw(topic::BARRIER);
        }
        if is_held {
            goal = member.count_barrier(size);
        }
        let must_wait = is_held || !has_opened;
        if relay::is_used_by(size) {
            self.leave_large_barrier(must_wait, earlier, goal);
        } else if must_wait {
            let (kind, detail) = (team.barrier_kind(), [earlier, goal.into()]);
            let open = move || team.is_barrier_over(goal);
            self.wait_in_team(topic::BARRIER, Scope::Anything, kind, detail, open);
        }
    }

    /// Waits at the barrier that ends at `goal` and follows `earlier` ones, and passes the news on.
    #[inline(never)]
    fn leave_large_barrier(&self, must_wait: bool, earlier: u64, goal: u32) {
        let (member, team, size) = (self.member(), self.team(), self.team_size());
        let (kind, detail) = (team.barrier_kind(), [earlier, goal.into()]);
        let open = || team.is_barrier_over(goal);
        match member.source() {
            _ if !must_wait => {}
            None => self.wait_in_team(topic::BARRIER, Scope::Anything, kind, detail, open),
            Some(source) => {
                let relayed = || source.has_opened(member.epoch.get(), goal) || team.is_cancelled();
                let reason = || self.reason_in_team(kind, size, detail);
                self.wait_relayed(topic::BARRIER, size, &relayed, &open, &reason);
            }
        }
        // A wait that a cancellation or a fork has ended is no news of the barrier.
        if relay::has_listeners(member.num, size) && !team.is_cancelled() && !team.is_orphaned() {
            member.relay.pass_on_barrier(goal);
        }
    }

    /// Lets go the members that are held at the last barrier, which is all but the caller.
    pub(super) fn release_barrier(&self) {
        let (team, size) = (self.team(), self.team_size());
        self.member().count_barrier(size);
        arrivals::open(&team.counters.barrier, size);
        team.signal.notify_after_rmw(topic::BARRIER);
    }

    /// The wait record for a sleep in a team of `size`, or `None` if the other members were lost in
    /// a fork. This reads nothing that changes between regions, so an idle worker may call it.
    #[cold]
    pub(crate) fn reason_in_team(&self, kind: Kind, size: u32, detail: [u64; 2]) -> Option<Reason> {
        let (member, team) = (self.member(), self.team());
        if team.is_orphaned() {
            static WARNING: message::Once = message::Once::new();
            WARNING.warn(
                "this process was forked inside a parallel region, and goes on without the \
                     work of the region's other threads",
            );
            return None;
        }
        Some(Reason::Recorded(Record {
            team: std::ptr::from_ref(team).addr() as u64,
            members: team.member_table().ids.as_ptr().addr() as u64,
            object: team.counters.barrier.as_ptr().addr() as u64,
            team_size: size,
            thread_num: member.num,
            region_code: member.region_code.get() as u64,
            open_events: team.open_events.as_ptr().addr() as u64,
            detail,
            ..self.labelled_record(kind)
        }))
    }
}
