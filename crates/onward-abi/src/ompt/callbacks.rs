//! The callbacks that the tool has registered, and their types.
//!
//! A code address is a `usize` here, and an enumeration an `i32`. The types are safe to call
//! because the tool vouches for its functions when it registers them.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use onward_runtime::tool::{Endpoint, Frames, Mutex};

use super::Data;

/// The last number of `ompt_callbacks_t`.
const LAST: usize = 37;

/// By number; zero where there is none. Release and acquire show a callback what the tool prepared
/// before it registered that.
static REGISTERED: [AtomicUsize; LAST + 1] = [const { AtomicUsize::new(0) }; LAST + 1];

/// One kind of callback, whose type is the function pointer `F`.
pub(crate) struct Callback<F>(usize, PhantomData<F>);

impl<F: Copy> Callback<F> {
    /// # Safety
    ///
    /// `F` is the type that the standard gives to callback `number`.
    pub const unsafe fn new(number: usize) -> Self {
        Self(number, PhantomData)
    }

    /// The tool's function, if it has registered one.
    pub fn get(&self) -> Option<F> {
        let address = REGISTERED[self.0].load(Acquire);
        // SAFETY: the tool registered a function of this type.
        (address != 0).then(|| unsafe { std::mem::transmute_copy(&address) })
    }
}

/// Defines callbacks from their numbers and parameters, which must be the standard's.
macro_rules! callbacks {
    ($($name:ident = $number:literal: fn($($parameter:ty),*) $(-> $result:ty)?;)*) => {$(
        pub(super) const $name:
            $crate::ompt::callbacks::Callback<extern "C" fn($($parameter),*) $(-> $result)?> =
            // SAFETY: the row gives the standard's type.
            unsafe { $crate::ompt::callbacks::Callback::new($number) };
    )*};
}

pub(super) use callbacks;

/// An `ompt_dependence_t`.
#[repr(C)]
pub(super) struct Dependence {
    pub variable: u64,
    pub kind: i32,
}

callbacks! {
    THREAD_BEGIN = 1: fn(i32, Data);
    THREAD_END = 2: fn(Data);
    PARALLEL_BEGIN = 3: fn(Data, *const Frames, Data, u32, u32, usize);
    PARALLEL_END = 4: fn(Data, Data, u32, usize);
    TASK_CREATE = 5: fn(Data, *const Frames, Data, u32, i32, usize);
    TASK_SCHEDULE = 6: fn(Data, i32, Data);
    IMPLICIT_TASK = 7: fn(Endpoint, Data, Data, u32, u32, u32);
    CONTROL_TOOL = 11: fn(u64, u64, usize, usize) -> i32;
    SYNC_REGION_WAIT = 16: fn(i32, Endpoint, Data, Data, usize);
    MUTEX_RELEASED = 17: fn(Mutex, usize, usize);
    DEPENDENCES = 18: fn(Data, *const Dependence, i32);
    TASK_DEPENDENCE = 19: fn(Data, Data);
    WORK = 20: fn(i32, Endpoint, Data, Data, u64, usize);
    MASKED = 21: fn(Endpoint, Data, Data, usize);
    SYNC_REGION = 23: fn(i32, Endpoint, Data, Data, usize);
    LOCK_INIT = 24: fn(Mutex, u32, u32, usize, usize);
    LOCK_DESTROY = 25: fn(Mutex, usize, usize);
    MUTEX_ACQUIRE = 26: fn(Mutex, u32, u32, usize, usize);
    MUTEX_ACQUIRED = 27: fn(Mutex, usize, usize);
    NEST_LOCK = 28: fn(Endpoint, usize, usize);
    FLUSH = 29: fn(Data, usize);
    CANCEL = 30: fn(Data, i32, usize);
    REDUCTION = 31: fn(i32, Endpoint, Data, Data, usize);
    DISPATCH = 32: fn(Data, Data, i32, usize);
    ERROR = 37: fn(i32, *const u8, usize, usize);
}

/// The callbacks about devices, by the names under which libomptarget asks for them.
const OF_DEVICES: [(&CStr, usize); 12] = [
    (c"ompt_callback_target", 8),
    (c"ompt_callback_target_data_op", 9),
    (c"ompt_callback_target_submit", 10),
    (c"ompt_callback_device_initialize", 12),
    (c"ompt_callback_device_finalize", 13),
    (c"ompt_callback_device_load", 14),
    (c"ompt_callback_device_unload", 15),
    (c"ompt_callback_target_map", 22),
    (c"ompt_callback_target_emi", 33),
    (c"ompt_callback_target_data_op_emi", 34),
    (c"ompt_callback_target_submit_emi", 35),
    (c"ompt_callback_target_map_emi", 36),
];

/// The tool's function for the device callback `name`, or null.
pub(super) fn of_device(name: &[u8]) -> *const () {
    let row = OF_DEVICES.iter().find(|row| row.0.to_bytes() == name);
    row.map_or(0, |row| REGISTERED[row.1].load(Acquire)) as *const ()
}

fn slot(number: usize) -> Option<&'static AtomicUsize> {
    REGISTERED.get(number).filter(|_| number != 0)
}

/// `ompt_set_callback`. Null takes a callback away.
pub(super) extern "C" fn set(number: u32, callback: usize) -> i32 {
    // The values of `ompt_set_result_t`.
    const ERROR: i32 = 0;
    const NEVER: i32 = 1;
    const ALWAYS: i32 = 5;
    // `device_unload` and the two forms of `target_map`, which libomptarget does not make either.
    const NOT_MADE: [u32; 3] = [15, 22, 36];
    slot(number as usize).map_or(ERROR, |slot| {
        slot.store(callback, Release);
        if NOT_MADE.contains(&number) {
            NEVER
        } else {
            ALWAYS
        }
    })
}

/// `ompt_get_callback`.
pub(super) extern "C" fn get(number: u32, callback: Option<&mut usize>) -> i32 {
    let address = slot(number as usize).map_or(0, |slot| slot.load(Acquire));
    if let Some(callback) = callback.filter(|_| address != 0) {
        *callback = address;
    }
    (address != 0).into()
}

/// Forgets every callback.
pub(super) fn clear() {
    REGISTERED.iter().for_each(|slot| slot.store(0, Release));
}
