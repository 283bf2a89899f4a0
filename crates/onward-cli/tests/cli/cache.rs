//! Where the library is unpacked.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

/// A job that prints its library's folder, and fails unless the library loads from there.
fn probe() -> Command {
    let mut job = under_onward("sh");
    job.args(["-c", "LD_PRELOAD=libgomp.so.1 grep -q onward.so /proc/self/maps && printf %s \"$LD_LIBRARY_PATH\""]);
    job
}

fn unpacked_in(cache: &Path) -> PathBuf {
    probe()
        .env("ONWARD_CACHE_DIR", cache)
        .finish()
        .quiet_output()
        .into()
}

#[test]
fn many_processes_unpack_at_once_into_a_private_folder() {
    let scratch = Scratch::new();
    let cache = scratch.join("a path/with spaces");
    let jobs: Vec<_> = (0..16)
        .map(|_| probe().env("ONWARD_CACHE_DIR", &cache).start())
        .collect();
    let outputs: Vec<_> = jobs
        .into_iter()
        .map(|job| job.finish().quiet_output())
        .collect();
    let folder = unpacked_in(&cache);
    assert!(outputs.iter().all(|output| Path::new(output) == folder));

    let files: Vec<_> = fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert_eq!(
        files.len(),
        2 + onward_loader::names::USUAL.len(),
        "{files:?}"
    );
    for path in files.iter().chain([&folder, &cache]) {
        assert_eq!(fs::metadata(path).unwrap().mode() & 0o022, 0, "{path:?}");
    }
}

#[test]
fn a_damaged_cache_is_mended() {
    let scratch = Scratch::new();
    let folder = unpacked_in(scratch.path());
    fs::write(folder.join("libgomp-onward.so.1"), "cut short").unwrap();
    fs::remove_file(folder.join("onward-hook.so")).unwrap();
    assert_eq!(unpacked_in(scratch.path()), folder);
}

#[test]
fn a_home_that_will_not_do_gives_way_to_the_temporary_folder() {
    let scratch = Scratch::new();
    let folder_for = |home: &Path| {
        let mut job = probe();
        job.env_remove("ONWARD_CACHE_DIR")
            .env_remove("XDG_CACHE_HOME");
        PathBuf::from(
            job.env("HOME", home)
                .env("TMPDIR", scratch.path())
                .finish()
                .quiet_output(),
        )
    };
    let [good, colon, unwritable] = ["good", "a:b", "unwritable"].map(|name| scratch.join(name));
    [&good, &colon, &unwritable]
        .into_iter()
        .try_for_each(fs::create_dir)
        .unwrap();
    // Permissions would not stop root.
    scratch.write("unwritable/.cache", "");

    assert!(folder_for(&good).starts_with(good.join(".cache/onward")));
    let fallback = scratch.join(&format!("onward-{}", nix::unistd::geteuid()));
    for home in [&colon, &unwritable, &scratch.join("missing"), Path::new("")] {
        assert!(folder_for(home).starts_with(&fallback), "{home:?}");
    }
    assert!(!scratch.join("missing").exists());
}

#[test]
fn a_chosen_folder_that_will_not_do_is_refused_with_the_reason() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.join("open")).unwrap();
    fs::set_permissions(scratch.join("open"), Permissions::from_mode(0o777)).unwrap();
    let cases = [
        ("open", "other users can write to it"),
        ("open/inside", "any user can replace"),
        ("a:b", "a path with `:`"),
        (&"x".repeat(250), "too long"),
    ];
    for (name, reason) in cases {
        let outcome = probe().env("ONWARD_CACHE_DIR", scratch.join(name)).finish();
        outcome
            .expect_status(125)
            .expect_message(reason)
            .expect_message("set ONWARD_CACHE_DIR");
    }
}
