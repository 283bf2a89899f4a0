//! All that the doctor knows of x86-64: its registers, how it makes system calls, and the layout of
//! a thread's control block.

use std::io;

use libc::{c_long, user_regs_struct};
use nix::sys::ptrace;
use nix::unistd::Pid;
use object::elf::NoteType;
use onward_stacks::{Register, Registers, Target};

use crate::snapshot::Tid;

/// The numbers of the system calls that another processor lacks.
pub(crate) mod number {
    pub use libc::{
        SYS_access, SYS_creat, SYS_epoll_wait, SYS_fork, SYS_link, SYS_lstat, SYS_mkdir, SYS_open,
        SYS_poll, SYS_readlink, SYS_rename, SYS_renameat, SYS_rmdir, SYS_select, SYS_sendfile,
        SYS_stat, SYS_symlink, SYS_unlink, SYS_vfork,
    };
}

/// The processor, as an error names it.
pub(crate) const NAME: &str = "64-bit x86";

/// The machine of the core files that can be read.
pub(crate) const ELF_MACHINE: object::elf::Machine = object::elf::EM_X86_64;

/// The offset of the thread id in glibc's `struct pthread`, as `_thread_db_pthread_tid` gives it.
pub(crate) const THREAD_ID_OFFSET: u64 = onward_stacks::PTHREAD_TID;

/// The register set that holds the vector registers: the XSAVE area.
pub(crate) const VECTOR_REGISTERS: NoteType = object::elf::NT_X86_XSTATE;

/// More than the largest XSAVE area, which is about 11 kB with AMX.
pub(crate) const VECTOR_REGISTERS_SIZE: usize = 16 << 10;

/// The offset in `struct pthread` of the head of the robust list, whose address the kernel keeps.
const ROBUST_LIST_OFFSET: u64 = THREAD_ID_OFFSET + 16;

/// The general registers, the program counter, the flags and `cs`, as bits of `<asm/perf_regs.h>`.
pub(crate) const SAMPLED_REGISTERS: u64 = 0xff_07ff;

/// The instruction `syscall`, which may lie at any address.
pub(crate) const GATE: [u8; 2] = [0x0f, 0x05];
pub(crate) const GATE_ALIGNMENT: usize = 1;

/// How far below the stack pointer a function may keep data, by the System V ABI.
pub(crate) const RED_ZONE: u64 = 128;

/// `orig_rax` of a thread that is in no system call.
const NO_CALL: u64 = u64::MAX;

/// The selector of 64-bit user code.
const USER_CS: u64 = 0x33;

/// The registers of a system call.
pub(crate) const CALL_NUMBER: Register = Register::RAX;
pub(crate) const CALL_RESULT: Register = Register::RAX;
pub(crate) const CALL_ARGUMENTS: [Register; 6] = {
    use Register as R;
    [R::RDI, R::RSI, R::RDX, R::R10, R::R8, R::R9]
};

/// The kernel looks at an interrupted call's result only after the stop, so a tracer can change it.
pub(crate) const RESTARTS_AFTER_STOP: bool = true;

/// A stop leaves every argument of a call to be read, so one that it cuts short can be finished.
pub(crate) const KEEPS_ARGUMENTS: bool = true;

/// A thread's general registers.
pub(crate) type General = user_regs_struct;

pub(crate) fn pc(general: &General) -> u64 {
    general.rip
}

pub(crate) fn sp(general: &General) -> u64 {
    general.rsp
}

/// The registers of a thread that ptrace has stopped.
pub(crate) fn read(thread: Pid) -> io::Result<General> {
    Ok(ptrace::getregs(thread)?)
}

pub(crate) fn write(thread: Pid, general: General) -> io::Result<()> {
    Ok(ptrace::setregs(thread, general)?)
}

/// Takes in a core file's note that follows a thread's status. The status has all that is needed.
pub(crate) fn add_note(_: &mut General, _: NoteType, _: &[u8]) {}

/// The registers to unwind a sleeping thread from.
pub(crate) fn sleeping_registers(pc: u64, sp: u64, _number: c_long, _: [u64; 6]) -> Registers {
    Registers::new(pc, sp)
}

/// The registers to emulate from, with the set [`VECTOR_REGISTERS`] unless they are a sample's.
pub(crate) fn loop_registers(
    general: &General,
    vectors: Option<&[u8]>,
) -> Option<onward_loops::Registers> {
    match vectors {
        Some(xsave) => onward_loops::Registers::from_ptrace(&words(general), xsave),
        None => onward_loops::Registers::from_sample(&words(general)),
    }
}

/// The registers to unwind from; `None` for 32-bit code.
pub(crate) fn unwind_registers(general: &General) -> Option<Registers> {
    let r = general;
    let by_dwarf_number = [
        r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12,
        r.r13, r.r14, r.r15,
    ];
    let mut registers = Registers::new(r.rip, r.rsp);
    for (number, value) in (0..).zip(by_dwarf_number) {
        registers.set(onward_stacks::Register(number), value);
    }
    (r.cs == USER_CS).then_some(registers)
}

/// The registers as the kernel lays them out.
fn words(general: &General) -> [u64; 27] {
    // SAFETY: the structure is `repr(C)`, and consists of 27 fields of this type.
    unsafe { std::mem::transmute(*general) }
}

/// The reverse of [`words`].
pub(crate) fn from_words(words: [u64; 27]) -> General {
    // SAFETY: as in `words`, and every value of a field is valid.
    unsafe { std::mem::transmute(words) }
}

fn read_word(target: &dyn Target, address: u64) -> Option<u64> {
    let mut bytes = [0; 8];
    (target.read(address, &mut bytes)).then(|| u64::from_le_bytes(bytes))
}

/// Whether a `struct pthread` lies at `address`. Its first and third words point to itself.
pub(crate) fn is_thread_descriptor(address: u64, target: &dyn Target) -> bool {
    [0, 16]
        .iter()
        .all(|&offset| read_word(target, address.wrapping_add(offset)) == Some(address))
}

/// The id in the thread's control block, which is that of its own pid namespace.
pub(crate) fn own_thread_id(general: &General, target: &dyn Target) -> Option<u32> {
    let block = general.fs_base;
    is_thread_descriptor(block, target).then_some(())?;
    let id = read_word(target, block.wrapping_add(THREAD_ID_OFFSET))? as u32;
    (1..=libc::FUTEX_TID_MASK).contains(&id).then_some(id)
}

/// The registers of a perf sample, which `next` gives in the order of [`SAMPLED_REGISTERS`].
pub(crate) fn sampled_registers(mut next: impl FnMut() -> Option<u64>) -> Option<General> {
    let mut r = from_words([0; 27]);
    #[rustfmt::skip]
    let in_order = [
        &mut r.rax, &mut r.rbx, &mut r.rcx, &mut r.rdx, &mut r.rsi, &mut r.rdi, &mut r.rbp,
        &mut r.rsp, &mut r.rip, &mut r.eflags, &mut r.cs, &mut r.r8, &mut r.r9, &mut r.r10,
        &mut r.r11, &mut r.r12, &mut r.r13, &mut r.r14, &mut r.r15,
    ];
    for register in in_order {
        *register = next()?;
    }
    r.orig_rax = NO_CALL;
    Some(r)
}

/// Fills in the thread pointer, which a sample lacks, if the thread is one of glibc's.
pub(crate) fn add_thread_pointer(general: &mut General, tid: Tid, target: &dyn Target) {
    let (mut list, mut length) = (0u64, 0usize);
    // SAFETY: the kernel writes a pointer and a size, and on failure nothing.
    unsafe {
        libc::syscall(
            libc::SYS_get_robust_list,
            tid,
            &raw mut list,
            &raw mut length,
        )
    };
    let pointer = list.wrapping_sub(ROBUST_LIST_OFFSET);
    // By the ABI, a thread pointer points at itself.
    if read_word(target, pointer) == Some(pointer) {
        general.fs_base = pointer;
    }
}

/// What the system call returns that a stopped thread is on its way out of.
pub(crate) fn result(general: &General) -> i64 {
    general.rax as i64
}

pub(crate) fn set_result(general: &mut General, result: i64) {
    general.rax = result as u64;
}

/// The number and the arguments of the call that a stopped thread is at the start or the end of.
pub(crate) fn call_in_progress(r: &General) -> Option<(c_long, [u64; 6])> {
    let call = (
        r.orig_rax as c_long,
        [r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9],
    );
    (call.0 >= 0 && r.cs == USER_CS).then_some(call)
}

/// The number of the call that a thread in a core file is on its way out of.
pub(crate) fn finished_call(general: &General, _: &dyn Target) -> Option<c_long> {
    Some(call_in_progress(general)?.0)
}

/// The registers with which a thread makes a call by the instruction at `gate`.
pub(crate) fn with_call(
    general: General,
    gate: u64,
    number: c_long,
    arguments: [u64; 6],
) -> General {
    let [rdi, rsi, rdx, r10, r8, r9] = arguments;
    General {
        rip: gate,
        rax: number as u64,
        orig_rax: NO_CALL,
        rdi,
        rsi,
        rdx,
        r10,
        r8,
        r9,
        ..general
    }
}

/// Whether every argument of the call in progress is certain. A call leaves them all as they were.
pub(crate) fn knows_arguments(_: &General) -> bool {
    true
}

/// Takes in the first argument of the call that a stopped thread is leaving.
pub(crate) fn set_first_argument(general: &mut General, first_argument: u64) {
    general.rdi = first_argument;
}

/// Whether a call is the C library's `pause`.
pub(crate) fn is_pause(number: c_long, _: [u64; 6]) -> bool {
    number == libc::SYS_pause
}
