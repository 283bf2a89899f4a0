//! Starting and ending a region, as its leader and as any member.

use std::any::Any;
use std::sync::atomic::Ordering::Relaxed;

use onward_waits::Kind;

use super::{HotTeams, Job, Member, Purpose, RegionConfig, Team, topic};
use crate::Thread;
use crate::link::Link;
use crate::sync::arrivals;
use crate::tasks::Scope;
use crate::tool::{Endpoint, Event, State, Sync};

/// A team whose size is fixed, and whose region has not yet started.
#[must_use]
pub struct FormedTeam<'a> {
    thread: &'a Thread,
    pub(super) team: Link<Team>,
}

impl FormedTeam<'_> {
    /// How many threads the region will have.
    pub fn size(&self) -> u32 {
        self.team.size()
    }

    /// Keeps something that the job refers to until the region ends.
    pub fn keep(&self, job_data: Box<dyn Any>) {
        self.team.pool.leader.job_data.set(Some(job_data));
    }

    /// Releases the workers, and makes the caller thread 0. It runs its own part, and then calls
    /// [`Thread::end_region`].
    ///
    /// # Safety
    ///
    /// `job.run` may be called with `job` on every worker at once, until the region ends. The
    /// thread is still in the task that formed the team, and has formed no other since.
    #[inline]
    pub unsafe fn start(self, job: &Job) {
        let Self { thread, team } = self;
        let (size, leader) = (team.size(), &team.pool.leader);
        if size > 1 {
            let last = leader.epoch.get().unwrap_or_else(|| team.fork_join.epoch());
            // SAFETY: this thread leads the team, and has seen its last region end.
            leader.epoch.set(Some(unsafe {
                team.fork_join
                    .fork(last, Some(job), size, thread.observed.get())
            }));
            team.signal.notify(topic::REGION);
            if size > last.size() {
                team.wake_added_workers(last.size());
            }
        }
        thread.enter_region(team.member_table().members[0].get(), job.code);
        if thread.observed.get() && team.is_called_by_program() {
            thread.mark_exit_by_program();
        }
    }

    /// Runs the whole region.
    ///
    /// # Safety
    ///
    /// As for [`FormedTeam::start`], and on the calling thread too.
    #[inline]
    pub unsafe fn run(self, job: &Job) {
        let thread = self.thread;
        // SAFETY: the caller vouches for the job.
        unsafe {
            self.start(job);
            (job.run)(thread, job);
            thread.end_region();
        }
    }
}

impl Team {
    /// # Safety
    ///
    /// Only the leader calls this, between regions.
    #[inline]
    pub(super) unsafe fn configure(&self, config: RegionConfig) {
        if *self.config() != config {
            if self.size() != config.size {
                // SAFETY: no member is in a construct, and the last region's end rewound the slots.
                unsafe { self.slots.fit(config.size) };
            }
            // SAFETY: workers read the shape only during a region.
            unsafe { *self.config.get() = config };
        }
    }

    /// Wakes the workers that were not in the last region, which had `before` threads.
    #[cold]
    fn wake_added_workers(&self, before: u32) {
        for member in &self.member_table().members[before as usize..self.size() as usize] {
            member.public.signal.notify(topic::REGION);
        }
    }

    /// Resets the state of the region's constructs. Each word is tested first, so that one which
    /// was not used stays in the workers' caches. All members have arrived and the next epoch
    /// publishes the stores, so every access is relaxed.
    #[inline]
    fn reset_constructs(&self) {
        let counters = &self.counters;
        if counters.barrier.load(Relaxed) | counters.closing.load(Relaxed) != 0
            || counters.singles.load(Relaxed) != 0
        {
            counters.barrier.store(0, Relaxed);
            counters.closing.store(0, Relaxed);
            counters.singles.store(0, Relaxed);
        }
        if self.joined.load(Relaxed) != 0 {
            self.joined.store(0, Relaxed);
        }
        if counters.used_slots.load(Relaxed) {
            counters.used_slots.store(false, Relaxed);
            // SAFETY: no member is in a construct.
            unsafe { self.slots.rewind() };
        }
        if self.tasking.load(Relaxed) {
            self.tasking.store(false, Relaxed);
        }
        if self.cancellable {
            self.cancelled_workshare.store(0, Relaxed);
            if self.cancelled.swap(false, Relaxed) {
                self.member_table().barrier.clear();
            }
        }
    }

    /// Gives the calling thread the floating-point mode that the leader had at the region's start.
    #[inline]
    pub(super) fn adopt_float_mode(&self) {
        if let Some(mode) = self.config().float_mode {
            mode.adopt();
        }
    }

    /// Notes that a member has used [`Team::slots`]. Relaxed: the join publishes it.
    pub(crate) fn note_used_slots(&self) {
        if !self.counters.used_slots.load(Relaxed) {
            self.counters.used_slots.store(true, Relaxed);
        }
    }
}

impl Thread {
    /// Reserves the threads for `config`, or as many as the system can start.
    #[inline]
    pub(super) fn form(&self, mut config: RegionConfig, requested: u32) -> FormedTeam<'_> {
        let mut team = self.teams_for(config.size).push();
        if config.size > 1 {
            config.size = team.pool.grow(&team, config.size);
            if config.size == 1 {
                self.teams.pop();
                team = self.serial_teams.push();
            }
        }
        config.active_level += u32::from(config.size > 1 && config.purpose == Purpose::Parallel);
        // SAFETY: this thread leads the team, which is between regions.
        unsafe { team.configure(config) };
        if self.observed.get() {
            self.mark_entry(config.called_by_program);
            team.view.data.0.set(0);
            team.view.requested.set(requested);
            team.view.call_site.set(self.call_site());
            self.emit(|| Event::RegionBegin {
                team: team.get(),
                requested,
            });
        }
        FormedTeam { thread: self, team }
    }

    /// Teams of one have their own stack, so that they do not displace a hot team with workers.
    #[inline]
    fn teams_for(&self, size: u32) -> &HotTeams {
        if size > 1 {
            &self.teams
        } else {
            &self.serial_teams
        }
    }

    /// Begins the member's implicit task.
    #[inline]
    pub(super) fn enter_region(&self, member: &Member, code: usize) {
        member.begin(code);
        if self.observed.get() {
            member.implicit_task().view.clear();
            member.view.clear();
        }
        self.switch_team(member.implicit_task());
        self.bind_to_place();
        if self.observed.get() {
            self.announce();
            self.set_idle(false);
            self.emit(|| Event::ImplicitTask(Endpoint::Begin));
        }
    }

    /// Finishes the member's tasks, and ends its implicit task.
    #[inline]
    pub(super) fn close_region(&self) {
        if self.observed.get() {
            self.close_observed_region();
        } else {
            self.finish_own_tasks();
        }
    }

    /// A tool expects every implicit task to end after the region's barrier and before the region.
    /// The join cannot give both, so there is a barrier ahead of it.
    #[cold]
    fn close_observed_region(&self) {
        let team = self.team();
        self.task().view.frames.exit.set(0);
        if team.size() == 1 {
            self.finish_own_tasks();
        } else {
            let sync = if team.purpose() == Purpose::League {
                Sync::TeamsBarrier
            } else {
                Sync::RegionBarrier
            };
            self.emit(|| Event::Sync(sync, Endpoint::Begin));
            self.report_wait(sync, || {
                self.finish_own_tasks();
                let (closing, goal) = (&team.counters.closing, arrivals::increment(team.size()));
                if team
                    .member_table()
                    .join
                    .arrive(closing, goal, self.num(), team.size())
                {
                    team.signal.notify_after_rmw(topic::BARRIER);
                }
                let kind = if self.num() == 0 {
                    Kind::RegionEnd
                } else {
                    Kind::Idle
                };
                self.wait_in_team(topic::BARRIER, Scope::Anything, kind, [0; 2], || {
                    arrivals::is_open(closing, goal)
                });
            });
            self.emit(|| Event::Sync(sync, Endpoint::End));
        }
        self.emit(|| Event::ImplicitTask(Endpoint::End));
    }

    /// Ends the region that the calling thread leads, once every member and task is done.
    ///
    /// # Safety
    ///
    /// The caller started that region, and has ended every construct that it began since.
    #[inline]
    pub unsafe fn end_region(&self) {
        let team = self.member().team();
        let (Some(encountering), true) = (
            team.config().encountering,
            self.task().is_implicit() && self.num() == 0,
        ) else {
            crate::message::fail("the program ended a parallel region that it had not started");
        };
        self.close_region();
        if team.size() > 1 {
            let _joining = self.enter_state(State::Overhead, 0);
            let workers = team.size() - 1;
            let (joined, goal) = (team.join_counter(workers), arrivals::increment(workers));
            self.wait_in_team(
                topic::JOIN,
                Scope::Anything,
                Kind::RegionEnd,
                [0; 2],
                || arrivals::is_open(joined, goal),
            );
        }
        if !team.is_orphaned() {
            team.reset_constructs();
        }
        drop(team.pool.leader.job_data.take());
        team.release_workers();
        team.adopt_float_mode();
        self.switch_team(encountering);
        if self.observed.get() {
            self.emit(|| Event::RegionEnd { team });
            self.mark_return();
        }
        self.teams_for(team.size()).pop();
    }
}
