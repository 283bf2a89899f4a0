//! The shared library and the loader hook that the binary carries, and how a command gets them.

mod cache;
mod environment;
mod files;
mod static_runtime;

use std::process::Command;

use anyhow::Result;

pub use self::cache::unpack;
pub use self::files::{link_usual_names, replace};
use crate::program;
use crate::status::say;

pub static LIBRARY: &[u8] = include_bytes!(env!("ONWARD_LIBRARY"));
static HOOK: &[u8] = include_bytes!(env!("ONWARD_HOOK"));

/// Makes the command and all its descendants load Onward's library for any OpenMP runtime.
pub fn put_under(command: &mut Command) -> Result<()> {
    environment::set(command, Some(&unpack()?));
    let program = command.get_program();
    if program::find(program).is_some_and(|file| static_runtime::is_linked_into(&file)) {
        say(format_args!(
            "{program:?} has an OpenMP runtime linked statically, and keeps that one\n  \
             help: link it to the shared runtime, or pass `--runtime system` to silence this"
        ));
    }
    Ok(())
}

/// Leaves the command its own runtime, even inside another `onward run`.
pub fn keep_from(command: &mut Command) {
    environment::set(command, None);
}
