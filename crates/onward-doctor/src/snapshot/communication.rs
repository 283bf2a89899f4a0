//! What was recorded inside a process of its messages and collectives.

use onward_stacks::Frame;
use serde::{Deserialize, Serialize};

use super::wait::Library;

/// The id of the communicator whose members are the job's ranks, in their own order.
pub const WORLD: u64 = onward_recorder::mpi::WORLD;

/// A process's calls into one library through which ranks communicate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Communication {
    /// Which library.
    pub library: Library,
    /// Those of which the process is a member.
    #[serde(default)]
    pub communicators: Vec<Communicator>,
    /// The latest send and the latest receive for each communicator, peer and tag, from the last.
    #[serde(default)]
    pub channels: Vec<Operation>,
    /// The process has used no other channel.
    #[serde(default)]
    pub has_all_channels: bool,
    /// Its call to leave the job, as by `MPI_Finalize`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finalization: Option<Finalization>,
    /// The places in the user's code that the other fields refer to by index.
    #[serde(default)]
    pub sites: Vec<Frame>,
}

/// A process's call to leave the job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finalization {
    /// Where it was made.
    pub site: Option<u32>,
    /// It is over.
    pub has_returned: bool,
}

/// A communicator, as one of its members knows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Communicator {
    /// It is the same on all members.
    pub id: u64,
    /// What the program has named it, or else the variable that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Where it was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<u32>,
    /// This member's number in it.
    pub rank: u32,
    /// How many members it has.
    pub size: u32,
    /// How many collectives this member has started on it.
    pub collectives: u64,
    /// The latest of those, from the last.
    pub recent: Vec<Operation>,
}

/// One send, receive or collective.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Operation {
    /// What it does.
    pub kind: OperationKind,
    /// The function that started it.
    pub function: String,
    /// Its communicator's id.
    pub communicator: u64,
    /// Its place, from 1, among its communicator's collectives or its channel's messages, if that is
    /// certain. A probe has that of the receive which would follow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ordinal: Option<u64>,
    /// The source, destination or root, as the communicator numbers it. None stands for any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<u32>,
    /// A message's tag. None stands for any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<u32>,
    /// How many elements it moves. In a collective, ranks with the same `datatype` must agree on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// A number for the elements' type that is the same on all ranks, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub datatype: Option<u32>,
    /// That type's name, such as `float32`, where the ranks must agree on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element: Option<String>,
    /// Where it was started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<u32>,
    /// Orders a rank's messages on the GPU. Those of one group have the same number, and run together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<u64>,
}

/// The sorts of [`Operation`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OperationKind {
    /// It sends a message to its peer.
    Send,
    /// It waits for a message from its peer.
    Receive,
    /// All members of its communicator take part.
    Collective,
    /// One that was not recorded, or that a later release knows.
    #[default]
    #[serde(other)]
    Unknown,
}

/// What a thread's call waits for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Awaited {
    /// Some of them may be complete. Their sites are those of the [`Communication`] that has
    /// their communicator.
    pub operations: Vec<Operation>,
    /// One of them is enough to end the call.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub any: bool,
}
