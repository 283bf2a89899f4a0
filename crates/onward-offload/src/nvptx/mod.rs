//! An Nvidia GPU that runs the PTX which GCC embeds, and [Clang's cubins](clang).

mod cache;
pub mod clang;
mod heap;
mod pool;
mod size;
mod stream;
mod variables;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::Arc;

use onward_runtime::blocking::Mutex;
use onward_runtime::settings::settings;

use crate::backend::{Backend, Block, Stream};
use crate::cuda::{self, Attribute, Context, Function, Gpu, Memory, Module};
use crate::error::bail;
use crate::images::{self, Image, Images};
use crate::ptx::{self, Light};
use crate::{Error, Kernel, Region, Result, Shape};
use pool::Pool;
use size::{Limits, or};
pub(crate) use stream::GpuStream;

/// The PTX of one program or library. GCC's device libraries have about a megabyte, and the driver
/// would compile this much for hours.
const MOST_PTX: usize = 256 << 20;

pub(crate) struct Nvptx {
    pub context: Context,
    number: u32,
    multiprocessors: u32,
    /// `GOMP_OPENACC_DIM`.
    default_size: [u32; 3],
    pool: Pool,
    code: Mutex<Code>,
    /// The stacks of OpenMP threads. Regions share them, as the default stream runs one at a time.
    stacks: Mutex<Option<Memory>>,
    clang: clang::Clang,
}

#[derive(Default)]
struct Code {
    modules: BTreeMap<usize, Module>,
    /// By the address of the host's version.
    entries: BTreeMap<usize, Arc<Loaded>>,
}

struct Loaded {
    function: Function,
    name: Arc<CStr>,
    size: [u32; 3],
    light: Option<Light>,
}

/// Memory that goes back to the pool.
struct PooledMemory(Arc<Nvptx>, Option<Memory>);

impl Drop for PooledMemory {
    fn drop(&mut self) {
        if let Some(memory) = self.1.take() {
            self.0.pool.put(memory);
        }
    }
}

impl Nvptx {
    pub fn open(gpu: Gpu, number: u32) -> Result<Self> {
        let context = gpu.open()?;
        Ok(Self {
            number,
            multiprocessors: gpu.attribute(Attribute::Multiprocessors)?,
            default_size: variables::default_size()?,
            pool: Pool::new(&context),
            code: Mutex::default(),
            stacks: Mutex::default(),
            clang: clang::Clang::default(),
            context,
        })
    }

    /// Also gives the kernels that have become light.
    fn compile<'a>(&self, image: &'a Image) -> Result<(Module, BTreeMap<&'a str, Light>)> {
        let size = image.size();
        if size > MOST_PTX {
            bail!("a module has {size} bytes of PTX, and Onward compiles at most {MOST_PTX}");
        }
        let architecture = self.context.gpu().capability()?;
        let optimised = ptx::optimise(&image.ptx, architecture);
        let units: Vec<_> = optimised.units.iter().map(AsRef::as_ref).collect();
        let module = self.link(&heap::with_allocator(&units), architecture)?;
        Ok((module, optimised.light))
    }

    fn link(&self, units: &[Cow<'_, CStr>], architecture: u32) -> Result<Module> {
        let level = variables::optimisation_level()?;
        let place = cache::CacheEntry::of((units, level, architecture, cuda::driver_version()?));
        // SAFETY: a cubin from the cache matches its checksum.
        let cached = |cubin: Vec<u8>| unsafe { self.context.load(&cubin) }.ok();
        if let Some(module) = place
            .as_ref()
            .and_then(cache::CacheEntry::read)
            .and_then(cached)
        {
            return Ok(module);
        }
        let failed = |error| {
            Error(format!(
                "cannot compile the program for GPU {}: {error}",
                self.number
            ))
        };
        let cubin = self.context.link(units, level).map_err(failed)?;
        if let Some(place) = place {
            place.write(&cubin);
        }
        // SAFETY: the driver has just made it.
        unsafe { self.context.load(&cubin) }.map_err(failed)
    }

    /// Sets the variables through which GCC's device library learns about its device.
    fn set_device_variables(&self, module: &Module) -> Result<()> {
        let tick = 1e-3 / f64::from(self.context.gpu().attribute(Attribute::ClockRate)?);
        let facts: [(_, &[u8]); 2] = [
            (c"__gomp_device_num", &self.number.to_ne_bytes()),
            (c"__nvptx_clocktick", &tick.to_ne_bytes()),
        ];
        for (name, value) in facts {
            if let Ok(variable) = module.variable(name)
                && variable.len() == value.len()
            {
                // SAFETY: the sizes match, and the value is read before this returns.
                unsafe {
                    self.context.default_stream().upload(
                        variable.start,
                        value.as_ptr(),
                        value.len(),
                    )
                }?;
            }
        }
        Ok(())
    }

    fn entry(&self, code: usize) -> Option<Arc<Loaded>> {
        self.code.lock().entries.get(&code).cloned()
    }
}

impl Backend for Nvptx {
    fn free_memory(&self) -> Result<usize> {
        let stacks = self.stacks.lock().as_ref().map_or(0, Memory::size);
        Ok(self.context.free_memory()? + self.pool.spare_bytes() + stacks)
    }

    fn allocate(self: Arc<Self>, size: usize) -> Result<Option<Block>> {
        let mut memory = self.pool.take(size)?;
        if memory.is_none() && (self.clang.release() | self.stacks.lock().take().is_some()) {
            memory = self.pool.take(size)?;
        }
        Ok(memory.map(|memory| Block {
            address: memory.address(),
            size,
            _owner: Box::new(PooledMemory(self, Some(memory))),
        }))
    }

    fn extent(&self, address: usize) -> Option<Range<usize>> {
        self.context.extent(address)
    }

    fn images(&self) -> Images {
        images::registered()
    }

    fn load(&self, image: &Image) -> Result<Vec<usize>> {
        if let Some(cubins) = &image.cubins {
            return self.clang.load(self, image, cubins);
        }
        let (module, light) = self.compile(image)?;
        self.set_device_variables(&module)?;
        let mut code = self.code.lock();
        for entry in &image.entries {
            let loaded = Loaded {
                function: module.function(entry.name)?,
                name: entry.name.into(),
                size: entry.size,
                light: light.get(&*entry.name.to_string_lossy()).copied(),
            };
            code.entries.insert(entry.code, Arc::new(loaded));
        }
        let mut addresses = Vec::new();
        for variable in &image.variables {
            let (there, here) = (module.variable(variable.name)?, variable.host.len());
            if !variable.is_link && there.len() != here {
                bail!(
                    "{:?} has {here} bytes on the host and {} on the GPU",
                    variable.name,
                    there.len()
                );
            }
            addresses.push(there.start);
        }
        code.modules.insert(image.id, module);
        Ok(addresses)
    }

    fn unload(&self, image: &Image) {
        self.clang.unload(image);
        let mut code = self.code.lock();
        for entry in &image.entries {
            code.entries.remove(&entry.code);
        }
        code.modules.remove(&image.id);
    }

    fn prepare(&self, region: Region) -> Result<Option<Kernel>> {
        let Some(entry) = self.entry(region.code) else {
            return self.clang.prepare(self, region);
        };
        let limits = Limits {
            threads: entry.function.most_threads(),
            resident: |threads| {
                Ok(entry.function.resident_blocks(threads, 0)? * self.multiprocessors)
            },
        };
        let settings = settings();
        let size = match region.shape {
            Shape::Gangs(asked) => limits.gangs([entry.size, asked, self.default_size]),
            Shape::Teams(teams, threads) | Shape::Clang { teams, threads, .. } => limits.teams(
                or(teams, settings.teams()),
                or(threads, settings.teams_thread_limit()),
                entry.light,
            ),
        };
        let size =
            size.map_err(|error| Error(format!("cannot launch {:?}. {error}", entry.name)))?;
        Ok(Some(Kernel {
            region,
            name: entry.name.clone(),
            size,
        }))
    }

    fn stream(self: Arc<Self>, queue: Option<i32>) -> Result<Box<dyn Stream>> {
        let stream = match queue {
            Some(_) => self.context.new_stream()?,
            None => self.context.default_stream(),
        };
        Ok(Box::new(GpuStream::new(self, stream, queue)))
    }
}
