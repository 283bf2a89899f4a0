//! Whose calls do not match.

use std::collections::{BTreeSet, HashMap};

use super::Standing;
use super::fold::Folded;
use super::pace::{Pace, Patience};
use super::words::name;
use crate::diagnosis::{Edge, Finding, Group, Kind, Roll, Verdict};
use crate::snapshot::{Direction, Signature, Wait};

/// A longer ring, or a longer list of entries, does not read as one sentence.
const LONGEST_SPELT: usize = 3;

/// A call that names no peer gets an edge to this many of the oddest entries.
const MOST_AWAITED: usize = 4;

/// Parts of the names of the calls that involve two ranks, or wait for requests that may.
const POINT_TO_POINT: [&str; 5] = ["send", "recv", "probe", "wait", "test"];

const UNMATCHED: &str = "every receive needs a send that agrees with it in peer, tag and \
                         communicator, and every send such a receive";

/// The ranks of one job.
pub(super) struct World<'a> {
    /// In the order of their numbers.
    pub standings: &'a [&'a Standing],
    pub roll: &'a Roll,
    pub folded: &'a Folded,
    pub patience: Patience,
    /// All ranks were asked for a snapshot.
    pub met: bool,
}

fn function(group: &Group) -> Option<&str> {
    match &group.wait {
        Some(wait @ Wait::Call { function, .. }) if wait.is_for_ranks() => Some(function),
        _ => None,
    }
}

impl World<'_> {
    fn lead(&self, standing: &Standing) -> usize {
        self.folded.leads[&standing.rank]
    }

    fn group(&self, standing: &Standing) -> &Group {
        &self.folded.groups[self.lead(standing)]
    }

    fn standing(&self, number: u32) -> Option<&Standing> {
        let at = (self.standings).binary_search_by_key(&number, |it| it.rank.number);
        Some(self.standings[at.ok()?])
    }

    /// The entries of the ranks that `wanted` picks, the odd ones first.
    fn entries(&self, wanted: impl Fn(&Standing) -> bool) -> BTreeSet<usize> {
        let standings = self.standings.iter().filter(|it| wanted(it));
        standings.map(|it| self.lead(it)).collect()
    }

    fn groups(&self, entries: impl IntoIterator<Item = usize>) -> Vec<Group> {
        let groups = entries.into_iter().map(|at| &self.folded.groups[at]);
        groups.cloned().collect()
    }

    /// Those who wait for other ranks.
    pub fn callers(&self) -> Vec<Group> {
        self.groups(self.entries(|it| it.calls))
    }

    fn direction(&self, standing: &Standing) -> Option<Direction> {
        Some(Signature::of(function(self.group(standing))?)?.direction)
    }

    /// The one rank that can end a rank's send or receive.
    fn peer(&self, standing: &Standing) -> Option<&Standing> {
        let envelope = standing.envelope.filter(|it| it.in_world)?;
        (self.direction(standing)? != Direction::Root).then_some(())?;
        self.standing(envelope.peer?.try_into().ok()?)
    }

    /// The same, unless the two are in a send and its receive, which merely take long.
    fn blocker(&self, standing: &Standing) -> Option<&Standing> {
        let peer = self.peer(standing)?;
        let tags = [standing, peer].map(|it| it.envelope?.tag.filter(|&tag| tag >= 0));
        let matched = self.peer(peer).is_some_and(|it| it.rank == standing.rank)
            && self.direction(peer) != self.direction(standing)
            && (tags[0] == tags[1] || tags.contains(&None));
        (!matched && !self.patience.hopes_for(standing.pace, true)).then_some(peer)
    }

    /// Ranks of which each waits for the next, and the last for the first.
    fn ring(&self) -> Option<Vec<&Standing>> {
        let mut visited_from = HashMap::new();
        self.standings.iter().find_map(|&start| {
            let mut at = start;
            while !visited_from.contains_key(&at.rank) {
                visited_from.insert(at.rank, start.rank);
                at = self.blocker(at)?;
            }
            (visited_from[&at.rank] == start.rank).then_some(())?;
            let onward = |it: &&Standing| self.blocker(it).filter(|next| next.rank != at.rank);
            Some(std::iter::successors(Some(at), onward).collect())
        })
    }

    /// From each call to its peer, or else to the oddest of those who are elsewhere.
    pub fn edges(&self) -> BTreeSet<Edge> {
        let absent = self.entries(|it| !it.calls);
        match absent.is_empty() {
            true => self.edges_among(&self.entries(|_| true)),
            false => self.edges_among(&absent),
        }
    }

    /// The same, where it is known which ranks hold the others up.
    pub fn edges_to(&self, culprits: &[u32]) -> BTreeSet<Edge> {
        self.edges_among(&self.entries(|it| culprits.binary_search(&it.rank.number).is_ok()))
    }

    fn edges_among(&self, awaited: &BTreeSet<usize>) -> BTreeSet<Edge> {
        let mut edges = BTreeSet::new();
        for standing in self.standings.iter().filter(|it| it.calls) {
            let from = self.lead(standing);
            let others = awaited.iter().copied().filter(|&to| to != from);
            match self.peer(standing).map(|peer| self.lead(peer)) {
                Some(to) => _ = edges.insert(Edge { from, to }),
                None => edges.extend(others.take(MOST_AWAITED).map(|to| Edge { from, to })),
            }
        }
        edges
    }

    /// The note on ranks that have no snapshot.
    pub fn absence(&self) -> Option<String> {
        let missing = &self.roll.missing;
        let why = match self.met {
            true => "exited, too late to answer, or unable to save",
            false => "exited, or out of sight; `onward run --save DIR` on every rank sees them all",
        };
        (!missing.is_empty()).then(|| format!("there is no snapshot of {}: {why}", name(missing)))
    }

    /// What to say of the calls, and the verdict that follows, unless all may yet be well.
    pub fn finding(&self) -> Option<(Finding, Verdict)> {
        self.standings.iter().any(|it| it.calls).then_some(())?;
        let someone_works = !self.roll.working.is_empty();
        // Nobody can serve a ring, but it ends no job in which others work.
        let ring = (self.ring()).filter(|_| !someone_works || self.patience <= Patience::Asked);
        match ring {
            Some(ring) => Some((self.of_ring(&ring), Verdict::Suspected)),
            None if someone_works => None,
            None => {
                let may_wake = |it: &&Standing| it.pace == Pace::Asleep && !it.calls;
                let verdict = match self.standings.iter().any(may_wake) {
                    true => Verdict::Running,
                    false => Verdict::Suspected,
                };
                Some((self.of_entries(), verdict))
            }
        }
    }

    fn of_ring(&self, ring: &[&Standing]) -> Finding {
        let inside: BTreeSet<usize> = ring.iter().map(|it| self.lead(it)).collect();
        let outside = &self.entries(|it| it.calls) - &inside;
        let threads = self.groups(inside);
        let summary = if ring.len() <= LONGEST_SPELT {
            let roles: Vec<&str> = ring
                .iter()
                .map(|it| &*self.folded.roles[&it.rank])
                .collect();
            format!("rank {} {}", ring[0].rank.number, roles.join(", which "))
        } else {
            let sentence = sentence(&threads);
            format!(
                "{} ranks wait for each other in a ring: {sentence}",
                ring.len()
            )
        };
        let all_go = |way| ring.iter().all(|it| self.direction(it) == Some(way));
        let help = if all_go(Direction::To) {
            "a send may block until it is received, as a large one does: use MPI_Sendrecv, or post \
             the receives first with MPI_Irecv"
        } else if all_go(Direction::From) {
            "each of these ranks receives before it sends: use MPI_Sendrecv or MPI_Irecv, or let \
             one side send first"
        } else {
            UNMATCHED
        };
        let mut finding = unproved(Kind::RankMismatch, summary, threads, Some(help));
        finding.victims = self.groups(outside);
        finding
    }

    fn of_entries(&self) -> Finding {
        let (absent, calling) = (self.entries(|it| !it.calls), self.entries(|it| it.calls));
        let threads = self.groups(absent.iter().copied().chain(&calling - &absent));
        let (mut summary, missing) = (sentence(&threads), &self.roll.missing);
        let called = function(&threads[0]).unwrap_or_default().to_lowercase();
        let is_pairwise = POINT_TO_POINT.iter().any(|it| called.contains(it));
        let (kind, help) = match threads.len() {
            _ if !absent.is_empty() => (
                Kind::RankMismatch,
                Some(
                    "the others wait for the first of these, which has not made its call: see why",
                ),
            ),
            1 if !missing.is_empty() && self.met => {
                summary += &format!(", and nothing is known of {}", name(missing));
                let help = "see whether those ranks have exited early, or their machine is down";
                (Kind::RankMismatch, Some(help))
            }
            1 if !missing.is_empty() => {
                summary = format!("no progress is seen: {summary}");
                (Kind::Stalled, None)
            }
            1 if !is_pairwise => {
                summary = format!("no progress is seen, although all {summary}");
                let help = "check that all ranks pass the same communicator and counts; if they \
                            do, the call is slow or the network has failed";
                (Kind::Stalled, Some(help))
            }
            1 => {
                summary += ", and no rank is left to serve them";
                (Kind::RankMismatch, Some(UNMATCHED))
            }
            _ if threads
                .iter()
                .any(|it| function(it) == Some("MPI_Finalize")) =>
            {
                let help = "some ranks have finished while others still communicate: let a \
                            collective decide when a loop ends, and call MPI_Abort on an error";
                (Kind::RankMismatch, Some(help))
            }
            _ => (Kind::RankMismatch, None),
        };
        unproved(kind, summary, threads, help)
    }
}

/// "rank 0 waits in MPI_Allreduce, while ranks 1-2 wait in MPI_Barrier".
fn sentence(groups: &[Group]) -> String {
    let clause = |(index, group): (usize, &Group)| {
        let repeats = |it: &Group| it.role.split_once(' ').map(|(_, rest)| rest.to_owned());
        let elsewhere = groups[..index]
            .iter()
            .any(|it| repeats(it) == repeats(group));
        let elsewhere = if elsewhere { " at another line" } else { "" };
        format!("{}{elsewhere}", group.clause())
    };
    let spelt = groups.iter().enumerate().take(LONGEST_SPELT);
    let mut clauses: Vec<String> = spelt.map(clause).collect();
    if groups.len() > LONGEST_SPELT {
        let rest = groups[LONGEST_SPELT - 1..].iter().map(|it| it.ranks.len());
        clauses[LONGEST_SPELT - 1] = format!("{} more ranks wait elsewhere", rest.sum::<usize>());
    }
    match clauses.split_first() {
        Some((first, rest @ [_, ..])) => format!("{first}, while {}", rest.join(" and ")),
        _ => clauses.concat(),
    }
}

fn unproved(kind: Kind, summary: String, threads: Vec<Group>, help: Option<&str>) -> Finding {
    Finding {
        kind,
        proved: false,
        summary,
        locations: Vec::new(),
        threads,
        victims: Vec::new(),
        notes: Vec::new(),
        help: help.map(String::from),
    }
}
