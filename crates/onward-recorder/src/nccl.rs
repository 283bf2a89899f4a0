//! NCCL: the collectives, sends and receives that each rank has queued.
//!
//! These calls return long before their work is done, so each keeps a [trace](crate::traces) of its
//! stack, whose number stands in for an [`Operation::site`].

use core::ffi::c_int;
use core::mem::transmute;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::arch::COPIES_STRUCTURES;
use crate::call::Call;
use crate::channels::Channels;
use crate::communicators::{Communicators, Identity};
use crate::library::{Function, Symbols};
use crate::name::Name;
use crate::operation::{ANY, Kind, Operation};
use crate::shared::{Concurrent, Zeroed, hash};
use crate::traces::Traces;

/// A wrapper such as FSDP's may put this many frames between the user's line and the collective.
const PYTHON_FRAMES: usize = 48;

/// The words of an `ncclUniqueId`. Passed by value, they follow the six arguments in registers, or
/// else their address is the third argument.
const ID_WORDS: usize = 16;
const WITH_ID: u8 = 6 + if COPIES_STRUCTURES { ID_WORDS as u8 } else { 0 };

/// What a function does. A number in it is the index of an argument.
#[derive(Clone, Copy)]
enum Effect {
    /// It makes a communicator from an id that is passed by value.
    Init,
    /// The same with an array of ids.
    InitScalable,
    /// It makes one for each of the process's GPUs.
    InitAll,
    /// It makes a communicator of the members that give the same colour.
    Split,
    Destroy,
    /// It opens a group (1) or closes one (-1).
    Group(i16),
    /// It queues an operation. The type follows the count, and the stream the communicator.
    Queue {
        kind: Kind,
        count: u8,
        peer: Option<u8>,
    },
}

const fn queue(kind: Kind, count: u8, peer: Option<u8>) -> Effect {
    Effect::Queue { kind, count, peer }
}

/// Each function's name, its number of arguments and its effect, as in `nccl.h`.
#[rustfmt::skip]
static TABLE: [(Name, u8, Effect); 20] = [
    (Name::new("ncclCommInitRank"), WITH_ID, Effect::Init),
    (Name::new("ncclCommInitRankConfig"), WITH_ID, Effect::Init),
    (Name::new("ncclCommInitRankScalable"), 6, Effect::InitScalable),
    (Name::new("ncclCommInitAll"), 3, Effect::InitAll),
    (Name::new("ncclCommSplit"), 5, Effect::Split),
    (Name::new("ncclCommDestroy"), 1, Effect::Destroy),
    (Name::new("ncclCommAbort"), 1, Effect::Destroy),
    (Name::new("ncclAllReduce"), 7, queue(Kind::Collective, 2, None)),
    (Name::new("ncclBroadcast"), 7, queue(Kind::Collective, 2, Some(4))),
    (Name::new("ncclBcast"), 6, queue(Kind::Collective, 1, Some(3))),
    (Name::new("ncclReduce"), 8, queue(Kind::Collective, 2, Some(5))),
    (Name::new("ncclAllGather"), 6, queue(Kind::Collective, 2, None)),
    (Name::new("ncclReduceScatter"), 7, queue(Kind::Collective, 2, None)),
    (Name::new("ncclAlltoAll"), 6, queue(Kind::Collective, 2, None)),
    (Name::new("ncclGather"), 7, queue(Kind::Collective, 2, Some(4))),
    (Name::new("ncclScatter"), 7, queue(Kind::Collective, 2, Some(4))),
    (Name::new("ncclSend"), 6, queue(Kind::Send, 1, Some(3))),
    (Name::new("ncclRecv"), 6, queue(Kind::Receive, 1, Some(3))),
    (Name::new("ncclGroupStart"), 0, Effect::Group(1)),
    (Name::new("ncclGroupEnd"), 0, Effect::Group(-1)),
];

pub(crate) fn is_library(file: &[u8], symbols: Symbols) -> bool {
    file.starts_with(b"libnccl") && symbols(b"ncclCommUserRank").is_some()
}

pub(crate) fn function(symbol: &[u8]) -> Option<Function> {
    let index = TABLE.iter().position(|(name, ..)| name.bytes() == symbol)?;
    Some(Function {
        number: index as u16,
        arguments: TABLE[index].1,
    })
}

/// The name of the function with this number. `ncclBcast` is `ncclBroadcast` in place, and the two
/// match each other.
pub fn name(number: u32) -> Option<&'static [u8]> {
    match TABLE.get(number as usize)?.0.bytes() {
        b"ncclBcast" => Some(b"ncclBroadcast"),
        name => Some(name),
    }
}

/// Set in the site of a communicator, whose trace is one of [`Ledger::creations`].
pub const CREATION: u64 = 1 << 63;

/// All that is recorded of a process's calls into NCCL.
#[repr(C)]
pub struct Ledger {
    /// The addresses of `ncclCommUserRank` and `ncclCommCount`.
    inquiries: [AtomicU64; 2],
    serial: AtomicU64,
    /// The number of the latest [launch](Self::launch), above 16 bits that count the open groups.
    launches: AtomicU64,
    /// Its communicators. The host may queue a whole step's collectives beyond one that is stuck.
    pub communicators: Communicators<128, 128>,
    /// Its sends and receives. A channel's serial is the number of its latest message's launch.
    pub channels: Channels,
    /// The stacks that queued operations.
    pub traces: Traces<256>,
    /// Those that made communicators.
    pub creations: Traces<32>,
}

// SAFETY: it is made of atomic integers and `Shared` plain data.
unsafe impl Zeroed for Ledger {}

/// The id of a communicator that is made from these words. It is neither zero nor MPI's world.
fn id_of(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0, hash) | 2
}

impl Ledger {
    pub(crate) fn attach(&self, symbols: Symbols) -> Option<()> {
        self.inquiries[0].store(symbols(b"ncclCommUserRank")?, Relaxed);
        self.inquiries[1].store(symbols(b"ncclCommCount")?, Relaxed);
        Some(())
    }

    /// Numbers a call's launch, and adds to the open groups. All operations of a group are one launch.
    /// So are those of other threads meanwhile, which only leaves their order unknown.
    fn launch(&self, opened: i16) -> u64 {
        let next = |word: u64| {
            let (latest, groups) = (word >> 16, word as u16);
            (latest + u64::from(groups == 0)) << 16
                | u64::from(groups.saturating_add_signed(opened))
        };
        // Relaxed: the word publishes nothing else.
        let (Ok(word) | Err(word)) =
            (self.launches).fetch_update(Relaxed, Relaxed, |word| Some(next(word)));
        next(word) >> 16
    }

    /// An operation counts from its start, as the first of its sort waits for connections to be made.
    ///
    /// # Safety
    /// `call` must be in its trampoline's frame.
    pub(crate) unsafe fn before(&self, call: &mut Call) -> Option<()> {
        call.serial = Concurrent(true).increment(&self.serial);
        let &(_, arguments, effect) = TABLE.get(call.function as usize)?;
        let argument = |index: u8| call.arguments[usize::from(index)];
        let mut operation = Operation {
            count: -1,
            peer: ANY,
            tag: ANY,
            function: call.function,
            kind: Kind::Collective as u32,
            ..Operation::default()
        };
        let handle = match effect {
            Effect::Queue { kind, count, peer } => {
                (operation.kind, operation.count) = (kind as u32, argument(count) as i64);
                operation.datatype = (argument(count + 1) as u32).into();
                operation.peer = peer.map_or(ANY, |at| argument(at) as i32);
                argument(arguments - 2)
            }
            Effect::Split => argument(0),
            Effect::Group(opened) => {
                self.launch(opened);
                return None;
            }
            _ => return None,
        };
        let communicator = self.communicators.get(handle)?;
        operation.communicator = communicator.identity.get().id;
        // SAFETY: the caller vouches for the frame.
        operation.site = unsafe { self.traces.take(call, PYTHON_FRAMES) };
        match operation.kind() {
            Some(Kind::Collective) => communicator.start(&mut operation),
            _ => (self.channels).count(&mut operation, self.launch(0), Concurrent(true)),
        }
        call.operations[0] = operation;
        Some(())
    }

    /// # Safety
    /// The function must just have returned `result`, and `call` must be in its trampoline's frame.
    pub(crate) unsafe fn after(&self, call: &Call, result: i32) -> Option<()> {
        /// `ncclInProgress`, from a communicator that does not block. Its handle is already there.
        const IN_PROGRESS: i32 = 7;
        [0, IN_PROGRESS].contains(&result).then_some(())?;
        let [first, _, _, fourth, fifth, ..] = call.arguments;
        let size = call.integer(1) as u32;
        // SAFETY: NCCL has just used these pointers.
        unsafe {
            match TABLE.get(call.function as usize)?.2 {
                // The copy is the function's own, and NCCL only reads it.
                Effect::Init if !COPIES_STRUCTURES => {
                    let id = id_of((call.arguments[2] as *const [u64; ID_WORDS]).read_unaligned());
                    self.enter(call, first, id, [call.integer(3) as u32, size]);
                }
                Effect::Init => {
                    let id = id_of(call.arguments[6..][..ID_WORDS].iter().copied());
                    self.enter(call, first, id, [call.integer(2) as u32, size]);
                }
                Effect::InitScalable => {
                    let id = id_of((fifth as *const [u64; ID_WORDS]).read_unaligned());
                    self.enter(call, first, id, [call.integer(2) as u32, size]);
                }
                Effect::InitAll => (0..size).for_each(|rank| {
                    let id = id_of([first, call.serial, &raw const *self as u64]);
                    self.enter(call, first + 8 * u64::from(rank), id, [rank, size]);
                }),
                // One that is still being made must not be asked about itself.
                Effect::Split if result == 0 && call.operations[0].kind().is_some() => {
                    let Operation {
                        communicator,
                        ordinal,
                        ..
                    } = call.operations[0];
                    let id = id_of([communicator, ordinal, size.into()]);
                    self.enter(call, fourth, id, self.place((fourth as *const u64).read())?);
                }
                Effect::Destroy => self.communicators.remove(first),
                Effect::Split | Effect::Group(_) | Effect::Queue { .. } => {}
            }
        }
        Some(())
    }

    /// The rank in a communicator, and its size.
    ///
    /// # Safety
    /// The handle must be null, or that of a communicator that is ready.
    unsafe fn place(&self, handle: u64) -> Option<[u32; 2]> {
        let ask = |function: &AtomicU64| {
            let mut answer = 0;
            // SAFETY: both have this signature.
            let function = unsafe {
                transmute::<u64, extern "C" fn(u64, *mut u32) -> c_int>(function.load(Relaxed))
            };
            (handle != 0 && function(handle, &mut answer) == 0).then_some(answer)
        };
        Some([ask(&self.inquiries[0])?, ask(&self.inquiries[1])?])
    }

    /// # Safety
    /// `call` must have stored a handle in `variable`, and must be in its trampoline's frame.
    unsafe fn enter(&self, call: &Call, variable: u64, id: u64, [rank, size]: [u32; 2]) {
        // SAFETY: the caller vouches for both.
        let (handle, trace) = unsafe {
            (
                (variable as *const u64).read(),
                self.creations.take(call, PYTHON_FRAMES),
            )
        };
        let identity = Identity {
            id,
            rank,
            size,
            site: trace | CREATION,
            variable,
        };
        if handle != 0 {
            self.communicators.insert(handle, identity);
        }
    }
}
