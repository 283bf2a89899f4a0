//! Walking a thread's stack.
//!
//! Each step uses the first of these that applies:
//!
//! 1. The module's call frame information.
//! 2. The same, after working out the frame pointer. A sleeping thread gives only its program
//!    counter and stack pointer, so the frame pointer stays unknown until some callee has saved it.
//!    The function's prologue says how far up the stack it must at least point, which skips the
//!    stale return addresses among the locals. From there it is the first slot that is followed by
//!    the address of a call that can have led to this function, and from which the rest of the
//!    stack unwinds.
//! 3. For code without such information, such as a JIT compiler's, the chain of frame pointers, or
//!    else the nearest return address on the stack.

use crate::Space;
use crate::cfi::{Anchor, Step};
use crate::target::Memory;
use crate::x86::{self, Register, Registers, WORD};

/// The most frames kept of one stack. Only runaway recursion has more.
pub const MOST_FRAMES: usize = 1024;

/// How far a frame pointer is looked for: the default size of a whole stack, since Fortran's
/// automatic arrays can take most of it.
const LARGEST_FRAME: u64 = 8 << 20;

/// How many possible frame pointers are put to the test of unwinding from them, which bounds the
/// time.
const MOST_CANDIDATES: usize = 32;

/// How far a return address is looked for when nothing is known about the code. Guesses get worse
/// with distance.
const LARGEST_UNKNOWN_FRAME: u64 = 4 << 10;

/// A frame that exists on the stack, as opposed to an inlined call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PhysicalFrame {
    /// The program counter, the stack pointer and whichever other registers could be recovered.
    pub registers: Registers,
    /// The canonical frame address: the caller's stack pointer before the call.
    pub cfa: Option<u64>,
    /// The program counter is the next instruction to run, and not a return address.
    pub interrupted: bool,
    /// This is the frame that the kernel built to run a signal handler.
    pub signal: bool,
    /// This frame or a callee was found by searching the stack, and might be a stale one.
    pub guessed: bool,
    /// This is the thread's first function, so the stack is complete.
    pub outermost: bool,
}

impl PhysicalFrame {
    /// An address within the instruction in progress. A return address may be on the next line, or
    /// in the next function.
    pub fn address(&self) -> u64 {
        (self.registers.pc()).wrapping_sub(u64::from(!self.interrupted))
    }
}

impl Space<'_> {
    /// The frames of the thread that has these registers, innermost first.
    pub fn unwind(&self, registers: Registers) -> Vec<PhysicalFrame> {
        let innermost = PhysicalFrame {
            registers,
            interrupted: true,
            ..PhysicalFrame::default()
        };
        self.walk(innermost, &Memory::new(self.target), true)
    }

    /// The stack from `first` outwards. A walk that tests a guess may not `search` in its turn.
    fn walk(&self, first: PhysicalFrame, memory: &Memory, search: bool) -> Vec<PhysicalFrame> {
        let mut stack = Vec::new();
        let mut next = Some(first);
        while let Some(mut frame) = next.filter(|_| stack.len() < MOST_FRAMES) {
            // Stacks grow down, but a signal handler may run on another.
            next = self.caller(&mut frame, memory, search).filter(|caller| {
                let is_code = self.code_mapping(caller.address()).is_some();
                frame.signal || (is_code && caller.registers.sp() > frame.registers.sp())
            });
            stack.push(frame);
        }
        stack
    }

    /// Finds the caller of `frame`, and fills in what that teaches about `frame` itself.
    fn caller(
        &self,
        frame: &mut PhysicalFrame,
        memory: &Memory,
        search: bool,
    ) -> Option<PhysicalFrame> {
        let mut step = self.step(frame, memory);
        if search && let Some(Step::Unanchored(anchor)) = step {
            let frame_pointer = self.find_frame_pointer(frame, anchor, memory)?;
            frame.registers.set(anchor.register, frame_pointer);
            step = self.step(frame, memory);
        }
        let (registers, guessed) = match step {
            Some(Step::Unanchored(_)) => return None,
            Some(Step::Outermost) => {
                frame.outermost = true;
                return None;
            }
            Some(Step::Caller {
                cfa,
                registers,
                signal,
            }) => {
                (frame.cfa, frame.signal) = (Some(cfa), signal);
                (registers, false)
            }
            None => match self.follow_frame_pointer(&frame.registers, memory) {
                Some(registers) => (registers, false),
                None if search => (self.nearest_return(&frame.registers, memory)?, true),
                None => return None,
            },
        };
        frame.cfa.get_or_insert(registers.sp());
        registers.get(Register::PC)?;
        Some(PhysicalFrame {
            registers,
            interrupted: frame.signal,
            guessed: frame.guessed || guessed,
            ..PhysicalFrame::default()
        })
    }

    fn step(&self, frame: &PhysicalFrame, memory: &Memory) -> Option<Step> {
        let image = self.image_at(frame.address())?;
        let address = image.in_file(frame.address());
        (image.module).cfi(self.target, |cfi| {
            cfi.step(address, &frame.registers, memory)
        })
    }

    fn find_frame_pointer(
        &self,
        frame: &PhysicalFrame,
        anchor: Anchor,
        memory: &Memory,
    ) -> Option<u64> {
        frame
            .registers
            .get(anchor.register)
            .is_none()
            .then_some(())?;
        let start = self.function_bounds(frame.address())?.start;
        let size = x86::frame_size(start, frame.registers.pc(), &self.code);
        let lowest = frame.registers.sp().checked_add(size.least + WORD)?;
        let mut candidates = slots(lowest, LARGEST_FRAME, memory)
            .filter(|&(slot, word)| self.may_return_to(word, start, size.fixed && slot == lowest))
            .map(|(slot, _)| (slot + WORD).wrapping_sub(anchor.offset as u64))
            .take(MOST_CANDIDATES)
            .peekable();
        let first = *candidates.peek()?;
        let reaches_the_start = |&frame_pointer: &u64| {
            let mut trial = frame.clone();
            trial.registers.set(anchor.register, frame_pointer);
            self.walk(trial, memory, false)
                .last()
                .is_some_and(|last| last.outermost)
        };
        let certain = size.fixed && first == lowest - WORD;
        (!certain)
            .then(|| candidates.find(reaches_the_start))
            .flatten()
            .or(Some(first))
    }

    /// Whether the function at `start` can have been called from just before `address`. In the slot
    /// where the prologue leads one to `expect` the return address, any call will do.
    fn may_return_to(&self, address: u64, start: u64, expect: bool) -> bool {
        if self.code_mapping(address).is_none() {
            return false;
        }
        match x86::call_before(address, &Registers::default(), &self.code) {
            Some(call) if call.direct && !expect => {
                (call.destination).is_some_and(|called| self.leads_to(called, start))
            }
            Some(_) => true,
            // A signal handler returns to a trampoline that never called it.
            None => {
                let trampoline = PhysicalFrame {
                    registers: Registers::new(address, address),
                    ..PhysicalFrame::default()
                };
                let step = self.step(&trampoline, &self.code);
                matches!(step, Some(Step::Caller { signal: true, .. }))
            }
        }
    }

    fn follow_frame_pointer(&self, registers: &Registers, memory: &Memory) -> Option<Registers> {
        let record = registers.get(Register::FP)?;
        (record.checked_sub(registers.sp())? < LARGEST_FRAME).then_some(())?;
        let return_address = memory.word(record.checked_add(WORD)?)?;
        self.code_mapping(return_address)?;
        let mut caller = Registers::new(return_address, record + 2 * WORD);
        caller.assign(Register::FP, memory.word(record));
        Some(caller)
    }

    fn nearest_return(&self, registers: &Registers, memory: &Memory) -> Option<Registers> {
        slots(registers.sp(), LARGEST_UNKNOWN_FRAME, memory).find_map(|(slot, word)| {
            self.code_mapping(word)?;
            let call = x86::call_before(word, &Registers::default(), &self.code)?;
            // A call of a function that the tables describe did not lead to this undescribed code.
            let called = (call.destination).map(|to| x86::through_stub(to, &self.code));
            let described = called.and_then(|called| self.function_bounds(called));
            (described.is_none_or(|function| function.contains(&registers.pc())))
                .then(|| Registers::new(word, slot + WORD))
        })
    }
}

/// The address and contents of each stack slot from `start`, while they can be read.
fn slots(start: u64, length: u64, memory: &Memory) -> impl Iterator<Item = (u64, u64)> {
    (start..start.saturating_add(length))
        .step_by(WORD as usize)
        .map_while(|slot| Some((slot, memory.word(slot)?)))
}
