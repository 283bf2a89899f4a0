//! The environment that the process was started with, before the C library has taken it over.

use core::ffi::{CStr, c_char};
use core::{mem, ptr, slice};

use crate::{names, text};

const AUDIT: &[u8] = b"LD_AUDIT=";

/// The kernel's array of `NAME=value` strings, which becomes the program's `environ`. Programs may
/// write to the strings, and some find the auxiliary vector just past the array's null pointer.
pub struct Environment(&'static mut [*const c_char]);

impl Environment {
    /// # Safety
    /// `array` must be the array that the kernel made. No code of the program may run while the
    /// result lives.
    pub unsafe fn new(array: *mut *const c_char) -> Self {
        // SAFETY: the array ends with a null pointer, and nobody else is using it.
        unsafe {
            let length = (0..)
                .take_while(|&index| !array.add(index).read().is_null())
                .count();
            Self(slice::from_raw_parts_mut(array, length))
        }
    }

    /// Every entry, in order.
    pub fn entries(&self) -> impl Iterator<Item = &'static CStr> + Clone {
        // SAFETY: each entry is a C string that lasts as long as the process.
        self.0.iter().map(|&entry| unsafe { CStr::from_ptr(entry) })
    }

    /// The items of a list with colons. `prefix` is its variable's name and `=`.
    pub fn list(&self, prefix: &[u8]) -> impl Iterator<Item = &'static [u8]> + Clone + use<> {
        let value = self
            .entries()
            .find_map(|entry| entry.to_bytes().strip_prefix(prefix));
        value.unwrap_or_default().split(|&byte| byte == b':')
    }

    /// The hook's folder, with its last slash.
    pub fn hook_folder(&self) -> Option<&'static [u8]> {
        self.list(AUDIT)
            .find_map(|module| module.strip_suffix(names::HOOK.as_bytes()))
    }

    /// Keeps the hook out of the programs that this process executes. `LD_LIBRARY_PATH` stays.
    pub fn remove_hook(&mut self) -> Option<()> {
        let others = self
            .list(AUDIT)
            .filter(|module| !module.ends_with(names::HOOK.as_bytes()));
        let value = others.flat_map(|module| b":".iter().chain(module)).skip(1);
        let index = self
            .entries()
            .position(|entry| entry.to_bytes().starts_with(AUDIT))?;
        self.0[index] = text::c_string(AUDIT.iter().chain(value))?.as_ptr();
        Some(())
    }

    /// Takes the last two entries away. The null pointer moves up, and the two words that this
    /// frees become an entry of the auxiliary vector that means nothing.
    pub fn retract_two(&mut self) {
        const AT_IGNORE: usize = 1;
        if let [kept @ .., end, tag] = mem::take(&mut self.0) {
            (*end, *tag) = (ptr::null(), ptr::without_provenance(AT_IGNORE));
            self.0 = kept;
        }
    }
}
