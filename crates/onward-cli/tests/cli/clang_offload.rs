//! Clang's `target` regions on the emulated device, and the programs that keep libomptarget.

use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;

use crate::offload::{emulated, source};
use crate::support::{
    CLANG, GCC, LLVM_LIBRARIES, Outcome, Scratch, Watched, command, under_onward,
};

pub const SHARED: [&str; 2] = ["-shared", "-fPIC"];

pub fn build(scratch: &Scratch, name: &str, output: &str, flags: &[&str]) -> PathBuf {
    let compiler = if name.ends_with(".cpp") {
        "clang++-19"
    } else {
        CLANG
    };
    let offload = [
        "-fopenmp",
        "-fopenmp-extensions",
        "-fopenmp-targets=x86_64-pc-linux-gnu",
    ];
    scratch.compile(compiler, &source(name), output, &[&offload, flags].concat())
}

/// The loader does not find libomptarget by itself, so a program that runs without this has none.
pub fn with_libomptarget(mut command: Command) -> Outcome {
    command.env("LD_LIBRARY_PATH", LLVM_LIBRARIES).finish()
}

/// Where `bytes` occur in a file.
pub fn places(file: &[u8], bytes: &[u8]) -> Vec<usize> {
    let starts = 0..file.len();
    starts.filter(|&at| file[at..].starts_with(bytes)).collect()
}

#[test]
fn programs_pass_on_the_emulated_device_as_they_do_on_libomptarget() {
    let scratch = Scratch::new();
    for name in ["clang/clauses.c", "clang/objects.cpp", "clang/unified.c"] {
        let program = build(&scratch, name, "program", &["-O0"]);
        emulated(&program).finish().quiet_output();
        with_libomptarget(command(&program)).expect_status(0);
    }
}

/// libomp is no reference here: it often gives `lastprivate` another value in a dynamic loop.
#[test]
fn dynamic_and_guided_loops_in_a_region_run_each_iteration_once() {
    let scratch = Scratch::new();
    let program = build(&scratch, "schedules.c", "schedules", &["-O0"]);
    emulated(&program).finish().quiet_output();
}

/// libomptarget is no reference here: it multiplies the start by the stride.
#[test]
fn an_update_with_a_stride_begins_at_the_sections_start() {
    let scratch = Scratch::new();
    let program = build(&scratch, "clang/odd_elements.c", "odd_elements", &[]);
    let output = emulated(&program).finish().quiet_output();
    assert_eq!(output, "00000000\n00010010\n");
}

#[test]
fn a_mistake_is_shown_or_named() {
    let scratch = Scratch::new();
    let program = build(&scratch, "clang/mistakes.c", "mistakes", &[]);
    let making = |mistake| emulated(&program).arg(mistake).finish();
    assert_eq!(making("").quiet_output(), "1 device, -1\n");
    for (mistake, message) in [
        ("absent", "mistakes.c:10: a clause says that"),
        ("overlap", "its 24 bytes overlap those 24"),
    ] {
        making(mistake).expect_status(1).expect_message(message);
    }
    let fault = making("fault").expect_message("faulted on the emulated device, at address 0x10");
    assert_eq!(fault.status.signal(), Some(libc::SIGSEGV));
    let report = making("hang").expect_status(123).stderr;
    assert!(report.contains("mistakes.c:25"), "{report}");
}

#[test]
fn a_tool_hears_what_it_hears_of_gccs_constructs() {
    let scratch = Scratch::new();
    let program = build(&scratch, "target_tool.c", "tool", &["-rdynamic"]);
    let output = emulated(&program).finish().quiet_output();
    assert_eq!(output, crate::offload::TOOL_EVENTS);
}

#[test]
fn a_library_that_is_opened_again_has_new_variables() {
    let scratch = Scratch::new();
    let plugin = build(&scratch, "clang/plugin.c", "plugin.so", &SHARED);
    let program = scratch.compile(GCC, &source("clang/reopens.c"), "reopens", &[]);
    let output = emulated(&program).arg(plugin).finish().quiet_output();
    assert_eq!(output, "2 2 2 ");
}

#[test]
fn libomptarget_is_kept_unless_the_emulated_device_is_asked_for_and_will_do() {
    let scratch = Scratch::new();
    let program = build(&scratch, "clang/mistakes.c", "program", &[]);
    let original = fs::read(&program).unwrap();
    let devices = |outcome: &Outcome| outcome.stdout.split(' ').next().map(String::from);
    let alone = devices(&with_libomptarget(command(&program)).expect_status(0));
    assert_ne!(alone.as_deref(), Some("1"));
    let usual = with_libomptarget(under_onward(&program)).expect_status(0);
    assert_eq!((devices(&usual), &*usual.stderr), (alone.clone(), ""));

    let mut newer = original.clone();
    for at in places(&original, b"libomptarget.so.19.1") {
        newer[at + 16] = b'9';
    }
    fs::write(&program, newer).unwrap();
    let library = format!("{LLVM_LIBRARIES}/libomptarget.so.19.1");
    symlink(library, scratch.join("libomptarget.so.99.1")).unwrap();
    let mut run = emulated(&program);
    let search = format!("{LLVM_LIBRARIES}:{}", scratch.path().display());
    let outcome = run.env("LD_LIBRARY_PATH", search).finish().expect_status(0);
    assert_eq!(devices(&outcome), alone);
    outcome.expect_message("the program needs libomptarget.so.99.1, which");

    const EM_CUDA: u8 = 190;
    let mut for_gpu = original.clone();
    for_gpu[places(&original, b"\x7fELF")[1] + 18] = EM_CUDA;
    fs::write(&program, for_gpu).unwrap();
    let alone = with_libomptarget(command(&program));
    let outcome = with_libomptarget(emulated(&program));
    assert_eq!(
        (outcome.status, &outcome.stdout),
        (alone.status, &alone.stdout)
    );
    outcome.expect_message("the program has no code for the emulated device (add x86_64");
}

#[test]
fn a_library_that_needs_more_brings_libomptarget_back_for_the_whole_process() {
    let scratch = Scratch::new();
    let flags = [&SHARED[..], &["-DPINS_MEMORY"]].concat();
    let inner = build(&scratch, "clang/plugin.c", "inner.so", &flags);
    // The loader comes to a library's libraries after it has given the program its own.
    let keep = "-Wl,--no-as-needed";
    let flags = [&SHARED[..], &[keep, inner.to_str().unwrap()]].concat();
    let outer = scratch.compile(GCC, &scratch.write("outer.c", ""), "outer.so", &flags);
    let search = format!("-Wl,-rpath-link,{LLVM_LIBRARIES}");
    let flags = [keep, outer.to_str().unwrap(), &search];
    let program = build(&scratch, "clang/mistakes.c", "program", &flags);
    let outcome = with_libomptarget(emulated(&program)).expect_status(0);
    assert!(!outcome.stdout.starts_with("1 device"));
    outcome.expect_message("_host, which the emulated device lacks, so the process keeps");
}
