//! `onward/dispatch.cuh`, through the programs in `tests/dispatch`.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::toolkit;

fn run(command: &mut Command) -> String {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    let output = command.current_dir(root).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(
        output.status.success(),
        "{command:?}: {}\n{text}",
        output.status
    );
    text
}

fn build(compiler: &mut Command, source: &str, suffix: &str) -> PathBuf {
    let name = format!("{}.{suffix}", source.replace('/', "-"));
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    run(compiler
        .args(["-std=c++17", "-Iinclude", source, "-o"])
        .arg(&output));
    output
}

fn nvcc() -> Command {
    let mut nvcc = Command::new(toolkit::folder().join("bin/nvcc"));
    nvcc.args(["-Werror=all-warnings", "-L"])
        .arg(toolkit::folder().join("lib"));
    nvcc
}

#[test]
fn the_schedules_keep_their_contract_on_an_emulated_grid() {
    let flags = [
        "-xc++",
        "-Wall",
        "-Werror",
        "-fsanitize=undefined",
        "-fno-sanitize-recover",
    ];
    let program = build(
        Command::new("g++").args(flags),
        "tests/dispatch/schedules.cu",
        "host",
    );
    assert!(run(&mut Command::new(program)).ends_with("stepwise loops passed\n"));
}

#[test]
fn it_compiles_with_nvcc() {
    for source in [
        "tests/dispatch/schedules.cu",
        "tests/dispatch/barrier.cu",
        "benches/dispatch.cu",
    ] {
        build(nvcc().arg("-c"), source, "o");
    }
}

#[test]
#[ignore = "needs a GPU"]
fn the_schedules_and_the_barrier_work_on_a_gpu() {
    for source in ["tests/dispatch/schedules.cu", "tests/dispatch/barrier.cu"] {
        let program = build(nvcc().args(["-O2", "-arch=native"]), source, "gpu");
        assert!(run(Command::new(program).arg("--large")).contains("passed"));
    }
}
