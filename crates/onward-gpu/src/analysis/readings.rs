//! What a thread has just read. A dump seldom has the memory, but a register may still hold it.

use std::collections::BTreeSet;

use super::exits::Exits;
use super::lap::{Depth, Lap};
use super::looping::Subject;
use super::walk::Site;
use crate::sass::{Access, Location, Operation, Register, State};
use crate::snapshot::Word;

/// What the examination of a thread learnt besides its verdict.
#[derive(Default)]
pub struct Readings {
    /// The words that feed the exits of the thread's loops.
    pub tested: Vec<Word>,
    /// Those whose last value is still in a register.
    pub seen: Vec<(Word, u32)>,
    /// One of its loops may go round a cycle of values, which takes longer to find out.
    pub may_recur: bool,
}

/// The words that a thread has loaded for its exit tests in the present lap, and still has.
pub fn last_read(thread: Subject, state: &State, exits: &Exits) -> Vec<(Word, u32)> {
    let lap = exits.lap;
    let here = lap.walk.steady(thread.site);
    let Some(here) = here.filter(|_| !exits.loads.is_empty()) else {
        return Vec::new();
    };
    let holders: BTreeSet<_> = (exits.slice.nodes())
        .flat_map(|index| written(lap, index))
        .collect();
    let seen = |register| {
        let (load, part) = origin(lap, here, register)?;
        let (_, access) = exits.loads.iter().find(|it| it.0 == load)?;
        let is_old_value = matches!(access.operation, Operation::Load | Operation::Claim);
        if access.bytes < 4 || !is_old_value {
            return None;
        }
        let access = match access.address {
            Some(_) => *access,
            None => replay(thread, state, lap, load, here)?,
        };
        let word = access.words(thread.sample.block).nth(part)?;
        Some((word, state.get(register).get()?))
    };
    holders.into_iter().filter_map(seen).collect()
}

/// The registers that a node writes, without its predicates.
fn written<'a>(lap: &Lap<'a>, index: usize) -> impl Iterator<Item = Register> + use<'a> {
    let writes = lap.node(index).effects.writes.iter();
    writes.filter_map(|location| match *location {
        Location::Register(register) if !register.is_predicate() => Some(register),
        _ => None,
    })
}

/// The node of the same lap that made the value which a register has before `reader`, through any
/// moves, and which of that node's words it is.
fn origin(lap: &Lap, mut reader: usize, mut register: Register) -> Option<(usize, usize)> {
    loop {
        let writer = lap.only_writer(reader, register)?;
        let effects = &lap.node(writer).effects;
        match effects.reads[..] {
            _ if effects.executed != Some(true) => return None,
            [(Location::Register(source), _)] if lap.instruction(writer)?.moves_register() => {
                (reader, register) = (writer, source);
            }
            _ => return Some((writer, written(lap, writer).position(|it| it == register)?)),
        }
    }
}

/// The access of a load whose address varies, in the present lap. That follows from the registers
/// that have not changed since the load, or else since the lap's start.
fn replay(thread: Subject, state: &State, lap: &Lap, load: usize, here: usize) -> Option<Access> {
    [load, lap.header].into_iter().find_map(|start| {
        let mut then = state.clone();
        for index in lap.between(start, here) {
            (lap.node(index).effects.writes.iter()).for_each(|&it| then.forget(it));
        }
        let site = &lap.node(start).site;
        let walk = Subject { site, ..thread }.walk(&then, lap.within)?;
        let access = walk.node(&lap.node(load).site)?.effects.access;
        access.filter(|it| it.address.is_some())
    })
}

/// A register that holds a polled word if the thread's last lap was like its next.
pub struct Guess<'a> {
    load: &'a Site,
    register: Register,
    pub reading: (Word, u32),
}

/// What a thread may have read, where the way that it came is not known.
pub fn guesses<'a>(thread: Subject, state: &State, exits: &Exits<'a>) -> Vec<Guess<'a>> {
    let lap = exits.lap;
    let is_polled =
        |it: &Access| it.may_be_volatile() && it.operation == Operation::Load && it.bytes >= 4;
    let of_load = |&(index, _): &(usize, Access)| {
        let (here, load) = (lap.walk.steady(thread.site)?, &lap.node(index).site);
        let next = lap.walk.nodes.iter().find(|it| it.site == *load)?;
        let words = next
            .effects
            .access
            .filter(is_polled)?
            .words(thread.sample.block);
        let guess = move |(word, register)| {
            let value = state.get(register).get()?;
            let guess = Guess {
                load,
                register,
                reading: (word, value),
            };
            lap.writing_sites(here, register)
                .contains(&load)
                .then_some(guess)
        };
        Some(words.zip(written(lap, index)).filter_map(guess))
    };
    exits.loads.iter().filter_map(of_load).flatten().collect()
}

/// Whether a lap that reads what was guessed leaves every register just as the thread has it. One
/// that had got on would have left other addresses and results behind.
pub fn bear_out(guesses: &[Guess], thread: Subject, state: &State, frozen: &Lap) -> bool {
    let Some(here) = frozen.walk.steady(thread.site) else {
        return false;
    };
    let is_kept = |guess: &Guess| {
        let Some((load, _)) = frozen.nodes().find(|(_, it)| it.site == *guess.load) else {
            return true;
        };
        let writers = frozen.writing_sites(here, guess.register);
        // In a walk along a list the last link is this address, and says nothing of the next link.
        let slice = frozen.slice(&[load], Depth::Whole);
        writers.iter().all(|&it| it == guess.load)
            && slice.is_some_and(|slice| slice.behind(load).all(|it| it != load))
    };
    let mut expected = frozen.node(here).state.known();
    expected.all(|(register, value)| state.get(register).get() == Some(value))
        && guesses.iter().all(is_kept)
}
