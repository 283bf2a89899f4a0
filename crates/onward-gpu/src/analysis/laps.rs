//! Loops that move through memory and come back to where they were, as a probe of a full hash table
//! or a walk along a cycle of links does.
//!
//! One thread is run with the real memory until a round reads the same addresses as an earlier one.
//! That gives the length of a *lap*. Laps are then run from a state that has forgotten whatever
//! differed between their starts, such as a count of probes. If one still takes the same way and
//! ends in that state, so does every later one, for as long as nothing else writes the memory.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

use onward_loops::Reason;

use super::exits::Exits;
use super::looping::LoopAnalyser;
use super::readings::Readings;
use super::thread::Thread;
use super::verdict::{Body, Certainty, Endless, Verdict};
use super::walk::{self, Site};
use crate::sass::{Class, Environment, Instruction, Operation, State, execute};
use crate::snapshot::{Place, Word};

/// The instructions that are run for one kernel, in about a second. A lap is run three times, so
/// that finds one of about 30,000 short rounds.
const STEPS: usize = 1_500_000;

/// The threads at one place that must all go round for the rest to be taken to.
const THREADS_PER_PLACE: usize = 3;

/// Each lap forgets more, and two are nearly always enough.
const MOST_LAPS: usize = 4;

/// The values of the words that a lap reads.
pub type Words = BTreeMap<Word, u32>;

/// Searches the threads of one kernel.
pub struct LapFinder<'a> {
    analyser: &'a LoopAnalyser<'a>,
    read: &'a mut dyn FnMut(Word) -> Option<u32>,
    steps: Cell<usize>,
}

impl<'a> LapFinder<'a> {
    pub fn new(
        analyser: &'a LoopAnalyser<'a>,
        read: &'a mut dyn FnMut(Word) -> Option<u32>,
    ) -> Self {
        Self {
            analyser,
            read,
            steps: Cell::new(STEPS),
        }
    }

    /// The verdict on those threads of a place that seemed to work in the `first` pass, if they go
    /// round. Also gives the words that they read. If none seemed to, those that seemed to poll are
    /// tried, since the real memory may let them out of an inner loop and into the next round.
    pub fn find(
        &mut self,
        place: &Place,
        first: &[(Verdict, Readings)],
    ) -> Option<(Verdict, Words)> {
        let (site, mut words, mut verdict) = (Site::of(place), Words::new(), None);
        let any_works = (first.iter()).any(|(verdict, _)| matches!(verdict, Verdict::Working));
        let tried = (place.samples.iter().zip(first)).filter(|(_, (verdict, _))| match verdict {
            Verdict::Working => true,
            Verdict::Poll(_) => !any_works,
            Verdict::Endless(_) => false,
        });
        for (sample, (_, readings)) in tried.take(THREADS_PER_PLACE) {
            (readings.tests_memory && self.steps.get() > 0).then_some(())?;
            let thread = Thread::new(self.analyser.program, &site, sample);
            let found = self.analyser.each_loop(thread, |state, iteration| {
                let exits = Exits::of(iteration).filter(|exits| !exits.loads.is_empty())?;
                let mut run = Run {
                    thread,
                    exits: &exits,
                    site: site.clone(),
                    state: state.clone(),
                    read: self.read,
                    words: Words::new(),
                    steps: &self.steps,
                };
                let verdict = endless(&exits, run.period()?)?;
                words.append(&mut run.words);
                Some(verdict)
            });
            found.body()?;
            verdict.get_or_insert(found);
        }
        Some((verdict?, words))
    }
}

fn endless(exits: &Exits, period: u32) -> Option<Verdict> {
    let iteration = exits.iteration;
    // Reading one volatile word again and again, while doing something, is waiting to be stopped.
    if period == 1 && exits.loads.iter().any(|(_, load)| load.may_be_volatile()) {
        return None;
    }
    let mut loads = exits.loads.iter().map(|&(load, _)| load);
    let link = loads.find(|&load| exits.slice.follows_links(load, iteration));
    let step = link.or_else(|| exits.slice.updates(iteration).pop());
    let site = |index: usize| iteration.node(index).site.clone();
    Some(Verdict::Endless(Endless {
        certainty: Certainty::GivenLap {
            period,
            follows_links: link.is_some(),
        },
        reason: Reason::Unspecified,
        update: step.map(site),
        test: site(*exits.tests.first()?),
        body: Body::of(iteration),
    }))
}

/// One thread, as it is run in one loop.
struct Run<'a> {
    thread: Thread<'a>,
    exits: &'a Exits<'a>,
    site: Site,
    state: State,
    read: &'a mut dyn FnMut(Word) -> Option<u32>,
    words: Words,
    steps: &'a Cell<usize>,
}

impl Run<'_> {
    /// The rounds in a lap, if the thread goes round for ever.
    fn period(&mut self) -> Option<u32> {
        let (mut seen, mut round) = (HashMap::new(), 0);
        self.round()?;
        let period = loop {
            round += 1;
            if let Some(earlier) = seen.insert(self.round()?, round) {
                break round - earlier;
            }
        };
        for _ in 0..MOST_LAPS {
            let mut start = self.state.clone();
            (0..period).try_for_each(|_| self.round().map(drop))?;
            if !start.join(&self.state) {
                return Some(period);
            }
            self.state = start;
        }
        None
    }

    /// Runs to the loop's start, and gives the words that were tested. `None` if the thread leaves,
    /// writes, or takes a branch that is not decided.
    fn round(&mut self) -> Option<Vec<Word>> {
        let (program, within) = (self.thread.program, self.exits.iteration.within);
        let mut tested = Vec::new();
        loop {
            self.steps.set(self.steps.get().checked_sub(1)?);
            let instruction = program.at(self.site.pc)?;
            let memory = self.load(instruction)?;
            tested.extend(memory.iter().map(|&(word, _)| word));
            let environment = Environment {
                memory: &memory,
                ..self.thread.environment
            };
            let saves = program.saves_at(self.site.pc);
            let effects = execute(instruction, &mut self.state, environment, saves);
            if matches!(effects.class, Class::Unknown | Class::Print) || instruction.is_barrier() {
                return None;
            }
            let state = std::mem::take(&mut self.state);
            (self.site, self.state) =
                walk::only_successor(instruction, &self.site, effects.executed, state)?;
            walk::stays(&within, &self.site).then_some(())?;
            if walk::starts(&within, &self.site) {
                return Some(tested);
            }
        }
    }

    /// The words that the next instruction loads for an exit test. `None` if they cannot be had, or
    /// if it may change memory.
    fn load(&mut self, instruction: &Instruction) -> Option<Vec<(Word, u32)>> {
        let trial = || {
            execute(
                instruction,
                &mut self.state.clone(),
                self.thread.environment,
                false,
            )
        };
        let access = (instruction.class == Class::Memory).then(trial);
        let Some(access) = access.and_then(|effects| effects.access) else {
            return Some(Vec::new());
        };
        if !self.exits.load_at(&self.site) {
            return (access.operation == Operation::Load).then(Vec::new);
        }
        let words = access.words(self.thread.sample.block);
        let memory = words.map(|word| Some((word, (self.read)(word)?)));
        let memory: Vec<(Word, u32)> = memory.collect::<Option<_>>()?;
        let value = (memory.iter().rev()).fold(0, |high, &(_, low)| high << 32 | u64::from(low));
        let changes_nothing = access.operation == Operation::Load
            || access.expected.is_some_and(|expected| expected != value);
        self.words.extend(memory.iter().copied());
        (changes_nothing && !memory.is_empty()).then_some(memory)
    }
}
