//! Finds ranks of which each waits for the next, and the last for the first.

use std::collections::HashSet;
use std::hash::Hash;

use super::calls::{Call, Party};
use super::cause::{Found, Search};
use super::messages::End;
use crate::analysis::rank_case::{Deed, RankCause};
use crate::analysis::role::{Message, Role};
use crate::snapshot::{Operation, OperationKind, Signature};

/// A send of fewer elements may fit into NCCL's buffer of 4 MiB, and end before its receive starts.
const LEAST_UNBUFFERED: u64 = 1 << 20;

impl<'s, 'a> Search<'s, 'a> {
    /// A ring of calls whose sends or receives have no counterpart.
    pub fn ring(&self) -> Option<Found<'a>> {
        let lead = |number| self.calls.of(number).first();
        let starts = (self.hang.roots.iter()).filter_map(|call| lead(call.state.rank.number));
        let blocker = |call: &Call| match call.telling()?.party {
            Party::Rank(number) => lead(number),
            _ => None,
        };
        let ring = cycle(starts, |call| call.state.rank, blocker)?;
        let direction = |call: &Call| Some(Signature::of(&call.caller.function)?.direction);
        let role = |call: &&Call| self.role(call, call.message(self.job()).unwrap_or_default());
        let cause = RankCause::Ring {
            first: ring[0].state.rank.number,
            calls: ring.iter().map(role).collect(),
            direction: direction(ring[0])
                .filter(|&first| ring.iter().all(|call| direction(call) == Some(first))),
        };
        Some(Found::new(cause, Vec::new()))
    }

    /// A ring of sends on GPUs, each of whose receives is queued behind the next send, or the same with
    /// the two exchanged. All of them have their counterparts, so only their order shows it.
    pub fn queued_ring(&self) -> Option<Found<'a>> {
        let job = self.job();
        let starts = self.hang.roots.iter().flat_map(|call| {
            let ends = (call.pending.iter()).map(|pending| (call.state, pending.operation));
            ends.filter(|(_, operation)| blocks(operation))
        });
        let ring = cycle(
            starts,
            |(state, operation)| (state.rank, operation.launch),
            |end| ahead_of(job.other_end(end)?),
        )?;
        let role = |&(state, operation): &End| {
            let message = Message {
                behind: Some(operation.function.clone()),
                ..job.message(state, operation)
            };
            Some(self.role(self.calls.of(state.rank.number).first()?, message))
        };
        let cause = RankCause::Ring {
            first: ring[0].0.rank.number,
            calls: ring.iter().map(role).collect::<Option<_>>()?,
            direction: Some(job.transfer(ring[0]).direction),
        };
        // The first rank's two lines, in the order that holds it up.
        let own = [ring[0], job.other_end(*ring.last()?)?];
        let started = |end: End| self.deed(end.1.site, Deed::Started(job.transfer(end)));
        Some(Found {
            deeds: own.into_iter().filter_map(started).collect(),
            ..Found::new(cause, Vec::new())
        })
    }

    fn role(&self, call: &Call, message: Message) -> Role {
        let group = self.folded.group(call.state, call.caller.group);
        Role {
            message,
            ..group.actor.role.clone()
        }
    }
}

/// Whether a message keeps the GPU from what was launched after it, until its counterpart runs.
fn blocks(operation: &Operation) -> bool {
    operation.launch.is_some()
        && (operation.kind == OperationKind::Receive || operation.count >= Some(LEAST_UNBUFFERED))
}

/// The rank's latest message of the other direction that has to end before this one starts.
fn ahead_of<'a>((state, operation): End<'a>) -> Option<End<'a>> {
    let is_ahead = |other: &&Operation| {
        other.kind != operation.kind && blocks(other) && other.launch < operation.launch
    };
    Some((state, state.journal.channels.iter().find(is_ahead)?))
}

/// The first cycle that `next` leads to from one of the `starts`. It passes each `key` only once.
fn cycle<T: Copy, K: Eq + Hash>(
    mut starts: impl Iterator<Item = T>,
    key: impl Fn(T) -> K,
    next: impl Fn(T) -> Option<T>,
) -> Option<Vec<T>> {
    let mut seen = HashSet::new();
    starts.find_map(|mut current| {
        let mut path = Vec::new();
        while seen.insert(key(current)) {
            path.push(current);
            current = next(current)?;
        }
        let first = path.iter().position(|&step| key(step) == key(current))?;
        Some(path.split_off(first))
    })
}
