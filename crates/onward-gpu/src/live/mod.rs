//! Getting a core file out of a running process.
//!
//! | | needs | the kernel afterwards |
//! |---|---|---|
//! | [`Arming::take`] | variables set before the process started | is destroyed |
//! | [`look`] | cuda-gdb | goes on |

mod debugger;
mod dump;
mod process;

use std::os::unix::fs::PermissionsExt;
use std::{fs, io};

pub use debugger::look;
pub use dump::{Arming, Dump};
use tempfile::TempDir;

/// Whether a thread of this name is the one that the driver starts for a process's first context.
pub fn serves_context(name: &str) -> bool {
    name == "cuda-EvtHandlr"
}

/// A new folder that only the user can enter, by a path that holds in any working directory.
fn private_folder() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    let builder = builder
        .prefix("onward-gpu-")
        .permissions(fs::Permissions::from_mode(0o700));
    builder.tempdir_in(std::path::absolute(std::env::temp_dir())?)
}

/// What a dump leaves out. Global memory can be a hundred gigabytes, and the threads' stacks make
/// the file four times as large. Asked for the constant banks alone, driver 580 never completes the
/// dump of a kernel that uses a `__device__` variable. Shared memory is small and worth having.
const SKIPPED: &str =
    "skip_nonrelocated_elf_images,skip_global_memory,skip_local_memory,skip_constbank_memory";
