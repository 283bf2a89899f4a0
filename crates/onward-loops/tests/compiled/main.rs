//! Examines real loops, as each compiler emits them with and without optimisation.

mod random;
mod tracee;

use std::path::{Path, PathBuf};
use std::process::Command;

use onward_loops::{Loop, Pause, STUDY};
use tracee::Tracee;

/// How often a program may run on before its loop must be recognised.
const PATIENCE: usize = 200;

/// At how many places in a row a verdict must hold.
const PLACES: usize = 6;

#[derive(Clone, Copy)]
enum Expected {
    /// The explanation has one of these phrases.
    Endless(&'static [&'static str]),
    /// The flag is an input.
    Polls(Option<Pause>),
    Healthy,
}
use Expected::*;

const LOST_STEP: Expected = Endless(&["is 1.0 and the step 1e-"]);
const NAN: Expected = Endless(&["the test compares a NaN"]);
const FIXED: Expected = Endless(&["changes neither", "is 0"]);

const C: &[(&str, Expected)] = &[
    (
        "lost_step",
        Endless(&["is 1.0 and the step 1e-9 no longer changes it"]),
    ),
    ("lost_scaled_step", LOST_STEP),
    (
        "lost_long_step",
        Endless(&["the step 1e-40", "the step 9.99"]),
    ),
    ("lost_step_with_side_work", LOST_STEP),
    ("zero_step", Endless(&["is 0 and its step is 0"])),
    ("odd_bound", Endless(&["wraps around"])),
    (
        "narrow_counter",
        Endless(&["wraps around", "if its source"]),
    ),
    (
        "bisection",
        Endless(&["6, and changes neither", "compares 6 with"]),
    ),
    ("newton_nan", NAN),
    ("newton_oscillates", Endless(&["every 2 rounds"])),
    ("flips_sign", Endless(&["compares 1.0 with 1e-12"])),
    ("tolerance_too_tight", Endless(&["with 1e-30"])),
    ("through_libm", FIXED),
    ("inner_loops", Endless(&["compares 284.0 with 1e-6"])),
    ("cyclic_list", Endless(&["every 100 rounds"])),
    (
        "hoisted_flag",
        Endless(&["read once, before the loop", "compares 0 with 0"]),
    ),
    ("search_never_advances", FIXED),
    ("no_exit", Endless(&["if its source tests a flag"])),
    ("polls", Polls(None)),
    ("polls_with_pause", Polls(Some(Pause::Spin))),
    ("polls_with_yield", Polls(Some(Pause::Yield))),
    ("polls_with_sleep", Polls(Some(Pause::Sleep))),
    ("polls_through_a_copy", Polls(None)),
    ("polls_under_a_mutex", Polls(None)),
    ("polls_now_and_then", Polls(None)),
    ("exchanges", Polls(Some(Pause::Spin))),
    ("compares_and_swaps", Polls(Some(Pause::Spin))),
    ("spin_lock", Polls(Some(Pause::Spin))),
    ("healthy_small_step", Healthy),
    ("healthy_long_step", Healthy),
    ("healthy_rounds_up", Healthy),
    ("healthy_growing_step", Healthy),
    ("healthy_compensated_sum", Healthy),
    ("healthy_iteration_limit", Healthy),
    ("healthy_rare_check", Healthy),
    ("healthy_late_store", Healthy),
    ("healthy_branchless_store", Healthy),
    ("healthy_even_bound", Healthy),
    ("healthy_nested", Healthy),
    ("healthy_carry", Healthy),
    ("healthy_random_search", Healthy),
    ("healthy_laps_of_a_ring", Healthy),
    ("healthy_division", Healthy),
    ("healthy_cycle_counter", Healthy),
    ("healthy_clock", Healthy),
    ("healthy_precise_clock", Healthy),
    ("healthy_file", Healthy),
    ("healthy_counted_sleeps", Healthy),
];

const CPP: &[(&str, Expected)] = &[
    ("polls", Polls(None)),
    ("polls_with_yield", Polls(Some(Pause::Yield))),
    ("lost_step", LOST_STEP),
    ("healthy_clock", Healthy),
];

const FORTRAN: &[(&str, Expected)] = &[
    ("lost_step", LOST_STEP),
    ("newton_nan", NAN),
    ("inner_loops", Endless(&["with 1e-6"])),
    ("healthy_small_step", Healthy),
    ("healthy_iteration_limit", Healthy),
];

const RUST: &[(&str, Expected)] = &[
    ("lost_step", LOST_STEP),
    ("polls_with_pause", Polls(Some(Pause::Spin))),
    ("polls_with_yield", Polls(Some(Pause::Yield))),
    ("healthy_small_step", Healthy),
    ("healthy_counted_poll", Healthy),
];

const LEVELS: &[&str] = &["-O0", "-O2", "-O3 -march=native"];

#[test]
fn gcc() {
    check_all("gcc -rdynamic -lm", LEVELS, "loops.c", C);
}

#[test]
fn clang() {
    check_all("clang-19 -rdynamic -lm", LEVELS, "loops.c", C);
}

#[test]
fn cpp() {
    check_all("g++", &["-O0", "-O2"], "loops.cpp", CPP);
}

#[test]
fn gfortran() {
    check_all("gfortran", LEVELS, "loops.f90", FORTRAN);
}

#[test]
fn rustc() {
    check_all(
        "rustc --edition=2024",
        &["-Copt-level=0", "-O -Ctarget-cpu=native"],
        "loops.rs",
        RUST,
    );
}

fn build(command: &str, source: &Path) -> PathBuf {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(command.replace(' ', ""));
    let mut words = command.split(' ');
    let status = Command::new(words.next().unwrap())
        .arg(source)
        .args(words)
        .arg("-o")
        .arg(&program)
        .status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "`{command}` failed"
    );
    program
}

fn check_all(compiler: &str, levels: &[&str], source: &str, cases: &[(&str, Expected)]) {
    let source = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/programs")
        .join(source);
    let mut faults = Vec::new();
    for level in levels {
        let program = build(&format!("{compiler} {level}"), &source);
        for &(case, expected) in cases {
            let tracee = Tracee::start(&program, case);
            let outcome = match expected {
                Healthy => check_healthy(&tracee),
                _ => check_stuck(&tracee, expected),
            };
            faults.extend(
                outcome
                    .err()
                    .map(|fault| format!("{case} at {level}: {fault}")),
            );
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn check_healthy(tracee: &Tracee) -> Result<(), String> {
    for _ in 0..PLACES {
        tracee.run_briefly();
        tracee.step();
        if let Ok(found) = tracee.examine(STUDY / 4) {
            return Err(format!("claims {found:x?}"));
        }
    }
    Ok(())
}

fn check_stuck(tracee: &Tracee, expected: Expected) -> Result<(), String> {
    let mut outcome = Err(String::new());
    for _ in 0..PATIENCE {
        tracee.run_briefly();
        outcome = tracee
            .examine(STUDY)
            .map_err(|reason| format!("{reason:x?}"));
        if outcome.is_ok() {
            break;
        }
    }
    let first = outcome?;
    for _ in 0..PLACES {
        tracee.step();
        let pc = tracee.pc();
        if !first.code.iter().any(|range| range.contains(&pc)) {
            return Err(format!("runs {pc:x}, outside {:x?}", first.code));
        }
        let found = tracee
            .examine(STUDY)
            .map_err(|reason| format!("at {pc:x}, {reason:x?}"))?;
        if !is_as(expected, &found, tracee.flag) {
            return Err(format!(
                "says \"{}\" of {:.600}",
                found.explain(|_| None),
                format!("{found:x?}")
            ));
        }
    }
    Ok(())
}

fn is_as(expected: Expected, found: &Loop, flag: u64) -> bool {
    match expected {
        Endless(phrases) => phrases
            .iter()
            .any(|phrase| found.explain(|_| None).contains(phrase)),
        Polls(pause) => {
            let changes_flag = found.writes.iter().any(|range| range.contains(&flag));
            found.pause == pause
                && !changes_flag
                && found.inputs.iter().any(|input| input.address == flag)
        }
        Healthy => false,
    }
}
