//! Matches sends with receives, by how many of each the two ends of a channel have counted.
//!
//! Messages with one communicator, source, destination and tag match in order. So the n-th receive is
//! unmatched if fewer than n were sent. A receive with a wildcard may have taken any message that it
//! accepts, and a count may have been lost. Neither then proves anything.

use super::job::Job;
use super::state::RankState;
use crate::analysis::rank_case::Field;
use crate::snapshot::{Operation, OperationKind, WORLD};

/// Whether a send or a receive has a counterpart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    /// It has, so it is complete or merely takes long.
    Matched,
    /// It has none. The other end has started only so many.
    Unmatched(u64),
    Unknown,
}

/// A send or a receive, and its rank.
pub(super) type End<'a> = (&'a RankState, &'a Operation);

fn opposite(kind: OperationKind) -> OperationKind {
    match kind {
        OperationKind::Send => OperationKind::Receive,
        _ => OperationKind::Send,
    }
}

/// A rank's number in a communicator.
fn number(state: &RankState, communicator: u64) -> Option<u32> {
    match communicator {
        WORLD => Some(state.rank.number),
        _ => Some(state.journal.communicator(communicator)?.rank),
    }
}

/// Whether the two can match.
fn can_match((state, own): End, (peer, other): End) -> bool {
    let names = |operation: &Operation, rank| {
        operation.peer.is_none() || operation.peer == number(rank, own.communicator)
    };
    (other.kind, other.communicator) == (opposite(own.kind), own.communicator)
        && (own.tag == other.tag || own.tag.is_none() || other.tag.is_none())
        && names(own, peer)
        && names(other, state)
}

fn is_wildcard(operation: &Operation) -> bool {
    operation.peer.is_none() || operation.tag.is_none()
}

/// The latest operation on each of `peer`'s channels that can match `end`.
fn matching<'a>(end: End, peer: &'a RankState) -> impl Iterator<Item = &'a Operation> {
    (peer.journal.channels.iter()).filter(move |other| can_match(end, (peer, other)))
}

/// The most operations of `peer` that can have matched those on the channel of `end`.
fn counterparts(end: End, peer: &RankState) -> Option<u64> {
    let matching = Vec::from_iter(matching(end, peer));
    // A rank that has lost channels might have lost one with a wildcard, but sends have none.
    let is_whole = peer.journal.has_all_channels
        || end.1.kind == OperationKind::Receive && !is_wildcard(end.1) && !matching.is_empty();
    is_whole.then_some(())?;
    (matching.iter()).try_fold(0, |sum: u64, other| sum.checked_add(other.ordinal?))
}

/// Whether a receive with a wildcard may have taken a message of this channel.
fn is_contested(end: End, peer: &RankState) -> bool {
    is_wildcard(end.1) || competitor(end, peer).is_some()
}

/// That receive.
fn competitor<'a>((state, operation): End<'a>, peer: &'a RankState) -> Option<&'a Operation> {
    let (receiver, sender) = match operation.kind {
        OperationKind::Send => (peer, state),
        _ => (state, peer),
    };
    let source = number(sender, operation.communicator);
    let competes = |other: &&Operation| {
        (other.kind, other.communicator) == (OperationKind::Receive, operation.communicator)
            && is_wildcard(other)
            && (other.peer.is_none() || other.peer == source)
            && (other.tag.is_none() || other.tag == operation.tag)
    };
    receiver.journal.channels.iter().find(competes)
}

impl<'a> Job<'a> {
    pub fn standing(&self, end @ (_, operation): End) -> Standing {
        let Some(peer) = self.peer(operation) else {
            return Standing::Unknown;
        };
        let mut awaited = peer
            .callers
            .iter()
            .flat_map(|caller| &caller.awaited.operations);
        match operation.ordinal.zip(counterparts(end, peer)) {
            Some((ordinal, started)) if started < ordinal => Standing::Unmatched(started),
            Some(_) if !is_contested(end, peer) => Standing::Matched,
            _ if awaited.any(|other| can_match(end, (peer, other))) => Standing::Matched,
            _ => Standing::Unknown,
        }
    }

    /// The other end of a message, if that is still the latest on its channel.
    pub fn other_end(&self, end @ (_, operation): End) -> Option<End<'a>> {
        let (peer, ordinal) = (self.peer(operation)?, operation.ordinal?);
        let other = matching(end, peer).find(|other| other.ordinal == Some(ordinal))?;
        Some((peer, other))
    }

    /// Whether an operation certainly has no counterpart. If its counts are lost, it must be one that
    /// a call waits for by itself, which would have ended otherwise.
    fn is_stray(&self, end @ (state, operation): End) -> bool {
        let is_blocking = || {
            (state.callers.iter()).any(|caller| match &caller.awaited.operations[..] {
                [only] => std::ptr::eq(only, operation) && !caller.has_lost_tag,
                _ => false,
            })
        };
        match self.standing(end) {
            Standing::Unmatched(_) => true,
            Standing::Unknown => self.peer(operation).is_some() && is_blocking(),
            Standing::Matched => false,
        }
    }

    /// A stray operation of the rank that `end` waits for, which would match it but for one field.
    pub fn near_miss(&self, (state, awaited): End) -> Option<(Field, End<'a>)> {
        let peer = self.peer(awaited)?;
        // One that still waits for messages may only have yet to come to this one.
        let is_exchanging = (peer
            .callers
            .iter()
            .flat_map(|caller| &caller.awaited.operations))
        .any(|other| other.kind != OperationKind::Collective);
        let difference = |other: &Operation| {
            let is_for_it = self
                .peer(other)
                .is_some_and(|named| named.rank == state.rank);
            let has_tag = awaited.tag == other.tag || awaited.tag.is_none() || other.tag.is_none();
            match (
                other.communicator == awaited.communicator,
                is_for_it,
                has_tag,
            ) {
                (true, true, false) => Some(Field::Tag),
                (false, true, true) => Some(Field::Communicator),
                (true, false, true) if !is_exchanging => Some(Field::Peer),
                _ => None,
            }
        };
        let blocked = peer
            .callers
            .iter()
            .flat_map(|caller| &caller.awaited.operations);
        let candidates = (peer.journal.channels.iter().chain(blocked))
            .filter(|other| other.kind == opposite(awaited.kind))
            .filter_map(|other| Some((difference(other)?, (peer, other))));
        (candidates.filter(|&(_, other)| self.is_stray(other))).min_by_key(|&(field, _)| field)
    }

    /// A stray send of a third rank that a receive would match but for its source.
    pub fn other_sender(&self, (state, receive): End) -> Option<End<'a>> {
        let from_anyone = Operation {
            peer: None,
            ..receive.clone()
        };
        let members = self.members(receive.communicator);
        let mut sends = members
            .flat_map(|(peer, _)| (peer.journal.channels.iter()).map(move |send| (peer, send)));
        sends.find(|&send| can_match((state, &from_anyone), send) && self.is_stray(send))
    }

    /// An earlier receive with a wildcard, which may have taken what this one of its rank waits for.
    pub fn thief(&self, end @ (state, receive): End<'a>) -> Option<End<'a>> {
        let is_unsure = self.standing(end) == Standing::Unknown && !is_wildcard(receive);
        (receive.kind == OperationKind::Receive && is_unsure).then_some(())?;
        Some((state, competitor(end, self.peer(receive)?)?))
    }

    /// The latest message that the source of a receive has sent to its rank.
    pub fn latest_message(&self, (state, receive): End) -> Option<End<'a>> {
        let peer = self.peer(receive)?;
        let is_for_it = |send: &&Operation| {
            send.kind == OperationKind::Send
                && self
                    .peer(send)
                    .is_some_and(|named| named.rank == state.rank)
        };
        Some((peer, peer.journal.channels.iter().find(is_for_it)?))
    }
}
