//! The device code that Clang embeds in a module, whose constructor and exit handler call these.

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use onward_offload::images::{self, Cubins, Entry, Image, Variable};
use onward_offload::{clang, libraries};

use crate::offload::or_fail;
use crate::omp::devices::accelerators;

/// A `__tgt_bin_desc`.
#[repr(C)]
pub(crate) struct Descriptor {
    count: i32,
    images: *const DeviceImage,
    rows: [usize; 2],
}

/// A `__tgt_device_image`. Each pair is a start and an end.
#[repr(C)]
struct DeviceImage {
    file: [usize; 2],
    _rows: [usize; 2],
}

/// A row of a module's table, as Clang 19 has it: a region if its size is zero, or else a variable.
#[derive(Clone, Copy)]
#[repr(C)]
struct Row {
    address: usize,
    name: *const c_char,
    size: usize,
    flags: u32,
    data: u32,
}

/// The same from Clang 20 on, whose table is shared with CUDA and HIP.
#[repr(C)]
struct VersionedRow {
    reserved: u64,
    version: u16,
    language: u16,
    flags: u32,
    address: usize,
    name: *const c_char,
    size: usize,
    data: u64,
    _auxiliary: usize,
}

/// A [`VersionedRow::language`].
const OPENMP: u16 = 1;

// The flags of a row.
/// It is for a function that may be called through the host's address.
const INDIRECT: u32 = 0x08;
/// From Clang 22: it is for a table of virtual functions. The emulated device can use the host's.
const VIRTUAL: u32 = 0x20;
/// Its data holds the clauses of a `requires` directive.
const REQUIRES: u32 = 0x10;

/// One of those clauses.
const UNIFIED_SHARED_MEMORY: u32 = 0x08;

/// Whether a module has that clause. Relaxed: it is set before any of that module's code runs.
static UNIFIED: AtomicBool = AtomicBool::new(false);

pub(super) fn is_memory_unified() -> bool {
    UNIFIED.load(Relaxed)
}

/// # Safety
///
/// The addresses are the start and the end of an array that lasts as long as it is used.
unsafe fn between<T>([start, end]: [usize; 2]) -> &'static [T] {
    // SAFETY: passed on from the caller.
    unsafe { crate::items(start as *const T, (end - start) / size_of::<T>()) }
}

/// # Safety
///
/// The addresses are the start and the end of a table, in either layout.
unsafe fn rows(table: [usize; 2]) -> Vec<Row> {
    // SAFETY: the rows of both layouts are words, of which a versioned one has more.
    let (plain, versioned) = unsafe { (between::<Row>(table), between::<VersionedRow>(table)) };
    // The only plain row that starts with zero is that of a `requires` directive.
    let is_versioned = |row: &VersionedRow| (row.reserved, row.version) == (0, 1);
    if !versioned.first().is_some_and(is_versioned) || plain[0].flags == REQUIRES {
        return plain.into();
    }
    let convert = |row: &VersionedRow| Row {
        address: row.address,
        name: row.name,
        size: row.size,
        flags: row.flags,
        data: row.data as u32,
    };
    let own = versioned.iter().filter(|row| row.language == OPENMP);
    own.map(convert).collect()
}

fn register_for_gpus(
    mut image: Image,
    files: impl Iterator<Item = &'static [u8]>,
    mut functions: Vec<Variable>,
) {
    let is_known = |file: &&[u8]| clang::architecture(file).is_some();
    image.cubins = Some(Cubins {
        files: files.filter(is_known).collect(),
        indirect: functions.iter().map(|each| each.host.start).collect(),
        unified: is_memory_unified(),
    });
    image.variables.append(&mut functions);
    images::register(image);
    // The driver is started now, as by libomptarget, so that at `exit` it outlasts the module's
    // destructors, which may still use the device.
    accelerators();
}

entry_points!(
    /// A module with no code for the process's device comes here only if it was opened late. The
    /// hook has reported that, and its regions fail when they are run.
    fn __tgt_register_lib(module: &Descriptor) {
        // SAFETY: by the ABI, the tables and the files last until the module is unregistered.
        let (rows, files) =
            unsafe { (rows(module.rows), crate::items(module.images, module.count)) };
        // SAFETY: as above.
        let mut files = files.iter().map(|image| unsafe { between(image.file) });
        let mut image = Image {
            id: ptr::from_ref(module) as usize,
            ..Image::default()
        };
        let mut functions = Vec::new();
        for row in rows.iter().filter(|row| row.flags & VIRTUAL == 0) {
            if row.flags & REQUIRES != 0 {
                UNIFIED.fetch_or(row.data & UNIFIED_SHARED_MEMORY != 0, Relaxed);
                continue;
            }
            // SAFETY: by the ABI, it is a string.
            let (code, name) = (row.address, unsafe { CStr::from_ptr(row.name) });
            match row.size {
                // One byte, so that it cannot overlap the next function.
                _ if row.flags & INDIRECT != 0 => {
                    functions.push(Variable::from_row([code, 1], name));
                }
                0 => image.entries.push(Entry {
                    code,
                    name,
                    size: [0; 3],
                }),
                // For a `link` variable, this is a pointer to it, which its clauses name.
                size => image.variables.push(Variable::from_row([code, size], name)),
            }
        }
        if !or_fail(onward_offload::is_emulated()) {
            return register_for_gpus(image, files, functions);
        }
        if let Some(file) = files.find(|file| libraries::can_run(file)) {
            let image = Image { file, ..image };
            // SAFETY: by the ABI, the table describes the file.
            or_fail(unsafe { libraries::register(image, functions, is_memory_unified()) });
        }
    }

    fn __tgt_unregister_lib(module: usize) {
        libraries::unregister(module);
        or_fail(clang::unregister(module));
    }
);
