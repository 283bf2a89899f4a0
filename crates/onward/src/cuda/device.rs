//! What the process keeps for each GPU that it uses.

use std::collections::HashMap;
use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use onward_offload::cuda::{self, Attribute, Awaited, Context, Function, Gpu, Memory, Stream};
use onward_runtime::blocking::Mutex;

use super::kernel::Program;
use super::nvrtc::Compiler;
use crate::{Error, Result};

/// The size of `onward::GridState`, which the entry points assert.
pub(super) const GRID_STATE_SIZE: usize = 256;

static DEVICES: Mutex<Vec<&'static Device>> = Mutex::new(Vec::new());

/// All of a GPU's work goes through one stream. So whatever is asked after a kernel's launch comes
/// after the kernel, which is why its borrows may end with the launch.
pub(super) struct Device {
    pub number: usize,
    pub context: Context,
    pub stream: Stream,
    pub multiprocessors: u32,
    capability: u32,
    /// The entry points of each program, by its text. They stay loaded.
    programs: Mutex<HashMap<String, Arc<[Function]>>>,
    /// Held while an operation puts its steps in the stream.
    pub scratch: Mutex<Scratch>,
    /// The label of the last kernel that was launched.
    pub latest: Mutex<Arc<str>>,
}

/// Memory that one operation after another uses.
pub(super) struct Scratch {
    pub grid_state: Memory,
    /// For the results of blocks.
    pub totals: Memory,
}

impl Device {
    pub fn get(number: usize) -> Result<&'static Self> {
        let mut devices = DEVICES.lock();
        if let Some(device) = devices.iter().find(|device| device.number == number) {
            return Ok(device);
        }
        let unavailable = |cause: cuda::Error| Error::Unavailable(cause.to_string());
        let gpus = Gpu::all().map_err(unavailable)?;
        let Some(&gpu) = gpus.get(number) else {
            let count = gpus.len();
            return Err(Error::Unavailable(format!(
                "there is no GPU {number}: the driver has {count}"
            )));
        };
        let device = Box::leak(Box::new(Self::open(number, gpu).map_err(unavailable)?));
        devices.push(device);
        Ok(device)
    }

    fn open(number: usize, gpu: Gpu) -> cuda::Result<Self> {
        let context = gpu.open()?;
        Ok(Self {
            number,
            stream: context.new_stream()?,
            multiprocessors: gpu.attribute(Attribute::Multiprocessors)?,
            capability: gpu.capability()?,
            programs: Mutex::default(),
            scratch: Mutex::new(Scratch {
                grid_state: context.allocate(GRID_STATE_SIZE)?,
                totals: context.allocate(Memory::ALIGNMENT)?,
            }),
            latest: Mutex::default(),
            context,
        })
    }

    /// The program's entry points, compiled if this is its first use. Threads that race to do so
    /// each compile it, and none waits.
    pub fn load(&self, label: &str, program: Program<'_>) -> Result<Arc<[Function]>> {
        if let Some(functions) = self.programs.lock().get(&program.text) {
            return Ok(functions.clone());
        }
        let cubin = Compiler::get()?.compile(program.kernel, &program.text, self.capability)?;
        let find = || -> cuda::Result<_> {
            // SAFETY: the image is a whole cubin.
            let module = unsafe { self.context.load(&cubin) }?;
            let named = |name: &CString| module.function(name);
            program.entries.iter().map(named).collect()
        };
        let functions = find().map_err(|cause| Error::device(label, cause))?;
        Ok(self
            .programs
            .lock()
            .entry(program.text)
            .or_insert(functions)
            .clone())
    }

    /// Waits for all of the GPU's work.
    pub fn finish(&self, label: &str) -> Result<()> {
        let latest = self.latest.lock().clone();
        let awaited = Awaited {
            label: latest.as_bytes(),
            ..Awaited::default()
        };
        self.stream.finish(awaited).map_err(|cause| {
            Error::device(
                label,
                format_args!("{cause}\n  the last kernel launched was {latest:?}"),
            )
        })
    }

    /// Refuses an operation on this GPU that needs something on another.
    pub fn require(&self, label: &str, what: &str, other: &Self) -> Result<()> {
        if ptr::eq(self, other) {
            return Ok(());
        }
        let (here, there) = (self.number, other.number);
        let cause =
            format!("{what:?} is on GPU {there}, not {here}\n  help: copy it through the host");
        Err(Error::mismatch(label, cause))
    }
}

/// Waits for every GPU that is in use.
pub(crate) fn finish_all(label: &str) -> Result<()> {
    let devices = DEVICES.lock().clone();
    devices.iter().try_for_each(|device| device.finish(label))
}
