//! The folder into which the library and the hook are unpacked.
//!
//! Whoever can write there can run code in every job, so it must be the user's alone. Each build
//! has a subfolder of its own, so an upgrade does not disturb a job that is running.

use std::fs::{self, DirBuilder, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{self, Path, PathBuf};
use std::{env, io, iter};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;
use onward_loader::names;

use super::{HOOK, LIBRARY, files};

const VARIABLE: &str = "ONWARD_CACHE_DIR";

const SUBFOLDER: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("ONWARD_FINGERPRINT"));

/// Hardened machines mount some of these `noexec`, and containers leave some read-only.
const TEMPORARY: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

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
    if let Some(chosen) = folder_in(VARIABLE) {
        return vec![chosen];
    }
    let private = cache_folders().map(|it| it.join("onward"));
    let shared = iter::once(env::temp_dir()).chain(TEMPORARY.map(PathBuf::from));
    let shared = shared.map(|it| it.join(format!("onward-{}", geteuid())));
    let mut places: Vec<_> = private.chain(shared).collect();
    places.dedup();
    places
}

/// The folders in which the user's programs keep their caches.
fn cache_folders() -> impl Iterator<Item = PathBuf> {
    // Under `sudo` the home may be another user's, who could not remove what we left there.
    let is_own = |it: &PathBuf| it.metadata().is_ok_and(|it| it.uid() == geteuid().as_raw());
    let absolute = |name| folder_in(name).filter(|it| it.is_absolute());
    let chosen = absolute("XDG_CACHE_HOME").filter(|it| is_own(it) || !it.exists());
    let home = absolute("HOME").filter(is_own);
    // Root's job may become another user, as a container's entry point does, and must still load
    // the files.
    let is_closed = |it: &PathBuf| it.metadata().is_ok_and(|it| it.mode() & libc::S_IXOTH == 0);
    let needs_system = geteuid().is_root() && home.as_ref().is_some_and(is_closed);
    let system = needs_system.then(|| "/var/cache".into());
    [chosen, system, home.map(|it| it.join(".cache"))]
        .into_iter()
        .flatten()
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    let value = env::var_os(variable)?;
    (!value.is_empty()).then(|| value.into())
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

/// Others may read a new folder whatever the umask, so that a job which drops its privileges can
/// still load the files.
fn create(folder: &Path) -> io::Result<()> {
    const MODE: u32 = 0o755;
    if folder.is_dir() {
        return Ok(());
    }
    DirBuilder::new()
        .recursive(true)
        .mode(MODE)
        .create(folder)?;
    // Not by its name, which in a shared folder another user may have made a link meanwhile.
    let mut options = File::options();
    let created = options
        .read(true)
        .custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW)
        .open(folder)?;
    // Some file systems have no modes to set. `ensure_private` has the last word.
    let _ = created.set_permissions(Permissions::from_mode(MODE));
    Ok(())
}

fn ensure_loader_takes(place: &Path) -> Result<()> {
    let hook = place.join(SUBFOLDER).join(names::HOOK);
    let hook = hook.as_os_str().as_encoded_bytes();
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
