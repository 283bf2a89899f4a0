//! Makes sure that a thread with a chunk of one iteration takes only the time of one.
//!
//! That is so for a loop that ends with the chunk. But GCC runs a collapsed `simd` nest row by row,
//! and goes on through all the rows that lie after the chunk, doing nothing in each:
//!
//! ```text
//! do { length = min(left in the chunk, left in the row); if (length > 0) { <the loop> } }
//! while (<there is a next row>);
//! ```
//!
//! Such a nest gets a way out at its first empty row.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::iter;

use super::function::Function;
use super::guard::Guard;

/// Follows the label of a loop.
pub(super) const NO_UNROLLING: &str = ".pragma \"nounroll\";";

/// `division` is the line that computes the chunk's size, and `product` its start. Gives `None` if
/// an outermost loop may outlast the chunk, as does the search for the start of a triangular nest.
pub(super) fn bound_loops(
    function: &Function<'_>,
    [division, product]: [usize; 2],
    draft: &mut [String],
) -> Option<()> {
    let derived = derived_lines(function, division, product);
    let size = function.lines[division].operand(0);
    let mut seen = BTreeSet::new();
    for (at, _) in function.instructions() {
        if function.target(at).is_none_or(|to| to > at) || seen.contains(&at) {
            continue;
        }
        let body = function.cycle_through(at, |_, _| true);
        let leaves = |&at: &usize| function.successors(at).any(|to| !body.contains(&to));
        let mut is_bounded = body.is_empty() || body.intersection(&derived).any(leaves);
        for &at in body.intersection(&derived) {
            let line = &function.lines[at];
            if line.name() == "min"
                && let Some(row) = Guard::after(function, at, line.operand(0))
            {
                line.source_besides(size)?;
                leave_at_empty_row(function, &body, &row, draft)?;
                is_bounded = true;
            }
            // It now goes round once, so unrolling it would only take registers.
            if let Some(header) = function.target(at).filter(|&to| to < at) {
                draft[header] = format!("{}\n{NO_UNROLLING}", draft[header]);
            }
        }
        is_bounded.then(|| seen.extend(body))?;
    }
    Some(())
}

/// The lines that compute with the chunk's size, other than through its start or through memory.
fn derived_lines(function: &Function<'_>, division: usize, product: usize) -> BTreeSet<usize> {
    let (mut derived, mut due) = (BTreeSet::new(), vec![division]);
    while let Some(at) = due.pop() {
        let registers = function.lines[at].written();
        let readers = registers.flat_map(|register| function.readers(register));
        let computes = |at: usize| at != product && function.lines[at].name() != "ld";
        due.extend(readers.filter(|&&at| computes(at) && derived.insert(at)));
    }
    derived
}

/// Has an empty row do what the last would, whose moves may carry results out of the nest.
fn leave_at_empty_row(
    function: &Function<'_>,
    nest: &BTreeSet<usize>,
    row: &Guard<'_>,
    draft: &mut [String],
) -> Option<()> {
    let between_rows = function.reachable(row.branch, |from, to| {
        nest.contains(&from) && (from != row.branch || to == row.past_loop)
    });
    let has_effect =
        |&at: &usize| matches!(function.lines[at].name(), "st" | "call" | "atom" | "red");
    if between_rows.intersection(nest).any(has_effect) {
        return None;
    }
    let (exit, way) = way_out(function, nest, row)?;
    let way = way.into_iter().map(|at| &function.lines[at]);
    let moves = way.filter(|line| line.is_instruction() && line.name() != "bra");
    let moves: Vec<_> = moves.map(|line| line.text).collect();
    let (at, unless) = (row.branch, if row.holds_if_empty { "!" } else { "" });
    draft[at] = format!(
        "@{unless}{} bra $row_{at};\n{}\nbra $rows_end_{at};\n$row_{at}:\n{}",
        function.lines[row.comparison].operand(0),
        moves.join("\n"),
        draft[at]
    );
    draft[exit] = format!("$rows_end_{at}:\n{}", draft[exit]);
    Some(())
}

/// The first line after the nest, and the shortest way to it from an empty row.
fn way_out(
    function: &Function<'_>,
    nest: &BTreeSet<usize>,
    row: &Guard<'_>,
) -> Option<(usize, Vec<usize>)> {
    let mut before = BTreeMap::from([(row.branch, None), (row.past_loop, None)]);
    let mut due = VecDeque::from([row.past_loop]);
    while let Some(at) = due.pop_front() {
        if !nest.contains(&at) {
            let mut way: Vec<_> = iter::successors(before[&at], |at| before[at]).collect();
            way.reverse();
            return Some((at, way));
        }
        for to in function.successors(at) {
            before.entry(to).or_insert_with(|| {
                due.push_back(to);
                Some(at)
            });
        }
    }
    None
}
