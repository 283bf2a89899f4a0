//! Finds the updates that GCC makes with a loop of compare-and-swap.
//!
//! Such a loop ends every reduction of floats, and every one of OpenACC's. Of the thousands of
//! threads that run it at once, only one succeeds in each round.
//!
//! ```text
//!          mov old, <a guess>
//!          bra $try
//! $retry:  mov old, seen
//! $try:    add new, old, term
//!          atom.cas seen, [address], old, new
//!          setp.ne failed, old, seen
//!          @failed bra $retry
//! ```
//!
//! Around those lines stand moves between types, and code that leaves the loop to one thread and
//! tells the others of its outcome. That code stays, and is told that the first try succeeded.

use std::collections::BTreeSet;

use super::function::{Function, Line, split_address};
use super::update::{Operation, space};

struct RetryLoop<'a> {
    operation: Operation<'a>,
    /// The line that computes `new`.
    arithmetic: usize,
    term: &'a str,
    swap: usize,
    comparison: usize,
}

/// Where a value comes from, before any moves.
#[derive(Clone, Copy, PartialEq)]
enum Source<'a> {
    /// What a register held at the latest label or branch.
    Register(&'a str),
    Line(usize),
}

/// Turns each loop whose values nothing else reads into an update. Gives `None` if there is none.
pub(super) fn replace(text: &str) -> Option<String> {
    let function = Function::parse(text.contains(".cas.").then_some(text)?)?;
    let swaps = function
        .instructions()
        .filter(|(_, line)| line.opcode.contains(".cas."));
    let loops: Vec<_> = swaps
        .filter_map(|(at, _)| RetryLoop::around(&function, at))
        .collect();
    let mut draft = function.draft();
    for found in &loops {
        found.replace(&function, &mut draft);
    }
    (!loops.is_empty()).then(|| draft.join("\n"))
}

/// Whether a line only passes on what a warp's first lane has seen.
fn is_shuffle(line: &Line<'_>) -> bool {
    !line.guard.is_empty() && matches!(line.name(), "mov" | "shfl")
}

fn source<'a>(function: &Function<'a>, register: &'a str, at: usize) -> Source<'a> {
    let mut earlier = function.writers(register).iter().rev().copied();
    let writer = earlier.find(|&writer| writer < at && !is_shuffle(&function.lines[writer]));
    let Some(writer) = writer.filter(|&writer| function.is_straight(writer, at)) else {
        return Source::Register(register);
    };
    let line = &function.lines[writer];
    match line.name() == "mov" && line.operand(0) == register {
        true => source(function, line.operand(1), writer),
        false => Source::Line(writer),
    }
}

impl<'a> RetryLoop<'a> {
    fn around(function: &Function<'a>, swap: usize) -> Option<Self> {
        let lines = &function.lines;
        let sources =
            |at: usize| [1, 2].map(|index| source(function, lines[at].operand(index), at));
        let &[seen, address, old, new] = &lines[swap].operands[..] else {
            return None;
        };
        let (expected @ Source::Register(old), Source::Line(arithmetic)) =
            (source(function, old, swap), source(function, new, swap))
        else {
            return None;
        };
        let subtracted = lines[arithmetic].opcode.strip_prefix("sub.");
        let operation = match subtracted {
            Some(suffix) => Operation::new("add", suffix)?,
            None => Operation::parse(lines[arithmetic].opcode)?,
        };
        let term = match sources(arithmetic).map(|source| source == expected) {
            [true, false] => lines[arithmetic].operand(2),
            [false, true] if subtracted.is_none() => lines[arithmetic].operand(1),
            _ => return None,
        };
        let comparison = function.next_straight(swap, "setp")?;
        let found = Self {
            operation,
            arithmetic,
            term,
            swap,
            comparison,
        };
        let (compared, sum) = (sources(comparison), lines[arithmetic].operand(0));
        let (registers, moves) = found.own_values(function, [old, seen, sum])?;
        let is_alike = lines[swap].suffix() == format!("b{}", operation.bits())
            && matches!(
                lines[comparison].opcode.rsplit_once('.')?.0,
                "setp.ne" | "setp.eq"
            )
            && [expected, Source::Line(swap)]
                .iter()
                .all(|value| compared.contains(value))
            && source(function, sum, swap) == Source::Line(arithmetic)
            && !registers.contains(term)
            && !registers.contains(split_address(address)?.0);
        (is_alike && found.only_retries(function, old, &moves)).then_some(found)
    }

    /// The registers that hold the loop's values or copies of them, and the lines that copy. Gives
    /// `None` if anything else reads one, as an `atomic capture` does.
    fn own_values(
        &self,
        function: &Function<'a>,
        first: [&'a str; 3],
    ) -> Option<(BTreeSet<&'a str>, BTreeSet<usize>)> {
        let (mut registers, mut moves) = (BTreeSet::from(first), BTreeSet::new());
        let mut due = first.to_vec();
        while let Some(register) = due.pop() {
            for &at in function.readers(register) {
                let line = &function.lines[at];
                if line.name() == "mov" || is_shuffle(line) {
                    moves.insert(at);
                    due.extend(line.written().filter(|copy| registers.insert(copy)));
                } else if ![self.arithmetic, self.swap, self.comparison].contains(&at) {
                    return None;
                }
            }
        }
        Some((registers, moves))
    }

    /// Whether the loop tries again with what it has seen, and has one way out and no other effect.
    /// It then cannot count its failures, or give up.
    fn only_retries(&self, function: &Function<'_>, old: &str, moves: &BTreeSet<usize>) -> bool {
        let writers = function.writers(old);
        let is_guess = |at| writers.contains(&at) && at != self.swap && !moves.contains(&at);
        let body = function.cycle_through(self.swap, |_, to| !is_guess(to));
        let is_harmless = |&at: &usize| {
            let line = &function.lines[at];
            match line.name() {
                "" | "mov" | "setp" | "selp" | "shfl" | "bar" | "barrier" | "bra" => true,
                "ld" | "st" => line.operands.contains(&"[__oacc_bcast]"),
                _ => at == self.arithmetic || at == self.swap,
            }
        };
        let next = body.iter().flat_map(|&at| function.successors(at));
        writers.iter().any(|at| body.contains(at))
            && body.iter().all(is_harmless)
            && next.filter(|to| !body.contains(to)).count() == 1
    }

    fn replace(&self, function: &Function<'_>, draft: &mut [String]) {
        let [arithmetic, swap, comparison] =
            [self.arithmetic, self.swap, self.comparison].map(|at| &function.lines[at]);
        let (new, term, suffix) = (arithmetic.operand(0), self.term, self.operation.suffix);
        draft[self.arithmetic] = match arithmetic.name() {
            "sub" => format!("neg.{} {new},{term};", suffix.replace('u', "s")),
            _ => format!("mov.{suffix} {new},{term};"),
        };
        let update = (self.operation).update(space(swap.opcode), swap.operand(1), new);
        draft[self.swap] = format!("{} {update}", swap.guard);
        // The warp must still meet again after its first lane has made the update.
        let between = (self.swap..).zip(&function.lines[self.swap..self.comparison]);
        for (at, line) in between.filter(|(_, line)| is_shuffle(line)) {
            draft[at] = match line.name() {
                "shfl" => format!("{} bar.warp.sync 0xffffffff;", line.guard),
                _ => String::new(),
            };
        }
        let outcome = comparison.operand(0);
        draft[self.comparison] = format!("{} {outcome},0,0;", comparison.opcode);
        // Later passes must see that there is no loop any more.
        if let Some(at) = function.next_straight(self.comparison, "bra")
            && function.sole_reader(outcome) == Some(at)
        {
            let branch = &function.lines[at];
            let is_taken = comparison.opcode.contains(".eq.") != branch.guard.contains('!');
            draft[at] = match is_taken {
                true => format!("bra {};", branch.operand(0)),
                false => String::new(),
            };
        }
    }
}
