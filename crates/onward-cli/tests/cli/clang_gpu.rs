//! Clang's `target` regions on a mock GPU, whose cubins are the host's code with a cubin's header.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::clang_offload::{SHARED, build, places};
use crate::offload::{TOOL_EVENTS, source};
use crate::support::{GCC, LLVM_LIBRARIES, Scratch, Watched, command, onward, under_onward};

/// A folder with the mock driver.
fn with_driver() -> Scratch {
    let (scratch, stubs) = (Scratch::new(), source("mock_cuda.c"));
    let flags = [&SHARED[..], &[stubs.to_str().unwrap()]].concat();
    scratch.compile(GCC, &source("clang/mock_gpu.c"), "libcuda.so.1", &flags);
    scratch
}

/// Builds a program whose device code claims to be for `sm_90`.
fn build_for_gpu(scratch: &Scratch, name: &str, output: &str, flags: &[&str]) -> PathBuf {
    let path = build(scratch, name, output, flags);
    let mut file = fs::read(&path).unwrap();
    let image = places(&file, b"\x7fELF")[1];
    // The ABI's version, the machine and the flags.
    (file[image + 8], file[image + 18], file[image + 48]) = (7, 190, 90);
    fs::write(&path, file).unwrap();
    path
}

/// The loader does not find libomptarget, so a program that runs has not been left to it.
fn on_gpu(scratch: &Scratch, program: &Path) -> Command {
    let mut command = under_onward(program);
    command.env("LD_LIBRARY_PATH", scratch.path());
    command
}

#[test]
fn a_gpu_has_the_same_clauses_tool_events_and_libraries_as_the_emulated_device() {
    let scratch = with_driver();
    let output = |name, flags: &[&str]| {
        let program = build_for_gpu(&scratch, name, "program", flags);
        on_gpu(&scratch, &program).finish().quiet_output()
    };
    for name in ["clang/clauses.c", "clang/unified.c"] {
        assert_eq!(output(name, &["-O0"]), "");
    }
    let events = output("target_tool.c", &["-rdynamic"]);
    assert_eq!(events, TOOL_EVENTS.replace("Emulated", "Mock"));
    let plugin = build_for_gpu(&scratch, "clang/plugin.c", "plugin.so", &SHARED);
    let program = scratch.compile(GCC, &source("clang/reopens.c"), "reopens", &[]);
    let output = on_gpu(&scratch, &program).arg(plugin).finish();
    assert_eq!(output.quiet_output(), "2 2 2 ");
}

#[test]
fn the_device_library_is_set_up_and_a_launch_follows_the_kernels_description() {
    let scratch = with_driver();
    let plain = fs::read(build(&scratch, "clang/long_loop.c", "program", &[])).unwrap();
    let mut strings = plain.split(|&byte| byte == 0).flat_map(str::from_utf8);
    let is_kernel = |name: &&str| name.starts_with("__omp_offloading") && name.ends_with("_l8");
    let kernel = format!("-DKERNEL={:?}", strings.find(is_kernel).unwrap());
    let library = source("clang/device_library.c");
    let library = scratch.compile(GCC, &library, "library.o", &["-c", "-fPIC", &kernel]);
    let flags = ["-Xoffload-linker", library.to_str().unwrap()];
    let program = build_for_gpu(&scratch, "clang/long_loop.c", "program", &flags);
    let outcome = on_gpu(&scratch, &program)
        .env("MOCK_LOG", "1")
        .env("LIBOMPTARGET_HEAP_SIZE", "5000000")
        .env("LIBOMPTARGET_SHARED_MEMORY_SIZE", "16")
        .finish();
    let expected = [
        "limit 2 is 5000000",
        "1 x 1, 0 shared",
        "1 device, 640 warps",
        "constructed",
        "1 x 128, 16 shared, counters 0, buffer at +256",
        "320 x 64, 1000 shared, counters 0, buffer at +256",
        "1 device, ran on the GPU",
        "1 x 1, 0 shared",
        "destroyed",
    ];
    assert_eq!(Vec::from_iter(outcome.quiet_output().lines()), expected);
}

#[test]
fn what_a_gpu_cannot_run_goes_to_the_host_or_to_libomptarget() {
    let scratch = with_driver();
    let program = build_for_gpu(&scratch, "clang/long_loop.c", "program", &[]);
    let run = || on_gpu(&scratch, &program);
    let output = run().env("MOCK_ARCH", "89").finish().quiet_output();
    assert_eq!(output, "0 device, ran on the host\n");
    let mandatory = [("MOCK_ARCH", "89"), ("OMP_TARGET_OFFLOAD", "mandatory")];
    let outcome = run().envs(mandatory).finish().expect_status(1);
    outcome.expect_message("there is no device");
    let asked = [("MOCK_ARCH", "89"), ("ONWARD_DEVICE", "nvidia")];
    let outcome = run().envs(asked).finish().expect_status(1);
    outcome.expect_message("long_loop.c:8: a `target` region has no code for GPU 0");
    let outcome = run().env("LIBOMPTARGET_STACK_SIZE", "big").finish();
    (outcome.expect_status(1)).expect_message("LIBOMPTARGET_STACK_SIZE is \"big\"");

    // The loader's status and message show that it has searched for libomptarget.
    let outcome = run().env("LIBOMPTARGET_INFO", "1").finish();
    assert!(outcome.expect_status(127).stderr.contains("libomptarget"));
    let mut file = fs::read(&program).unwrap();
    let image = places(&file, b"\x7fELF")[1];
    file[image + 8] += 1;
    fs::write(&program, file).unwrap();
    let with_library =
        |mut command: Command| command.env("LD_LIBRARY_PATH", LLVM_LIBRARIES).finish();
    assert_eq!(run().finish().status.code(), Some(127));
    assert_eq!(with_library(run()), with_library(command(&program)));
    let outcome = run().env("ONWARD_DEVICE", "nvidia").finish();
    outcome.expect_message("which Onward's GPU device cannot run, so the process keeps");
}

#[test]
fn the_doctor_names_a_kernel_that_never_ends() {
    let scratch = with_driver();
    let program = build_for_gpu(&scratch, "clang/long_loop.c", "program", &[]);
    let mut run = onward(&["run", "--timeout", "2s", "--"]);
    run.arg(program).env("LD_LIBRARY_PATH", scratch.path());
    let report = run.env("MOCK_HANG", "1").finish().expect_status(124).stderr;
    let names_region = report.contains("GPU's region") && report.contains("_main_l8");
    assert!(names_region && report.contains("long_loop.c:"), "{report}");
}
