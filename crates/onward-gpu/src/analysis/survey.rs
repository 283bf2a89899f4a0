//! What every thread of a kernel does: works, loops for ever, polls, or waits at a barrier.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::barriers::{self, Barrier};
use super::looping::{Body, Certainty, Examiner, Poll, Readings, Verdict};
use super::program::Program;
use super::walk::Site;
use crate::sass::{Space, Sync};
use crate::snapshot::{Block, Kernel, Lanes, Sample, Word};

/// What the threads of one warp at one place do.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Working,
    /// They are in the endless loop or the poll of their place's verdict.
    Looping,
    Waiting(Barrier),
}

/// The threads of one warp at one place.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub block: &'a Block,
    pub lanes: Lanes,
    pub standing: &'a Standing,
    pub verdict: &'a Verdict,
}

pub struct Survey<'a> {
    pub examiner: Examiner<'a>,
    /// By place and sample.
    pub samples: Vec<Vec<Verdict>>,
    /// By place, the verdict that stands for all its threads.
    verdicts: Vec<Verdict>,
    /// By block, one for each of its [`Block::lanes`].
    standings: Vec<Vec<Standing>>,
    /// The tested words whose values are known.
    pub memory: BTreeMap<Word, u32>,
}

/// Examines each sample on its own. If that takes too long, some places get by with their first.
pub fn first_pass(examiner: &Examiner) -> Vec<Vec<(Verdict, Readings)>> {
    let places = &examiner.program.kernel.places;
    let mut results: Vec<Vec<_>> = places.iter().map(|_| Vec::new()).collect();
    let samples = places
        .iter()
        .enumerate()
        .flat_map(|(place, it)| (0..it.samples.len()).map(move |round| (round, place)));
    for (round, place) in samples.collect::<BTreeSet<_>>() {
        if round > 0 && examiner.program.is_running_low() {
            break;
        }
        let site = Site::of(&places[place]);
        results[place].push(examiner.examine(
            &site,
            &places[place].samples[round],
            &BTreeMap::new(),
        ));
    }
    results
}

impl<'a> Survey<'a> {
    pub fn new(program: &'a Program<'a>) -> Self {
        let kernel = program.kernel;
        let examiner = Examiner::new(program);
        let first = first_pass(&examiner);

        // A word of which two threads have seen different values is being written.
        let mut memory: BTreeMap<Word, u32> = kernel.words.iter().copied().collect();
        let seen = first
            .iter()
            .flatten()
            .flat_map(|(_, readings)| &readings.seen);
        let differs =
            |&&(word, value): &&(Word, u32)| *memory.entry(word).or_insert(value) != value;
        let moving: BTreeSet<Word> = seen.filter(differs).map(|it| it.0).collect();
        memory.retain(|word, _| !moving.contains(word));

        let reconsider =
            |site: &Site, sample: &Sample, (verdict, readings): (Verdict, Readings)| {
                let is_moving = readings.tested.iter().any(|word| moving.contains(word));
                let is_known = readings.tested.iter().any(|word| memory.contains_key(word));
                match verdict {
                    Verdict::Endless(_) => verdict,
                    _ if is_moving => Verdict::Working,
                    _ if is_known => examiner.examine(site, sample, &memory).0,
                    _ => verdict,
                }
            };
        let samples = kernel.places.iter().zip(first).map(|(place, results)| {
            let results = place.samples.iter().zip(results);
            results
                .map(|(sample, result)| reconsider(&Site::of(place), sample, result))
                .collect()
        });
        let samples: Vec<Vec<Verdict>> = samples.collect();
        let verdicts = samples.iter().map(|all| {
            let weightiest = all.iter().min_by_key(|verdict| rank(verdict));
            weightiest.cloned().unwrap_or(Verdict::Working)
        });
        let verdicts = verdicts.collect();
        let mut survey = Self {
            examiner,
            samples,
            verdicts,
            standings: Vec::new(),
            memory,
        };
        survey.stand();
        survey
    }

    pub fn kernel(&self) -> &'a Kernel {
        self.examiner.program.kernel
    }

    /// The members of the block at this position in [`Kernel::blocks`].
    pub fn block(&self, position: usize) -> impl Iterator<Item = Member<'_>> + Clone {
        let block = &self.kernel().blocks[position];
        let members = block.lanes.iter().zip(&self.standings[position]);
        members.map(move |(&lanes, standing)| Member {
            block,
            lanes,
            standing,
            verdict: self.verdict(lanes),
        })
    }

    pub fn members(&self) -> impl Iterator<Item = Member<'_>> + Clone {
        (0..self.standings.len()).flat_map(|position| self.block(position))
    }

    fn verdict(&self, lanes: Lanes) -> &Verdict {
        self.verdicts.get(lanes.place).unwrap_or(&Verdict::Working)
    }

    /// Whether any thread may yet do something for another.
    pub fn is_working(&self) -> bool {
        self.kernel().faulted || self.members().any(|it| *it.standing == Standing::Working)
    }

    fn stand(&mut self) {
        let kernel = self.kernel();
        let mut known = HashMap::new();
        let mut standing = |lanes: &Lanes| {
            let barrier = known
                .entry(*lanes)
                .or_insert_with(|| barriers::at(self.examiner.program, *lanes));
            match (barrier.clone(), self.verdict(*lanes)) {
                (_, Verdict::Endless(it)) if it.certainty == Certainty::Proved => Standing::Looping,
                // The first instructions of a loop that follows a barrier look like the wait at it.
                (Some(barrier), verdict)
                    if verdict
                        .body()
                        .is_none_or(|it| it.syncs.contains(&barrier.site.pc)) =>
                {
                    Standing::Waiting(barrier)
                }
                (_, verdict) => verdict.standing(),
            }
        };
        let standings = kernel
            .blocks
            .iter()
            .map(|block| block.lanes.iter().map(&mut standing).collect());
        self.standings = standings.collect();

        // Lanes reconverge last, since whether they can depends on what their warp does by then.
        for reconverging in [false, true] {
            let passing = barriers::passing(self, reconverging);
            for (position, index) in passing {
                self.standings[position][index] = self
                    .verdict(kernel.blocks[position].lanes[index])
                    .standing();
            }
        }
        // Threads that take another's word for it wait only if that other one polls.
        for position in 0..self.standings.len() {
            let follows = |it: &Member| it.poll().is_some_and(|poll| self.is_second_hand(poll));
            let leads = |it: Member| matches!(it.verdict, Verdict::Poll(poll) if !self.is_second_hand(poll));
            if !self.block(position).any(leads) {
                let followers: Vec<bool> = self.block(position).map(|it| follows(&it)).collect();
                let standings = self.standings[position].iter_mut().zip(followers);
                standings
                    .filter(|it| it.1)
                    .for_each(|(standing, _)| *standing = Standing::Working);
            }
        }
    }

    /// Whether a poll reads only what another thread in the same loop passes on.
    pub fn is_second_hand(&self, poll: &Poll) -> bool {
        let is_barrier = |&pc: &u64| {
            self.examiner
                .program
                .at(pc)
                .is_some_and(|it| it.is_barrier())
        };
        let meets = poll.body.syncs.iter().any(is_barrier);
        poll.loads
            .iter()
            .all(|(_, load)| meets && load.space == Space::Shared)
    }
}

/// One endless thread is enough for a place, and otherwise one that works.
fn rank(verdict: &Verdict) -> u8 {
    match verdict {
        Verdict::Endless(it) if it.certainty == Certainty::Proved => 0,
        Verdict::Endless(_) => 1,
        Verdict::Working => 2,
        Verdict::Poll(it) if it.loads.iter().any(|(_, load)| load.space != Space::Shared) => 3,
        Verdict::Poll(it) if !it.loads.is_empty() => 4,
        Verdict::Poll(_) => 5,
    }
}

impl Verdict {
    pub fn body(&self) -> Option<&Body> {
        match self {
            Self::Working => None,
            Self::Endless(it) => Some(&it.body),
            Self::Poll(it) => Some(&it.body),
        }
    }

    fn standing(&self) -> Standing {
        self.body().map_or(Standing::Working, |_| Standing::Looping)
    }
}

impl<'a> Member<'a> {
    pub fn threads(&self) -> u64 {
        self.lanes.mask.count_ones().into()
    }

    pub fn poll(&self) -> Option<&'a Poll> {
        match (self.standing, self.verdict) {
            (Standing::Looping, Verdict::Poll(poll)) => Some(poll),
            _ => None,
        }
    }

    pub fn barrier(&self) -> Option<&'a Barrier> {
        match self.standing {
            Standing::Waiting(barrier) => Some(barrier),
            _ => None,
        }
    }

    pub fn sync(&self) -> Option<Sync> {
        self.barrier().map(|barrier| barrier.sync)
    }
}
