//! What the recorder has noted of a process's calls into NCCL.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::mem::offset_of;

use onward_recorder::Records;
use onward_recorder::nccl::{self, CREATION, Ledger};
use onward_stacks::Frame;

use super::traces::Trace;
use crate::recognise::inspector::Inspector;
use crate::recognise::recorder::{self, Translator, Vocabulary};
use crate::snapshot::{Awaited, Communication, Communicator, Library, Operation, Process, Rank};

/// A pipeline has two for each neighbour, and an all-to-all two for each rank.
const MOST_CHANNELS: usize = 256;

/// `ncclDataType_t`, in the order of its numbers.
#[rustfmt::skip]
const TYPES: [&str; 12] = [
    "int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64",
    "bfloat16", "float8_e4m3", "float8_e5m2",
];

struct Nccl<'a, 'p> {
    process: &'a Inspector<'p>,
    ledger: &'a Ledger,
}

/// Adds the records to `process`, and says what its threads wait for.
pub(super) fn describe(inspector: &Inspector, process: &mut Process) -> Option<()> {
    // The records are large, and most processes that have a recorder have no NCCL.
    (inspector.layout().modules())
        .any(|module| module.starts_with("libnccl"))
        .then_some(())?;
    let ledger = recorder::read::<Ledger>(inspector, offset_of!(Records, nccl))?;
    let nccl = Nccl {
        process: inspector,
        ledger: &ledger,
    };
    let mut translator = Translator::new(inspector, nccl);
    let communicators = translator.communicators(&ledger.communicators);
    let mut channels = Vec::from_iter(ledger.channels.all());
    channels.sort_by_key(|channel| Reverse(channel.serial()));
    let has_all_channels = ledger.channels.is_complete() && channels.len() <= MOST_CHANNELS;
    let channels: Vec<Operation> = (channels.iter().take(MOST_CHANNELS))
        .map(|channel| Operation {
            launch: Some(channel.serial()),
            ..translator.operation(&channel.latest.get())
        })
        .collect();
    // Nothing says which have finished, so a wait may be for any. The oldest come first.
    let collectives =
        (communicators.iter()).flat_map(|communicator| communicator.recent.iter().rev());
    let operations = Vec::from_iter(collectives.chain(channels.iter().rev()).cloned());
    for thread in &mut process.threads {
        let is_in_nccl = thread.wait().and_then(|wait| wait.library()) == Some(Library::Nccl);
        if (thread.waits_behind_nccl() || is_in_nccl) && !operations.is_empty() {
            thread.awaited = Some(Awaited {
                operations: operations.clone(),
                any: false,
            });
        }
    }
    process.rank = process.rank.or_else(|| rank_in(&communicators));
    process.communicates |= process.rank.is_some() && !communicators.is_empty();
    process.communication.push(Communication {
        library: Library::Nccl,
        communicators,
        channels,
        has_all_channels,
        finalization: None,
        sites: translator.sites,
    });
    Some(())
}

/// The place of a process that no launcher has numbered: that in its largest communicator. One that
/// drives several GPUs is no single rank.
fn rank_in(communicators: &[Communicator]) -> Option<Rank> {
    let ids: HashSet<u64> = communicators
        .iter()
        .map(|communicator| communicator.id)
        .collect();
    let largest =
        (communicators.iter()).max_by_key(|communicator| (communicator.size, communicator.id))?;
    let is_sound = (2..=Rank::MOST).contains(&largest.size) && largest.rank < largest.size;
    (is_sound && ids.len() == communicators.len()).then_some(Rank {
        job: (largest.id >> 32) as u32,
        size: largest.size,
        number: largest.rank,
    })
}

impl Vocabulary for Nccl<'_, '_> {
    /// Each call has a trace of its own, and the recorder keeps fewer than this.
    const MOST_SITES: usize = 1024;

    fn function(&self, number: u32) -> Option<String> {
        Some(String::from_utf8_lossy(nccl::name(number)?).into())
    }

    fn datatype(&self, handle: u64) -> Option<u32> {
        handle.try_into().ok()
    }

    fn element(&self, handle: u64) -> Option<String> {
        Some((*TYPES.get(usize::try_from(handle).ok()?)?).into())
    }

    fn variable(&self, address: u64, handle: u64) -> Option<String> {
        (self.process.target.get(address) == Some(handle)).then_some(())?;
        self.process.space.variable_at(address, &[])
    }

    fn frame(&self, process: &Inspector, site: u64) -> Option<Frame> {
        let trace = match site & CREATION {
            0 => Trace::of(&self.ledger.traces, site),
            _ => Trace::of(&self.ledger.creations, site & !CREATION),
        };
        trace?.site(process)
    }
}
