//! Why the kernels in a snapshot do not finish. Nothing here touches the system.
//!
//! | module | question |
//! |---|---|
//! | `program` | what are the instructions, and which loops is a thread in? |
//! | `walk` | where can the thread go from its registers? |
//! | `lap` | what feeds the exits of a loop? |
//! | `exits` | do those tests only wait for memory to change? |
//! | `readings` | what has the thread just read? |
//! | `looping` | is the loop endless, a poll, or work? |
//! | `barriers` | does a barrier hold its threads, and are the others coming? |
//! | `survey` | so what does each thread do? |
//! | `residency` | are there blocks that cannot start? |
//! | `writers` | who could end a poll? |
//! | `causes` | which of those is to blame? |
//!
//! Whatever is not understood counts as work, and while one thread works no wait is blamed. Only an
//! endless loop is, since nothing that another thread does can end it.

mod barriers;
mod causes;
mod exits;
mod groups;
mod lap;
mod looping;
mod moved;
mod program;
mod readings;
mod reason;
mod residency;
mod survey;
mod verdict;
mod walk;
mod wording;
mod writers;

use std::collections::BTreeSet;

use causes::Causes;
use groups::Groups;
use looping::Examiner;
pub use moved::has_moved;
use onward_stacks::Frame;
use program::Program;
use survey::Survey;

use crate::snapshot::{GpuSnapshot, Kernel, Word};

/// What the kernels of one process do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Analysis {
    /// One for each of [`GpuSnapshot::kernels`].
    pub kernels: Vec<KernelState>,
    /// At most one for each kernel, the root cause first.
    pub findings: Vec<Finding>,
}

/// Where the threads of a kernel stand.
#[derive(Clone, Debug, PartialEq)]
pub struct KernelState {
    /// Some thread was seen to compute, or the kernel to move.
    pub working: bool,
    /// Its threads, by what they do and at which line.
    pub groups: Vec<Group>,
    /// For each of [`Kernel::blocks`] and each of its lanes, the index of their group.
    pub map: Vec<Vec<usize>>,
}

/// Threads that do the same thing at the same line of the user's.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// How many.
    pub threads: u64,
    /// What they do, in the plural.
    action: String,
    /// The calls of one of them, innermost first.
    pub stack: Vec<Frame>,
}

/// Why a kernel does not finish.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// The index in [`GpuSnapshot::kernels`].
    pub kernel: usize,
    /// What sort of cause.
    pub cause: Cause,
    /// It is certain. Otherwise it is suspected.
    pub proved: bool,
    /// One sentence, without a capital or a full stop.
    pub summary: String,
    /// The usual fix.
    pub help: &'static str,
    /// The threads that make the case, the most telling first.
    pub threads: Vec<Group>,
    /// The threads that merely wait behind them.
    pub victims: Vec<Group>,
    /// Other places that bear on it, each with what the code there does.
    pub related: Vec<(Vec<Frame>, &'static str)>,
    /// The kernel polls memory that the host's threads can write, so it stands only if they wait
    /// too.
    pub awaits_host: bool,
    /// More that the reader should know.
    pub notes: Vec<String>,
}

/// The sorts of cause, the more fundamental first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// A loop's exit tests depend only on values that no longer change.
    EndlessLoop,
    /// Part of a warp, block or cluster waits at a barrier that is not on the others' path.
    BarrierMismatch,
    /// The resident blocks wait for blocks that cannot start.
    GridNotResident,
    /// A loop waits for memory that nobody is going to write.
    EndlessPoll,
}

/// Finds what each kernel does, and why it does not finish.
pub fn analyse(snapshot: &GpuSnapshot) -> Analysis {
    let programs: Vec<_> = snapshot.kernels.iter().map(Program::new).collect();
    let surveys: Vec<_> = programs.iter().map(Survey::new).collect();
    let moved = snapshot.moved == Some(true);
    // One kernel may wait for another, on the same GPU or not.
    let all_stuck = !moved && !surveys.iter().any(Survey::is_working);
    let mut analysis = Analysis::default();
    for (index, survey) in surveys.iter().enumerate() {
        let groups = Groups::new(survey);
        let finding = Causes {
            snapshot,
            survey,
            groups: &groups,
            index,
        }
        .find(all_stuck);
        let finding = finding.filter(|it| !survey.kernel().faulted && (it.proved || !moved));
        analysis.kernels.push(KernelState {
            working: finding.is_none() && (moved || survey.is_working()),
            groups: groups.all,
            map: groups.map,
        });
        analysis.findings.extend(finding);
    }
    analysis.findings.sort_by_key(|it| (!it.proved, it.cause));
    analysis
}

/// The words of memory that the loops of a kernel's threads test.
pub(crate) fn tested_words(kernel: &Kernel) -> BTreeSet<Word> {
    let results = survey::first_pass(&Examiner::new(&Program::new(kernel)));
    results
        .into_iter()
        .flatten()
        .flat_map(|(_, readings)| readings.tested)
        .collect()
}
