//! The per-thread state, and how one of the program's own threads registers and unregisters.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU32, compiler_fence};

use crate::arch::{self, slot};
use crate::link::Link;
use crate::places::AffinityKey;
use crate::settings::{Controls, Settings, settings};
use crate::sync::once_box::OnceBox;
use crate::sync::spin::SpinState;
use crate::tasks::{Flags, SpareGroups, Task};
use crate::team::{HotTeams, League, Member, Request, Strict, Team, TeamPosition};
use crate::tool::{self, ThreadView};
use crate::{fork, message};

/// A thread that uses the runtime. Every construct is a method of the calling thread's own.
pub struct Thread {
    /// Copies of what `member` knows, because they are asked for in inner loops.
    team_position: Cell<TeamPosition>,
    num: Cell<u32>,
    team_size: Cell<u32>,
    /// Alive for as long as the thread is inside the member's region.
    member: Cell<Link<Member>>,
    /// Alive because it has not finished. Every query from a signal handler starts from this one
    /// word, so the handler never sees a half-finished task switch.
    task: Cell<Link<Task>>,
    /// How many tasks run inside that one, and have no descriptor yet. See `tasks::lazy`.
    pub(crate) lazy_tasks: Cell<u32>,
    /// Whether a tool gets this thread's events.
    pub(crate) observed: Cell<bool>,
    /// What this thread writes into a lock that it holds.
    pub(crate) owner: u32,
    index: u32,
    /// The place that the thread is bound to.
    pub(crate) place: Cell<Option<u32>>,
    /// What `OMP_DISPLAY_AFFINITY` last showed of the thread, by level.
    pub(crate) displayed_affinity: Cell<Vec<Option<AffinityKey>>>,
    /// Clauses that the program has given ahead of its next `parallel` construct.
    pub next_request: Cell<Request>,
    /// The `strict` modifier among those.
    pub next_strict: Cell<Option<Strict>>,
    /// Likewise, of its next `teams` construct.
    pub next_league: Cell<League>,
    /// See [`Thread::under_label`], in whose frame it lives.
    pub(crate) label: Cell<Option<Link<onward_waits::Label>>>,
    pub(crate) teams: HotTeams,
    pub(crate) serial_teams: HotTeams,
    pub(crate) spare_groups: SpareGroups,
    pub(crate) spin_state: SpinState,
    pub(crate) view: ThreadView,
}

impl Thread {
    /// The calling thread, which joins the runtime if this is its first call.
    ///
    /// The reference cannot leave the thread, and outlasts its thread-local destructors.
    #[inline(always)]
    pub fn current() -> &'static Self {
        Self::try_current().unwrap_or_else(Self::join_runtime)
    }

    /// The calling thread, if it has joined the runtime. Safe in a signal handler.
    #[inline(always)]
    pub fn try_current() -> Option<&'static Self> {
        // SAFETY: the slot is zero or holds the thread's own `Thread`, and is cleared before that
        // is dropped.
        unsafe { (arch::read_slot::<{ slot::THREAD }>() as *const Self).as_ref() }
    }

    pub(crate) fn new(member: Link<Member>) -> Self {
        // Only has to be unique, so relaxed.
        static NEXT_INDEX: AtomicU32 = AtomicU32::new(0);
        Self {
            team_position: Cell::new(TeamPosition::ALONE),
            num: Cell::new(0),
            team_size: Cell::new(1),
            member: Cell::new(member),
            task: Cell::new(member.implicit_task()),
            lazy_tasks: Cell::new(0),
            observed: Cell::new(false),
            owner: fork::lock_owner(),
            index: NEXT_INDEX.fetch_add(1, Relaxed) & i32::MAX as u32,
            place: Cell::new(None),
            displayed_affinity: Cell::default(),
            next_request: Cell::default(),
            next_strict: Cell::default(),
            next_league: Cell::default(),
            label: Cell::new(None),
            teams: HotTeams::default(),
            serial_teams: HotTeams::default(),
            spare_groups: SpareGroups::default(),
            spin_state: SpinState::default(),
            view: ThreadView::default(),
        }
    }

    /// Makes this the calling thread's `Thread`.
    ///
    /// # Safety
    ///
    /// It stays where it is until [`Thread::leave_runtime`].
    pub(crate) unsafe fn install(&self) {
        arch::write_slot::<{ slot::THREAD }>(std::ptr::from_ref(self) as usize);
        self.allow_quick_locks();
    }

    #[cold]
    #[inline(never)]
    fn join_runtime() -> &'static Self {
        let settings = settings();
        let (teams, member) = HotTeams::with_initial_team(settings);
        let thread = Box::leak(Box::new(Self {
            serial_teams: teams,
            ..Self::new(member)
        }));
        // SAFETY: the box is freed only by `thread_ended`, after `leave_runtime`.
        unsafe { thread.install() };
        // SAFETY: the key is valid, and its destructor expects a leaked `Thread`.
        unsafe { libc::pthread_setspecific(exit_key(), std::ptr::from_mut(thread).cast()) };
        thread.bind_on_first_use();
        tool::attach_thread(thread);
        thread.allow_quick_locks();
        thread
    }

    /// Ends the thread's workers, tells a tool, and empties the slot.
    pub(crate) fn leave_runtime(&self) {
        self.teams.stop_idle_workers();
        tool::detach_thread(self);
        arch::write_slot::<{ slot::OWNER }>(0);
        arch::write_slot::<{ slot::THREAD }>(0);
    }

    /// The thread's number in its team.
    #[inline]
    pub fn num(&self) -> u32 {
        self.num.get()
    }

    /// How many threads its team has.
    #[inline]
    pub fn team_size(&self) -> u32 {
        self.team_size.get()
    }

    /// The thread number and team size that the `omp_*` routines report.
    #[inline]
    pub fn team_position(&self) -> TeamPosition {
        self.team_position.get()
    }

    /// A number that no other thread of the process has. The first thread to join has zero.
    #[inline]
    pub fn index(&self) -> u32 {
        self.index
    }

    /// The task that the thread is running, through which a tool sees its team and its ancestors.
    ///
    /// # Safety
    ///
    /// No reference that comes of it is used once that task has finished, or on another thread.
    #[inline]
    pub unsafe fn current_task(&self) -> &Task {
        self.described_task()
    }

    /// What kind of task the thread is running.
    #[inline]
    pub fn task_flags(&self) -> Flags {
        self.task().flags()
    }

    /// Whether that task is final.
    #[inline]
    pub fn is_in_final_task(&self) -> bool {
        self.described_task().flags().has(Flags::FINAL)
    }

    /// Whether a `task` construct made that task.
    #[inline]
    pub fn is_in_explicit_task(&self) -> bool {
        self.lazy_tasks.get() != 0 || !self.described_task().is_implicit()
    }

    /// Where that task's data starts, which also tells it from every other task that is alive.
    #[inline]
    pub fn task_data(&self) -> *mut u8 {
        self.task().data().cast()
    }

    /// The tool's word for that task.
    pub fn task_tool_data(&self) -> *mut u64 {
        self.task().view.data.as_ptr()
    }

    /// How many parallel regions enclose the thread.
    pub fn level(&self) -> u32 {
        self.team().level()
    }

    /// How many of those have more than one thread.
    pub fn active_level(&self) -> u32 {
        self.team().active_level()
    }

    /// The number of the enclosing team in its league, and how many teams that has.
    pub fn league(&self) -> (u32, u32) {
        self.team().league()
    }

    /// The task that the thread is running. The reference is good until that task finishes.
    #[inline]
    pub(crate) fn task(&self) -> &Task {
        self.task_link().get()
    }

    #[inline]
    pub(crate) fn task_link(&self) -> Link<Task> {
        if self.lazy_tasks.get() != 0 {
            self.describe_lazy_tasks();
        }
        self.task.get()
    }

    /// The innermost task that has a descriptor, for what lazy tasks have in common with it. Unlike
    /// [`Thread::task`], this changes nothing, and so is safe in a signal handler.
    #[inline]
    pub(crate) fn described_task(&self) -> &Task {
        self.task.get().get()
    }

    #[inline]
    pub(crate) fn member(&self) -> &Member {
        self.member.get().get()
    }

    /// The team of the innermost region. The reference is good until that region ends.
    #[inline]
    pub(crate) fn team(&self) -> &Team {
        self.member().team()
    }

    /// The control variables of the current task.
    #[inline]
    pub fn controls(&self) -> Controls {
        self.described_task().controls.get()
    }

    /// Changes the control variables of the current task.
    pub fn change_controls(&self, change: impl FnOnce(&mut Controls)) {
        let mut controls = self.controls();
        change(&mut controls);
        self.task().controls.set(controls);
    }

    /// Goes on with another task of the same member.
    #[inline]
    pub(crate) fn switch_task(&self, task: Link<Task>) {
        // A signal handler on this thread must find the task filled in.
        compiler_fence(Release);
        self.task.set(task);
    }

    /// Goes on with a task of another team.
    #[inline]
    pub(crate) fn switch_team(&self, task: Link<Task>) {
        let member = task.member();
        self.member.set(member);
        self.team_position.set(member.team_position());
        self.num.set(member.num);
        self.team_size.set(member.team().size());
        self.switch_task(task);
    }
}

/// The key whose destructor runs when a thread of the program's ends. A key is used, not
/// `thread_local!`, because its destructor runs after those of C++ and Rust, which may still use
/// OpenMP, and runs again if a later destructor does.
fn exit_key() -> libc::pthread_key_t {
    struct Key(libc::pthread_key_t);

    impl Drop for Key {
        fn drop(&mut self) {
            // SAFETY: only the loser of a race to make the key is dropped, unused.
            unsafe { libc::pthread_key_delete(self.0) };
        }
    }

    static KEY: OnceBox<Key> = OnceBox::new();
    let make = || {
        let mut key = 0;
        // SAFETY: `key` is writable, and the library is never unloaded.
        if unsafe { libc::pthread_key_create(&mut key, Some(thread_ended)) } != 0 {
            message::fail("cannot start: the program has used up all of its pthread keys");
        }
        Key(key)
    };
    KEY.get_or_init(make).0
}

unsafe extern "C" fn thread_ended(thread: *mut c_void) {
    // SAFETY: `join_runtime` stored a leaked box under the key, and glibc passes it once.
    let thread = unsafe { Box::from_raw(thread.cast::<Thread>()) };
    thread.leave_runtime();
    if !thread.is_outermost() || thread.task().has_descendants() {
        // It ended inside a region or a task, or has detached tasks, which other threads may still
        // use.
        Box::leak(thread);
    }
}

/// Process-wide initialisation, run by the thread that won the race to read the settings.
pub(crate) fn start_process(settings: &Settings) {
    crate::sync::spin::configure(settings.spin_time, settings.cores);
    fork::prepare();
}
