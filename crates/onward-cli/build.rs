//! Builds the shared library and the loader hook, which the binary carries inside it.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use onward_link::Builder;
use walkdir::WalkDir;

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

/// An array of the relative path and the content of each file below `folder`.
fn headers(folder: &Path) -> Result<String> {
    println!("cargo::rerun-if-changed={}", folder.display());
    let mut rows = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        let path = entry?.into_path();
        if path.is_file() {
            let name = path.strip_prefix(folder)?;
            rows.push(format!("({name:?}, include_bytes!({path:?}))"));
        }
    }
    Ok(format!("[{}]", rows.join(", ")))
}
