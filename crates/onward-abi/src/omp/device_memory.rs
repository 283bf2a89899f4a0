//! The `omp_target_*` routines.

use libc::EINVAL;
use onward_offload::{Data, Direction, Error, Kind, Result};
use onward_runtime::{Thread, message};

use super::devices::{Use, slot};
use crate::gomp::depend::{Depend, Object};
use crate::gomp::target::{NOWAIT, spawn_work};
use crate::gomp::tasks::GOMP_taskwait_depend;
use crate::items;
use crate::offload::or_fail;

/// The number that a routine returns. It has no room for the reason, so that is printed.
fn status(result: Result<()>) -> i32 {
    result
        .inspect_err(|error| message::warn(error))
        .map_or(EINVAL, |()| 0)
}

fn device_address(host: usize, device: i32) -> Option<usize> {
    or_fail(Use::for_routine(device)?.device.device_address(host, 0))
}

fn accelerator(device: i32) -> Option<Use> {
    Use::for_routine(device).filter(|used| !used.device.is_host())
}

/// The two devices of a copy.
struct Route {
    to: Use,
    from: Use,
}

impl Route {
    fn new(to: i32, from: i32) -> Option<Self> {
        Some(Self {
            to: Use::for_routine(to)?,
            from: Use::for_routine(from)?,
        })
    }

    unsafe fn copy(&self, to: usize, from: usize, size: usize) -> Result<()> {
        // SAFETY: the caller says that both have that many bytes.
        let copy = |used: &Use, direction, host, device| unsafe {
            used.call(|call| call.copy(direction, Data { host, device, size }))
        };
        if self.from.device.is_host() {
            copy(&self.to, Direction::Upload, from, to)
        } else if self.to.device.is_host() {
            copy(&self.from, Direction::Download, to, from)
        } else if self.to.device.slot().number() == self.from.device.slot().number() {
            copy(&self.to, Direction::Within, from, to)
        } else {
            let mut between = vec![0u8; size];
            copy(
                &self.from,
                Direction::Download,
                between.as_mut_ptr() as usize,
                from,
            )?;
            copy(&self.to, Direction::Upload, between.as_ptr() as usize, to)
        }
    }

    /// Copies a rectangle, a row at a time.
    unsafe fn copy_rectangle(
        &self,
        [to, from]: [usize; 2],
        element: usize,
        axes: &[Axis],
    ) -> Result<()> {
        let overflow = || Error("the size of a rectangular copy overflows".into());
        let [axis, inner @ ..] = axes else {
            return Ok(());
        };
        let place = |side: usize, start: usize, index: usize| {
            let row = inner.iter().try_fold(element, |size, axis| {
                size.checked_mul(axis.dimensions[side])
            })?;
            start.checked_add(axis.offsets[side].checked_add(index)?.checked_mul(row)?)
        };
        let row = |index| {
            Ok([
                place(0, to, index).ok_or_else(overflow)?,
                place(1, from, index).ok_or_else(overflow)?,
            ])
        };
        // SAFETY: the caller says that the rectangle lies within both arrays.
        unsafe {
            if inner.is_empty() {
                let [to, from]: [usize; 2] = (row(0) as Result<_>)?;
                return self.copy(
                    to,
                    from,
                    axis.volume.checked_mul(element).ok_or_else(overflow)?,
                );
            }
            (0..axis.volume).try_for_each(|index| self.copy_rectangle(row(index)?, element, inner))
        }
    }
}

/// One dimension of a rectangular copy. The pairs are the destination's, then the source's.
struct Axis {
    volume: usize,
    offsets: [usize; 2],
    dimensions: [usize; 2],
}

unsafe fn axes(depth: i32, lists: [*const usize; 5]) -> Option<Vec<Axis>> {
    // SAFETY: by the standard, each list has an item for each dimension.
    let [volume, to_offsets, from_offsets, to_sizes, from_sizes] =
        lists.map(|list| unsafe { items(list, depth) });
    let axis = |index| {
        Some(Axis {
            volume: *volume.get(index)?,
            offsets: [*to_offsets.get(index)?, *from_offsets.get(index)?],
            dimensions: [*to_sizes.get(index)?, *from_sizes.get(index)?],
        })
    };
    (0..volume.len().max(1)).map(axis).collect()
}

/// Does a routine's work as a task that follows depend objects.
unsafe fn defer(
    count: i32,
    objects: *const Object,
    work: impl FnOnce() -> Result<()> + Send + 'static,
) -> i32 {
    // SAFETY: by the standard, there are that many objects.
    unsafe {
        let clause = Depend::of_objects(items(objects, count));
        if Thread::current().in_tool() {
            // A callback may come after the region's last barrier, or be about a new task itself.
            GOMP_taskwait_depend(Depend(clause.as_ptr()));
            or_fail(work());
        } else {
            spawn_work(NOWAIT, Depend(clause.as_ptr()), move || or_fail(work()));
        }
    }
    0
}

entry_points! {
    fn omp_target_alloc(size: usize, device: i32) -> usize {
        defer_to_libomptarget!(c"omp_target_alloc"(size, device));
        let used = Use::for_routine(device).filter(|_| size != 0);
        // SAFETY: it names no memory.
        used.and_then(|used| or_fail(unsafe { used.call(|call| call.allocate(size)) })).unwrap_or(0)
    }

    fn omp_target_free(block: usize, device: i32) {
        defer_to_libomptarget!(c"omp_target_free"(block, device));
        if let Some(used) = Use::for_routine(device).filter(|_| block != 0) {
            // SAFETY: by the standard, it is from `omp_target_alloc`.
            status(unsafe { used.call(|call| call.free(block)) });
        }
    }

    fn omp_target_is_present(address: usize, device: i32) -> i32 {
        defer_to_libomptarget!(c"omp_target_is_present"(address, device));
        (address == 0 || device_address(address, device).is_some()).into()
    }

    fn omp_target_is_accessible(address: usize, size: usize, device: i32) -> i32 {
        (address != 0 && size != 0 && slot(device).is_some_and(|slot| slot.kind() == Kind::Host)).into()
    }

    fn omp_get_mapped_ptr(address: usize, device: i32) -> usize {
        defer_to_libomptarget!(c"omp_get_mapped_ptr"(address, device));
        device_address(address, device).unwrap_or(0)
    }

    fn omp_target_associate_ptr(host: usize, start: usize, size: usize, offset: usize, device: i32) -> i32 {
        defer_to_libomptarget!(c"omp_target_associate_ptr"(host, start, size, offset, device));
        let Some(used) = accelerator(device) else { return EINVAL };
        let data = Data { host, device: start.wrapping_add(offset), size };
        if or_fail(used.device.device_address(host, size)) == Some(data.device) {
            return 0;
        }
        // SAFETY: it reads no memory.
        status(unsafe { used.call(|call| call.associate(data)) })
    }

    fn omp_target_disassociate_ptr(host: usize, device: i32) -> i32 {
        defer_to_libomptarget!(c"omp_target_disassociate_ptr"(host, device));
        // SAFETY: it reads no memory.
        accelerator(device).map_or(EINVAL, |used| status(unsafe { used.call(|call| call.disassociate(host)) }))
    }

    fn omp_target_memcpy(to: usize, from: usize, size: usize, to_offset: usize, from_offset: usize, to_device: i32, from_device: i32) -> i32 {
        defer_to_libomptarget!(c"omp_target_memcpy"(to, from, size, to_offset, from_offset, to_device, from_device));
        let Some(route) = Route::new(to_device, from_device) else { return EINVAL };
        // SAFETY: by the standard, both have that many bytes at their offsets.
        status(unsafe { route.copy(to.wrapping_add(to_offset), from.wrapping_add(from_offset), size) })
    }

    fn omp_target_memcpy_async(
        to: usize, from: usize, size: usize, to_offset: usize, from_offset: usize, to_device: i32, from_device: i32,
        count: i32, objects: *const Object,
    ) -> i32 {
        defer_to_libomptarget!(c"omp_target_memcpy_async"(to, from, size, to_offset, from_offset, to_device, from_device, count, objects));
        let Some(route) = Route::new(to_device, from_device) else { return EINVAL };
        // SAFETY: by the standard, both have that many bytes at their offsets until the task is done.
        unsafe { defer(count, objects, move || route.copy(to.wrapping_add(to_offset), from.wrapping_add(from_offset), size)) }
    }

    /// With two null pointers, it asks how many dimensions there can be.
    fn omp_target_memcpy_rect(
        to: usize, from: usize, element: usize, depth: i32, volume: *const usize, to_offsets: *const usize,
        from_offsets: *const usize, to_sizes: *const usize, from_sizes: *const usize, to_device: i32, from_device: i32,
    ) -> i32 {
        defer_to_libomptarget!(c"omp_target_memcpy_rect"(to, from, element, depth, volume, to_offsets, from_offsets, to_sizes, from_sizes, to_device, from_device));
        if to == 0 && from == 0 {
            return i32::MAX;
        }
        // SAFETY: by the standard, the lists describe a rectangle that lies within both arrays.
        unsafe {
            let copy = Route::new(to_device, from_device).zip(axes(depth, [volume, to_offsets, from_offsets, to_sizes, from_sizes]));
            copy.map_or(EINVAL, |(route, axes)| status(route.copy_rectangle([to, from], element, &axes)))
        }
    }

    fn omp_target_memcpy_rect_async(
        to: usize, from: usize, element: usize, depth: i32, volume: *const usize, to_offsets: *const usize,
        from_offsets: *const usize, to_sizes: *const usize, from_sizes: *const usize, to_device: i32, from_device: i32,
        count: i32, objects: *const Object,
    ) -> i32 {
        defer_to_libomptarget!(c"omp_target_memcpy_rect_async"(to, from, element, depth, volume, to_offsets, from_offsets, to_sizes, from_sizes, to_device, from_device, count, objects));
        if to == 0 && from == 0 {
            return i32::MAX;
        }
        // SAFETY: as above, until the task is done.
        unsafe {
            let copy = Route::new(to_device, from_device).zip(axes(depth, [volume, to_offsets, from_offsets, to_sizes, from_sizes]));
            copy.map_or(EINVAL, |(route, axes)| defer(count, objects, move || route.copy_rectangle([to, from], element, &axes)))
        }
    }

    fn omp_target_memset(start: usize, byte: i32, size: usize, device: i32) -> usize {
        defer_to_libomptarget!(c"omp_target_memset"(start, byte, size, device));
        if let Some(used) = Use::for_routine(device) {
            // SAFETY: by the standard, it has that many bytes.
            or_fail(unsafe { used.call(|call| call.fill(start, byte as u8, size)) });
        }
        start
    }

    fn omp_target_memset_async(start: usize, byte: i32, size: usize, device: i32, count: i32, objects: *const Object) -> usize {
        defer_to_libomptarget!(c"omp_target_memset_async"(start, byte, size, device, count, objects));
        if let Some(used) = Use::for_routine(device) {
            // SAFETY: by the standard, it has that many bytes until the task is done.
            unsafe { defer(count, objects, move || used.call(|call| call.fill(start, byte as u8, size))) };
        }
        start
    }
}
