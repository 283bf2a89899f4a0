//! The file names under which programs look for an OpenMP runtime.

/// The library's real name. threadpoolctl only finds a runtime whose real name starts like one.
pub const FILE_NAME: &str = "libgomp-onward.so.1";

/// The names of GCC's, LLVM's and Intel's runtimes, for the loader and for the linker.
pub const USUAL_NAMES: [&str; 6] = [
    "libgomp.so.1",
    "libgomp.so",
    "libomp.so.5",
    "libomp.so",
    "libiomp5.so",
    "libomp5.so",
];
