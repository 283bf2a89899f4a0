//! Tells from a sampled stack whether a thread works or waits, and for what. Spinning is waiting.
//!
//! Only the frames beneath the innermost code that is no library's count. A frame further out may be
//! that of a wait which has found work to do meanwhile.

use onward_stacks::{Frame, Poll, Role};

use super::futex::Waiter;
use super::glibc::{FUTEX_FRAMES, entry_named, is_c_library};
use super::library::matches;
use super::table;
use crate::snapshot::profile::{Construct, Doing, Guarded, Pool};
use crate::snapshot::{Library, LockKind};

const TASK: Doing = Doing::Overhead(Construct::Task);

/// It is linked into a program, so only its functions' names tell it.
const RAYON: Pool = Pool {
    library: "Rayon",
    variable: "RAYON_NUM_THREADS",
};

/// What the functions of OpenMP runtimes do. The first entry that fits counts, and any other function
/// waits for the team. A `*` at either end stands for anything.
#[rustfmt::skip]
const OPENMP: &[(Doing, &[&str])] = &[
    (Doing::Lock(Guarded::Critical), &["*_critical*"]),
    (Doing::Lock(Guarded::Data), &[
        "*omp_set_lock*", "*omp_unset_lock*", "*set_nest_lock*", "*omp_test_lock*", "*_atomic_*",
        "*kmpc_ordered*", "*GOMP_ordered_*", "*::acquire_contended*",
    ]),
    (Doing::Threads, &[
        "*wait*", "*barrier*", "*::find_task*", "*::steal*", "*end_taskgroup*", "*taskgroup_end*",
        "*execute_tasks*",
    ]),
    (TASK, &["*GOMP_task*", "*omp_task*", "*taskloop*", "onward_runtime::tasks::*"]),
    (Doing::Threads, &["*GOMP_loop_end*", "*GOMP_parallel*"]),
    (Doing::Overhead(Construct::Chunk), &["*GOMP_loop_*", "*_dispatch_*", "*::next_chunk*", "*for_static_*"]),
    (Doing::Work, &["*omp_get_*", "*threadprivate*", "*omp_alloc*", "*omp_free*"]),
];

/// The same for other libraries, whose other functions are work.
#[rustfmt::skip]
const OTHERS: &[(Doing, &[&str])] = &[
    (Doing::Lock(Guarded::Gil), &["take_gil", "drop_gil"]),
    (Doing::Lock(Guarded::Data), &[
        "*lll_lock_wait*", "*lll_lock_wake*", "*Mutex::wake*", "*RawMutex::unlock_slow*",
        "*RawRwLock::*", "*RwLock::wake_writer*", "*::acquire_contended*",
    ]),
    (Doing::Overhead(Construct::Thread), &["pthread_create*", "*::_M_start_thread*"]),
    (Doing::Threads, &[
        "*sched_yield", "pthread_join", "*pthread_clockjoin*", "blas_thread_server", "exec_blas*",
        "inner_thread", "inner_advanced_thread", "onward_runtime::sync::*", "rayon_core::sleep::*",
        "*WorkerThread::wait_until_cold", "*WorkerThread::find_work", "*WorkerThread::steal",
        "*::receive_or_steal_task",
    ]),
];

/// Functions that take or release a lock at once, unless they call on.
#[rustfmt::skip]
const LOCKING: &[&str] = &[
    "*pthread_mutex_*", "*pthread_rwlock_*", "*pthread_spin_*", "mtx_*", "*Mutex::lock",
    "*Mutex::unlock",
];

/// Parts of the names, in lower case, of the functions of locks and atomics in any language.
#[rustfmt::skip]
const LOCK_WORDS: &[&str] = &[
    "lock", "mutex", "mtx_", "guard", "atomic", "__sync_", "__aarch64_", "futex", "syscall", "sem_",
    "acquire", "release", "__enter__", "__exit__", "drop",
];

#[rustfmt::skip]
const ALLOCATOR: &[&str] = &["*malloc", "*calloc", "*realloc", "*memalign", "free", "cfree", "*_free"];

/// Functions under which a process starts or ends.
#[rustfmt::skip]
const START_UP: &[&str] = &[
    "MPI_Init*", "PMPI_Init*", "_find_and_load", "Py_Initialize*",
    "Py_FinalizeEx", "dlopen", "_dl_start*", "_dl_init", "exit",
];

/// What moves or reduces data within a call of MPI, and so is no wait.
#[rustfmt::skip]
const TRANSFERS: &[&str] = &[
    "*memcpy*", "*memmove*", "process_vm_*", "ompi_op_*", "*_pack*", "*_unpack*", "MPIR_SUM",
];

/// How a thread was caught.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Caught {
    /// In its own code, which may be a loop that polls.
    Running(Option<Poll>),
    InKernel,
    /// Asleep on a futex, or until a child ends.
    Blocked,
    /// Asleep in any other call.
    Asleep,
}

/// What one frame says of its thread. It is worked out once for each function.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Clue {
    doing: Option<Doing>,
    /// The library whose calls are waits, if it is in one.
    calls: Option<Library>,
    /// The pool of threads that its library has.
    pub pool: Option<Pool>,
    is_inlined: bool,
    pub is_users: bool,
    in_c_library: bool,
    locks: bool,
    allocates: bool,
    starts_up: bool,
    transfers: bool,
    /// It is part of the pipes between Python's processes.
    passes_work: bool,
}

impl Clue {
    pub fn of(frame: &Frame) -> Self {
        let module = frame.module_name().unwrap_or_default();
        let name = frame.function.as_deref().unwrap_or_default();
        let is = |patterns: &[&str]| {
            !frame.user && patterns.iter().any(|pattern| matches(pattern, name))
        };
        let look_up =
            |table: &[(Doing, &[&str])]| Some(table.iter().find(|(_, names)| is(names))?.0);
        let in_c_library = is_c_library(module);
        let in_runtime = table::role(module) == Role::Openmp;
        let waiter = || match in_c_library {
            true => entry_named(name).filter(|_| name != "syscall"),
            false => table::waiter(frame).filter(|_| !frame.user),
        };
        let doing = match in_runtime {
            true => look_up(OPENMP),
            false => look_up(OTHERS).or_else(|| match waiter()? {
                Waiter::Lock(LockKind::Once) | Waiter::Event(_) => Some(Doing::Threads),
                Waiter::Lock(_) => Some(Doing::Lock(Guarded::Data)),
            }),
        };
        let is_collective = name.starts_with("c10d::") && name.ends_with("::wait");
        Self {
            doing,
            calls: is_collective
                .then_some(Library::Torch)
                .or(table::called_library(module)),
            pool: table::pool(module).or(name.starts_with("rayon_core::").then_some(RAYON)),
            is_inlined: frame.inlined,
            is_users: frame.user,
            in_c_library,
            locks: is(LOCKING),
            allocates: is(ALLOCATOR),
            starts_up: is(START_UP),
            transfers: is(TRANSFERS),
            passes_work: frame
                .file
                .as_ref()
                .is_some_and(|file| file.ends_with("/multiprocessing/connection.py")),
        }
    }

    /// Whether it is a frame of an OpenMP runtime.
    pub fn in_runtime(&self) -> bool {
        self.calls == Some(Library::Openmp)
    }

    pub fn in_c_library(&self) -> bool {
        self.in_c_library
    }
}

/// Whether a frame is part of what programs run on, and so says little about any one of them.
pub(crate) fn is_runtimes(frame: &Frame) -> bool {
    // Open MPI's plug-ins have names of their own.
    let is_known =
        |module: &str| table::role(module) != Role::Program || module.starts_with("mca_");
    frame.module_name().is_some_and(is_known) || frame.function.as_deref() == Some("_start")
}

/// Whether a function is there to take or release a lock, as against one that has a lock inside.
pub(crate) fn is_locks_own(frame: &Frame) -> bool {
    let name = frame.function.as_deref().unwrap_or_default().to_lowercase();
    let clue = Clue::of(frame);
    clue.doing.is_some() || clue.in_runtime() || LOCK_WORDS.iter().any(|word| name.contains(word))
}

/// What a thread does whose frames give these clues, innermost first.
pub(crate) fn doing(stack: &[Clue], caught: Caught) -> Doing {
    let is_asleep = matches!(caught, Caught::Blocked | Caught::Asleep);
    if stack.iter().any(|clue| clue.starts_up) {
        return if is_asleep {
            Doing::Outside
        } else {
            Doing::StartUp
        };
    }
    let called = |library| stack.iter().rposition(|clue| clue.calls == Some(library));
    if let Some(entry) = called(Library::Mpi).or(called(Library::Torch)) {
        let transfers = !is_asleep && stack[..entry].iter().any(|clue| clue.transfers);
        return if transfers { Doing::Work } else { Doing::Ranks };
    }
    if is_asleep && stack.iter().any(|clue| clue.passes_work) {
        return Doing::Threads;
    }
    if caught == Caught::Asleep || called(Library::Cuda).is_some() {
        return Doing::Outside;
    }
    let in_c = stack.iter().take_while(|clue| clue.in_c_library).count();
    let in_runtime = stack[in_c..]
        .iter()
        .take_while(|clue| clue.in_runtime())
        .count();
    let inner = match in_runtime {
        0 => beneath_program(stack, in_c, is_asleep),
        _ => &stack[..in_c + in_runtime],
    };
    let mut said = inner.iter().filter_map(|clue| clue.doing);
    let lock = said.clone().rfind(|doing| matches!(doing, Doing::Lock(_)));
    let named = match in_runtime {
        // A condition takes its mutex again, and the GIL is built on a condition.
        0 => said.next_back(),
        _ => lock.or(said.next()).or(Some(Doing::Threads)),
    };
    // The entry of a lock that has called nothing, and does not poll, has met no holder.
    let frames = inner.iter().filter(|clue| !clue.is_inlined).count();
    let is_entry = match in_runtime {
        0 => inner.iter().any(|clue| clue.locks),
        _ => lock.is_some() && frames == 1,
    };
    let is_slow = inner.iter().any(|clue| clue.doing.is_some() && !clue.locks) && in_runtime == 0;
    match (named, caught) {
        (None | Some(Doing::Lock(_)), Caught::Running(None)) if is_entry && !is_slow => {
            Doing::Locking
        }
        (Some(Doing::Lock(_)), _) | (None, Caught::Blocked)
            if inner.iter().any(|clue| clue.allocates) =>
        {
            Doing::Lock(Guarded::Allocator)
        }
        (Some(Doing::Overhead(_)), Caught::Blocked) => Doing::Threads,
        (Some(doing), _) => doing,
        (None, Caught::Running(Some(Poll::Lock))) => Doing::Lock(Guarded::Data),
        (None, Caught::InKernel | Caught::Blocked | Caught::Running(Some(_))) if is_entry => {
            Doing::Lock(Guarded::Data)
        }
        (None, Caught::Running(Some(Poll::Flag)) | Caught::Blocked) => Doing::Threads,
        (None, _) => Doing::Work,
    }
}

/// The `in_c` frames of the C library, and those of other libraries in the function that called it.
/// A sleep may be wrapped more deeply.
fn beneath_program(stack: &[Clue], in_c: usize, is_asleep: bool) -> &[Clue] {
    let mut functions = if is_asleep { FUTEX_FRAMES } else { 1 };
    let is_inside = |clue: &&Clue| {
        let is_inside = functions > 0 && !clue.is_users && !clue.in_runtime();
        functions = functions.saturating_sub(usize::from(!clue.is_inlined));
        is_inside
    };
    &stack[..in_c + stack[in_c..].iter().take_while(is_inside).count()]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Frames are given as `module:function`, innermost first.
    fn judge(frames: &str, caught: Caught) -> Doing {
        let clue = |word: &str| {
            let (module, function) = word.split_once(':').unwrap();
            Clue::of(&Frame {
                module: Some(module.into()),
                function: Some(function.into()).filter(|name: &String| !name.is_empty()),
                user: module == "app" && !function.contains("::"),
                ..Frame::default()
            })
        };
        doing(&Vec::from_iter(frames.split(' ').map(clue)), caught)
    }

    #[test]
    fn only_the_frames_beneath_the_program_say_what_a_thread_does() {
        use Caught::{Asleep, Blocked, InKernel};
        let (running, data) = (Caught::Running(None), Doing::Lock(Guarded::Data));
        #[rustfmt::skip]
        let cases = [
            ("libm.so:sqrt app:body libgomp.so:GOMP_barrier app:main", running, Doing::Work),
            ("libc.so:sched_yield libgomp.so: libgomp.so:GOMP_parallel app:main", InKernel, Doing::Threads),
            ("libgomp.so: libgomp.so:GOMP_critical_start app:body", running, Doing::Lock(Guarded::Critical)),
            ("libgomp.so:GOMP_critical_start app:body libgomp.so:", running, Doing::Locking),
            ("libc.so:malloc libgomp.so:GOMP_task app:body", running, TASK),
            ("libc.so:pthread_mutex_lock app:add", running, Doing::Locking),
            ("libc.so: libc.so:pthread_mutex_lock app:add", Blocked, data),
            ("libc.so: libc.so:pthread_mutex_unlock app:add", InKernel, data),
            ("libc.so:__lll_lock_wait libc.so:pthread_cond_wait app:pop", Blocked, Doing::Threads),
            ("libc.so:__lll_lock_wait_private libc.so:malloc app:grow", Blocked, Doing::Lock(Guarded::Allocator)),
            ("libc.so:malloc app:grow", running, Doing::Work),
            ("libc.so:syscall app:std::Mutex::lock_contended app:add", Blocked, data),
            ("app:rayon::bridge app:rayon_core::WorkerThread::wait_until_cold", running, Doing::Work),
            ("app:take", Caught::Running(Some(Poll::Lock)), data),
            ("mca_btl.so:poll libmpi.so:MPI_Allreduce app:main", running, Doing::Ranks),
            ("libc.so:__memmove_avx libmpi.so:MPI_Bcast app:main", running, Doing::Work),
            ("libc.so:usleep libmpi.so:MPI_Init app:main", Asleep, Doing::Outside),
            ("libc.so:read app:main", Asleep, Doing::Outside),
        ];
        for (frames, caught, expected) in cases {
            assert_eq!(judge(frames, caught), expected, "{frames}");
        }
    }
}
