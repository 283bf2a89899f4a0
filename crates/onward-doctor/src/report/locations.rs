//! Chooses the few frames that make a finding's case.

use super::patterns::Known;
use crate::diagnosis::{Finding, Group, Kind, Location};
use crate::snapshot::{Frame, Holder, Snapshot, Wait};

/// A finding that lists more places than this points at none.
const MOST_LOCATIONS: usize = 10;

/// The most frames shown of one thread. A longer chain loses its middle.
const LONGEST_CHAIN: usize = 5;

pub(super) fn choose(
    finding: &Finding,
    known: Option<&Known>,
    snapshot: &Snapshot,
) -> Vec<Location> {
    let alone = finding.threads.len() == 1;
    let mut chains: Vec<_> = (finding.threads.iter().enumerate())
        .map(|(index, group)| {
            let context = known
                .filter(|known| known.group == index)
                .and_then(|it| it.context.as_ref());
            let taken = lock_taken_by(group, finding, snapshot);
            // A thread that blocks itself took the lock in one of its callers.
            let length = match finding.kind {
                Kind::SelfDeadlock => LONGEST_CHAIN,
                Kind::RankMismatch => 2,
                _ if alone => 2,
                _ => 1,
            };
            let label = match &group.wait {
                _ if !alone || finding.kind == Kind::RankMismatch => {
                    format!("{} {}", group.who, group.role)
                }
                Some(Wait::Loop(_)) => "loops here".to_owned(),
                _ => "waits here".to_owned(),
            };
            let mut chain = chain(group, label, length, context);
            if let Some((site, label)) = taken {
                // The callers of the function that took the lock have no part in it.
                let within =
                    |at: &Location| (&at.file, &at.function) == (&site.file, &site.function);
                if let Some(last) = chain.iter().rposition(within).filter(|_| context.is_none()) {
                    chain.truncate(last + 1);
                }
                chain.push(location(site, label));
            }
            chain
        })
        .collect();
    // Each thread's own line comes before anybody's callers.
    if chains.iter().map(Vec::len).sum::<usize>() > MOST_LOCATIONS {
        chains.iter_mut().for_each(|chain| chain.truncate(1));
    }
    chains.into_iter().flatten().take(MOST_LOCATIONS).collect()
}

/// Where a thread of `holders` took a lock that a thread of the finding waits for, and a label for it.
fn lock_taken_by<'a>(
    holders: &Group,
    finding: &Finding,
    snapshot: &'a Snapshot,
) -> Option<(&'a Frame, String)> {
    finding.threads.iter().find_map(|waiters| {
        let Some(Wait::Lock(lock)) = &waiters.wait else {
            return None;
        };
        let holder =
            (holders.members.iter()).find(|it| lock.holder == Holder::Thread { tid: it.tid })?;
        let site = snapshot
            .process(holder.pid)?
            .lock_sites
            .get(&lock.object.address)?;
        // The lock's name may be the waiter's own word for it, such as that of a parameter.
        let label = if waiters == holders {
            "took the lock here".to_owned()
        } else {
            format!("{} took the lock wanted by {}", holders.who, waiters.who)
        };
        Some((site, label))
    })
}

/// Where a thread stands, as one place.
pub(super) fn place(group: &Group) -> Option<Location> {
    let users = || group.stack.iter().filter(|frame| frame.user);
    let frame = users()
        .find(|frame| frame.line.is_some())
        .or(users().next());
    frame.map(|frame| location(frame, String::new()))
}

/// The user's innermost frame and its callers: `length` in all, or as far as the line that entered
/// the `context`.
fn chain(
    group: &Group,
    label: String,
    length: usize,
    context: Option<&(usize, String)>,
) -> Vec<Location> {
    let mut frames = users_frames(&group.stack);
    let entry = context.and_then(|(at, _)| frames.iter().position(|(index, _)| index > at));
    let first_with_line = frames
        .iter()
        .take(LONGEST_CHAIN)
        .position(|(_, it)| it.line.is_some());
    frames.truncate(
        entry
            .map_or(length, |entry| entry + 1)
            .max(first_with_line.unwrap_or(0) + 1),
    );
    let skipped = frames.len().saturating_sub(LONGEST_CHAIN);
    let gap = LONGEST_CHAIN - 2;
    if skipped > 0 {
        frames.drain(gap..gap + skipped);
    }
    let last = frames.len().saturating_sub(1);
    let mut label = Some(label);
    let locations = frames.into_iter().enumerate().map(|(index, (_, frame))| {
        let label = label.take().unwrap_or_else(|| match context {
            Some((_, entered)) if index == last && entry.is_some() => entered.clone(),
            _ if index == gap && skipped > 0 => format!("called from here, through {skipped} more"),
            _ => "called from here".to_owned(),
        });
        location(frame, label)
    });
    locations.collect()
}

/// The frames worth showing, with their indices. A stack with none of the user's code has those of
/// the libraries that it uses, where they have lines.
fn users_frames(stack: &[Frame]) -> Vec<(usize, &Frame)> {
    let those = |wanted: fn(&Frame) -> bool| -> Vec<_> {
        stack
            .iter()
            .enumerate()
            .filter(|(_, frame)| wanted(frame))
            .collect()
    };
    let mut frames = those(|frame| frame.user);
    if frames.is_empty() {
        frames = those(|frame| frame.line.is_some() && !frame.inlined);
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

pub(crate) fn location(frame: &Frame, label: String) -> Location {
    Location {
        file: frame.file.clone(),
        line: frame.line,
        function: frame.function.clone(),
        module: frame.module.clone(),
        offset: frame.offset,
        label,
        source: None,
    }
}
