//! Teams of threads, and the regions that they run.
//!
//! A team is *hot*: its *leader* (OpenMP's primary thread) keeps it, and its workers, from one
//! region to the next. A region then needs no allocation and no lock. The leader publishes the job
//! in the [`fork_join`] cache line, the workers see the epoch change, and they join on a counter in
//! the same line. A large team gets the news through a tree of [`relay`]s, and joins through a tree
//! of counters.

mod barrier;
mod body;
mod cancel;
mod fork_join;
mod hot;
mod league;
mod member;
mod pool;
mod position;
mod reduce;
mod region;
mod relay;
mod request;
mod single;
mod worker;

use std::cell::{Cell, UnsafeCell};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

pub use cancel::Cancellable;
pub use fork_join::Job;
pub(crate) use hot::HotTeams;
pub use league::League;
pub(crate) use member::{Member, Public};
pub use position::TeamPosition;
pub use reduce::{Merge, Reduce};
pub use region::FormedTeam;
pub use request::{Request, Strict};

use self::fork_join::ForkJoin;
use self::pool::{MemberTable, ThreadPool};
use crate::arch::{CACHE_LINE, FloatMode, Padded};
use crate::link::Link;
use crate::loops::Chain;
use crate::places::{Bind, Placement};
use crate::settings::{Controls, settings};
use crate::sync::platform::FAN_IN;
use crate::sync::signal::Signal;
use crate::sync::spin_lock::SpinLock;
use crate::tasks::{Queue, Task};
use crate::tool::RegionView;

/// The events that the members of a team sleep for.
pub(crate) mod topic {
    use crate::sync::signal::Topics;

    pub const REGION: Topics = 1 << 0;
    pub const JOIN: Topics = 1 << 1;
    pub const BARRIER: Topics = 1 << 2;
    pub const TASK_READY: Topics = 1 << 3;
    pub const TASK_DONE: Topics = 1 << 4;
    pub const ITERATION: Topics = 1 << 5;
}

/// What a team is for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Purpose {
    /// A `parallel` region.
    Parallel,
    /// A `teams` region, each of whose members leads teams of its own.
    League,
    /// The region of one thread that surrounds all others: of a thread of the program's, of a
    /// `target` region on the host, or of one team of a league.
    Initial,
}

/// What stays the same throughout a region, and usually from one region to the next. It is written
/// only when it differs, so that it stays in the workers' caches.
#[derive(Clone, Copy, PartialEq)]
struct RegionConfig {
    size: u32,
    level: u32,
    active_level: u32,
    purpose: Purpose,
    /// Whether the program, not the runtime, calls the leader's part of the region.
    called_by_program: bool,
    bind: Bind,
    leader: Placement,
    /// Suspended, and so alive, until the region ends.
    encountering: Option<Link<Task>>,
    /// The enclosing initial team, unless this is one.
    initial: Option<Link<Team>>,
    controls: Controls,
    /// The leader's mode, if the members adopt it and the leader's is restored at the end.
    float_mode: Option<FloatMode>,
}

const _: () = assert!(size_of::<ForkJoin>() == CACHE_LINE);

impl RegionConfig {
    /// That of a thread's outermost region.
    fn outermost(controls: Controls) -> Self {
        Self {
            size: 1,
            level: 0,
            active_level: 0,
            purpose: Purpose::Initial,
            called_by_program: false,
            bind: Bind::False,
            leader: Placement::default(),
            encountering: None,
            initial: None,
            controls,
            float_mode: None,
        }
    }
}

/// What members write as they pass constructs. All is zero at the start of a region.
#[derive(Default)]
struct Counters {
    barrier: AtomicU32,
    /// The barrier before the join that a tool's events need.
    closing: AtomicU32,
    singles: AtomicU64,
    broadcast: AtomicUsize,
    used_slots: AtomicBool,
}

/// The threads of one region.
pub struct Team {
    fork_join: Padded<ForkJoin>,
    /// The top counter at the end of a large region, which only the leader polls.
    joined: Padded<AtomicU32>,
    counters: Padded<Counters>,
    /// Tasks that have a priority, or were made ready by a thread from outside.
    pub(crate) shared_queue: Padded<Queue>,
    /// Detach events that are not yet fulfilled. Only the doctor reads it.
    pub(crate) open_events: Padded<AtomicU32>,
    /// Held while a task's ancestors are pruned.
    pub(crate) pruning: Padded<SpinLock<()>>,
    /// In an initial team: the workers that are busy beneath it, if there is a thread limit.
    busy_workers: Padded<AtomicU32>,

    // The rest is read far more often than written.
    pub(crate) signal: Signal,
    /// Whether the region has deferred a task. Until then, waiters do not look for any.
    pub(crate) tasking: AtomicBool,
    cancelled: AtomicBool,
    /// See [`crate::fork`].
    orphaned: AtomicBool,
    pub(crate) cancellable: bool,
    /// How many barriers precede the loop or sections that were last cancelled, plus one.
    cancelled_workshare: AtomicU64,
    config: UnsafeCell<RegionConfig>,
    pool: ThreadPool,
    pub(crate) slots: Chain,
    /// In an initial team: its number in its league, and the league's size.
    league: Cell<(u32, u32)>,
    this: Weak<Team>,
    /// What a tool sees of the region.
    pub view: RegionView,
}

// SAFETY: the leader writes `config`, `league`, `view`, the job and the pool only between regions,
// and the new epoch publishes them. Workers read them only between seeing that epoch and arriving
// at the join. The rest is atomic or locked.
unsafe impl Sync for Team {}
// SAFETY: nothing in a team is tied to the thread that drops it.
unsafe impl Send for Team {}

impl Team {
    /// A team that so far has only the calling thread, as its leader.
    fn new() -> Arc<Self> {
        let settings = settings();
        let team = Arc::new_cyclic(|this| Self {
            fork_join: Padded::default(),
            joined: Padded::default(),
            counters: Padded::default(),
            shared_queue: Padded::default(),
            open_events: Padded::default(),
            pruning: Padded::default(),
            busy_workers: Padded::default(),
            signal: Signal::default(),
            tasking: AtomicBool::new(false),
            cancelled: AtomicBool::new(false),
            orphaned: AtomicBool::new(false),
            cancellable: settings.cancellation,
            cancelled_workshare: AtomicU64::new(0),
            config: UnsafeCell::new(RegionConfig::outermost(settings.controls)),
            pool: ThreadPool::default(),
            slots: Chain::default(),
            league: Cell::new((0, 1)),
            this: this.clone(),
            view: RegionView::default(),
        });
        team.pool.add_leader(&team);
        team
    }

    #[inline]
    fn config(&self) -> &RegionConfig {
        // SAFETY: see `impl Sync`. No reference is kept from one region to the next.
        unsafe { &*self.config.get() }
    }

    #[inline]
    pub(crate) fn member_table(&self) -> &MemberTable {
        self.pool.member_table()
    }

    /// The top counter at the end of a region with this many workers. A few share the line that
    /// they poll, which saves a transfer. Many would all read it again before the leader could.
    #[inline]
    fn join_counter(&self, workers: u32) -> &AtomicU32 {
        if workers <= FAN_IN {
            &self.fork_join.arrivals
        } else {
            &self.joined
        }
    }

    /// A strong reference, for a thread that may outlive the region.
    pub(crate) fn share(&self) -> Arc<Self> {
        self.this.upgrade().expect("a team in use has an owner")
    }

    /// Relaxed: it is set while the process has one thread.
    #[inline]
    pub(crate) fn is_orphaned(&self) -> bool {
        self.orphaned.load(Relaxed)
    }

    /// How many threads the region has.
    #[inline]
    pub fn size(&self) -> u32 {
        self.config().size
    }

    /// How many parallel regions enclose this point, counting this one.
    pub fn level(&self) -> u32 {
        self.config().level
    }

    /// How many of those have more than one thread.
    pub fn active_level(&self) -> u32 {
        self.config().active_level
    }

    /// How its threads are spread over places.
    pub(crate) fn bind(&self) -> Bind {
        self.config().bind
    }

    /// What the team is for.
    pub fn purpose(&self) -> Purpose {
        self.config().purpose
    }

    /// Whether the program, not the runtime, calls the leader's part of the region.
    pub fn is_called_by_program(&self) -> bool {
        self.config().called_by_program
    }

    /// The task that started the region, unless this is a thread's outermost.
    pub fn encountering_task(&self) -> Option<&Task> {
        self.config().encountering.map(Link::get)
    }

    /// The innermost initial team, which may be this one.
    fn initial(&self) -> &Self {
        self.config().initial.map_or(self, Link::get)
    }
}
