//! Where the library is unpacked.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

/// Prints the library's folder, and fails unless the library loads from there.
const PROBE: &str = r#"LD_PRELOAD=libgomp.so.1 grep -q onward.so /proc/self/maps &&
    printf %s "$LD_LIBRARY_PATH""#;

fn probe() -> Command {
    let mut job = under_onward("sh");
    job.args(["-c", PROBE]);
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
fn others_can_read_the_cache_and_not_write_to_it_whatever_the_umask() {
    let scratch = Scratch::new();
    for umask in ["077", "000"] {
        let script = format!(r#"umask {umask}; "$ONWARD" run -- printenv LD_AUDIT"#);
        let mut job = shell(&script);
        let hook = job
            .env("ONWARD_CACHE_DIR", scratch.join(umask))
            .finish()
            .quiet_output();
        let modes = Path::new(hook.trim_end()).ancestors().take(3);
        let modes: Vec<_> = modes
            .map(|it| it.metadata().unwrap().mode() & 0o777)
            .collect();
        assert_eq!(modes, [0o644, 0o755, 0o755]);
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

/// Probes as a user who is not root, with a home that is mounted with `options`.
fn with_home_mounted(scratch: &Scratch, options: &str) -> Command {
    let script = r#"mkdir -p "$HOME" && mount -t tmpfs -o "$1" none "$HOME" &&
        exec unshare --map-user=1000 --map-group=1000 "$2" run -- sh -c "$3""#;
    let mut job = command("unshare");
    job.args(["--map-root-user", "--mount", "sh", "-c", script])
        .args(["-", &format!("mode=755,{options}"), ONWARD, PROBE])
        .env_remove("ONWARD_CACHE_DIR")
        .env_remove("XDG_CACHE_HOME")
        .env("HOME", scratch.join("my home"))
        .env("TMPDIR", scratch.path());
    job
}

#[test]
fn a_mount_that_is_read_only_full_or_noexec_is_passed_over_or_named() {
    let scratch = Scratch::new();
    let folder_for =
        |options| PathBuf::from(with_home_mounted(&scratch, options).finish().quiet_output());
    assert!(folder_for("rw").starts_with(scratch.join("my home/.cache/onward")));
    for (options, reason) in [
        ("ro", "Read-only"),
        ("size=4k", "No space"),
        ("noexec", "mounted noexec"),
    ] {
        assert!(
            folder_for(options).starts_with(scratch.join("onward-1000")),
            "{options}"
        );
        with_home_mounted(&scratch, options)
            .env("ONWARD_CACHE_DIR", scratch.join("my home/cache"))
            .finish()
            .expect_status(125)
            .expect_message(reason)
            .expect_message("set ONWARD_CACHE_DIR");
    }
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
