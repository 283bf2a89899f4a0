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

#[test]
fn only_clangs_regions_share_the_floating_point_mode() {
    let own = "at first 0, set outside 1, set inside 3\n";
    let shared = "at first 0, set outside 3, set inside 0\n";
    for (compiler, inherit, expected) in [
        (GCC, "true", own),
        (CLANG, "true", shared),
        (CLANG, "false", own),
    ] {
        let scratch = Scratch::new();
        let flags = ["-fopenmp", "-frounding-math", "-lm"];
        let built = scratch.compile(compiler, &program("rounding.c"), "rounding", &flags);
        let mut run = under_onward(built);
        let outcome = run.env("KMP_INHERIT_FP_CONTROL", inherit).finish();
        assert_eq!(outcome.quiet_output(), expected, "{compiler} {inherit}");
    }
}
