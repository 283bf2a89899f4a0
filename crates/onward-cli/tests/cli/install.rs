//! `onward install` and `onward info`.

use std::fs;

use crate::loading::ONLY_ONWARD;
use crate::support::*;

#[test]
fn both_compilers_link_against_an_installation_and_run_on_it() {
    let scratch = Scratch::new();
    let folder = scratch.join("opt/onward");
    for _again in 0..2 {
        onward(&["install"]).arg(&folder).finish().quiet_output();
    }
    assert!(folder.join("include/onward/dispatch.cuh").is_file());
    let mut pkg_config = command("pkg-config");
    pkg_config
        .args(["--cflags", "--libs", "onward"])
        .env("PKG_CONFIG_PATH", folder.join("pkgconfig"));
    let flags = pkg_config.finish().quiet_output();
    let flags: Vec<_> = flags.split_whitespace().chain(["-fopenmp"]).collect();
    let source = program("which_runtime.c");
    for compiler in [GCC, CLANG] {
        let linked = scratch.compile(compiler, &source, "linked", &flags);
        assert_eq!(command(linked).finish().quiet_output(), ONLY_ONWARD);

        let plain = scratch.compile(compiler, &source, "plain", &["-fopenmp"]);
        let outcome = command(plain).env("LD_LIBRARY_PATH", &folder).finish();
        assert_eq!(outcome.quiet_output(), ONLY_ONWARD);
    }
}

#[test]
fn another_runtime_is_never_overwritten() {
    let scratch = Scratch::new();
    let theirs = scratch.write("libomp.so", "theirs");
    let outcome = onward(&["install"]).arg(scratch.path()).finish();
    outcome
        .expect_status(125)
        .expect_message("is another runtime");
    assert_eq!(fs::read_to_string(theirs).unwrap(), "theirs");
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
}

#[test]
fn info_says_where_the_library_is_or_what_to_set() {
    assert!(
        onward(&["info"])
            .finish()
            .quiet_output()
            .contains("/libgomp-onward.so.1")
    );
    let broken = onward(&["info"])
        .env("ONWARD_CACHE_DIR", "/dev/null/cache")
        .finish();
    assert!(broken.quiet_output().contains("set ONWARD_CACHE_DIR"));
}
