//! The last steps of reading a process, be it live or in a core file: holders, calls and names.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::sample::Sample;
use super::{guards, sources};
use crate::recognise::{self, Inspector, Loaded, is_reserved, table};
use crate::snapshot::{Activity, Frame, Holder, Lock, LockKind, Process, Sources, Thread, Wait};

/// Functions through which a program can end another's wait from outside, or have that done.
#[rustfmt::skip]
const SIGNALLING: &[&str] = &[
    "kill", "killpg", "sigqueue", "tgkill", "pthread_kill", "pthread_cancel", "pidfd_send_signal",
    "syscall", "system", "popen", "posix_spawn", "posix_spawnp", "execl", "execlp", "execv",
    "execve", "execvp",
];
#[rustfmt::skip]
const EXITING: &[&str] = &[
    "exit", "_exit", "_Exit", "quick_exit", "abort", "err", "errx", "error", "raise", "kill",
    "syscall",
];
const ALARMING: &[&str] = &["alarm", "ualarm", "setitimer"];

/// The kernel cuts a name to this many bytes.
const LONGEST_TASK_NAME: usize = 15;

/// How many variables of one process are named. A name can take a search of the debug information,
/// and a report shows few.
const MOST_NAMES: usize = 64;

/// A lock is known by its start, and anything else by one of its words. The threads at one
/// condition variable sleep on different ones, and a loop that tries a mutex reads several.
const LARGEST_OBJECT: u64 = size_of::<libc::pthread_cond_t>() as u64;

/// Puts `threads` into `process`. A thorough look adds what only a report needs.
pub(super) fn complete(
    inspector: &Inspector,
    libraries: &Loaded,
    mut threads: Vec<Sample>,
    process: &mut Process,
    sources: &mut Sources,
) {
    find_initialisers(inspector, &mut threads);
    guards::find_owners(inspector, &mut threads);
    for object in (threads.iter_mut()).flat_map(|sample| sample.thread.objects_mut()) {
        if let Some(sharers) = &mut object.shared_with {
            *sharers = inspector.target.sharers(object.address);
        }
    }
    process.communicates |= inspector.is_rank && !process.forked && libraries.connects_ranks();
    process.communicates_alone =
        !inspector.is_rank && !process.forked && libraries.connects_ranks();
    if inspector.thorough {
        for Sample { thread, stack, .. } in &mut threads {
            thread.stack = inspector.space.frames(stack);
            table::describe(inspector, thread, stack);
        }
        name_objects(inspector, &mut threads);
        let all = threads.iter_mut().map(|sample| &mut sample.thread);
        tell_namesakes_apart(all.chain(&mut process.tasks).collect());
        sources::guess_lines(inspector, &mut threads);
        let sites = lock_sites(inspector, &threads, &process.tasks);
        process.lock_sites.extend(sites);
        if threads
            .iter()
            .any(|sample| sample.thread.script.is_some() && !sample.thread.service)
        {
            process.casualties = recognise::casualties(inspector);
        }
        find_abilities(inspector, process);
    }
    let physical: Vec<_>;
    (process.threads, physical) = (threads.into_iter())
        .map(|sample| (sample.thread, sample.stack))
        .unzip();
    if inspector.thorough {
        table::describe_process(inspector, process, &physical);
    }
    let stacks = process
        .threads_and_tasks()
        .flat_map(|thread| thread.stack.iter().chain(thread.retries_at.as_deref()));
    let frames = stacks.chain(process.lock_sites.values());
    let frames = frames.chain(process.communication.iter().flat_map(|calls| &calls.sites));
    let frames = frames.chain(process.streams.iter().flat_map(|streams| &streams.sites));
    let frames = frames.chain(
        process
            .exception
            .iter()
            .flat_map(|raised| &raised.traceback),
    );
    let raises = (process.casualties.iter()).filter_map(|gone| gone.raised_at.as_deref());
    let frames = frames.chain(raises);
    sources::quote_process(inspector, frames, sources);
}

/// Fills in the holders of the one-time initialisations that `threads` wait for.
fn find_initialisers(inspector: &Inspector, threads: &mut [Sample]) {
    let mut holders = HashMap::new();
    for waiter in &*threads {
        if let Some(Wait::Lock(lock)) = waiter.thread.wait()
            && matches!(lock.kind, LockKind::Once | LockKind::StaticGuard)
        {
            holders.entry(lock.object.address).or_insert_with(|| {
                let stacks = (threads.iter()).map(|sample| (sample.thread.tid, &sample.stack[..]));
                recognise::find_initialiser(inspector, lock, &waiter.stack, &Vec::from_iter(stacks))
            });
        }
    }
    for sample in threads {
        if let Activity::Waiting(Wait::Lock(lock)) = &mut sample.thread.activity
            && let Some(&holder) = holders.get(&lock.object.address)
        {
            lock.holder = holder;
        }
    }
}

/// Names the variables that `threads` wait on.
fn name_objects(inspector: &Inspector, threads: &mut [Sample]) {
    let mut names = BTreeMap::new();
    for Sample { thread, stack, .. } in threads
        .iter_mut()
        .filter(|sample| sample.thread.script.is_none())
    {
        for object in (thread.objects_mut().iter_mut()).filter(|object| object.name.is_none()) {
            if !names.contains_key(&object.address) && names.len() < MOST_NAMES {
                let name = inspector.space.variable_at(object.address, stack);
                names.insert(object.address, name.filter(|name| !is_reserved(name)));
            }
            object.name = names.get(&object.address).cloned().flatten();
        }
    }
}

/// Finds where the holders of the locks that `threads` wait for took them.
fn lock_sites(inspector: &Inspector, threads: &[Sample], tasks: &[Thread]) -> BTreeMap<u64, Frame> {
    let holders =
        (threads.iter().map(|sample| &sample.thread).chain(tasks)).filter_map(
            |thread| match thread.wait()? {
                Wait::Lock(Lock {
                    object,
                    holder: Holder::Thread { tid } | Holder::Likely { tid },
                    ..
                }) => Some((object.address, *tid)),
                _ => None,
            },
        );
    let site = |(address, tid)| {
        let compiled = || {
            let holder = threads.iter().find(|sample| sample.thread.tid == tid)?;
            inspector.space.lock_site(address, &holder.stack)
        };
        Some((
            address,
            recognise::lock_site(inspector, address).or_else(compiled)?,
        ))
    };
    let holders = BTreeMap::from_iter(holders).into_iter();
    holders.take(MOST_NAMES).filter_map(site).collect()
}

/// Fills in the process's full name, and what its code could do besides what it is seen to do.
fn find_abilities(inspector: &Inspector, process: &mut Process) {
    let (program, space) = (inspector.target.executable(), inspector.space);
    if process.name.len() == LONGEST_TASK_NAME && program.starts_with(&process.name) {
        process.name.clone_from(&program);
    }
    let imports = |names| space.imports(|module| !table::is_toolchain(module), names);
    process.had_threads = recognise::had_threads(inspector);
    process.can_signal = imports(SIGNALLING);
    process.can_exit = imports(EXITING);
    // An interpreter imports everything, whatever its script does.
    process.can_alarm =
        inspector.python().is_none() && space.imports(|module| module == program, ALARMING);
}

/// Threads that run one function call different variables by one name. Each is marked, so that a
/// report can add its address.
fn tell_namesakes_apart(mut threads: Vec<&mut Thread>) {
    let mut addresses = HashMap::<String, BTreeSet<u64>>::new();
    for object in threads.iter_mut().flat_map(|thread| thread.objects_mut()) {
        if let Some(name) = &object.name {
            addresses
                .entry(name.clone())
                .or_default()
                .insert(object.address);
        }
    }
    for thread in threads {
        let size = match thread.wait() {
            Some(Wait::Lock(_)) => 1,
            _ => LARGEST_OBJECT,
        };
        for object in thread.objects_mut() {
            let all = object.name.as_ref().map(|name| &addresses[name]);
            let mut extremes = all
                .into_iter()
                .flat_map(|all| all.first().into_iter().chain(all.last()));
            object.has_namesake = extremes.any(|address| address.abs_diff(object.address) >= size);
        }
    }
}
