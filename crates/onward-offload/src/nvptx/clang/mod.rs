//! The kernels that Clang 19 builds for a GPU.
//!
//! Each module has a finished cubin for each architecture, with LLVM's device library linked in. A
//! kernel takes its arguments as parameters, after a pointer to its *launch environment*, through
//! which its teams reduce. Every launch is in the default stream.

mod cubin;
mod library;
mod size;

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Arc;

use onward_runtime::blocking::Mutex;
use onward_runtime::settings::settings;
use smallvec::SmallVec;

use super::Nvptx;
use crate::cuda::{self, Function, Geometry, Gpu, Memory, Module};
use crate::error::bail;
use crate::images::{self, Cubins, Image, Variable};
use crate::{Error, Kernel, Region, Result, Shape, slot};
pub use cubin::architecture;
use cubin::{Capability, Cubin};
use library::{Library, Options, Routines};
use size::{Request, Room, Traits};

/// Clang's code on one GPU.
#[derive(Default)]
pub(super) struct Clang {
    code: Mutex<Code>,
    /// The launch environment, and after it the buffer for reductions. All kernels share it, as the
    /// default stream runs one at a time, and each leaves its counters at zero.
    reductions: Mutex<Option<Memory>>,
}

#[derive(Default)]
struct Code {
    options: Option<Options>,
    /// By [`Image::id`].
    modules: BTreeMap<usize, Loaded>,
    /// By [`Region::code`].
    kernels: BTreeMap<usize, Arc<Entry>>,
}

struct Loaded {
    destructors: Option<Routines>,
    _indirect_table: Option<Memory>,
    _module: Module,
}

struct Entry {
    function: Function,
    name: Arc<CStr>,
    traits: Traits,
    options: Options,
}

fn capability(gpu: &Gpu) -> cuda::Result<Capability> {
    gpu.capability().map(cubin::major_and_minor)
}

/// Whether a GPU can run an image. It can compile any of GCC's.
pub(crate) fn fits(image: &Image, gpu: &Gpu) -> bool {
    image.cubins.as_ref().is_none_or(|cubins| {
        capability(gpu).is_ok_and(|capability| cubin::best(&cubins.files, capability).is_some())
    })
}

/// Withdraws the image of a module that is being unloaded, and runs its destructors on each GPU that
/// has run its constructors.
pub fn unregister(id: usize) -> Result<()> {
    images::unregister(id);
    for slot in slot::running() {
        let Some(gpu) = slot.running()?.and_then(|device| device.gpu()) else {
            continue;
        };
        let mut code = gpu.clang.code.lock();
        let loaded = code.modules.get_mut(&id);
        let destructors = loaded.and_then(|loaded| loaded.destructors.take());
        drop(code);
        if let Some(destructors) = destructors {
            destructors.run(&gpu.context, "device destructors")?;
        }
    }
    Ok(())
}

impl Library<'_> {
    /// The device address that a variable or an `indirect` function is mapped to, or zero if the
    /// linker has dropped it.
    fn bind(&self, cubin: &Cubin<'_>, cubins: &Cubins, variable: &Variable) -> Result<usize> {
        let Variable { host, name, .. } = variable;
        if !cubin.has(name.to_bytes()) {
            return Ok(0);
        }
        if cubins.indirect.contains(&host.start) {
            return self.pointer(name);
        }
        let failed = |error| Error(format!("cannot find {name:?} on the GPU: {error}"));
        let there = self.module.variable(name).map_err(failed)?;
        if there.len() != host.len() {
            bail!(
                "{name:?} has {} bytes on the host and {} on the GPU",
                host.len(),
                there.len()
            );
        }
        if cubins.unified {
            let stream = self.gpu.context.default_stream();
            // SAFETY: both are the variable, which has that size.
            unsafe { stream.upload(there.start, host.start as _, host.len()) }?;
        }
        Ok(there.start)
    }
}

impl Clang {
    fn options(&self, gpu: &Nvptx) -> Result<Options> {
        let mut code = self.code.lock();
        let known = code.options;
        let options = known.map_or_else(|| Options::apply(&gpu.context), Ok)?;
        Ok(*code.options.insert(options))
    }

    /// As [`Backend::load`](crate::backend::Backend::load). An image with no cubin for this GPU is
    /// passed over, and its regions fail when they are run.
    pub fn load(&self, gpu: &Nvptx, image: &Image, cubins: &Cubins) -> Result<Vec<usize>> {
        let Some(file) = cubin::best(&cubins.files, capability(gpu.context.gpu())?) else {
            return Ok(Vec::new());
        };
        let (cubin, options) = (Cubin::parse(file)?, self.options(gpu)?);
        // Only a library that was opened late can be one that calls the host. The hook has said so.
        if cubin.has(b"__llvm_libc_rpc_client") {
            return Ok(Vec::new());
        }
        // SAFETY: it is a whole cubin.
        let module = unsafe { gpu.context.load(file) }.map_err(|error| {
            let number = gpu.number;
            Error(format!("cannot load the program on GPU {number}: {error}"))
        })?;
        let library = Library {
            gpu,
            module: &module,
        };
        let (mut addresses, mut indirect) = (Vec::new(), Vec::new());
        for variable in &image.variables {
            let (host, address) = (variable.host.start, library.bind(&cubin, cubins, variable)?);
            addresses.push(address);
            if address != 0 && cubins.indirect.contains(&host) {
                indirect.push([host, address]);
            }
        }
        let table = library.describe_device(&cubin, options, indirect)?;
        let mut kernels = Vec::new();
        for entry in &image.entries {
            let name = entry.name.to_bytes();
            if !cubin.has(name) {
                continue;
            }
            let function = module.function(entry.name)?;
            let traits = Traits {
                configuration: cubin.configuration(name)?,
                most_threads: function.most_threads(),
                dispatches: cubin.dispatches(name),
            };
            let loaded = Entry {
                function,
                name: entry.name.into(),
                traits,
                options,
            };
            kernels.push((entry.code, Arc::new(loaded)));
        }
        if let Some(constructors) = library.routines(&cubin, "init")? {
            constructors.run(&gpu.context, "device constructors")?;
        }
        let loaded = Loaded {
            destructors: library.routines(&cubin, "fini")?,
            _indirect_table: table,
            _module: module,
        };
        let mut code = self.code.lock();
        code.kernels.extend(kernels);
        code.modules.insert(image.id, loaded);
        Ok(addresses)
    }

    pub fn unload(&self, image: &Image) {
        let mut code = self.code.lock();
        for entry in &image.entries {
            code.kernels.remove(&entry.code);
        }
        code.modules.remove(&image.id);
    }

    fn entry(&self, code: usize) -> Option<Arc<Entry>> {
        self.code.lock().kernels.get(&code).cloned()
    }

    /// As [`Backend::prepare`](crate::backend::Backend::prepare).
    pub fn prepare(&self, gpu: &Nvptx, region: Region) -> Result<Option<Kernel>> {
        let (
            Some(entry),
            Shape::Clang {
                teams,
                threads,
                iterations,
                shared_bytes,
                ..
            },
        ) = (self.entry(region.code), region.shape)
        else {
            return Ok(None);
        };
        let shared_bytes = shared_bytes.max(entry.options.shared_bytes) as usize;
        let room = Room {
            multiprocessors: gpu.multiprocessors,
            resident: |threads| Ok(entry.function.resident_blocks(threads, shared_bytes)?),
        };
        let request = Request {
            teams,
            threads,
            iterations,
            default_teams: settings().teams(),
            thread_limit: settings().teams_thread_limit(),
        };
        let [teams, threads] = room.size(entry.traits, request)?;
        Ok(Some(Kernel {
            region,
            name: entry.name.clone(),
            size: [teams, threads, 1],
        }))
    }

    /// Frees the buffer for reductions, and says whether there was one.
    pub fn release(&self) -> bool {
        self.reductions.lock().take().is_some()
    }

    /// Launches a kernel in the default stream. `explain` words the driver's refusal.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`](crate::backend::Stream::launch).
    pub unsafe fn launch(
        &self,
        gpu: &Nvptx,
        kernel: &Kernel,
        arguments: &[usize],
        explain: impl FnOnce(cuda::Error) -> Error,
    ) -> Result<()> {
        let (
            Some(entry),
            Shape::Clang {
                parameters,
                shared_bytes,
                ..
            },
        ) = (self.entry(kernel.region.code), kernel.region.shape)
        else {
            bail!(
                "the library of {:?} was unloaded while it was being launched",
                kernel.name
            );
        };
        let geometry = Geometry {
            grid: [kernel.size[0], 1, 1],
            block: [kernel.size[1], 1, 1],
            shared_bytes: shared_bytes.max(entry.options.shared_bytes),
        };
        // The lock keeps the buffer from being replaced before the launch is in the stream.
        let mut reductions = self.reductions.lock();
        let environment = match entry.traits.configuration.reduction_bytes {
            0 => 0,
            bytes => launch_environment(gpu, &mut reductions, bytes)?,
        };
        let parameters: SmallVec<[*const c_void; 32]> = [&environment]
            .into_iter()
            .chain(&arguments[1..parameters as usize])
            .map(|word| ptr::from_ref(word).cast())
            .collect();
        let stream = gpu.context.default_stream();
        // SAFETY: Clang's kernels take these parameters, and the caller vouches for the arguments.
        unsafe { stream.launch(&entry.function, geometry, &parameters) }.map_err(explain)
    }
}

/// The address of a `KernelLaunchEnvironmentTy` whose buffer has at least so many bytes. It is two
/// counters of 32 bits and a pointer to the buffer.
fn launch_environment(gpu: &Nvptx, kept: &mut Option<Memory>, bytes: usize) -> Result<usize> {
    let size = Memory::ALIGNMENT + bytes;
    // Freeing a smaller one waits for the kernels that use it.
    if let Some(enough) = kept.take().filter(|memory| memory.size() >= size) {
        return Ok(kept.insert(enough).address());
    }
    let Some(memory) = gpu.pool.take(size)? else {
        bail!(
            "GPU {} has no room for the {bytes} bytes of a region's reduction",
            gpu.number
        );
    };
    let start = memory.address();
    // SAFETY: the environment is shorter than the alignment.
    unsafe { library::write(&gpu.context, start, &[0, start + Memory::ALIGNMENT]) }?;
    *kept = Some(memory);
    Ok(start)
}
