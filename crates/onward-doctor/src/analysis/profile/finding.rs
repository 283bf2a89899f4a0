//! What the analysis of a profile finds.

use serde::Serialize;

use crate::snapshot::profile::{Construct, Doing, FrameId, Guarded, LaneId, Pool};

/// Why a job took as long as it did.
#[derive(Clone, Debug, Default)]
pub struct Slowdown {
    /// How many processors the job has shown that it can keep busy.
    pub width: u32,
    /// There are too few samples to accuse anything.
    pub is_too_short: bool,
    /// The causes that are worth mending, the largest first.
    pub losses: Vec<Loss>,
    /// The processor seconds that went to each activity.
    pub uses: Vec<(Doing, f64)>,
    /// The lines at which most work was done, with their share of it.
    pub hot_spots: Vec<(FrameId, f64)>,
    /// The share of the run in which no thread worked.
    pub at_rest: f64,
    /// The share of their time for which threads queued behind other programs.
    pub displaced: f64,
    /// The share of the run spent waiting for ranks that are not part of the profile.
    pub behind_other_ranks: f64,
    /// The share of the run for which threads and ranks wait for each other on average, whatever the cause.
    pub waiting: f64,
    /// The line at which they wait most.
    pub waiting_at: Option<FrameId>,
}

/// One cause of lost time.
#[derive(Clone, Debug)]
pub struct Loss {
    /// What it is.
    pub cause: Cause,
    /// The share of the run that mending it alone would save.
    pub saved: f64,
    /// The lines that make the case, the most telling first.
    pub places: Vec<Place>,
    /// What else does.
    pub evidence: Evidence,
}

/// What time is charged to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// Threads have unequal shares of the work, in the OpenMP region that starts here or outside any.
    Imbalance(Option<FrameId>),
    /// One thread runs code that no other does, while the rest have nothing.
    Serial,
    /// Threads queue for a lock.
    Lock(Guarded),
    /// Threads update the same variable.
    SharedVariable,
    /// Threads write different parts of a cache line.
    FalseSharing,
    /// Handing work out costs more than doing it.
    FineGrained,
    /// Threads are bound to the same processor.
    Pinned,
    /// Threads spin while others queue for a processor.
    Oversubscribed,
    /// Ranks wait for a late one.
    SlowRank,
}

/// The sort of a cause, as the JSON report names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "each stands for the `Cause` of that name")]
pub enum SlowKind {
    Imbalance,
    Serial,
    Contention,
    FalseSharing,
    FineGrained,
    Pinned,
    Oversubscribed,
    Gil,
    SlowRank,
}

impl Cause {
    /// Its sort.
    pub fn kind(self) -> SlowKind {
        match self {
            Self::Imbalance(_) => SlowKind::Imbalance,
            Self::Serial => SlowKind::Serial,
            Self::Lock(Guarded::Gil) => SlowKind::Gil,
            Self::Lock(_) | Self::SharedVariable => SlowKind::Contention,
            Self::FalseSharing => SlowKind::FalseSharing,
            Self::FineGrained => SlowKind::FineGrained,
            Self::Pinned => SlowKind::Pinned,
            Self::Oversubscribed => SlowKind::Oversubscribed,
            Self::SlowRank => SlowKind::SlowRank,
        }
    }
}

/// A line that is part of a cause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    /// Where it is.
    pub frame: FrameId,
    /// What happens there.
    pub role: PlaceRole,
    /// Its share among the places of that role.
    pub share: f64,
}

/// What happens at a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PlaceRole {
    /// A parallel region starts.
    Region,
    /// The work is done that others wait for, or that is held up.
    Work,
    /// Threads wait.
    Wait,
}

/// The facts of a cause, beyond its places.
#[derive(Clone, Debug, PartialEq)]
pub enum Evidence {
    /// How the work was divided.
    Shares {
        /// The seconds of work of each thread or rank, the busiest first.
        work: Vec<(LaneId, f64)>,
        /// The busiest is the late one for most of the time. Otherwise they take turns.
        is_persistent: bool,
        /// The line that is charged most is run by one thread alone.
        is_solo: bool,
    },
    /// The threads that were held up.
    Threads {
        /// How many they are.
        count: usize,
        /// The variables that they write, if they have names.
        variables: Vec<String>,
        /// The library function that the user called, if the lock or the variable is hidden in it.
        inside: Option<String>,
    },
    /// The unit that is too small.
    Grain(Construct),
    /// The threads that share their processors.
    Binding {
        /// Those of the set of processors that is most crowded.
        lanes: Vec<LaneId>,
    },
    /// The threads that want a processor.
    Crowd {
        /// How many there are at a time.
        threads: usize,
        /// The pool whose workers spin most.
        pool: Option<Pool>,
        /// How many of the threads are no workers of that pool, and so may each use it.
        callers: usize,
        /// One of those.
        caller: LaneId,
        /// How many processes they are in.
        processes: usize,
    },
}
