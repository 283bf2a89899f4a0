//! Getting a core file out of a running process.
//!
//! | | needs | the kernel afterwards |
//! |---|---|---|
//! | [`Arming::take`] | variables set before the process started | is destroyed |
//! | [`look`] | cuda-gdb | goes on |

mod debugger;
mod dump;

use std::fs;
use std::ops::Range;
use std::path::Path;

pub use debugger::look;
pub use dump::Arming;

/// Whether this machine has NVIDIA's driver, natively or through WSL.
pub fn has_driver() -> bool {
    ["/dev/nvidiactl", "/dev/dxg"]
        .map(Path::new)
        .iter()
        .any(|it| it.exists())
}

/// Whether a thread of this name is one that the CUDA driver starts for itself.
pub fn is_driver_thread(name: &str) -> bool {
    let numbered = |rest: &str| rest.len() >= 8 && rest.bytes().all(|it| it.is_ascii_hexdigit());
    name == "cuda-EvtHandlr" || name.strip_prefix("cuda").is_some_and(numbered)
}

/// The addresses that a process's own threads can write. Device memory is mapped with no access.
fn host_memory(pid: u32) -> Vec<Range<u64>> {
    let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    let writable = |line: &str| {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-').filter(|_| rest.starts_with("rw"))?;
        Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
    };
    String::from_utf8_lossy(&maps)
        .lines()
        .filter_map(writable)
        .collect()
}

/// What a dump leaves out. Global memory can be a hundred gigabytes, and the threads' stacks make
/// the file four times as large. Shared memory and the constant banks are small and worth having.
const SKIPPED: &str = "skip_nonrelocated_elf_images,skip_global_memory,skip_local_memory";
