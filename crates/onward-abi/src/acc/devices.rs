//! The routines that choose devices and ask about them.

use std::ffi::{c_char, c_int};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use onward_offload::Slot;

use super::selection::{self, CURRENT, HOST, NONE, default_number};
use crate::offload::or_fail;

// The values of `acc_device_property_t`.
const MEMORY: i32 = 1;
const FREE_MEMORY: i32 = 2;
const NAME: i32 = 0x1_0001;
const VENDOR: i32 = 0x1_0002;
const DRIVER: i32 = 0x1_0003;

fn named(number: i32, device_type: i32) -> &'static Slot {
    match device_type {
        CURRENT => selection::current(),
        _ => selection::slot(device_type, number.try_into().ok()),
    }
}

entry_points!(
    fn acc_init(device_type: i32) {
        selection::select(device_type, None, true);
    }

    fn acc_shutdown(device_type: i32) {
        selection::shut_down(device_type);
    }

    fn acc_get_num_devices(device_type: i32) -> i32 {
        selection::slots(device_type).len() as i32
    }

    fn acc_set_device_type(device_type: i32) {
        selection::select(device_type, None, false);
    }

    fn acc_get_device_type() -> i32 {
        selection::current_type()
    }

    /// A negative number stands for the default, and no type for the current one.
    fn acc_set_device_num(number: i32, device_type: i32) {
        let device_type = if device_type == NONE {
            selection::type_of(selection::current())
        } else {
            device_type
        };
        let number = u32::try_from(number).ok();
        selection::select(device_type, number, false);
        if let Some(number) = number {
            default_number().store(number, Relaxed);
        }
    }

    fn acc_get_device_num(device_type: i32) -> i32 {
        let current = selection::current();
        let is_current = selection::slots(device_type)
            .iter()
            .any(|slot| ptr::eq(slot, current));
        (if is_current {
            current.number()
        } else {
            default_number().load(Relaxed)
        }) as i32
    }

    fn acc_get_property(number: i32, device_type: i32, property: i32) -> usize {
        let slot = named(number, device_type);
        match property {
            MEMORY => or_fail(slot.description()).memory,
            FREE_MEMORY => or_fail(slot.start(None).and_then(|device| device.free_memory())),
            _ => 0,
        }
    }

    fn acc_get_property_string(number: i32, device_type: i32, property: i32) -> *const c_char {
        let description = or_fail(named(number, device_type).description());
        match property {
            NAME => description.name.as_ptr(),
            VENDOR => description.vendor.as_ptr(),
            DRIVER => description.driver.as_ptr(),
            _ => ptr::null(),
        }
    }

    /// GCC mostly works this out as it compiles, so on the emulated device it has to say "host"
    /// too.
    fn acc_on_device(device_type: i32) -> i32 {
        matches!(device_type, NONE | HOST).into()
    }

    fn acc_get_current_cuda_device() -> Option<&'static c_int> {
        Some(selection::in_use()?.slot().gpu()?.id())
    }

    fn acc_get_current_cuda_context() -> usize {
        selection::in_use()
            .and_then(|device| device.context())
            .map_or(0, |context| context.handle())
    }
);
