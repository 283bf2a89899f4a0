//! Whether a grid has blocks that cannot start, and whether those could end a poll.

use super::looping::{Poll, Verdict};
use super::survey::Survey;
use super::walk::{Node, Site, TRIAL_STACK, Walk};
use crate::sass::{Access, Operation, Space};
use crate::snapshot::{Kernel, WARP, linear};

/// Of one multiprocessor, on every GPU since Volta.
const REGISTERS: u64 = 1 << 16;
/// A warp gets its registers in units of this many.
const REGISTER_UNIT: u64 = 256;

/// The most blocks and kilobytes of shared memory on a multiprocessor, from the table of compute
/// capabilities in the CUDA programming guide.
fn limits(capability: u32) -> (u64, u64) {
    match capability {
        70..=72 => (32, 96),
        75 => (16, 64),
        80 => (32, 164),
        86 => (16, 100),
        87 => (16, 164),
        89 | 120.. => (24, 100),
        _ => (32, 228),
    }
}

/// How many blocks have yet to start and have no room to.
///
/// A dump does not tell a block that has finished from one that has not started. But blocks start
/// in order, so those after the last resident one are waiting if the card is full.
pub fn shut_out(kernel: &Kernel) -> u64 {
    let last = kernel
        .blocks
        .iter()
        .map(|it| linear(it.index, kernel.grid))
        .max();
    let later = kernel
        .grid_size()
        .saturating_sub(last.unwrap_or_default().saturating_add(1));
    let mut occupied: Vec<u32> = kernel.blocks.iter().map(|it| it.multiprocessor).collect();
    occupied.sort_unstable();
    let loads = || occupied.chunk_by(|a, b| a == b).map(|it| it.len() as u64);
    let one_more = loads().max().unwrap_or_default() + 1;

    let (blocks, kilobytes) = limits(kernel.device.capability);
    let warps = kernel.block_size().div_ceil(WARP.into());
    let per_warp = (u64::from(kernel.registers) * u64::from(WARP)).next_multiple_of(REGISTER_UNIT);
    let needs = [
        (1, blocks),
        (warps, kernel.device.warps_per_multiprocessor.into()),
        // Each quarter of a multiprocessor has its own registers.
        (warps, REGISTERS / 4 / per_warp.max(1) * 4),
        (kernel.shared_bytes.into(), kilobytes << 10),
    ];
    let is_full = needs
        .iter()
        .any(|&(each, room)| each.saturating_mul(one_more) > room);
    // Clusters leave some multiprocessors empty. Before 570, drivers do not give shared memory.
    let is_spread = loads().count() as u64 * 2 > kernel.device.multiprocessors.into();
    if is_spread && (is_full || kernel.shared_bytes == 0) {
        later
    } else {
        0
    }
}

/// The instructions of a kernel that may write what a poll reads.
pub struct Writers {
    pub sites: Vec<Site>,
    /// A block that started now might come to one of them.
    pub open_to_new_blocks: bool,
}

/// Nothing if the kernel's code could not be followed.
pub fn writers(survey: &Survey, poll: &Poll) -> Option<Writers> {
    let (program, kernel) = (survey.examiner.program, survey.kernel());
    let (site, polled) = poll.loads.first()?;
    let same_poll = survey
        .samples
        .iter()
        .zip(&kernel.places)
        .flat_map(|(verdicts, place)| verdicts.iter().zip(&place.samples));
    let same_poll = same_poll.filter_map(|(verdict, sample)| match verdict {
        Verdict::Poll(it) if it.loads.first().is_some_and(|it| it.0 == *site) => Some((it, sample)),
        _ => None,
    });
    let (mut one_word, mut one_test) = (polled.address.is_some(), true);
    for (other, sample) in same_poll.clone() {
        one_word &= other.loads[0].1.address == polled.address;
        // Threads of one block may differ too, and say nothing of what a new block would do.
        let mut twins = same_poll
            .clone()
            .filter(|(_, it)| it.thread == sample.thread);
        one_test &= twins
            .next()
            .is_none_or(|(first, _)| first.constants == other.constants);
    }
    let polled = Access {
        address: polled.address.filter(|_| one_word),
        ..*polled
    };

    let walk = Walk::from_entry(program, TRIAL_STACK)?;
    let touches = |node: &Node| node.effects.access.filter(|it| it.may_overlap(&polled));
    let writes = |node: &Node| {
        let is_write = |it: &Access| !matches!(it.operation, Operation::Load | Operation::Mbarrier);
        // An ordinary store that goes anywhere is a result, where the poll is of a single flag.
        let is_aimed = |it: &Access| {
            it.strong || it.address.is_some() || !(one_word || it.space == Space::Generic)
        };
        node.site != *site && touches(node).is_some_and(|it| is_write(&it) && is_aimed(&it))
    };

    // If all blocks wait for the same thing, a new one would too, and only its way there counts.
    let waits = |node: &Node| {
        node.site == *site
            || touches(node).is_some_and(|it| it.strong && it.operation == Operation::Load)
    };
    let mut reached = vec![false; walk.nodes.len()];
    let mut pending = vec![0];
    while let Some(index) = pending.pop() {
        let is_barred = one_test && waits(&walk.nodes[index]);
        if !std::mem::replace(&mut reached[index], true) && !is_barred {
            pending.extend(&walk.nodes[index].next);
        }
    }
    let found = || {
        walk.nodes
            .iter()
            .zip(&reached)
            .filter(|(node, _)| writes(node))
    };
    Some(Writers {
        sites: found().map(|(node, _)| node.site.clone()).collect(),
        open_to_new_blocks: found().any(|(_, &reached)| reached),
    })
}
