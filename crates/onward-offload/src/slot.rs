//! The devices that the process has, and starting and stopping them.

use std::env;
use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arc_swap::ArcSwapOption;
use onward_runtime::blocking::Mutex;
use onward_runtime::{OnceBox, message};

use crate::backend::Backend;
use crate::cuda::{self, Gpu};
use crate::emulated::{self, Emulated};
use crate::error::bail;
use crate::events::observe;
use crate::host::Host;
use crate::nvptx::{Nvptx, clang};
use crate::{Device, Event, Observer, Result, images};

/// The variable that says which kind of accelerator a program has: `host`, `emulated` or `nvidia`.
pub const DEVICE_VARIABLE: &str = "ONWARD_DEVICE";

/// A kind of device.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    /// The host itself.
    Host,
    /// The host's code, with memory and queues of its own.
    Emulated,
    /// An Nvidia GPU.
    Nvidia,
}

/// A device, whether it has started or not.
pub struct Slot {
    kind: Kind,
    number: u32,
    gpu: Option<Gpu>,
    running: ArcSwapOption<Device>,
    starting: Mutex<()>,
    /// Whether it has begun to start, and whether that was before a fork. Both are relaxed: the
    /// first is read only by a child, which has one thread then, and the second is written only
    /// there.
    in_use: AtomicBool,
    left_in_parent: AtomicBool,
    description: OnceBox<Description>,
}

/// What a device is.
pub struct Description {
    /// Its product name.
    pub name: CString,
    /// Who made it.
    pub vendor: CString,
    /// The name and version of its driver.
    pub driver: CString,
    /// What tells it from any other device of the machine's.
    pub uid: CString,
    /// The bytes of memory that it has of its own.
    pub memory: usize,
}

static HOST: Slot = Slot::new(Kind::Host, 0, None);
static EMULATED: Slot = Slot::new(Kind::Emulated, 0, None);
static GPUS: OnceBox<cuda::Result<Vec<Slot>>> = OnceBox::new();

/// The host, as a device.
pub fn host() -> &'static Slot {
    &HOST
}

/// The machine's GPUs. Asking loads the driver.
pub fn gpus() -> Result<&'static [Slot]> {
    let slot = |(gpu, number)| Slot::new(Kind::Nvidia, number, Some(gpu));
    let find = || Ok(Gpu::all()?.into_iter().zip(0..).map(slot).collect());
    Ok(GPUS.get_or_init(find).as_deref().map_err(Clone::clone)?)
}

fn chosen() -> Result<Option<Kind>> {
    static CHOICE: OnceBox<String> = OnceBox::new();
    let read = || {
        env::var_os(DEVICE_VARIABLE)
            .unwrap_or_default()
            .to_string_lossy()
            .into()
    };
    match CHOICE.get_or_init(read).as_str() {
        "" => Ok(None),
        "host" => Ok(Some(Kind::Host)),
        "emulated" => Ok(Some(Kind::Emulated)),
        "nvidia" => Ok(Some(Kind::Nvidia)),
        other => bail!("{DEVICE_VARIABLE} is {other:?}, and must be host, emulated or nvidia"),
    }
}

/// Whether the user has chosen the emulated device.
pub fn is_emulated() -> Result<bool> {
    Ok(chosen()? == Some(Kind::Emulated))
}

/// The devices other than the host, all of one kind. Unless they are `asked_for`, GPUs count only
/// in a program that has code for them, so that others never load the driver.
pub fn accelerators(asked_for: bool) -> Result<&'static [Slot]> {
    match chosen()? {
        Some(Kind::Host) => Ok(&[]),
        Some(Kind::Emulated) => Ok(std::slice::from_ref(&EMULATED)),
        Some(Kind::Nvidia) => gpus(),
        None if asked_for => Ok(gpus().unwrap_or_default()),
        None if images::registered().is_some() => Ok(if_any_fits(gpus().unwrap_or_default())),
        None => {
            if let Some(version) = images::take_refused()
                && gpus().is_ok()
            {
                message::warn(format_args!(
                    "the program's GPU code is in a layout that Onward cannot read \
                     ({version:#x}), so it runs on the host; `onward run --runtime system` keeps \
                     libgomp"
                ));
            }
            Ok(&[])
        }
    }
}

/// No GPUs, if the program has code only for other architectures than theirs.
fn if_any_fits(slots: &[Slot]) -> &[Slot] {
    let images = images::registered();
    let has_code = |gpu| images::each(&images).any(|image| clang::fits(image, gpu));
    let fits = slots.iter().filter_map(Slot::gpu).any(has_code);
    if fits || images::each(&images).next().is_none() {
        slots
    } else {
        &[]
    }
}

/// The accelerators that are running.
pub fn running() -> impl Iterator<Item = &'static Slot> {
    known().filter(|slot| slot.running.load().is_some() && !slot.left_in_parent.load(Relaxed))
}

fn known() -> impl Iterator<Item = &'static Slot> {
    GPUS.get()
        .into_iter()
        .flatten()
        .flatten()
        .chain([&EMULATED])
}

/// A child has neither the threads of the emulated device nor a working CUDA driver, and may have
/// inherited a lock. So it is kept away from any accelerator that the parent used.
extern "C" fn in_child() {
    for slot in known() {
        slot.left_in_parent
            .store(slot.in_use.load(Relaxed), Relaxed);
    }
}

impl Slot {
    const fn new(kind: Kind, number: u32, gpu: Option<Gpu>) -> Self {
        Self {
            kind,
            number,
            gpu,
            running: ArcSwapOption::const_empty(),
            starting: Mutex::new(()),
            in_use: AtomicBool::new(false),
            left_in_parent: AtomicBool::new(false),
            description: OnceBox::new(),
        }
    }

    /// Its kind.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Its number among the devices of its kind.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// The GPU, if it is one.
    pub fn gpu(&self) -> Option<&Gpu> {
        self.gpu.as_ref()
    }

    /// What it is. Asking does not start it.
    pub fn description(&self) -> Result<&Description> {
        if let Some(description) = self.description.get() {
            return Ok(description);
        }
        let text = |text: String| CString::new(text).unwrap_or_default();
        let own = |name: &CStr, vendor: &CStr, uid: &CStr, memory| Description {
            name: name.into(),
            vendor: vendor.into(),
            driver: c"1.0".into(),
            uid: uid.into(),
            memory,
        };
        let description = match (self.gpu, self.kind) {
            (Some(gpu), _) => {
                let (major, minor) = cuda::driver_version()?;
                Description {
                    driver: text(format!("CUDA Driver {major}.{minor}")),
                    ..own(&gpu.name()?, c"Nvidia", &text(gpu.uuid()?), gpu.memory()?)
                }
            }
            (None, Kind::Emulated) => own(c"Emulated", c"Onward", c"EMULATED", emulated::memory()),
            // Programs tell the host from an accelerator by the names that libgomp gives it.
            (None, _) => own(c"GOMP", c"GNU", c"OMP_INITIAL_DEVICE", 0),
        };
        Ok(self.description.get_or_init(|| description))
    }

    pub(crate) fn check_process(&self) -> Result<()> {
        if self.left_in_parent.load(Relaxed) {
            bail!(
                "a forked child cannot use a device that its parent has started: fork before the \
                 first use of the device, or have the child run a new program"
            );
        }
        Ok(())
    }

    /// The device, if it has started.
    pub fn running(&self) -> Result<Option<Arc<Device>>> {
        self.check_process()?;
        Ok(self.running.load_full())
    }

    /// The device, which is started if need be.
    pub fn start(&'static self, observer: Option<&dyn Observer>) -> Result<Arc<Device>> {
        if let Some(device) = self.running()? {
            return Ok(device);
        }
        if self.kind == Kind::Host {
            // It takes no lock, so that a child of any fork can use it. One is as good as another.
            let device = Arc::new(Device::new(self, Arc::new(Host))?);
            self.running.store(Some(device.clone()));
            return Ok(device);
        }
        static FORK_HANDLER: OnceBox<i32> = OnceBox::new();
        // SAFETY: the library is never unloaded, and the handler may run more than once.
        FORK_HANDLER.get_or_init(|| unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
        self.in_use.store(true, Relaxed);
        if self.starting.is_held_by_caller() {
            bail!(
                "GPU {} cannot be used from inside the driver call that starts it",
                self.number
            );
        }
        let starting = self.starting.lock_as(onward_waits::Kind::StartUp);
        if let Some(device) = self.running()? {
            return Ok(device);
        }
        let backend: Arc<dyn Backend> = match self.gpu {
            Some(gpu) => Arc::new(Nvptx::open(gpu, self.number)?),
            None => Arc::new(Emulated::default()),
        };
        let device = Arc::new(Device::new(self, backend)?);
        self.running.store(Some(device.clone()));
        drop(starting);
        observe(observer, Event::Started(self), || ());
        Ok(device)
    }

    /// Waits for the device's work, shuts it down, and frees all of its memory.
    pub fn stop(&self) -> Result<()> {
        self.check_process()?;
        self.running
            .swap(None)
            .map_or(Ok(()), |device| device.drain())
    }
}
