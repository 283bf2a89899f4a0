//! The test with which GCC enters a loop over `length` iterations from `begin`:
//!
//! ```text
//! add end, begin, length
//! setp.lt any, begin, end
//! @any bra $loop
//! ```

use super::function::Function;

pub(super) struct Guard<'a> {
    pub begin: &'a str,
    pub end: &'a str,
    pub comparison: usize,
    /// Whether the comparison holds if there are no iterations.
    pub holds_if_empty: bool,
    pub branch: usize,
    /// The line that comes next in that case.
    pub past_loop: usize,
}

impl<'a> Guard<'a> {
    /// The one that follows a line, with no label or branch between.
    pub fn after(function: &Function<'a>, at: usize, length: &str) -> Option<Self> {
        let lines = &function.lines;
        let sum = function.next_straight(at, "add")?;
        let comparison = function.next_straight(sum, "setp")?;
        let branch = function.next_straight(comparison, "bra")?;
        let (end, begin) = (lines[sum].operand(0), lines[sum].source_besides(length)?);
        let holds_if_empty = !lines[comparison].tests_less(begin, end)?;
        let is_taken_if_empty = holds_if_empty != lines[branch].guard.contains('!');
        let past_loop = match is_taken_if_empty {
            true => function.target(branch)?,
            false => branch + 1,
        };
        (function.sole_reader(lines[comparison].operand(0)) == Some(branch)).then_some(Self {
            begin,
            end,
            comparison,
            holds_if_empty,
            branch,
            past_loop,
        })
    }
}
