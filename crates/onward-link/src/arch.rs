//! What depends on the processor. This crate runs on the build machine, so it knows them all.

use std::env;

use anyhow::{Context, Result};

/// A processor that the library can be built for, and its pieces of assembly.
pub struct Processor {
    /// Rust's name for Linux with glibc on it.
    pub target: &'static str,
    /// Jumps to `TARGET` if the library has found that there is no tool. Like the next, it changes
    /// no register that carries an argument.
    pub jump_if_no_tool: &'static str,
    /// Stores where the caller is in the runtime's thread-local block, as `onward-runtime/src/arch`
    /// lays that out.
    pub record_site: &'static str,
    /// The mnemonic of a jump.
    pub jump: &'static str,
    /// What follows the name of another library's function in a jump.
    pub imported: &'static str,
    /// The body of `la_version`, which answers as the hook does.
    pub audit_version: &'static str,
}

const X86_64: Processor = Processor {
    target: "x86_64-unknown-linux-gnu",
    jump_if_no_tool: "\
        cmpb $0, onward_has_no_tool(%rip)
        jne TARGET\n",
    record_site: "\
        movq onward_tls@gottpoff(%rip), %r11
        movq %rsp, %fs:8(%r11)
        movq %rbp, %fs:16(%r11)\n",
    jump: "jmp",
    imported: "@PLT",
    audit_version: "movl $1, %eax; ret",
};

const AARCH64: Processor = Processor {
    target: "aarch64-unknown-linux-gnu",
    // A conditional branch reaches only a mebibyte.
    jump_if_no_tool: "\
        adrp x16, onward_has_no_tool
        ldrb w16, [x16, :lo12:onward_has_no_tool]
        cbz w16, 1f
        b TARGET
        1:\n",
    record_site: "\
        adrp x16, :gottprel:onward_tls
        ldr x16, [x16, :gottprel_lo12:onward_tls]
        mrs x17, tpidr_el0
        add x16, x16, x17
        sub x17, sp, #8
        stp x17, x29, [x16, #8]
        str x30, [x16, #24]\n",
    jump: "b",
    imported: "",
    audit_version: "ret",
};

impl Processor {
    /// The one that Cargo builds for, or outside a build script this machine's.
    pub fn chosen() -> Result<&'static Self> {
        let name = env::var("CARGO_CFG_TARGET_ARCH").unwrap_or_else(|_| env::consts::ARCH.into());
        [&X86_64, &AARCH64]
            .into_iter()
            .find(|processor| processor.target.split('-').next() == Some(&name))
            .with_context(|| format!("Onward runs on x86_64 and aarch64, and not on {name}"))
    }
}
