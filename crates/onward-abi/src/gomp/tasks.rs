//! `task`, `taskloop`, and the constructs that wait for tasks.

use std::alloc::Layout;

use onward_runtime::{Cancellable, Flags, Grain, NewTask, Space, Thread, message};
use smallvec::SmallVec;

use super::depend::Depend;
use super::loops::signed_space;
use super::reduction::{GOMP_taskgroup_reduction_register, Table};

const UNTIED: u32 = 1 << 0;
const FINAL: u32 = 1 << 1;
const MERGEABLE: u32 = 1 << 2;
const DEPEND: u32 = 1 << 3;
const PRIORITY: u32 = 1 << 4;
const UPWARD: u32 = 1 << 8;
const GRAINSIZE: u32 = 1 << 9;
const IF: u32 = 1 << 10;
const NOGROUP: u32 = 1 << 11;
const REDUCTION: u32 = 1 << 12;
const DETACH: u32 = 1 << 13;
const STRICT: u32 = 1 << 14;

/// Fills a task's data, the first argument, from what the construct captured.
type Copier = Option<unsafe extern "C" fn(*mut u8, *mut u8)>;

/// What a task construct passes ahead of its clauses.
#[derive(Clone, Copy)]
struct Body {
    code: usize,
    data: *mut u8,
    copier: Copier,
    size: usize,
    align: usize,
}

/// The start of a `taskloop`'s data.
#[repr(C)]
struct LoopHead {
    bounds: [u64; 2],
    reductions: Table,
}

#[inline]
fn task_flags(flags: u32, deferrable: bool) -> Flags {
    Flags::UNTIED.when(flags & UNTIED != 0)
        | Flags::FINAL.when(flags & FINAL != 0)
        | Flags::MERGEABLE.when(flags & MERGEABLE != 0)
        | Flags::UNDEFERRED.when(!deferrable)
}

impl Body {
    /// A task with its own copy of the data.
    #[inline(always)]
    unsafe fn copied(self, thread: &Thread, flags: Flags) -> NewTask {
        let layout = Layout::from_size_align(self.size, self.align)
            .unwrap_or_else(|_| message::fail("a task's data has an impossible size or alignment"));
        // Only the body runs the destructors of what a copier has constructed.
        let flags = flags | Flags::ALWAYS_RUNS.when(self.copier.is_some());
        // SAFETY: the callers hand the task over before they return.
        let task = unsafe { thread.new_task(layout, flags) };
        let own = task.data().cast::<u8>();
        // SAFETY: by the ABI, the data has that size, and the functions take it.
        unsafe {
            match self.copier {
                Some(copy) => copy(own, self.data),
                None if self.size != 0 => own.copy_from_nonoverlapping(self.data, self.size),
                None => {}
            }
            task.set_body(self.code, 0, own as usize);
        }
        task
    }

    unsafe fn taskloop(self, space: Space, flags: u32, grain: u64, priority: i32) {
        let thread = Thread::current();
        let _inside = thread.inside();
        let grain = match (flags & GRAINSIZE != 0, flags & STRICT != 0) {
            (true, true) => Grain::Exactly(grain),
            (true, false) => Grain::AtLeast(grain),
            (false, _) => Grain::Tasks(grain),
        };
        if flags & NOGROUP == 0 {
            // SAFETY: by the ABI, each construct that begins also ends, from the innermost.
            unsafe { thread.begin_taskgroup() };
            if flags & REDUCTION != 0 {
                // SAFETY: by the ABI, the data then has a table after the bounds.
                unsafe {
                    GOMP_taskgroup_reduction_register((*self.data.cast::<LoopHead>()).reductions)
                };
            }
        }
        thread.taskloop(space, grain, |chunk| {
            if thread.is_cancelled(Cancellable::Taskgroup) {
                return;
            }
            // SAFETY: by the ABI, the body is sound, and its data starts with the bounds.
            let task = unsafe {
                let task = self.copied(thread, task_flags(flags, flags & IF != 0));
                task.data()
                    .cast::<[u64; 2]>()
                    .write([space.value(chunk.first), space.stop(chunk)]);
                task
            };
            task.set_priority(priority);
            // SAFETY: `copied` gave it a body.
            unsafe { thread.spawn(task, &[]) };
        });
        if flags & NOGROUP == 0 {
            // SAFETY: by the ABI, each construct that begins also ends, from the innermost.
            unsafe { thread.end_taskgroup() };
        }
    }
}

/// [`GOMP_task`] with no copier, and no clause but those in `flags`. All its arguments are in
/// registers, and it has few of those to save.
#[inline(never)]
unsafe fn plain_task(code: usize, data: *mut u8, flags: Flags, size: usize, align: usize) {
    // SAFETY: by the ABI, the body is sound. The data is the task's until we return.
    unsafe {
        match Thread::try_current() {
            Some(thread) if thread.would_run_now(flags) => {
                thread.run_now(code, data as usize, flags)
            }
            _ => copied_task(code, data, flags, size, align),
        }
    }
}

#[inline(never)]
unsafe fn copied_task(code: usize, data: *mut u8, flags: Flags, size: usize, align: usize) {
    let thread = Thread::current();
    let body = Body {
        code,
        data,
        copier: None,
        size,
        align,
    };
    // SAFETY: by the ABI, the body is sound, and `copied` gives it to the task.
    unsafe { thread.spawn(body.copied(thread, flags), &[]) };
}

/// [`GOMP_task`] in general.
#[inline(never)]
unsafe extern "C" fn task_with_clauses(
    code: usize,
    data: *mut u8,
    copier: Copier,
    size: usize,
    align: usize,
    deferrable: bool,
    flags: u32,
    depend: Depend,
    priority: i32,
    event: *mut usize,
) {
    let (thread, own_flags) = (Thread::current(), task_flags(flags, deferrable));
    if copier.is_none() && flags & (DEPEND | DETACH) == 0 && thread.would_run_now(own_flags) {
        // SAFETY: by the ABI, the function takes the data, which is the task's until we return.
        return unsafe { thread.run_now(code, data as usize, own_flags) };
    }
    // A task with a copier would have to run, so in a cancelled group it is not made at all.
    if copier.is_some() && flags & DETACH == 0 && thread.is_cancelled(Cancellable::Taskgroup) {
        return;
    }
    let body = Body {
        code,
        data,
        copier,
        size,
        align,
    };
    let mut dependences = SmallVec::new();
    // SAFETY: by the ABI, the body is sound, the flags say which clauses there are, and a detached
    // task's data starts with its event.
    let task = unsafe {
        let task = body.copied(thread, own_flags);
        if flags & DETACH != 0 {
            *event = task.detach().0;
            if size >= size_of::<usize>() {
                task.data().cast::<usize>().write(*event);
            }
        }
        if flags & DEPEND != 0 {
            depend.decode(&mut dependences);
        }
        task
    };
    if flags & PRIORITY != 0 {
        task.set_priority(priority);
    }
    // SAFETY: `copied` gave it a body.
    unsafe { thread.spawn(task, &dependences) };
}

entry_points!(
    /// Older versions of GCC pass fewer arguments, and then do not set the flags that announce
    /// them.
    fn GOMP_task(
        code: usize,
        data: *mut u8,
        copier: Copier,
        size: usize,
        align: usize,
        deferrable: bool,
        flags: u32,
        depend: Depend,
        priority: i32,
        event: *mut usize,
    ) {
        // SAFETY: passed on from the caller.
        unsafe {
            if copier.is_none() && flags & (DEPEND | DETACH | PRIORITY) == 0 {
                return plain_task(code, data, task_flags(flags, deferrable), size, align);
            }
            task_with_clauses(
                code, data, copier, size, align, deferrable, flags, depend, priority, event,
            );
        }
    }

    fn GOMP_taskloop(
        code: usize,
        data: *mut u8,
        copier: Copier,
        size: usize,
        align: usize,
        flags: u32,
        grain: u64,
        priority: i32,
        start: i64,
        end: i64,
        step: i64,
    ) {
        // SAFETY: by the ABI, the body is sound.
        unsafe {
            Body {
                code,
                data,
                copier,
                size,
                align,
            }
            .taskloop(signed_space(start, end, step), flags, grain, priority)
        };
    }

    fn GOMP_taskloop_ull(
        code: usize,
        data: *mut u8,
        copier: Copier,
        size: usize,
        align: usize,
        flags: u32,
        grain: u64,
        priority: i32,
        start: u64,
        end: u64,
        step: u64,
    ) {
        let space = Space::until(start, end, step, flags & UPWARD != 0);
        // SAFETY: by the ABI, the body is sound.
        unsafe {
            Body {
                code,
                data,
                copier,
                size,
                align,
            }
            .taskloop(space, flags, grain, priority)
        };
    }

    fn GOMP_taskwait() {
        Thread::current().taskwait();
    }

    fn GOMP_taskwait_depend(depend: Depend) {
        let mut dependences = SmallVec::new();
        // SAFETY: by the ABI, it is a clause.
        unsafe { depend.decode(&mut dependences) };
        if !dependences.is_empty() {
            Thread::current().await_dependences(&dependences);
        }
    }

    fn GOMP_taskwait_depend_nowait(depend: Depend) {
        let mut dependences = SmallVec::new();
        // SAFETY: by the ABI, it is a clause.
        unsafe { depend.decode(&mut dependences) };
        Thread::current().spawn_marker(&dependences);
    }

    fn GOMP_taskyield() {
        Thread::current().taskyield();
    }

    fn GOMP_taskgroup_start() {
        // SAFETY: by the ABI, each construct that begins also ends, from the innermost.
        unsafe { Thread::current().begin_taskgroup() };
    }

    fn GOMP_taskgroup_end() {
        // SAFETY: by the ABI, each construct that begins also ends, from the innermost.
        unsafe { Thread::current().end_taskgroup() };
    }
);
