//! Worker threads: starting them, their main loop, and joining them.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};
use std::{io, ptr};

use onward_waits::Kind;

use super::fork_join::{Epoch, ForkJoin};
use super::{Member, Team, relay, topic};
use crate::arch::Padded;
use crate::link::Link;
use crate::places::cpus;
use crate::settings::{Replaced, settings};
use crate::sync::{arrivals, spin};
use crate::tasks::Scope;
use crate::wait::wait;
use crate::{Thread, fork};

/// How long a leader waits for stopped workers to exit. They run the program's thread-local
/// destructors, which may be waiting for the leader.
const JOIN_TIMEOUT: Duration = Duration::from_secs(2);

/// A region that has started, and the cache line that has its job.
type Forked<'a> = (Epoch, &'a ForkJoin);

/// The leader's handle on a worker.
pub(super) struct Worker {
    id: libc::pthread_t,
    /// From a box, which is freed once the thread has been joined.
    state: *mut Padded<WorkerState>,
}

/// What a worker needs until its thread-local destructors have run, since those may still hold its
/// [`Thread`]. The leader allocates it, so that a worker which never allocates costs no malloc
/// arena.
struct WorkerState {
    /// The worker fills this in.
    thread: Option<Thread>,
    member: Link<Member>,
    /// Keeps the member alive.
    _team: Arc<Team>,
}

impl Worker {
    /// Starts a thread for `member`, which the team must keep from now on.
    pub fn start(team: &Team, member: &Member) -> io::Result<Self> {
        let state = Box::into_raw(Box::new(Padded(WorkerState {
            thread: None,
            // SAFETY: the state keeps the team alive, and the team owns the member.
            member: unsafe { Link::new(member) },
            _team: team.share(),
        })));
        let mut attributes = MaybeUninit::uninit();
        let mut id = 0;
        // SAFETY: the attributes are initialised before use and destroyed after. The state is the
        // new thread's until that is joined, and is freed here if no thread starts.
        unsafe {
            libc::pthread_attr_init(attributes.as_mut_ptr());
            libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), settings().stack_size());
            let error = libc::pthread_create(&mut id, attributes.as_ptr(), main, state.cast());
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            if error != 0 {
                drop(Box::from_raw(state));
                return Err(io::Error::from_raw_os_error(error));
            }
        }
        spin::worker_woke();
        Ok(Self { id, state })
    }

    /// Joins workers that have been told to exit, and detaches any that take too long.
    pub fn join_all(workers: Vec<Self>) {
        let deadline = (SystemTime::now() + JOIN_TIMEOUT)
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        let deadline = libc::timespec {
            tv_sec: deadline.as_secs() as i64,
            tv_nsec: deadline.subsec_nanos().into(),
        };
        for Self { id, state } in workers {
            // SAFETY: the thread is joinable, and is joined or detached once. One that has been
            // joined no longer uses its state.
            unsafe {
                if libc::pthread_timedjoin_np(id, ptr::null_mut(), &deadline) == 0 {
                    drop(Box::from_raw(state));
                } else {
                    libc::pthread_detach(id);
                }
            }
        }
    }
}

extern "C" fn main(state: *mut c_void) -> *mut c_void {
    // SAFETY: `start` passed the state, which is this thread's until it has exited.
    let state = unsafe { &mut (*state.cast::<Padded<WorkerState>>()).0 };
    let thread = &*state.thread.insert(Thread::new(state.member));
    thread.set_idle(true);
    // SAFETY: the state is boxed, and does not move.
    unsafe { thread.install() };
    // A thread inherits its creator's affinity, which libomp undoes.
    if settings().replaced == Replaced::Llvm && !cpus::are_own(&settings().cpus) {
        thread.move_to(None);
    }
    thread.run_regions();
    thread.leave_runtime();
    spin::worker_sleeps();
    ptr::null_mut()
}

impl Thread {
    /// Runs regions until the team is stopped, or orphaned by a fork.
    fn run_regions(&self) {
        let (member, team) = (self.member(), self.team());
        let mut region = self.wait_for_region();
        team.member_table().ids[member.num as usize].store(fork::thread_id(), Relaxed);
        while let Some((epoch, line)) = region.filter(|_| !team.is_orphaned()) {
            self.run_region(epoch, line);
            region = self.wait_for_fork(epoch).or_else(|| self.wait_for_region());
        }
    }

    /// Waits for the region after `last` to start, and returns it if it came through a relay.
    /// Other members may still be making tasks, and `last` ends only when those are done.
    #[inline]
    fn wait_for_fork(&self, last: Epoch) -> Option<Forked<'_>> {
        let (member, team) = (self.member(), self.team());
        let forked = || team.fork_join.epoch() != last;
        let reason = || self.reason_in_team(Kind::Idle, last.size(), [0; 2]);
        let Some(source) = member.source() else {
            self.wait_helping(topic::REGION, Scope::Anything, last.size(), forked, reason);
            return None;
        };
        let relayed = || source.region_after(last, member.num);
        self.wait_relayed(
            topic::REGION,
            last.size(),
            &|| relayed().is_some(),
            &forked,
            &reason,
        );
        relayed()
    }

    /// Returns the first region that includes this thread, or `None` if the team is stopped.
    /// That region cannot end without the thread, so none is ever missed.
    #[inline(always)]
    fn wait_for_region(&self) -> Option<Forked<'_>> {
        let (member, fork_join) = (self.member(), &self.team().fork_join);
        let mut epoch = fork_join.epoch();
        if epoch.size() <= member.num {
            epoch = self.wait_while_left_out();
        }
        (epoch.size() > member.num).then_some((epoch, fork_join))
    }

    #[cold]
    fn wait_while_left_out(&self) -> Epoch {
        let (member, fork_join) = (self.member(), &self.team().fork_join);
        member.relay.close();
        let mut epoch = fork_join.epoch();
        let poll = |_| {
            epoch = fork_join.epoch();
            (epoch.size() > member.num || epoch.size() == 0).into()
        };
        wait(&member.public.signal, topic::REGION, poll, || {
            self.reason_in_team(Kind::Idle, fork_join.epoch().size(), [0; 2])
        });
        epoch
    }

    #[inline]
    fn run_region(&self, epoch: Epoch, line: &ForkJoin) {
        let (member, team) = (self.member(), self.team());
        // SAFETY: this thread is a member of the region, and has not arrived.
        let job = &unsafe { line.job() };
        if relay::has_listeners(member.num, epoch.size()) {
            // SAFETY: it is this member's relay, and the member is entering the region.
            unsafe { member.relay.pass_on_region(epoch, job) };
        } else {
            member.relay.close();
        }
        member.epoch.set(epoch);
        self.observed.set(epoch.is_observed());
        team.adopt_float_mode();
        self.enter_region(member, job.code);
        // SAFETY: the leader vouched for the job in `FormedTeam::start`.
        unsafe { (job.run)(self, job) };
        self.close_region();
        self.set_idle(true);
        let workers = epoch.size() - 1;
        if team.member_table().join.arrive(
            team.join_counter(workers),
            arrivals::increment(workers),
            member.num - 1,
            workers,
        ) {
            team.signal.notify_after_rmw(topic::JOIN);
        }
    }
}
