//! Reductions, for a function that [runs many threads on each lane](super::schedule).
//!
//! A thread ends by adding its result to the team's variable. Now it adds it to a register of the
//! lane. When all have run, the lanes of a warp combine theirs, and the first updates the variable.

use std::collections::BTreeSet;

use super::function::{Function, split_address};
use super::update::{Operation, Update};

/// The way from the function's argument to a variable: offsets, with a load between each two.
type Path = Vec<i64>;

/// The variable of each register `%partial0`, `%partial1` and so on.
pub(super) struct Partials<'a>(Vec<(Operation<'a>, Path)>);

/// More steps than GCC takes to reach a shared variable, or to pass a constant on.
const MOST_STEPS: usize = 8;

fn path(function: &Function<'_>, register: &str, steps: usize) -> Option<Path> {
    let line = &function.lines[function.sole_writer(register)?];
    let (source, steps) = (line.operand(1), steps.checked_sub(1)?);
    match line.opcode {
        "ld.param.u64" if source == "[%in_ar0]" => Some(vec![0]),
        "mov.u64" => path(function, source, steps),
        "add.u64" => path_beyond(function, (source, line.operand(2).parse().ok()?), steps),
        "ld.u64" => Some(
            [
                path_beyond(function, split_address(source)?, steps)?,
                vec![0],
            ]
            .concat(),
        ),
        _ => None,
    }
}

fn path_beyond(function: &Function<'_>, (base, offset): (&str, i64), steps: usize) -> Option<Path> {
    let mut path = path(function, base, steps)?;
    let last = path.last_mut()?;
    *last = last.checked_add(offset)?;
    Some(path)
}

/// The bits of a number that PTX writes as an integer or a float.
fn constant(operand: &str, bits: u32) -> Option<u64> {
    match operand.strip_prefix("0d").or(operand.strip_prefix("0f")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => Some(operand.parse::<i64>().ok()? as u64 & u64::MAX >> (64 - bits)),
    }
}

/// Whether an operand is the identity for a thread that runs only the lines `outside` the loop.
/// Otherwise the reduction would count the threads.
fn is_identity(
    function: &Function<'_>,
    outside: &BTreeSet<usize>,
    (operation, operand): (Operation<'_>, &str),
    steps: usize,
) -> bool {
    if !operand.starts_with('%') {
        return constant(operand, operation.bits()) == Some(operation.identity());
    }
    let mut writers = function
        .writers(operand)
        .iter()
        .filter(|at| outside.contains(at));
    writers.all(|&at| {
        let line = &function.lines[at];
        let source = (operation, line.operand(1));
        steps > 0 && line.name() == "mov" && is_identity(function, outside, source, steps - 1)
    })
}

impl<'a> Partials<'a> {
    /// Redirects the updates that are in no loop. Gives `None` if one of them is no reduction.
    pub fn gather(
        function: &Function<'a>,
        outside: &BTreeSet<usize>,
        draft: &mut [String],
    ) -> Option<Self> {
        let mut partials = Vec::new();
        for (at, line) in function.instructions() {
            let Some(update) = Update::parse(line).filter(|_| !function.is_in_loop(at)) else {
                continue;
            };
            let (operation, operand) = (update.operation, update.operand);
            let counts_threads = outside.contains(&at)
                && !operation.is_idempotent()
                && !is_identity(function, outside, (operation, operand), MOST_STEPS);
            if counts_threads || !update.space.is_empty() {
                return None;
            }
            let path = path_beyond(function, split_address(update.address)?, MOST_STEPS)?;
            let variable = (operation, path);
            let known = partials.iter().position(|other| *other == variable);
            let index = known.unwrap_or_else(|| {
                partials.push(variable);
                partials.len() - 1
            });
            let (guard, opcode) = (line.guard, operation.opcode());
            draft[at] = format!(
                "{guard} {opcode} %partial{index},%partial{index},{operand};
                {guard} mov.pred %partial{index}_is_due,1;"
            );
        }
        Some(Self(partials))
    }

    /// The code that comes before the first thread.
    pub fn start(&self) -> String {
        let each = self.0.iter().enumerate().map(|(index, (operation, _))| {
            let (bits, identity) = (operation.bits(), operation.identity());
            format!(
                ".reg .b{bits} %partial{index};
                .reg .pred %partial{index}_is_due;
                mov.b{bits} %partial{index},{identity:#x};
                mov.pred %partial{index}_is_due,0;\n"
            )
        });
        each.collect()
    }

    /// The code that comes after the last, which the whole warp runs.
    pub fn finish(&self) -> String {
        let each = self.0.iter().enumerate();
        each.map(|(index, (operation, path))| {
            combine(&format!("%partial{index}"), *operation, path)
        })
        .collect()
    }
}

fn combine(partial: &str, operation: Operation<'_>, path: &Path) -> String {
    let (opcode, bits) = (operation.opcode(), operation.bits());
    let step = |distance| {
        let shuffle =
            |to, from| format!("shfl.sync.down.b32 {to},{from},{distance},31,0xffffffff;");
        let fetch = match bits {
            32 => shuffle("%other", partial),
            _ => format!(
                "mov.b64 {{%low,%high}},{partial};\n{}\n{}\nmov.b64 %other,{{%low,%high}};",
                shuffle("%low", "%low"),
                shuffle("%high", "%high")
            ),
        };
        format!("{fetch}\n{opcode} {partial},{partial},%other;\n")
    };
    let steps = [16, 8, 4, 2, 1].map(step).concat();
    let offsets = path
        .iter()
        .map(|offset| format!("add.u64 %variable,%variable,{offset};"));
    let way = offsets
        .collect::<Vec<_>>()
        .join("\nld.u64 %variable,[%variable];\n");
    let update = operation.update("", "[%variable]", partial);
    // If no thread came to the update, the path may lead through a null pointer.
    let skip = partial.replace('%', "$skip_");
    format!(
        "{{
        .reg .b32 %low,%high;
        .reg .b{bits} %other;
        .reg .u64 %variable;
        .reg .pred %is_first;
        {steps}
        vote.sync.any.pred {partial}_is_due,{partial}_is_due,0xffffffff;
        @!{partial}_is_due bra {skip};
        ld.param.u64 %variable,[%in_ar0];
        {way}
        setp.eq.u32 %is_first,%lane_column,0;
        @%is_first {update}
        {skip}:
        bar.warp.sync 0xffffffff;
        }}\n"
    )
}
