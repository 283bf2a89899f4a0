//! `cargo library`: builds the shared library alone, for `LD_LIBRARY_PATH`, and prints its path.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use onward_link::Builder;
use onward_loader::names;

fn main() -> Result<()> {
    let out = PathBuf::from(env::args_os().nth(1).context("usage: onward-link FOLDER")?);
    fs::create_dir_all(&out)?;
    let abi = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("onward-abi");
    let library = Builder::new(&abi, &out)?.library()?;
    for link in names::USUAL.map(|name| out.join(name)) {
        if !link.exists() {
            symlink(names::LIBRARY, link)?;
        }
    }
    println!("{}", library.canonicalize()?.display());
    Ok(())
}
