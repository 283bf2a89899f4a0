//! Simple locks, nest locks, critical sections, and the lock behind wide atomic updates.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use onward_waits::{Kind, Record};

use crate::arch::{self, Padded, slot};
use crate::settings::{Replaced, settings};
use crate::sync::platform::Reason;
use crate::sync::spin::Spinner;
use crate::sync::word_lock;
use crate::tool::{self, Event, Mutex, MutexStep, State};
use crate::{Thread, message, wait};

/// The cap on a contender's exponential back-off, in `pause` instructions (about 1.5 µs). Backing
/// off lets the owner keep the cache line and take the lock again at full speed.
const LONGEST_BACK_OFF: u32 = 64;

/// A lock that records its owner. Zeroed memory is a free lock.
#[derive(Default)]
#[repr(transparent)]
pub struct Lock(AtomicU32);

/// A lock that the task which holds it may take again. Zeroed memory is a free lock.
#[derive(Default)]
#[repr(C)]
pub struct NestLock {
    lock: Lock,
    /// The high bits say which of the owning thread's tasks holds it, and the low bits how many
    /// times. Only that thread uses this, so every access is relaxed.
    holding: AtomicU32,
}

/// The lock behind atomic updates that are too wide for the processor.
pub static ATOMIC_LOCK: &Lock = &GLOBAL_LOCKS[0].0;

/// The lock of `critical` sections that have no name, where the compiler provides none.
pub static UNNAMED_CRITICAL: &Lock = &GLOBAL_LOCKS[1].0;

/// Padded against false sharing with other statics, some of which a waiter reads as it spins.
static GLOBAL_LOCKS: [Padded<Lock>; 2] = [const { Padded(Lock::new()) }; 2];

/// The calling thread's owner id, if it has joined the runtime and there is no tool. Otherwise
/// zero.
#[inline(always)]
fn quick_owner() -> u32 {
    arch::read_slot::<{ slot::OWNER }>() as u32
}

#[inline(always)]
fn locks_held() -> usize {
    arch::read_slot::<{ slot::LOCKS_HELD }>()
}

/// Counts a lock that the calling thread has taken.
#[inline(always)]
pub(crate) fn count_acquisition() {
    arch::write_slot::<{ slot::LOCKS_HELD }>(locks_held() + 1);
}

/// Undoes [`count_acquisition`].
#[inline(always)]
pub(crate) fn count_release() {
    // Saturating, because programs do unset locks that another thread has set.
    arch::write_slot::<{ slot::LOCKS_HELD }>(locks_held().saturating_sub(1));
}

impl Lock {
    /// A free lock.
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    /// Takes a simple lock, or enters a critical section or a wide atomic update.
    ///
    /// Here and in [`Lock::unset`] there is one branch, and every call is a tail call. A store
    /// would delay the atomic instruction, and each branch shortens the processor's view of the
    /// misses that follow it.
    #[inline(always)]
    pub fn set(&self, mutex: Mutex, hint: u32) {
        if word_lock::try_acquire_if_named(&self.0, quick_owner()) {
            count_acquisition();
        } else {
            self.set_in_steps(mutex, hint);
        }
    }

    #[cold]
    #[inline(never)]
    fn set_in_steps(&self, mutex: Mutex, hint: u32) {
        let thread = Thread::current();
        thread.report(MutexStep::Acquire { hint }, mutex, self);
        thread.acquire(self, mutex);
        thread.report(MutexStep::Acquired, mutex, self);
    }

    /// Undoes [`Lock::set`] or [`Thread::try_lock`].
    #[inline(always)]
    pub fn unset(&self, mutex: Mutex) {
        let (owner, was) = (quick_owner(), word_lock::free(&self.0));
        // Of all owners, only zero gets that bit by the subtraction.
        if word_lock::is_contended(was | owner.wrapping_sub(1)) {
            return self.finish_unsetting(mutex, was);
        }
        count_release();
    }

    #[cold]
    #[inline(never)]
    fn finish_unsetting(&self, mutex: Mutex, was: u32) {
        if word_lock::is_contended(was) {
            word_lock::wake_next(&self.0);
        }
        let thread = Thread::current();
        thread.report(MutexStep::Released, mutex, self);
        count_release();
    }

    fn id(&self) -> usize {
        self.0.as_ptr().addr()
    }

    fn record(&self, kind: Kind) -> Record {
        Record {
            object: self.id() as u64,
            ..wait::record(kind)
        }
    }

    pub(crate) fn is_held_by(&self, thread: &Thread) -> bool {
        word_lock::owner(&self.0) == thread.owner
    }

    /// Frees the lock in a forked child if its owner stayed in the parent. No other thread exists,
    /// so the store is relaxed.
    pub(crate) fn free_unless_held_by(&self, survivor: Option<&Thread>) {
        if !survivor.is_some_and(|thread| self.is_held_by(thread)) {
            self.0.store(0, Relaxed);
        }
    }
}

impl NestLock {
    /// A thread's unfinished tasks form a stack, so a task's height in it identifies the task.
    /// Twelve bits for that leave twenty for the count, and the lock fits the eight bytes that
    /// Clang gives it.
    const COUNT_BITS: u32 = 20;
    const COUNT: u32 = (1 << Self::COUNT_BITS) - 1;

    /// The underlying simple lock.
    pub fn base(&self) -> &Lock {
        &self.lock
    }

    /// The standard and libgomp give a nest lock to a task. libomp gives it to the whole thread.
    fn holder(thread: &Thread) -> u32 {
        match settings().replaced {
            Replaced::Llvm => 0,
            Replaced::Gnu | Replaced::Nothing => thread.task().height() << Self::COUNT_BITS,
        }
    }

    /// Takes the lock once more if the current task holds it, and returns the new count.
    fn reenter(&self, thread: &Thread) -> Option<u32> {
        let holding = self
            .lock
            .is_held_by(thread)
            .then(|| self.holding.load(Relaxed))?;
        if holding & !Self::COUNT != Self::holder(thread) {
            return None;
        }
        if holding & Self::COUNT == Self::COUNT {
            message::fail(format_args!(
                "a nest lock was set {} times and never unset",
                Self::COUNT
            ));
        }
        self.holding.store(holding + 1, Relaxed);
        Some((holding + 1) & Self::COUNT)
    }
}

impl Thread {
    #[inline]
    fn report(&self, step: MutexStep, mutex: Mutex, lock: &Lock) {
        self.emit(|| Event::Mutex {
            step,
            mutex,
            id: lock.id(),
        });
    }

    /// Reports a lock's initialisation to a tool. The hint is otherwise ignored.
    pub fn init_lock(&self, lock: &Lock, mutex: Mutex, hint: u32) {
        self.report(MutexStep::Init { hint }, mutex, lock);
    }

    /// Destroys a lock, and reports that to a tool.
    pub fn destroy_lock(&self, lock: &Lock, mutex: Mutex) {
        if lock.is_held_by(self) {
            count_release();
        }
        self.report(MutexStep::Destroy, mutex, lock);
    }

    /// Lets [`Lock::set`] and [`Lock::unset`] take their fast paths, if there is no tool. The
    /// thread has been installed.
    pub(crate) fn allow_quick_locks(&self) {
        if tool::is_absent() {
            arch::write_slot::<{ slot::OWNER }>(self.owner as usize);
        }
    }

    /// Takes a simple lock if it is free.
    #[inline]
    pub fn try_lock(&self, lock: &Lock) -> bool {
        self.report(MutexStep::Acquire { hint: 0 }, Mutex::TestLock, lock);
        let taken = self.try_acquire(lock);
        if taken {
            self.report(MutexStep::Acquired, Mutex::TestLock, lock);
        }
        taken
    }

    /// Takes a nest lock.
    pub fn lock_nested(&self, nest: &NestLock) {
        self.take_nested(nest, Mutex::NestLock);
    }

    /// Takes a nest lock unless another task holds it. Returns how often it is now held, or zero.
    pub fn try_lock_nested(&self, nest: &NestLock) -> u32 {
        self.take_nested(nest, Mutex::TestNestLock)
    }

    fn take_nested(&self, nest: &NestLock, mutex: Mutex) -> u32 {
        self.report(MutexStep::Acquire { hint: 0 }, mutex, &nest.lock);
        if let Some(count) = nest.reenter(self) {
            self.report(MutexStep::Reentered, mutex, &nest.lock);
            return count;
        }
        if mutex == Mutex::NestLock {
            self.acquire(&nest.lock, mutex);
        } else if !self.try_acquire(&nest.lock) {
            return 0;
        }
        nest.holding.store(NestLock::holder(self) + 1, Relaxed);
        self.report(MutexStep::Acquired, mutex, &nest.lock);
        1
    }

    /// Undoes one taking of a nest lock.
    pub fn unlock_nested(&self, nest: &NestLock) {
        let holding = nest.holding.load(Relaxed);
        if holding & NestLock::COUNT > 1 {
            nest.holding.store(holding - 1, Relaxed);
            self.report(MutexStep::Left, Mutex::NestLock, &nest.lock);
        } else {
            nest.lock.unset(Mutex::NestLock);
        }
    }

    #[inline]
    fn try_acquire(&self, lock: &Lock) -> bool {
        let taken = word_lock::try_acquire(&lock.0, self.owner);
        if taken {
            count_acquisition();
        }
        taken
    }

    /// Takes a lock and reports no event. A tool sees only the thread's state, if it has to wait.
    #[inline]
    pub(crate) fn acquire(&self, lock: &Lock, mutex: Mutex) {
        if !word_lock::try_acquire(&lock.0, self.owner) {
            self.acquire_contended(lock, mutex);
        }
        count_acquisition();
    }

    /// Undoes [`Thread::acquire`].
    pub(crate) fn release(&self, lock: &Lock) {
        word_lock::release(&lock.0);
        count_release();
    }

    #[cold]
    fn acquire_contended(&self, lock: &Lock, mutex: Mutex) {
        let (kind, state) = match mutex {
            Mutex::Critical => (Kind::Critical, State::WaitCritical),
            Mutex::Atomic => (Kind::Internal, State::WaitAtomic),
            Mutex::NestLock => (Kind::NestLock, State::WaitLock),
            _ => (Kind::Lock, State::WaitLock),
        };
        if kind == Kind::Critical && lock.is_held_by(self) {
            warn_of_reentry();
        }
        let _waiting = self.enter_state(state, lock.id());
        let (mut spinner, mut away) = (Spinner::default(), 1);
        let back_off = || {
            away = LONGEST_BACK_OFF.min(away * 2);
            spinner.spin_for(away)
        };
        word_lock::acquire(
            &lock.0,
            self.owner,
            back_off,
            &Reason::Recorded(lock.record(kind)),
        );
    }

    /// Whether the thread holds any lock of the program's.
    #[inline(always)]
    pub(crate) fn holds_a_lock(&self) -> bool {
        locks_held() != 0
    }
}

/// Warns that a thread has entered a critical section recursively, unless the doctor is watching
/// and will report it. The thread still blocks, since the rest of the program may finish without
/// it.
#[cold]
fn warn_of_reentry() {
    static WARNING: message::Once = message::Once::new();
    if std::env::var_os(onward_waits::WATCHED_VARIABLE).is_none() {
        WARNING.warn(
            "a thread entered a critical section from inside the same section, and waits for \
             itself forever; `onward attach` shows where",
        );
    }
}
