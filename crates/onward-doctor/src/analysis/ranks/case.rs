//! The finding about the calls of a job's ranks, and the waits to draw between its groups.

use std::collections::{BTreeMap, BTreeSet};

use super::calls::{Call, Calls, Party};
use super::cause::{Found, Search};
use super::fold::Folded;
use super::state::RankState;
use crate::analysis::diagnosis::Edge;
use crate::analysis::finding::{Evidence, Finding};
use crate::analysis::kind::Kind;
use crate::analysis::places::{Place, Purpose, is_same_place};
use crate::analysis::rank_case::{Deed, Held, RankCase, RankCause, Remark};
use crate::snapshot::Frame;

/// A call that names no peer gets an edge to this many of the smallest groups.
const MOST_AWAITED: usize = 4;

/// The records of this many groups are told of, and this many lines that no stack shows.
const MOST_TOLD: usize = 2;
const MOST_DEEDS: usize = 4;

/// The finding, and the ranks to look at first.
pub(super) fn finding(search: &Search) -> (Finding, Vec<u32>) {
    let Search {
        calls,
        hang,
        folded,
        ..
    } = *search;
    let Found {
        cause,
        culprits,
        mut deeds,
    } = search.run();
    let index = |call: &Call| folded.index(call.state, call.caller.group);
    let lead = |state: &&RankState| folded.index(state, state.lead);
    let shown = hang.telling();
    let mut samples = BTreeMap::new();
    shown
        .iter()
        .for_each(|&call| _ = samples.entry(index(call)).or_insert(call));
    let first = BTreeSet::from_iter(culprits.iter().map(lead));
    let mut rest = BTreeSet::from_iter(samples.keys().copied().chain(hang.absent.iter().map(lead)));
    if let RankCause::NearMiss { stray, .. } = &cause {
        rest.extend(calls.job.state(stray.rank).iter().map(lead));
    }
    let inside = &first | &rest;
    let kept_out = hang
        .held
        .map(|(call, waiter)| folded.index(call.state, waiter));
    let victims = BTreeSet::from_iter(hang.blocked.iter().map(|call| index(call)));
    let victims = kept_out.into_iter().chain(&victims - &inside);

    let mut remarks = Vec::new();
    let is_explained = match cause {
        RankCause::Raised(..) | RankCause::Disagreement { .. } | RankCause::NearMiss { .. } => true,
        RankCause::Ring { .. } => !deeds.is_empty(),
        _ => false,
    };
    for &call in samples.values().filter(|_| !is_explained).take(MOST_TOLD) {
        let news = calls
            .remarks(call)
            .into_iter()
            .filter(|remark| !remarks.contains(remark));
        remarks.extend(news.collect::<Vec<_>>());
        deeds.extend(calls.starts(call));
    }
    // That a ring's first messages are unmatched is what its sentence says.
    if matches!(cause, RankCause::Ring { .. }) {
        remarks.retain(|remark| {
            !matches!(
                remark,
                Remark::Unmatched {
                    counterparts: 0,
                    ..
                }
            )
        });
    }
    let held = hang.held.zip(kept_out).map(|((call, _), waiter)| Held {
        holder: folded.groups[index(call)].actor.clone(),
        waiter: folded.groups[waiter].actor.clone(),
    });
    let kind = match cause {
        RankCause::PartlySeen | RankCause::SameCollective if held.is_none() => Kind::Stalled,
        _ => Kind::RankMismatch,
    };
    let threads = folded.cloned(first.iter().copied().chain(&rest - &first));
    let ranks = match culprits.iter().map(|state| state.rank.number).min() {
        Some(culprit) => vec![culprit],
        None => threads[0].ranks.clone(),
    };
    let case = RankCase {
        cause,
        held,
        remarks,
    };
    let mut finding = Finding {
        victims: folded.cloned(victims),
        ..Finding::new(kind, Evidence::Ranks(Box::new(case)), threads)
    }
    .with_places();
    add_deeds(&mut finding.places, deeds);
    (finding, ranks)
}

/// Adds to a rank's own fault the line at which a victim has queued the work that waits for it. The
/// victim itself stands somewhere later.
pub(super) fn add_queued(calls: &Calls, finding: &mut Finding) {
    let mut victims = calls.all.iter();
    if let Some(call) = victims.find(|call| call.caller.is_behind && call.telling().is_some()) {
        add_deeds(
            &mut finding.places,
            calls.starts(call).into_iter().take(1).collect(),
        );
    }
}

/// Adds the lines that are not shown already.
fn add_deeds(places: &mut Vec<Place>, deeds: Vec<(Frame, Deed)>) {
    let standing = places.len();
    for (frame, deed) in deeds {
        let is_shown = |place: &Place| {
            (&place.frame.file, place.frame.line) == (&frame.file, frame.line)
                && frame.line.is_some()
                || is_same_place(&place.frame, &frame)
        };
        if !places[..standing].iter().any(is_shown) && places.len() < standing + MOST_DEEDS {
            places.push(Place::new(&frame, Purpose::Earlier(deed)));
        }
    }
}

/// From each call to whoever can end it. Where that may be anyone, to the smallest groups of the
/// `culprits`, or else of the ranks that are elsewhere.
pub(super) fn edges(calls: &Calls, folded: &Folded, culprits: Option<&[u32]>) -> BTreeSet<Edge> {
    let states = &calls.job.states;
    let leads = |states: &mut dyn Iterator<Item = &&RankState>| {
        let all = BTreeSet::from_iter(states.map(|state| folded.index(state, state.lead)));
        Vec::from_iter(all.into_iter().take(MOST_AWAITED + 1))
    };
    let mut anyone = leads(&mut states.iter().filter(|state| match culprits {
        Some(culprits) => culprits.binary_search(&state.rank.number).is_ok(),
        None => !state.calls(),
    }));
    if anyone.is_empty() {
        anyone = leads(&mut states.iter());
    }
    let laggards: BTreeMap<u64, Vec<usize>> = (calls.sequences.iter())
        .map(|(&id, sequence)| (id, leads(&mut sequence.laggards.iter())))
        .collect();
    let mut edges = BTreeSet::new();
    for call in &calls.all {
        let from = folded.index(call.state, call.caller.group);
        let awaited = match call.telling().map(|pending| pending.party) {
            Some(Party::Rank(number)) => match calls.job.state(number) {
                Some(peer) => {
                    let to = folded.index(peer, peer.lead);
                    edges.insert(Edge { from, to });
                    continue;
                }
                None => &anyone,
            },
            Some(Party::Laggards(id)) => &laggards[&id],
            _ => &anyone,
        };
        let others = awaited.iter().filter(|&&to| to != from);
        edges.extend(others.take(MOST_AWAITED).map(|&to| Edge { from, to }));
    }
    edges
}
