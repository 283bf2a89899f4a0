//! Whether one thread is in a loop that it cannot leave by itself.
//!
//! A loop is **endless** if no path from the thread's registers leaves it. It is a **poll** if every
//! exit tests memory afresh, nothing that feeds an exit is carried from lap to lap, and the loop does
//! no work. A counter, a clock, a moving pointer or memory that the loop itself advances is progress.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::lap::{Depth, Lap, Slice};
use super::program::{Loop, Program};
use super::reason;
use super::walk::{Node, Site, TRIAL_STACK, Walk};
use crate::sass::{Access, Class, Location, Operation, Register, Space, State, Surroundings};
use crate::snapshot::{Sample, Word};

#[derive(Clone, Debug)]
pub enum Verdict {
    /// It may leave each loop that it is in.
    Working,
    Endless(Endless),
    Poll(Poll),
}

#[derive(Clone, Debug)]
pub struct Endless {
    pub certainty: Certainty,
    /// To follow "the loop cannot end: ".
    pub reason: String,
    /// The exit test, or else the loop's start.
    pub test: Site,
    /// Where the value that feeds the test should change.
    pub update: Option<Site>,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    Proved,
    /// It holds while the ordinary memory that the loop reads stays as it is.
    GivenMemory,
    /// The code has no exit, which may be meant if it does something.
    NoExit {
        idle: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Poll {
    /// What it reads and where, the most telling first. Empty if it takes another thread's word.
    pub loads: Vec<(Site, Access)>,
    pub test: Site,
    /// The constants that its tests compare the memory with.
    pub constants: Vec<u32>,
    pub body: Body,
}

/// Facts about a loop that do not depend on its exits.
#[derive(Clone, Debug)]
pub struct Body {
    /// Its barriers and points of reconvergence.
    pub syncs: Vec<u64>,
    pub yields: bool,
    /// The registers that are the same at the start of every lap.
    pub invariants: BTreeMap<Register, u32>,
}

/// What an examination learnt about memory.
#[derive(Default)]
pub struct Readings {
    /// The words that feed the exits of the thread's loops.
    pub tested: Vec<Word>,
    /// Those whose last value is still in a register.
    pub seen: Vec<(Word, u32)>,
}

/// Examines the threads of one kernel.
pub struct Examiner<'a> {
    pub program: &'a Program<'a>,
    /// Where any thread can go from the kernel's start, with its stack at the real addresses.
    from_entry: OnceCell<Option<Walk>>,
}

/// One thread.
#[derive(Clone, Copy)]
struct Subject<'a> {
    site: &'a Site,
    sample: &'a Sample,
    around: Surroundings<'a>,
}

impl<'a> Examiner<'a> {
    pub fn new(program: &'a Program<'a>) -> Self {
        Self {
            program,
            from_entry: OnceCell::new(),
        }
    }

    pub fn surroundings(&self, sample: &Sample) -> Surroundings<'a> {
        Surroundings {
            kernel: self.program.kernel,
            identity: Some((sample.block, sample.thread)),
            memory: &[],
        }
    }

    /// Judges a thread, given the words of memory whose values are known.
    pub fn examine(
        &self,
        site: &Site,
        sample: &Sample,
        memory: &BTreeMap<Word, u32>,
    ) -> (Verdict, Readings) {
        let thread = Subject {
            site,
            sample,
            around: self.surroundings(sample),
        };
        let mut readings = Readings::default();
        let mut state = State::default().with_registers_of(sample);
        let mut recovered = false;
        for within in self.program.loops_around(site.pc, &site.callers) {
            let mut walk = self.walk(thread, &state, within);
            let may_gain = match &walk {
                Some(walk) => (walk.can_leave() || walk.can_abort) && lacks_stack(walk),
                None => !site.callers.is_empty(),
            };
            if may_gain
                && !std::mem::replace(&mut recovered, true)
                && let Some(fuller) = self.recover_stack(thread)
            {
                state = fuller;
                walk = self.walk(thread, &state, within);
            }
            let Some(walk) = walk else {
                break;
            };
            let Some(lap) = Lap::new(self.program, &walk, within) else {
                continue;
            };
            let verdict = match walk.can_leave() || walk.can_abort {
                true => self.judge_exits(thread, &state, &lap, memory, &mut readings),
                false => self
                    .endless(thread, &lap, Certainty::Proved)
                    .map(Verdict::Endless),
            };
            if let Some(verdict) = verdict {
                return (verdict, readings);
            }
        }
        (Verdict::Working, readings)
    }

    fn walk(&self, thread: Subject, state: &State, within: Loop) -> Option<Walk> {
        Walk::new(
            self.program,
            thread.around,
            thread.site.clone(),
            state.clone(),
            Some(within),
        )
    }

    /// The thread's registers, with as much of its stack as follows from the kernel's parameters.
    ///
    /// A dump seldom has the stacks, and that is where a callee keeps its callers' registers.
    fn recover_stack(&self, thread: Subject) -> Option<State> {
        let top = |state: &State| state.get(Register::STACK_POINTER).get();
        let actual = top(&State::default().with_registers_of(thread.sample))?;
        let walk = self.from_entry.get_or_init(|| {
            let used =
                TRIAL_STACK.wrapping_sub(top(&Walk::from_entry(self.program, TRIAL_STACK)?
                    .node(thread.site)?
                    .state)?);
            Walk::from_entry(self.program, actual.wrapping_add(used))
        });
        let state = &walk.as_ref()?.node(thread.site)?.state;
        (top(state) == Some(actual)).then(|| state.clone().with_registers_of(thread.sample))
    }

    /// The verdict on a loop that has an open exit, or nothing if it makes progress.
    fn judge_exits(
        &self,
        thread: Subject,
        state: &State,
        lap: &Lap,
        memory: &BTreeMap<Word, u32>,
        readings: &mut Readings,
    ) -> Option<Verdict> {
        let exits = lap.exits();
        let slice = lap.slice(&exits, Depth::ToConstants)?;
        let loads = lap
            .accesses()
            .filter(|(index, it)| slice.contains(*index) && it.reads());
        let mut loads: Vec<(usize, Access)> = loads.collect();
        // What another block writes tells more than what is passed on within this one.
        loads.sort_by_key(|(_, it)| {
            (
                it.operation != Operation::Mbarrier,
                it.space == Space::Shared,
                !it.strong,
                it.operation != Operation::Claim,
            )
        });
        let tested = |load: &Access| load.words(thread.sample.block);
        readings
            .tested
            .extend(loads.iter().flat_map(|(_, load)| tested(load)));
        readings.seen.extend(last_read(thread, state, lap, &slice));

        let constants = slice.nodes().flat_map(|it| &lap.node(it).effects.reads);
        let poll = Poll {
            loads: loads
                .iter()
                .map(|&(index, load)| (lap.node(index).site.clone(), load))
                .collect(),
            test: lap.node(*exits.first()?).site.clone(),
            constants: constants.filter_map(|(_, value)| value.get()).collect(),
            body: self.body(lap),
        };
        let polls = self.is_poll(lap, &exits, &slice, &loads);

        // Where the memory is known, see what the thread makes of it.
        let given = loads.iter().map(|it| it.1).filter(|load| {
            let overwrites =
                |(_, it): (usize, Access)| it.operation == Operation::Store && it.may_overlap(load);
            let is_relayed = load.space == Space::Shared
                && load.operation == Operation::Load
                && lap.accesses().any(overwrites);
            load.operation != Operation::Update && !is_relayed
        });
        let given: Vec<Access> = given.collect();
        let values = given.iter().flat_map(|load| {
            // A lock that is held has the value that its taker writes.
            let held = load.claims.filter(|_| !polls);
            tested(load).filter_map(move |word| Some((word, memory.get(&word).copied().or(held)?)))
        });
        let memory: Vec<_> = values.collect();
        if memory.is_empty() {
            return polls.then_some(Verdict::Poll(poll));
        }
        let around = Surroundings {
            memory: &memory,
            ..thread.around
        };
        let thread = Subject { around, ..thread };
        let walk = self.walk(thread, state, lap.within)?;
        let frozen = Lap::new(self.program, &walk, lap.within)?;
        if polls {
            return Some(Verdict::Poll(poll));
        }
        // The present lap counts too, for in it the holder of a lock releases it.
        let disturbs = |node: &Node| {
            let is_test = poll.loads.iter().any(|(site, _)| *site == node.site);
            let access = node
                .effects
                .access
                .filter(|it| it.modifies() || (it.operation == Operation::Claim && !is_test));
            access.is_some_and(|it| given.iter().any(|load| load.may_overlap(&it)))
        };
        if walk.can_leave() || walk.nodes.iter().any(disturbs) || self.has_barrier(&frozen) {
            return None;
        }
        // Volatile shared memory is read like any other.
        if given
            .iter()
            .any(|load| load.strong || load.space == Space::Shared)
        {
            let works = claims_follow_memory(lap, &slice, &loads)
                || walk.nodes.iter().any(|it| does_work(it, false));
            return (!works).then_some(Verdict::Poll(poll));
        }
        self.endless(thread, &frozen, Certainty::GivenMemory)
            .map(Verdict::Endless)
    }

    fn is_poll(
        &self,
        lap: &Lap,
        exits: &[usize],
        slice: &Slice,
        loads: &[(usize, Access)],
    ) -> bool {
        let effects = |index: usize| &lap.node(index).effects;
        let is_news =
            |index| effects(index).access.is_some() || effects(index).class == Class::Collective;
        // Threads that meet at a barrier exchange ordinary data there, as an iterative solver does.
        let exchanges = self.has_barrier(lap)
            && loads
                .iter()
                .any(|(_, it)| it.space != Space::Shared && !it.strong);
        exits.iter().all(|&exit| slice.behind(exit).any(is_news))
            && !slice.nodes().any(|index| effects(index).timed)
            && slice.updates(lap).is_empty()
            && !claims_follow_memory(lap, slice, loads)
            && !exchanges
            && !lap
                .nodes()
                .any(|(index, node)| does_work(node, slice.contains(index)))
    }

    fn endless(&self, thread: Subject, lap: &Lap, certainty: Certainty) -> Option<Endless> {
        let tests = lap.closed_exits();
        let site = |index: usize| lap.node(index).site.clone();
        let body = self.body(lap);
        if !lap.within.has_exit() {
            // A loop that watches memory and never ends is a server, as in a persistent kernel.
            let serves = lap
                .accesses()
                .any(|(_, it)| it.reads() && (it.strong || it.space == Space::Shared));
            return (!serves).then(|| Endless {
                certainty: Certainty::NoExit {
                    idle: lap.accesses().next().is_none(),
                },
                reason: "it was compiled with no exit".to_owned(),
                test: site(lap.header),
                update: None,
                body,
            });
        }
        let (reason, update) = reason::why_endless(self.program, thread.around, lap, &tests);
        let test = site(tests.first().copied().unwrap_or(lap.header));
        Some(Endless {
            certainty,
            reason,
            test,
            update: update.map(site),
            body,
        })
    }

    fn has_barrier(&self, lap: &Lap) -> bool {
        lap.nodes().any(|(_, node)| {
            self.program
                .at(node.site.pc)
                .is_some_and(|it| it.is_barrier())
        })
    }

    fn body(&self, lap: &Lap) -> Body {
        let instructions = || {
            lap.nodes()
                .filter_map(|(_, node)| Some((node, self.program.at(node.site.pc)?)))
        };
        let syncs = instructions().filter(|(node, it)| it.sync(&node.state).is_some());
        Body {
            syncs: syncs.map(|(node, _)| node.site.pc).collect(),
            yields: instructions().any(|(_, it)| it.yields()),
            invariants: lap.node(lap.header).state.known().collect(),
        }
    }
}

/// Whether a walk read something that the thread's stack would have told.
fn lacks_stack(walk: &Walk) -> bool {
    let mut reads = walk.nodes.iter().flat_map(|node| &node.effects.reads);
    reads.any(|read| matches!(read.0, Location::Stack(..)) && read.1.get().is_none())
}

/// Whether an atomic writes what was computed from memory. That is a lock-free update, which fails
/// only when another thread has succeeded.
fn claims_follow_memory(lap: &Lap, slice: &Slice, loads: &[(usize, Access)]) -> bool {
    let mut claims = loads
        .iter()
        .filter(|(_, it)| it.operation == Operation::Claim);
    claims.any(|&(claim, _)| {
        slice
            .behind(claim)
            .any(|it| lap.node(it).effects.access.is_some())
    })
}

/// Whether an instruction computes with floating point or goes through memory, other than for an exit test.
fn does_work(node: &Node, feeds_exit: bool) -> bool {
    let moves = |it: Access| it.address.is_none() && (it.modifies() || !feeds_exit);
    (node.effects.class == Class::Float && !feeds_exit) || node.effects.access.is_some_and(moves)
}

/// The tested words whose value the thread still has, having just loaded them.
fn last_read(thread: Subject, state: &State, lap: &Lap, slice: &Slice) -> Vec<(Word, u32)> {
    let here = lap.walk.steady(thread.site);
    let earlier = std::iter::successors(here, |&index| lap.only_predecessor(index)).skip(1);
    let mut overwritten = Vec::new();
    let mut seen = Vec::new();
    for index in earlier {
        let effects = &lap.node(index).effects;
        let is_whole = |it: &Access| {
            it.bytes >= 4 && matches!(it.operation, Operation::Load | Operation::Claim)
        };
        let load = effects
            .access
            .filter(|it| is_whole(it) && slice.contains(index) && effects.executed == Some(true));
        let registers = effects.writes.iter().filter_map(|location| match location {
            Location::Register(register) if !register.is_predicate() => Some(*register),
            _ => None,
        });
        let words = load.iter().flat_map(|load| load.words(thread.sample.block));
        let kept = words
            .zip(registers.clone())
            .filter(|(_, it)| !overwritten.contains(it));
        seen.extend(kept.filter_map(|(word, register)| Some((word, state.get(register).get()?))));
        overwritten.extend(registers);
    }
    seen
}
