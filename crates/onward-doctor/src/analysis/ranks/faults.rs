//! The faults that snapshots show by themselves. Those that several ranks have are one.

use std::collections::{BTreeSet, HashMap};

use super::Part;
use super::words::name;
use crate::diagnosis::{Finding, Group, Kind, Verdict};
use crate::snapshot::Wait;

/// A finding, and the ranks that it is about.
pub(super) struct Ranked {
    pub finding: Finding,
    pub verdict: Verdict,
    pub job: Option<u32>,
    pub ranks: Vec<u32>,
}

impl Ranked {
    /// The finding speaks of the first of its ranks. This adds the rest, and sorts them.
    fn mention_others(&mut self) {
        let first = self.ranks.first().copied();
        self.ranks.sort_unstable();
        self.ranks.dedup();
        let mut others = self.ranks.clone();
        others.retain(|&rank| Some(rank) != first);
        if !others.is_empty() {
            self.finding.summary += &format!("; the same in {}", name(&others));
        }
    }
}

/// The faults of `parts`, the worst and rarest first. If `anyone_calls` for other ranks, those that
/// only say who waits are left to the finding about the calls.
pub(super) fn find(parts: &[Part], anyone_calls: bool) -> Vec<Ranked> {
    let mut found: Vec<Ranked> = Vec::new();
    let mut index = HashMap::new();
    for (part, finding) in (parts.iter())
        .flat_map(|part| part.alone.findings.iter().map(move |it| (part, it)))
        .filter(|(_, finding)| !(anyone_calls && is_vague(finding)))
    {
        let number = finding.threads.iter().find_map(|it| it.ranks.first());
        let mut ranks = part.standings.iter().map(|standing| standing.rank);
        let rank = ranks.find(|rank| Some(&rank.number) == number);
        let places: BTreeSet<_> = (finding.locations.iter())
            .map(|at| (&at.file, at.line, &at.function))
            .collect();
        // The fault of a process that is no rank is like no other.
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
    found.iter_mut().for_each(Ranked::mention_others);
    found.sort_by_key(|it| (it.verdict, it.finding.kind == Kind::Stalled, it.ranks.len()));
    found
}

/// Whether a finding says no more than that its threads wait, for other ranks or for the world.
fn is_vague(finding: &Finding) -> bool {
    let waits = || finding.threads.iter().filter_map(|it| it.wait.as_ref());
    let is_own_call =
        |group: &Group| group.members.is_empty() || matches!(group.wait, Some(Wait::Call { .. }));
    let only_places = finding.kind == Kind::Stalled && !finding.threads.iter().any(is_own_call);
    !finding.proved && (only_places || waits().any(Wait::is_for_ranks))
}
