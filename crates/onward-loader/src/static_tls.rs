//! Undoes the harm that any audit module does to programs with much thread-local storage.
//!
//! glibc normally sizes each thread's static TLS after it has mapped the start-up libraries. To run
//! an audit module it does so before, and those libraries must then fit in the spare room that is
//! meant for `dlopen`, about 2 KB. ThreadSanitizer's runtime needs 800 KB, and fails to load.
//!
//! A tunable enlarges the spare room. It cannot be raised for a whole job, because static TLS is
//! carved out of every thread's stack, and Java's smallest threads would then not start. So the
//! hook adds up what the start-up libraries need as they are mapped. When they outgrow the room,
//! it executes the process afresh with the tunable raised by that much, which gives threads the
//! layout that they have without the hook. None of the program's code has run by then. The new
//! process takes the tunable out of its environment, so that its children do not inherit it.
//!
//! The room cannot be aligned afresh. A process that needs that is restarted without the hook.

use core::ffi::CStr;

use crate::environment::Environment;
use crate::object::Object;
use crate::segment::Segment;
use crate::text::{self, decimal, leading_number};
use crate::x86_64::{self as system, File};

/// What start-up libraries may take without a restart. glibc adds 288 bytes for each audit module,
/// and we borrow 480 of the 1,664 for `dlopen`, so that the C and C++ libraries and Onward's fit.
const FREE_ROOM: usize = 768;

/// glibc's default for the tunable.
const DEFAULT_OPTIONAL_ROOM: usize = 512;

const TUNABLES: &[u8] = b"GLIBC_TUNABLES=";
const TUNABLE: &[u8] = b"glibc.rtld.optional_static_tls=";

/// The last variable of a restarted process. Its value is `BYTES_ADDED:PROCESS_NAME`. The one
/// before it is a second `GLIBC_TUNABLES`, which glibc reads after the user's own.
const RESTARTED: &[u8] = b"ONWARD_RESTARTED=";

/// Linux allows 6 MiB of arguments and environment at most.
const MOST_ARGUMENT_BYTES: usize = 6 << 20;

/// Linux keeps 15 bytes of a process's name, and `/proc` adds a line's end.
const NAME_CAPACITY: usize = 16;

/// The account of the static TLS of one process.
pub struct Account {
    needed: usize,
    room: usize,
}

impl Account {
    /// Opens the account. If the process is a restart, also removes the traces of that.
    pub fn open(environment: &mut Environment) -> Self {
        let mark = environment
            .entries()
            .last()
            .filter(|it| it.to_bytes().starts_with(RESTARTED));
        let added = mark.map_or(0, |entry| {
            let value = &entry[RESTARTED.len()..];
            let (added, digits) = leading_number(value.to_bytes());
            system::set_process_name(&value[value.count_bytes().min(digits + 1)..]);
            environment.retract_two();
            added
        });
        Self {
            needed: 0,
            room: FREE_ROOM.saturating_add(added),
        }
    }

    /// Enters a start-up library, and restarts the process if it does not fit.
    pub fn enter(&mut self, library: &Object, environment: &mut Environment) {
        let read = |file: File| Segment::read(|offset, buffer| file.read_at(offset, buffer));
        let Some(Segment { size, alignment }) = File::open(library.path()).and_then(read) else {
            return;
        };
        if alignment > system::STATIC_TLS_ALIGNMENT && library.demands_static_tls() {
            environment
                .remove_hook()
                .and_then(|()| restart(environment, &[]));
        }
        self.needed = self.needed.saturating_add(size).saturating_add(alignment);
        if self.needed > self.room {
            restart_with_room(self.needed, environment);
            // That failed. The libraries may load all the same, if they use dynamic TLS.
            self.room = usize::MAX;
        }
    }
}

/// Restarts with `added` more bytes of static TLS. Returns only on failure.
fn restart_with_room(added: usize, environment: &Environment) -> Option<()> {
    let chosen = environment
        .list(TUNABLES)
        .filter_map(|it| it.strip_prefix(TUNABLE))
        .last();
    let optional = chosen.map_or(DEFAULT_OPTIONAL_ROOM, |value| leading_number(value).0);
    let (mut digits, mut name) = ([0; _], [0; NAME_CAPACITY]);
    let room = decimal(optional.checked_add(added)?, &mut digits);
    let tunables = text::concatenate(&[TUNABLES, TUNABLE, room])?;
    let name = File::open(c"/proc/self/comm")?
        .read_at(0, &mut name)?
        .strip_suffix(b"\n")?;
    let mark = text::concatenate(&[RESTARTED, decimal(added, &mut digits), b":", name])?;
    restart(environment, &[tunables, mark])
}

/// Executes the process afresh, with some more variables. Returns only on failure.
fn restart(environment: &Environment, more: &[&'static CStr]) -> Option<()> {
    // SAFETY: zero is a valid byte.
    let (line, path) =
        unsafe { system::allocate(2 * MOST_ARGUMENT_BYTES)? }.split_at_mut(MOST_ARGUMENT_BYTES);
    // These differ from `argv` when the loader was run as a command, and are then the right ones.
    let line = File::open(c"/proc/self/cmdline")?.read_at(0, line)?;
    let words = line.split_inclusive(|&byte| byte == 0);
    let arguments = text::list(words.map(|it| it.as_ptr().cast()))?;
    let entries = environment.entries().chain(more.iter().copied());
    let variables = text::list(entries.map(CStr::as_ptr))?;
    // The true path is better, since programs can see it. A file that is deleted has only the link.
    let link = c"/proc/self/exe";
    for program in [system::read_link(link, path)?, link] {
        // SAFETY: `list` ends both with a null pointer, and the kernel each argument with a NUL.
        unsafe { system::execute(program, arguments, variables) };
    }
    None
}
