//! The usual fix for each cause of a kernel's hang.

use onward_gpu::{EndlessPoll, Evidence, Finding, Mbarrier, PollTarget};
use onward_loops::Reason;

use crate::explain::loops;

/// What to do about a finding.
pub(crate) fn help(finding: &Finding) -> &'static str {
    match &finding.evidence {
        Evidence::EndlessLoop { reason, .. } => loops::help(reason),
        Evidence::RepeatingLoop {
            follows_links: true,
            ..
        } => {
            "find where the links were closed into a cycle, as by two threads that each link one \
             root to the other, or by a node that was never initialised"
        }
        Evidence::RepeatingLoop { period: 1, .. } => loops::help(&Reason::Unspecified),
        Evidence::RepeatingLoop { .. } => {
            "if it probes a hash table, that is full or the step misses its free slots: stop after \
             one lap, and make the table larger"
        }
        Evidence::BarrierMismatch(_) => {
            "every thread that a barrier counts must come to it: move it out of the branch, or \
             correct its count or mask"
        }
        Evidence::GridNotResident { .. } => {
            "blocks may wait for each other only if all are resident: size the grid with \
             cudaOccupancyMaxActiveBlocksPerMultiprocessor and launch it cooperatively, or split \
             the kernel"
        }
        Evidence::EndlessPoll(poll) => endless_poll(poll),
    }
}

fn endless_poll(poll: &EndlessPoll) -> &'static str {
    match poll.target {
        PollTarget::Lock if poll.has_several_words() => {
            "take locks in the same order everywhere, and release each on every path"
        }
        PollTarget::Lock => {
            "release the lock on every path, before any barrier, and clear it before the launch"
        }
        PollTarget::Mbarrier => match poll.mbarrier {
            Some(Mbarrier { bytes: 1.., .. }) => {
                "the bytes given to expect_tx must be those that the copies bring"
            }
            Some(state) if state.pending == state.expected => {
                "nobody has arrived in this phase, so the parity may be wrong: it must flip with \
                 each phase that is waited for"
            }
            Some(_) => "initialise the barrier with the number of threads that arrive at it",
            None => {
                "check the barrier's count, the bytes that it expects and the parity that is \
                 waited for"
            }
        },
        _ if poll.second.is_some() => {
            "they may be waiting for each other: check that one side's condition holds whenever \
             the other's does not"
        }
        PollTarget::SharedMemory => {
            "find which thread of the block should write it: it has returned, or waits itself"
        }
        PollTarget::Memory => {
            "find who should write it: a thread that has returned or waits itself, the host, or a \
             kernel that may be queued behind this one"
        }
    }
}
