//! The environment that the process was started with, before the C library has taken it over.

use core::ffi::{CStr, c_char};
use core::slice;

/// The kernel's array of `NAME=value` strings, which becomes the program's `environ`.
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
    pub fn entries(&self) -> impl Iterator<Item = &'static CStr> {
        // SAFETY: each entry is a C string that lasts as long as the process.
        self.0.iter().map(|&entry| unsafe { CStr::from_ptr(entry) })
    }

    /// The value of the variable whose name and `=` are `prefix`.
    pub fn get(&self, prefix: &[u8]) -> Option<&'static CStr> {
        let entry = self
            .entries()
            .find(|entry| entry.to_bytes().starts_with(prefix))?;
        Some(&entry[prefix.len()..])
    }

    /// Takes the last `count` entries away. The array must keep its length, since some runtimes
    /// find the auxiliary vector at its end, so their places go to copies of `filler`.
    pub fn retract(&mut self, count: usize, filler: &'static CStr) {
        self.0
            .iter_mut()
            .rev()
            .take(count)
            .for_each(|entry| *entry = filler.as_ptr());
    }
}
