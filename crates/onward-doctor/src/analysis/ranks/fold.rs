//! Makes one entry of the ranks that do the same thing at the same place.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::words::{name, plural, without_addresses};
use super::{Part, Standing};
use crate::analysis::groups::process_name;
use crate::diagnosis::{Edge, Group};
use crate::snapshot::{Direction, Frame, Process, Rank, Signature, Wait};

/// The ranks at one call are told apart by their peers only if that makes no more entries than
/// this.
const MOST_VARIANTS: usize = 4;

/// What groups of different ranks must share to be one.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    job: Option<u32>,
    /// Which of a rank's threads they are, unless they are the initial one of its main process.
    part: Option<String>,
    role: String,
    place: Vec<(Option<String>, Option<u32>, u64)>,
}

/// One group of each sort that has been seen: the lowest rank's, in whatever order they come.
#[derive(Default)]
pub(super) struct Shapes {
    all: Vec<(Key, Group)>,
    /// Where each is in `all`, and whose it is.
    index: HashMap<Key, (usize, Option<Rank>)>,
}

impl Shapes {
    pub fn intern(&mut self, group: Group, owner: Option<(Rank, &Process)>) -> usize {
        let key = Key {
            job: owner.map(|(rank, _)| rank.job),
            part: owner.and_then(|(_, process)| part(&group, process)),
            role: without_addresses(&group.role),
            place: place(&group.stack),
        };
        let rank = owner.map(|(rank, _)| rank);
        let (at, lowest) = self
            .index
            .entry(key.clone())
            .or_insert((self.all.len(), rank));
        if *at == self.all.len() {
            self.all.push((key, group));
        } else if rank < *lowest {
            (*lowest, self.all[*at].1) = (rank, group);
        }
        *at
    }
}

fn part(group: &Group, process: &Process) -> Option<String> {
    match group.members[..] {
        [] => Some(group.who.clone()),
        _ if !process.communicates => Some(format!("`{}`", process.name)),
        [only] if only.tid == only.pid => None,
        _ => (group
            .who
            .strip_suffix(&format!(" of {}", process_name(process))))
        .map(String::from),
    }
}

/// Where a thread stands in the user's code. Ranks that spin in one call are caught at different
/// places inside it.
fn place(stack: &[Frame]) -> Vec<(Option<String>, Option<u32>, u64)> {
    let has_users = stack.iter().any(|frame| frame.user);
    let frames = stack.iter().filter(|frame| frame.user || !has_users);
    frames
        .map(|frame| match frame.line {
            Some(line) => (frame.file.clone(), Some(line), 0),
            None => (frame.module.clone(), None, frame.offset),
        })
        .collect()
}

/// How the peers of the ranks at one call are told.
#[derive(Clone, Copy)]
enum Telling {
    ByNumber,
    /// As a distance from the waiting rank, which is the same all along a ring or a halo exchange.
    ByDistance,
    NotAtAll,
}

/// What follows the name of a rank's call: " for rank 1 (tag 7)".
fn envelope_words(standing: &Standing, group: &Group, telling: Telling) -> Option<String> {
    let (Some(envelope), Some(Wait::Call { function, .. })) = (standing.envelope, &group.wait)
    else {
        return None;
    };
    let Rank { number, size, .. } = standing.rank;
    let peer = envelope
        .peer
        .map(|peer| match (u32::try_from(peer), telling) {
            (Err(_), _) => Some("any rank".to_owned()),
            (Ok(peer), Telling::ByNumber) if envelope.in_world => Some(format!("rank {peer}")),
            (Ok(peer), Telling::ByNumber) => Some(format!("rank {peer} of its communicator")),
            (Ok(peer), Telling::ByDistance) if envelope.in_world => {
                Some(match (peer % size + size - number) % size {
                    ahead if ahead <= size / 2 => format!("their own rank + {ahead}"),
                    ahead => format!("their own rank - {}", size - ahead),
                })
            }
            _ => None,
        });
    let peer = peer.flatten().zip(Signature::of(function));
    let peer = peer.map(|(peer, signature)| match signature.direction {
        Direction::From => format!(" for {peer}"),
        Direction::To => format!(" to send to {peer}"),
        Direction::Root => format!(" with {peer} as root"),
    });
    let tag = match (envelope.tag, telling) {
        (None, _) | (_, Telling::NotAtAll) => String::new(),
        (Some(..0), _) => " (any tag)".to_owned(),
        (Some(tag), _) => format!(" (tag {tag})"),
    };
    Some(peer.unwrap_or_default() + &tag)
}

/// The groups of a whole job, the odd ranks first.
pub(super) struct Folded {
    pub groups: Vec<Group>,
    pub edges: BTreeSet<Edge>,
    /// For each rank, the index of the group that stands for it.
    pub leads: HashMap<Rank, usize>,
    /// The role of each rank that names a peer, as said of it alone.
    pub roles: HashMap<Rank, String>,
}

impl Folded {
    pub fn new(shapes: &Shapes, parts: &[Part]) -> Self {
        let tellings = tellings(shapes, parts);
        let mut entries: Vec<((usize, String), Vec<u32>)> = Vec::new();
        let mut index = HashMap::new();
        let (mut leads, mut roles, mut edges) = (HashMap::new(), HashMap::new(), BTreeSet::new());
        for part in parts {
            let standings: HashMap<_, _> = part.standings.iter().map(|it| (it.lead, it)).collect();
            let enter = |(local, &(shape, rank)): (usize, &(usize, Option<Rank>))| {
                let (standing, group) = (standings.get(&local), &shapes.all[shape].1);
                let words = |telling| envelope_words(standing?, group, telling);
                let suffix = tellings.get(&shape).copied().and_then(words);
                let key = (shape, suffix.unwrap_or_default());
                let at = *index.entry(key).or_insert_with_key(|key| {
                    entries.push((key.clone(), Vec::new()));
                    entries.len() - 1
                });
                entries[at].1.extend(rank.map(|rank| rank.number));
                leads.extend(standing.map(|it| (it.rank, at)));
                let own = words(Telling::ByNumber).map(|words| group.role.clone() + &words);
                roles.extend(rank.zip(own));
                at
            };
            let local: Vec<usize> = part.shapes.iter().enumerate().map(enter).collect();
            edges.extend(part.alone.edges.iter().map(|edge| edge.renumbered(&local)));
        }

        let groups = (entries.into_iter())
            .map(|((shape, suffix), ranks)| entry(&shapes.all[shape], &suffix, ranks));
        let unsorted = Self {
            groups: groups.collect(),
            edges,
            leads,
            roles,
        };
        unsorted.with_odd_ranks_first()
    }

    fn with_odd_ranks_first(mut self) -> Self {
        let leading: HashSet<usize> = self.leads.values().copied().collect();
        let mut groups: Vec<(usize, Group)> = self.groups.into_iter().enumerate().collect();
        groups.sort_by_key(|(at, it)| {
            let calls = it.wait.as_ref().is_some_and(Wait::is_for_ranks);
            let minor = (it.ranks.is_empty(), it.service, !leading.contains(at));
            (minor, it.ranks.len(), calls, it.ranks.first().copied())
        });
        let mut moved = vec![0; groups.len()];
        (groups.iter().enumerate()).for_each(|(to, (from, _))| moved[*from] = to);
        self.leads.values_mut().for_each(|at| *at = moved[*at]);
        Self {
            groups: groups.into_iter().map(|(_, group)| group).collect(),
            edges: self.edges.iter().map(|it| it.renumbered(&moved)).collect(),
            ..self
        }
    }
}

/// For each shape that is a call with peers, the most exact way to tell them that stays short.
fn tellings(shapes: &Shapes, parts: &[Part]) -> HashMap<usize, Telling> {
    let mut callers = HashMap::<usize, Vec<&Standing>>::new();
    for part in parts {
        for standing in part.standings.iter().filter(|it| it.envelope.is_some()) {
            let shape = part.shapes[standing.lead].0;
            callers.entry(shape).or_default().push(standing);
        }
    }
    let choose = |(shape, standings): (usize, Vec<&Standing>)| {
        let is_short = |telling: &Telling| {
            let words = |it: &&Standing| envelope_words(it, &shapes.all[shape].1, *telling);
            standings.iter().map(words).collect::<HashSet<_>>().len() <= MOST_VARIANTS
        };
        let short = [Telling::ByNumber, Telling::ByDistance]
            .into_iter()
            .find(is_short);
        (shape, short.unwrap_or(Telling::NotAtAll))
    };
    callers.into_iter().map(choose).collect()
}

fn entry((key, first): &(Key, Group), suffix: &str, mut ranks: Vec<u32>) -> Group {
    ranks.sort_unstable();
    ranks.dedup();
    let who = match &key.part {
        _ if ranks.is_empty() => first.who.clone(),
        Some(part) => format!("{part} of {}", name(&ranks)),
        None => name(&ranks),
    };
    let role = match ranks.len() {
        0 | 1 => first.role.clone(),
        _ if key.part.is_some() => key.role.clone(),
        _ => plural(&key.role),
    };
    Group {
        who,
        role: role + suffix,
        ranks,
        ..first.clone()
    }
}
