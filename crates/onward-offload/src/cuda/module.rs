//! Compiling, linking and loading code for a GPU.

use std::ffi::{CStr, c_int};
use std::ops::Range;
use std::sync::Arc;
use std::{ptr, slice};

use super::Context;
use super::driver::{Handle, Result, call};

// From `CUjit_option` and `CUjitInputType`.
const ERROR_LOG: c_int = 5;
const ERROR_LOG_SIZE: c_int = 6;
const OPTIMISATION_LEVEL: c_int = 7;
const INPUT_PTX: c_int = 1;

/// Room for about a hundred errors.
const LOG_SIZE: usize = 16 << 10;

impl Context {
    /// Compiles units of PTX for this GPU, at a level of optimisation from 0 to 4, and links them
    /// into an image for [`Context::load`]. An error carries the compiler's messages.
    pub fn link(&self, units: &[impl AsRef<CStr>], level: u32) -> Result<Vec<u8>> {
        let (driver, mut linker) = (self.bind()?, 0);
        let mut log = vec![0; LOG_SIZE];
        let options = [ERROR_LOG, ERROR_LOG_SIZE, OPTIMISATION_LEVEL];
        let mut values = [log.as_mut_ptr() as usize, LOG_SIZE, level as usize];
        // SAFETY: the log and the values outlive the linker, which writes to them. The image is
        // the linker's, and is copied before that is destroyed.
        let image = unsafe {
            call!(
                driver,
                cuLinkCreate_v2(
                    options.len() as u32,
                    options.as_ptr(),
                    values.as_mut_ptr(),
                    &mut linker
                )
            )?;
            let link = || -> Result<_> {
                for unit in units.iter().map(|unit| unit.as_ref().to_bytes_with_nul()) {
                    call!(
                        driver,
                        cuLinkAddData_v2(
                            linker,
                            INPUT_PTX,
                            unit.as_ptr(),
                            unit.len(),
                            ptr::null(),
                            0,
                            ptr::null(),
                            ptr::null_mut()
                        )
                    )?;
                }
                let (mut image, mut size) = (ptr::null(), 0);
                call!(driver, cuLinkComplete(linker, &mut image, &mut size))?;
                Ok(slice::from_raw_parts(image, size).to_vec())
            };
            let image = link();
            (driver.cuLinkDestroy)(linker);
            image
        };
        image.map_err(|error| error.with_log(&log))
    }

    /// Loads code onto the GPU.
    ///
    /// # Safety
    ///
    /// `image` is a whole cubin, or PTX that ends in a zero. The driver is not told its length.
    pub unsafe fn load(&self, image: &[u8]) -> Result<Module> {
        let mut handle = 0;
        // SAFETY: `handle` is writable, and the caller vouches for the image.
        unsafe { call!(self.bind()?, cuModuleLoadData(&mut handle, image.as_ptr())) }?;
        Ok(Module(Arc::new(Loaded {
            context: self.clone(),
            handle,
        })))
    }
}

struct Loaded {
    context: Context,
    handle: Handle,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and each of its functions has been dropped.
        self.context
            .discard(|driver| unsafe { (driver.cuModuleUnload)(self.handle) });
    }
}

/// Code and variables on a GPU. Clones share them.
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

impl Module {
    /// The kernel of a name.
    pub fn function(&self, name: &CStr) -> Result<Function> {
        const MOST_THREADS: c_int = 0;
        let (driver, mut handle, mut most_threads) = (self.0.context.bind()?, 0, 0);
        // SAFETY: both are writable, and the module is alive.
        unsafe {
            call!(
                driver,
                cuModuleGetFunction(&mut handle, self.0.handle, name.as_ptr())
            )?;
            call!(
                driver,
                cuFuncGetAttribute(&mut most_threads, MOST_THREADS, handle)
            )?;
        }
        Ok(Function {
            module: self.clone(),
            handle,
            most_threads: most_threads as u32,
        })
    }

    /// The device addresses of the variable of a name.
    pub fn variable(&self, name: &CStr) -> Result<Range<usize>> {
        let (driver, mut start, mut size) = (self.0.context.bind()?, 0, 0);
        // SAFETY: both are writable, and the module is alive.
        unsafe {
            call!(
                driver,
                cuModuleGetGlobal_v2(&mut start, &mut size, self.0.handle, name.as_ptr())
            )
        }?;
        Ok(start..start + size)
    }
}

/// A kernel. It keeps its module loaded.
#[derive(Clone)]
pub struct Function {
    module: Module,
    pub(super) handle: Handle,
    most_threads: u32,
}

impl Function {
    /// The most threads that a block of it can have, given the registers that it needs.
    pub fn most_threads(&self) -> u32 {
        self.most_threads
    }

    /// How many blocks of it fit on one multiprocessor at once.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: usize) -> Result<u32> {
        let (driver, mut blocks) = (self.module.0.context.bind()?, 0);
        // SAFETY: `blocks` is writable, and the function is alive.
        unsafe {
            call!(
                driver,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    &mut blocks,
                    self.handle,
                    threads as c_int,
                    shared_bytes
                )
            )
        }?;
        Ok(blocks as u32)
    }
}

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Each block's threads along x, y and z.
    pub block: [u32; 3],
    /// Each block's dynamic shared memory.
    pub shared_bytes: u32,
}
