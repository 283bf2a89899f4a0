//! OpenMP's devices: the accelerators from zero up, and then the host. In a program that uses
//! LLVM's libomptarget, and not [Onward's stand-in](crate::tgt), they are that library's, and
//! only their number is asked of us.

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use onward_offload::{Call, Device, Kernel, Kind, Model, Observer, Region, Result, Slot};
use onward_runtime::settings::{Offload, settings};
use onward_runtime::{Thread, message};

use super::libomptarget;
use crate::c_text;
use crate::offload::or_fail;
use crate::ompt::devices::{Construct, Reporter, finalize};

/// `omp_initial_device`, which names the host whatever its number.
const INITIAL_DEVICE: i32 = -1;
/// `omp_invalid_device`, as GCC numbers it.
const INVALID_DEVICE: i32 = -4;
/// `omp_default_device`, likewise.
const DEFAULT_DEVICE: i32 = -5;
/// What GCC passes for a construct that names no device.
const UNNAMED: i32 = -1;
/// What it passes if the `if` clause is false, or the construct names `omp_initial_device`.
const HOST_FALLBACK: i32 = -2;

// The values of `omp_pause_resource_t`.
const SOFT_PAUSE: i32 = 1;
const HARD_PAUSE: i32 = 2;

/// Whether the program has called `omp_set_default_device`. Relaxed: it carries no data.
static DEFAULT_WAS_SET: AtomicBool = AtomicBool::new(false);

pub(crate) fn accelerators() -> &'static [Slot] {
    match settings().offload {
        Offload::Disabled => &[],
        _ => match or_fail(onward_offload::accelerators(false)) {
            // The routines are libomptarget's, so the numbers of the devices must be too.
            [slot] if slot.kind() == Kind::Emulated && libomptarget::is_present() => &[],
            all => all,
        },
    }
}

fn device_count() -> i32 {
    if let count @ 1.. = accelerators().len() {
        return count as i32;
    }
    defer_to_libomptarget!(c"omp_get_num_devices"());
    0
}

/// Where offloading is mandatory and impossible, it is no device at all, unless the user has named
/// one.
fn default_device() -> i32 {
    let is_void = settings().offload == Offload::Mandatory
        && !DEFAULT_WAS_SET.load(Relaxed)
        && settings().device_variable("OMP_DEFAULT_DEVICE").is_empty()
        && device_count() == 0;
    if is_void {
        INVALID_DEVICE
    } else {
        Thread::current().controls().device
    }
}

/// The device that a routine's argument names.
pub(super) fn slot(number: i32) -> Option<&'static Slot> {
    let number = if number == DEFAULT_DEVICE {
        default_device()
    } else {
        number
    };
    let accelerator = usize::try_from(number)
        .ok()
        .and_then(|index| accelerators().get(index));
    accelerator.or_else(|| {
        (number == INITIAL_DEVICE || number == device_count()).then(onward_offload::host)
    })
}

/// The accelerator that a construct runs on, or `None` for the host.
fn accelerator(named: i32) -> Option<&'static Slot> {
    let number = match named {
        HOST_FALLBACK => return None,
        UNNAMED | DEFAULT_DEVICE => default_device(),
        _ => named,
    };
    let (all, offload) = (accelerators(), settings().offload);
    let count = all.len();
    match usize::try_from(number) {
        Ok(index) if index < count => return Some(&all[index]),
        _ if count == 0 && number == INVALID_DEVICE && offload == Offload::Mandatory => {
            message::fail(
                "OMP_TARGET_OFFLOAD is MANDATORY, but there is no device to run a `target` \
                 construct on; `onward info` lists the devices",
            )
        }
        Ok(index) if index == count => return None,
        _ if number == INITIAL_DEVICE || offload == Offload::Disabled => return None,
        _ => {}
    }
    if offload == Offload::Mandatory || number == INVALID_DEVICE {
        message::fail(format_args!(
            "a `target` construct is for device {number}, but the number of devices is {count}"
        ));
    }
    None
}

/// A construct or routine, and the device that it uses.
pub(crate) struct DeviceUse {
    pub device: Arc<Device>,
    reporter: Option<Reporter>,
}

fn observer(reporter: &Option<Reporter>) -> Option<&dyn Observer> {
    reporter.as_ref().map(|reporter| reporter as _)
}

impl DeviceUse {
    pub fn new(device: Arc<Device>, construct: Construct) -> Self {
        Self {
            reporter: Reporter::new(construct, false, device.slot(), device_count),
            device,
        }
    }

    fn start(slot: &'static Slot, construct: Construct, nowait: bool) -> Self {
        let reporter = Reporter::new(construct, nowait, slot, device_count);
        Self {
            device: or_fail(slot.start(observer(&reporter))),
            reporter,
        }
    }

    /// Gives `None` if the construct runs on the host.
    pub fn for_construct(construct: Construct, device: i32, nowait: bool) -> Option<Self> {
        accelerator(device).map(|slot| Self::start(slot, construct, nowait))
    }

    /// Gives `None` if there is no such device.
    pub fn for_routine(device: i32) -> Option<Self> {
        slot(device).map(|slot| Self::start(slot, Construct::Routine, false))
    }

    pub fn prepare(&self, region: Region) -> Result<Option<Kernel>> {
        self.device.prepare(region, observer(&self.reporter))
    }

    /// # Safety
    ///
    /// As for [`Device::call`].
    pub unsafe fn call<R>(&self, work: impl FnOnce(&Call<'_>) -> Result<R>) -> Result<R> {
        // SAFETY: passed on from the caller.
        unsafe { self.call_as(Model::OpenMp, work) }
    }

    /// # Safety
    ///
    /// As for [`Device::call`].
    pub unsafe fn call_as<R>(
        &self,
        model: Model,
        work: impl FnOnce(&Call<'_>) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: passed on from the caller.
        let call = unsafe { self.device.call(model, None, observer(&self.reporter)) }?;
        match &self.reporter {
            Some(reporter) => reporter.around(|| work(&call)),
            None => work(&call),
        }
    }
}

/// Shuts an accelerator down, and frees its memory.
fn stop(slot: &Slot) -> Result<()> {
    if slot.running()?.is_some() {
        slot.stop()?;
        finalize(slot);
    }
    Ok(())
}

pub(super) fn uid_of_device(device: i32) -> Option<&'static CStr> {
    Some(&slot(device)?.description().ok()?.uid)
}

pub(super) fn device_of_uid(uid: &[u8]) -> i32 {
    let has_it = |&device: &i32| uid_of_device(device).is_some_and(|own| own.to_bytes() == uid);
    (INITIAL_DEVICE..accelerators().len() as i32)
        .find(has_it)
        .unwrap_or(INVALID_DEVICE)
}

entry_points!(
    /// Also the number of the host.
    fn omp_get_num_devices() -> i32 {
        device_count()
    }

    /// On a GPU this is the compiler's own, so the only device that can ask is the one emulated device.
    fn omp_get_device_num() -> i32 {
        if Thread::current().controls().on_device {
            0
        } else {
            device_count()
        }
    }

    fn omp_is_initial_device() -> i32 {
        (!Thread::current().controls().on_device).into()
    }

    fn omp_set_default_device(device: i32) {
        if device != DEFAULT_DEVICE {
            DEFAULT_WAS_SET.store(true, Relaxed);
            Thread::current().change_controls(|controls| controls.device = device);
        }
    }

    fn omp_get_default_device() -> i32 {
        default_device()
    }

    fn omp_get_uid_from_device(device: i32) -> *const c_char {
        uid_of_device(device).map_or(ptr::null(), CStr::as_ptr)
    }

    fn omp_get_device_from_uid(uid: *const c_char) -> i32 {
        // SAFETY: by the standard, it is a string.
        device_of_uid(unsafe { c_text(uid) })
    }

    /// On the host, both kinds of pause end the calling thread's workers. A hard pause of an
    /// accelerator shuts it down, and frees its memory.
    fn omp_pause_resource(kind: i32, device: i32) -> i32 {
        let pause = |slot: &Slot| match slot.kind() {
            Kind::Host => Thread::current().pause(),
            _ => kind == SOFT_PAUSE || !Thread::current().in_tool() && stop(slot).is_ok(),
        };
        let paused = matches!(kind, SOFT_PAUSE | HARD_PAUSE) && slot(device).is_some_and(pause);
        if paused { 0 } else { -1 }
    }

    fn omp_pause_resource_all(kind: i32) -> i32 {
        let mut devices = [INITIAL_DEVICE]
            .into_iter()
            .chain(onward_offload::running().map(|slot| slot.number() as i32));
        // SAFETY: it has no preconditions.
        if devices.all(|device| unsafe { omp_pause_resource(kind, device) } == 0) {
            0
        } else {
            -1
        }
    }
);
