//! Refuses, when the library is loaded, a program that needs a symbol which it lacks.

use std::ffi::c_int;

use onward_loader::imports::Object;

/// The start of the loader's `struct r_debug`, from `<link.h>`.
#[repr(C)]
struct Rendezvous {
    _version: c_int,
    first: *const Object,
}

unsafe extern "C" {
    static _r_debug: Rendezvous;
}

/// The library's `DT_INIT`. Under `onward run` the hook has checked already, and goes on to check
/// what is loaded later. This is for programs that come by the library in another way.
#[unsafe(no_mangle)]
unsafe extern "C" fn onward_check_imports() {
    // SAFETY: the loader calls us, so its list of objects stands still.
    if let Some(program) = unsafe { _r_debug.first.as_ref() } {
        program.require_imports_from_here();
    }
}
