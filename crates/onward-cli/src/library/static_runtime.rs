//! Recognises a program that has an OpenMP runtime linked into it, which nothing can replace.

use std::fs::File;
use std::path::Path;

use memchr::memmem;
use memmap2::Mmap;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use onward_loader::names;

/// Text that every copy of a runtime has, however it is stripped: how libgomp opens its errors,
/// and how libomp and libiomp5 sign their version.
const SIGNATURES: [&[u8]; 2] = [b"\nlibgomp: \0", b" OMP version: "];

/// Reading a program's constants costs about 0.3 ms a megabyte, at every start. Of the rare ones
/// that have more, such as Node, only the end is read: linkers put the runtime after its callers.
const MOST_BYTES_READ: usize = 4 << 20;

pub fn is_linked_into(program: &Path) -> bool {
    // SAFETY: the map is only read, and briefly. Truncating a program that is about to be executed
    // would break the run in any case.
    let bytes = File::open(program).and_then(|file| unsafe { Mmap::map(&file) });
    bytes.is_ok_and(|bytes| has_signature(&bytes) == Some(true))
}

/// Gives no answer for a script, or for anything else that is no ELF file with constants.
fn has_signature(program: &[u8]) -> Option<bool> {
    let file = ElfFile64::<Endianness>::parse(program).ok()?;
    let constants = file.section_by_name(".rodata")?.data().ok()?;
    let end = &constants[constants.len().saturating_sub(MOST_BYTES_READ)..];
    let is_signed = SIGNATURES
        .iter()
        .any(|signature| memmem::find(end, signature).is_some());
    // Onward itself has the signatures, just above.
    Some(is_signed && memmem::find(constants, names::HOOK.as_bytes()).is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_programs() {
        onward_fuzz::bytes(&[super::super::HOOK], |file| has_signature(file).is_some());
    }
}
