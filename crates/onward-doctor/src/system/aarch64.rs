//! All that the doctor knows of AArch64: its registers, how it makes system calls, and the layout of
//! a thread's control block.
//!
//! A system call looks different to a tracer here than on x86-64, in three ways:
//!
//! - The result takes the place of the first argument. Only `/proc` still shows that, and in
//!   kernels from August 2026 only while the thread sleeps in the call or is stopped at its end.
//! - The kernel deals with an interrupted call *before* it stops the thread. One that is to be
//!   restarted has been moved back to its instruction, and any other is no longer marked as a call.
//! - At a call's start and end, `x7` reads as 0 and 1, and a write to it is dropped.

use std::{fs, io};

use bytemuck::Pod;
use libc::c_long;
use nix::errno::Errno;
use nix::sys::ptrace;
use nix::unistd::Pid;
use object::elf::{NT_ARM_SYSTEM_CALL, NT_ARM_TLS, NT_PRSTATUS, NoteType};
use onward_stacks::{Register, Registers, Target};

use crate::snapshot::Tid;

/// The numbers of the system calls that this processor lacks, which no call has, and of two that
/// `libc` lacks.
#[allow(non_upper_case_globals, reason = "they are named as in C")]
pub(crate) mod number {
    use libc::c_long;

    pub const SYS_renameat: c_long = 38;
    pub const SYS_sendfile: c_long = 71;

    pub const SYS_access: c_long = c_long::MIN;
    pub const SYS_creat: c_long = c_long::MIN + 1;
    pub const SYS_epoll_wait: c_long = c_long::MIN + 2;
    pub const SYS_fork: c_long = c_long::MIN + 3;
    pub const SYS_lstat: c_long = c_long::MIN + 4;
    pub const SYS_mkdir: c_long = c_long::MIN + 5;
    pub const SYS_open: c_long = c_long::MIN + 6;
    pub const SYS_poll: c_long = c_long::MIN + 7;
    pub const SYS_readlink: c_long = c_long::MIN + 8;
    pub const SYS_rename: c_long = c_long::MIN + 9;
    pub const SYS_rmdir: c_long = c_long::MIN + 10;
    pub const SYS_select: c_long = c_long::MIN + 11;
    pub const SYS_stat: c_long = c_long::MIN + 12;
    pub const SYS_unlink: c_long = c_long::MIN + 13;
    pub const SYS_vfork: c_long = c_long::MIN + 14;
    pub const SYS_link: c_long = c_long::MIN + 15;
    pub const SYS_symlink: c_long = c_long::MIN + 16;
}

/// The processor, as an error names it.
pub(crate) const NAME: &str = "64-bit Arm";

/// The machine of the core files that can be read.
pub(crate) const ELF_MACHINE: object::elf::Machine = object::elf::EM_AARCH64;

/// The offset of the thread id in glibc's `struct pthread`, as `_thread_db_pthread_tid` gives it.
pub(crate) const THREAD_ID_OFFSET: u64 = onward_stacks::PTHREAD_TID;

/// The register set that holds the vector registers, without the bits that SVE adds.
pub(crate) const VECTOR_REGISTERS: NoteType = object::elf::NT_PRFPREG;

pub(crate) const VECTOR_REGISTERS_SIZE: usize = size_of::<libc::user_fpsimd_struct>();

/// The offset in `struct pthread` of the robust list's `futex_offset`, and its value: how far a
/// mutex's word lies from its link.
const ROBUST_FUTEX: (u64, i64) = (THREAD_ID_OFFSET + 24, -32);

/// A `struct pthread` ends at the thread pointer. It has 1,856 bytes in glibc 2.36, and grows.
const DESCRIPTOR_SIZES: std::ops::Range<u64> = 1536..4096;

/// `x0` to `x30`, the stack pointer and the program counter, as bits of `<asm/perf_regs.h>`.
pub(crate) const SAMPLED_REGISTERS: u64 = (1 << (PC + 1)) - 1;

/// The instruction `svc #0`.
pub(crate) const GATE: [u8; 4] = 0xd400_0001_u32.to_le_bytes();
pub(crate) const GATE_ALIGNMENT: usize = GATE.len();

/// How far below the stack pointer a function may keep data. AAPCS64 allows nothing there.
pub(crate) const RED_ZONE: u64 = 0;

/// How far below a thread's stack pointer the kernel saves that and the program counter for a
/// signal's handler: a frame record, and a `struct rt_sigframe` less what comes before them in it.
const SAVED_FOR_HANDLER: u64 = 16 + 4688 - (128 + 176 + 8 + 31 * 8);

// Indices into the kernel's `user_pt_regs`.
const DIRECTION: usize = 7;
const NUMBER: usize = 8;
const SP: usize = 31;
const PC: usize = 32;
const PSTATE: usize = 33;

/// The bits of `PSTATE` that mark a 32-bit program, and those that say how it came to an instruction.
const AARCH32: u64 = 1 << 4;
const BRANCH_TYPE: u64 = 3 << 10;

/// The number in `NT_ARM_SYSTEM_CALL` of a thread that is in no system call.
const NO_CALL: i32 = -1;

/// The registers of a system call.
pub(crate) const CALL_NUMBER: Register = Register(NUMBER as u16);
pub(crate) const CALL_RESULT: Register = Register(0);
pub(crate) const CALL_ARGUMENTS: [Register; 6] = {
    use Register as X;
    [X(0), X(1), X(2), X(3), X(4), X(5)]
};

/// The kernel has looked at an interrupted call's result by the time of the stop.
pub(crate) const RESTARTS_AFTER_STOP: bool = false;

/// A stop may hide the first argument of a call, and one that it cuts short then cannot be finished.
pub(crate) const KEEPS_ARGUMENTS: bool = false;

/// A thread's general registers.
#[derive(Clone, Copy)]
pub(crate) struct General {
    words: [u64; 34],
    thread_pointer: u64,
    phase: Phase,
}

/// Where a thread is in a system call.
#[derive(Clone, Copy)]
enum Phase {
    Outside,
    Entering,
    Leaving {
        first_argument: u64,
        /// The kernel may have given the result in its place.
        is_doubtful: bool,
    },
}

pub(crate) fn pc(general: &General) -> u64 {
    general.words[PC]
}

pub(crate) fn sp(general: &General) -> u64 {
    general.words[SP]
}

/// Reads or writes one of a stopped thread's register sets.
fn transfer<T: Pod>(
    request: libc::c_uint,
    thread: Pid,
    set: NoteType,
    mut value: T,
) -> io::Result<T> {
    let mut buffer = libc::iovec {
        iov_base: (&raw mut value).cast(),
        iov_len: size_of::<T>(),
    };
    // SAFETY: the kernel uses at most `iov_len` bytes of `value`, and any bytes are a valid `T`.
    Errno::result(unsafe {
        libc::ptrace(request, thread.as_raw(), set.0 as usize, &raw mut buffer)
    })?;
    Ok(value)
}

fn get<T: Pod>(thread: Pid, set: NoteType) -> io::Result<T> {
    transfer(libc::PTRACE_GETREGSET, thread, set, T::zeroed())
}

fn put<T: Pod>(thread: Pid, set: NoteType, value: T) -> io::Result<()> {
    transfer(libc::PTRACE_SETREGSET, thread, set, value).map(drop)
}

/// The registers of a thread that ptrace has stopped.
pub(crate) fn read(thread: Pid) -> io::Result<General> {
    let words: [u64; 34] = get(thread, NT_PRSTATUS)?;
    let leaving = |was_marked: bool| {
        let text = fs::read_to_string(format!("/proc/{thread}/syscall")).ok()?;
        let digits = text.split(' ').nth(1)?.strip_prefix("0x")?;
        let first_argument = u64::from_str_radix(digits, 16).ok()?;
        Some(Phase::Leaving {
            first_argument,
            is_doubtful: was_marked && first_argument == words[0],
        })
    };
    let phase = match get(thread, NT_ARM_SYSTEM_CALL)? {
        _ if words[PSTATE] & AARCH32 != 0 => None,
        // `/proc` gives no arguments unless the thread is marked as being in a call.
        NO_CALL if has_left_kernel(thread, &words) => {
            put(thread, NT_ARM_SYSTEM_CALL, words[NUMBER] as i32 & i32::MAX)?;
            let phase = leaving(true);
            put(thread, NT_ARM_SYSTEM_CALL, NO_CALL)?;
            phase
        }
        NO_CALL => None,
        _ if words[DIRECTION] == 0 => Some(Phase::Entering),
        _ => leaving(false),
    };
    Ok(General {
        words,
        thread_pointer: get(thread, NT_ARM_TLS)?,
        phase: phase.unwrap_or(Phase::Outside),
    })
}

/// Whether every argument of the call in progress is certain, so that it can be made again.
pub(crate) fn knows_arguments(general: &General) -> bool {
    !matches!(
        general.phase,
        Phase::Leaving {
            is_doubtful: true,
            ..
        }
    )
}

/// Takes in the first argument of the call that a stopped thread is leaving.
pub(crate) fn set_first_argument(general: &mut General, first_argument: u64) {
    general.phase = Phase::Leaving {
        first_argument,
        is_doubtful: false,
    };
}

/// Whether a thread comes straight from a system call. One that has run a signal's handler since has
/// had its call cut short by that, and the handler's frame is still below its stack.
fn has_left_kernel(thread: Pid, words: &[u64; 34]) -> bool {
    let word =
        |address: u64| ptrace::read(thread, address as ptrace::AddressType).map(|word| word as u64);
    let saved = (words[SP] & !15).wrapping_sub(SAVED_FOR_HANDLER);
    word(words[PC].wrapping_sub(GATE.len() as u64))
        .is_ok_and(|code| code.to_le_bytes().starts_with(&GATE))
        && [word(saved), word(saved.wrapping_add(8))] != [Ok(words[SP]), Ok(words[PC])]
}

pub(crate) fn write(thread: Pid, General { mut words, .. }: General) -> io::Result<()> {
    // They may have been read at a stop that hid `x7`, and nothing is meant to change that.
    words[DIRECTION] = get::<[u64; 34]>(thread, NT_PRSTATUS)?[DIRECTION];
    put(thread, NT_PRSTATUS, words)
}

/// Takes in a core file's note that follows a thread's status.
pub(crate) fn add_note(general: &mut General, kind: NoteType, note: &[u8]) {
    if let (NT_ARM_TLS, Some(&pointer)) = (kind, note.first_chunk()) {
        general.thread_pointer = u64::from_le_bytes(pointer);
    }
}

/// The registers to unwind a sleeping thread from. Those of its call help to find the link register.
pub(crate) fn sleeping_registers(
    pc: u64,
    sp: u64,
    number: c_long,
    arguments: [u64; 6],
) -> Registers {
    let mut registers = Registers::new(pc, sp);
    registers.set(CALL_NUMBER, number as u64);
    (CALL_ARGUMENTS.into_iter().zip(arguments))
        .for_each(|(register, value)| registers.set(register, value));
    registers
}

/// The registers to emulate from, with the set [`VECTOR_REGISTERS`] unless they are a sample's.
pub(crate) fn loop_registers(
    general: &General,
    vectors: Option<&[u8]>,
) -> Option<onward_loops::Registers> {
    match vectors {
        Some(fpsimd) => {
            onward_loops::Registers::from_ptrace(&general.words, fpsimd, general.thread_pointer)
        }
        None => Some(onward_loops::Registers::from_sample(&general.words)),
    }
}

/// The registers to unwind from; `None` for 32-bit code.
pub(crate) fn unwind_registers(general: &General) -> Option<Registers> {
    let mut registers = Registers::default();
    for (number, &value) in (0..).zip(&general.words[..=PC]) {
        registers.set(Register(number), value);
    }
    (general.words[PSTATE] & AARCH32 == 0).then_some(registers)
}

/// From the registers as the kernel lays them out.
pub(crate) fn from_words(words: [u64; 34]) -> General {
    General {
        words,
        thread_pointer: 0,
        phase: Phase::Outside,
    }
}

fn read_word(target: &dyn Target, address: u64) -> Option<u64> {
    let mut bytes = [0; 8];
    (target.read(address, &mut bytes)).then(|| u64::from_le_bytes(bytes))
}

/// Whether a `struct pthread` lies at `address`. Its header is empty here, but every one has the
/// same head of a robust list.
pub(crate) fn is_thread_descriptor(address: u64, target: &dyn Target) -> bool {
    let (offset, value) = ROBUST_FUTEX;
    address.is_multiple_of(16)
        && read_word(target, address.wrapping_add(offset)) == Some(value as u64)
}

/// The id in the thread's control block, which is that of its own pid namespace.
pub(crate) fn own_thread_id(general: &General, target: &dyn Target) -> Option<u32> {
    let mut starts = DESCRIPTOR_SIZES
        .step_by(16)
        .map(|size| general.thread_pointer.wrapping_sub(size));
    let block = starts.find(|&start| is_thread_descriptor(start, target))?;
    let id = read_word(target, block.wrapping_add(THREAD_ID_OFFSET))? as u32;
    (1..=libc::FUTEX_TID_MASK).contains(&id).then_some(id)
}

/// The registers of a perf sample, which `next` gives in the order of [`SAMPLED_REGISTERS`].
pub(crate) fn sampled_registers(mut next: impl FnMut() -> Option<u64>) -> Option<General> {
    let mut words = [0; 34];
    for word in &mut words[..=PC] {
        *word = next()?;
    }
    Some(from_words(words))
}

/// A sample lacks the thread pointer, and nothing points to that. The emulator takes it as unknown.
pub(crate) fn add_thread_pointer(_: &mut General, _: Tid, _: &dyn Target) {}

/// What the system call returns that a stopped thread is on its way out of. At a call's start that is
/// `-ENOSYS`, as on x86-64.
pub(crate) fn result(general: &General) -> i64 {
    match general.phase {
        Phase::Entering => -i64::from(libc::ENOSYS),
        _ => general.words[0] as i64,
    }
}

pub(crate) fn set_result(general: &mut General, result: i64) {
    general.words[0] = result as u64;
}

/// The number and the arguments of the call that a stopped thread is at the start or the end of.
pub(crate) fn call_in_progress(general: &General) -> Option<(c_long, [u64; 6])> {
    let mut arguments = *general.words.first_chunk()?;
    match general.phase {
        Phase::Outside => return None,
        Phase::Entering => {}
        Phase::Leaving { first_argument, .. } => arguments[0] = first_argument,
    }
    Some(((general.words[NUMBER] as i32).into(), arguments))
}

/// The number of the call that a thread in a core file is on its way out of.
pub(crate) fn finished_call(general: &General, target: &dyn Target) -> Option<c_long> {
    let (gate, mut instruction) = (pc(general).wrapping_sub(GATE.len() as u64), [0; GATE.len()]);
    (target.read(gate, &mut instruction) && instruction == GATE)
        .then_some(general.words[NUMBER] as c_long)
}

/// The registers with which a thread makes a call by the instruction at `gate`.
pub(crate) fn with_call(
    mut general: General,
    gate: u64,
    number: c_long,
    arguments: [u64; 6],
) -> General {
    general.words[..arguments.len()].copy_from_slice(&arguments);
    (general.words[NUMBER], general.words[PC]) = (number as u64, gate);
    // The instruction is no landing pad for a branch that the thread may just have taken.
    general.words[PSTATE] &= !BRANCH_TYPE;
    general
}

/// Whether a call is the C library's `pause`: a `ppoll` of nothing, for ever.
pub(crate) fn is_pause(number: c_long, [_, count, timeout, ..]: [u64; 6]) -> bool {
    number == libc::SYS_ppoll && (count as u32, timeout) == (0, 0)
}
