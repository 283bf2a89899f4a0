//! All that depends on the processor: registers, and reading calls, jumps and prologues.

mod arguments;

use iced_x86::Register::{RBP, RSP};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind};

use crate::target::Memory;

/// The smallest page, and so the unit in which memory is readable or not.
pub const PAGE: u64 = 4096;

/// The size of an address, and of a slot on the stack.
pub const WORD: u64 = 8;

/// Where glibc keeps a thread's id, from its `pthread_t`. It is what `_thread_db_pthread_tid` says.
pub const PTHREAD_TID: u64 = 0x2d0;

/// A register, by its DWARF number in the System V ABI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub u16);

#[allow(missing_docs, reason = "each is the register of that name")]
impl Register {
    pub const RAX: Self = Self(0);
    pub const RDX: Self = Self(1);
    pub const RCX: Self = Self(2);
    pub const RBX: Self = Self(3);
    pub const RSI: Self = Self(4);
    pub const RDI: Self = Self(5);
    pub const RBP: Self = Self(6);
    pub const RSP: Self = Self(7);
    pub const R8: Self = Self(8);
    pub const R9: Self = Self(9);
    pub const R10: Self = Self(10);
    pub const R11: Self = Self(11);
    pub const R12: Self = Self(12);
    pub const R13: Self = Self(13);
    pub const R14: Self = Self(14);
    pub const R15: Self = Self(15);
    pub const RIP: Self = Self(16);

    pub(crate) const PC: Self = Self::RIP;
    pub(crate) const SP: Self = Self::RSP;
    pub(crate) const FP: Self = Self::RBP;

    /// Those that a function must give back to its caller unchanged.
    pub const CALLEE_SAVED: [Self; 6] = {
        use Register as R;
        [R::RBX, R::RBP, R::R12, R::R13, R::R14, R::R15]
    };

    fn decoded(register: iced_x86::Register) -> Option<Self> {
        /// DWARF's numbers, in the order of the instruction encoding.
        const NUMBERS: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
        (register.is_gpr64()).then(|| Self(NUMBERS[register.number()]))
    }
}

/// The general registers of one frame, any of which may be unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers([Option<u64>; 17]);

impl Registers {
    /// Registers of which only the program counter and the stack pointer are known.
    pub fn new(pc: u64, sp: u64) -> Self {
        let mut registers = Self::default();
        registers.set(Register::PC, pc);
        registers.set(Register::SP, sp);
        registers
    }

    /// A register's value, if it is known.
    pub fn get(&self, register: Register) -> Option<u64> {
        *self.0.get(usize::from(register.0))?
    }

    /// Records a register's value.
    pub fn set(&mut self, register: Register, value: u64) {
        self.assign(register, Some(value));
    }

    /// The program counter. In a caller's frame it is the return address.
    pub fn pc(&self) -> u64 {
        self.get(Register::PC).unwrap_or(0)
    }

    /// The stack pointer.
    pub fn sp(&self) -> u64 {
        self.get(Register::SP).unwrap_or(0)
    }

    pub(crate) fn assign(&mut self, register: Register, value: Option<u64>) {
        if let Some(slot) = self.0.get_mut(usize::from(register.0)) {
            *slot = value;
        }
    }

    /// Only the callee-saved registers.
    pub(crate) fn preserved(&self) -> Self {
        let mut kept = Self::default();
        for register in Register::CALLEE_SAVED {
            kept.assign(register, self.get(register));
        }
        kept
    }
}

/// How much of a function is decoded. Few are longer, and those end in no tail call worth finding.
const MOST_CODE: u64 = 16 << 10;

fn decode(memory: &Memory, start: u64, end: u64) -> Vec<Instruction> {
    let code = memory.bytes(start, end.saturating_sub(start).min(MOST_CODE) as usize);
    (Decoder::with_ip(64, &code, start, DecoderOptions::NONE).into_iter()).collect()
}

/// Where a call or jump leads, as far as `registers` and memory tell.
fn destination(branch: &Instruction, registers: &Registers, memory: &Memory) -> Option<u64> {
    match branch.op0_kind() {
        OpKind::NearBranch64 => Some(branch.near_branch64()),
        OpKind::Register => registers.get(Register::decoded(branch.op0_register())?),
        OpKind::Memory => memory.word(operand_address(branch, 0, registers)?),
        _ => None,
    }
}

fn operand_address(instruction: &Instruction, operand: u32, registers: &Registers) -> Option<u64> {
    instruction.virtual_address(operand, 0, |register, _, _| {
        match Register::decoded(register) {
            Some(general) => registers.get(general),
            None => {
                (register.is_segment_register() && !instruction.has_segment_prefix()).then_some(0)
            }
        }
    })
}

fn sets_frame_pointer(it: &Instruction) -> bool {
    it.mnemonic() == Mnemonic::Mov && (it.op0_register(), it.op1_register()) == (RBP, RSP)
}

/// A call instruction.
pub struct Call {
    /// The address called, if it is still to be had.
    pub destination: Option<u64>,
    /// The instruction fixes the destination, or the linker's slot that holds it.
    pub direct: bool,
}

/// The call that would return to `address`, if the bytes before it can be read as one.
pub fn call_before(address: u64, registers: &Registers, memory: &Memory) -> Option<Call> {
    // The lengths that a call may have. The forms with a fixed destination come first, and the
    // longer before the shorter, since the end of one call can look like another.
    [5, 7, 6, 4, 3, 2].into_iter().find_map(|length| {
        let call = *decode(memory, address.checked_sub(length)?, address).first()?;
        let is_call = call.is_call_near() || call.is_call_near_indirect();
        (is_call && call.next_ip() == address).then(|| Call {
            destination: destination(&call, &registers.preserved(), memory),
            direct: call.is_call_near() || call.is_ip_rel_memory_operand(),
        })
    })
}

/// Where the linker's stub at `address` leads, or `address` if no stub is there.
pub fn through_stub(address: u64, memory: &Memory) -> u64 {
    /// The size of an entry of the procedure linkage table.
    const STUB: u64 = 16;
    (decode(memory, address, address.saturating_add(STUB)).iter())
        .find(|it| !matches!(it.mnemonic(), Mnemonic::Endbr64 | Mnemonic::Mov))
        .filter(|it| it.is_jmp_near_indirect())
        .and_then(|jump| destination(jump, &Registers::default(), memory))
        .unwrap_or(address)
}

/// The address and destination of each jump that leaves the function.
pub fn jumps_out(function: &std::ops::Range<u64>, memory: &Memory) -> Vec<(u64, u64)> {
    (decode(memory, function.start, function.end).iter())
        .filter(|it| it.mnemonic() == Mnemonic::Jmp || it.is_jcc_short_or_near())
        .filter_map(|jump| Some((jump.ip(), destination(jump, &Registers::default(), memory)?)))
        .filter(|(_, destination)| !function.contains(destination))
        .collect()
}

/// How far below its frame pointer a function has moved the stack pointer.
pub struct FrameSize {
    /// What the prologue reserves.
    pub least: u64,
    /// The function neither calls `alloca` nor realigns its stack, which would add to that.
    pub fixed: bool,
}

/// The frame of the function at `start`, when it has reached `pc`.
pub fn frame_size(start: u64, pc: u64, memory: &Memory) -> FrameSize {
    let code = decode(memory, start, pc);
    let reserved = (code.iter().skip_while(|it| !sets_frame_pointer(it)))
        .take_while(|it| it.flow_control() == FlowControl::Next)
        .map(|it| {
            let immediate = || it.try_immediate(1).map_or(0, |value| value as i64);
            match it.mnemonic() {
                Mnemonic::Sub if it.op0_register() == RSP => immediate(),
                Mnemonic::Add if it.op0_register() == RSP => -immediate(),
                _ => -i64::from(it.stack_pointer_increment()),
            }
        });
    let varies = |it: &Instruction| {
        let by_constant =
            matches!(it.mnemonic(), Mnemonic::Add | Mnemonic::Sub) && it.try_immediate(1).is_ok();
        it.op0_register() == RSP && !by_constant
    };
    FrameSize {
        least: reserved.sum::<i64>().max(0) as u64,
        fixed: code.iter().any(sets_frame_pointer) && !code.iter().any(varies),
    }
}

/// A call that a function may have made.
pub struct EarlierCall {
    pub address: u64,
    /// It is not the call in progress.
    pub returned: bool,
    pub destination: u64,
    /// The first three, where they can be worked out.
    pub arguments: [Option<u64>; 3],
}

/// The calls between `start` and where the frame with these `registers` stands, in the order of the
/// code.
///
/// Branches are ignored, and registers and memory are taken to have held what they hold now unless
/// the code says otherwise. So an argument may be wrong, but will hardly be a given address by
/// chance.
pub fn earlier_calls(start: u64, registers: &Registers, memory: &Memory) -> Vec<EarlierCall> {
    let mut now = registers.preserved();
    now.set(Register::SP, registers.sp());
    let (mut then, mut calls) = (now, Vec::new());
    for it in decode(memory, start, registers.pc()) {
        let value = |register: iced_x86::Register| then.get(Register::decoded(register)?);
        let source = || match it.op1_kind() {
            OpKind::Register => value(it.op1_register()),
            OpKind::Memory => memory.word(operand_address(&it, 1, &then)?),
            _ => it.try_immediate(1).ok(),
        };
        let result = match it.mnemonic() {
            Mnemonic::Mov => source(),
            Mnemonic::Lea => operand_address(&it, 1, &then),
            Mnemonic::Add => value(it.op0_register())
                .zip(source())
                .map(|(a, b)| a.wrapping_add(b)),
            Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Push => continue,
            Mnemonic::Call => {
                let returned = it.next_ip() != registers.pc();
                let destination = destination(&it, &then, memory);
                let arguments =
                    [Register::RDI, Register::RSI, Register::RDX].map(|it| then.get(it));
                calls.extend(destination.map(|destination| EarlierCall {
                    address: it.ip(),
                    returned,
                    destination,
                    arguments,
                }));
                then = then.preserved();
                then.set(Register::SP, registers.sp());
                continue;
            }
            _ => None,
        };
        let written = Register::decoded(it.op0_register().full_register());
        if let Some(written) = written.filter(|&it| it != Register::SP) {
            // The prologue copies a stack pointer that has since moved.
            let result = result.filter(|_| !sets_frame_pointer(&it));
            then.assign(written, result.or(now.get(written)));
        }
    }
    calls
}
