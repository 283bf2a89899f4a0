//! `target` constructs, run on the host, where there is nothing to map.

use std::alloc::Layout;

use onward_runtime::settings::{NO_LIMIT, Offload, settings};
use onward_runtime::{Flags, Thread, message};
use smallvec::SmallVec;

use super::depend::Depend;
use super::parallel::job;
use super::tasks::{GOMP_taskwait_depend, GOMP_taskwait_depend_nowait};
use crate::items;

const NOWAIT: u32 = 1;
/// The low byte of the kind of a variable that the region gets a copy of. The high byte is the
/// logarithm of its alignment.
const FIRSTPRIVATE: u16 = 0x0c;
/// The device of a construct whose `if` clause is false.
const HOST_FALLBACK: i32 = -2;
/// The device of a construct that names none.
const DEFAULT_DEVICE: i32 = -1;

/// The start of a region's task. The addresses of its variables follow, and then the copies.
#[repr(C)]
struct Region {
    code: usize,
    thread_limit: u32,
}

unsafe extern "C" fn run(region: *const Region) {
    // SAFETY: `GOMP_target_ext` laid the task out, and by the ABI the function takes the addresses.
    unsafe {
        Thread::current().run_afresh(
            (*region).thread_limit,
            &job((*region).code, region.add(1) as usize),
        )
    };
}

fn check_device(device: i32) {
    let device = if device == DEFAULT_DEVICE {
        Thread::current().controls().device
    } else {
        device
    };
    if settings().offload == Offload::Mandatory && device != HOST_FALLBACK && device != 0 {
        message::fail(
            "OMP_TARGET_OFFLOAD is MANDATORY, but there is no device to run a `target` construct on",
        );
    }
}

/// Finds the `thread_limit` among a region's arguments. Each is a word with a device, an id and a value,
/// or a flag that says that the value follows; zero ends them.
unsafe fn thread_limit(mut arguments: *const isize) -> u32 {
    const VALUE_FOLLOWS: isize = 1 << 7;
    const THREAD_LIMIT_FOR_ALL: isize = 2 << 8;
    // SAFETY: by the ABI, the list is null or ends in zero.
    unsafe {
        while let Some(&word) = arguments.as_ref().filter(|&&word| word != 0) {
            let follows = word & VALUE_FOLLOWS != 0;
            if word & 0xffff & !VALUE_FOLLOWS == THREAD_LIMIT_FOR_ALL {
                let value = if follows {
                    *arguments.add(1)
                } else {
                    word >> 16
                };
                return value.clamp(0, NO_LIMIT as isize) as u32;
            }
            arguments = arguments.add(1 + usize::from(follows));
        }
    }
    0
}

entry_points! {
    fn GOMP_target_ext(
        device: i32, code: usize, count: usize, addresses: *const usize, sizes: *const usize,
        kinds: *const u16, flags: u32, depend: Depend, arguments: *const isize,
    ) {
        check_device(device);
        let thread = Thread::current();
        // SAFETY: by the ABI, each array has an item for each variable.
        let (addresses, sizes, kinds) = unsafe { (items(addresses, count), items(sizes, count), items(kinds, count)) };
        let too_large = || -> ! { message::fail("the private data of a `target` region is too large") };
        let mut layout = Layout::array::<usize>(count).and_then(|list| Layout::new::<Region>().extend(list)).unwrap_or_else(|_| too_large()).0;
        let mut copies = SmallVec::<[_; 8]>::new();
        for index in (0..count).filter(|&index| kinds[index] & 0xff == FIRSTPRIVATE && addresses[index] != 0) {
            let grown = Layout::from_size_align(sizes[index], 1 << (kinds[index] >> 8)).and_then(|copy| layout.extend(copy));
            let (grown, offset) = grown.unwrap_or_else(|_| too_large());
            layout = grown;
            copies.push((index, offset));
        }
        let task = thread.new_task(layout, Flags::TARGET | Flags::UNDEFERRED.when(flags & NOWAIT == 0));
        let (region, mut dependences) = (task.data().cast::<Region>(), SmallVec::new());
        // SAFETY: the layout has room for all that is written, and by the ABI the sizes are right.
        unsafe {
            region.write(Region { code, thread_limit: thread_limit(arguments) });
            let own = region.add(1).cast::<usize>();
            own.copy_from_nonoverlapping(addresses.as_ptr(), count);
            for (index, offset) in copies {
                let copy = region.cast::<u8>().add(offset);
                copy.copy_from_nonoverlapping(addresses[index] as *const u8, sizes[index]);
                own.add(index).write(copy as usize);
            }
            task.set_body(run as *const () as usize, 0, region as usize);
            depend.decode(&mut dependences);
        }
        thread.spawn(task, &dependences);
    }

    /// The same from GCC before 6.
    fn GOMP_target(device: i32, code: usize, _table: usize, _count: usize, addresses: usize) {
        check_device(device);
        // SAFETY: by the ABI, the function takes the addresses.
        unsafe { Thread::current().run_afresh(0, &job(code, addresses)) };
    }

    /// `target update`, `enter data` and `exit data`, of which only the dependences remain.
    fn GOMP_target_update_ext(device: i32, _count: usize, _addresses: usize, _sizes: usize, _kinds: usize, flags: u32, depend: Depend) {
        check_device(device);
        // SAFETY: by the ABI, it is a clause or null.
        unsafe { if flags & NOWAIT != 0 { GOMP_taskwait_depend_nowait(depend) } else { GOMP_taskwait_depend(depend) } }
    }

    fn GOMP_target_data_ext(device: i32) {
        check_device(device);
    }

    fn GOMP_target_end_data() {}

    /// On the host, a function is its own device version.
    fn GOMP_target_map_indirect_ptr(function: usize) -> usize {
        function
    }

    /// The host has no foreign runtime, so every object is `omp_interop_none`.
    fn GOMP_interop(
        _device: i32, inits: i32, init: *const *mut usize, _kinds: usize, _preferences: usize,
        _uses: i32, _used: usize, destroys: i32, destroy: *const *mut usize, _flags: u32, depend: Depend,
    ) {
        // SAFETY: by the ABI, the clause may be null, and each list points to that many objects.
        unsafe {
            GOMP_taskwait_depend(depend);
            items(init, inits).iter().chain(items(destroy, destroys)).for_each(|object| object.write(0));
        }
    }
}
