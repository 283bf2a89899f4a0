//! What the analysis concludes about a job.

use serde::{Deserialize, Serialize};

use super::finding::Finding;
use super::kind::Verdict;
use super::who::{Group, Launch, Owner};
use crate::snapshot::{Fact, Gap, Sources};

/// The state of a job, and its causes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnosis {
    /// The worst that was found.
    pub verdict: Verdict,
    /// The root cause first. Threads that merely wait behind a cause are its victims.
    pub findings: Vec<Finding>,
    /// Nothing in the job can ever run again.
    pub command_stuck: bool,
    /// It rests on core files, which cannot show whether anything moves.
    pub(crate) from_core: bool,
    /// Every thread. Those that do the same thing at the same place are one group.
    pub(crate) groups: Vec<Group>,
    /// Who waits for whom, where the wait names somebody.
    pub(crate) edges: Vec<Edge>,
    pub(crate) notes: Vec<Note>,
    /// One for each job of many ranks.
    pub(crate) ranks: Vec<RankSummary>,
    pub(crate) kernels: Vec<KernelMap>,
    pub(crate) sources: Sources,
}

/// Something that could not be seen.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Note {
    /// A gap in the snapshot, and the name of the process that it is about, if any.
    Gap(Fact<Gap>, Option<String>),
    /// A gap in the reading of a GPU.
    Gpu(onward_gpu::SavedGap),
    /// A GPU was read, and ran no kernel.
    NoKernel(Option<Owner>),
    /// There is no snapshot of these ranks.
    MissingRanks {
        ranks: Vec<u32>,
        /// Their watchers were asked for one.
        were_asked: bool,
    },
}

impl Note {
    /// Whether it adds nothing to another rank's note. What keeps one GPU from being read keeps all.
    pub fn repeats(&self, told: &Self) -> bool {
        match (self, told) {
            (
                Self::Gap(Fact::Value(Gap::GpuUnread { error, .. }), _),
                Self::Gap(Fact::Value(Gap::GpuUnread { error: same, .. }), _),
            ) => error == same,
            _ => self == told,
        }
    }
}

/// The ranks of a job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RankSummary {
    /// How many it has.
    pub size: u32,
    /// Those of which there is no snapshot.
    pub missing: Vec<u32>,
    /// Those that make progress, and so may yet end the others' waits.
    pub working: Vec<u32>,
}

/// The blocks of a kernel that are on the GPU.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KernelMap {
    pub kernel: Launch,
    /// Its threads, by what they do.
    pub groups: Vec<Group>,
    /// Each block's index, and its threads.
    pub blocks: Vec<([u32; 3], Vec<WarpShare>)>,
}

/// The threads of one warp that are in one group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WarpShare {
    /// The warp's number in its block.
    pub warp: u32,
    /// The index among the kernel's groups.
    pub group: usize,
    /// How many threads.
    pub threads: u32,
}

/// A wait, drawn from a group of threads to a group that can end it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Edge {
    /// The index of those who wait, among the job's groups.
    pub from: usize,
    /// The index of those whom they wait for.
    pub to: usize,
}

impl Edge {
    /// The same edge, once each group has moved to the index that `moved` has for it.
    pub(crate) fn renumbered(self, moved: &[usize]) -> Self {
        Self {
            from: moved[self.from],
            to: moved[self.to],
        }
    }
}
