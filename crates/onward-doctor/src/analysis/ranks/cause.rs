//! Names what does not match at the root of a hang. The rules run from the most specific.

use std::collections::BTreeMap;

use super::calls::{Call, Calls, Party, Pending};
use super::collectives::Disagreement;
use super::fold::Folded;
use super::job::{Job, numbers};
use super::messages::{End, Standing};
use super::state::RankState;
use super::waits::Hang;
use crate::analysis::rank_case::{Deed, RankCause};
use crate::analysis::role::CommunicatorName;
use crate::snapshot::{Frame, Operation, OperationKind};

/// Parts of the names of the calls that involve two ranks, or wait for requests that may.
const POINT_TO_POINT: [&str; 5] = ["send", "recv", "probe", "wait", "test"];

/// Near misses are sought for this many operations. Each search reads the channels of three ranks.
const MOST_SEARCHES: usize = 1024;

/// A cause, and what to show for it.
pub(super) struct Found<'a> {
    pub cause: RankCause,
    /// The ranks to look at first.
    pub culprits: Vec<&'a RankState>,
    pub deeds: Vec<(Frame, Deed)>,
}

/// What is known of the ranks that have no snapshot.
#[derive(Clone, Copy)]
pub(super) struct Absence<'m> {
    pub ranks: &'m [u32],
    pub have_exited: bool,
    pub were_asked: bool,
}

pub(super) struct Search<'s, 'a> {
    pub calls: &'s Calls<'a>,
    pub hang: &'s Hang<'s, 'a>,
    pub folded: &'s Folded,
    pub missing: Absence<'s>,
}

impl<'a> Found<'a> {
    pub fn new(cause: RankCause, culprits: Vec<&'a RankState>) -> Self {
        let deeds = Vec::new();
        Self {
            cause,
            culprits,
            deeds,
        }
    }
}

impl<'s, 'a> Search<'s, 'a> {
    pub fn run(&self) -> Found<'a> {
        (self.raised())
            .or_else(|| self.disagreement())
            .or_else(|| self.near_miss())
            .or_else(|| self.departed())
            .or_else(|| self.wrong_communicator())
            .or_else(|| self.ring())
            .or_else(|| self.queued_ring())
            .or_else(|| self.left_behind())
            .unwrap_or_else(|| self.places_only())
    }

    pub fn job(&self) -> &Job<'a> {
        &self.calls.job
    }

    pub fn deed(&self, site: Option<u32>, deed: Deed) -> Option<(Frame, Deed)> {
        Some((self.job().sites.get(site)?.clone(), deed))
    }

    /// The ranks that the hang comes down to.
    fn root_ranks(&self) -> impl Iterator<Item = &'a RankState> {
        (self.hang.absent.iter().copied()).chain(self.hang.roots.iter().map(|call| call.state))
    }

    fn raised(&self) -> Option<Found<'a>> {
        let states = Vec::from_iter(self.root_ranks().filter(|state| state.exception.is_some()));
        let first = *states.iter().min_by_key(|state| state.rank)?;
        let exception = first.exception.as_deref()?;
        let place = exception.traceback.iter().find(|frame| frame.user);
        Some(Found {
            deeds: Vec::from_iter(
                place.map(|frame| (frame.clone(), Deed::Raised(first.rank.number))),
            ),
            ..Found::new(
                RankCause::Raised(numbers(&states), exception.clone()),
                states,
            )
        })
    }

    fn disagreement(&self) -> Option<Found<'a>> {
        let mut pending = self.hang.roots.iter().flat_map(|call| &call.pending);
        let id = pending.find_map(|pending| match pending.party {
            Party::Nobody(id) => Some(id),
            _ => None,
        })?;
        let Disagreement {
            ordinal,
            aspect,
            factions,
            divergence,
        } = self.calls.sequences[&id].disagreement.as_ref()?;
        let sides = Vec::from_iter(
            factions
                .iter()
                .map(|(states, call)| self.job().side(states, call)),
        );
        let called = (factions.iter().zip(&sides))
            .filter_map(|((_, call), side)| self.deed(call.site, Deed::Called(side.clone())));
        let diverged = divergence.iter().flatten().filter_map(|(state, call)| {
            self.deed(call.site, Deed::Diverged(state.rank.number, call.ordinal?))
        });
        Some(Found {
            deeds: diverged.chain(called).collect(),
            cause: RankCause::Disagreement {
                communicator: sides[0].message.communicator.clone(),
                ordinal: *ordinal,
                aspect: *aspect,
                sides,
            },
            culprits: factions[0].0.clone(),
        })
    }

    /// A rank that is in no call may yet come to the message that is waited for, unless it has left.
    fn near_miss(&self) -> Option<Found<'a>> {
        let job = self.job();
        let is_past_it = |peer: &RankState| match peer.journal.finalization {
            Some(_) => true,
            None => (self
                .hang
                .roots
                .binary_search_by_key(&peer.rank, |call| call.state.rank))
            .is_ok(),
        };
        let ends = self.hang.telling().iter().flat_map(|call| {
            let is_open = |pending: &&Pending| {
                matches!(pending.standing, Standing::Unmatched(_))
                    || pending.standing == Standing::Unknown
                        && call.caller.awaited.operations.len() == 1
            };
            (call.pending.iter().filter(is_open)).map(|pending| (call.state, pending.operation))
        });
        let ends = ends.filter(|(_, operation)| {
            operation.kind != OperationKind::Collective
                && job.peer(operation).is_some_and(is_past_it)
        });
        let misses = (ends.take(MOST_SEARCHES)).filter_map(|end| Some((job.near_miss(end)?, end)));
        let ((differs, stray), awaited) = misses.min_by_key(|&((field, _), (_, operation))| {
            (field, operation.kind == OperationKind::Send)
        })?;
        let started = |end: End| self.deed(end.1.site, Deed::Started(job.transfer(end)));
        Some(Found {
            cause: RankCause::NearMiss {
                awaited: job.transfer(awaited),
                stray: job.transfer(stray),
                differs,
            },
            culprits: vec![awaited.0],
            deeds: [awaited, stray].into_iter().filter_map(started).collect(),
        })
    }

    fn departed(&self) -> Option<Found<'a>> {
        if self.hang.awaits_missing && self.missing.have_exited {
            return Some(Found::new(
                RankCause::Exited(self.missing.ranks.to_vec()),
                Vec::new(),
            ));
        }
        let has_left = |state: &&RankState| {
            state
                .journal
                .finalization
                .is_some_and(|call| call.has_returned)
        };
        let states = Vec::from_iter(self.hang.absent.iter().copied().filter(has_left));
        let (site, ranks) = (states.first()?.journal.finalization?.site, numbers(&states));
        Some(Found {
            deeds: Vec::from_iter(self.deed(site, Deed::Finalized(ranks.clone()))),
            ..Found::new(RankCause::Finalized(ranks), states)
        })
    }

    /// Finds a line at which one rank waits for another that stands at it too, on another communicator.
    fn wrong_communicator(&self) -> Option<Found<'a>> {
        let job = self.job();
        let line = |call: &Call| self.folded.shape(call.state, call.caller.group);
        let (first, collective) = self.hang.roots.iter().find_map(|&call| {
            let collective = call.collective()?;
            let laggard = self
                .calls
                .sequences
                .get(&collective.communicator)?
                .laggards
                .first()?;
            let is_beside = |other: &Call| {
                line(other) == line(call)
                    && other.collective().is_some_and(|theirs| {
                        job.name(other.state, theirs.communicator)
                            != job.name(call.state, collective.communicator)
                    })
            };
            self.calls
                .of(laggard.rank.number)
                .iter()
                .any(is_beside)
                .then_some((call, collective))
        })?;
        let mut factions = BTreeMap::<CommunicatorName, (Vec<&RankState>, &Operation)>::new();
        let mut join = |state, call: &'a Operation| {
            let name = job.name(state, call.communicator);
            factions
                .entry(name)
                .or_insert((Vec::new(), call))
                .0
                .push(state);
        };
        for &state in &job.states {
            let mut own = self.calls.of(state.rank.number).iter();
            let waited = own
                .find(|call| line(call) == line(first))
                .and_then(Call::collective);
            // Those who are through count too, if the line was their last on just one communicator.
            let latest = state
                .journal
                .communicators
                .iter()
                .filter_map(|entry| entry.recent.first());
            let passed = Vec::from_iter(
                latest.filter(|call| call.site.is_some() && call.site == collective.site),
            );
            if let Some(call) = waited.or(passed.first().copied().filter(|_| passed.len() == 1)) {
                join(state, call);
            }
        }
        let mut factions = Vec::from_iter(factions.into_values());
        factions.sort_by_key(|(states, _)| (states.len(), states[0].rank));
        let sides = factions
            .iter()
            .map(|(states, call)| self.job().side(states, call));
        let cause = RankCause::WrongCommunicator(sides.collect());
        (factions.len() > 1).then(|| Found::new(cause, factions.swap_remove(0).0))
    }

    /// Ranks in a collective that some other member has started and is past.
    fn left_behind(&self) -> Option<Found<'a>> {
        let is_left = |call: &&&Call| {
            call.collective().is_some_and(|collective| {
                let mut members = self.job().members(collective.communicator);
                !call.caller.is_behind
                    && call
                        .pending
                        .iter()
                        .all(|pending| pending.party == Party::Anyone)
                    && collective.function == call.caller.function
                    && members.any(|(_, entry)| Some(entry.collectives) > collective.ordinal)
            })
        };
        let left = Vec::from_iter(self.hang.roots.iter().filter(is_left));
        let cause = RankCause::LeftBehind(left.first()?.caller.function.clone());
        let culprits = left.iter().map(|call| call.state).collect();
        self.hang
            .absent
            .is_empty()
            .then(|| Found::new(cause, culprits))
    }

    /// No record shows a mismatch, so the cause is only who stands where.
    fn places_only(&self) -> Found<'a> {
        let (calls, absent) = (self.hang.telling(), &self.hang.absent);
        let index = |call: &Call| self.folded.index(call.state, call.caller.group);
        let is_one_group = calls.iter().all(|call| index(call) == index(calls[0]));
        let called = calls[0].caller.function.to_lowercase();
        let is_point_to_point = calls[0].collective().is_none()
            && POINT_TO_POINT.iter().any(|part| called.contains(part));
        let finalizing = Vec::from_iter(
            calls
                .iter()
                .filter(|call| call.caller.finalizes())
                .map(|call| call.state),
        );
        let is_partly_seen = is_one_group && self.hang.awaits_missing;
        let cause = match () {
            _ if !absent.is_empty() => return Found::new(RankCause::NotInCall, absent.clone()),
            _ if is_partly_seen && self.missing.were_asked => {
                RankCause::Unanswered(self.missing.ranks.to_vec())
            }
            _ if is_partly_seen => RankCause::PartlySeen,
            _ if is_one_group && is_point_to_point => RankCause::SamePointToPoint,
            _ if is_one_group
                && calls.iter().all(|call| {
                    call.pending
                        .iter()
                        .all(|pending| pending.party == Party::Anyone)
                }) =>
            {
                RankCause::SameCollective
            }
            _ if finalizing.is_empty() => RankCause::DifferentCalls,
            _ if finalizing.iter().all(|state| state.has_left_script) => {
                RankCause::ScriptEnded(numbers(&finalizing))
            }
            _ => RankCause::SomeFinalizing,
        };
        Found::new(cause, finalizing)
    }
}
