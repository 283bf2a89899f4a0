//! Whether kernels have got on between two looks.

use std::collections::BTreeMap;

use super::program::Program;
use super::survey::Survey;
use crate::sass::{Register, State};
use crate::snapshot::{Block, GpuSnapshot, Kernel};

/// Whether a second look shows that the kernels have got on since the first.
pub fn has_moved(first: &GpuSnapshot, second: &GpuSnapshot) -> bool {
    let live = |block: &Block| -> u64 { block.lanes.iter().map(|it| it.threads()).sum() };
    let threads = |kernel: &Kernel| -> Vec<_> {
        let blocks = kernel.blocks.iter();
        blocks.map(|block| (block.index, live(block))).collect()
    };
    let differ = |(first, second): (&Kernel, &Kernel)| {
        if (first.launch, threads(first)) != (second.launch, threads(second)) {
            return true;
        }
        let [before, after] = [first, second].map(Program::new);
        let [before, after] = [&before, &after].map(Survey::new);
        conflict(&before.memory, &after.memory)
            || conflict(&invariants(&before), &invariants(&after))
    };
    first.kernels.len() != second.kernels.len()
        || first.kernels.iter().zip(&second.kernels).any(differ)
}

fn conflict<K: Ord>(first: &BTreeMap<K, u32>, second: &BTreeMap<K, u32>) -> bool {
    first
        .iter()
        .any(|(key, value)| second.get(key).is_some_and(|other| other != value))
}

/// The registers that cannot change while a thread stays stuck, such as the counter of an outer
/// loop.
fn invariants(survey: &Survey) -> BTreeMap<([u32; 3], [u32; 3], Register), u32> {
    let mut invariants = BTreeMap::new();
    for (place, verdicts) in survey.kernel().places.iter().zip(&survey.samples) {
        for (sample, verdict) in place.samples.iter().zip(verdicts) {
            let registers = match verdict.body() {
                Some(body) => body.invariants.clone(),
                None => State::default().with_registers_of(sample).known().collect(),
            };
            invariants.extend(
                registers
                    .into_iter()
                    .map(|(it, value)| ((sample.block, sample.thread, it), value)),
            );
        }
    }
    invariants
}
