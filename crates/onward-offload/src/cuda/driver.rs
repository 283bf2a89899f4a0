//! The driver's functions, and its errors.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::mem::ManuallyDrop;
use std::{fmt, ptr};

use libloading::Library;
use onward_runtime::OnceBox;

/// One of the driver's opaque objects. The driver lets any thread use any of them.
pub(super) type Handle = usize;
pub(super) type Status = c_int;
pub(super) type StreamCallback = unsafe extern "C" fn(Handle, Status, *mut c_void);

pub(super) const SUCCESS: Status = 0;
const OUT_OF_MEMORY: Status = 2;
pub(super) const NOT_READY: Status = 600;

/// The result of a call into the driver.
pub type Result<T> = std::result::Result<T, Error>;

/// Why the driver could not be loaded, or what it said of a call.
#[derive(Clone, Debug)]
pub struct Error {
    /// The driver's `CUresult`, unless it could not be loaded.
    pub status: Option<i32>,
    text: String,
}

impl Error {
    /// Whether the GPU has too little memory left.
    pub fn is_out_of_memory(&self) -> bool {
        self.status == Some(OUT_OF_MEMORY)
    }

    fn not_loaded(cause: libloading::Error) -> Self {
        let text = format!("no usable CUDA driver: {cause}");
        Self { status: None, text }
    }

    pub(super) fn with_log(mut self, log: &[u8]) -> Self {
        let log = CStr::from_bytes_until_nul(log).unwrap_or_default();
        self.text += &format!("\n{}", log.to_string_lossy());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.text.trim_end())
    }
}

impl std::error::Error for Error {}

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub(super) struct Driver {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> Status,)*
        }

        impl Driver {
            /// The functions are valid only while `library` stays loaded.
            fn find(library: &Library) -> Result<Self> {
                Ok(Self {$(
                    // SAFETY: each signature below is the one that `cuda.h` gives that name.
                    $name: *unsafe { library.get(concat!(stringify!($name), "\0").as_bytes()) }
                        .map_err(Error::not_loaded)?,
                )*})
            }
        }
    };
}

// `tests/offload/mock_cuda.c` has to define each of these.
functions! {
    cuCtxGetCurrent(*mut Handle);
    cuCtxGetDevice(*mut c_int);
    cuCtxSetCurrent(Handle);
    cuCtxSetLimit(c_int, usize);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetUuid(*mut [u8; 16], c_int);
    cuDevicePrimaryCtxRelease_v2(c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuDeviceTotalMem_v2(*mut usize, c_int);
    cuDriverGetVersion(*mut c_int);
    cuEventCreate(*mut Handle, c_uint);
    cuEventDestroy_v2(Handle);
    cuEventQuery(Handle);
    cuEventRecord(Handle, Handle);
    cuFuncGetAttribute(*mut c_int, c_int, Handle);
    cuGetErrorString(Status, *mut *const c_char);
    cuInit(c_uint);
    cuLaunchCooperativeKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *const *const c_void
    );
    cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *const *const c_void, *const *const c_void
    );
    cuLinkAddData_v2(
        Handle, c_int, *const u8, usize, *const c_char, c_uint, *const c_int, *mut usize
    );
    cuLinkComplete(Handle, *mut *const u8, *mut usize);
    cuLinkCreate_v2(c_uint, *const c_int, *mut usize, *mut Handle);
    cuLinkDestroy(Handle);
    cuMemAlloc_v2(*mut usize, usize);
    cuMemFree_v2(usize);
    cuMemGetAddressRange_v2(*mut usize, *mut usize, usize);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemcpyDtoDAsync_v2(usize, usize, usize, Handle);
    cuMemcpyDtoHAsync_v2(*mut u8, usize, usize, Handle);
    cuMemcpyHtoDAsync_v2(usize, *const u8, usize, Handle);
    cuMemsetD8Async(usize, u8, usize, Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuModuleGetGlobal_v2(*mut usize, *mut usize, Handle, *const c_char);
    cuModuleLoadData(*mut Handle, *const u8);
    cuModuleUnload(Handle);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, Handle, c_int, usize);
    cuPointerGetAttribute(*mut c_uint, c_int, usize);
    cuStreamAddCallback(Handle, StreamCallback, *mut c_void, c_uint);
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamDestroy_v2(Handle);
    cuStreamQuery(Handle);
    cuStreamSynchronize(Handle);
    cuStreamWaitEvent(Handle, Handle, c_uint);
}

/// Calls a function of the driver's, and turns its status into a [`Result`].
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),*)) => {{
        let driver: &$crate::cuda::driver::Driver = $driver;
        driver.check(stringify!($name), (driver.$name)($($argument),*))
    }};
}
pub(super) use call;

impl Driver {
    /// The driver, loaded and initialised. Both steps may be taken any number of times, so threads
    /// that race for them need no lock.
    pub fn get() -> Result<&'static Self> {
        static DRIVER: OnceBox<Result<Driver>> = OnceBox::new();
        DRIVER
            .get_or_init(Self::load)
            .as_ref()
            .map_err(Error::clone)
    }

    fn load() -> Result<Self> {
        // SAFETY: the driver's constructors ask nothing of the program that loads it.
        let library = unsafe { Library::new("libcuda.so.1") }.map_err(Error::not_loaded)?;
        // It is never unloaded, since its functions are called until the process ends.
        let driver = Self::find(&ManuallyDrop::new(library))?;
        // SAFETY: it takes only flags, which must be zero.
        unsafe { call!(&driver, cuInit(0)) }?;
        Ok(driver)
    }

    pub fn check(&self, function: &str, status: Status) -> Result<()> {
        if status == SUCCESS {
            return Ok(());
        }
        let mut meaning = ptr::null();
        // SAFETY: the driver stores a static string, or fails.
        let meaning = match unsafe { (self.cuGetErrorString)(status, &mut meaning) } {
            // SAFETY: as above.
            SUCCESS => unsafe { CStr::from_ptr(meaning) }.to_string_lossy(),
            _ => "unknown".into(),
        };
        let function = function.trim_end_matches("_v2");
        Err(Error {
            status: Some(status),
            text: format!("{function} error {status}: {meaning}"),
        })
    }
}

/// The newest CUDA that the driver supports, as its major and minor number.
pub fn driver_version() -> Result<(u32, u32)> {
    let mut version = 0;
    // SAFETY: `version` is writable.
    unsafe { call!(Driver::get()?, cuDriverGetVersion(&mut version)) }?;
    Ok((version as u32 / 1000, version as u32 % 1000 / 10))
}
