//! Decoding calls, jumps and prologues.

use iced_x86::Register::{RBP, RDI, RSP};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind};

use super::registers::Register;
use crate::code::{Call, EarlierCall, FrameSize, MOST_CODE};
use crate::registers::Registers;
use crate::target::Memory;

pub fn decode(memory: &Memory, start: u64, end: u64) -> Vec<Instruction> {
    let code = memory.bytes(start, end.saturating_sub(start).min(MOST_CODE) as usize);
    (Decoder::with_ip(64, &code, start, DecoderOptions::NONE).into_iter()).collect()
}

/// Where a call or jump leads, as far as `registers` and memory tell.
pub(super) fn destination(
    branch: &Instruction,
    registers: &Registers,
    memory: &Memory,
) -> Option<u64> {
    match branch.op0_kind() {
        OpKind::NearBranch64 => Some(branch.near_branch64()),
        OpKind::Register => registers.get(Register::decoded(branch.op0_register())?),
        OpKind::Memory => memory.word(operand_address(branch, 0, registers)?),
        _ => None,
    }
}

pub(super) fn operand_address(
    instruction: &Instruction,
    operand: u32,
    registers: &Registers,
) -> Option<u64> {
    instruction.virtual_address(operand, 0, |register, _, _| {
        match Register::decoded(register) {
            Some(general) => registers.get(general),
            None => {
                (register.is_segment_register() && !instruction.has_segment_prefix()).then_some(0)
            }
        }
    })
}

fn sets_frame_pointer(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Mov
        && (instruction.op0_register(), instruction.op1_register()) == (RBP, RSP)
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

/// Where the PLT stub at `address` leads, or `address` if no stub is there.
pub fn through_stub(address: u64, memory: &Memory) -> u64 {
    /// The size of an entry of the procedure linkage table.
    const STUB: u64 = 16;
    (decode(memory, address, address.saturating_add(STUB)).iter())
        .find(|instruction| !matches!(instruction.mnemonic(), Mnemonic::Endbr64 | Mnemonic::Mov))
        .filter(|instruction| instruction.is_jmp_near_indirect())
        .and_then(|jump| destination(jump, &Registers::default(), memory))
        .unwrap_or(address)
}

/// The address and destination of each jump that leaves the function.
pub fn jumps_out(function: &std::ops::Range<u64>, memory: &Memory) -> Vec<(u64, u64)> {
    (decode(memory, function.start, function.end).iter())
        .filter(|instruction| {
            instruction.mnemonic() == Mnemonic::Jmp || instruction.is_jcc_short_or_near()
        })
        .filter_map(|jump| Some((jump.ip(), destination(jump, &Registers::default(), memory)?)))
        .filter(|(_, destination)| !function.contains(destination))
        .collect()
}

/// The constant that the code from `start` has last put in the register of the first argument, when
/// it reaches `end`.
pub fn first_argument(start: u64, end: u64, memory: &Memory) -> Option<u64> {
    let code = decode(memory, start, end);
    let last = code.iter().rfind(|instruction| {
        instruction.is_call_near() || instruction.op0_register().full_register() == RDI
    })?;
    match last.mnemonic() {
        Mnemonic::Lea => operand_address(last, 1, &Registers::default()),
        Mnemonic::Mov => last.try_immediate(1).ok(),
        _ => None,
    }
}

/// The frame of the function at `start`, when it has reached `pc`.
pub fn frame_size(start: u64, pc: u64, memory: &Memory) -> FrameSize {
    let code = decode(memory, start, pc);
    let reserved = (code
        .iter()
        .skip_while(|instruction| !sets_frame_pointer(instruction)))
    .take_while(|instruction| instruction.flow_control() == FlowControl::Next)
    .map(|instruction| {
        let immediate = || instruction.try_immediate(1).map_or(0, |value| value as i64);
        match instruction.mnemonic() {
            Mnemonic::Sub if instruction.op0_register() == RSP => immediate(),
            Mnemonic::Add if instruction.op0_register() == RSP => -immediate(),
            _ => -i64::from(instruction.stack_pointer_increment()),
        }
    });
    let varies = |instruction: &Instruction| {
        let by_constant = matches!(instruction.mnemonic(), Mnemonic::Add | Mnemonic::Sub)
            && instruction.try_immediate(1).is_ok();
        instruction.op0_register() == RSP && !by_constant
    };
    FrameSize {
        least: reserved.sum::<i64>().max(0) as u64,
        fixed: code.iter().any(sets_frame_pointer) && !code.iter().any(varies),
    }
}

/// The calls between `start` and the current instruction of the frame with these `registers`, in
/// the order of their addresses.
///
/// The code is simulated in a straight line, ignoring branches. Registers and memory are assumed to
/// have held their current values, unless an instruction sets them. So an argument may be wrong,
/// but is unlikely to equal a given address by chance.
pub fn earlier_calls(start: u64, registers: &Registers, memory: &Memory) -> Vec<EarlierCall> {
    let current = registers.across_call();
    let (mut simulated, mut calls) = (current, Vec::new());
    for instruction in decode(memory, start, registers.pc()) {
        let value = |register: iced_x86::Register| simulated.get(Register::decoded(register)?);
        let source = || match instruction.op1_kind() {
            OpKind::Register => value(instruction.op1_register()),
            OpKind::Memory => memory.word(operand_address(&instruction, 1, &simulated)?),
            _ => instruction.try_immediate(1).ok(),
        };
        let result = match instruction.mnemonic() {
            Mnemonic::Mov => source(),
            Mnemonic::Lea => operand_address(&instruction, 1, &simulated),
            Mnemonic::Add => value(instruction.op0_register())
                .zip(source())
                .map(|(value, addend)| value.wrapping_add(addend)),
            Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Push => continue,
            Mnemonic::Cmpxchg if instruction.has_lock_prefix() => {
                calls.push(EarlierCall {
                    address: instruction.ip(),
                    returned: true,
                    destination: None,
                    arguments: [operand_address(&instruction, 0, &simulated), None, None],
                });
                simulated.assign(Register::RAX, None);
                continue;
            }
            Mnemonic::Call => {
                let returned = instruction.next_ip() != registers.pc();
                let destination = destination(&instruction, &simulated, memory);
                let arguments = [Register::RDI, Register::RSI, Register::RDX]
                    .map(|register| simulated.get(register));
                calls.extend(destination.map(|destination| EarlierCall {
                    address: instruction.ip(),
                    returned,
                    destination: Some(destination),
                    arguments,
                }));
                simulated = simulated.across_call();
                continue;
            }
            _ => None,
        };
        let written = Register::decoded(instruction.op0_register().full_register());
        if let Some(written) = written.filter(|&register| register != Register::SP) {
            // The prologue sets the frame pointer from a stack pointer that has moved since, so the
            // current frame pointer is kept.
            let result = result.filter(|_| !sets_frame_pointer(&instruction));
            simulated.assign(written, result.or(current.get(written)));
            // An argument that was put in a register which still has it is known too.
            if instruction.mnemonic() == Mnemonic::Mov
                && let Some(origin) = Register::decoded(instruction.op1_register())
                && simulated.get(origin).is_none()
            {
                simulated.assign(origin, simulated.get(written));
            }
        }
    }
    calls
}
