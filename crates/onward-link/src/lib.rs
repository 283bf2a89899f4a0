//! Builds Onward's shared library.
//!
//! A `cdylib` cannot carry symbol versions, and binaries ask for every OpenMP symbol by version.
//! So `onward-abi` is built as a static library, and the C compiler links it with a version script
//! and with thunks, both made from its table of symbols.

mod names;
mod table;
mod x86_64;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

pub use names::{FILE_NAME, USUAL_NAMES};

/// The library is built this way whatever the profile of the program that carries it. Line tables
/// let a debugger or a profiler see through its frames.
const PROFILE: [&str; 7] = [
    "inherits='release'",
    "opt-level=3",
    "lto='fat'",
    "codegen-units=1",
    "panic='abort'",
    "debug='line-tables-only'",
    "strip=false",
];

const LINK_FLAGS: [&str; 10] = [
    "-shared",
    // Once the library is loaded, the loader takes it for any later request of this name.
    "-Wl,-soname,libgomp.so.1",
    // Workers run the library's code until the process ends, so `dlclose` must not unmap it.
    "-Wl,-z,nodelete",
    // A thread must not enter the loader while another may hold the loader's lock and wait for it.
    "-Wl,-z,now",
    "-Wl,-z,relro",
    "-Wl,-z,defs",
    // The rest keeps loading short: no dead code, and no library but the C library.
    "-Wl,--gc-sections",
    "-Wl,-O1",
    "-Wl,--as-needed",
    "-static-libgcc",
];

/// What Rust's standard library may need. From glibc 2.34, all but libm are part of libc.
const SYSTEM_LIBRARIES: [&str; 5] = ["-lpthread", "-ldl", "-lrt", "-lutil", "-lm"];

/// Builds the crate in the folder `abi` into `out/`[`FILE_NAME`], and returns the source files
/// that it was made from.
pub fn build_library(abi: &Path, out: &Path) -> Result<Vec<PathBuf>> {
    let table_path = abi.join("symbols.txt");
    let table = fs::read_to_string(&table_path).context("cannot read symbols.txt")?;
    let exports = table::parse(&table).context("symbols.txt")?;
    let (thunks, versions) = (out.join("thunks.s"), out.join("versions.map"));
    fs::write(&thunks, x86_64::thunks(&exports))?;
    fs::write(&versions, table::version_script(&exports))?;

    let archive = build_archive(abi, out)?;
    run(Command::new(tool("CC", "cc"))
        .args(LINK_FLAGS)
        .args(["-Xlinker", "--version-script", "-Xlinker"])
        .args([&versions, &thunks, &archive])
        .args(SYSTEM_LIBRARIES)
        .arg("-o")
        .arg(out.join(FILE_NAME)))?;

    let mut sources = prerequisites(&fs::read_to_string(archive.with_extension("d"))?);
    sources.extend([table_path, abi.join("Cargo.toml")]);
    Ok(sources)
}

/// Runs Cargo with a target folder of its own, since the Cargo that runs us has locked the usual one.
fn build_archive(abi: &Path, out: &Path) -> Result<PathBuf> {
    let target = env::var_os("ONWARD_LIBRARY_TARGET_DIR").map_or(out.join("target"), PathBuf::from);
    let mut cargo = Command::new(tool("CARGO", "cargo"));
    cargo.args([
        "rustc",
        "--lib",
        "--crate-type=staticlib",
        "--profile=library",
    ]);
    cargo.args(["--target", x86_64::TARGET]);
    cargo.args(PROFILE.map(|setting| format!("--config=profile.library.{setting}")));
    cargo.arg("--manifest-path").arg(abi.join("Cargo.toml"));
    cargo
        .arg("--target-dir")
        .arg(&target)
        .env("CARGO_BUILD_BUILD_DIR", &target);
    // The outer build's flags and Clippy are not meant for this one. Unwind tables are: without
    // them no stack could be followed from a wait in the runtime back to the user's code.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Cforce-unwind-tables=yes");
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    run(&mut cargo)?;
    Ok(target.join(x86_64::TARGET).join("library/libonward_abi.a"))
}

/// The files after the colon of the rule that Cargo writes beside an artifact.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    // No path holds a NUL, so it can stand for an escaped space while the list is split.
    let rule = rule.trim_end().replace("\\ ", "\0");
    rule.split(' ')
        .skip(1)
        .map(|path| path.replace('\0', " ").into())
        .collect()
}

fn tool(variable: &str, default: &str) -> OsString {
    env::var_os(variable).unwrap_or_else(|| default.into())
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command
        .status()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prerequisites_may_hold_spaces() {
        let rule = "/my\\ build/lib.a: /my\\ src/lib.rs /b.rs\n";
        assert_eq!(
            prerequisites(rule),
            [Path::new("/my src/lib.rs"), Path::new("/b.rs")]
        );
    }
}
