//! NVRTC, CUDA's compiler as a library, loaded when a kernel is first compiled.

use std::ffi::{CStr, CString, OsString, c_char, c_int};
use std::path::Path;
use std::sync::OnceLock;
use std::{env, ptr};

use libloading::Library;

use crate::{Error, Result};

/// The path of the library, for one that the loader does not find.
const PATH_VARIABLE: &str = "ONWARD_NVRTC";

/// The major versions of CUDA whose NVRTC compiles the headers, newest first.
const VERSIONS: [u32; 2] = [13, 12];

const HEADERS: [(&CStr, &str); 2] = [
    (
        c"onward/dispatch.cuh",
        include_str!("../../include/onward/dispatch.cuh"),
    ),
    (c"onward/patterns.cuh", include_str!("patterns.cuh")),
];

/// An `nvrtcProgram`.
type Program = usize;
/// An `nvrtcResult`, which is zero for success.
type Status = c_int;
type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> Status;
type Texts = *const *const c_char;

/// The two functions that give the size of one of a program's products, and then its bytes.
struct Product(
    unsafe extern "C" fn(Program, *mut usize) -> Status,
    unsafe extern "C" fn(Program, *mut u8) -> Status,
);

pub(super) struct Compiler {
    create: unsafe extern "C" fn(
        *mut Program,
        *const c_char,
        *const c_char,
        c_int,
        Texts,
        Texts,
    ) -> Status,
    compile: unsafe extern "C" fn(Program, c_int, Texts) -> Status,
    destroy: unsafe extern "C" fn(*mut Program) -> Status,
    explain: unsafe extern "C" fn(Status) -> *const c_char,
    log: Product,
    cubin: Product,
    _libraries: (Library, Option<Library>),
}

impl Compiler {
    /// The newest whose code the driver can load.
    pub fn get() -> Result<&'static Self> {
        static COMPILER: OnceLock<Result<Compiler>> = OnceLock::new();
        COMPILER
            .get_or_init(Self::find)
            .as_ref()
            .map_err(Error::clone)
    }

    fn find() -> Result<Self> {
        let driver = onward_offload::cuda::driver_version().map_or(u32::MAX, |(major, _)| major);
        let names: Vec<OsString> = match env::var_os(PATH_VARIABLE) {
            Some(path) => vec![path],
            None => (VERSIONS.iter().filter(|&&major| major <= driver))
                .map(|major| format!("libnvrtc.so.{major}").into())
                .collect(),
        };
        let mut causes = String::new();
        for name in names {
            match Self::open(name) {
                Ok(compiler) => return Ok(compiler),
                Err(cause) => causes += &format!("\n  {cause}"),
            }
        }
        Err(Error::Unavailable(format!(
            "kernels need NVRTC and a driver of CUDA 12 or 13{causes}\n  help: install the CUDA \
             toolkit, or `pip install nvidia-cuda-nvrtc` and set {PATH_VARIABLE} to its \
             libnvrtc.so.13"
        )))
    }

    pub fn open(path: OsString) -> Result<Self, libloading::Error> {
        // SAFETY: NVRTC has no preconditions for being loaded, and the types are those of
        // `nvrtc.h`. The library is kept for as long as its functions.
        unsafe {
            let library = Library::new(&path)?;
            // NVRTC asks the loader for its other half by name, which finds one beside a library
            // that was given by its path only if that is loaded already.
            let (mut major, mut minor) = (0, 0);
            library.get::<Version>(b"nvrtcVersion")?(&mut major, &mut minor);
            let name = format!("libnvrtc-builtins.so.{major}.{minor}");
            let builtins = Library::new(Path::new(&path).with_file_name(name)).ok();
            Ok(Self {
                create: *library.get(b"nvrtcCreateProgram")?,
                compile: *library.get(b"nvrtcCompileProgram")?,
                destroy: *library.get(b"nvrtcDestroyProgram")?,
                explain: *library.get(b"nvrtcGetErrorString")?,
                log: Product(
                    *library.get(b"nvrtcGetProgramLogSize")?,
                    *library.get(b"nvrtcGetProgramLog")?,
                ),
                cubin: Product(
                    *library.get(b"nvrtcGetCUBINSize")?,
                    *library.get(b"nvrtcGetCUBIN")?,
                ),
                _libraries: (library, builtins),
            })
        }
    }

    /// Compiles the text of the kernel `name` to a cubin, for a compute capability such as 90.
    pub fn compile(&self, name: &str, text: &str, capability: u32) -> Result<Vec<u8>> {
        let failure = |log| Error::Compile {
            kernel: name.into(),
            log,
        };
        let c_string = |text: &str| CString::new(text).map_err(|error| failure(error.to_string()));
        let (text, target) = (
            c_string(text)?,
            c_string(&format!("-arch=sm_{capability}"))?,
        );
        let headers = [c_string(HEADERS[0].1)?, c_string(HEADERS[1].1)?];
        let headers = headers.each_ref().map(|header| header.as_ptr());
        let names = HEADERS.map(|(name, _)| name.as_ptr());
        let checks = if cfg!(debug_assertions) {
            c"-UNDEBUG"
        } else {
            c"-DNDEBUG"
        };
        // The lines are for the doctor and for profilers, and do not change the code.
        let options = [&target, c"-std=c++17", c"-lineinfo", checks].map(CStr::as_ptr);

        let mut program = 0;
        // SAFETY: every text ends in a zero, every list is as long as NVRTC is told, and the
        // program is used only between its creation and its destruction.
        unsafe {
            let explain = |status| CStr::from_ptr((self.explain)(status)).to_string_lossy();
            let count = names.len() as c_int;
            let status = (self.create)(
                &mut program,
                text.as_ptr(),
                ptr::null(),
                count,
                headers.as_ptr(),
                names.as_ptr(),
            );
            if status != 0 {
                return Err(failure(explain(status).into()));
            }
            let outcome = match (self.compile)(program, options.len() as c_int, options.as_ptr()) {
                0 => self.cubin.read(program).ok_or("NVRTC made no code".into()),
                status => Err(self
                    .log
                    .read(program)
                    .map_or(explain(status).into(), |log| {
                        String::from_utf8_lossy(&log).trim_end_matches('\0').into()
                    })),
            };
            (self.destroy)(&mut program);
            outcome.map_err(failure)
        }
    }
}

impl Product {
    /// The product, unless it is empty or an empty string.
    ///
    /// # Safety
    ///
    /// The program is alive.
    unsafe fn read(&self, program: Program) -> Option<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the buffer has the size that NVRTC asks for.
        unsafe {
            (self.0(program, &mut size) == 0 && size > 1).then_some(())?;
            let mut bytes = vec![0; size];
            (self.1(program, bytes.as_mut_ptr()) == 0).then_some(bytes)
        }
    }
}
