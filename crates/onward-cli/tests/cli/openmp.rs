//! OpenMP programs of both compilers on Onward's runtime. Most check themselves.

use std::path::{Path, PathBuf};

use crate::support::*;

fn build(scratch: &Scratch, compiler: &str, name: &str, flags: &[&str]) -> PathBuf {
    let source = program(&format!("openmp/{name}"));
    scratch.compile(
        compiler,
        &source,
        "app",
        &[&["-fopenmp", "-latomic"], flags].concat(),
    )
}

/// Runs every case of a program, built by each compiler, in each environment.
fn passes(name: &str, environments: &[&str]) {
    let source = std::fs::read_to_string(program(&format!("openmp/{name}"))).unwrap();
    for compiler in [GCC, CLANG] {
        let scratch = Scratch::new();
        let app = build(&scratch, compiler, name, &[]);
        for environment in environments {
            println!("{compiler} {environment}");
            let cases = run(&app, environment, &[]).quiet_output();
            assert_eq!(cases.lines().count(), source.matches("CASE(").count());
        }
    }
}

fn run(app: &Path, environment: &str, arguments: &[&str]) -> Outcome {
    let variables = environment
        .split(' ')
        .filter_map(|pair| pair.split_once('='));
    under_onward(app).args(arguments).envs(variables).finish()
}

/// One thread, a flat barrier, a tree, two levels of relays, and waits that always sleep.
const TEAMS: [&str; 6] = [
    "OMP_NUM_THREADS=1",
    "OMP_NUM_THREADS=2",
    "OMP_NUM_THREADS=7",
    "OMP_NUM_THREADS=38",
    "OMP_NUM_THREADS=3 OMP_WAIT_POLICY=passive",
    "OMP_NUM_THREADS=21 OMP_WAIT_POLICY=passive",
];

#[test]
fn regions_and_synchronisation() {
    passes(
        "teams.c",
        &[&TEAMS[..], &["OMP_NUM_THREADS=256", "OMP_NUM_THREADS=1024"]].concat(),
    );
}

#[test]
fn loops() {
    passes("loops.c", &[&TEAMS[..], &["OMP_NUM_THREADS=256"]].concat());
}

#[test]
fn tasks() {
    passes("tasks.c", &[&TEAMS[..], &["OMP_NUM_THREADS=256"]].concat());
}

#[test]
fn cancellation() {
    let environments = TEAMS.map(|team| format!("{team} OMP_CANCELLATION=true"));
    passes("cancel.c", &environments.each_ref().map(String::as_str));
}

#[test]
fn forks_exits_threads_and_signals() {
    passes("process.c", &["", "OMP_WAIT_POLICY=passive"]);
}

#[test]
fn the_calls_of_newer_llvm_compilers_work() {
    let scratch = Scratch::new();
    let app = build(&scratch, CLANG, "newer_llvm.c", &[]);
    assert_eq!(run(&app, "", &[]).quiet_output().lines().count(), 3);

    let limit = "OMP_THREAD_LIMIT=3";
    assert_eq!(
        run(&app, limit, &["3", "fatal"]).quiet_output(),
        "3 threads\n"
    );
    let cause = "from `num_threads(strict: 4)`, which got 3: too few";
    for (severity, status, stdout) in [("warning", 0, "3 threads\n"), ("fatal", 1, "")] {
        let outcome = run(&app, limit, &["4", severity]).expect_status(status);
        assert_eq!(outcome.expect_message(cause).stdout, stdout);
    }
}

#[test]
fn the_calls_of_intels_compilers_work() {
    let scratch = Scratch::new();
    onward(&["install"])
        .arg(scratch.path())
        .finish()
        .quiet_output();
    let app = build(&scratch, CLANG, "intel_calls.c", &["-L."]);
    for team in ["OMP_NUM_THREADS=1", "OMP_NUM_THREADS=5"] {
        assert_eq!(run(&app, team, &[]).quiet_output().lines().count(), 4);
    }
}

#[test]
fn a_containers_quota_leaves_the_team_as_large_as_on_libgomp() {
    let scratch = Scratch::new();
    let app = build(&scratch, GCC, "surroundings.c", &[]);
    let cpus = shell("nproc").finish().quiet_output();
    for percent in ["50", "190"] {
        let mut run = under_onward("unshare");
        run.args(["--map-root-user", "--mount"]);
        run.arg(program("with_quota.sh")).arg(percent).arg(&app);
        assert_eq!(
            run.finish().quiet_output(),
            format!("{} threads, 0 pinned\n", cpus.trim())
        );
    }
}

#[test]
fn threadprivate_works_without_thread_local_storage() {
    let scratch = Scratch::new();
    let app = build(&scratch, CLANG, "teams.c", &["-fnoopenmp-use-tls"]);
    let output = run(&app, "OMP_NUM_THREADS=5", &["threadprivate_values_last"]).quiet_output();
    assert_eq!(output, "threadprivate_values_last\n");
}

#[test]
fn fortran_calls_the_routines_with_either_size_of_integer() {
    for flags in [&[][..], &["-fdefault-integer-8"]] {
        let scratch = Scratch::new();
        let app = build(&scratch, "gfortran", "routines.f90", flags);
        assert_eq!(run(&app, "", &[]).quiet_output(), "3\n");
    }
}

#[test]
fn memory_stays_flat_over_ten_million_regions_and_tasks() {
    for (compiler, millions) in [(GCC, "10"), (CLANG, "1")] {
        let scratch = Scratch::new();
        let app = build(&scratch, compiler, "memory.c", &[]);
        let growths = run(&app, "", &[millions, "16"]).quiet_output();
        assert_eq!(growths.lines().count(), 4);
        for (case, kibibytes) in growths.lines().map(|line| line.split_once(' ').unwrap()) {
            // Tasks may pile up to the runtime's limit, which a short run need not reach.
            let most = if case.ends_with("tasks") {
                16 << 10
            } else {
                1 << 10
            };
            // The kernel's count is approximate, so even the peak may seem to fall.
            let grown: i32 = kibibytes.parse().expect(kibibytes);
            assert!(grown < most, "{compiler}: {case} grew by {grown} KiB");
        }
    }
}

#[test]
fn the_runtime_heeds_its_surroundings() {
    let scratch = Scratch::new();
    let app = build(&scratch, GCC, "surroundings.c", &[]);

    let script = r#"first=$(awk '/Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
        taskset -c "$first" "$ONWARD" run -- ./app"#;
    let on_one_cpu = shell(script).current_dir(scratch.path()).finish();
    assert_eq!(on_one_cpu.quiet_output(), "1 threads, 0 pinned\n");

    let bound = run(
        &app,
        "OMP_NUM_THREADS=3 OMP_PLACES=threads OMP_PROC_BIND=spread",
        &[],
    );
    assert_eq!(bound.quiet_output(), "3 threads, 3 pinned\n");

    let limited = run(&app, "OMP_NUM_THREADS=9 OMP_THREAD_LIMIT=4", &[]);
    assert_eq!(limited.quiet_output(), "4 threads, 0 pinned\n");

    let malformed = run(&app, "OMP_NUM_THREADS=3 OMP_DYNAMIC=perhaps", &[]).expect_status(0);
    assert_eq!(malformed.stdout, "3 threads, 0 pinned\n");
    malformed.expect_message(r#"OMP_DYNAMIC="perhaps" is not true or false; using "FALSE""#);

    let cramped = run(&app, "OMP_NUM_THREADS=64 OMP_STACKSIZE=16M", &["cramped"]).expect_status(0);
    assert_eq!(cramped.stdout, "3 threads, 0 pinned\n");
    cramped.expect_message("so a team of 64 has 3");
}

#[test]
fn a_critical_section_inside_itself_stops_only_its_thread_when_no_doctor_watches() {
    let scratch = Scratch::new();
    let app = build(&scratch, GCC, "surroundings.c", &[]);
    let outcome = under_onward("env")
        .args(["-u", "ONWARD_WATCHED"])
        .arg(app)
        .arg("reenter")
        .finish();
    assert!(outcome.stdout.ends_with(" threads, 0 pinned\n"));
    outcome
        .expect_status(0)
        .expect_message("entered a critical section from inside the same section");
}

#[test]
fn a_library_that_uses_the_runtime_can_be_closed_and_opened_again() {
    for compiler in [GCC, CLANG] {
        let scratch = Scratch::new();
        let source = program("openmp/plugin.c");
        let flags = ["-fopenmp", "-shared", "-fPIC", "-DPLUGIN"];
        let plugin = scratch.compile(compiler, &source, "plugin.so", &flags);
        let host = scratch.compile(compiler, &source, "host", &[]);
        let outcome = under_onward(host).arg(plugin).finish();
        assert_eq!(outcome.quiet_output(), "closed\n");
    }
}

#[test]
fn exhausted_memory_ends_the_program_with_a_message() {
    for compiler in [GCC, CLANG] {
        let scratch = Scratch::new();
        let app = build(&scratch, compiler, "exhaustion.c", &[]);
        for construct in ["first_region", "larger_team", "tasks", "dependences"] {
            println!("{compiler} {construct}");
            let outcome = run(&app, "", &[construct]).expect_status(1);
            assert_eq!(outcome.stdout, "no memory is left\n");
            outcome.expect_message("out of memory");
        }
    }
}
