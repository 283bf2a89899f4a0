//! Builds the shared library and the loader hook, which the binary carries inside it.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use onward_link::Builder;

fn main() -> Result<()> {
    let folder = |name| env::var_os(name).map(PathBuf::from).context(name);
    let (abi, out) = (folder("DEP_ONWARD_ABI_SOURCE")?, folder("OUT_DIR")?);
    fs::write(out.join("headers.rs"), headers(&abi.join("include"))?)?;

    let mut builder = Builder::new(&abi, &out)?;
    let library = builder.library()?;
    let hook = builder.hook(&folder("DEP_ONWARD_LOADER_SOURCE")?)?;

    let mut fingerprint = DefaultHasher::new();
    for (variable, path) in [("ONWARD_LIBRARY", library), ("ONWARD_HOOK", hook)] {
        fingerprint.write(&fs::read(&path)?);
        println!("cargo::rustc-env={variable}={}", path.display());
    }
    println!(
        "cargo::rustc-env=ONWARD_FINGERPRINT={:016x}",
        fingerprint.finish()
    );
    for source in builder.sources() {
        println!("cargo::rerun-if-changed={}", source.display());
    }
    Ok(())
}

/// An array of the name and the content of each file in `folder`.
fn headers(folder: &Path) -> Result<String> {
    let mut rows = Vec::new();
    if folder.exists() {
        println!("cargo::rerun-if-changed={}", folder.display());
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            rows.push(format!(
                "({:?}, include_bytes!({:?}))",
                entry.file_name(),
                entry.path()
            ));
        }
    }
    rows.sort();
    Ok(format!("[{}]", rows.join(", ")))
}
