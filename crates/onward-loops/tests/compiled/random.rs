//! Looks for false proofs in random loops that are known to end.
//!
//! The generated program first tries each loop with a limit on its rounds. If the loop ends by
//! itself, the program stops at a breakpoint and runs it again without the limit.

use std::fmt::Write;
use std::path::Path;

use fastrand::Rng;

use crate::tracee::Tracee;

const LOOPS: usize = 120;

/// Past the loading of the variables, and then through the first rounds.
const STEPS: usize = 60;
const STEPS_BETWEEN_LOOKS: usize = 12;

const VARIABLES: [&str; 9] = [
    "a",
    "b",
    "c",
    "d",
    "e",
    "f",
    "g",
    "cells[a & 1]",
    "cells[1]",
];

const PRELUDE: &str = r#"
#include <stdio.h>
#include <stdlib.h>
volatile int given[9];
volatile unsigned cells[2];
#define LOOP(name, limit, test, body) __attribute__((noinline)) static int name(void) { \
  unsigned char a = given[0]; signed char b = given[1]; unsigned short c = given[2]; \
  int d = given[3]; unsigned long e = given[4]; float f = given[5]; double g = given[6]; \
  int rounds = 0; \
  cells[0] = given[7], cells[1] = given[8]; \
  if (!limit) __asm__ volatile("int3"); \
  while (test) { body; if (limit && ++rounds == limit) return 0; } \
  return rounds; }
static void try(int (*limited)(void), int (*unlimited)(void)) {
  for (int attempt = 0, runs = 0; attempt < 40 && runs < 2; attempt++) {
    for (int i = 0; i < 9; i++) given[i] = rand() % 3 ? rand() % 5 - 1 : rand() % 300;
    if (limited() > 3) unlimited(), runs++;
  }
}
"#;

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn integer(random: &mut Rng) -> String {
    let variable = pick(random, &["a", "b", "c", "d", "e", "cells[0]", "(f < g)"]);
    let operation = pick(
        random,
        &[
            "", "", "+ 1", "* 3", ">> 4", "& 6", "| 1", "^ c", "% 5", "- d",
        ],
    );
    format!("({variable} {operation})")
}

fn condition(random: &mut Rng) -> String {
    let relation = pick(random, &["<", "!=", "!=", ">=", "=="]);
    match random.u8(..3) {
        0 => format!("{} {relation} {}", pick(random, &VARIABLES), random.u8(..)),
        _ => format!(
            "{} {relation} {}",
            pick(random, &VARIABLES),
            integer(random)
        ),
    }
}

fn statement(random: &mut Rng) -> String {
    let guard = if random.u8(..3) == 0 {
        format!("if ({}) ", condition(random))
    } else {
        String::new()
    };
    let change = pick(random, &["+=", "+=", "-=", "=", "*="]);
    format!(
        "{guard}{} {change} {};",
        pick(random, &VARIABLES),
        integer(random)
    )
}

fn program(random: &mut Rng) -> String {
    let mut text = PRELUDE.to_owned();
    let mut calls = String::new();
    for index in 0..LOOPS {
        let test = condition(random);
        let body: String = (0..random.usize(2..8)).map(|_| statement(random)).collect();
        writeln!(text, "LOOP(limited_{index}, 3000, {test}, {body})").unwrap();
        writeln!(text, "LOOP(unlimited_{index}, 0, {test}, {body})").unwrap();
        write!(calls, "try(limited_{index}, unlimited_{index});").unwrap();
    }
    text + r#"int main(void) { puts("0"); fflush(stdout); getchar(); "# + &calls + "}"
}

#[test]
fn no_loop_that_ends_is_called_endless() {
    let seed = std::env::var("ONWARD_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join("random.c");
    std::fs::write(&source, program(&mut Rng::with_seed(seed))).unwrap();
    for compiler in ["gcc -O0", "gcc -O2", "clang-19 -O2 -march=native"] {
        let program = crate::build(&format!("{compiler} -w -fwrapv"), &source);
        let mut tracee = Tracee::start(&program, "");
        let mut runs = 0;
        while tracee.run_to_breakpoint() {
            runs += 1;
            for step in 0..STEPS {
                if step % STEPS_BETWEEN_LOOKS == 0 {
                    let claim = tracee.examine(onward_loops::STUDY / 10);
                    assert!(claim.is_err(), "{compiler}, run {runs}: {claim:x?}");
                }
                tracee.step();
            }
        }
        assert!(runs > LOOPS / 4, "only {runs} loops ended");
    }
}
