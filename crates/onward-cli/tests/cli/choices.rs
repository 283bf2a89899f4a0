//! Each compiler's programs keep the implementation-defined behaviour of that compiler's runtime.

use crate::support::{CLANG, GCC, Scratch, Watched, program, under_onward};

#[test]
fn a_program_gets_the_defaults_of_its_compilers_runtime() {
    for (compiler, stdout, stderr) in [
        (GCC, "schedule 2,1\n", "level 1\n"),
        (CLANG, "schedule 1,0\nlevel 1\n", ""),
    ] {
        let scratch = Scratch::new();
        let built = scratch.compile(compiler, &program("choices.c"), "choices", &["-fopenmp"]);
        let mut run = under_onward(built);
        let outcome = run.env("OMP_PLACES", "threads").finish().expect_status(0);
        assert_eq!(
            outcome.stdout,
            format!("{stdout}a thread that only asks is free\n")
        );
        assert_eq!(outcome.stderr, stderr);
    }
}
