//! GPUs, their contexts and their memory.

use std::ffi::{CStr, CString, c_int};
use std::ops::Range;
use std::sync::Arc;

use super::driver::{Driver, Handle, Result, call};

/// One of the machine's GPUs.
#[derive(Clone, Copy)]
pub struct Gpu {
    driver: &'static Driver,
    id: c_int,
}

/// What a [`Gpu`] can be asked, numbered as `CUdevice_attribute` is.
#[derive(Clone, Copy)]
pub enum Attribute {
    /// The peak clock, in kHz.
    ClockRate = 13,
    /// How many streaming multiprocessors it has.
    Multiprocessors = 16,
    /// How many threads each of those can hold.
    ThreadsPerMultiprocessor = 39,
    /// The first number of its compute capability.
    CapabilityMajor = 75,
    /// The second number of its compute capability.
    CapabilityMinor = 76,
}

/// A size that a [`Context`] gives its kernels, numbered as `CUlimit` is.
#[derive(Clone, Copy)]
pub enum Limit {
    /// Each thread's stack.
    Stack = 0,
    /// The heap of their `malloc`.
    Heap = 2,
}

impl Gpu {
    /// The GPUs that the process may use, in the driver's order.
    pub fn all() -> Result<Vec<Self>> {
        let (driver, mut count) = (Driver::get()?, 0);
        // SAFETY: `count` is writable.
        unsafe { call!(driver, cuDeviceGetCount(&mut count)) }?;
        let find = |ordinal| {
            let mut id = 0;
            // SAFETY: `id` is writable.
            unsafe { call!(driver, cuDeviceGet(&mut id, ordinal)) }?;
            Ok(Self { driver, id })
        };
        (0..count).map(find).collect()
    }

    /// Its `CUdevice`.
    pub fn id(&self) -> &c_int {
        &self.id
    }

    /// Its product name.
    pub fn name(&self) -> Result<CString> {
        // As long as the name in CUDA's own `cudaDeviceProp`.
        const LENGTH: usize = 256;
        let mut name = [0; LENGTH];
        // SAFETY: the buffer is as long as the driver is told, and it ends the name with a zero.
        unsafe {
            call!(
                self.driver,
                cuDeviceGetName(name.as_mut_ptr(), LENGTH as c_int, self.id)
            )?;
            Ok(CStr::from_ptr(name.as_ptr()).into())
        }
    }

    /// Its unique name, as `nvidia-smi` writes it.
    pub fn uuid(&self) -> Result<String> {
        let mut bytes = [0; 16];
        // SAFETY: `bytes` is writable.
        unsafe { call!(self.driver, cuDeviceGetUuid(&mut bytes, self.id)) }?;
        let digits = format!("{:032x}", u128::from_be_bytes(bytes));
        let parts = [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]);
        Ok(format!("GPU-{}", parts.join("-")))
    }

    /// The bytes of memory that it has in all.
    pub fn memory(&self) -> Result<usize> {
        let mut bytes = 0;
        // SAFETY: `bytes` is writable.
        unsafe { call!(self.driver, cuDeviceTotalMem_v2(&mut bytes, self.id)) }?;
        Ok(bytes)
    }

    /// One of its attributes.
    pub fn attribute(&self, attribute: Attribute) -> Result<u32> {
        let mut value = 0;
        // SAFETY: `value` is writable.
        unsafe {
            call!(
                self.driver,
                cuDeviceGetAttribute(&mut value, attribute as c_int, self.id)
            )
        }?;
        Ok(value as u32)
    }

    /// Its compute capability, such as 90 for 9.0.
    pub fn capability(&self) -> Result<u32> {
        Ok(10 * self.attribute(Attribute::CapabilityMajor)?
            + self.attribute(Attribute::CapabilityMinor)?)
    }

    /// The context that the calling thread already has on this GPU, or else the primary one, which
    /// CUDA's runtime and libraries use too.
    pub fn open(self) -> Result<Context> {
        let (mut current, mut handle) = (0, 0);
        // SAFETY: both are writable.
        let borrowed = unsafe {
            call!(self.driver, cuCtxGetDevice(&mut current)).is_ok()
                && current == self.id
                && call!(self.driver, cuCtxGetCurrent(&mut handle)).is_ok()
        };
        if !borrowed {
            // SAFETY: `handle` is writable.
            unsafe { call!(self.driver, cuDevicePrimaryCtxRetain(&mut handle, self.id)) }?;
        }
        Ok(Context(Arc::new(Open {
            gpu: self,
            handle,
            borrowed,
        })))
    }
}

struct Open {
    gpu: Gpu,
    handle: Handle,
    borrowed: bool,
}

impl Drop for Open {
    fn drop(&mut self) {
        if self.borrowed {
            return;
        }
        // SAFETY: the context was retained, and all that was made in it has been dropped. It is
        // unbound so that a later `open` does not take it for the program's own.
        unsafe {
            (self.gpu.driver.cuCtxSetCurrent)(0);
            (self.gpu.driver.cuDevicePrimaryCtxRelease_v2)(self.gpu.id);
        }
    }
}

/// A GPU that is ready for use. Clones share the context.
#[derive(Clone)]
pub struct Context(Arc<Open>);

impl Context {
    /// Makes this the calling thread's context.
    pub(super) fn bind(&self) -> Result<&'static Driver> {
        let driver = self.0.gpu.driver;
        // SAFETY: the context is alive.
        unsafe { call!(driver, cuCtxSetCurrent(self.0.handle)) }?;
        Ok(driver)
    }

    /// Has the driver destroy an object. A failure leaves nothing to be done.
    pub(super) fn discard(&self, destroy: impl FnOnce(&Driver) -> c_int) {
        if let Ok(driver) = self.bind() {
            destroy(driver);
        }
    }

    /// The GPU that it is on.
    pub fn gpu(&self) -> &Gpu {
        &self.0.gpu
    }

    /// Its `CUcontext`.
    pub fn handle(&self) -> usize {
        self.0.handle
    }

    /// The bytes of the GPU's memory that no process uses.
    pub fn free_memory(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: both are writable.
        unsafe { call!(self.bind()?, cuMemGetInfo_v2(&mut free, &mut total)) }?;
        Ok(free)
    }

    /// Sets a limit. That of the heap is fixed once a kernel has used it.
    pub fn set_limit(&self, limit: Limit, bytes: usize) -> Result<()> {
        // SAFETY: it takes only numbers.
        unsafe { call!(self.bind()?, cuCtxSetLimit(limit as c_int, bytes)) }
    }

    /// Allocates memory on the GPU, aligned to [`Memory::ALIGNMENT`]. `size` is not zero.
    pub fn allocate(&self, size: usize) -> Result<Memory> {
        let mut address = 0;
        // SAFETY: `address` is writable.
        unsafe { call!(self.bind()?, cuMemAlloc_v2(&mut address, size)) }?;
        Ok(Memory {
            context: self.clone(),
            address,
            size,
        })
    }

    /// The allocation that a device address lies in, whoever made it.
    pub fn extent(&self, address: usize) -> Option<Range<usize>> {
        let (mut start, mut size) = (0, 0);
        // SAFETY: both are writable, and the address is only looked up.
        unsafe {
            call!(
                self.bind().ok()?,
                cuMemGetAddressRange_v2(&mut start, &mut size, address)
            )
        }
        .ok()?;
        Some(start..start + size)
    }

    /// Whether the GPU can reach host memory by itself, so that a copy to it does not block.
    pub fn is_pinned(&self, host: usize) -> bool {
        const MEMORY_TYPE: c_int = 2;
        // SAFETY: that attribute is one `unsigned`, and the address is only looked up.
        self.bind().is_ok_and(
            |driver| unsafe { (driver.cuPointerGetAttribute)(&mut 0, MEMORY_TYPE, host) } == 0,
        )
    }
}

/// Memory on a GPU. Dropping it waits for all of the GPU's work.
pub struct Memory {
    context: Context,
    address: usize,
    size: usize,
}

impl Memory {
    /// What CUDA's programming guide promises of every allocation.
    pub const ALIGNMENT: usize = 256;

    /// Its address on the GPU.
    pub fn address(&self) -> usize {
        self.address
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and is freed once.
        self.context
            .discard(|driver| unsafe { (driver.cuMemFree_v2)(self.address) });
    }
}
