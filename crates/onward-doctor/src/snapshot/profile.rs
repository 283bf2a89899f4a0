//! The facts of a profile: what each thread did in each short window of a run.
//!
//! Its size is bounded, however long the run. Where there are too many windows, one of each two is
//! dropped, and the other stands for both. Unlike merging them, that keeps which threads waited at
//! the same time.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use onward_stacks::Frame;

use super::ids::{Pid, Tid};
use super::job::Sources;
use super::rank::Rank;

/// An index into [`Profile::frames`].
pub type FrameId = u32;

/// An index into [`Profile::calls`]. It stands for that call and all its callers.
pub type StackId = u32;

/// An index into [`Profile::lanes`].
pub type LaneId = u32;

/// The bytes that cores pass between them at a time, on nearly every server.
pub const CACHE_LINE: u64 = 64;

/// The number of windows is kept within this range, and with many threads low enough for
/// [`MOST_SLICES`]. At five samples a window, even the fewest give a thread's shares to 2%.
const WINDOWS: (usize, usize) = (128, 1024);

/// A slice takes about half a kilobyte.
const MOST_SLICES: usize = 32 << 10;

/// How a job spent its time.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// How many processors the job may keep busy.
    pub cpus: u32,
    /// That is a container's quota, and there are more processors.
    pub has_quota: bool,
    /// Running threads were sampled. Otherwise only sleeping ones, and Python's, have stacks.
    pub is_sampled: bool,
    /// The job was running before the profile began.
    pub is_attached: bool,
    /// The threads.
    pub lanes: Vec<Lane>,
    /// The lines of source, or the functions that have none.
    pub frames: Vec<Frame>,
    /// Those of them that lie in the C library, a runtime, an interpreter or MPI.
    pub runtime_frames: BTreeSet<FrameId>,
    /// The tree of calls.
    pub calls: Vec<CallNode>,
    /// In order of time.
    pub windows: Vec<Window>,
    /// The user's names for addresses that several threads wrote near.
    pub variables: BTreeMap<(Pid, u64), String>,
    /// The lines at and around the user's busiest frames.
    pub sources: Sources,
    /// How many windows have been recorded, those that were dropped included.
    pub recorded: u64,
    /// How many windows a kept one stands for, as a power of two.
    pub halvings: u32,
}

/// A thread, and those of its process that took its place when it had exited.
#[derive(Clone, Debug, Default)]
pub struct Lane {
    /// Its process, or zero if that was too brief to be read.
    pub pid: Pid,
    /// The first of the threads. `None` for all those on one processor that were too brief.
    pub tid: Option<Tid>,
    /// Its place among the lanes of its process, from zero.
    pub number: u32,
    /// The name of its process.
    pub program: String,
    /// The rank of its process.
    pub rank: Option<Rank>,
    /// The pool of a library that it is a worker of.
    pub pool: Option<Pool>,
    /// The processors that it may run on; empty if that is not known.
    pub affinity: Vec<u16>,
    /// The variables in its environment that size pools and bind threads.
    pub settings: BTreeMap<String, String>,
}

/// A library's pool of threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pool {
    /// What its users call the library.
    pub library: &'static str,
    /// The variable that sets its size.
    pub variable: &'static str,
}

impl Pool {
    /// That of any OpenMP runtime.
    pub const OPENMP: Self = Self {
        library: "OpenMP",
        variable: "OMP_NUM_THREADS",
    };
}

/// A node in the tree of calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallNode {
    /// The call in progress.
    pub frame: FrameId,
    /// What made it.
    pub caller: Option<StackId>,
}

/// Some tens of milliseconds of a run.
#[derive(Clone, Debug, Default)]
pub struct Window {
    /// How long it lasted.
    pub seconds: f64,
    /// How many seconds of the run it stands for.
    pub span: f64,
    /// One for each lane that had a thread.
    pub slices: Vec<Slice>,
}

/// One lane in one window.
#[derive(Clone, Debug, Default)]
pub struct Slice {
    /// Whose it is.
    pub lane: LaneId,
    /// The seconds for which it waited for a processor.
    pub queued: f64,
    /// How often it got a processor.
    pub switches: u32,
    /// What it did for the rest of the time.
    pub spells: Vec<Spell>,
    /// A closer look at a thread that spins.
    pub burst: Option<Burst>,
}

/// Samples of one thread that were taken some microseconds apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Burst {
    /// How many had another after them.
    pub samples: u32,
    /// How many of those found it in a library in which threads wait.
    pub waiting: u32,
    /// After how many of these the next did not.
    pub resumed: u32,
}

/// The time that one sample stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spell {
    /// How long that is.
    pub seconds: f64,
    /// What the thread did.
    pub doing: Doing,
    /// It did so without a processor.
    pub is_asleep: bool,
    /// Where it was.
    pub stack: Option<StackId>,
    /// The start of the OpenMP region that it was in.
    pub region: Option<FrameId>,
    /// It was in that region's own code, before any of its loops.
    pub enters_region: bool,
    /// Where the holder was of the lock that it waited for.
    pub holder: Option<StackId>,
    /// The write that it was at.
    pub write: Option<onward_stacks::Write>,
}

/// What a thread does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doing {
    /// It runs the program or a library.
    #[default]
    Work,
    /// It takes or releases a lock, without having to wait.
    Locking,
    /// It loads libraries or modules, or joins or leaves a job of ranks.
    StartUp,
    /// It hands work out, or fetches some.
    Overhead(Construct),
    /// It waits for a lock.
    Lock(Guarded),
    /// It waits for other threads: at a barrier, for their end, or for work.
    Threads,
    /// It waits for other ranks.
    Ranks,
    /// It waits for input, output, a timer or a GPU.
    Outside,
}

/// What a lock guards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guarded {
    /// An OpenMP `critical` section.
    Critical,
    /// The allocator's memory.
    Allocator,
    /// Python's interpreter.
    Gil,
    /// Anything else.
    Data,
}

/// A unit in which work is handed out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Construct {
    /// A parallel region, or a phase between barriers.
    Region,
    /// A task.
    Task,
    /// A chunk of a loop.
    Chunk,
    /// A new thread.
    Thread,
    /// A message or a collective between ranks.
    Message,
}

impl Profile {
    /// How long the run lasted.
    pub fn seconds(&self) -> f64 {
        self.windows.iter().map(|window| window.span).sum()
    }

    /// The frames of a stack, innermost first.
    pub fn stack(&self, stack: Option<StackId>) -> impl Iterator<Item = FrameId> + Clone {
        let node = |id: StackId| self.calls[id as usize];
        std::iter::successors(stack.map(node), move |call| call.caller.map(node))
            .map(|call| call.frame)
    }

    /// One frame.
    pub fn frame(&self, id: FrameId) -> &Frame {
        &self.frames[id as usize]
    }

    /// The frame that a stack is known by: the innermost of those that tell the user most.
    pub fn site(&self, stack: Option<StackId>) -> Option<FrameId> {
        self.stack(stack).min_by_key(|&id| self.obscurity(id))
    }

    /// How little a frame tells the user, from 0 for a line of their own.
    pub fn obscurity(&self, id: FrameId) -> u8 {
        let frame = self.frame(id);
        match (
            frame.user,
            self.runtime_frames.contains(&id),
            frame.function.is_some(),
        ) {
            (true, ..) if frame.line.is_some() => 0,
            (true, _, true) => 1,
            (_, false, true) => 2,
            (_, false, false) => 3,
            (_, true, true) => 4,
            (_, true, false) => 5,
        }
    }

    /// Adds the next window.
    pub fn record(&mut self, window: Window) {
        let starts_anew = self.recorded.is_multiple_of(1 << self.halvings);
        self.recorded += 1;
        match self.windows.last_mut().filter(|_| !starts_anew) {
            Some(last) => last.absorb(window, self.recorded),
            None => self.windows.push(window),
        }
        let most = (MOST_SLICES / self.lanes.len().max(1)).clamp(WINDOWS.0, WINDOWS.1);
        if self.windows.len() > most {
            self.halvings += 1;
            let mut old = std::mem::take(&mut self.windows).into_iter();
            while let Some(mut first) = old.next() {
                let seed = self.recorded + old.len() as u64;
                (old.next())
                    .into_iter()
                    .for_each(|second| first.absorb(second, seed));
                self.windows.push(first);
            }
        }
    }
}

impl Window {
    /// Becomes itself or `next`, by the odds of their spans, and stands for both. A fixed choice
    /// could fall into step with the program's phases.
    fn absorb(&mut self, next: Self, seed: u64) {
        let span = self.span + next.span;
        let lot = BuildHasherDefault::<DefaultHasher>::default().hash_one(seed);
        if (lot as f64 / u64::MAX as f64) * span < next.span {
            *self = next;
        }
        self.span = span;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_length_and_its_shares_in_a_bounded_number_of_windows() {
        let mut profile = Profile::default();
        for index in 0..400_000 {
            let slices = Vec::from_iter((index % 4 == 0).then(Slice::default));
            profile.record(Window {
                seconds: 0.5,
                span: 0.5,
                slices,
            });
            assert!(profile.windows.len() <= WINDOWS.1);
        }
        assert_eq!(profile.seconds(), 200_000.0);
        let marked = profile
            .windows
            .iter()
            .filter(|window| !window.slices.is_empty());
        let share = marked.map(|window| window.span).sum::<f64>() / profile.seconds();
        assert!((share - 0.25).abs() < 0.05, "{share}");
    }
}
