//! When Onward ends a job, nothing of the job is left, and nothing else is touched.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};

use crate::support::*;

/// Runs a script to its time limit. Every process of the job holds standard output open, so this
/// returns only when they have all gone.
fn timed_out(script: &str) -> String {
    let mut run = onward(&["run", "--timeout", "1s", "--", "bash", "-c", script]);
    run.finish().expect_status(124).stdout
}

#[test]
fn detached_stopped_and_stubborn_processes_are_ended() {
    let script = "(setsid sleep 500 &); (trap '' TERM; exec sleep 500) & sleep 500 & kill -STOP $!;
                  echo started; wait; exec sleep 500";
    assert_eq!(timed_out(script), "started\n");
}

#[test]
fn processes_that_keep_forking_do_not_slip_away() {
    let script = "trap '' TERM; hop() { ((SECONDS < 200)) && { sleep .002; hop & }; };
                  export -f hop; setsid bash -c hop & echo started; exec sleep 500";
    assert_eq!(timed_out(script), "started\n");
}

#[test]
fn the_job_may_clean_up_first() {
    assert_eq!(
        timed_out("trap 'echo cleaned' TERM; sleep 500 & wait"),
        "cleaned\n"
    );
}

#[test]
fn a_child_that_onward_inherited_from_the_shell_is_spared() {
    let scratch = Scratch::new();
    let script = r#"exec "$ONWARD" run --timeout 0.2 -- sleep 500 2> >(cat >log; echo spared)"#;
    let outcome = shell(script).current_dir(scratch.path()).finish();
    assert_eq!(outcome.expect_status(124).stdout, "spared\n");
    let report = fs::read_to_string(scratch.join("log")).unwrap();
    assert!(
        report.contains("sleep") && !report.contains("(cat)"),
        "{report}"
    );
}

#[test]
fn the_time_for_which_a_job_is_suspended_counts_toward_no_limit() {
    let scratch = Scratch::new();
    let app = scratch.compile("mpicc.mpich", &program("lone_receive.c"), "app", &[]);
    let mut jobs = ["--stall", "--timeout"].map(|limit| {
        let mut run = onward(&["run", limit, "12s", "--"]);
        run.arg(&app).start()
    });
    for job in &mut jobs {
        assert_eq!(job.line(), "ready");
    }
    // The first pause lets the wait be suspected, and the last lets it be seen again.
    for (seconds, signal) in [(3, Signal::SIGSTOP), (12, Signal::SIGCONT)] {
        sleep(Duration::from_secs(seconds));
        for job in &jobs {
            killpg(job.pid(), signal).unwrap();
        }
    }
    sleep(Duration::from_secs(2));
    for job in jobs {
        kill(job.pid(), Signal::SIGTERM).unwrap();
        let outcome = job.finish();
        assert_eq!(outcome.status.signal(), Some(libc::SIGTERM), "{outcome:?}");
    }
}
