//! `onward install`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;
use onward_loader::names;

use crate::{library, status};

/// The files of `onward-abi/include`, by their paths within it.
const HEADERS: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// Relative to its own folder, so that the installation can be moved.
const PKG_CONFIG: &str = concat!(
    "libdir=${pcfiledir}/..
includedir=${libdir}/include

Name: Onward
Description: An OpenMP runtime for programs compiled by GCC and Clang
Version: ",
    env!("CARGO_PKG_VERSION"),
    "
Cflags: -I${includedir}
Libs: -L${libdir} -Wl,-rpath,${libdir} -lgomp
"
);

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for the library, which is made if need be
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    folder: PathBuf,
}

pub fn install(Arguments { folder }: &Arguments) -> Result<ExitCode> {
    write_all(folder).with_context(|| format!("cannot install into {folder:?}"))?;
    let folder = fs::canonicalize(folder)?;
    status::print(format!(
        "Installed the runtime. To use it:\n  \
         run a program with  LD_LIBRARY_PATH={folder:?}\n  \
         or build one with   PKG_CONFIG_PATH={:?} pkg-config --cflags --libs onward\n",
        folder.join("pkgconfig")
    ))
}

fn write_all(folder: &Path) -> Result<()> {
    for path in names::USUAL.map(|name| folder.join(name)) {
        let is_ours = fs::read_link(&path).is_ok_and(|target| target == Path::new(names::LIBRARY));
        ensure!(
            is_ours || fs::symlink_metadata(&path).is_err(),
            "{path:?} is another runtime\n  help: choose a folder for Onward alone"
        );
    }
    let write = |subfolder: &str, name: &str, content: &[u8]| {
        let path = folder.join(subfolder).join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        library::replace(&path, content)
    };
    write("", names::LIBRARY, library::LIBRARY)?;
    library::link_usual_names(folder)?;
    for (name, content) in HEADERS {
        write("include", name, content)?;
    }
    Ok(write("pkgconfig", "onward.pc", PKG_CONFIG.as_bytes())?)
}
