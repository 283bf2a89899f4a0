//! Whatever runtime a program asks for, and however, it gets Onward's and no other.

use std::path::PathBuf;

use crate::support::*;

/// What `which_runtime.c` prints on Onward.
pub const ONLY_ONWARD: &str = "/libgomp-onward.so.1\n";

/// Makes a library that passes for a runtime called `name`, with `symbol` at `version`.
fn other_runtime(scratch: &Scratch, name: &str, symbol: &str, version: &str) {
    let source = scratch.write("other.c", &format!("double {symbol}(void) {{ return 1; }}"));
    scratch.write("other.map", &format!("{version} {{ {symbol}; }};"));
    let soname = format!("-Wl,-soname,{name}");
    scratch.compile(
        GCC,
        &source,
        name,
        &["-shared", "-Wl,--version-script=other.map", &soname],
    );
}

/// `DT_RPATH`, which conda and wheels use, comes before `LD_LIBRARY_PATH`.
const BESIDE_IT: &str = "-Wl,--disable-new-dtags,-rpath,$ORIGIN,-z,lazy";

/// A library that brings its own runtime, as one in a wheel does.
fn bundling(scratch: &Scratch, runtime: &str) -> PathBuf {
    other_runtime(scratch, runtime, "omp_get_wtick", "OMP_2.0");
    let flags = ["-shared", "-fPIC", runtime, BESIDE_IT];
    scratch.compile(
        GCC,
        &program("which_runtime.c"),
        &format!("uses-{runtime}"),
        &flags,
    )
}

fn loader(scratch: &Scratch) -> PathBuf {
    scratch.compile(GCC, &program("load_each.c"), "load_each", &["-ldl"])
}

/// A program that would call `symbol`, from a runtime newer than Onward, only if given arguments.
fn needing_more(scratch: &Scratch, version: &str, flags: &[&str]) -> PathBuf {
    other_runtime(scratch, "libgomp.so.1", "GOMP_future", version);
    let source = "int puts(const char *); double GOMP_future(void); int never;
                  int main(void) { puts(\"started\"); return never && GOMP_future(); }";
    let flags = [&["libgomp.so.1", "-Wl,-z,lazy"], flags].concat();
    scratch.compile(GCC, &scratch.write("future.c", source), "future", &flags)
}

#[test]
fn binaries_of_both_compilers_get_onward_unless_they_keep_their_own() {
    let scratch = Scratch::new();
    for compiler in [GCC, CLANG] {
        let binary = scratch.compile(
            compiler,
            &program("which_runtime.c"),
            compiler,
            &["-fopenmp"],
        );
        assert_eq!(under_onward(&binary).finish().quiet_output(), ONLY_ONWARD);

        let own = command(&binary).finish().quiet_output();
        assert_ne!(own, ONLY_ONWARD);
        let keep = ["run", "--runtime", "system", "--"];
        assert_eq!(onward(&keep).arg(&binary).finish().quiet_output(), own);
        assert_eq!(
            under_onward(ONWARD)
                .args(keep)
                .arg(&binary)
                .finish()
                .quiet_output(),
            own
        );
    }
}

#[test]
fn a_search_path_in_the_binary_or_in_a_script_does_not_win() {
    let scratch = Scratch::new();
    other_runtime(&scratch, "libgomp.so.1", "omp_get_wtick", "OMP_2.0");
    let binary = scratch.compile(
        GCC,
        &program("which_runtime.c"),
        "app",
        &["libgomp.so.1", BESIDE_IT],
    );
    assert_eq!(command(&binary).finish().quiet_output(), "/libgomp.so.1\n");
    for script in [
        "./app",
        "LD_LIBRARY_PATH=. ./app",
        "LD_PRELOAD=$PWD/libgomp.so.1 ./app",
    ] {
        let mut run = under_onward("sh");
        let output = run
            .args(["-c", script])
            .current_dir(scratch.path())
            .finish()
            .quiet_output();
        assert_eq!(output, ONLY_ONWARD, "{script}");
    }
}

#[test]
fn renamed_copies_share_one_runtime_in_any_order() {
    let scratch = Scratch::new();
    let names = [
        "libgomp-a34b3233.so.1.0.0",
        "libomp-0badcafe.so",
        "libgomp.so.1",
        "libiomp5.so",
    ];
    let mut libraries = names.map(|name| bundling(&scratch, name)).to_vec();
    let loader = loader(&scratch);
    assert_eq!(
        command(&loader)
            .args(&libraries)
            .finish()
            .quiet_output()
            .lines()
            .count(),
        4
    );
    for name in names {
        libraries.rotate_left(1);
        assert_eq!(
            under_onward(&loader)
                .args(&libraries)
                .finish()
                .quiet_output(),
            ONLY_ONWARD
        );
        // Some packages first open their copy by its path.
        let by_path = under_onward(&loader)
            .arg(scratch.join(name))
            .args(&libraries)
            .finish();
        assert_eq!(by_path.quiet_output(), ONLY_ONWARD);
    }
}

#[test]
fn a_library_that_lies_below_the_address_it_was_linked_for_loads() {
    let scratch = Scratch::new();
    // That is beyond the addresses that Linux hands out.
    let flags = [
        "-shared",
        "-fPIC",
        "-fopenmp",
        "-Wl,-Ttext-segment=0xffff00000000",
    ];
    let library = scratch.compile(GCC, &program("which_runtime.c"), "high.so", &flags);
    let outcome = under_onward(loader(&scratch)).arg(library).finish();
    assert_eq!(outcome.quiet_output(), ONLY_ONWARD);
}

#[test]
fn a_missing_symbol_is_named_before_the_program_starts() {
    let scratch = Scratch::new();
    for (version, ending) in [
        ("OMP_2.0", "@OMP_2.0,"),
        ("GOMP_99.0", "@GOMP_99.0,"),
        ("", ","),
    ] {
        let outcome = under_onward(needing_more(&scratch, version, &[]))
            .finish()
            .expect_status(126);
        assert_eq!(
            outcome
                .expect_message(&format!("GOMP_future{ending}"))
                .stdout,
            ""
        );
    }
}

#[test]
fn a_missing_symbol_is_named_when_a_library_is_opened() {
    let scratch = Scratch::new();
    let library = needing_more(&scratch, "OMP_2.0", &["-shared", "-fPIC"]);
    let first = bundling(&scratch, "libgomp-a34b3233.so.1");
    let loader = loader(&scratch);
    for libraries in [&[&library][..], &[&first, &library]] {
        let outcome = under_onward(&loader).args(libraries).finish();
        outcome.expect_message("/future needs the OpenMP symbol GOMP_future@OMP_2.0");
    }
}

#[test]
fn the_installed_library_names_a_missing_symbol_without_the_hook() {
    let scratch = Scratch::new();
    onward(&["install"])
        .arg(scratch.join("onward"))
        .finish()
        .quiet_output();
    let mut run = command(needing_more(&scratch, "OMP_2.0", &[]));
    let outcome = run
        .env("LD_LIBRARY_PATH", scratch.join("onward"))
        .finish()
        .expect_status(126);
    assert_eq!(outcome.expect_message("GOMP_future@OMP_2.0").stdout, "");
}

#[test]
fn a_static_runtime_gets_one_message_and_the_program_runs() {
    let scratch = Scratch::new();
    let source = scratch.write(
        "static.c",
        "int main(void) {\n#pragma omp parallel\n__asm__(\"\");\nreturn 9; }",
    );
    for flags in [["-static", "-s"], ["-l:libgomp.a", "-Wl,--as-needed"]] {
        let binary = scratch.compile(
            GCC,
            &source,
            "static",
            &[&["-fopenmp"], &flags[..]].concat(),
        );
        under_onward(&binary)
            .finish()
            .expect_status(9)
            .expect_message("linked statically");
        let keep = onward(&["run", "--runtime", "system", "--"])
            .arg(&binary)
            .finish();
        assert_eq!(keep.expect_status(9).stderr, "");
    }
}

#[test]
fn a_runtime_that_is_needed_by_its_path_is_replaced_if_first_and_refused_if_second() {
    let scratch = Scratch::new();
    let runtime = scratch
        .join("libgomp.so.1.0.0")
        .into_os_string()
        .into_string()
        .unwrap();
    other_runtime(&scratch, &runtime, "omp_get_wtick", "OMP_2.0");
    let flags = ["-shared", "-fPIC", &runtime];
    let library = scratch.compile(GCC, &program("which_runtime.c"), "bound.so", &flags);
    let loader = loader(&scratch);
    assert_eq!(
        under_onward(&loader).arg(&library).finish().quiet_output(),
        ONLY_ONWARD
    );
    let second = under_onward(&loader)
        .args([bundling(&scratch, "libomp.so"), library])
        .finish();
    second
        .expect_status(1)
        .expect_message("a second OpenMP runtime");
}
