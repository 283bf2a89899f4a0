//! The device code in a file that Clang has linked.
//!
//! The section `.llvm.offloading` holds an *offload binary* for each target: a header, an entry that
//! says where the image is, and the image. For a processor that is an ELF shared library, and
//! for an Nvidia GPU a *cubin*, which is ELF too.

use crate::segment::{field, word};

const SECTION: &[u8; 17] = b".llvm.offloading\0";

// Sizes and offsets in `Elf64_Ehdr` and `Elf64_Shdr`.
const HEADER_SIZE: usize = 64;
const EI_ABIVERSION: usize = 8;
const E_MACHINE: usize = 18;
const E_SHOFF: usize = 40;
const E_FLAGS: usize = 48;
const E_SHNUM: usize = 60;
const E_SHSTRNDX: usize = 62;
const SH_TYPE: usize = 4;
const SH_OFFSET: usize = 24;
const SH_SIZE: usize = 32;

// The same in an offload binary's header and entry, from LLVM's `OffloadBinary.h`.
const MAGIC: &[u8] = b"\x10\xff\x10\xad";
const BINARY_HEADER_SIZE: usize = 32;
const BINARY_SIZE: usize = 8;
const BINARY_ENTRY: usize = 16;
const BINARY_ALIGNMENT: usize = 8;
const ENTRY_IMAGE: usize = 24;

const SHT_STRTAB: u32 = 3;
const EM_CUDA: u16 = 190;

// The cubins that `onward-offload` reads: those up to CUDA 12, for Volta and later.
const CUBIN_VERSION: u8 = 7;
const VOLTA: u8 = 70;

/// Ends the name through which LLVM's C library for GPUs calls the host, for files and the like.
const RPC_CLIENT: &[u8] = b"_rpc_client\0";

/// The kinds of image that a file has.
#[derive(Default, PartialEq, Debug)]
pub struct Images {
    /// One for its own processor.
    pub host: bool,
    /// A cubin that Onward can run.
    pub gpu: bool,
    /// Anything else, such as bitcode or AMD's code.
    pub other: bool,
}

fn read<const N: usize>(
    read_at: &impl Fn(usize, &mut [u8]) -> Option<&[u8]>,
    start: usize,
    offset: usize,
) -> Option<[u8; N]> {
    field(read_at(start.checked_add(offset)?, &mut [0; N])?, 0)
}

/// Whether any table of names in the ELF image at `start` has [`RPC_CLIENT`].
fn calls_the_host(
    read_at: &impl Fn(usize, &mut [u8]) -> Option<&[u8]>,
    start: usize,
    image: &[u8],
) -> Option<bool> {
    const PIECE: usize = 4096;
    let headers = start.checked_add(word(image, E_SHOFF)?)?;
    for index in 0..u16::from_le_bytes(field(image, E_SHNUM)?) {
        let header: [_; HEADER_SIZE] = read(read_at, headers, usize::from(index) * HEADER_SIZE)?;
        if u32::from_le_bytes(field(&header, SH_TYPE)?) != SHT_STRTAB {
            continue;
        }
        let names = start.checked_add(word(&header, SH_OFFSET)?)?;
        let end = names.checked_add(word(&header, SH_SIZE)?)?;
        // The pieces overlap, so that a name cannot fall between two.
        for offset in (names..end).step_by(PIECE - RPC_CLIENT.len()) {
            let mut buffer = [0; PIECE];
            let piece = read_at(offset, buffer.get_mut(..PIECE.min(end - offset))?)?;
            piece.first()?;
            if (piece.windows(RPC_CLIENT.len())).any(|bytes| bytes == RPC_CLIENT) {
                return Some(true);
            }
        }
    }
    Some(false)
}

/// Gives `None` if the section is missing or damaged. `read_at` is as for
/// [`Headers::read`](crate::segment::Headers::read).
pub fn images(read_at: impl Fn(usize, &mut [u8]) -> Option<&[u8]>) -> Option<Images> {
    let (read_at, mut found) = (&read_at, Images::default());
    let file: [_; HEADER_SIZE] = read(read_at, 0, 0)?;
    let number = |offset| field(&file, offset).map(u16::from_le_bytes);
    let section = |index: u16| {
        let offset = usize::from(index) * HEADER_SIZE;
        read::<HEADER_SIZE>(read_at, word(&file, E_SHOFF)?, offset)
    };
    let names = word(&section(number(E_SHSTRNDX)?)?, SH_OFFSET)?;
    let name = |header: &[u8]| read(read_at, names, u32::from_le_bytes(field(header, 0)?) as _);
    let mut headers = (0..number(E_SHNUM)?).map_while(section);
    let header = headers.find(|header| name(header).as_ref() == Some(SECTION))?;
    let mut start = word(&header, SH_OFFSET)?;
    let end = start.checked_add(word(&header, SH_SIZE)?)?;
    while start < end {
        let binary: [_; BINARY_HEADER_SIZE] = read(read_at, start, 0)?;
        let mut size = BINARY_ALIGNMENT;
        // Anything else is padding.
        if binary.starts_with(MAGIC) {
            let entry = start.checked_add(word(&binary, BINARY_ENTRY)?)?;
            let offset = usize::from_le_bytes(read(read_at, entry, ENTRY_IMAGE)?);
            let image: [_; HEADER_SIZE] = read(read_at, start, offset)?;
            let machine = field(&image, E_MACHINE).filter(|_| image.starts_with(b"\x7fELF"));
            if machine == field(&file, E_MACHINE) {
                found.host = true;
            } else if machine == Some(EM_CUDA.to_le_bytes())
                && image[EI_ABIVERSION] == CUBIN_VERSION
                && image[E_FLAGS] >= VOLTA
                && !calls_the_host(read_at, start + offset, &image)?
            {
                found.gpu = true;
            } else {
                found.other = true;
            }
            size = size.max(word(&binary, BINARY_SIZE)?);
        }
        start = start.checked_add(size.checked_next_multiple_of(BINARY_ALIGNMENT)?)?;
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::vec::Vec;

    use super::*;

    const HOST: u16 = 62;
    const AMD: u16 = 224;
    const NVIDIA: u16 = EM_CUDA;

    /// A file for [`HOST`], with an image for each of the `machines`.
    fn file(machines: &[u16]) -> Vec<u8> {
        const NAMES: usize = 3 * HEADER_SIZE;
        const BINARIES: usize = NAMES + 24;
        const SIZE: usize = 228;
        const STRIDE: usize = SIZE.next_multiple_of(16);
        let mut file = std::vec![0; BINARIES + machines.len() * STRIDE + BINARY_HEADER_SIZE];
        let mut put = |at: usize, bytes: &[u8]| file[at..][..bytes.len()].copy_from_slice(bytes);
        put(E_MACHINE, &HOST.to_le_bytes());
        put(E_SHOFF, &HEADER_SIZE.to_le_bytes());
        put(E_SHNUM, &[2]);
        put(HEADER_SIZE + SH_OFFSET, &NAMES.to_le_bytes());
        put(2 * HEADER_SIZE, &[1]);
        put(2 * HEADER_SIZE + SH_OFFSET, &BINARIES.to_le_bytes());
        let size = machines.len() * STRIDE;
        put(2 * HEADER_SIZE + SH_SIZE, &size.to_le_bytes());
        put(NAMES + 1, SECTION);
        for (start, machine) in (BINARIES..).step_by(STRIDE).zip(machines) {
            put(start, MAGIC);
            put(start + BINARY_SIZE, &SIZE.to_le_bytes());
            put(start + BINARY_ENTRY, &BINARY_HEADER_SIZE.to_le_bytes());
            put(start + BINARY_HEADER_SIZE + ENTRY_IMAGE, &[72]);
            put(start + 72, b"\x7fELF");
            put(start + 72 + E_MACHINE, &machine.to_le_bytes());
            put(start + 72 + EI_ABIVERSION, &[CUBIN_VERSION]);
            put(start + 72 + E_FLAGS, &[90]);
            put(start + 72 + E_SHOFF, &[64]);
            put(start + 72 + E_SHNUM, &[1]);
            put(start + 136 + SH_TYPE, &SHT_STRTAB.to_le_bytes());
            put(start + 136 + SH_OFFSET, &[128]);
            put(start + 136 + SH_SIZE, &[28]);
        }
        file
    }

    fn found(file: &[u8]) -> Option<Images> {
        images(|offset, buffer| {
            let length = std::io::Read::read(&mut file.get(offset..)?, buffer).ok()?;
            Some(&buffer[..length])
        })
    }

    #[test]
    fn each_kind_of_image_is_found() {
        let kinds = |machines| found(&file(machines)).map(|has| [has.host, has.gpu, has.other]);
        assert_eq!(kinds(&[NVIDIA, HOST]), Some([true, true, false]));
        assert_eq!(kinds(&[AMD, NVIDIA]), Some([false, true, true]));
        assert_eq!(kinds(&[]), Some([false; 3]));
    }

    #[test]
    fn a_cubin_of_another_version_or_that_calls_the_host_is_not_onwards() {
        let original = file(&[NVIDIA]);
        let is_image = |bytes: &[u8]| bytes == b"\x7fELF";
        let image = original.windows(4).position(is_image).unwrap();
        let changes: [(usize, &[u8]); 3] = [
            (EI_ABIVERSION, &[8]),
            (E_FLAGS, &[60]),
            (129, b"__llvm_libc_rpc_client"),
        ];
        for (offset, bytes) in changes {
            let mut file = original.clone();
            file[image + offset..][..bytes.len()].copy_from_slice(bytes);
            assert!(found(&file).is_some_and(|has| has.other && !has.gpu));
        }
    }

    #[test]
    fn fuzz_offload_sections() {
        let seeds = [file(&[HOST]), file(&[NVIDIA, HOST])];
        onward_fuzz::bytes(&seeds, |file| found(file).is_some());
    }
}
