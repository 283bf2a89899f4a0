//! Who runs a one-time initialisation. Its flag does not say, but the runner's stack does.

use onward_stacks::{Frame, PhysicalFrame, Space};

use super::futex::is_initialiser_entry;
use super::process::Seen;
use super::target::Target;
use crate::snapshot::{Activity, Holder, LockKind, Tid, Wait};

/// `pthread_once` has a frame of about 100 bytes.
const LARGEST_ONCE_FRAME: u64 = 512;

/// Fills in the holders of the initialisations that `threads` wait for.
pub(super) fn find_holders(target: &Target, space: &Space, threads: &mut [Seen]) {
    let mut found: Vec<(u64, Holder)> = Vec::new();
    for index in 0..threads.len() {
        let waiter = &threads[index];
        let Some(Wait::Lock(lock)) = waiter.thread.wait() else {
            continue;
        };
        if !matches!(lock.kind, LockKind::Once | LockKind::StaticGuard) {
            continue;
        }
        let flag = lock.object.address;
        let known = found
            .iter()
            .find(|(address, _)| *address == flag)
            .map(|&(_, holder)| holder);
        let holder = known.unwrap_or_else(|| {
            let holder = match lock.kind {
                LockKind::StaticGuard => static_runner(space, waiter, threads),
                _ => once_runner(target, space, waiter, threads, flag),
            };
            holder.unwrap_or(Holder::Unknown)
        });
        found.push((flag, holder));
        if let Activity::Waiting(Wait::Lock(lock)) = &mut threads[index].thread.activity {
            lock.holder = holder;
        }
    }
}

/// The runner is further down the function that the waiter sleeps in. In glibc's it has pushed a
/// cleanup handler whose argument is the flag, which tells it from the runners of other flags.
fn once_runner(
    target: &Target,
    space: &Space,
    waiter: &Seen,
    threads: &[Seen],
    flag: u64,
) -> Option<Holder> {
    let entry = space
        .symbols(&waiter.stack)
        .into_iter()
        .find(is_initialiser_entry);
    let depth = entry.map_or(0, |frame| frame.depth);
    let function = space.function_bounds(waiter.stack.get(depth)?.address())?;
    let runners = threads.iter().flat_map(|seen| {
        let inside = seen
            .stack
            .iter()
            .skip(depth + 1)
            .filter(|frame| !frame.guessed && function.contains(&frame.address()));
        inside.map(|frame| (seen.thread.tid, frame))
    });
    let has_cleanup = |frame: &PhysicalFrame| {
        let size = frame
            .cfa?
            .checked_sub(frame.registers.sp())?
            .min(LARGEST_ONCE_FRAME);
        let slots: Vec<u64> =
            bytemuck::pod_collect_to_vec(&target.bytes(frame.registers.sp(), size as usize)?);
        let is_function = |address| {
            space
                .function_bounds(address)
                .is_some_and(|bounds| bounds.start == address)
        };
        Some(
            slots
                .windows(2)
                .any(|pair| pair[1] == flag && is_function(pair[0])),
        )
    };
    let runners: Vec<(Tid, &PhysicalFrame)> = runners.collect();
    match runners
        .iter()
        .find(|(_, frame)| has_cleanup(frame) == Some(true))
    {
        Some(&(tid, _)) => Some(Holder::Thread { tid }),
        None => match runners[..] {
            [(tid, _)] => Some(Holder::Likely { tid }),
            _ => None,
        },
    }
}

/// The runner is in the function that declares the static, at or after the declaration, and is not
/// waiting for it. Nobody else gets past the declaration, unless it lies in a branch.
fn static_runner(space: &Space, waiter: &Seen, threads: &[Seen]) -> Option<Holder> {
    let frames = space.frames(&waiter.stack);
    let declaration = frames.get(frames.iter().position(is_initialiser_entry)? + 1)?;
    let code = space.function_bounds(waiter.stack.get(declaration.depth)?.address())?;
    let is_inside = |frame: &Frame| {
        frame.function.is_some()
            && (&frame.function, &frame.file) == (&declaration.function, &declaration.file)
            && frame.line >= declaration.line
    };
    // For each candidate: whether it runs other code than the waiter, as another instance of a
    // template would, and its line.
    let mut candidates = Vec::new();
    for seen in threads {
        for pair in space.frames(&seen.stack).windows(2) {
            if is_inside(&pair[1]) && !is_initialiser_entry(&pair[0]) {
                let other_code = !code.contains(&seen.stack[pair[1].depth].address());
                candidates.push((other_code, pair[1].line, seen.thread.tid));
            }
        }
    }
    let &(other_code, line, tid) = candidates.iter().min()?;
    let all_seen = threads
        .iter()
        .all(|seen| seen.stack.last().is_some_and(|frame| frame.outermost));
    let only_one = all_seen && candidates.iter().all(|&(.., other)| other == tid);
    let exact = !other_code && line == declaration.line;
    Some(if line.is_some() && (exact || only_one) {
        Holder::Thread { tid }
    } else {
        Holder::Likely { tid }
    })
}
