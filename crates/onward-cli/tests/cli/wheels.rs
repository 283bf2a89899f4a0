//! Real libraries from their PyPI wheels. `programs/wheels.py` does the work.

use crate::support::*;

const THREADS: (&str, &str) = ("OMP_NUM_THREADS", "2");

#[test]
fn results_are_the_same_and_no_other_runtime_is_mapped() {
    let script = program("wheels.py");
    let own = command(PYTHON)
        .arg(&script)
        .arg("fit")
        .envs([THREADS])
        .finish()
        .quiet_output();
    // From a shell script, so that Python is not the command itself.
    let mut run = under_onward("sh");
    run.args(["-c", r#""$@"; exit"#, "-", PYTHON])
        .arg(&script)
        .arg("fit")
        .envs([THREADS]);
    let ours = run.finish().quiet_output();

    let (own_results, own_runtimes) = own.split_once("runtimes: ").unwrap();
    let (our_results, our_runtimes) = ours.split_once("runtimes: ").unwrap();
    assert_eq!(own_results.lines().count(), 5, "{own}");
    assert_eq!(our_results, own_results);
    assert!(own_runtimes.contains("libgomp-") && !own_runtimes.contains("onward"));
    assert_eq!(our_runtimes, "libgomp-onward.so.1\n");
}

#[test]
fn threadpool_limits_works_and_a_forked_pool_finishes() {
    let mut run = under_onward(PYTHON);
    let output = run
        .arg(program("wheels.py"))
        .arg("pools")
        .envs([THREADS])
        .finish()
        .quiet_output();
    assert_eq!(
        output,
        "threads: 2, limited to 1, then 2\nchildren agree: [True, True]\n"
    );
}
