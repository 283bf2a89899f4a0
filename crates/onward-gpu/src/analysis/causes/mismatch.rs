//! Threads at a barrier that some of those whom it needs will not come to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::Causes;
use crate::analysis::barriers::{self, Barrier, Paths, threads_by_warp};
use crate::analysis::survey::Member;
use crate::analysis::wording::{Places, conjugate, count, number};
use crate::analysis::{Cause, Finding};
use crate::sass::{Operation, Sync};

/// The groups that a sentence has room for, after its subject.
const MOST_CLAUSES: usize = 2;

const HELP: &str = "every thread that a barrier counts must come to it: move it out of the branch, \
                    or correct its count or mask";

/// A group that waits at a barrier.
struct Waiters {
    group: usize,
    /// The positions of the blocks whose threads the barrier counts.
    scope: Vec<usize>,
    /// It would lack threads even if all other waits ended.
    is_short: bool,
    /// Of two barriers that block each other, the narrower is the one that is wrong.
    width: u8,
}

impl Causes<'_> {
    /// If the threads that a barrier needs would all come after a poll, that poll is the cause.
    pub(super) fn mismatch(&self) -> Option<Finding> {
        let polls = || self.members().filter_map(|(it, _)| it.poll());
        let anyone_polls = polls().next().is_some();
        let waiters = self.waiters().into_iter();
        let blamed = waiters.filter(|it| it.is_short || !anyone_polls);
        let (group, scope) = match blamed.min_by_key(|it| (!it.is_short, it.width)) {
            Some(waiters) => (waiters.group, waiters.scope),
            None => self.deserted_mbarrier().map(|(it, at)| (it, vec![at]))?,
        };
        let (summary, culprits) = self.tell_mismatch(group, &scope);
        let mut finding = self.finding(Cause::BarrierMismatch, summary, HELP, &culprits);
        // Memory can be written from outside, but only threads can come to a barrier.
        finding.proved = !anyone_polls && self.snapshot.moved == Some(false);
        finding.awaits_host = polls().any(|it| self.is_of_host(it));
        Some(finding)
    }

    /// Those of each block or cluster that is unlike the ones before. Most of a large grid's are
    /// alike.
    fn waiters(&self) -> Vec<Waiters> {
        let (mut paths, mut judged) = (Paths::new(self.survey), BTreeSet::new());
        let mut clusters = barriers::clusters(self.kernel());
        clusters
            .retain(|it| judged.insert(Vec::from_iter(it.iter().map(|&at| &self.groups.map[at]))));
        let mut all = Vec::new();
        for cluster in &clusters {
            let members = |&at: &usize| self.block(at).map(move |it| (at, it));
            for (position, (member, group)) in cluster.iter().flat_map(members) {
                let Some(barrier) = member.barrier().filter(|it| it.sync != Sync::Reconvergence)
                else {
                    continue;
                };
                let scope = cluster.iter().flat_map(|&it| self.survey.block(it));
                let absent = barrier.absent(member, scope);
                let (coming, astray): (Vec<_>, Vec<_>) =
                    absent.partition(|it| paths.lead(it.lanes, barrier));
                all.push(Waiters {
                    group,
                    scope: match barrier.sync {
                        Sync::Cluster => cluster.clone(),
                        _ => vec![position],
                    },
                    is_short: match barrier.lacks(self.survey.block(position)) {
                        Some(lacking) => threads_by_warp(coming.into_iter()) < lacking,
                        None => !astray.is_empty(),
                    },
                    width: width(barrier),
                });
            }
        }
        all
    }

    /// A group and a block in which it waits on an mbarrier for threads that have exited.
    fn deserted_mbarrier(&self) -> Option<(usize, usize)> {
        // An mbarrier that also counts bytes is more likely to lack those.
        if self
            .survey
            .program
            .instructions()
            .any(|it| it.copies_in_bulk())
        {
            return None;
        }
        let on_mbarrier = |it: Member| {
            let load = it.poll().and_then(|poll| poll.load());
            load.is_some_and(|it| it.operation == Operation::Mbarrier)
        };
        (0..self.groups.map.len()).find_map(|position| {
            let members = || self.survey.block(position);
            let live: u64 = members().map(|it| it.threads()).sum();
            let is_deserted = live < self.kernel().block_size() && members().all(on_mbarrier);
            let (_, group) = self.block(position).next()?;
            is_deserted.then_some((group, position))
        })
    }

    /// The sentence on one group in a block or cluster, and the groups that it names.
    fn tell_mismatch(&self, subject: usize, scope: &[usize]) -> (String, Vec<usize>) {
        let mut sizes: BTreeMap<usize, u64> = BTreeMap::new();
        for (member, group) in scope.iter().flat_map(|&it| self.block(it)) {
            *sizes.entry(group).or_default() += member.threads();
        }
        let total = self
            .kernel()
            .block_size()
            .saturating_mul(scope.len() as u64);
        let waiting = sizes.remove(&subject).unwrap_or_default();
        let mut others: Vec<_> = sizes.into_iter().collect();
        others.sort_by_key(|&(_, size)| Reverse(size));

        let mut places = Places::default();
        let mut does = |group: usize, size| {
            let group = &self.groups.all[group];
            let place = places.name(&group.stack);
            format!("{} at {place}", conjugate(&group.action, size))
        };
        let whole = if scope.len() > 1 { "cluster" } else { "block" };
        let (part, all) = (number(waiting), count(total, "thread"));
        let opening = format!("{part} of the {whole}'s {all} {}", does(subject, waiting));
        let shown = others.iter().take(MOST_CLAUSES);
        let clauses: Vec<_> = shown.map(|&(it, size)| (size, does(it, size))).collect();
        let ending = tell_others(&clauses, total.saturating_sub(waiting));
        let culprits = [subject].into_iter().chain(others.iter().map(|it| it.0));
        (opening + &ending, culprits.collect())
    }
}

fn width(barrier: &Barrier) -> u8 {
    match barrier.sync {
        Sync::Warp { .. } if barrier.part_of.is_none() => 0,
        Sync::Block { count: Some(_), .. } => 1,
        _ => 2,
    }
}

/// The end of the sentence, given the size and the doings of other groups, and how many threads
/// were launched besides those at the barrier.
fn tell_others(clauses: &[(u64, String)], rest: u64) -> String {
    let tell = |(size, does): &(u64, String)| {
        let article = if *size == rest { "the other " } else { "" };
        format!("{article}{} {does}", number(*size))
    };
    match clauses {
        [] if rest == 0 => ", and no others can come".to_owned(),
        [] => format!("; {}", tell(&(rest, conjugate("have exited", rest)))),
        [one] => format!(
            "; {} and {}",
            tell(one),
            conjugate("do not reach it", one.0)
        ),
        _ => {
            let all = Vec::from_iter(clauses.iter().map(tell)).join(" and ");
            format!("; {all}, and none of them reaches it")
        }
    }
}
