//! Loads, stores and atomics.
//!
//! A thread's own stack is followed word by word. Any other memory reads as unknown, unless the
//! [`Surroundings`](super::Surroundings) give its value.

use super::machine::{Results, Step};
use super::state::Slot;
use super::syntax::{Address, Operand, Value};
use super::{Bits, Class, Instruction, Location, Register};
use crate::snapshot::Word;

/// The size of the windows through which generic addresses reach shared and local memory. Above it,
/// a shared address holds the block's rank in its cluster.
const WINDOW: u64 = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Local,
    /// Any of them, by a generic address that is not known.
    Generic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A load, or an atomic that adds nothing.
    Load,
    Store,
    /// An atomic that has no further effect when it is repeated, such as an exchange.
    Claim,
    /// An atomic that changes the memory each time.
    Update,
    /// A test of an mbarrier's phase.
    Mbarrier,
}

/// An access to memory other than a known word of the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub operation: Operation,
    pub space: Space,
    /// The address in that space.
    pub address: Option<u64>,
    pub bytes: u64,
    /// It is volatile or atomic, so other threads are expected to touch this memory.
    pub strong: bool,
    /// The constant that it writes, if it is an exchange of one word.
    pub claims: Option<u32>,
}

impl Access {
    pub fn reads(&self) -> bool {
        self.operation != Operation::Store
    }

    /// Whether it can change memory again and again.
    pub fn modifies(&self) -> bool {
        matches!(self.operation, Operation::Store | Operation::Update)
    }

    /// Whether it can be a poll's. Volatile shared memory is read like any other.
    pub fn may_be_volatile(&self) -> bool {
        self.strong || self.space == Space::Shared
    }

    pub fn may_overlap(&self, other: &Self) -> bool {
        let same_space =
            self.space == other.space || [self.space, other.space].contains(&Space::Generic);
        let overlap =
            |(a, b): (u64, u64)| a.wrapping_sub(b) < other.bytes || b.wrapping_sub(a) < self.bytes;
        same_space && self.address.zip(other.address).is_none_or(overlap)
    }

    /// The words that it touches, in a thread of this block.
    pub fn words(&self, block: [u32; 3]) -> impl Iterator<Item = Word> + use<> {
        let Self {
            space,
            address,
            bytes,
            ..
        } = *self;
        (0..bytes.div_ceil(4)).filter_map(move |index| {
            let address = (address? & !3).wrapping_add(4 * index);
            match space {
                Space::Global => Some(Word::Global(address)),
                Space::Shared => Some(Word::Shared(block, address as u32)),
                Space::Local | Space::Generic => None,
            }
        })
    }
}

impl Instruction {
    /// The register and the offset, if this is `opcode` between a preserved register and the frame.
    fn frame_access(&self, opcode: &str) -> Option<(Register, i64)> {
        let register = self.operands.iter().find_map(Operand::register)?;
        let address = self.address().filter(|_| self.opcode == opcode)?;
        let is_in_frame = matches!(address.registers[..], [(Register::STACK_POINTER, _)]);
        (is_in_frame && register.is_preserved()).then_some((register, address.offset?))
    }

    pub fn spills(&self) -> Option<(Register, i64)> {
        self.frame_access("STL")
    }

    pub fn reloads(&self) -> Option<(Register, i64)> {
        self.frame_access("LDL")
    }

    fn address(&self) -> Option<&Address> {
        self.operands
            .iter()
            .find_map(|operand| match &operand.value {
                Value::Memory(address) => Some(address),
                _ => None,
            })
    }

    fn bytes(&self) -> u64 {
        match () {
            () if self.has_any(&["U8", "S8"]) => 1,
            () if self.has_any(&["U16", "S16"]) => 2,
            () if self.opcode == "SYNCS" => 8,
            () => 4 * self.widths().0 as u64,
        }
    }

    /// What it does to memory, given the words of its other operands.
    fn operation(&self, data: &[Bits]) -> Operation {
        let adds_nothing = data.iter().all(|&it| it == Bits::ZERO);
        let swaps_alike = matches!(data, [old, new] if old.get().is_some() && old == new);
        match &self.opcode[..2] {
            "LD" => Operation::Load,
            "ST" => Operation::Store,
            "SY" if self.has("PHASECHK") => Operation::Mbarrier,
            "SY" => Operation::Update,
            _ if self.has_any(&["ADD", "OR", "XOR"]) && adds_nothing => Operation::Load,
            _ if self.has("CAS") && swaps_alike => Operation::Load,
            _ if self.has_any(&["CAS", "CAST", "EXCH", "MIN", "MAX", "AND", "OR"]) => {
                Operation::Claim
            }
            _ => Operation::Update,
        }
    }

    /// What it leaves in its destinations, given the words that were in the memory.
    fn loaded(&self, access: &Access, mut words: Vec<Bits>, data: &[Bits]) -> Results {
        if access.operation == Operation::Mbarrier {
            // The top bit of an mbarrier is the parity of the phase in progress, and the top bit of
            // the operand that of the phase waited for.
            let parity = |bits: Option<&Bits>| bits?.sign().truth();
            let parities = parity(words.get(1)).zip(parity(data.first()));
            return Results::predicates([parities.map(|(a, b)| a != b)]);
        }
        if self.has("CAST") || self.opcode == "SYNCS" {
            return Results::default(); // These return something other than the old value.
        }
        if let (1 | 2, Some(word), Some(at)) = (access.bytes, words.first_mut(), access.address) {
            let bits = 8 * access.bytes as i32;
            let topmost = Bits::window([*word; 3], 8 * (at % 4) as i32 + bits - 32);
            let above = match self.has_any(&["S8", "S16"]) {
                true => topmost.sign(),
                false => Bits::ZERO,
            };
            *word = Bits::window([topmost, above, above], 32 - bits);
        }
        Results {
            words,
            predicates: Vec::new(),
        }
    }
}

impl Step<'_> {
    /// The sum of an address's terms. In a wide one, a register is a pair unless it is marked.
    pub(super) fn address(&mut self, address: &Address, wide: bool) -> Option<u64> {
        let mut total = address.offset.map(|offset| offset as u64);
        let mut pairs = 0;
        for (register, suffix) in &address.registers {
            let low = self.read(*register);
            let term = match suffix.strip_prefix('X') {
                Some(factor) => low
                    .times(factor.parse::<u32>().ok().into())
                    .get()
                    .map(u64::from),
                None if wide && suffix != "U32" => {
                    pairs += 1;
                    Bits::pair([low, self.read(register.plus(1))])
                }
                None if wide => low.get().map(u64::from),
                None => low
                    .blend(Bits::ZERO, WINDOW as u32 - 1)
                    .get()
                    .map(u64::from),
            };
            total = total
                .zip(term)
                .map(|(total, term)| total.wrapping_add(term));
        }
        total
            .filter(|_| pairs < 2)
            .map(|it| if wide { it } else { it % WINDOW })
    }

    fn locate(&mut self) -> (Space, Option<u64>) {
        let it = self.instruction;
        let space = match it.opcode.chars().last() {
            Some('G') => Space::Global,
            Some('S') => Space::Shared,
            Some('L') => Space::Local,
            _ => Space::Generic,
        };
        let wide = matches!(space, Space::Global | Space::Generic);
        let address = it.address().and_then(|address| self.address(address, wide));
        let (Space::Generic, Some(generic)) = (space, address) else {
            return (space, address);
        };
        let kernel = self.around.kernel;
        let in_cluster = kernel.cluster.iter().any(|&side| side > 1);
        match [kernel.local_window, kernel.shared_window].map(|it| generic.wrapping_sub(it)) {
            [offset @ ..WINDOW, _] => (Space::Local, Some(offset)),
            // It may be another block's.
            [_, ..=0xffff_ffff] if in_cluster => (Space::Shared, None),
            [_, offset @ ..WINDOW] => (Space::Shared, Some(offset)),
            _ => (Space::Global, address),
        }
    }

    pub(super) fn access(&mut self, saves: bool) {
        let it = self.instruction;
        let (destinations, sources) = it.split();
        let width = it.widths().0;
        let (space, address) = self.locate();
        let data = sources
            .iter()
            .filter(|it| !matches!(it.value, Value::Memory(_)));
        let data = data.flat_map(|operand| (0..width).map(move |index| (operand, index)));
        let data: Vec<Bits> = data
            .map(|(operand, index)| self.word(operand, index))
            .collect();
        let operation = it.operation(&data);
        let is_atomic = !it.opcode.starts_with("LD") && !it.opcode.starts_with("ST");
        let exchanges = operation == Operation::Claim && it.has_any(&["CAS", "EXCH"]) && width == 1;
        let access = Access {
            operation,
            space,
            address,
            bytes: it.bytes(),
            strong: is_atomic || it.has_any(&["STRONG", "MMIO"]),
            claims: data.last().and_then(|it| it.get()).filter(|_| exchanges),
        };
        let words = match (space, address) {
            (Space::Local, Some(offset)) => self.access_stack(&access, offset as u32, &data, saves),
            _ => self.access_other(access),
        };
        self.write_all(destinations, width, it.loaded(&access, words, &data));
    }

    fn access_other(&mut self, access: Access) -> Vec<Bits> {
        self.effects.access = Some(access);
        let may_be_stack = matches!(access.space, Space::Local | Space::Generic);
        // Atomics are not allowed on the stack.
        if may_be_stack && access.operation == Operation::Store {
            self.state.forget_variables();
        }
        let Some((block, _)) = self.around.identity else {
            return Vec::new();
        };
        let given = |word| self.around.memory.iter().find(|it| it.0 == word);
        let values = access.words(block).map(|word| given(word).map(|it| it.1));
        values.map(Bits::from).collect()
    }

    fn access_stack(
        &mut self,
        access: &Access,
        offset: u32,
        data: &[Bits],
        saves: bool,
    ) -> Vec<Bits> {
        self.effects.class = Class::Copy;
        let shift = 8 * (offset % 4);
        let mask = u32::MAX >> (32 - 8 * access.bytes.min(4)) << shift;
        let mut words = Vec::new();
        for index in 0..access.bytes.div_ceil(4) as usize {
            let at = (offset & !3).wrapping_add(4 * index as u32);
            let old = self
                .state
                .stack
                .get(&at)
                .map_or(Bits::UNKNOWN, |slot| slot.bits);
            if access.operation == Operation::Load {
                self.effects
                    .reads
                    .push((Location::Stack(at, mask), old.blend(Bits::ZERO, mask)));
                words.push(old);
                continue;
            }
            let new = data
                .get(index)
                .copied()
                .filter(|_| access.operation == Operation::Store);
            let bits = Bits::window([new.unwrap_or_default(); 3], -(shift as i32)).blend(old, mask);
            self.state.stack.insert(at, Slot { bits, saved: saves });
            self.effects.writes.push(Location::Stack(at, mask));
        }
        words
    }
}
