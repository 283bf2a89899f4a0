//! The instructions of a kernel that may write what a poll reads.

use std::cmp::Reverse;

use super::survey::Survey;
use super::verdict::{Poll, Verdict};
use super::walk::{Node, Site, TRIAL_STACK, Walk};
use crate::sass::{Access, Operation, Space};
use crate::snapshot::Sample;

/// Each costs two walks of the whole kernel, and blocks that poll in one place do so alike.
const POLLERS_FOLLOWED: usize = 4;

pub struct Writers {
    /// Those that a thread may come to after the poll are first. The rest only set things up.
    pub sites: Vec<Site>,
    /// A block that started now might come to one of them.
    pub open_to_new_blocks: bool,
}

/// The samples that are in the same poll, each with its own view of it.
pub fn alike<'a>(
    survey: &'a Survey,
    poll: &'a Poll,
) -> impl Iterator<Item = (&'a Poll, &'a Sample)> + Clone {
    let places = survey.samples.iter().zip(&survey.kernel().places);
    let all = places.flat_map(|(verdicts, place)| verdicts.iter().zip(&place.samples));
    all.filter_map(|(verdict, sample)| match verdict {
        Verdict::Poll(it) if it.site() == poll.site() => Some((it, sample)),
        _ => None,
    })
}

/// Whether all the threads in a poll read one known word.
fn is_one_word(survey: &Survey, poll: &Poll) -> bool {
    let address = |poll: &Poll| poll.load()?.address;
    address(poll).is_some() && alike(survey, poll).all(|(it, _)| address(it) == address(poll))
}

/// Whether all blocks wait for the same thing. Threads of one block may differ too, which says
/// nothing of what a new block would do.
fn is_one_test(survey: &Survey, poll: &Poll) -> bool {
    alike(survey, poll).all(|(own, sample)| {
        let twin = alike(survey, poll).find(|(_, it)| it.thread == sample.thread);
        twin.is_none_or(|(first, _)| first.constants == own.constants)
    })
}

/// Nothing if the kernel's code could not be followed.
pub fn writers(survey: &Survey, poll: &Poll) -> Option<Writers> {
    let walk = Walk::from_entry(survey.program, TRIAL_STACK)?;
    let one_word = is_one_word(survey, poll);
    let polled = poll.loads.iter().map(|&(_, load)| Access {
        address: load.address.filter(|_| one_word),
        ..load
    });
    let polled: Vec<Access> = polled.collect();
    let is_polled = |it: &Access| polled.iter().any(|load| it.may_overlap(load));
    let touches = |node: &Node| node.effects.access.filter(is_polled);
    let is_poll = |node: &Node| node.site == *poll.site();
    let writes = |node: &Node| {
        let is_write = |it: &Access| !matches!(it.operation, Operation::Load | Operation::Mbarrier);
        // An ordinary store that goes anywhere is a result, where the poll is of a single flag.
        let is_aimed = |it: &Access| {
            it.strong || it.address.is_some() || !(one_word || it.space == Space::Generic)
        };
        !is_poll(node) && touches(node).is_some_and(|it| is_write(&it) && is_aimed(&it))
    };

    // If all blocks wait for the same thing, a new one would too, and only its way there counts.
    let one_test = is_one_test(survey, poll);
    let watches = |it: Access| it.strong && it.operation == Operation::Load;
    let waits = |node: &Node| is_poll(node) || touches(node).is_some_and(watches);
    let before_waiting = walk.reachable(vec![0], |node| one_test && waits(node));

    let those = |test: &dyn Fn(&Node) -> bool| -> Vec<usize> {
        let indices = 0..walk.nodes.len();
        indices.filter(|&index| test(&walk.nodes[index])).collect()
    };
    let after_poll = walk.reachable(those(&is_poll), |_| false);
    let mut found = those(&writes);
    // Where the kernel has a volatile or atomic write, its ordinary stores are results too.
    let is_strong = |&index: &usize| walk.nodes[index].effects.access.is_some_and(|it| it.strong);
    if !one_word && found.iter().any(is_strong) {
        found.retain(is_strong);
    }
    found.sort_by_key(|&index| (!after_poll[index], Reverse(walk.nodes[index].site.pc)));
    Some(Writers {
        open_to_new_blocks: found.iter().any(|&index| before_waiting[index]),
        sites: Vec::from_iter(found.iter().map(|&it| walk.nodes[it].site.clone())),
    })
}

/// Whether threads poll the words of earlier blocks, as in a scan: each polls to one side of what
/// it writes itself, and the grid's last block writes to the other. Nothing if that is not known.
pub fn looks_back(survey: &Survey, poll: &Poll, writers: &[Site]) -> Option<bool> {
    let written = |block, thread| -> Option<Vec<u64>> {
        let walk = Walk::from_entry_as(survey.program, TRIAL_STACK, Some((block, thread)))?;
        let address = |site| walk.node(site)?.effects.access?.address;
        writers.iter().map(address).collect()
    };
    let last_block = survey.kernel().grid.map(|side| side.saturating_sub(1));
    for (poll, Sample { block, thread, .. }) in alike(survey, poll).take(POLLERS_FOLLOWED) {
        let polled = poll.load()?.address?;
        let (own, last) = (written(*block, *thread)?, written(last_block, *thread)?);
        let is_between =
            |(own, last): (&u64, &u64)| polled != *own && polled.cmp(own) == own.cmp(last);
        if !own.iter().zip(&last).all(is_between) {
            return Some(false);
        }
    }
    Some(true)
}
