//! The advice for ranks that wait for NCCL, where it differs from that for MPI.

use crate::analysis::{Aspect, RankCause};

pub(in crate::explain) fn nccl_help(cause: &RankCause) -> Option<&'static str> {
    Some(match cause {
        RankCause::Disagreement {
            aspect: Aspect::Count,
            ..
        } => {
            "all ranks must give the same count, which NCCL does not check: pad the tensors to one \
             size, and see that no rank has skipped an earlier collective"
        }
        RankCause::DifferentCalls | RankCause::NotInCall => {
            "a rank has not come to the others' collective: see why, move it out of any branch that \
             depends on the rank or its data, and give every rank the same number of batches"
        }
        RankCause::Exited(_) | RankCause::Unanswered(_) | RankCause::PartlySeen => {
            "NCCL waits for ever for a rank that has died: see whether one has, and why"
        }
        RankCause::Ring { .. } | RankCause::SamePointToPoint => {
            "a send and its receive wait for each other on the GPU: put all of an exchange between \
             ncclGroupStart and ncclGroupEnd, as batch_isend_irecv does"
        }
        RankCause::SameCollective => {
            "each call has its match, so look at their order: ranks that all send before they receive \
             need ncclGroupStart and ncclGroupEnd around both. Then look at the other streams and \
             kernels, and at the network with NCCL_DEBUG=INFO"
        }
        _ => return None,
    })
}
