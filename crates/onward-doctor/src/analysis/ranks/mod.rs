//! One diagnosis for a job of many ranks, from one snapshot or from thousands.
//!
//! Each snapshot is diagnosed by itself and reduced to a [`Part`], in which a stack that an earlier
//! rank had is only an index. Time and memory so grow with the ranks, but slowly.
//!
//! | module | question |
//! |---|---|
//! | `pace` | is a rank getting on, and so may the others still be served? |
//! | `fold` | which ranks do the same thing? |
//! | `mismatch` | if nobody has a fault of their own, whose calls do not match? |
//!
//! A call names no waker for certain, so no finding across ranks is ever proved.

mod fold;
mod mismatch;
mod pace;
#[cfg(test)]
mod tests;
mod words;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use fold::{Folded, Shapes};
pub(super) use pace::adjust;
use pace::{Pace, Patience};
pub(crate) use words::name;
pub(super) use words::ranges;

use crate::diagnosis::{Diagnosis, Finding, Group, KernelMap, Kind, Roll, Verdict};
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
        let mut leads = BTreeMap::<Rank, (_, usize, &Process)>::new();
        for (index, group) in groups.iter().enumerate() {
            if let Some((rank, process)) = owner(group) {
                let candidate = (interest(group, process), index, process);
                let best = leads.entry(rank).or_insert(candidate);
                if candidate.0 > best.0 {
                    *best = candidate;
                }
            }
        }
        let standing = |(rank, (_, lead, process)): (Rank, (_, usize, &Process))| {
            let tid = groups[lead].members.first().map(|member| member.tid);
            let thread = process.threads.iter().find(|it| Some(it.tid) == tid);
            let caller = thread.filter(|it| it.waits_for_ranks() && it.still);
            Standing {
                rank,
                pace: Pace::of(&members[&rank]),
                lead,
                calls: caller.is_some(),
                envelope: caller.and_then(|it| it.envelope),
                pid: process.pid,
            }
        };
        let standings = leads.into_iter().map(standing).collect();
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
        let mut findings = self.own_findings(anyone_calls);
        let mut whole = Diagnosis {
            verdict: Verdict::Running,
            command_stuck: self.parts.iter().any(|part| part.alone.command_stuck),
            notes: self.notes(),
            kernels: self.maps(),
            ..Diagnosis::default()
        };
        for standings in jobs.values() {
            let roll = self.roll(standings);
            let job = standings[0].rank.job;
            let world = mismatch::World {
                standings,
                roll: &roll,
                folded: &folded,
                patience: self.patience,
                met: self.met,
            };
            let root = findings.iter_mut().find(|it| it.job == Some(job));
            let mut edges = world.edges();
            match root {
                Some(root) => {
                    root.finding.victims.extend(world.callers());
                    edges = world.edges_to(&root.ranks);
                }
                None => findings.extend(world.finding().map(|(mut finding, verdict)| {
                    crate::report::annotate(&mut finding, &self.quotes);
                    Ranked {
                        ranks: finding.threads[0].ranks.clone(),
                        finding,
                        verdict,
                        job: Some(job),
                    }
                })),
            }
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

    /// Leaves each rank its latest snapshot, and puts those in the order of the ranks.
    fn drop_superseded(&mut self) {
        self.parts.sort_by_key(|it| std::cmp::Reverse(it.taken_at));
        let mut seen = HashSet::new();
        self.parts.retain(|part| {
            let ranks = || part.standings.iter().map(|standing| standing.rank);
            let is_new = !ranks().any(|rank| seen.contains(&rank));
            seen.extend(ranks().filter(|_| is_new));
            is_new
        });
        (self.parts).sort_by_key(|part| part.standings.first().map(|standing| standing.rank));
    }

    fn roll(&self, standings: &[&Standing]) -> Roll {
        let present: HashSet<u32> = standings.iter().map(|it| it.rank.number).collect();
        let size = standings[0].rank.size;
        let working = (standings.iter()).filter(|it| self.patience.hopes_for(it.pace, it.calls));
        Roll {
            size,
            missing: (0..size).filter(|it| !present.contains(it)).collect(),
            working: working.map(|it| it.rank.number).collect(),
        }
    }

    /// The faults that snapshots show by themselves. Those that several ranks have are one.
    fn own_findings(&self, anyone_calls: bool) -> Vec<Ranked> {
        let mut found: Vec<Ranked> = Vec::new();
        let mut index = HashMap::new();
        for (part, finding) in (self.parts.iter())
            .flat_map(|part| part.alone.findings.iter().map(move |it| (part, it)))
            .filter(|(_, finding)| !(anyone_calls && is_vague(finding)))
        {
            let number = finding.threads.iter().find_map(|it| it.ranks.first());
            let mut ranks = part.standings.iter().map(|standing| standing.rank);
            let rank = ranks.find(|rank| Some(&rank.number) == number);
            let places: BTreeSet<_> = (finding.locations.iter())
                .map(|at| (&at.file, at.line, &at.function))
                .collect();
            let stranger = rank.is_none().then_some(found.len());
            let key = (finding.kind, finding.proved, places, stranger);
            let at = *index.entry(key).or_insert_with(|| {
                found.push(Ranked {
                    finding: finding.clone(),
                    verdict: match finding.kind {
                        _ if finding.proved => Verdict::Hung,
                        Kind::Stalled => part.alone.verdict.max(Verdict::Suspected),
                        _ => Verdict::Suspected,
                    },
                    job: rank.map(|rank| rank.job),
                    ranks: Vec::new(),
                });
                found.len() - 1
            });
            found[at].ranks.extend(rank.map(|rank| rank.number));
        }
        for Ranked { finding, ranks, .. } in &mut found {
            let first = ranks.first().copied();
            ranks.sort_unstable();
            ranks.dedup();
            let others: Vec<u32> = (ranks.iter().copied())
                .filter(|&rank| Some(rank) != first)
                .collect();
            if !others.is_empty() {
                finding.summary += &format!("; the same in {}", name(&others));
            }
        }
        found.sort_by_key(|it| (it.verdict, it.finding.kind == Kind::Stalled, it.ranks.len()));
        found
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

/// A finding, and the ranks that it is about.
struct Ranked {
    finding: Finding,
    verdict: Verdict,
    job: Option<u32>,
    ranks: Vec<u32>,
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

/// Whether a finding says no more than that its threads wait, for other ranks or for the world.
fn is_vague(finding: &Finding) -> bool {
    let waits = || finding.threads.iter().filter_map(|it| it.wait.as_ref());
    let is_own_call =
        |group: &Group| group.members.is_empty() || matches!(group.wait, Some(Wait::Call { .. }));
    let only_places = finding.kind == Kind::Stalled && !finding.threads.iter().any(is_own_call);
    !finding.proved && (only_places || waits().any(Wait::is_for_ranks))
}
