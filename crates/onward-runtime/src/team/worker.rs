//! The life of a thread that the runtime starts.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};
use std::{io, ptr};

use onward_waits::Kind;

use super::gate::Opening;
use super::{Member, Team, topic};
use crate::link::Link;
use crate::settings::settings;
use crate::sync::{arrivals, spin};
use crate::tasks::Scope;
use crate::wait::wait;
use crate::{Thread, fork};

/// How long a leader waits for dismissed workers to end. The program's own thread-local destructors
/// run there, and may be waiting for the leader.
const LONGEST_FAREWELL: Duration = Duration::from_secs(2);

pub(super) struct Worker(libc::pthread_t);

impl Worker {
    /// Starts a thread for `member`, which the team must keep from now on.
    pub fn start(team: &Team, member: &Member) -> io::Result<Self> {
        let team = Arc::into_raw(team.share());
        let mut attributes = MaybeUninit::uninit();
        let mut id = 0;
        // SAFETY: the attributes are initialised before use and destroyed after. The new thread
        // takes over the reference to the team, which keeps `member` alive; if there is no new
        // thread, the reference is given up here.
        unsafe {
            libc::pthread_attr_init(attributes.as_mut_ptr());
            libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), settings().stack_size());
            let error = libc::pthread_create(
                &mut id,
                attributes.as_ptr(),
                main,
                ptr::from_ref(member).cast_mut().cast(),
            );
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            if error != 0 {
                drop(Arc::from_raw(team));
                return Err(io::Error::from_raw_os_error(error));
            }
        }
        spin::worker_woke();
        Ok(Self(id))
    }

    /// Waits for workers that have been told to end, and lets go of any that take too long.
    pub fn await_all(workers: Vec<Self>) {
        let deadline = (SystemTime::now() + LONGEST_FAREWELL)
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        let deadline = libc::timespec {
            tv_sec: deadline.as_secs() as i64,
            tv_nsec: deadline.subsec_nanos().into(),
        };
        for Self(id) in workers {
            // SAFETY: the thread is joinable, and is joined or detached once.
            unsafe {
                if libc::pthread_timedjoin_np(id, ptr::null_mut(), &deadline) != 0 {
                    libc::pthread_detach(id);
                }
            }
        }
    }
}

extern "C" fn main(member: *mut c_void) -> *mut c_void {
    // SAFETY: `start` passed a member, and a reference to its team that is now ours.
    let (member, team) = unsafe {
        let member = Link::<Member>::from_ptr(member.cast());
        (member, Arc::from_raw(member.team()))
    };
    // On the stack, so that a worker which never allocates costs no malloc arena.
    let thread = Thread::new(member);
    thread.set_idle(true);
    // SAFETY: `thread` stays here until `leave_runtime` below.
    unsafe { thread.install() };
    thread.serve();
    thread.leave_runtime();
    spin::worker_rests();
    if team.is_orphaned() {
        std::mem::forget(team);
    }
    ptr::null_mut()
}

impl Thread {
    /// Runs regions until the team is dismissed, or was lost in a fork.
    fn serve(&self) {
        let (member, team) = (self.member(), self.team());
        let mut opening = self.wait_in_reserve();
        team.roster().ids[member.num as usize].store(fork::thread_id(), Relaxed);
        while opening.size() != 0 && !team.is_orphaned() {
            self.take_part(opening);
            let last = opening;
            // Other members may still be making tasks, and the region ends only when those are
            // done.
            let opened = || team.gate.opening() != last;
            self.wait_helping(topic::REGION, Scope::Anything, last.size(), opened, || {
                self.reason_in_team(Kind::Idle, last.size(), [0; 2])
            });
            opening = self.wait_in_reserve();
        }
    }

    /// Returns the first region that includes this thread, or the dismissal. That region cannot end
    /// without the thread, so none is ever missed.
    #[inline]
    fn wait_in_reserve(&self) -> Opening {
        let (member, gate) = (self.member(), &self.team().gate);
        let mut opening = gate.opening();
        let concerns_us = |opening: Opening| opening.size() > member.num || opening.size() == 0;
        if !concerns_us(opening) {
            let look = |_| {
                opening = gate.opening();
                concerns_us(opening).into()
            };
            wait(&member.public.signal, topic::REGION, look, || {
                self.reason_in_team(Kind::Idle, gate.opening().size(), [0; 2])
            });
        }
        opening
    }

    #[inline]
    fn take_part(&self, opening: Opening) {
        let (member, team) = (self.member(), self.team());
        // SAFETY: this thread is a member of the region, and has not arrived.
        let job = unsafe { team.gate.job() };
        self.observed.set(opening.is_observed());
        team.adopt_float_mode();
        self.enter_region(member, job.code);
        // SAFETY: the leader vouched for the job in `Formed::start`.
        unsafe { (job.run)(self, &job) };
        self.close_region();
        self.set_idle(true);
        let workers = opening.size() - 1;
        if team.roster().join.arrive(
            &team.gate.joined,
            arrivals::rise(workers),
            member.num - 1,
            workers,
        ) {
            team.signal.notify_after_rmw(topic::JOIN);
        }
    }
}
