//! The routines that query the current team and task.

use onward_runtime::{CompletionEvent, TeamPosition, Thread};

fn ancestor(level: i32) -> Option<TeamPosition> {
    Thread::current().ancestor(level.try_into().ok()?)
}

entry_points!(
    fn omp_get_thread_num() -> u32 {
        Thread::try_current().map_or(0, |thread| thread.team_position().num)
    }

    fn omp_get_num_threads() -> u32 {
        Thread::current().team_position().threads
    }

    fn omp_in_parallel() -> i32 {
        Thread::try_current()
            .is_some_and(|thread| thread.active_level() > 0)
            .into()
    }

    fn omp_get_level() -> u32 {
        Thread::current().level()
    }

    fn omp_get_active_level() -> u32 {
        Thread::current().active_level()
    }

    fn omp_get_ancestor_thread_num(level: i32) -> i32 {
        ancestor(level).map_or(-1, |ancestor| ancestor.num.cast_signed())
    }

    fn omp_get_team_size(level: i32) -> i32 {
        ancestor(level).map_or(-1, |ancestor| ancestor.threads.cast_signed())
    }

    fn omp_get_team_num() -> u32 {
        Thread::current().league().0
    }

    fn omp_get_num_teams() -> u32 {
        Thread::current().league().1
    }

    fn omp_in_final() -> i32 {
        Thread::current().is_in_final_task().into()
    }

    fn omp_in_explicit_task() -> i32 {
        Thread::current().is_in_explicit_task().into()
    }

    fn omp_fulfill_event(event: CompletionEvent) {
        // SAFETY: by the standard, it is a task's event, and is fulfilled once.
        unsafe { event.fulfil() };
    }
);
