//! Why the kernels in a snapshot do not finish. Nothing here touches the system.
//!
//! | module | question |
//! |---|---|
//! | `program` | What are the instructions, and which loops contain a given one? |
//! | `walk` | Where can a thread go, given its registers? |
//! | `iteration` | Which instructions do a loop's exit tests depend on? |
//! | `exits` | Do those tests only wait for memory to change? |
//! | `readings` | What has the thread just loaded? |
//! | `looping` | Is the loop endless, a poll, or work? |
//! | `laps` | Does it move through memory, and yet go round? |
//! | `reason` | Why is it endless? |
//! | `barriers` | At which barrier is a thread, and which can it reach? |
//! | `arrivals` | Which threads does that barrier still need? |
//! | `mbarrier` | What does an mbarrier still lack? |
//! | `classification` | Given all of these, what does each thread do? |
//! | `groups` | Which threads do the same at the same line? |
//! | `residency` | Are there blocks that cannot start? |
//! | `writers` | Which instructions could end a poll? |
//! | `causes` | What is the root cause? The answer is a [`finding::Finding`] |
//! | `moved` | Has anything changed between two looks? |
//!
//! Code that is not understood counts as work. While any thread works, it may end another's wait,
//! so no wait is reported. An endless loop is reported even then, as no other thread can end it.

mod arrivals;
mod barriers;
mod causes;
mod classification;
mod exits;
pub mod finding;
mod groups;
mod iteration;
mod laps;
mod looping;
mod mbarrier;
mod moved;
mod program;
mod readings;
mod reason;
mod residency;
mod split;
#[cfg(test)]
mod tests;
mod thread;
mod verdict;
mod walk;
mod writers;

use causes::Context;
use classification::Classification;
use finding::{Action, Analysis, KernelState};
use groups::Groups;
use laps::{LapFinder, Words};
use looping::LoopAnalyser;
pub use moved::has_moved;
use program::Program;

use crate::snapshot::{GpuSnapshot, Kernel, Word};

/// Finds what each kernel does, and why it does not finish.
pub fn analyse(snapshot: &GpuSnapshot) -> Analysis {
    let programs: Vec<_> = snapshot.kernels.iter().map(Program::new).collect();
    let classifications: Vec<_> = programs.iter().map(Classification::new).collect();
    let moved = snapshot.moved == Some(true);
    // One kernel may wait for another, on the same GPU or not.
    let all_stuck = !moved && !classifications.iter().any(Classification::is_working);
    let mut analysis = Analysis::default();
    for (index, classification) in classifications.iter().enumerate() {
        let mut groups = Groups::new(classification);
        let context = Context {
            snapshot,
            classification,
            groups: &groups,
            index,
        };
        let finding = causes::find(&context, all_stuck);
        let finding = finding
            .filter(|finding| !classification.kernel().faulted && (finding.proved || !moved));
        // Without a finding, whatever still works may end such a loop.
        for group in groups.all.iter_mut().filter(|_| finding.is_none()) {
            if group.action == Action::EndlessLoop {
                group.action = Action::Compute;
            }
        }
        analysis.kernels.push(KernelState {
            working: finding.is_none() && (moved || classification.is_working()),
            groups: groups.all,
            map: groups.map,
        });
        analysis.findings.extend(finding);
    }
    analysis
        .findings
        .sort_by_key(|finding| (!finding.proved, finding.cause()));
    analysis
}

/// The words of memory that the loops of a kernel's threads test, as far as `read` has them.
pub(crate) fn tested_words(
    kernel: &Kernel,
    read: &mut dyn FnMut(Word) -> Option<u32>,
) -> Vec<(Word, u32)> {
    let program = Program::new(kernel);
    let analyser = LoopAnalyser::new(&program);
    let results = classification::first_pass(&analyser);
    let tested = (results.iter().flatten()).flat_map(|(_, readings)| &readings.tested);
    let mut words: Words = tested
        .filter_map(|&word| Some((word, read(word)?)))
        .collect();
    let mut finder = LapFinder::new(&analyser, read);
    for (place, first) in kernel.places.iter().zip(&results) {
        words.extend(
            finder
                .find(place, first)
                .into_iter()
                .flat_map(|(_, words)| words),
        );
    }
    words.into_iter().collect()
}
