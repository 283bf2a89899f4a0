//! Which threads wait at a barrier, and whether the others are on their way to it.
//!
//! Nothing in a dump marks a warp as waiting. It stands on the instruction of a warp or cluster
//! barrier, and a little past that of a block barrier, exactly as if it had just been let through.
//! So a barrier holds its threads only if some of those that it needs stand elsewhere.

use std::collections::{BTreeMap, HashMap};

use super::looping::Subject;
use super::program::Program;
use super::survey::{Member, Standing, Survey};
use super::walk::Site;
use crate::sass::{Class, Instruction, State, Sync};
use crate::snapshot::{Kernel, Lanes, WARP, linear};

/// A warp runs on after `BAR.SYNC.DEFER_BLOCKING` for as long as it only computes in registers. It
/// has been seen 16 instructions on.
const DEFERRED: i64 = 64;
/// Further on than this, it must stand where a waiting warp would have stopped, and not in a loop
/// that follows the barrier.
const JUST_PAST: i64 = 6;
/// How far the compiler has been seen to move a block barrier from the `WARPSYNC` that prepares it.
const PREPARED: i64 = 8;
/// The threads of a place whose paths are followed. The first few include a block's leader.
const PATHS_PER_PLACE: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Barrier {
    pub sync: Sync,
    pub site: Site,
    /// The block barrier that this is part of, if it only gathers a warp for that.
    pub part_of: Option<(Sync, Site)>,
}

/// The barrier at which some lanes seem to stand.
pub fn at(program: &Program, lanes: Lanes) -> Option<Barrier> {
    let kernel = program.kernel;
    let place = kernel.places.get(lanes.place)?;
    // A barrier's number can be in a register, and then goes with the warp's role in its block.
    let warp = |thread| linear(thread, kernel.block) / u64::from(WARP);
    let own = place
        .samples
        .iter()
        .find(|it| warp(it.thread) == u64::from(lanes.warp));
    let state = State::default().with_registers_of(own.or(place.samples.first())?);
    let here = Site::of(place);
    let sync_at = |site: &Site| program.at(site.pc)?.sync(&state);

    // The first block barrier that is so many instructions away, with only these in between.
    let nearby = |distances: &mut dyn Iterator<Item = i64>, passes: fn(&Instruction) -> bool| {
        for site in distances.map(|distance| here.ahead(distance)) {
            let instruction = program.at(site.pc)?;
            match sync_at(&site) {
                Some(sync @ Sync::Block { .. }) => return Some((sync, site)),
                _ if passes(instruction) || instruction.guard(&state) == Some(false) => {}
                _ => return None,
            }
        }
        None
    };
    let loops = |site: &Site| program.loops_around(site.pc, &[]).len();
    let may_wait_for = |(_, site): &(Sync, Site)| {
        let has_stopped = program
            .at(here.pc)
            .is_some_and(Instruction::may_await_barrier);
        site.pc >= here.ahead(-JUST_PAST).pc || (has_stopped && loops(site) == loops(&here))
    };
    let behind = nearby(&mut (-DEFERRED..0).rev(), Instruction::may_pass_barrier);
    if let Some((sync, site)) = behind.filter(may_wait_for) {
        return Some(Barrier {
            sync,
            site,
            part_of: None,
        });
    }
    let sync = sync_at(&here).filter(|it| !matches!(it, Sync::Block { .. }))?;
    let is_alone =
        |it: &Instruction| !matches!(it.class, Class::Collective | Class::Control | Class::Inert);
    let gathers = matches!(sync, Sync::Warp { mask: u32::MAX, .. });
    let part_of = nearby(&mut (1..=PREPARED), is_alone).filter(|_| gathers);
    Some(Barrier {
        sync,
        site: here,
        part_of,
    })
}

fn cluster_of(kernel: &Kernel, block: [u32; 3]) -> [u32; 3] {
    [0, 1, 2].map(|axis| block[axis] / kernel.cluster[axis].max(1))
}

impl Barrier {
    /// Whether the hardware counts threads at `other` as having arrived here.
    fn matches(&self, other: &Self) -> bool {
        match (self.sync, other.sync) {
            (Sync::Block { id, .. }, Sync::Block { id: other, .. }) => id == other,
            (
                Sync::Warp {
                    collective: false, ..
                }
                | Sync::Reconvergence,
                _,
            ) => self.site.pc == other.site.pc,
            (own, other) => own == other,
        }
    }

    /// The members of its block or cluster that the barrier of `waiter` still needs, or could use.
    pub fn absent<'a>(
        &self,
        waiter: Member<'a>,
        scope: impl Iterator<Item = Member<'a>>,
    ) -> impl Iterator<Item = Member<'a>> {
        scope.filter(move |other| {
            let same_block = other.block.index == waiter.block.index;
            let same_warp = same_block && other.lanes.warp == waiter.lanes.warp;
            let is_needed = match self.sync {
                Sync::Cluster => true,
                Sync::Block { .. } => same_block,
                Sync::Warp { mask, .. } => same_warp && other.lanes.mask & mask != 0,
                Sync::Reconvergence => same_warp,
            };
            is_needed && !other.barrier().is_some_and(|other| self.matches(other))
        })
    }

    /// How many more threads it needs, if it counts them. It counts whole warps.
    pub fn lacks<'a>(&self, block: impl Iterator<Item = Member<'a>>) -> Option<u32> {
        let Sync::Block {
            count: Some(count), ..
        } = self.sync
        else {
            return None;
        };
        let here = block.filter(|it| it.barrier().is_some_and(|it| self.matches(it)));
        Some(count.saturating_sub(threads_by_warp(here)))
    }
}

pub fn threads_by_warp<'a>(members: impl Iterator<Item = Member<'a>>) -> u32 {
    let warps = members.fold(0u64, |warps, it| warps | 1 << (it.lanes.warp % 64));
    warps.count_ones() * WARP
}

/// The positions in [`Kernel::blocks`] of the blocks of each cluster. A block alone counts as one.
pub fn clusters(kernel: &Kernel) -> Vec<Vec<usize>> {
    let mut clusters: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (position, block) in kernel.blocks.iter().enumerate() {
        clusters
            .entry(cluster_of(kernel, block.index))
            .or_default()
            .push(position);
    }
    // No cluster has more than 16 blocks. Cutting a damaged one short keeps the work linear.
    clusters
        .values()
        .flat_map(|it| it.chunks(16))
        .map(<[usize]>::to_vec)
        .collect()
}

/// The members, by block and index, whose barrier or else reconvergence does not hold them.
pub fn passing(survey: &Survey, reconverging: bool) -> Vec<(usize, usize)> {
    let mut passing = Vec::new();
    for cluster in clusters(survey.kernel()) {
        let scope = || cluster.iter().flat_map(|&position| survey.block(position));
        for &position in &cluster {
            for (index, member) in survey.block(position).enumerate() {
                let barrier = member.barrier();
                let Some(barrier) =
                    barrier.filter(|it| (it.sync == Sync::Reconvergence) == reconverging)
                else {
                    continue;
                };
                let mut absent = barrier.absent(member, scope());
                let holds = match barrier.lacks(survey.block(position)) {
                    Some(lacking) => lacking > 0,
                    None if reconverging => absent.any(|other| holds_up(other, barrier)),
                    None => absent.next().is_some(),
                };
                if !holds {
                    passing.push((position, index));
                }
            }
        }
    }
    passing
}

/// Whether lanes keep the rest of their warp from going on at a point of reconvergence. Those that
/// yield or wait do not, for the hardware then lets the rest go on without them.
fn holds_up(other: Member, at: &Barrier) -> bool {
    match (other.standing, other.verdict.body()) {
        (Standing::Looping, Some(body)) => !body.yields || body.syncs.contains(&at.site.pc),
        (standing, _) => *standing == Standing::Working,
    }
}

/// Says whether threads would come to a barrier if their own wait ended.
pub struct Paths<'a> {
    survey: &'a Survey<'a>,
    /// By place, the barriers ahead. Nothing if they could not all be found.
    ahead: HashMap<usize, Option<Vec<(Sync, Site)>>>,
}

impl<'a> Paths<'a> {
    pub fn new(survey: &'a Survey<'a>) -> Self {
        Self {
            survey,
            ahead: HashMap::new(),
        }
    }

    pub fn lead(&mut self, from: Lanes, to: &Barrier) -> bool {
        let (program, kernel) = (self.survey.program, self.survey.kernel());
        let find = || barriers_ahead(program, from.place);
        let ahead = self.ahead.entry(from.place).or_insert_with(find);
        // Compilers duplicate barriers, so one on the same lines of source is the same.
        let lines = |site: &Site| {
            site.stack(kernel)
                .into_iter()
                .map(|it| (it.file, it.line))
                .collect::<Vec<_>>()
        };
        let wanted = Some(lines(&to.site)).filter(|it| it.iter().all(|(_, line)| line.is_some()));
        let is_it = |(sync, site): &(Sync, Site)| match (to.sync, *sync) {
            // The two sides of a named barrier are usually at different places.
            (Sync::Block { id, count: Some(_) }, Sync::Block { id: other, .. }) => id == other,
            (_, Sync::Reconvergence) => false,
            _ => *site == to.site || wanted.as_ref() == Some(&lines(site)),
        };
        ahead.as_ref().is_none_or(|ahead| ahead.iter().any(is_it))
    }
}

/// The barriers that the threads of a place may come to, unless they cannot all be found.
fn barriers_ahead(program: &Program, place: usize) -> Option<Vec<(Sync, Site)>> {
    let place = program.kernel.places.get(place)?;
    let (site, mut ahead) = (Site::of(place), Vec::new());
    for sample in place.samples.iter().take(PATHS_PER_PLACE) {
        for node in Subject::new(program, &site, sample).walk_to_end()?.nodes {
            let sync = program.at(node.site.pc)?.arrives(&node.state);
            ahead.extend(sync.map(|sync| (sync, node.site)));
        }
    }
    Some(ahead)
}
