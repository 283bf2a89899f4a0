use onward_stacks::Language;

use crate::sleeper::{Sleeper, separated};

const BLOCKED: [&str; 3] = ["take @lock", "block @take", "main @block"];

/// The user's frames of the initial thread, whose stack must be complete.
#[track_caller]
fn user_calls(sleeper: &Sleeper) -> Vec<String> {
    let thread = &sleeper.threads()[0];
    assert!(
        thread.stack.last().unwrap().outermost,
        "{:?}",
        sleeper.user_calls(&thread.frames)
    );
    sleeper.user_calls(&thread.frames)
}

#[test]
fn any_build_unwinds_from_the_program_counter_and_stack_pointer() {
    for compiler in [
        "gcc -g -O0",
        "gcc -g -O2",
        "gcc -g -O2 -static",
        "gcc -g -O2 -fno-omit-frame-pointer -no-pie",
        "gcc -g -O2 -fno-asynchronous-unwind-tables -gz",
        "gcc -gdwarf-4 -O2 -flto",
        "gcc -g -O2 -gsplit-dwarf",
        "clang-19 -g -O2 -gsplit-dwarf",
        "clang-19 -g -O0",
        "clang-19 -g -O2",
    ] {
        let sleeper = Sleeper::build(compiler, "calls.c", "block");
        assert_eq!(user_calls(&sleeper), BLOCKED, "{compiler}");
    }
}

#[test]
fn stale_return_addresses_in_a_frame_of_unknown_size_are_passed_over() {
    for compiler in ["gcc -g -O0", "gcc -g -O2", "clang-19 -g -O2"] {
        let sleeper = Sleeper::build(compiler, "calls.c", "grow");
        assert_eq!(
            user_calls(&sleeper),
            ["grow @grown", "main @grow"],
            "{compiler}"
        );
    }
}

#[test]
fn a_signal_handler_leads_back_to_the_interrupted_code() {
    for compiler in ["gcc -g -O0", "gcc -g -O2"] {
        let sleeper = Sleeper::build(compiler, "calls.c", "signal");
        assert_eq!(user_calls(&sleeper), ["on_signal @handler", "main @raise"]);
        let frames = &sleeper.threads()[0].frames;
        let boundary = frames.iter().position(|frame| frame.signal).unwrap();
        assert_eq!(
            sleeper.user_calls(&frames[..boundary]),
            ["on_signal @handler"]
        );
    }
}

#[test]
fn generated_code_is_crossed() {
    let sleeper = Sleeper::build("gcc -g -O2", "calls.c", "generate");
    assert_eq!(
        user_calls(&sleeper)[2..],
        ["generate @generated", "main @generate"]
    );
}

#[test]
fn tail_calls_are_put_back_with_or_without_the_c_librarys_debug_file() {
    for compiler in [
        "gcc -g -O2",
        "gcc -g -O2 -fno-plt",
        "clang-19 -g -O2 -fcf-protection",
    ] {
        let mut sleeper = Sleeper::build(compiler, "calls.c", "join");
        for bare_system in [true, false] {
            sleeper.hide_system_debug_files(bare_system);
            assert_eq!(
                user_calls(&sleeper),
                ["await @join", "main @await"],
                "{compiler}"
            );
            let threads = sleeper.threads();
            assert!(threads[0].has_symbol("pthread_join"), "{compiler}");
            assert!(threads[1].has_symbol("sem_wait"), "{compiler}");
        }
    }
    assert!(
        Sleeper::build("gcc -O2 -s", "calls.c", "once").threads()[0].has_symbol("pthread_once")
    );
}

#[test]
fn a_threads_first_function_is_found_after_it_has_jumped_away() {
    let sleeper = Sleeper::build("gcc -g -O2", "last.c", "");
    let calls = Vec::from_iter(
        sleeper
            .threads()
            .iter()
            .map(|thread| sleeper.user_calls(&thread.frames)),
    );
    assert_eq!(calls, [["main @main"], ["work @thread"]]);
}

#[test]
fn functions_that_the_linker_discarded_are_not_taken_for_live_ones() {
    for compiler in ["gcc", "clang-19"] {
        let compiler =
            format!("{compiler} -g -O2 -fPIE -pie -ffunction-sections -Wl,--gc-sections");
        let sleeper = Sleeper::build(&compiler, "discarded.c", "");
        assert_eq!(
            user_calls(&sleeper),
            ["block @wait", "main @block"],
            "{compiler}"
        );
    }
}

#[test]
fn a_separate_debug_file_is_used_only_if_it_matches() {
    let run = |flags: &str, tamper: &str| {
        let script = format!(
            "mkdir .debug
             objcopy --only-keep-debug --compress-debug-sections app .debug/app.debug
             objcopy --strip-all --add-gnu-debuglink=.debug/app.debug app
             {tamper}
             exec ./app block"
        );
        user_calls(&Sleeper::build_then(
            &format!("gcc -g -O2 {flags}"),
            "calls.c",
            &script,
        ))
    };
    for flags in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        assert_eq!(run(flags, ""), BLOCKED);
        assert_eq!(
            run(flags, "gcc -g -O0 $SRC -o .debug/app.debug")[..2],
            ["?", "?"]
        );
    }
    assert_eq!(
        run("", "truncate -s 3000 .debug/app.debug")[..2],
        ["?", "?"]
    );
}

#[test]
fn entries_that_dwz_moved_to_a_shared_file_are_followed() {
    let script = "cp app twin; dwz -m common app twin; exec ./app block";
    assert_eq!(
        user_calls(&Sleeper::build_then("gcc -g -O2", "calls.c", script)),
        BLOCKED
    );
}

#[test]
fn without_debug_information_symbols_name_the_functions() {
    let mini = "objcopy --only-keep-debug app mini; xz mini
                objcopy --strip-all --add-section .gnu_debugdata=mini.xz app; exec ./app block";
    for sleeper in [
        Sleeper::build("gcc -O2", "calls.c", "block"),
        Sleeper::build_then("gcc -O2", "calls.c", mini),
    ] {
        assert_eq!(user_calls(&sleeper), ["block", "main"]);
        let space = sleeper.space();
        let block = space.symbol(|file| file == "app", "block").unwrap();
        assert_eq!(space.function_bounds(block.start + 1), Some(block));
    }
}

#[test]
fn cpp_names_are_short_and_the_standard_library_is_not_the_users() {
    for compiler in ["g++ -g -O0", "g++ -g -O2", "clang++-19 -g -O2"] {
        assert_eq!(
            user_calls(&Sleeper::build(compiler, "templates.cpp", "")),
            [
                "mesh::Grid::operator[] @guard",
                "main::{lambda} @index",
                "mesh::Grid::each @body",
                "main @each"
            ],
            "{compiler}"
        );
    }
}

#[test]
fn fortran_has_its_modules_its_program_and_its_regions() {
    let sleeper = Sleeper::build("gfortran -g -fopenmp", "modules.f90", "");
    assert_eq!(
        user_calls(&sleeper),
        ["tally::add @lock", "histogram @add", "histogram @region"]
    );
    let frames = &sleeper.threads()[0].frames;
    assert_eq!(frames.iter().filter(|frame| frame.outlined).count(), 1);
    assert!(
        frames
            .iter()
            .all(|frame| !frame.user || frame.language == Language::Fortran)
    );
}

#[test]
fn rust_has_its_traits_and_closures() {
    assert_eq!(
        user_calls(&Sleeper::build("rustc -g", "traits.rs", "")),
        [
            "traits::Entry::drop @lock",
            "traits::main::{closure} @drop",
            "traits::main @drop"
        ]
    );
}

#[test]
fn a_regions_body_is_found_after_it_has_jumped_into_the_runtime() {
    let sleeper = Sleeper::build("gcc -g -O2 -fopenmp", "region.c", "");
    let threads = sleeper.threads();
    for thread in [&threads[0], &threads[2]] {
        assert_eq!(sleeper.user_calls(&thread.frames)[0], "main @barrier");
    }
}

#[test]
fn a_construct_is_entered_at_its_directive() {
    for flags in ["-O0", "-O2", "-O2 -fno-pie -no-pie", "-O2 -fno-plt"] {
        for way in ["last", "inlined", "steps", "task"] {
            let compiler = format!("gcc -g -fopenmp {flags}");
            let calls = user_calls(&Sleeper::build(&compiler, "directives.c", way));
            let expected = [format!("{way} @{way}"), "main".into()];
            assert!(calls.ends_with(&expected), "{flags}: {calls:?}");
        }
    }
}

#[test]
fn no_descriptor_is_kept_for_a_debug_file() {
    let shared = "cp app twin; dwz -m common app twin; exec ./app block";
    for script in [&separated("block"), shared] {
        let sleeper = Sleeper::build_then("gcc -g -O2", "calls.c", script);
        assert_eq!(user_calls(&sleeper), BLOCKED);
        let folder = sleeper.folder.path().canonicalize().unwrap();
        let kept: Vec<_> = (std::fs::read_dir("/proc/self/fd").unwrap())
            .filter_map(|descriptor| descriptor.ok()?.path().read_link().ok())
            .filter(|file| file.starts_with(&folder))
            .collect();
        assert!(kept.is_empty(), "{kept:?}");
    }
}

#[test]
fn a_debug_file_may_be_renamed_and_truncated_between_looks() {
    let sleeper = Sleeper::build_then("gcc -g -O2", "calls.c", &separated("block"));
    assert_eq!(user_calls(&sleeper), BLOCKED);
    let [old, new] = ["app.debug", "moved"].map(|name| sleeper.folder.path().join(name));
    std::fs::rename(old, &new).unwrap();
    std::fs::write(new, "").unwrap();
    assert_eq!(user_calls(&sleeper)[..2], ["?", "?"]);
}

#[test]
fn a_debug_file_may_be_overwritten_between_looks() {
    let sleeper = Sleeper::build_then("gcc -g -O2", "calls.c", &separated("block"));
    assert_eq!(user_calls(&sleeper), BLOCKED);
    std::fs::write(sleeper.folder.path().join("app.debug"), "").unwrap();
    assert_eq!(user_calls(&sleeper)[..2], ["?", "?"]);
}
