//! The order in which one pass through some code runs, and which branches decide what runs.

use onward_loops::Body;
use onward_stacks::python::{Effect, Instruction};

/// A function from its start to its returns, or a loop from its top until it goes back there.
pub(super) struct Course {
    /// The indices of its instructions, each after all that lead to it other than by going back.
    pub order: Vec<usize>,
    /// Each instruction's place in `order`.
    places: Vec<Option<usize>>,
    /// By place: the later places that can follow without an exception, where `order.len()` is the
    /// end.
    next: Vec<Vec<usize>>,
    /// By place: the first that all ways from there pass through, its immediate post-dominator.
    meetings: Vec<usize>,
    /// By place: whether it can end from there without raising.
    returns: Vec<bool>,
    /// Something in it can run twice in one pass.
    pub repeats: bool,
}

impl Course {
    /// That of the loop with this `body`, or else of the whole function.
    pub fn new(instructions: &[Instruction], body: Option<&Body>) -> Self {
        let start = body.map_or(Some(0), |body| body.first().copied());
        let is_inside = |at: usize| body.map_or(at < instructions.len(), |body| body.contains(&at));
        let (mut order, mut seen) = (Vec::new(), vec![false; instructions.len()]);
        let mut pending = Vec::from_iter(start.map(|start| (start, false)));
        while let Some((at, is_finished)) = pending.pop() {
            if is_finished {
                order.push(at);
            } else if is_inside(at) && !std::mem::replace(&mut seen[at], true) {
                let Instruction {
                    successors,
                    handler,
                    ..
                } = &instructions[at];
                pending.push((at, true));
                pending.extend(successors.iter().chain(handler).map(|&to| (to, false)));
            }
        }
        order.reverse();
        let mut places = vec![None; instructions.len()];
        (order.iter().enumerate()).for_each(|(place, &at)| places[at] = Some(place));
        let end = order.len();
        let (mut next, mut meetings, mut repeats) = (vec![Vec::new(); end], vec![end; end], false);
        let mut returns = vec![false; end];
        for (place, &at) in order.iter().enumerate().rev() {
            let targets = instructions[at].successors.iter().map(|&to| places[to]);
            repeats |= targets.clone().flatten().any(|to| to <= place);
            next[place] =
                Vec::from_iter(targets.map(|to| to.filter(|&to| to > place).unwrap_or(end)));
            returns[place] = matches!(instructions[at].effect, Effect::Return(_))
                || next[place].iter().any(|&to| to == end || returns[to]);
            let meet = |mut one: usize, mut other: usize| {
                while one != other {
                    (one, other) = (meetings[one.min(other)], one.max(other));
                }
                one
            };
            meetings[place] = next[place].iter().copied().reduce(meet).unwrap_or(end);
        }
        Self {
            order,
            places,
            next,
            meetings,
            returns,
            repeats,
        }
    }

    pub fn place_of(&self, at: usize) -> Option<usize> {
        self.places[at]
    }

    pub fn returns_from(&self, place: usize) -> bool {
        self.returns[place]
    }

    /// The places that run or not, as the branch at `place` goes.
    pub fn decided_by(&self, place: usize) -> Body {
        let (mut found, mut pending) = (Body::new(), vec![place]);
        while let Some(from) = pending.pop() {
            let next = self.next[from].iter().copied();
            pending.extend(next.filter(|&to| to < self.meetings[place] && found.insert(to)));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_decides_what_runs_until_its_ways_meet() {
        // `if a: log()` is 0 and 1, `if b or c: raise` is 2 to 4, and 5 returns.
        let edges = [&[1, 2][..], &[2], &[3, 4], &[4, 5], &[], &[]];
        let instructions = edges.map(|successors| Instruction {
            offset: 0,
            operations: Vec::new(),
            effect: Effect::Plain,
            successors: successors.into(),
            handler: None,
        });
        let course = Course::new(&instructions, None);
        let decided = |at| {
            let places = course.decided_by(course.place_of(at).unwrap());
            Body::from_iter(places.iter().map(|&place| course.order[place]))
        };
        assert_eq!(decided(0), Body::from([1]));
        assert_eq!(decided(2), Body::from([3, 4, 5]));
        assert!(!course.repeats);
    }
}
