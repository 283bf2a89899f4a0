//! `cargo library`: builds the shared library alone, for `LD_LIBRARY_PATH`, and prints its path.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use onward_link::{FILE_NAME, USUAL_NAMES};

fn main() -> Result<()> {
    let out = PathBuf::from(env::args_os().nth(1).context("usage: onward-link FOLDER")?);
    fs::create_dir_all(&out)?;
    let abi = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("onward-abi");
    onward_link::build_library(&abi, &out)?;
    for link in USUAL_NAMES.map(|name| out.join(name)) {
        if !link.exists() {
            symlink(FILE_NAME, link)?;
        }
    }
    println!("{}", out.join(FILE_NAME).canonicalize()?.display());
    Ok(())
}
