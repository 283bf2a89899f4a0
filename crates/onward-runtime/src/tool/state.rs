//! Tracks a thread's `ompt_state_t` while a tool is present.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use super::{Endpoint, Event, InRuntime, State, Sync};
use crate::{Task, Thread};

/// Puts the thread's earlier state back when it is dropped.
#[must_use]
pub(crate) struct StateGuard<'a>(Option<(&'a Thread, Option<State>, InRuntime<'a>)>);

impl Drop for StateGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some((thread, state, _)) = self.0 {
            thread.view.state.set(state);
        }
    }
}

impl Thread {
    /// What the thread is doing, and what it waits for. Safe in a signal handler.
    pub fn state(&self) -> (State, usize) {
        match self.view.state.get() {
            _ if self.view.idle.get() => (State::Idle, 0),
            Some(state) => (state, self.view.wait_id.get()),
            None if self.described_task().team().level() == 0 => (State::WorkSerial, 0),
            None => (State::WorkParallel, 0),
        }
    }

    /// The task that the thread is running, unless it is a worker between regions. Safe in a signal
    /// handler.
    ///
    /// # Safety
    ///
    /// As for [`Thread::current_task`].
    pub unsafe fn visible_task(&self) -> Option<&Task> {
        (!self.view.idle.get()).then(|| self.described_task())
    }

    /// Sets the thread's state to a wait for `wait_id`, until the guard is dropped.
    #[inline(always)]
    pub(crate) fn enter_state(&self, state: State, wait_id: usize) -> StateGuard<'_> {
        StateGuard(self.observed.get().then(|| {
            let inside = self.inside_if_called();
            self.view.wait_id.set(wait_id);
            (self, self.view.state.replace(Some(state)), inside)
        }))
    }

    /// Sets the thread's state to working, as for a task that it runs while it waits.
    #[inline(always)]
    pub(crate) fn enter_work(&self) -> StateGuard<'_> {
        StateGuard(
            self.observed
                .get()
                .then(|| (self, self.view.state.take(), InRuntime(None))),
        )
    }

    /// Makes the thread idle, or sets it to work in a region.
    #[inline]
    pub(crate) fn set_idle(&self, idle: bool) {
        // A signal handler must see the change after the region is entered, and before it is left.
        compiler_fence(SeqCst);
        self.view.idle.set(idle);
        compiler_fence(SeqCst);
    }

    /// Runs `wait` as the whole of a barrier or a `taskwait`.
    #[inline(always)]
    pub(crate) fn synchronize<R>(&self, sync: Sync, wait: impl Fn() -> R) -> R {
        if self.observed.get() {
            self.synchronize_observed(sync, &wait)
        } else {
            wait()
        }
    }

    #[cold]
    fn synchronize_observed<R>(&self, sync: Sync, wait: &dyn Fn() -> R) -> R {
        let _inside = self.inside();
        self.emit(|| Event::Sync(sync, Endpoint::Begin));
        let result = self.report_wait(sync, wait);
        self.emit(|| Event::Sync(sync, Endpoint::End));
        result
    }

    /// Runs `wait` as the waiting part of a synchronisation.
    pub(crate) fn report_wait<R>(&self, sync: Sync, wait: impl FnOnce() -> R) -> R {
        let _waiting = self.enter_state(sync.state(), 0);
        self.emit(|| Event::SyncWait(sync, Endpoint::Begin));
        let result = wait();
        self.emit(|| Event::SyncWait(sync, Endpoint::End));
        result
    }
}
