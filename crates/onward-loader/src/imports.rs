//! Finds the OpenMP symbols that a loaded object needs and Onward lacks.
//!
//! The loader itself refuses an object whose data relocations it cannot resolve. It looks up a
//! function only at the first call, which may come hours into a job. So we check the relocations
//! of the procedure linkage table whose version is asked of an OpenMP runtime.

use core::ffi::{CStr, c_char};
use core::{iter, slice};

use crate::names;
use crate::x86_64 as system;

/// The width of a row in the table of exports: `NAME@VERSION`, padded with NULs.
pub const EXPORT_WIDTH: usize = 80;

/// The status of a process that lacks a symbol: the shell's for a command that cannot run.
const CANNOT_RUN: u8 = 126;

// onward-link makes this table from `symbols.txt`, in sorted order, and links it in.
unsafe extern "C" {
    static onward_exports: [u8; EXPORT_WIDTH];
    safe static onward_export_count: usize;
}

/// The public part of the loader's `struct link_map`. A reference to one may only be made from the
/// loader's own, and used while the loader's lock keeps the object mapped.
#[repr(C)]
pub struct Object {
    base: usize,
    path: *const c_char,
    dynamic: *const [usize; 2],
    next: *const Object,
}

/// `Elf64_Verneed`: the versions that an object needs from one file.
#[repr(C)]
struct NeededFile {
    _format: u16,
    _count: u16,
    name: u32,
    first_version: u32,
    next: u32,
}

/// `Elf64_Vernaux`.
#[repr(C)]
struct NeededVersion {
    _hash: u32,
    _flags: u16,
    index: u16,
    name: u32,
    next: u32,
}

/// `Elf64_Sym`.
#[repr(C)]
struct Symbol {
    name: u32,
    binding_and_type: u8,
    _value_and_size: [u64; 2],
}

/// `Elf64_Rela`, on a little-endian processor.
#[repr(C)]
struct Relocation {
    _offset: u64,
    _type: u32,
    symbol: u32,
    _addend: i64,
}

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_JMPREL: usize = 23;
const DT_VERSYM: usize = 0x6fff_fff0;
const DT_VERNEED: usize = 0x6fff_fffe;
const STB_WEAK: u8 = 2;

impl Object {
    /// The object's file, which is empty for the program itself.
    pub fn path(&self) -> &CStr {
        // SAFETY: the loader gives every object a name.
        unsafe { CStr::from_ptr(self.path) }
    }

    /// Ends the process with a message if this object, or one loaded after it, lacks a symbol.
    pub fn require_imports_from_here(&self) {
        // SAFETY: the link is null or leads to another object, under the same lock.
        let mut objects = iter::successors(Some(self), |object| unsafe { object.next.as_ref() });
        if objects.any(Self::report_missing_import) {
            refuse_to_run();
        }
    }

    /// Names the first symbol that the object lacks on standard error, and says if there is one.
    pub fn report_missing_import(&self) -> bool {
        // SAFETY: the object is mapped, and the loader trusts the same tables.
        let Some((name, version)) = (unsafe { self.missing_import() }) else {
            return false;
        };
        let path = self.path().to_bytes();
        system::write_error([
            b"onward: ",
            if path.is_empty() {
                b"the program"
            } else {
                printable(path)
            },
            b" needs the OpenMP symbol ",
            printable(name),
            b"@",
            printable(version),
            b", which Onward's runtime lacks\n",
            b"  help: `onward run --runtime system` keeps the program's own runtime\n",
        ]);
        true
    }

    /// # Safety
    /// The object's dynamic section must describe it truly.
    unsafe fn missing_import(&self) -> Option<(&[u8], &[u8])> {
        let files = self.table::<NeededFile>(DT_VERNEED)?;
        let strings = self.table::<c_char>(DT_STRTAB)?;
        let symbols = self.table::<Symbol>(DT_SYMTAB)?;
        let version_of_symbol = self.table::<u16>(DT_VERSYM)?;
        let count = self.entry(DT_PLTRELSZ)? / size_of::<Relocation>();
        // SAFETY: every offset and index comes from the object's own tables.
        unsafe {
            let string = |offset: u32| CStr::from_ptr(strings.add(offset as usize)).to_bytes();
            let calls = slice::from_raw_parts(self.table::<Relocation>(DT_JMPREL)?, count);
            chain(files, |file| file.next)
                .filter(|file| names::is_runtime(string(file.name)))
                .flat_map(|file| {
                    let first = (&raw const *file).byte_add(file.first_version as usize);
                    chain(first.cast::<NeededVersion>(), |version| version.next)
                })
                .find_map(|version| {
                    let indices = calls.iter().map(|call| call.symbol as usize);
                    indices
                        .filter(|&index| *version_of_symbol.add(index) == version.index)
                        .map(|index| &*symbols.add(index))
                        .filter(|symbol| symbol.binding_and_type >> 4 != STB_WEAK)
                        .map(|symbol| (string(symbol.name), string(version.name)))
                        .find(|(name, version)| !is_exported(name, version))
                })
        }
    }

    fn entry(&self, wanted: usize) -> Option<usize> {
        if self.dynamic.is_null() {
            return None;
        }
        // SAFETY: the dynamic section ends with a zero tag, and we read no further.
        let entries = (0..).map(|index| unsafe { *self.dynamic.add(index) });
        entries
            .take_while(|&[tag, _]| tag != 0)
            .find(|&[tag, _]| tag == wanted)
            .map(|[_, it]| it)
    }

    /// The loader adds the base to some addresses in the dynamic section, and not to others.
    fn table<T>(&self, tag: usize) -> Option<*const T> {
        let address = self.entry(tag)?;
        Some(
            (if address < self.base {
                self.base + address
            } else {
                address
            }) as *const T,
        )
    }
}

/// Follows records that each give the distance to the next, or zero.
///
/// # Safety
/// `first` and every record that it leads to must be valid for `'a`.
unsafe fn chain<'a, T: 'a>(first: *const T, next: fn(&T) -> u32) -> impl Iterator<Item = &'a T> {
    let records = iter::successors(Some(first), move |&record| {
        // SAFETY: the caller vouches for the record and its successor.
        unsafe { (next(&*record) != 0).then(|| record.byte_add(next(&*record) as usize)) }
    });
    // SAFETY: as above.
    records.map(|record| unsafe { &*record })
}

fn is_exported(name: &[u8], version: &[u8]) -> bool {
    // SAFETY: the table has that many rows, and is never written.
    let rows = unsafe { slice::from_raw_parts(&raw const onward_exports, onward_export_count) };
    let wanted = || name.iter().chain(b"@").chain(version);
    rows.binary_search_by(|row| row.iter().take_while(|&&byte| byte != 0).cmp(wanted()))
        .is_ok()
}

/// What comes before the first control character, so that a name cannot drive the terminal.
fn printable(text: &[u8]) -> &[u8] {
    let text = text.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    text.split(char::is_control)
        .next()
        .unwrap_or_default()
        .as_bytes()
}

/// Ends a process that lacks a symbol.
pub(crate) fn refuse_to_run() -> ! {
    system::exit(CANNOT_RUN)
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_stop_short_of_escape_sequences() {
        assert_eq!(
            super::printable("/tmp/é\x1b[2J".as_bytes()),
            "/tmp/é".as_bytes()
        );
        assert_eq!(super::printable(b"a\x9b2J"), b"a");
    }
}
