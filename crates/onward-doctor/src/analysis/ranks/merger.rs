//! Joins the snapshots of a job's ranks into one diagnosis.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::calls::Calls;
use super::case;
use super::cause::{Absence, Search};
use super::faults::{self, RankFinding};
use super::fold::{Folded, Messages};
use super::job::Job;
use super::journal::Sites;
use super::part::{Part, Shapes};
use super::progress::{Patience, Progress};
use super::state::RankState;
use super::waits::{Missing, Waits};
use crate::analysis::diagnosis::{Diagnosis, KernelMap, Note, RankSummary};
use crate::analysis::doubt::Doubt;
use crate::analysis::finding::RankProcess;
use crate::analysis::kind::Verdict;
use crate::snapshot::{Rank, Snapshot, Sources};

/// The most notes and kernel maps that are kept of all snapshots together.
const MOST_NOTES: usize = 8;
const MOST_MAPS: usize = 8;

/// Joins the snapshots of a job's ranks, which it takes one at a time so that they need not all be
/// in memory. Of two that have the same rank, the later counts.
#[derive(Default)]
pub struct Merger {
    parts: Vec<Part>,
    shapes: Shapes,
    sites: Sites,
    patience: Patience,
    /// The snapshots were taken at a meeting, for which every rank was asked for one.
    all_were_asked: bool,
    sources: Sources,
}

impl Merger {
    /// Takes in a snapshot.
    pub fn add(&mut self, snapshot: &Snapshot) {
        let mut part = Part::new(snapshot, &mut self.shapes, &mut self.sites);
        for (file, lines) in std::mem::take(&mut part.local.sources) {
            self.sources.entry(file).or_default().extend(lines);
        }
        self.patience = self.patience.min(Patience::of(snapshot));
        self.all_were_asked |= snapshot.meeting.is_some();
        self.parts.push(part);
    }

    /// The diagnosis of the whole job.
    pub fn finish(mut self) -> Diagnosis {
        self.drop_superseded();
        let mut jobs = BTreeMap::<u32, (Vec<&Part>, Vec<&RankState>)>::new();
        for (part, state) in self
            .parts
            .iter()
            .flat_map(|part| part.states.iter().map(move |state| (part, state)))
        {
            let (parts, states) = jobs.entry(state.rank.job).or_default();
            parts.extend(
                (!parts.last().is_some_and(|&last| std::ptr::eq(last, part))).then_some(part),
            );
            states.push(state);
        }
        let jobs: Vec<_> = (jobs.into_values())
            .map(|(parts, states)| (parts, Calls::new(Job::new(states, &self.sites))))
            .collect();
        let mut folded = Folded::new(
            &self.shapes,
            &self.parts,
            &messages(jobs.iter().map(|(_, calls)| calls)),
        );
        let anyone_calls = jobs.iter().any(|(_, calls)| !calls.all.is_empty());
        let mut findings = faults::find(&self.parts, anyone_calls);
        let mut whole = Diagnosis {
            verdict: match (self.parts.iter()).any(|part| part.local.verdict == Verdict::Unknown) {
                true => Verdict::Unknown,
                false => Verdict::Running,
            },
            command_stuck: self.parts.iter().any(|part| part.local.command_stuck),
            from_core: self.is_from_core(),
            notes: self.notes(),
            kernels: self.maps(),
            ..Diagnosis::default()
        };
        for (parts, calls) in &jobs {
            let states = &calls.job.states;
            let summary = self.summary(states, Rank::MOST as usize / jobs.len());
            let missing = Absence {
                ranks: &summary.missing,
                have_exited: states.iter().all(|state| state.sees_whole_job),
                were_asked: self.all_were_asked,
            };
            let id = Some(states[0].rank.job);
            let edges = match findings.iter_mut().find(|found| found.job == id) {
                // The ranks that wait are the victims of a rank's own fault.
                Some(root) => {
                    let callers = calls
                        .all
                        .iter()
                        .map(|call| folded.index(call.state, call.caller.group));
                    root.finding
                        .victims
                        .extend(folded.cloned(BTreeSet::from_iter(callers)));
                    case::add_queued(calls, &mut root.finding);
                    case::edges(calls, &folded, Some(&root.ranks))
                }
                None => {
                    findings.extend(self.judge(
                        parts,
                        calls,
                        &folded,
                        missing,
                        !summary.working.is_empty(),
                    ));
                    case::edges(calls, &folded, None)
                }
            };
            folded.edges.extend(edges);
            if !summary.missing.is_empty() && !missing.have_exited {
                whole.notes.push(Note::MissingRanks {
                    ranks: summary.missing.clone(),
                    were_asked: self.all_were_asked,
                });
            }
            whole.ranks.push(summary);
        }
        for mut found in findings {
            whole.verdict = whole.verdict.min(found.verdict);
            found.finding.first_rank = self.first_rank(&found);
            whole.findings.push(found.finding);
        }
        whole.groups = folded.groups;
        whole.edges = folded.edges.into_iter().collect();
        whole.sources = self.sources;
        whole
    }

    fn is_from_core(&self) -> bool {
        self.parts.iter().any(|part| part.local.from_core)
    }

    /// The finding about the calls of one job, unless they may yet complete.
    fn judge(
        &self,
        parts: &[&Part],
        calls: &Calls,
        folded: &Folded,
        missing: Absence,
        someone_works: bool,
    ) -> Option<RankFinding> {
        // While some ranks work, a hang among the others is reported only on request, so that it
        // does not end the job.
        (!calls.all.is_empty() && (!someone_works || self.patience <= Patience::Asked))
            .then_some(())?;
        let unseen = match missing.ranks {
            [] => Missing::None,
            _ if someone_works && !missing.have_exited => Missing::Moving,
            _ => Missing::Still,
        };
        let hang = &Waits::new(parts, calls, self.patience, unseen).hang()?;
        let (mut finding, ranks) = case::finding(&Search {
            calls,
            hang,
            folded,
            missing,
        });
        finding.doubt = self.is_from_core().then_some(Doubt::OneLook);
        let may_wake = |state: &&RankState| {
            state.progress == Progress::Asleep && state.journal.finalization.is_none()
        };
        Some(RankFinding {
            finding,
            verdict: match hang.absent.iter().any(may_wake) {
                true => Verdict::Running,
                false => Verdict::Suspected,
            },
            job: Some(calls.job.states[0].rank.job),
            ranks,
        })
    }

    /// Leaves each rank its latest snapshot, and puts those in the order of the ranks.
    fn drop_superseded(&mut self) {
        self.parts.sort_by_key(|part| Reverse(part.taken_at));
        let mut seen = HashSet::new();
        self.parts.retain(|part| {
            let ranks = || part.states.iter().map(|state| state.rank);
            let is_new = !ranks().any(|rank| seen.contains(&rank));
            seen.extend(ranks().filter(|_| is_new));
            is_new
        });
        (self.parts).sort_by_key(|part| part.states.first().map(|state| state.rank));
    }

    /// `most_missing` keeps a damaged snapshot, with many huge jobs, from exhausting memory.
    fn summary(&self, states: &[&RankState], most_missing: usize) -> RankSummary {
        let present: HashSet<u32> = states.iter().map(|state| state.rank.number).collect();
        let size = states[0].rank.size;
        let missing = (0..size).filter(|number| !present.contains(number));
        let working = (states.iter()).filter(|state| {
            self.patience
                .counts_as_progress(state.progress, state.calls())
        });
        RankSummary {
            size,
            missing: missing.take(most_missing).collect(),
            working: working.map(|state| state.rank.number).collect(),
        }
    }

    fn first_rank(&self, found: &RankFinding) -> Option<RankProcess> {
        let (job, rank) = (found.job?, *found.ranks.first()?);
        self.parts.iter().find_map(|part| {
            let mut states = part.states.iter();
            let state = states.find(|state| (state.rank.job, state.rank.number) == (job, rank))?;
            Some(RankProcess {
                rank,
                pid: state.pid,
                host: part.host.clone(),
            })
        })
    }

    /// The first few distinct notes.
    fn notes(&self) -> Vec<Note> {
        let mut distinct = Vec::new();
        for note in self.parts.iter().flat_map(|part| &part.local.notes) {
            if distinct.len() < MOST_NOTES && !distinct.iter().any(|told| note.repeats(told)) {
                distinct.push(note.clone());
            }
        }
        distinct
    }

    /// The maps of the ranks that have a finding come first.
    fn maps(&self) -> Vec<KernelMap> {
        let mut parts: Vec<&Diagnosis> = self.parts.iter().map(|part| &part.local).collect();
        parts.sort_by_key(|local| local.verdict);
        let maps = parts.into_iter().flat_map(|local| &local.kernels);
        maps.take(MOST_MAPS).cloned().collect()
    }
}

/// Whom each group's call names. Of the threads of one group, the first counts.
fn messages<'a>(jobs: impl Iterator<Item = &'a Calls<'a>>) -> Messages {
    let of_job = |calls: &'a Calls| {
        (calls.all.iter().rev()).filter_map(|call| {
            Some((
                (call.state.rank, call.caller.group),
                call.message(&calls.job)?,
            ))
        })
    };
    jobs.flat_map(of_job).collect()
}
