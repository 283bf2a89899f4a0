//! One diagnosis for a job of many ranks, from one snapshot or from thousands.
//!
//! Each snapshot is diagnosed by itself and reduced to a [`Part`], in which a stack that an earlier
//! rank had is only an index. Time and memory so grow with the ranks, but slowly.
//!
//! | module | question |
//! |---|---|
//! | `pace` | is a rank getting on, and so may the others still be served? |
//! | `fold` | which ranks do the same thing? |
//! | `faults` | which have a fault of their own? |
//! | `mismatch` | if nobody has a fault of their own, whose calls do not match? |
//!
//! A call names no waker for certain, so no finding across ranks is ever proved.

mod faults;
mod fold;
mod mismatch;
mod pace;
#[cfg(test)]
mod tests;
mod words;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use faults::Ranked;
use fold::{Folded, Shapes};
use mismatch::World;
pub(super) use pace::adjust;
use pace::{Pace, Patience};
pub(crate) use words::name;
pub(super) use words::ranges;

use crate::diagnosis::{Diagnosis, Edge, Group, KernelMap, Roll, Verdict};
use crate::snapshot::{Envelope, Pid, Process, Rank, Snapshot, Wait};

/// The most notes and kernel maps that are kept of all snapshots together.
const MOST_NOTES: usize = 8;
const MOST_MAPS: usize = 8;

/// The processes of each rank. A launcher that is itself a rank of another launcher's has none.
fn members(snapshot: &Snapshot) -> BTreeMap<Rank, Vec<&Process>> {
    let ranked = || {
        let processes = snapshot.processes.iter();
        processes.filter_map(|it| Some((it.rank.filter(|rank| rank.is_valid())?, it)))
    };
    let jobs: HashMap<Pid, u32> = ranked().map(|(rank, it)| (it.pid, rank.job)).collect();
    let outer: HashSet<u32> = ranked()
        .filter_map(|(rank, it)| jobs.get(&it.parent).copied().filter(|&job| job != rank.job))
        .collect();
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for (rank, process) in ranked().filter(|(rank, _)| !outer.contains(&rank.job)) {
        members.entry(rank).or_default().push(process);
    }
    members
}

/// The first rank that a snapshot holds.
pub fn first_rank(snapshot: &Snapshot) -> Option<Rank> {
    members(snapshot).into_keys().next()
}

/// What is kept of one rank.
struct Standing {
    rank: Rank,
    pace: Pace,
    /// The index in [`Part::shapes`] of its thread that waits for other ranks, or else the one that
    /// says most about it.
    lead: usize,
    /// That thread waits for other ranks.
    calls: bool,
    envelope: Option<Envelope>,
    pid: Pid,
}

impl Standing {
    /// That of the rank which has these `groups`, each with its index and its process.
    fn new(rank: Rank, pace: Pace, groups: Vec<(usize, &Group, &Process)>) -> Option<Self> {
        let dullness = |&(_, group, process): &_| Reverse(interest(group, process));
        let (lead, group, process) = groups.into_iter().min_by_key(dullness)?;
        let tid = group.members.first().map(|member| member.tid);
        let thread = process.threads.iter().find(|it| Some(it.tid) == tid);
        let caller = thread.filter(|it| it.waits_for_ranks() && it.still);
        Some(Self {
            rank,
            pace,
            lead,
            calls: caller.is_some(),
            envelope: caller.and_then(|it| it.envelope),
            pid: process.pid,
        })
    }
}

/// What is kept of one snapshot.
struct Part {
    host: String,
    taken_at: u64,
    standings: Vec<Standing>,
    /// For each of its groups: the index of its shape, and its rank.
    shapes: Vec<(usize, Option<Rank>)>,
    /// Its own diagnosis, less the groups.
    alone: Diagnosis,
}

/// Joins the snapshots of a job's ranks. Of two that have the same rank, the later counts.
#[derive(Default)]
pub struct Merger {
    parts: Vec<Part>,
    shapes: Shapes,
    patience: Patience,
    /// The snapshots were taken at a meeting, to which all ranks were called.
    met: bool,
    /// Has nothing but the sources of all snapshots.
    quotes: Snapshot,
}

impl Merger {
    /// Takes in a snapshot.
    pub fn add(&mut self, snapshot: &Snapshot) {
        let mut alone = super::diagnose_alone(snapshot);
        let groups = std::mem::take(&mut alone.groups);
        let members = members(snapshot);
        let processes: HashMap<Pid, (Rank, &Process)> = (members.iter())
            .flat_map(|(&rank, all)| all.iter().map(move |&it| (it.pid, (rank, it))))
            .collect();
        let owner = |group: &Group| match group.members.first() {
            Some(member) => processes.get(&member.pid).copied(),
            None => (processes.values().copied())
                .find(|(rank, it)| it.gpu.is_some() && group.ranks == [rank.number]),
        };
        let mut candidates = BTreeMap::<Rank, Vec<_>>::new();
        for (index, group) in groups.iter().enumerate() {
            if let Some((rank, process)) = owner(group) {
                (candidates.entry(rank).or_default()).push((index, group, process));
            }
        }
        let standings = (candidates.into_iter())
            .filter_map(|(rank, groups)| Standing::new(rank, Pace::of(&members[&rank]), groups))
            .collect();
        let shape = |group: Group| {
            let owner = owner(&group);
            (self.shapes.intern(group, owner), owner.map(|it| it.0))
        };
        let shapes = groups.into_iter().map(shape).collect();
        for (file, lines) in std::mem::take(&mut alone.sources) {
            self.quotes.sources.entry(file).or_default().extend(lines);
        }
        self.patience = self.patience.min(Patience::of(snapshot));
        self.met |= snapshot.meeting.is_some();
        self.parts.push(Part {
            host: snapshot.host.clone(),
            taken_at: snapshot.taken_at,
            standings,
            shapes,
            alone,
        });
    }

    /// The diagnosis of the whole job.
    pub fn finish(mut self) -> Diagnosis {
        self.drop_superseded();
        let mut jobs = BTreeMap::<u32, Vec<&Standing>>::new();
        for standing in self.parts.iter().flat_map(|part| &part.standings) {
            jobs.entry(standing.rank.job).or_default().push(standing);
        }
        (jobs.values_mut()).for_each(|standings| standings.sort_by_key(|it| it.rank));
        let mut folded = Folded::new(&self.shapes, &self.parts);
        let anyone_calls = jobs.values().flatten().any(|it| it.calls);
        let mut findings = faults::find(&self.parts, anyone_calls);
        let mut whole = Diagnosis {
            verdict: Verdict::Running,
            command_stuck: self.parts.iter().any(|part| part.alone.command_stuck),
            notes: self.notes(),
            kernels: self.maps(),
            ..Diagnosis::default()
        };
        for standings in jobs.values() {
            let roll = self.roll(standings, Rank::MOST as usize / jobs.len());
            let job = standings[0].rank.job;
            let world = World {
                standings,
                roll: &roll,
                folded: &folded,
                patience: self.patience,
                met: self.met,
            };
            let edges = self.judge(job, &world, &mut findings);
            whole.notes.extend(world.absence());
            folded.edges.extend(edges);
            whole.ranks.push(roll);
        }
        for mut ranked in findings {
            whole.verdict = whole.verdict.min(ranked.verdict);
            ranked.finding.notes.extend(self.whereabouts(&ranked));
            whole.findings.push(ranked.finding);
        }
        whole.groups = folded.groups;
        whole.edges = folded.edges.into_iter().collect();
        whole.sources = self.quotes.sources;
        whole
    }

    /// Lays the calls of `job` at the door of a rank's own fault, or else adds a finding about
    /// them. Returns who waits for whom.
    fn judge(&self, job: u32, world: &World, findings: &mut Vec<Ranked>) -> BTreeSet<Edge> {
        if let Some(root) = findings.iter_mut().find(|it| it.job == Some(job)) {
            root.finding.victims.extend(world.callers());
            return world.edges_to(&root.ranks);
        }
        if let Some((mut finding, verdict)) = world.finding() {
            crate::report::annotate(&mut finding, &self.quotes);
            findings.push(Ranked {
                ranks: finding.threads[0].ranks.clone(),
                finding,
                verdict,
                job: Some(job),
            });
        }
        world.edges()
    }

    /// Leaves each rank its latest snapshot, and puts those in the order of the ranks.
    fn drop_superseded(&mut self) {
        self.parts.sort_by_key(|it| Reverse(it.taken_at));
        let mut seen = HashSet::new();
        self.parts.retain(|part| {
            let ranks = || part.standings.iter().map(|standing| standing.rank);
            let is_new = !ranks().any(|rank| seen.contains(&rank));
            seen.extend(ranks().filter(|_| is_new));
            is_new
        });
        (self.parts).sort_by_key(|part| part.standings.first().map(|standing| standing.rank));
    }

    /// `most_missing` keeps a damaged snapshot, with many huge jobs, from exhausting memory.
    fn roll(&self, standings: &[&Standing], most_missing: usize) -> Roll {
        let present: HashSet<u32> = standings.iter().map(|it| it.rank.number).collect();
        let size = standings[0].rank.size;
        let missing = (0..size).filter(|it| !present.contains(it));
        let working = (standings.iter()).filter(|it| self.patience.hopes_for(it.pace, it.calls));
        Roll {
            size,
            missing: missing.take(most_missing).collect(),
            working: working.map(|it| it.rank.number).collect(),
        }
    }

    /// Where to point a debugger.
    fn whereabouts(&self, ranked: &Ranked) -> Option<String> {
        let (job, number) = (ranked.job?, *ranked.ranks.first()?);
        self.parts.iter().find_map(|part| {
            let is_it = |it: &&Standing| (it.rank.job, it.rank.number) == (job, number);
            let pid = part.standings.iter().find(is_it)?.pid;
            Some(format!("rank {number} is process {pid} on {}", part.host))
        })
    }

    fn notes(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        let notes = self.parts.iter().flat_map(|part| &part.alone.notes);
        let distinct = notes.filter(|&note| seen.insert(note));
        distinct.take(MOST_NOTES).cloned().collect()
    }

    /// The maps of the ranks that have a finding come first.
    fn maps(&self) -> Vec<KernelMap> {
        let mut parts: Vec<&Diagnosis> = self.parts.iter().map(|part| &part.alone).collect();
        parts.sort_by_key(|alone| alone.verdict);
        let maps = parts.into_iter().flat_map(|alone| &alone.kernels);
        maps.take(MOST_MAPS).cloned().collect()
    }
}

/// How much a group says about its rank, the more the greater.
fn interest(group: &Group, process: &Process) -> [bool; 5] {
    [
        group.wait.as_ref().is_some_and(Wait::is_for_ranks),
        !group.service && !matches!(group.wait, Some(Wait::Child { .. } | Wait::Join { .. })),
        process.communicates,
        group.stack.iter().any(|frame| frame.user),
        group.members.iter().any(|it| it.tid == it.pid),
    ]
}
