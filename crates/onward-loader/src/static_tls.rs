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

use core::ffi::{CStr, c_char};
use core::{mem, str};

use crate::start::Environment;
use crate::x86_64 as system;

/// What start-up libraries may take without a restart. glibc adds 288 bytes for each audit module,
/// and we borrow 480 of the 1,664 for `dlopen`, so that the C and C++ libraries and Onward's fit.
const FREE_ROOM: usize = 768;

/// glibc's default for the tunable.
const DEFAULT_OPTIONAL_ROOM: usize = 512;

const TUNABLES: &[u8] = b"GLIBC_TUNABLES=";
const TUNABLE: &[u8] = b"glibc.rtld.optional_static_tls=";

/// The last variable of a restarted process. Its value is `BYTES_ADDED:PROCESS_NAME`. The one
/// before it is a second `GLIBC_TUNABLES`, which glibc reads after the user's own. Both are
/// replaced by this one with an empty value.
const RESTARTED: &CStr = c"ONWARD_RESTARTED=";

/// Linux allows 6 MiB of arguments and environment at most.
const MOST_ARGUMENT_BYTES: usize = 6 << 20;

/// The account of the static TLS of one process.
pub struct Account {
    needed: usize,
    room: usize,
}

impl Account {
    /// Opens the account. If the process is a restart, also removes the traces of that.
    pub fn open(environment: &mut Environment) -> Self {
        let prefix = RESTARTED.to_bytes();
        let is_mark = |entry: &&CStr| entry.to_bytes().starts_with(prefix) && *entry != RESTARTED;
        let mark = environment.entries().last().filter(is_mark);
        let added = mark.map_or(0, |entry| {
            let value = &entry[prefix.len()..];
            let (added, digits) = leading_number(value.to_bytes());
            system::set_process_name(&value[value.count_bytes().min(digits + 1)..]);
            environment.retract(2, RESTARTED);
            added
        });
        Self {
            needed: 0,
            room: FREE_ROOM.saturating_add(added),
        }
    }

    /// Enters a start-up library, and restarts the process if it does not fit.
    pub fn enter(&mut self, library: &CStr, environment: &Environment) {
        // Linkers put the program headers right after the ELF header: this holds 35 of them.
        let mut start = [0; 2048];
        self.needed += system::read_file(library, &mut start)
            .and_then(tls_size)
            .unwrap_or(0);
        if self.needed > self.room {
            restart(self.needed, environment);
            // That failed. The libraries may load all the same, if they use dynamic TLS.
            self.room = usize::MAX;
        }
    }
}

/// The most room that the TLS segment of an ELF file can take, with its padding.
fn tls_size(file: &[u8]) -> Option<usize> {
    const PT_TLS: [u8; 4] = 7u32.to_le_bytes();
    const PROGRAM_HEADER_SIZE: usize = 56;
    let word = |bytes: &[u8], at| Some(usize::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let (e_phoff, e_phnum) = (word(file, 32)?, word(file, 56)? & 0xffff);
    let mut headers = file
        .get(e_phoff..)?
        .chunks_exact(PROGRAM_HEADER_SIZE)
        .take(e_phnum);
    let header = headers.find(|header| header.starts_with(&PT_TLS))?;
    let (p_memsz, p_align) = (word(header, 40)?, word(header, 48)?);
    p_memsz.checked_add(p_align)
}

/// Executes the process afresh with `added` more bytes of static TLS. Returns only on failure.
fn restart(added: usize, environment: &Environment) -> Option<()> {
    // SAFETY: zero is a valid byte.
    let [line, name, text] = [MOST_ARGUMENT_BYTES, 32, 256].map(|n| unsafe { system::allocate(n) });
    // These differ from `argv` when the loader was run as a command, and are then the right ones.
    let line = system::read_file(c"/proc/self/cmdline", line?)?;
    let name = system::read_file(c"/proc/self/comm", name?)?.strip_suffix(b"\n")?;

    let settings = environment.get(TUNABLES).map_or(&[][..], CStr::to_bytes);
    let chosen = settings
        .rsplit(|&byte| byte == b':')
        .find_map(|it| it.strip_prefix(TUNABLE));
    let optional = chosen.map_or(DEFAULT_OPTIONAL_ROOM, |value| leading_number(value).0);
    let mut text = Text(text?);
    let (mut first, mut second) = ([0; 20], [0; 20]);
    let tunables = text.join(&[TUNABLES, TUNABLE, decimal(optional + added, &mut first)])?;
    let restarted = text.join(&[
        RESTARTED.to_bytes(),
        decimal(added, &mut second),
        b":",
        name,
    ])?;

    let arguments = list(|| {
        line.split_inclusive(|&byte| byte == 0)
            .map(|it| it.as_ptr().cast())
    })?;
    let variables = list(|| {
        environment
            .entries()
            .map(CStr::as_ptr)
            .chain([tunables, restarted])
    })?;
    // SAFETY: `list` ends both with a null pointer. The kernel ends each argument with a NUL, and
    // `join` each new variable.
    unsafe { system::execute(c"/proc/self/exe", arguments, variables) };
    None
}

/// A list of strings as `execve` takes it.
fn list<I: Iterator<Item = *const c_char>>(
    items: impl Fn() -> I,
) -> Option<&'static [*const c_char]> {
    // SAFETY: zero is a valid pointer.
    let list = unsafe { system::allocate(items().count() + 1)? };
    list.iter_mut()
        .zip(items())
        .for_each(|(place, item)| *place = item);
    Some(list)
}

/// Zeroed memory from which C strings are cut.
struct Text(&'static mut [u8]);

impl Text {
    fn join(&mut self, pieces: &[&[u8]]) -> Option<*const c_char> {
        let length = pieces.iter().map(|piece| piece.len()).sum::<usize>() + 1;
        let (string, rest) = mem::take(&mut self.0).split_at_mut_checked(length)?;
        self.0 = rest;
        string
            .iter_mut()
            .zip(pieces.iter().copied().flatten())
            .for_each(|(to, &from)| *to = from);
        Some(string.as_ptr().cast())
    }
}

/// The number that `text` starts with, in decimal or after `0x`, and how many bytes spell it.
fn leading_number(text: &[u8]) -> (usize, usize) {
    let (radix, start) = if text.starts_with(b"0x") {
        (16, 2)
    } else {
        (10, 0)
    };
    let end = start
        + text[start..]
            .iter()
            .take_while(|&&it| char::from(it).is_digit(radix))
            .count();
    let digits = str::from_utf8(&text[start..end]).unwrap_or_default();
    (usize::from_str_radix(digits, radix).unwrap_or(0), end)
}

/// `format_args!` would do, but its tables need relocating in every process of the job.
fn decimal(mut number: usize, digits: &mut [u8; 20]) -> &[u8] {
    let length = number.checked_ilog10().unwrap_or(0) as usize + 1;
    for digit in digits[..length].iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
    &digits[..length]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_they_are_written() {
        for number in [0, 9, 10, 785_760, usize::MAX] {
            assert_eq!(leading_number(decimal(number, &mut [0; 20])).0, number);
        }
        assert_eq!(leading_number(b"0x200:name"), (512, 5));
        assert_eq!(leading_number(b"name"), (0, 0));
    }

    #[test]
    fn the_tls_segment_is_found_among_the_headers() {
        let mut file = [0; 64 + 2 * 56];
        (file[32], file[56]) = (64, 2);
        assert_eq!(tls_size(&file), None);
        (file[120], file[120 + 41], file[120 + 48]) = (7, 0x20, 64);
        assert_eq!(tls_size(&file), Some(0x2000 + 64));
        assert_eq!(tls_size(&file[..150]), None);
    }
}
