//! Why an endless loop goes on, in the values of one of its threads.

use super::lap::{Depth, Lap};
use super::program::Program;
use crate::sass::{Bits, Class, FloatOperands, Location, Surroundings};

/// The reason, and the node that should change the value that is tested.
pub fn why_endless(
    program: &Program,
    around: Surroundings,
    lap: &Lap,
    tests: &[usize],
) -> (String, Option<usize>) {
    let in_general = || ("the values that it tests no longer change".to_owned(), None);
    let Some(slice) = lap.slice(tests, Depth::Whole).filter(|_| !tests.is_empty()) else {
        return in_general();
    };
    let instruction = |index: usize| program.at(lap.node(index).site.pc);
    let floats = |index: usize| instruction(index)?.float_operands(&lap.node(index).state, around);
    let updates = slice.updates(lap);

    let compares_nan =
        |it: FloatOperands| it.compares && it.values.iter().flatten().any(|it| it.is_nan());
    if slice.nodes().filter_map(floats).any(compares_nan) {
        return ("its test compares a NaN".to_owned(), None);
    }
    if updates.is_empty() {
        let loads = slice
            .nodes()
            .any(|index| lap.node(index).effects.class == Class::Memory);
        let reason = match loads {
            true => "what it reads does not change",
            false => "what it tests was read before the loop, and nothing in it changes that",
        };
        return (reason.to_owned(), None);
    }
    for &update in &updates {
        if let Some(reason) = floats(update).and_then(absorbed) {
            return (reason, Some(update));
        }
    }
    let computes = |index: &usize| lap.node(*index).effects.class != Class::Inert;
    let is_addition = |index: usize| instruction(index).is_some_and(|it| it.adds_integers());
    let update = updates.iter().copied().find(computes);
    let compared = slice
        .nodes()
        .find_map(|it| instruction(it)?.compared_integers(&lap.node(it).state, around));
    let inputs = |index: usize| {
        let reads = lap.node(index).effects.reads.iter();
        reads
            .filter(|it| matches!(it.0, Location::Register(it) if !it.is_predicate()))
            .map(|it| it.1)
    };
    let adds_nothing = |&it: &usize| is_addition(it) && inputs(it).any(|it| it == Bits::ZERO);
    let reason = match compared.map(|it| it.map(|bits| bits.get().map(|it| it as i32))) {
        Some([Some(a), Some(b)]) if updates.iter().all(adds_nothing) => {
            format!("its step is 0, so it goes on comparing {a} with {b}")
        }
        Some([Some(a), Some(b)]) => {
            format!("it compares {a} with {b}, and neither changes any more")
        }
        Some([Some(bound), None] | [None, Some(bound)]) => {
            format!("its counter steps over {bound} or wraps round before it")
        }
        _ => in_general().0,
    };
    (reason, update)
}

/// The story of a sum that equals one of its terms.
fn absorbed(operands: FloatOperands) -> Option<String> {
    let round = |number: f64| {
        if operands.double {
            number
        } else {
            f64::from(number as f32)
        }
    };
    let show = |number: f64| {
        if operands.double {
            format!("{number:?}")
        } else {
            format!("{:?}", number as f32)
        }
    };
    let terms = match operands.values[..] {
        [Some(a), Some(b)] if operands.adds => [a, b],
        [Some(a), Some(b), Some(c)] => [round(a * b), c],
        _ => return None,
    };
    let [step, value] = if terms[0].abs() < terms[1].abs() {
        terms
    } else {
        [terms[1], terms[0]]
    };
    let change = match step {
        0.0 => "its step is 0".to_owned(),
        ..0.0 => format!("subtracting {} no longer changes it", show(-step)),
        _ => format!("adding {} no longer changes it", show(step)),
    };
    (round(value + step) == value).then(|| format!("its value is {}, and {change}", show(value)))
}
