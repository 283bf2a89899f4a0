//! What can be reported to a tool. The numbers are those that the OpenMP standard gives.

#![allow(
    missing_docs,
    reason = "the names are the standard's own, and it defines each of them"
)]

use super::Data;
use crate::{Cancellable, Dependence, Task, Team};

/// Something that has happened on the reporting thread. Unless it says otherwise, it concerns that
/// thread's current task and region.
pub enum Event<'a> {
    ThreadBegin {
        worker: bool,
    },
    ThreadEnd,
    /// The current task starts the region of `team`.
    RegionBegin {
        team: &'a Team,
        requested: u32,
    },
    /// The current task started the region of `team`, which is over.
    RegionEnd {
        team: &'a Team,
    },
    ImplicitTask(Endpoint),
    TaskCreate {
        task: &'a Task,
        has_dependences: bool,
    },
    /// A wait for dependences, which the standard presents as a task with the word `data`.
    DependenceWait {
        data: &'a Data,
        endpoint: Endpoint,
    },
    TaskSchedule {
        prior: &'a Task,
        status: TaskStatus,
        next: Option<&'a Task>,
    },
    Dependences {
        task: &'a Data,
        list: &'a [Dependence],
    },
    DependenceEdge {
        from: &'a Data,
        to: &'a Data,
    },
    /// An iteration of a doacross loop has posted, or has waited.
    Doacross {
        iteration: &'a [u64],
        posted: bool,
    },
    Sync(Sync, Endpoint),
    SyncWait(Sync, Endpoint),
    Reduction(Endpoint),
    Work {
        work: Work,
        endpoint: Endpoint,
        count: u64,
    },
    Chunk {
        work: Work,
        start: u64,
        iterations: u64,
    },
    Masked(Endpoint),
    Mutex {
        step: MutexStep,
        mutex: Mutex,
        id: usize,
    },
    Flush,
    /// An operation that the program has labelled. The standard has no such event.
    Labelled {
        operation: &'static str,
        space: &'static str,
        label: &'a str,
        endpoint: Endpoint,
    },
    Cancel {
        construct: Cancellable,
        step: CancelStep,
    },
    Error {
        fatal: bool,
        message: &'a [u8],
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(i32)]
pub enum Endpoint {
    Begin = 1,
    End = 2,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(i32)]
pub enum TaskStatus {
    Complete = 1,
    Yield = 2,
    Cancel = 3,
    Detach = 4,
    EarlyFulfill = 5,
    LateFulfill = 6,
    Switch = 7,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(i32)]
pub enum Sync {
    ExplicitBarrier = 3,
    ImplementationBarrier = 4,
    Taskwait = 5,
    Taskgroup = 6,
    WorkshareBarrier = 8,
    RegionBarrier = 9,
    TeamsBarrier = 10,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[repr(i32)]
pub enum Work {
    Sections = 2,
    SingleExecutor = 3,
    SingleOther = 4,
    Distribute = 6,
    Taskloop = 7,
    Scope = 8,
    #[default]
    StaticLoop = 10,
    DynamicLoop = 11,
    GuidedLoop = 12,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(i32)]
pub enum Mutex {
    Lock = 1,
    TestLock = 2,
    NestLock = 3,
    TestNestLock = 4,
    Critical = 5,
    Atomic = 6,
    Ordered = 7,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum MutexStep {
    Init {
        hint: u32,
    },
    Destroy,
    Acquire {
        hint: u32,
    },
    Acquired,
    /// A nest lock was taken again by its holder.
    Reentered,
    /// A nest lock was unset, and is still held.
    Left,
    Released,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(i32)]
pub enum CancelStep {
    Activated = 0x10,
    Detected = 0x20,
    DiscardedTask = 0x40,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(i32)]
pub enum State {
    WorkSerial = 0x000,
    WorkParallel = 0x001,
    WorkReduction = 0x002,
    WaitRegionBarrier = 0x011,
    WaitWorkshareBarrier = 0x012,
    WaitExplicitBarrier = 0x014,
    WaitImplementationBarrier = 0x015,
    WaitTeamsBarrier = 0x016,
    WaitTaskwait = 0x020,
    WaitTaskgroup = 0x021,
    WaitLock = 0x041,
    WaitCritical = 0x042,
    WaitAtomic = 0x043,
    WaitOrdered = 0x044,
    Idle = 0x100,
    Overhead = 0x101,
}

impl Sync {
    pub(crate) fn state(self) -> State {
        match self {
            Self::ExplicitBarrier => State::WaitExplicitBarrier,
            Self::ImplementationBarrier => State::WaitImplementationBarrier,
            Self::Taskwait => State::WaitTaskwait,
            Self::Taskgroup => State::WaitTaskgroup,
            Self::WorkshareBarrier => State::WaitWorkshareBarrier,
            Self::RegionBarrier => State::WaitRegionBarrier,
            Self::TeamsBarrier => State::WaitTeamsBarrier,
        }
    }
}
