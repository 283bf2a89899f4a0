//! Decoding calls, jumps and prologues.

use std::ops::Range;

use onward_a64::{Instruction, LENGTH, Register as Decoded, Update};

use super::registers::Register;
use crate::code::{Call, EarlierCall, FrameSize, MOST_CODE};
use crate::registers::Registers;
use crate::target::Memory;

/// How many instructions before an indirect branch are searched for its target. The scheduler puts
/// the setting of arguments in between.
const LONGEST_SET_UP: u64 = 12;

/// The registers that the linker's stubs may use.
const STUB_SCRATCH: [Decoded; 2] = [Decoded(16), Decoded(17)];

/// The instruction at `pc`, where a call of an outlined atomic counts as that atomic.
pub(super) fn fetch(memory: &Memory, pc: u64) -> Option<Instruction> {
    onward_a64::decode_inlining(pc, |at| Some(memory.integer(at, LENGTH as usize)? as u32))
}

/// Each instruction with its address.
pub fn decode(memory: &Memory, start: u64, end: u64) -> Vec<(u64, Instruction)> {
    (start..end.min(start.saturating_add(MOST_CODE)))
        .step_by(LENGTH as usize)
        .map_while(|pc| Some((pc, fetch(memory, pc)?)))
        .collect()
}

pub(super) fn read(registers: &Registers) -> impl Fn(Decoded) -> Option<u64> + Copy {
    |register| match register {
        Decoded::ZERO => Some(0),
        _ => registers.get(Register::decoded(register)),
    }
}

/// What `instruction` leaves in the register `to`, as far as `registers` and memory tell.
pub(super) fn result(
    instruction: &Instruction,
    to: Decoded,
    registers: &Registers,
    memory: &Memory,
) -> Option<u64> {
    instruction.result(to, read(registers), |at, size| memory.integer(at, size))
}

/// Takes `registers` past `instruction`. Memory stays as it is.
pub(super) fn simulate(instruction: &Instruction, registers: &mut Registers, memory: &Memory) {
    let before = *registers;
    if instruction.is_call() {
        *registers = before.preserved();
        return registers.assign(Register::SP, before.get(Register::SP));
    }
    for to in instruction.writes() {
        registers.assign(
            Register::decoded(to),
            result(instruction, to, &before, memory),
        );
    }
}

/// Where the call or jump at `pc` leads, as far as memory tells and the `registers` after it.
fn destination(pc: u64, registers: &Registers, memory: &Memory) -> Option<u64> {
    let branch = fetch(memory, pc)?;
    let Instruction::JumpRegister { target, .. } = branch else {
        return branch.target();
    };
    let is_straight = |earlier: &Instruction| {
        use Instruction::*;
        !matches!(earlier, Jump { .. } | JumpRegister { .. } | Return { .. })
    };
    let set_up =
        (1..=LONGEST_SET_UP).map_while(|back| fetch(memory, pc.checked_sub(back * LENGTH)?));
    let set_up = Vec::from_iter(set_up.take_while(is_straight));
    let mut simulated = *registers;
    for written in set_up.iter().flat_map(Instruction::writes) {
        simulated.assign(Register::decoded(written), None);
    }
    (set_up.iter().rev()).for_each(|earlier| simulate(earlier, &mut simulated, memory));
    read(registers)(target).or(read(&simulated)(target))
}

/// The call that would return to `address`, if the instruction before it is one.
pub fn call_before(address: u64, registers: &Registers, memory: &Memory) -> Option<Call> {
    let pc = address.checked_sub(LENGTH).filter(|pc| pc % LENGTH == 0)?;
    // An outlined atomic counts here, since a thread may be inside it.
    let call = onward_a64::decode(memory.integer(pc, LENGTH as usize)? as u32, pc);
    call.is_call().then(|| {
        let fixed = (call.target()).or_else(|| destination(pc, &Registers::default(), memory));
        Call {
            destination: fixed.or_else(|| destination(pc, &registers.preserved(), memory)),
            direct: fixed.is_some(),
        }
    })
}

/// Where the PLT stub or the veneer at `address` leads, or `address` if neither is there.
pub fn through_stub(address: u64, memory: &Memory) -> u64 {
    /// The size of the longest entry of a procedure linkage table.
    const STUB: u64 = 24;
    let mut registers = Registers::default();
    for (_, instruction) in decode(memory, address, address.saturating_add(STUB)) {
        match instruction {
            Instruction::JumpRegister {
                target,
                links: false,
            } => return read(&registers)(target).unwrap_or(address),
            Instruction::Nop => {}
            _ if (instruction.writes().next()).is_some_and(|to| STUB_SCRATCH.contains(&to)) => {
                simulate(&instruction, &mut registers, memory);
            }
            _ => break,
        }
    }
    address
}

/// The address and destination of each jump that leaves the function.
pub fn jumps_out(function: &Range<u64>, memory: &Memory) -> Vec<(u64, u64)> {
    (decode(memory, function.start, function.end).into_iter())
        .filter(|(_, instruction)| {
            use Instruction::*;
            matches!(
                instruction,
                Jump { .. } | JumpRegister { .. } | Branch { .. }
            ) && !instruction.is_call()
        })
        .filter_map(|(pc, _)| Some((pc, destination(pc, &Registers::default(), memory)?)))
        .filter(|(_, destination)| !function.contains(destination))
        .collect()
}

/// The frame of the function at `start`, when it has reached `pc`.
pub fn frame_size(start: u64, pc: u64, memory: &Memory) -> FrameSize {
    let code = Vec::from_iter(
        decode(memory, start, pc)
            .into_iter()
            .map(|(_, instruction)| instruction),
    );
    let addition_to = |register, instruction: &Instruction| {
        let (to, from, by) = instruction.as_addition()?;
        ((to, from) == (register, Decoded::SP)).then_some(by as i64)
    };
    let mut rest = code.iter();
    let above_stack = rest.find_map(|instruction| addition_to(Decoded::FP, instruction));
    let reserved = (rest
        .take_while(|instruction| instruction.target().is_none() && !instruction.is_call()))
    .filter_map(|instruction| addition_to(Decoded::SP, instruction));
    let varies = |instruction: &Instruction| {
        instruction.writes().contains(Decoded::SP)
            && instruction.access().is_none()
            && addition_to(Decoded::SP, instruction).is_none()
    };
    FrameSize {
        least: (above_stack.unwrap_or(0) - reserved.sum::<i64>()).max(0) as u64,
        fixed: above_stack.is_some() && !code.iter().any(varies),
    }
}

/// Adds the arguments that a function's `code` has copied to registers which still have them. It may
/// have used them before that.
fn with_kept_arguments(current: Registers, code: &[(u64, Instruction)]) -> Registers {
    let (mut at_entry, mut written) = (current, Vec::new());
    for (_, instruction) in code.iter().take_while(|(_, each)| !each.is_call()) {
        if let Instruction::Move {
            width: 64,
            to,
            from,
        } = *instruction
            && !written.contains(&from)
            && read(&at_entry)(from).is_none()
        {
            at_entry.assign(Register::decoded(from), read(&current)(to));
        }
        written.extend(instruction.writes());
    }
    at_entry
}

/// The calls between `start` and the current instruction of the frame with these `registers`, in
/// the order of their addresses.
///
/// The code is simulated in a straight line, ignoring branches. Registers and memory are assumed to
/// have held their current values, unless an instruction sets them. So an argument may be wrong,
/// but is unlikely to equal a given address by chance.
pub fn earlier_calls(start: u64, registers: &Registers, memory: &Memory) -> Vec<EarlierCall> {
    let current = registers.across_call();
    let code = decode(memory, start, registers.pc());
    let (mut simulated, mut calls) = (with_kept_arguments(current, &code), Vec::new());
    for (pc, instruction) in code {
        use Instruction::*;
        let before = simulated;
        let mut call = |destination, arguments| {
            let returned = pc.wrapping_add(LENGTH) != registers.pc();
            calls.push(EarlierCall {
                address: pc,
                returned,
                destination,
                arguments,
            });
        };
        let arguments = [0, 1, 2].map(|number| before.get(Register(number)));
        match instruction {
            Jump {
                target,
                links: true,
            } => call(Some(target), arguments),
            JumpRegister {
                target,
                links: true,
            } if read(&before)(target).is_some() => {
                call(read(&before)(target), arguments);
            }
            Atomic {
                update: Update::CompareAndSwap,
                address,
                ..
            }
            | Store {
                address,
                status: Some(_),
                ..
            } => {
                call(None, [address.value(read(&before)), None, None]);
            }
            _ => {}
        }
        simulate(&instruction, &mut simulated, memory);
        // The prologue and any epilogue on the way set registers to what they are not in the body.
        let restores = matches!(instruction, Load { address, .. } if address.base == Decoded::SP);
        for to in instruction.writes() {
            let is_kept = [Decoded::SP, Decoded::FP].contains(&to) || restores && to.is_preserved();
            let to = Register::decoded(to);
            simulated.assign(
                to,
                simulated.get(to).filter(|_| !is_kept).or(current.get(to)),
            );
        }
        // An argument that was put in a register which still has it is known too.
        if let Move {
            width: 64,
            to,
            from,
        } = instruction
            && read(&simulated)(from).is_none()
        {
            let kept = simulated.get(Register::decoded(to));
            simulated.assign(Register::decoded(from), kept);
        }
    }
    calls
}

/// The constant that the code from `start` has last put in the register of the first argument, when
/// it reaches `end`.
pub fn first_argument(start: u64, end: u64, memory: &Memory) -> Option<u64> {
    let mut simulated = Registers::default();
    for (_, instruction) in decode(memory, start, end) {
        simulate(&instruction, &mut simulated, memory);
    }
    simulated.get(Register(0))
}
