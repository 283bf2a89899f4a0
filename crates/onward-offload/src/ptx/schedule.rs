//! Gives each iteration of a static loop a thread of its own.
//!
//! GCC's code shares out `n` iterations in one chunk for each thread:
//!
//! ```text
//! size = n / threads;  extra = n % threads;
//! if (thread < extra) { size++; extra = 0; }
//! begin = size * thread + extra;  end = begin + size;
//! if (begin < end) { <the loop> }
//! <the reductions>
//! ```
//!
//! If the function has no other use for `threads` and `thread`, nothing can tell how many threads
//! there are. So there are `n`, and lane `k` of `L` runs threads `k`, `k + L` and so on, one after
//! another. Neighbouring lanes then touch neighbouring memory.

use std::collections::BTreeSet;

use super::chunk;
use super::function::{Call, Function, OPENING, sole};
use super::guard::Guard;
use super::partials::Partials;
use super::update::Update;

/// The routines that the function may call.
pub(super) const ROUTINES: [&str; 2] = ["omp_get_num_threads", "omp_get_thread_num"];

/// The lines of the pattern.
struct Schedule<'a> {
    division: usize,
    remainder: usize,
    /// Writes `thread`, in the type of the loop.
    thread: usize,
    /// Compares `thread` with `extra`.
    rank: usize,
    /// Computes `begin`.
    product: usize,
    guard: Guard<'a>,
}

/// Makes a function that each lane of the team calls once. Gives `None` if it has another shape.
pub(super) fn spread(text: &str) -> Option<String> {
    let function = Function::parse(text)?;
    let calls = function.calls()?;
    let [threads, thread] =
        ROUTINES.map(|name| sole(calls.iter().filter(|call| call.callee == name)));
    let (threads, thread) = (threads?, thread?);
    let schedule = Schedule::find(&function, threads, thread)?;
    let outside = schedule.outside_loop(&function)?;
    let is_cheap = |&at: &usize| match function.lines[at].name() {
        "call" => at == threads.at || at == thread.at,
        "atom" => Update::parse(&function.lines[at]).is_some(),
        _ => true,
    };
    if !outside.iter().all(is_cheap) {
        return None;
    }
    let mut draft = function.draft();
    let partials = Partials::gather(&function, &outside, &mut draft)?;
    for call in [threads, thread] {
        call.replace(&mut draft, format!("mov.u32 {},0;", call.result?));
    }
    schedule.rewrite(&function, &partials, &mut draft);
    chunk::bound_loops(&function, [schedule.division, schedule.product], &mut draft)?;
    Some(draft.join("\n"))
}

/// Follows a routine's result into the type of the loop, and gives the line that writes it there.
fn widened(function: &Function<'_>, call: &Call<'_>) -> Option<usize> {
    let result = call.result?;
    let writer = function.sole_writer(result)?;
    match function.sole_reader(result).map(|at| &function.lines[at]) {
        Some(line) if matches!(line.name(), "cvt" | "mov") => function.sole_writer(line.operand(0)),
        _ => Some(writer),
    }
}

impl<'a> Schedule<'a> {
    fn find(function: &Function<'a>, threads: &Call<'_>, thread: &Call<'_>) -> Option<Self> {
        let lines = &function.lines;
        let readers = |register, names: [&str; 2]| match *function.readers(register) {
            [one, other] | [other, one] if [one, other].map(|at| lines[at].name()) == names => {
                Some((one, other))
            }
            _ => None,
        };
        let count = lines[widened(function, threads)?].operand(0);
        let (division, remainder) = readers(count, ["div", "rem"])?;
        let (size, extra) = (lines[division].operand(0), lines[remainder].operand(0));

        let thread = widened(function, thread)?;
        let number = lines[thread].operand(0);
        let (rank, product) = readers(number, ["setp", "mad"])?;
        let guard = Guard::after(function, product, size)?;
        let is_alike = matches!(lines[division].suffix(), "s32" | "u32" | "s64" | "u64")
            && lines[division].operand(2) == count
            && lines[division].operands[1..] == lines[remainder].operands[1..]
            && lines[rank].tests_less(number, extra).is_some()
            && lines[product].source_besides(size) == Some(number)
            && lines[product].operand(3) == extra
            && lines[product].operand(0) == guard.begin;
        is_alike.then_some(Self {
            division,
            remainder,
            thread,
            rank,
            product,
            guard,
        })
    }

    /// The lines that a thread with an empty chunk can run. They are now run for every iteration,
    /// so this gives `None` if they have a loop.
    fn outside_loop(&self, function: &Function<'_>) -> Option<BTreeSet<usize>> {
        let guard = &self.guard;
        let may_step = |from, to| from != guard.branch || to == guard.past_loop;
        let outside = function.reachable(0, may_step);
        let closes_loop = |&at: &usize| {
            function.target(at).is_some_and(|to| to < at)
                && function.reachable(at, may_step).contains(&at)
        };
        // An empty chunk gets bounds that differ from GCC's.
        let bounds = [
            function.lines[self.division].operand(0),
            guard.begin,
            guard.end,
        ];
        let reads_bounds = |at: usize| function.lines[at].read().any(|read| bounds.contains(&read));
        let mut after = function.reachable(guard.branch, may_step).into_iter();
        (!outside.iter().any(closes_loop) && !after.any(reads_bounds)).then_some(outside)
    }

    fn rewrite(&self, function: &Function<'_>, partials: &Partials<'_>, draft: &mut [String]) {
        let destination = |at: usize| function.lines[at].operand(0);
        let division = &function.lines[self.division];
        let (suffix, iterations) = (division.suffix(), division.operand(1));
        let word = suffix.replace('s', "u");
        draft[OPENING] += &format!(
            "
            .reg .u32 %lane_column,%lane_row,%lane_rows;
            .reg .{word} %iteration,%lanes,%iterations_left;
            .reg .pred %has_iteration,%has_another;
            mov.u32 %lane_column,%tid.x;
            mov.u32 %lane_row,%tid.y;
            mov.u32 %lane_rows,%ntid.y;
            mad.lo.u32 %lane_row,%lane_row,32,%lane_column;
            // The last row is the leader's.
            mad.lo.u32 %lane_rows,%lane_rows,32,-32;
            cvt.{word}.u32 %iteration,%lane_row;
            cvt.{word}.u32 %lanes,%lane_rows;
            {}
            $next_thread:
            mov.pred %has_another,0;",
            partials.start()
        );
        draft[self.thread] = format!("mov.{word} {},%iteration;", destination(self.thread));
        draft[self.division] = format!(
            "setp.lt.{suffix} %has_iteration,%iteration,{iterations};
            sub.{word} %iterations_left,{iterations},%iteration;
            setp.gt.and.{suffix} %has_another,%iterations_left,%lanes,%has_iteration;
            mov.{word} {},1;",
            destination(self.division)
        );
        draft[self.remainder] = format!("mov.{word} {},0;", destination(self.remainder));
        // No thread has an extra iteration. The compiler would not see that by itself.
        let rank = &function.lines[self.rank];
        draft[self.rank] = format!("{} {},0,0;", rank.opcode, rank.operand(0));
        let opcode = if self.guard.holds_if_empty {
            "not"
        } else {
            "mov"
        };
        draft[self.guard.comparison] = format!(
            "{opcode}.pred {},%has_iteration;",
            destination(self.guard.comparison)
        );
        for (at, line) in function
            .instructions()
            .filter(|(_, line)| line.name() == "ret")
        {
            draft[at] = format!("{} bra $thread_ends;", line.guard);
        }
        let closing = draft.len() - 1;
        draft[closing] = format!(
            "$thread_ends:
            add.{word} %iteration,%iteration,%lanes;
            @%has_another bra $next_thread;
            bar.warp.sync 0xffffffff;
            {}
            ret;
            }}",
            partials.finish()
        );
    }
}
