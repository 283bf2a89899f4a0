//! x86-64.

use std::arch::{asm, global_asm, naked_asm};
use std::sync::atomic::{Ordering, compiler_fence};

// Five words of initial-exec TLS: the current `Thread`, then the stack pointer and the frame
// pointer of the latest call into the runtime, which the library's entry thunks store, then the
// thread's id for locks and how many it holds. This is twice as fast as `thread_local!` in a shared
// library. It stays tiny because `dlopen` has little static TLS to give.
global_asm!(
    ".pushsection .tbss.onward_tls,\"awT\",@nobits",
    ".p2align 3",
    ".globl onward_tls",
    ".hidden onward_tls",
    ".type onward_tls,@object",
    ".size onward_tls,40",
    "onward_tls:",
    ".zero 40",
    ".popsection",
);

/// The words of the thread slot, as offsets.
pub(crate) mod slot {
    pub const THREAD: usize = 0;
    pub const STACK: usize = 8;
    pub const FRAME: usize = 16;
    pub const OWNER: usize = 24;
    pub const LOCKS_HELD: usize = 32;
}

/// Where `onward_tls` is from the thread pointer. That is the same in every thread, so a function
/// reads it once.
#[inline(always)]
fn slots() -> usize {
    let offset;
    // SAFETY: it reads an entry of the offset table that never changes.
    unsafe {
        asm!(
            "mov {}, qword ptr [rip + onward_tls@GOTTPOFF]",
            out(reg) offset,
            options(nostack, pure, nomem, preserves_flags),
        );
    }
    offset
}

#[inline(always)]
pub(crate) fn read_slot<const OFFSET: usize>() -> usize {
    let word;
    // SAFETY: reads one of the words of the calling thread's own `onward_tls`.
    unsafe {
        asm!(
            "mov {word}, qword ptr fs:[{base} + {offset}]",
            base = in(reg) slots(),
            word = lateout(reg) word,
            offset = const OFFSET,
            options(nostack, pure, readonly, preserves_flags),
        );
    }
    word
}

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let address;
    // SAFETY: it only reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) address, options(nostack, nomem, preserves_flags)) };
    address
}

#[inline(always)]
pub(crate) fn write_slot<const OFFSET: usize>(word: usize) {
    // SAFETY: writes one of the words of the calling thread's own `onward_tls`.
    unsafe {
        asm!(
            "mov qword ptr fs:[{base} + {offset}], {word}",
            base = in(reg) slots(),
            word = in(reg) word,
            offset = const OFFSET,
            options(nostack, preserves_flags),
        );
    }
}

/// What the entry thunks have stored.
pub(crate) struct Entry([usize; 2]);

impl Entry {
    #[inline(always)]
    pub fn save() -> Self {
        Self([
            read_slot::<{ slot::STACK }>(),
            read_slot::<{ slot::FRAME }>(),
        ])
    }

    #[inline(always)]
    pub fn restore(self) {
        write_slot::<{ slot::STACK }>(self.0[0]);
        write_slot::<{ slot::FRAME }>(self.0[1]);
    }
}

/// The return address of the call whose thunk stored `stack`. It is read in assembly because the
/// word may be uninitialised, which makes a read in Rust undefined behaviour.
///
/// # Safety
///
/// `stack` is in the calling thread's stack.
#[inline(always)]
pub(crate) unsafe fn return_address(stack: usize) -> usize {
    let word;
    // SAFETY: the caller vouches that it is mapped.
    unsafe {
        asm!("mov {}, [{}]", out(reg) word, in(reg) stack, options(nostack, readonly));
    }
    word
}

/// Calls `code(first, second)` from a frame whose address it first stores in `frame`, which tells a
/// tool where the runtime's part of the stack ends.
///
/// # Safety
///
/// `code` is a C function of at most two integer arguments that accepts these, and `frame` is
/// writable.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn call(first: usize, second: usize, code: usize, frame: *mut usize) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        "mov [rcx], rbp",
        "call rdx",
        "pop rbp",
        ".cfi_def_cfa_offset 8",
        "ret",
        ".cfi_endproc",
    )
}

/// As [`call`], with `count` more arguments from `rest`.
///
/// # Safety
///
/// As for [`call`]. `rest` has at least four readable words, even if `count` is less.
#[unsafe(naked)]
pub(crate) unsafe extern "C" fn call_with(
    first: usize,
    second: usize,
    code: usize,
    frame: *mut usize,
    rest: *const usize,
    count: usize,
) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov [rcx], rbp",
        "mov r11, rdx",
        "cmp r9, 4",
        "jbe 3f",
        // All but four go on the stack, which must be 16-byte aligned at the call.
        "test r9b, 1",
        "jz 2f",
        "push rax",
        "2:",
        "push qword ptr [r8 + 8 * r9 - 8]",
        "dec r9",
        "cmp r9, 4",
        "ja 2b",
        "3:",
        "mov rdx, [r8]",
        "mov rcx, [r8 + 8]",
        "mov r9, [r8 + 24]",
        "mov r8, [r8 + 16]",
        "call r11",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

/// How a thread rounds, whether it flushes subnormal numbers, and which exceptions trap.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FloatMode {
    sse: u32,
    x87: u16,
}

impl FloatMode {
    /// The bits of MXCSR that record exceptions, which are no part of the mode.
    const RAISED: u32 = 0x3f;

    /// The calling thread's mode.
    #[inline]
    pub fn current() -> Self {
        let (mut sse, mut x87) = (0u32, 0u16);
        // SAFETY: each instruction writes one of the two variables, at its size.
        unsafe {
            asm!(
                "stmxcsr [{}]",
                "fnstcw [{}]",
                in(reg) &raw mut sse,
                in(reg) &raw mut x87,
                options(nostack, preserves_flags),
            );
        }
        let sse = sse & !Self::RAISED;
        Self { sse, x87 }
    }

    /// Sets the calling thread's mode. A change also clears the exception flags, since a pending
    /// x87 exception would trap as soon as it is unmasked.
    #[inline]
    pub fn adopt(self) {
        if self == Self::current() {
            return;
        }
        // SAFETY: both values were read from the registers, so no reserved bit is set. Rust assumes
        // the default mode, but the runtime computes nothing that depends on it.
        unsafe {
            asm!(
                "ldmxcsr [{}]",
                "fnclex",
                "fldcw [{}]",
                in(reg) &raw const self.sse,
                in(reg) &raw const self.x87,
                options(nostack, readonly),
            );
        }
    }
}

/// Acts as `fence(SeqCst)` directly after an atomic read-modify-write.
///
/// This leans on the hardware rather than the memory model: a locked x86 instruction is a full
/// fence already, so only the compiler needs restraining.
#[inline(always)]
pub(crate) fn fence_after_rmw() {
    compiler_fence(Ordering::SeqCst);
}

/// Prefetches the cache line at `address` in the exclusive state. The address need not be valid.
#[inline(always)]
pub(crate) fn prefetch_for_writing(address: usize) {
    // SAFETY: it is a hint, which never faults and changes nothing that a program can see. Intel's
    // processors before Broadwell take it for a `nop`.
    unsafe { asm!("prefetchw [{}]", in(reg) address, options(nostack, nomem, preserves_flags)) };
}
