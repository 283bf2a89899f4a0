//! Waits for work that others do: futures, pools and the tasks of an event loop.

use onward_stacks::Frame;
use serde::{Deserialize, Serialize};

use super::ids::{Pid, Tid};

/// A wait for a result, and who would deliver it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    /// How they would.
    pub kind: WorkKind,
    /// Threads and tasks.
    pub threads: Vec<Tid>,
    /// The workers of a pool of processes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub processes: Vec<Pid>,
    /// What has gone wrong with a pool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loss: Option<Loss>,
}

impl Work {
    pub(crate) fn of(kind: WorkKind, threads: Vec<Tid>) -> Self {
        Self {
            kind,
            threads,
            processes: Vec::new(),
            loss: None,
        }
    }

    /// Whether it is that of a pool which can deliver nothing any more.
    pub(crate) fn is_hopeless(&self) -> bool {
        matches!(self.loss, Some(Loss::HelperEnded { .. } | Loss::Terminated))
    }
}

/// The sorts of [`Work`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WorkKind {
    /// It has not begun, and needs one of a pool's threads to become free.
    Queued,
    /// It needs the thread of an event loop to get back to that loop.
    EventLoop,
    /// All these tasks have to end.
    Tasks,
    /// A pool has it. Its idle workers and helpers have no part in it.
    Pool,
    /// Any of those who are at it will do.
    #[serde(other)]
    Running,
}

/// Something that a pool has lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Loss {
    /// One of its own threads, without which it delivers nothing.
    HelperEnded {
        /// What the pool calls it.
        name: String,
    },
    /// All its workers and threads, since the script has had it terminated.
    Terminated,
    /// A worker, in whose place it has started another.
    #[serde(other)]
    WorkerReplaced,
}

/// The method of an interpreter's object in which a script waits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScriptCall {
    /// Such as `Queue.get`. It is empty if the wait itself says all.
    pub function: String,
    /// What the script calls the object.
    pub object: Option<String>,
    /// If it waits for a queue to be worked off: how many items have been taken and not marked done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items_in_hand: Option<u64>,
    /// It waits for a semaphore inside a `with` block for that same semaphore, or a task does that
    /// awaits it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub holds_permit: bool,
    /// The main thread or task waits on an object made for the purpose, as in `Event().wait()`, and
    /// so leaves the work to the others.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_parked: bool,
}

impl ScriptCall {
    pub(crate) fn new(function: &str, object: Option<String>) -> Self {
        Self {
            function: function.into(),
            object,
            ..Self::default()
        }
    }
}

/// One whom a script has started, and who is gone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Casualty {
    /// What it was.
    pub worker: Worker,
    /// What the script called it. It is empty for a job.
    pub name: String,
    /// How it ended.
    pub fate: Fate,
    /// The user's innermost line in the traceback of the exception that ended it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raised_at: Option<Box<Frame>>,
}

/// The sorts of [`Casualty`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Worker {
    /// A thread.
    Thread,
    /// A child process.
    Process,
    /// A task of an event loop.
    Task,
    /// Something that was given to an executor.
    #[serde(other)]
    Job,
}

/// How a [`Casualty`] ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Fate {
    /// With a status other than zero.
    Exited {
        /// That status.
        status: i32,
    },
    /// By a signal.
    Killed {
        /// Its number.
        signal: i32,
    },
    /// With an exception.
    Raised {
        /// Its class.
        exception: String,
    },
    /// In good order, or in a way that is not known.
    #[serde(other)]
    Ended,
}

impl Fate {
    /// From a process's status, or the negated number of the signal that killed it.
    pub(crate) fn of_exit_code(code: i32) -> Self {
        match code {
            0 => Self::Ended,
            1.. => Self::Exited { status: code },
            _ => Self::Killed {
                signal: code.saturating_neg(),
            },
        }
    }

    pub(crate) fn is_failure(&self) -> bool {
        *self != Self::Ended
    }
}
