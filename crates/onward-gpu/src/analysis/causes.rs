//! From what the threads of a kernel do, to why it does not finish.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::barriers::{self, Paths, threads_by_warp};
use super::groups::{Groups, Places, conjugate, count, number, poll_action, poll_site};
use super::looping::{Certainty, Endless, Poll, Verdict};
use super::residency;
use super::survey::{Member, Standing, Survey};
use super::walk::Site;
use super::{Cause, Finding, Group};
use crate::sass::{Operation, Space, Sync};
use crate::snapshot::{GpuSnapshot, Kernel};

/// The groups that a sentence has room for, after its subject.
const MOST_CLAUSES: usize = 2;
/// The writers of a polled word that are worth showing.
const MOST_WRITERS: usize = 2;

pub struct Causes<'a> {
    pub snapshot: &'a GpuSnapshot,
    pub survey: &'a Survey<'a>,
    pub groups: &'a Groups,
    /// The kernel's index.
    pub index: usize,
}

impl<'a> Causes<'a> {
    fn kernel(&self) -> &'a Kernel {
        self.survey.kernel()
    }

    /// Each member of a block with its group.
    fn block(
        &self,
        position: usize,
    ) -> impl Iterator<Item = (Member<'a>, usize)> + Clone + use<'a> {
        self.survey
            .block(position)
            .zip(self.groups.map[position].iter().copied())
    }

    fn members(&self) -> impl Iterator<Item = (Member<'a>, usize)> {
        (0..self.groups.map.len()).flat_map(|position| self.block(position))
    }

    /// `all_stuck` says that no thread of the process's kernels works, and that nothing was seen to move.
    pub fn find(&self, all_stuck: bool) -> Option<Finding> {
        let mut finding = match self.endless(all_stuck) {
            Some(finding) => finding,
            None if all_stuck => self.mismatch().or_else(|| self.poll())?,
            None => return None,
        };
        finding.summary = format!("in kernel `{}`, {}", self.kernel().name, finding.summary);
        if finding.cause != Cause::EndlessLoop && self.snapshot.moved.is_none() {
            let doubt = "the GPU was seen only once, and a wait that has just begun looks the same";
            finding.notes.push(doubt.to_owned());
        }
        Some(finding)
    }

    /// A finding that these groups make. All others are its victims.
    fn finding(
        &self,
        cause: Cause,
        summary: String,
        help: &'static str,
        culprits: &[usize],
    ) -> Finding {
        let all = &self.groups.all;
        let waiting = self
            .members()
            .filter(|(it, _)| *it.standing != Standing::Working);
        let victims: BTreeSet<usize> = waiting
            .map(|it| it.1)
            .filter(|it| !culprits.contains(it))
            .collect();
        Finding {
            kernel: self.index,
            cause,
            proved: false,
            summary,
            help,
            threads: culprits.iter().map(|&index| all[index].clone()).collect(),
            victims: victims
                .into_iter()
                .map(|index| all[index].clone())
                .collect(),
            related: Vec::new(),
            awaits_host: false,
            notes: Vec::new(),
        }
    }

    fn relate(&self, finding: &mut Finding, site: &Site, label: &'static str) {
        finding.related.push((site.stack(self.kernel()), label));
    }

    fn endless(&self, all_stuck: bool) -> Option<Finding> {
        let loops =
            self.members()
                .filter_map(|(member, group)| match (member.standing, member.verdict) {
                    (Standing::Looping, Verdict::Endless(it)) => Some((it, group)),
                    _ => None,
                });
        let is_proved = |it: &Endless| match it.certainty {
            Certainty::Proved => true,
            Certainty::GivenMemory => false,
            Certainty::NoExit { idle } => idle && all_stuck,
        };
        let (endless, group) = loops.min_by_key(|(it, _)| !is_proved(it))?;
        let place = Places::default().site(self.kernel(), &endless.test);
        let summary = format!("the loop at {place} cannot end: {}", endless.reason);
        let help = match endless.update {
            _ if matches!(endless.certainty, Certainty::NoExit { .. }) => {
                "look for a test that is always true, or on a flag that is neither volatile nor atomic"
            }
            Some(_) => {
                "count the steps with an integer, or make sure that each one brings the exit nearer"
            }
            None if endless.reason.contains("NaN") => {
                "find where the NaN arises, and give the loop a limit on its steps"
            }
            None => {
                "a flag that another thread sets must be volatile or atomic, or the compiler reads it once"
            }
        };
        let mut finding = self.finding(Cause::EndlessLoop, summary, help, &[group]);
        finding.proved = is_proved(endless);
        if let Some(update) = &endless.update {
            self.relate(&mut finding, update, "brings the exit no nearer");
        }
        let doubt = match endless.certainty {
            Certainty::GivenMemory => {
                "the loop would end if something else wrote to the memory that it reads"
            }
            _ => "a kernel may be meant to run until its process ends",
        };
        finding
            .notes
            .extend((!finding.proved).then(|| doubt.to_owned()));
        Some(finding)
    }

    /// Threads at a barrier that some of those whom it needs will not come to.
    ///
    /// If they all would, after a poll of their own, then that poll is the cause.
    fn mismatch(&self) -> Option<Finding> {
        let anyone_polls = self.members().any(|(it, _)| it.poll().is_some());
        let mut paths = Paths::new(self.survey);
        let mut judged = BTreeSet::new();
        let mut best: Option<((bool, u8), usize, Vec<usize>)> = None;
        for cluster in barriers::clusters(self.kernel()) {
            // Most blocks of a large grid are alike.
            let shape: Vec<_> = cluster.iter().map(|&it| &self.groups.map[it]).collect();
            if !judged.insert(shape) {
                continue;
            }
            let scope = || cluster.iter().flat_map(|&it| self.survey.block(it));
            for &position in &cluster {
                for (member, group) in self.block(position) {
                    let Some(barrier) =
                        member.barrier().filter(|it| it.sync != Sync::Reconvergence)
                    else {
                        continue;
                    };
                    let absent = barrier.absent(member, scope());
                    let (coming, astray): (Vec<_>, Vec<_>) =
                        absent.partition(|it| paths.lead(it.lanes, barrier));
                    let is_short = match barrier.lacks(self.survey.block(position)) {
                        Some(lacking) => threads_by_warp(coming.into_iter()) < lacking,
                        None => !astray.is_empty(),
                    };
                    // Of two barriers that block each other, the narrower is the one that is wrong.
                    let width = match barrier.sync {
                        Sync::Warp { .. } if barrier.part_of.is_none() => 0,
                        Sync::Block { count: Some(_), .. } => 1,
                        _ => 2,
                    };
                    let rank = (!is_short, width);
                    if (is_short || !anyone_polls)
                        && best.as_ref().is_none_or(|(best, ..)| rank < *best)
                    {
                        let scope = if barrier.sync == Sync::Cluster {
                            cluster.clone()
                        } else {
                            vec![position]
                        };
                        best = Some((rank, group, scope));
                    }
                }
            }
        }
        let (_, group, scope) = best.or_else(|| {
            self.deserted_mbarrier()
                .map(|(group, at)| ((true, 0), group, vec![at]))
        })?;
        let (summary, culprits) = self.tell_mismatch(group, &scope);
        let help = "every thread that a barrier counts must come to it: move it out of the branch, or correct its count or mask";
        let mut finding = self.finding(Cause::BarrierMismatch, summary, help, &culprits);
        // Memory can be written from outside, but only threads can come to a barrier.
        finding.proved = !anyone_polls && self.snapshot.moved == Some(false);
        finding.awaits_host = self
            .members()
            .filter_map(|(it, _)| it.poll())
            .any(|it| self.is_of_host(it));
        Some(finding)
    }

    /// A group and a block in which it waits on an mbarrier for threads that have exited.
    fn deserted_mbarrier(&self) -> Option<(usize, usize)> {
        // An mbarrier that also counts bytes is more likely to lack those.
        let copies = self
            .survey
            .examiner
            .program
            .instructions()
            .any(|it| it.copies_in_bulk());
        let on_mbarrier = |it: &Member| it.poll().and_then(operation) == Some(Operation::Mbarrier);
        (0..self.groups.map.len())
            .filter(|_| !copies)
            .find_map(|position| {
                let live: u64 = self.survey.block(position).map(|it| it.threads()).sum();
                let (_, group) = self.block(position).next()?;
                let is_deserted = live < self.kernel().block_size()
                    && self.survey.block(position).all(|it| on_mbarrier(&it));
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
        let exited = total.saturating_sub(sizes.values().sum());
        let waiting = sizes.remove(&subject).unwrap_or_default();
        let mut others: Vec<_> = sizes.into_iter().collect();
        others.sort_by_key(|&(_, size)| Reverse(size));

        let mut places = Places::default();
        let mut does = |group: &Group, size| {
            format!(
                "{} at {}",
                conjugate(&group.action, size),
                places.name(&group.stack)
            )
        };
        let whole = if scope.len() > 1 { "cluster" } else { "block" };
        let all = &self.groups.all;
        let opening = format!(
            "{} of the {whole}'s {} {}",
            number(waiting),
            count(total, "thread"),
            does(&all[subject], waiting)
        );
        let mut clauses: Vec<_> = others
            .iter()
            .take(MOST_CLAUSES)
            .map(|&(group, size)| (size, does(&all[group], size)))
            .collect();
        let ending = match (&clauses[..], exited) {
            ([], 0) => return (format!("{opening}, and no others can come"), vec![subject]),
            ([], _) => String::new(),
            ([(size, _)], _) => format!(" and {}", conjugate("do not reach it", *size)),
            _ => ", and none of them reaches it".to_owned(),
        };
        if clauses.is_empty() {
            clauses.push((
                exited,
                if exited == 1 {
                    "has exited"
                } else {
                    "have exited"
                }
                .to_owned(),
            ));
        }
        let rest = if clauses[0].0 + waiting == total {
            "the other "
        } else {
            ""
        };
        let clauses: Vec<_> = clauses
            .iter()
            .map(|(size, does)| format!("{} {does}", number(*size)))
            .collect();
        let culprits = [subject]
            .into_iter()
            .chain(others.into_iter().map(|it| it.0));
        (
            format!("{opening}; {rest}{}{ending}", clauses.join(" and ")),
            culprits.collect(),
        )
    }

    fn is_of_host(&self, poll: &Poll) -> bool {
        let global = poll
            .loads
            .iter()
            .filter(|(_, load)| load.space == Space::Global);
        let mut addresses = global.filter_map(|(_, load)| load.address);
        addresses.any(|address| {
            self.snapshot
                .host_memory
                .iter()
                .any(|range| range.contains(&address))
        })
    }

    fn poll(&self) -> Option<Finding> {
        let kernel = self.kernel();
        let polls = self
            .members()
            .filter_map(|(member, group)| match member.verdict {
                Verdict::Poll(poll) if !self.survey.is_second_hand(poll) => {
                    Some((poll, group, member.poll().is_none()))
                }
                _ => None,
            });
        let mut polls: Vec<_> = polls.collect();
        // A poll of shared memory waits for a thread of its block, which may itself poll further off.
        polls.sort_by_key(|&(poll, group, at_barrier)| {
            (poll.loads[0].1.space == Space::Shared, at_barrier, group)
        });
        polls.dedup_by_key(|it| it.1);
        let &(poll, group, at_barrier) = polls.first()?;
        let load = poll.loads[0].1;
        let writers = residency::writers(self.survey, poll);
        let shut_out = residency::shut_out(kernel);
        let needs_new_blocks = shut_out > 0
            && load.space != Space::Shared
            && load.operation != Operation::Claim
            && !self.is_of_host(poll)
            && writers.as_ref().is_none_or(|it| it.open_to_new_blocks);

        let place = Places::default().site(kernel, poll_site(poll));
        let culprits: Vec<usize> = polls.iter().map(|it| it.1).collect();
        let mut finding = if needs_new_blocks {
            let summary = format!(
                "the grid has {} and {} fit on the card; all of those poll at {place}, so the last{} cannot start",
                count(kernel.grid_size(), "block"),
                number(kernel.blocks.len() as u64),
                if shut_out == 1 {
                    String::new()
                } else {
                    format!(" {}", number(shut_out))
                },
            );
            let help = "blocks may wait for each other only if all are resident: size the grid with \
                cudaOccupancyMaxActiveBlocksPerMultiprocessor and launch it cooperatively, or split the kernel";
            self.finding(Cause::GridNotResident, summary, help, &culprits)
        } else {
            let (fate, help) = match load.operation {
                Operation::Claim => (
                    "and no running thread holds it",
                    "release the lock on every path, before any barrier, and clear it before the launch",
                ),
                Operation::Mbarrier => (
                    "and nothing is going to complete its phase",
                    "check the barrier's count, the bytes that it expects and the parity that is waited for",
                ),
                _ => (
                    "and no running thread is going to write it",
                    "find who should write it: a thread that has returned or waits itself, another kernel, or the host",
                ),
            };
            let Group { threads, .. } = self.groups.all[group];
            let action = conjugate(poll_action(poll), threads);
            let summary = format!("{} {action} at {place}, {fate}", count(threads, "thread"));
            self.finding(Cause::EndlessPoll, summary, help, &culprits)
        };
        if at_barrier {
            self.relate(&mut finding, poll_site(poll), "is what they poll");
        }
        self.relate(&mut finding, &poll.test, "tests what was read");
        for site in writers.iter().flat_map(|it| &it.sites).take(MOST_WRITERS) {
            self.relate(&mut finding, site, "may write that memory");
        }
        finding.awaits_host = polls.iter().any(|it| self.is_of_host(it.0));
        finding.notes.extend(self.poll_notes(poll, shut_out));
        Some(finding)
    }

    fn poll_notes(&self, poll: &Poll, shut_out: u64) -> Vec<String> {
        let kernel = self.kernel();
        let load = poll.loads[0].1;
        let mut notes = Vec::new();
        let whose = if self.is_of_host(poll) {
            "the host's"
        } else {
            "global"
        };
        let value = load
            .words([0; 3])
            .next()
            .and_then(|word| self.survey.memory.get(&word));
        if let (Space::Global, Some(address)) = (load.space, load.address) {
            let holds = value
                .filter(|_| load.bytes == 4)
                .map(|it| format!(", and held {it}"));
            notes.push(format!(
                "the word is at {address:#x} in {whose} memory{}",
                holds.unwrap_or_default()
            ));
        }
        let gone = (kernel
            .grid_size()
            .saturating_sub(kernel.blocks.len() as u64))
        .saturating_sub(shut_out);
        if gone > 0 {
            let verb = if gone == 1 { "has" } else { "have" };
            notes.push(format!(
                "{} of the grid's {} {verb} exited",
                number(gone),
                count(kernel.grid_size(), "block")
            ));
        }
        notes
    }
}

fn operation(poll: &Poll) -> Option<Operation> {
    poll.loads.first().map(|(_, load)| load.operation)
}
