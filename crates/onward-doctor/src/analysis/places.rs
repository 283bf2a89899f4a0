//! Chooses the few frames that make a finding's case, and says why each is shown.

use std::collections::BTreeMap;

use onward_stacks::Language;

use super::kind::Kind;
use super::rank_case::Deed;
use super::who::{Actor, Group, Who};
use crate::snapshot::{Casualty, Frame, Holder, Pid, Queued, Snapshot, Wait};

/// A finding that lists more places than this points at none.
const MOST_PLACES: usize = 10;

/// So many of those may be lines that raised an exception. The rest are left for the waits.
const MOST_RAISES: usize = 3;

/// The most frames shown of one thread. A longer chain loses its middle.
const LONGEST_CHAIN: usize = 5;

/// Words, besides "lock", in the names of the functions that programs wrap around a wait.
const WRAPPERS: [&str; 4] = ["acquire", "wait", "barrier", "guard"];

/// A frame that a finding points at.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Place {
    pub frame: Frame,
    pub purpose: Purpose,
    pub accuracy: Accuracy,
}

impl Place {
    pub(super) fn new(frame: &Frame, purpose: Purpose) -> Self {
        Self {
            frame: frame.clone(),
            purpose,
            accuracy: Accuracy::Exact,
        }
    }
}

/// Why a place is shown.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Purpose {
    /// The finding's only group waits here.
    Waits,
    /// The finding's only group loops here.
    Loops,
    /// These of the finding's groups stand here.
    Stand(Vec<Actor>),
    /// It called the place before it, through `skipped` frames that are not shown.
    Caller { skipped: usize },
    /// The thread that sleeps at the place before it tries again here.
    Retries,
    /// It entered the [`Context`].
    EntersContext,
    /// The thread took here the lock that it now waits for.
    TookOwnLock,
    /// `holder` took here the lock that `waiter` waits for.
    TookLock { holder: Who, waiter: Who },
    /// The victim with this index stands here.
    Victim(usize, Actor),
    /// The exception that ended this task or job was raised here.
    Raised(Box<Casualty>),
    /// A thread of the host waits here for the kernel.
    AwaitsKernel(Actor),
    /// A rank did something here that it has finished with.
    Earlier(Deed),
    /// Other code of the kernel that bears on its fault.
    KernelCode(onward_gpu::Relation),
    /// This was put in a stream here.
    Queued(Queued),
    /// A graph's conditional loop was added here.
    GraphLoop,
}

/// How sure the line of a place is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Accuracy {
    Exact,
    /// The compiler left no line, and this is the nearest.
    Nearest,
    /// The compiler merged the calls of several lines, and this is the first.
    Merged,
    /// This is another of those lines.
    Alternative,
}

/// A frame further out than a wait that explains it, such as a signal's boundary.
#[derive(Clone, Copy)]
pub(crate) struct Context {
    /// The index among the finding's threads.
    pub group: usize,
    /// The index in that group's stack.
    pub frame: usize,
}

/// Where locks were taken, by the holder's process and the lock's address.
pub(super) type LockSites = BTreeMap<(Pid, u64), Frame>;

/// Where `threads` took the locks that they wait for.
pub(super) fn lock_sites(threads: &[Group], snapshot: &Snapshot) -> LockSites {
    let mut sites = LockSites::new();
    for holders in threads.iter().take(MOST_PLACES) {
        for (_, key) in wanted_locks(holders, threads) {
            let (pid, address) = key;
            let site = snapshot
                .process(pid)
                .and_then(|process| process.lock_sites.get(&address));
            sites.extend(site.map(|site| (key, site.clone())));
        }
    }
    sites
}

/// Each of `threads` that waits for a lock of `holders`, with that lock's key in [`LockSites`].
fn wanted_locks<'a>(
    holders: &'a Group,
    threads: &'a [Group],
) -> impl Iterator<Item = (&'a Group, (Pid, u64))> {
    threads.iter().filter_map(|waiters| {
        let Some(Wait::Lock(lock)) = &waiters.wait else {
            return None;
        };
        let mut members = holders.members.iter();
        let holder = members.find(|member| matches!(lock.holder, Holder::Thread { tid } | Holder::Likely { tid } if tid == member.tid))?;
        Some((waiters, (holder.pid, lock.object.address)))
    })
}

/// The places of a finding. The callers in a `context`'s stack go as far as the line that entered it.
pub(super) fn choose(
    kind: Kind,
    threads: &[Group],
    victims: &[Group],
    sites: &LockSites,
    context: Option<Context>,
) -> Vec<Place> {
    let places_of = |(index, group): (usize, &Group)| {
        let context = context.filter(|context| context.group == index);
        let purpose = match &group.wait {
            _ if threads.len() > 1 || kind == Kind::RankMismatch => {
                Purpose::Stand(vec![group.actor.clone()])
            }
            Some(Wait::Loop(_)) => Purpose::Loops,
            _ => Purpose::Waits,
        };
        let mut chain = chain(group, purpose, length(kind, group, threads), context);
        if let Some(test) = group.retries_at.as_deref()
            && !chain.iter().any(|place| is_same_place(&place.frame, test))
        {
            chain.insert(chain.len().min(1), Place::new(test, Purpose::Retries));
        }
        if let Some(site) = lock_taken_by(group, threads, sites) {
            // The callers of the function that took the lock have no part in it.
            let in_locker = |Place { frame, .. }: &Place| {
                (&frame.file, &frame.function) == (&site.frame.file, &site.frame.function)
            };
            if let Some(last) = chain
                .iter()
                .rposition(in_locker)
                .filter(|_| context.is_none())
            {
                chain.truncate(last + 1);
            }
            chain.push(site);
        }
        chain
    };
    let shown = threads.iter().enumerate().take(MOST_PLACES);
    let mut chains: Vec<_> = shown.map(places_of).collect();
    // Each thread's own line comes before anybody's callers.
    if chains.iter().map(Vec::len).sum::<usize>() > MOST_PLACES {
        chains.iter_mut().for_each(|chain| chain.truncate(1));
    }
    let mut places = chains.concat();
    // When the cause lies in another program, the user's own line is that which waits for it.
    if places.iter().all(|place| place.frame.line.is_none()) {
        let victim = victims.iter().enumerate().find_map(|(index, group)| {
            let frame = users_frame(&group.stack).filter(|frame| frame.line.is_some())?;
            Some(Place::new(
                frame,
                Purpose::Victim(index, group.actor.clone()),
            ))
        });
        places.truncate(MOST_PLACES - usize::from(victim.is_some()));
        places.extend(victim);
    }
    places
}

/// Adds the lines at which the first few of `casualties` raised their exceptions.
pub(super) fn add_raises(places: &mut Vec<Place>, casualties: &[Casualty]) {
    let mut raises: Vec<Place> = Vec::new();
    for casualty in casualties {
        if let Some(frame) = casualty.raised_at.as_deref()
            && !(raises.iter()).any(|place| is_same_place(&place.frame, frame))
        {
            raises.push(Place::new(frame, Purpose::Raised(casualty.clone().into())));
        }
    }
    raises.truncate(MOST_RAISES);
    places.truncate(MOST_PLACES - raises.len());
    places.append(&mut raises);
}

/// How many of the frames of `group` it takes to make the case.
fn length(kind: Kind, group: &Group, threads: &[Group]) -> usize {
    let usual = match kind {
        // A thread that blocks itself took the lock in one of its callers.
        Kind::SelfDeadlock => LONGEST_CHAIN,
        Kind::RankMismatch => 2,
        _ if threads.len() == 1 => 2,
        _ => 1,
    };
    // Go on past the wrappers of a wait, and past the frames that other threads share.
    let frames = users_frames(&group.stack);
    let wraps = |(depth, (_, frame)): &(usize, &(usize, &Frame))| {
        is_wrapper(frame) || *depth > 0 && is_constructor(frame)
    };
    let wrappers = frames.iter().enumerate().take_while(wraps).count();
    let first_difference = |other: &Group| {
        (frames.iter().zip(users_frames(&other.stack)))
            .position(|((_, own), (_, other))| !is_same_place(own, other))
    };
    let others = threads.iter().take(MOST_PLACES);
    let shared = others.filter_map(first_difference).max().unwrap_or(0);
    usual.max(1 + wrappers.max(shared)).min(LONGEST_CHAIN)
}

fn is_wrapper(frame: &Frame) -> bool {
    let name = frame.function.as_deref().unwrap_or_default();
    let name = name.rsplit([':', '.']).next().unwrap_or(name);
    let lowercase = name.to_lowercase();
    onward_stacks::mentions_lock(name) || WRAPPERS.iter().any(|word| lowercase.contains(word))
}

/// A constructor that calls a wrapper is that of a guard.
fn is_constructor(frame: &Frame) -> bool {
    let mut parts = frame.function.as_deref().unwrap_or_default().rsplit("::");
    parts.next() == parts.next()
}

/// Whether two frames are at one line, or if they have none, at one address.
pub(crate) fn is_same_place(a: &Frame, b: &Frame) -> bool {
    (&a.function, &a.file, a.line) == (&b.function, &b.file, b.line)
        && (a.line.is_some() || (&a.module, a.offset) == (&b.module, b.offset))
}

/// Where a thread of `holders` took a lock that one of `threads` waits for.
fn lock_taken_by(holders: &Group, threads: &[Group], sites: &LockSites) -> Option<Place> {
    wanted_locks(holders, threads).find_map(|(waiters, key)| {
        let site = sites.get(&key)?;
        // A wrapper takes all locks on one line, which is shown already.
        if is_wrapper(site) && holders.stack.iter().any(|frame| is_same_place(frame, site)) {
            return None;
        }
        let purpose = match waiters == holders {
            true => Purpose::TookOwnLock,
            false => Purpose::TookLock {
                holder: holders.actor.who.clone(),
                waiter: waiters.actor.who.clone(),
            },
        };
        Some(Place::new(site, purpose))
    })
}

/// The one frame that says best where a thread stands in the user's code.
pub(crate) fn users_frame(stack: &[Frame]) -> Option<&Frame> {
    let users = || stack.iter().filter(|frame| frame.user);
    users()
        .find(|frame| frame.line.is_some())
        .or(users().next())
}

/// The user's innermost frame and its callers: `length` in all, or as far as the line that entered
/// the `context`.
fn chain(group: &Group, purpose: Purpose, length: usize, context: Option<Context>) -> Vec<Place> {
    let mut frames = users_frames(&group.stack);
    let entry =
        context.and_then(|context| frames.iter().position(|&(index, _)| index > context.frame));
    let first_with_line = (frames.iter().take(LONGEST_CHAIN))
        .position(|(_, frame)| frame.line.is_some() || !frame.likely_lines.is_empty());
    let length = entry.map_or(length, |entry| entry + 1);
    frames.truncate(length.max(first_with_line.unwrap_or(0) + 1));
    let skipped = frames.len().saturating_sub(LONGEST_CHAIN);
    let gap = LONGEST_CHAIN - 2;
    if skipped > 0 {
        frames.drain(gap..gap + skipped);
    }
    let purpose_at = |index| match index {
        0 => purpose.clone(),
        _ if index + 1 == frames.len() && entry.is_some() => Purpose::EntersContext,
        _ if index == gap => Purpose::Caller { skipped },
        _ => Purpose::Caller { skipped: 0 },
    };
    (frames.iter().enumerate())
        .flat_map(|(index, (_, frame))| likely_places(frame, purpose_at(index)))
        .collect()
}

/// The place of `frame`, or each of those that it may be.
fn likely_places(frame: &Frame, purpose: Purpose) -> Vec<Place> {
    let first = match frame.likely_lines[..] {
        [] => return vec![Place::new(frame, purpose)],
        [_] => Accuracy::Nearest,
        _ => Accuracy::Merged,
    };
    let accuracies = std::iter::once(first).chain(std::iter::repeat(Accuracy::Alternative));
    let guess = |(&line, accuracy)| Place {
        frame: Frame {
            line: Some(line),
            ..frame.clone()
        },
        purpose: purpose.clone(),
        accuracy,
    };
    frame
        .likely_lines
        .iter()
        .zip(accuracies)
        .map(guess)
        .collect()
}

/// The frames worth showing, with their indices. A stack with none of the user's code has those of
/// the libraries that it uses, where they have lines, and of those a script's before any others.
fn users_frames(stack: &[Frame]) -> Vec<(usize, &Frame)> {
    let frames_where = |wanted: fn(&Frame) -> bool| -> Vec<_> {
        stack
            .iter()
            .enumerate()
            .filter(|(_, frame)| wanted(frame))
            .collect()
    };
    let mut frames = frames_where(|frame| frame.user);
    if frames.is_empty() {
        frames = frames_where(|frame| frame.language == Language::Python);
    }
    if frames.is_empty() {
        frames = frames_where(|frame| frame.line.is_some() && !frame.inlined);
    }
    // The body of a construct and the function that it was written in are one call to their author.
    frames.dedup_by(|(_, outer), (_, inner)| {
        let same_line =
            inner.line.is_some() && (&inner.file, inner.line) == (&outer.file, outer.line);
        let anonymous = inner
            .function
            .as_ref()
            .is_some_and(|name| name.starts_with('{'));
        same_line || inner.outlined && (anonymous || inner.function == outer.function)
    });
    frames
}
