//! Programs that have nothing to do with OpenMP run as they do without Onward, however started.

use std::path::Path;

use crate::support::*;

/// Runs a program directly, from a shell script and from Python, and expects `output` each time.
#[track_caller]
fn runs_undisturbed(program: &Path, arguments: &[&str], output: &str) {
    let launchers: [&[&str]; 3] = [
        &[],
        &["sh", "-c", r#""$@"; exit"#, "-"],
        &[
            PYTHON,
            "-c",
            "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))",
        ],
    ];
    for launcher in launchers {
        let mut run = onward(&["run", "--"]);
        run.args(launcher)
            .arg(program)
            .args(arguments)
            .env_remove("JAVA_TOOL_OPTIONS");
        assert_eq!(run.finish().quiet_output(), output, "{launcher:?}");
    }
}

#[test]
fn java_spawns_a_process_and_waits_for_it() {
    let scratch = Scratch::new();
    command("javac")
        .arg("-d")
        .arg(scratch.path())
        .arg(program("Spawn.java"))
        .finish()
        .expect_status(0);
    runs_undisturbed(
        "java".as_ref(),
        &["-cp", scratch.path().to_str().unwrap(), "Spawn"],
        "7\n",
    );
}

#[test]
fn node_spawns_a_process_and_a_worker() {
    let script = "console.log(child_process.spawnSync('sh', ['-c', 'exit 7']).status + '');
                  new worker_threads.Worker('console.log(`worker`)', {eval: true})";
    runs_undisturbed("node".as_ref(), &["-e", script], "7\nworker\n");
}

#[test]
fn sanitized_binaries_run_and_still_find_bugs() {
    let scratch = Scratch::new();
    for (sanitizer, report) in [("address", "heap-use-after-free"), ("thread", "data race")] {
        let flags = [&format!("-fsanitize={sanitizer}"), "-pthread"];
        let binary = scratch.compile(GCC, &program("sanitized.c"), sanitizer, &flags);
        runs_undisturbed(&binary, &[], "clean\n");
        assert!(
            under_onward(&binary)
                .arg("buggy")
                .finish()
                .stderr
                .contains(report)
        );
    }
}

#[test]
fn a_process_that_is_restarted_for_its_tls_shows_no_sign_of_it() {
    let scratch = Scratch::new();
    // Each library outgrows the room that was made for those before it.
    for (name, size) in [("first", 8 << 10), ("second", 1 << 20)] {
        let source = format!("__thread char {name}[{size}] = {{1}};");
        let source = scratch.write("tls.c", &source);
        scratch.compile(
            GCC,
            &source,
            &format!("lib{name}.so"),
            &["-shared", "-fPIC"],
        );
    }
    let flags = ["-L.", "-lfirst", "-lsecond", "-Wl,-rpath,$ORIGIN"];
    let binary = scratch.compile(GCC, &program("large_tls.c"), "large_tls", &flags);
    runs_undisturbed(&binary, &["", "a b"], "large_tls 2 [] [a b] no tunables\n");

    let tunables = "glibc.malloc.check=0:glibc.rtld.optional_static_tls=0x400";
    let mut by_loader = under_onward("/lib64/ld-linux-x86-64.so.2");
    let output = by_loader
        .arg(&binary)
        .env("GLIBC_TUNABLES", tunables)
        .finish()
        .quiet_output();
    assert_eq!(output, format!("ld-linux-x86-64 2 {tunables}\n"));
}

#[test]
fn static_tls_with_a_large_alignment_loads() {
    let scratch = Scratch::new();
    let source =
        "__thread _Alignas(4096) char aligned; int main(void) { return (long)&aligned % 4096; }";
    let flags = ["-shared", "-fPIC", "-ftls-model=initial-exec"];
    scratch.compile(
        GCC,
        &scratch.write("aligned.c", source),
        "libaligned.so",
        &flags,
    );
    let flags = ["-L.", "-laligned", "-Wl,-rpath,$ORIGIN"];
    runs_undisturbed(
        &scratch.compile(GCC, &scratch.write("empty.c", ""), "app", &flags),
        &[],
        "",
    );
}

/// Its library has much static TLS, and program headers at the end of the file.
#[test]
fn the_rust_compiler_runs() {
    let version = command("rustc").arg("--version").finish().quiet_output();
    runs_undisturbed("rustc".as_ref(), &["--version"], &version);
}

#[test]
fn valgrind_finds_nothing_wrong() {
    let mut run = under_onward("valgrind");
    assert_eq!(
        run.args(["-q", "--error-exitcode=1", "echo", "clean"])
            .finish()
            .quiet_output(),
        "clean\n"
    );
}
