//! One cause of a hang, with its evidence.

use super::doubt::Doubt;
use super::kind::Kind;
use super::places::{self, Context, LockSites, Place};
use super::rank_case::RankCase;
use super::who::{Actor, Group, Launch, ProcessName, Who};
use crate::snapshot::{Casualty, Loss, Pid};

/// One cause of a hang.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// What sort of cause.
    pub kind: Kind,
    /// It is certain. Otherwise it is suspected.
    pub proved: bool,
    /// What keeps it from being proved.
    pub(crate) doubt: Option<Doubt>,
    pub(crate) evidence: Evidence,
    /// The process of all of `threads`, if it is named once here and not with each of them.
    pub(crate) within: Option<ProcessName>,
    /// The threads that make the case, the most informative first.
    pub(crate) threads: Vec<Group>,
    /// The few places in the user's code that make the case.
    pub(crate) places: Vec<Place>,
    pub(super) lock_sites: LockSites,
    /// Other threads of the snapshot that have the same fault at the same places.
    pub(crate) repeats: Vec<Group>,
    /// Who else has the same fault.
    pub(crate) same_in: Vec<SameIn>,
    /// The threads that merely wait behind it.
    pub(crate) victims: Vec<Group>,
    /// Where to attach a debugger, in a job of many ranks.
    pub(crate) first_rank: Option<RankProcess>,
}

impl Finding {
    /// A suspected finding that has no places yet.
    pub(crate) fn new(kind: Kind, evidence: Evidence, threads: Vec<Group>) -> Self {
        Self {
            kind,
            proved: false,
            doubt: None,
            evidence,
            within: None,
            threads,
            places: Vec::new(),
            lock_sites: LockSites::new(),
            repeats: Vec::new(),
            same_in: Vec::new(),
            victims: Vec::new(),
            first_rank: None,
        }
    }

    /// The same, with places chosen from the stacks of its threads.
    pub(crate) fn with_places(mut self) -> Self {
        self.places = self.choose_places(None);
        self
    }

    /// Places from the stacks of its threads, which lead out to the line that entered `context`.
    pub(crate) fn choose_places(&self, context: Option<Context>) -> Vec<Place> {
        let mut places = places::choose(
            self.kind,
            &self.threads,
            &self.victims,
            &self.lock_sites,
            context,
        );
        if let Evidence::Abandoned(_, casualties)
        | Evidence::NeverMarkedDone(_, _, casualties)
        | Evidence::JobLost(_, None, casualties) = &self.evidence
        {
            places::add_raises(&mut places, casualties);
        }
        places
    }
}

/// What shows that a finding is a cause. Where threads of the host are listed, those with one role
/// are one [`Actor`], wherever they stand.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Evidence {
    /// The thread holds the lock that it waits for.
    HoldsOwnLock(Actor),
    /// Each of these threads waits for the next, and the last for the first.
    Cycle(Vec<Actor>),
    /// The holder of their lock has exited.
    HolderExited(Actor),
    /// The lock or the pipe's other end is kept by this process, which is idle and has outlived its
    /// parent.
    KeptByDaemon(Actor, ProcessName),
    /// `fork` copied their lock while a thread of the parent held it.
    HeldAtFork(Actor),
    /// `fork` left the OpenMP threads that they wait for in the parent.
    TeamLostInFork(Actor),
    /// `fork` left every thread that could end their wait in the parent.
    WakersLostInFork(Actor),
    /// Part of a team waits at a barrier, and the rest is `past` the end of the region.
    SkippedBarrier { waiting: Actor, past: Who },
    /// The loop cannot end. The reason is in the first thread's wait.
    EndlessLoop(Actor),
    /// No thread is going to write what the first of these poll, as the second wait too.
    NoWriter(Vec<Actor>, Vec<Actor>),
    /// Their own process holds the pipe's other end.
    OwnPipe(Actor),
    /// The descriptor that they wait on was closed during their call.
    Closed(Actor),
    /// They wait in a channel, whose other end they have themselves, or else `keeper` has.
    EndKept {
        waiter: Actor,
        keeper: Option<Box<Actor>>,
    },
    /// The event of a detached task is open, and no thread can fulfil it.
    UnfulfilledEvent(Actor),
    /// The lock records no holder, but the process never had another thread.
    OnlyThread(Actor),
    /// Every thread that could end these waits is blocked too.
    NoWaker(Vec<Actor>),
    /// The same, and some who might have are gone.
    Abandoned(Vec<Actor>, Vec<Casualty>),
    /// They wait for a queue to be worked off, of which so many items were taken and not marked done.
    NeverMarkedDone(Actor, u64, Vec<Casualty>),
    /// They wait for a semaphore of which each holds a permit.
    HoldPermits(Actor),
    /// Nobody in the pool is at work on what they wait for.
    JobLost(Actor, Option<Loss>, Vec<Casualty>),
    /// All of a pool's threads, which are so many, wait for jobs that are queued in it.
    Starved(Actor, usize),
    /// The thread of an event loop waits for work that this loop would have to run.
    BlocksOwnLoop(Actor),
    /// These make no progress, for no known cause.
    NoProgress(Vec<Actor>),
    /// A kernel has this fault.
    KernelFault(Launch, Box<onward_gpu::Finding>),
    /// A kernel has not finished, and no fault was found in it.
    KernelUnfinished(Launch, KernelFate),
    /// Work in a stream does not finish, and no kernel is to blame.
    Stream(StreamEvidence),
    /// The calls of the ranks in [`Finding::threads`] do not complete.
    Ranks(Box<RankCase>),
}

/// What holds a stream up.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum StreamEvidence {
    /// It waits for a value in the word at `address`, and `waiter` for the stream.
    UnwrittenValue {
        waiter: Box<Actor>,
        address: u64,
        /// A write to that word is queued, but behind such a wait.
        is_writer_held: bool,
    },
    /// It runs a graph that has a conditional loop.
    GraphLoop,
}

/// The state of a kernel that is not blamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KernelFate {
    Crashed,
    /// Its code could not be disassembled.
    Unread,
    Computing,
    /// It polls memory that the host or another kernel may yet write.
    AwaitsWriter,
}

/// Who else has a finding's fault.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SameIn {
    /// Threads of one process.
    Threads(Who),
    /// Threads of several processes.
    Processes {
        /// How many of those processes the finding does not name already.
        more: usize,
        /// Some of the threads are in processes that it does name.
        also_named: bool,
    },
    Ranks(Vec<u32>),
}

/// The process that stands for a rank.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RankProcess {
    pub rank: u32,
    pub pid: Pid,
    pub host: String,
}
