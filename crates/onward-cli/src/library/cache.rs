//! The folder into which the library and the hook are unpacked.
//!
//! Whoever can write there can run code in every job, so it must be the user's alone. Each build
//! has a subfolder of its own, so an upgrade does not disturb a job that is running.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{self, Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;
use onward_loader::names;

use super::{HOOK, LIBRARY, files};

const VARIABLE: &str = "ONWARD_CACHE_DIR";

const SUBFOLDER: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("ONWARD_FINGERPRINT"));

/// glibc silently skips a longer entry of `LD_AUDIT`.
const LONGEST_HOOK_PATH: usize = 254;

/// Unpacks the files, unless that has been done, and returns their folder.
pub fn unpack() -> Result<PathBuf> {
    let mut refusals = String::new();
    for place in places() {
        match unpack_in(&place) {
            Ok(folder) => return Ok(folder),
            Err(reason) => refusals += &format!("  {place:?}: {reason:#}\n"),
        }
    }
    bail!(
        "cannot unpack the runtime\n{refusals}  \
         help: set {VARIABLE} to a folder that only you can write, and where programs may run"
    )
}

/// The user's choice, or else the usual places, best first.
fn places() -> Vec<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|it| !it.is_empty())
            .map(PathBuf::from)
    };
    if let Some(chosen) = variable(VARIABLE) {
        return vec![chosen];
    }
    // Under `sudo` the home may be another user's, who could not remove what we left there.
    let is_own = |path: &PathBuf| {
        path.is_absolute() && fs::metadata(path).is_ok_and(|it| it.uid() == geteuid().as_raw())
    };
    let cache =
        variable("XDG_CACHE_HOME").filter(|it| is_own(it) || it.is_absolute() && !it.exists());
    let home = variable("HOME").filter(is_own);
    // Root's jobs may become another user, as containers' entry points do, and must still load the files.
    let is_closed = |home: &Path| fs::metadata(home).is_ok_and(|it| it.mode() & libc::S_IXOTH == 0);
    let system = (geteuid().is_root() && home.as_deref().is_some_and(is_closed))
        .then(|| "/var/cache".into());
    let private = [cache, system, home.map(|home| home.join(".cache"))]
        .into_iter()
        .flatten()
        .map(|it| it.join("onward"));
    let shared = [
        env::temp_dir(),
        "/tmp".into(),
        "/var/tmp".into(),
        "/dev/shm".into(),
    ];
    let mut places: Vec<_> = private
        .chain(shared.map(|it| it.join(format!("onward-{}", geteuid()))))
        .collect();
    places.dedup();
    places
}

fn unpack_in(place: &Path) -> Result<PathBuf> {
    ensure_loader_takes(&path::absolute(place)?)?;
    create(place)?;
    // From here on there are no links, which could be turned elsewhere after the checks.
    let place = fs::canonicalize(place)?;
    ensure_loader_takes(&place)?;
    ensure_private(&place)?;
    let may_run = !statvfs(&place)?.flags().contains(FsFlags::ST_NOEXEC);
    ensure!(may_run, "its file system is mounted noexec");

    let folder = place.join(SUBFOLDER);
    create(&folder)?;
    ensure_private(&folder)?;
    for (name, content) in [(names::LIBRARY, LIBRARY), (names::HOOK, HOOK)] {
        files::ensure(&folder.join(name), content)
            .with_context(|| format!("cannot write {name}"))?;
    }
    // A link that exists is refused as such, even on a file system that is read-only.
    files::link_usual_names(&folder)?;
    Ok(folder)
}

/// Others may read, so that a job which drops its privileges can still load the files.
fn create(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o755).create(folder)
}

fn ensure_loader_takes(place: &Path) -> Result<()> {
    let hook = place
        .join(SUBFOLDER)
        .join(names::HOOK)
        .into_os_string()
        .into_encoded_bytes();
    if let Some(&special) = hook.iter().find(|byte| b":;$".contains(byte)) {
        bail!(
            "the loader cannot take a path with `{}` in it",
            char::from(special)
        );
    }
    ensure!(
        hook.len() <= LONGEST_HOOK_PATH,
        "the path is too long for the loader"
    );
    Ok(())
}

fn ensure_private(folder: &Path) -> Result<()> {
    let own = fs::symlink_metadata(folder)?;
    ensure!(
        own.uid() == geteuid().as_raw(),
        "it belongs to another user"
    );
    ensure!(
        own.mode() & (libc::S_IWGRP | libc::S_IWOTH) == 0,
        "other users can write to it"
    );
    for parent in folder.ancestors().skip(1) {
        // In a sticky folder, such as /tmp, nobody can rename what is not theirs.
        let mode = fs::metadata(parent)?.mode() & (libc::S_IWOTH | libc::S_ISVTX);
        ensure!(
            mode != libc::S_IWOTH,
            "any user can replace what is in {parent:?}"
        );
    }
    Ok(())
}
