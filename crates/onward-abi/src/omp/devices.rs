//! Devices and their memory. The host is the only one, unless LLVM's libomptarget has others.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use libc::EINVAL;
use onward_runtime::Thread;

use crate::{c_text, items};

/// `omp_initial_device`, which names the host whatever its number.
const INITIAL_DEVICE: i32 = -1;
/// `omp_invalid_device`, as GCC numbers it.
const INVALID_DEVICE: i32 = -4;
const HOST_UID: &CStr = c"OMP_INITIAL_DEVICE";

fn device_count() -> i32 {
    // SAFETY: the name is a string, and libomptarget defines it as such a function.
    unsafe {
        let count: Option<unsafe extern "C" fn() -> i32> = std::mem::transmute(libc::dlsym(
            libc::RTLD_DEFAULT,
            c"__tgt_get_num_devices".as_ptr(),
        ));
        count.map_or(0, |count| count())
    }
}

fn is_host(device: i32) -> bool {
    device == INITIAL_DEVICE || device == device_count()
}

/// One side of a rectangular copy.
#[derive(Clone, Copy)]
struct Side<'a> {
    start: *mut u8,
    offsets: &'a [usize],
    dimensions: &'a [usize],
}

impl Side<'_> {
    /// Row `index` of the rectangle's outermost dimension.
    fn row(self, element: usize, index: usize) -> Option<Self> {
        let row_size = self.dimensions[1..]
            .iter()
            .try_fold(element, |size, &count| size.checked_mul(count))?;
        let start = self
            .start
            .wrapping_add(self.offsets[0].checked_add(index)?.checked_mul(row_size)?);
        Some(Self {
            start,
            offsets: &self.offsets[1..],
            dimensions: &self.dimensions[1..],
        })
    }
}

unsafe fn copy_rectangle(
    to: Side<'_>,
    from: Side<'_>,
    element: usize,
    volume: &[usize],
) -> Option<()> {
    // SAFETY: the caller says that the rectangle lies within both arrays.
    unsafe {
        match *volume {
            [] => return None,
            [count] => to
                .row(element, 0)?
                .start
                .copy_from(from.row(element, 0)?.start, count.checked_mul(element)?),
            [count, ..] => (0..count).try_for_each(|index| {
                copy_rectangle(
                    to.row(element, index)?,
                    from.row(element, index)?,
                    element,
                    &volume[1..],
                )
            })?,
        }
    }
    Some(())
}

entry_points! {
    /// Also the number of the host.
    fn omp_get_num_devices() -> i32 {
        device_count()
    }

    fn omp_is_initial_device() -> i32 {
        1
    }

    fn omp_set_default_device(device: i32) {
        Thread::current().change_controls(|controls| controls.device = device);
    }

    fn omp_get_default_device() -> i32 {
        Thread::current().controls().device
    }

    fn omp_get_uid_from_device(device: i32) -> *const c_char {
        if is_host(device) { HOST_UID.as_ptr() } else { ptr::null() }
    }

    fn omp_get_device_from_uid(uid: *const c_char) -> i32 {
        // SAFETY: by the standard, it is a string.
        if unsafe { c_text(uid) } == HOST_UID.to_bytes() { INITIAL_DEVICE } else { INVALID_DEVICE }
    }

    /// Both kinds of pause end the calling thread's workers.
    fn omp_pause_resource(kind: i32, device: i32) -> i32 {
        // SAFETY: it has no preconditions.
        if is_host(device) { unsafe { omp_pause_resource_all(kind) } } else { -1 }
    }

    fn omp_pause_resource_all(kind: i32) -> i32 {
        if matches!(kind, 1 | 2) && Thread::current().pause() { 0 } else { -1 }
    }

    fn omp_target_alloc(size: usize, device: i32) -> *mut c_void {
        // SAFETY: it has no preconditions.
        if is_host(device) { unsafe { libc::malloc(size) } } else { ptr::null_mut() }
    }

    fn omp_target_free(block: *mut c_void, device: i32) {
        if is_host(device) {
            // SAFETY: by the standard, it is null or from `omp_target_alloc`.
            unsafe { libc::free(block) };
        }
    }

    fn omp_target_is_present(address: usize, device: i32) -> i32 {
        (address == 0 || is_host(device)).into()
    }

    fn omp_target_is_accessible(_address: usize, _size: usize, device: i32) -> i32 {
        is_host(device).into()
    }

    fn omp_get_mapped_ptr(address: usize, device: i32) -> usize {
        if is_host(device) { address } else { 0 }
    }

    /// Also for disassociating. The host's memory cannot stand for other memory of the host's.
    fn omp_target_associate_ptr() -> i32 {
        EINVAL
    }

    fn omp_target_memcpy(to: *mut u8, from: *const u8, size: usize, to_offset: usize, from_offset: usize, to_device: i32, from_device: i32) -> i32 {
        if !is_host(to_device) || !is_host(from_device) {
            return EINVAL;
        }
        // SAFETY: by the standard, both have that many bytes at their offsets.
        unsafe { to.wrapping_add(to_offset).copy_from(from.wrapping_add(from_offset), size) };
        0
    }

    fn omp_target_memcpy_rect(
        to: *mut u8, from: *mut u8, element: usize, depth: i32, volume: *const usize, to_offsets: *const usize,
        from_offsets: *const usize, to_dimensions: *const usize, from_dimensions: *const usize, to_device: i32, from_device: i32,
    ) -> i32 {
        if to.is_null() && from.is_null() {
            // The question of how many dimensions there can be.
            return i32::MAX;
        }
        if !is_host(to_device) || !is_host(from_device) {
            return EINVAL;
        }
        // SAFETY: by the standard, each list has an item for each dimension, and the rectangle fits.
        let copied = unsafe {
            let side = |start, offsets, dimensions| Side { start, offsets: items(offsets, depth), dimensions: items(dimensions, depth) };
            copy_rectangle(side(to, to_offsets, to_dimensions), side(from, from_offsets, from_dimensions), element, items(volume, depth))
        };
        copied.map_or(EINVAL, |()| 0)
    }
}
