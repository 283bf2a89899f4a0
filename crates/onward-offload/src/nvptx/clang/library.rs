//! What LLVM 19's device library, which is linked into each cubin, needs of the host.
//!
//! Its memory pool is left empty: on Nvidia's GPUs the library allocates with CUDA's `malloc`.

use std::ffi::{CStr, CString};
use std::str::FromStr;

use super::cubin::Cubin;
use crate::cuda::{Attribute, Awaited, Context, Function, Geometry, Limit, Memory, Module};
use crate::error::bail;
use crate::nvptx::{Nvptx, variables};
use crate::{Error, Result, slot};

/// libomptarget's variables, once they have been applied to a GPU.
#[derive(Clone, Copy)]
pub(super) struct Options {
    /// The least dynamic shared memory that each block gets.
    pub shared_bytes: u32,
    debug: u32,
}

fn number<T: FromStr>(name: &str) -> Result<Option<T>> {
    let text = variables::text(name);
    if text.is_empty() {
        return Ok(None);
    }
    match text.trim().parse() {
        Ok(number) => Ok(Some(number)),
        Err(_) => bail!("{name} is {text:?}, and must be a whole number"),
    }
}

impl Options {
    /// The loader hook leaves a program that sets any other such variable to libomptarget.
    pub fn apply(context: &Context) -> Result<Self> {
        for (name, limit) in [
            ("LIBOMPTARGET_STACK_SIZE", Limit::Stack),
            ("LIBOMPTARGET_HEAP_SIZE", Limit::Heap),
        ] {
            if let Some(bytes) = number(name)? {
                let failed = |error| Error(format!("cannot apply {name}={bytes}: {error}"));
                context.set_limit(limit, bytes).map_err(failed)?;
            }
        }
        Ok(Self {
            shared_bytes: number("LIBOMPTARGET_SHARED_MEMORY_SIZE")?.unwrap_or(0),
            debug: number("LIBOMPTARGET_DEVICE_RTL_DEBUG")?.unwrap_or(0),
        })
    }
}

/// Copies words to the GPU, before any later work in the default stream.
///
/// # Safety
///
/// The device memory has room for them.
pub(super) unsafe fn write(context: &Context, address: usize, words: &[usize]) -> Result<()> {
    let (stream, size) = (context.default_stream(), size_of_val(words));
    // SAFETY: the caller vouches for the GPU's side. Ours is not pinned, so it is read at once.
    Ok(unsafe { stream.upload(address, words.as_ptr().cast(), size) }?)
}

/// A cubin on a GPU.
pub(super) struct Library<'a> {
    pub gpu: &'a Nvptx,
    pub module: &'a Module,
}

impl Library<'_> {
    fn address(&self, name: &CStr, size: usize) -> Result<usize> {
        let failed = |error| Error(format!("cannot find {name:?} on the GPU: {error}"));
        let variable = self.module.variable(name).map_err(failed)?;
        if variable.len() != size {
            bail!(
                "{name:?} has {} bytes on the GPU, and Clang 19 gives it {size}",
                variable.len()
            );
        }
        Ok(variable.start)
    }

    fn set(&self, name: &CStr, words: &[usize]) -> Result<()> {
        let address = self.address(name, size_of_val(words))?;
        // SAFETY: the variable has that size.
        unsafe { write(&self.gpu.context, address, words) }
    }

    /// The value of a pointer.
    pub fn pointer(&self, name: &CStr) -> Result<usize> {
        let mut bytes = [0; size_of::<usize>()];
        let address = self.address(name, bytes.len())?;
        let stream = self.gpu.context.default_stream();
        stream.finish(Awaited::default())?;
        // SAFETY: the sizes match, and a copy to memory that is not pinned is done at once.
        unsafe { stream.download(bytes.as_mut_ptr(), address, bytes.len()) }?;
        Ok(usize::from_ne_bytes(bytes))
    }

    fn place(&self, words: &[usize]) -> Result<Memory> {
        let memory = self.gpu.context.allocate(size_of_val(words).max(1))?;
        // SAFETY: it was allocated for them.
        unsafe { write(&self.gpu.context, memory.address(), words) }?;
        Ok(memory)
    }

    /// Sets the `DeviceEnvironmentTy`. `indirect` has the host's and the device's address of each
    /// such function, and the result is the GPU's copy of that, which has to be kept.
    pub fn describe_device(
        &self,
        cubin: &Cubin<'_>,
        options: Options,
        mut indirect: Vec<[usize; 2]>,
    ) -> Result<Option<Memory>> {
        const NAME: &CStr = c"__omp_rtl_device_environment";
        /// The library's clock counts nanoseconds.
        const TICKS_PER_SECOND: usize = 1_000_000_000;
        if !cubin.has(NAME.to_bytes()) {
            return Ok(None);
        }
        indirect.sort_unstable();
        let table = (!indirect.is_empty()).then(|| self.place(indirect.as_flattened()));
        let table = table.transpose()?;
        let threads = (self.gpu.context.gpu()).attribute(Attribute::ThreadsPerMultiprocessor)?;
        let pair = |low: u32, high: u32| low as usize | (high as usize) << 32;
        let environment = [
            pair(options.debug, slot::gpus()?.len() as u32),
            pair(self.gpu.number, options.shared_bytes),
            TICKS_PER_SECOND,
            table.as_ref().map_or(0, Memory::address),
            indirect.len(),
            // The warps that the GPU can hold.
            (self.gpu.multiprocessors * threads / 32) as usize,
        ];
        self.set(NAME, &environment)?;
        Ok(table)
    }

    /// The constructors, for `init`, or the destructors, for `fini`, if there are any. Nvidia's linker
    /// makes no array of them, so each has a variable that points to it, and the host makes the array.
    pub fn routines(&self, cubin: &Cubin<'_>, kind: &str) -> Result<Option<Routines>> {
        let name = |text: String| CString::new(text).unwrap_or_default();
        let kernel = name(format!("nvptx$device${kind}"));
        if !cubin.has(kernel.to_bytes()) {
            return Ok(None);
        }
        let variables = cubin.by_priority(&format!("__{kind}_array_object_"));
        let functions = variables.iter().map(|variable| self.pointer(variable));
        let functions = functions.collect::<Result<Vec<_>>>()?;
        let array = self.place(&functions)?;
        let (start, size) = (array.address(), size_of_val(&*functions));
        self.set(&name(format!("__{kind}_array_start")), &[start])?;
        self.set(&name(format!("__{kind}_array_end")), &[start + size])?;
        Ok(Some(Routines {
            kernel: self.module.function(&kernel)?,
            _array: array,
        }))
    }
}

/// A kernel that calls each function in an array.
pub(super) struct Routines {
    kernel: Function,
    _array: Memory,
}

impl Routines {
    /// Runs them and waits. `what` names them for the doctor, and in an error.
    pub fn run(self, context: &Context, what: &str) -> Result<()> {
        let geometry = Geometry {
            grid: [1; 3],
            block: [1; 3],
            shared_bytes: 0,
        };
        let awaited = Awaited {
            label: what.as_bytes(),
            ..Awaited::default()
        };
        let stream = context.default_stream();
        // SAFETY: the kernel takes no parameters, and the array is kept until it ends.
        unsafe { stream.launch(&self.kernel, geometry, &[]) }
            .and_then(|()| stream.finish(awaited))
            .map_err(|error| Error(format!("the program's {what} failed on the GPU: {error}")))
    }
}
