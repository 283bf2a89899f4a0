//! Onward's recorder, through which `onward run` leads the calls into libraries such as MPI.
//!
//! This reads what is the same for every library. Its layouts are `onward-recorder`'s.

use std::collections::HashMap;
use std::slice;

use onward_recorder::communicators::Communicators;
use onward_recorder::{Call, FILE, Kind, MAGIC, RECORDS_SYMBOL, Records, Zeroed, call_address};
use onward_stacks::{Frame, PhysicalFrame};

use super::inspector::Inspector;
use super::library::Library;
use crate::snapshot::{Communicator, Operation, OperationKind, Thread};
use crate::system::{Layout, Target};

pub(super) const LIBRARIES: &[Library] = &[Library {
    programs: &[FILE],
    describe: Some(hide_frames),
    ..Library::PLAIN
}];

/// Only so many communicators keep their latest collectives in a snapshot, the busiest first.
const MOST_DETAILED: usize = 32;

/// The program did not call the recorder, so no stack shows it.
fn hide_frames(_: &Inspector, thread: &mut Thread, _: &[PhysicalFrame]) {
    (thread.stack).retain(|frame| frame.module_name() != Some(FILE));
}

pub(super) fn owns(layout: &Layout, frame: &PhysicalFrame) -> bool {
    layout.module_at(frame.address()) == FILE
}

/// A copy of the part of the process's [`Records`] that lies at `offset`, if this release wrote them.
pub(super) fn read<T: Zeroed>(process: &Inspector, offset: usize) -> Option<Box<T>> {
    let records = (process.space)
        .symbol(|module| module == FILE, RECORDS_SYMBOL)?
        .start;
    let magic = records.wrapping_add(std::mem::offset_of!(Records, magic) as u64);
    (process.target.get(magic) == Some(MAGIC)).then_some(())?;
    let mut copy = Box::<T>::new_zeroed();
    // SAFETY: the box has that many bytes, all initialised, and any bytes are a valid `T`.
    unsafe {
        let bytes = slice::from_raw_parts_mut(copy.as_mut_ptr().cast(), size_of::<T>());
        let is_read = process
            .target
            .read(records.wrapping_add(offset as u64), bytes);
        is_read.then(|| copy.assume_init())
    }
}

/// The recorded calls that are in progress on a stack, from the innermost.
pub(super) fn calls<'a>(
    target: &'a dyn Target,
    stack: &'a [PhysicalFrame],
) -> impl Iterator<Item = Call> + 'a {
    stack.windows(2).filter_map(move |pair| {
        let [frame, caller] = pair else { return None };
        // A frame that was interrupted may not have its record yet.
        (owns(target.layout(), frame) && !frame.interrupted).then_some(())?;
        let call: Call = target.get(call_address(frame.cfa?))?;
        (call.library != 0 && call.return_address == caller.registers.pc()).then_some(call)
    })
}

/// The index of `site` among `sites`, to which it is added if it is new.
pub(super) fn intern(sites: &mut Vec<Frame>, site: Frame) -> u32 {
    let known = sites.iter().position(|known| *known == site);
    sites.extend(known.is_none().then_some(site));
    known.unwrap_or(sites.len() - 1) as u32
}

/// What only a library's own module can tell of its records.
pub(super) trait Vocabulary {
    /// A site takes a search of the debug information, and a report shows few.
    const MOST_SITES: usize = 128;

    /// The name of the function with this number.
    fn function(&self, number: u32) -> Option<String>;

    /// As in [`Operation::datatype`].
    fn datatype(&self, handle: u64) -> Option<u32>;

    /// As in [`Operation::element`].
    fn element(&self, _handle: u64) -> Option<String> {
        None
    }

    /// The name of the variable at `address`, if it still holds `handle`.
    fn variable(&self, address: u64, handle: u64) -> Option<String>;

    /// The user's line at a recorded site, which is usually the address that a call returns to.
    fn frame(&self, process: &Inspector, site: u64) -> Option<Frame> {
        let frames = process.space.frames_at(site.checked_sub(1)?);
        frames.into_iter().find(|frame| frame.user)
    }
}

/// Turns one library's records into the facts of a snapshot.
pub(super) struct Translator<'a, 'p, V> {
    process: &'a Inspector<'p>,
    vocabulary: V,
    indices: HashMap<u64, Option<u32>>,
    /// The sites that have been referred to.
    pub sites: Vec<Frame>,
}

impl<'a, 'p, V: Vocabulary> Translator<'a, 'p, V> {
    pub fn new(process: &'a Inspector<'p>, vocabulary: V) -> Self {
        Self {
            process,
            vocabulary,
            indices: HashMap::new(),
            sites: Vec::new(),
        }
    }

    /// The index of the user's line whose call returns to `address`, unless that is a library's.
    pub fn site(&mut self, address: u64) -> Option<u32> {
        if !self.indices.contains_key(&address) && self.indices.len() < V::MOST_SITES {
            let frame = self.vocabulary.frame(self.process, address);
            let index = frame.map(|frame| intern(&mut self.sites, frame));
            self.indices.insert(address, index);
        }
        *self.indices.get(&address)?
    }

    pub fn operation(&mut self, record: &onward_recorder::Operation) -> Operation {
        let kind = match record.kind() {
            Some(Kind::Send) => OperationKind::Send,
            Some(Kind::Receive | Kind::Probe) => OperationKind::Receive,
            Some(Kind::Collective) => OperationKind::Collective,
            None => return Operation::default(),
        };
        let is_collective = kind == OperationKind::Collective;
        Operation {
            kind,
            function: self
                .vocabulary
                .function(record.function)
                .unwrap_or_default(),
            communicator: record.communicator,
            ordinal: (record.ordinal != 0).then_some(record.ordinal),
            peer: record.peer.try_into().ok(),
            tag: record.tag.try_into().ok(),
            count: record.count.try_into().ok(),
            datatype: (is_collective && record.count >= 0)
                .then(|| self.vocabulary.datatype(record.datatype))
                .flatten(),
            element: (self.vocabulary.element(record.datatype)).filter(|_| record.count >= 0),
            site: self.site(record.site),
            launch: None,
        }
    }

    pub fn communicators<const N: usize, const RECENT: usize>(
        &mut self,
        table: &Communicators<N, RECENT>,
    ) -> Vec<Communicator> {
        let mut entries = Vec::from_iter(table.all());
        entries.sort_by_key(|(handle, entry)| (handle.is_none(), !entry.collectives()));
        let translate = |(index, (handle, entry)): (
            usize,
            (
                Option<u64>,
                &onward_recorder::communicators::Communicator<RECENT>,
            ),
        )| {
            let (identity, name) = (entry.identity.get(), entry.name.get());
            let is_detailed = index < MOST_DETAILED;
            let given = String::from_utf8_lossy(name.bytes()).trim().to_owned();
            let variable = || {
                self.vocabulary
                    .variable(identity.variable, handle.filter(|_| is_detailed)?)
            };
            let recent = entry.recent().filter(|_| is_detailed);
            Communicator {
                id: identity.id,
                name: Some(given)
                    .filter(|name| !name.is_empty())
                    .or_else(variable),
                site: self.site(identity.site),
                rank: identity.rank,
                size: identity.size,
                collectives: entry.collectives(),
                recent: recent.map(|record| self.operation(&record)).collect(),
            }
        };
        entries.into_iter().enumerate().map(translate).collect()
    }
}
