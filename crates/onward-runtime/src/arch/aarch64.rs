//! AArch64.
//!
//! `spin_loop` is an `isb` here, which stalls for about as long as x86's `pause` does. So the counts
//! of polls in `sync::spin` serve both.

use std::arch::{asm, global_asm, naked_asm};
use std::sync::atomic::{Ordering, fence};

// Six words of initial-exec TLS: the current `Thread`, then what the library's entry thunks store
// of the latest call into the runtime, then the thread's id for locks and how many it holds. It
// stays tiny because `dlopen` has little static TLS to give.
global_asm!(
    ".pushsection .tbss.onward_tls,\"awT\",@nobits",
    ".p2align 3",
    ".globl onward_tls",
    ".hidden onward_tls",
    ".type onward_tls,@object",
    ".size onward_tls,48",
    "onward_tls:",
    ".zero 48",
    ".popsection",
);

/// The words of the thread slot, as offsets.
pub(crate) mod slot {
    pub const THREAD: usize = 0;
    /// The address of the word below the caller's stack, where x86-64 has the return address.
    pub const STACK: usize = 8;
    pub const FRAME: usize = 16;
    pub(super) const LINK: usize = 24;
    pub const OWNER: usize = 32;
    pub const LOCKS_HELD: usize = 40;
}

/// The calling thread's `onward_tls`.
#[inline(always)]
fn slots() -> *mut u8 {
    let address;
    // SAFETY: it reads the thread pointer, and an entry of the offset table that never changes.
    unsafe {
        asm!(
            "adrp {offset}, :gottprel:onward_tls",
            "ldr {offset}, [{offset}, :gottprel_lo12:onward_tls]",
            "mrs {address}, tpidr_el0",
            "add {address}, {address}, {offset}",
            address = out(reg) address,
            offset = out(reg) _,
            // With `nomem` the result could be kept across a call that moves a fiber to another thread.
            options(nostack, pure, readonly, preserves_flags),
        );
    }
    address
}

#[inline(always)]
pub(crate) fn read_slot<const OFFSET: usize>() -> usize {
    // SAFETY: it is one of the words of the calling thread's own `onward_tls`.
    unsafe { slots().add(OFFSET).cast::<usize>().read() }
}

#[inline(always)]
pub(crate) fn stack_pointer() -> usize {
    let address;
    // SAFETY: it only reads a register.
    unsafe { asm!("mov {}, sp", out(reg) address, options(nostack, nomem, preserves_flags)) };
    address
}

#[inline(always)]
pub(crate) fn write_slot<const OFFSET: usize>(word: usize) {
    // SAFETY: it is one of the words of the calling thread's own `onward_tls`.
    unsafe { slots().add(OFFSET).cast::<usize>().write(word) }
}

/// What the entry thunks have stored.
pub(crate) struct Entry([usize; 3]);

impl Entry {
    #[inline(always)]
    pub fn save() -> Self {
        Self([
            read_slot::<{ slot::STACK }>(),
            read_slot::<{ slot::FRAME }>(),
            read_slot::<{ slot::LINK }>(),
        ])
    }

    #[inline(always)]
    pub fn restore(self) {
        write_slot::<{ slot::STACK }>(self.0[0]);
        write_slot::<{ slot::FRAME }>(self.0[1]);
        write_slot::<{ slot::LINK }>(self.0[2]);
    }
}

/// The return address of the call whose thunk stored `stack`. It came in a register.
///
/// # Safety
///
/// As on x86-64, `stack` is in the calling thread's stack.
#[inline(always)]
pub(crate) unsafe fn return_address(_stack: usize) -> usize {
    read_slot::<{ slot::LINK }>()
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
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        "str x29, [x3]",
        "blr x2",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa_offset 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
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
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        ".cfi_def_cfa_register x29",
        "str x29, [x3]",
        "mov x9, x2",
        "mov x10, x4",
        "cmp x5, #5",
        "b.lo 3f",
        "ldr x6, [x10, #32]",
        "b.eq 3f",
        "ldr x7, [x10, #40]",
        "subs x5, x5, #6",
        "b.eq 3f",
        // All but six go on the stack, which must always be 16-byte aligned.
        "sub x11, sp, x5, lsl #3",
        "and sp, x11, #-16",
        "add x11, x10, #48",
        "2:",
        "subs x5, x5, #1",
        "ldr x12, [x11, x5, lsl #3]",
        "str x12, [sp, x5, lsl #3]",
        "b.ne 2b",
        "3:",
        "ldp x2, x3, [x10]",
        "ldp x4, x5, [x10, #16]",
        "blr x9",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa sp, 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}

/// How a thread rounds, whether it flushes subnormal numbers, and which exceptions trap: `FPCR`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FloatMode(u64);

impl FloatMode {
    /// The calling thread's mode.
    #[inline]
    pub fn current() -> Self {
        let mode;
        // SAFETY: it only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack, nomem, preserves_flags)) };
        Self(mode)
    }

    /// Sets the calling thread's mode. A write drains the pipeline, so only a change is written.
    #[inline]
    pub fn adopt(self) {
        if self != Self::current() {
            // SAFETY: the value was read from the register, so no reserved bit is set. Rust assumes
            // the default mode, but the runtime computes nothing that depends on it.
            unsafe { asm!("msr fpcr, {}", in(reg) self.0, options(nostack, nomem)) };
        }
    }
}

/// Acts as `fence(SeqCst)` directly after an atomic read-modify-write, which orders nothing by itself.
#[inline(always)]
pub(crate) fn fence_after_rmw() {
    fence(Ordering::SeqCst);
}

/// Prefetches the cache line at `address` in the exclusive state. The address need not be valid.
#[inline(always)]
pub(crate) fn prefetch_for_writing(address: usize) {
    // SAFETY: it is a hint, which never faults and changes nothing that a program can see.
    unsafe {
        asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, nomem, preserves_flags));
    }
}
