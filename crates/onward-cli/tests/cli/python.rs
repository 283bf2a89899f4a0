//! What reports show of Python programs. `tests/hangs` covers their kinds of hang.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use onward_doctor::snapshot::Snapshot;
use serde_json::Value;

use crate::support::{GCC, Scratch, Watched, command, eventually, onward, program, shell};

/// One of the interpreters that `scripts/setup` installs.
fn python(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../target/python/{name}/bin/python3"))
}

/// The text and the snapshot of `onward attach`, once the text has `awaited` in it `times` times.
fn attach(target: &mut Command, flag: &str, awaited: &str, times: usize) -> (String, Value) {
    let mut target = target.start();
    assert_eq!(target.line(), "ready");
    let (pid, mut last) = (target.pid().to_string(), None);
    eventually(awaited, || {
        let scratch = Scratch::new();
        let mut attach = onward(&["attach", &pid, flag, "--save"]);
        let text = attach.arg(scratch.path()).finish().stderr;
        let saved = fs::read_dir(scratch.path()).unwrap().next().expect(&text);
        let snapshot =
            serde_json::to_value(Snapshot::load(&saved.unwrap().path()).unwrap()).unwrap();
        last.insert((text, snapshot)).0.matches(awaited).count() >= times
    });
    last.unwrap()
}

#[test]
fn threads_have_pythons_names_and_a_cell_has_its_source() {
    for name in ["oldest", "newest", "free-threaded"] {
        let mut notebook = command(python(name));
        let notebook = notebook.arg(program("notebook.py"));
        let (text, snapshot) = attach(notebook, "--stacks", "    take  ", 2);
        let threads = &snapshot["processes"][0]["threads"];
        assert_eq!(threads[1]["name"], "the prefetcher of batches", "{name}");
        assert_eq!(threads[2]["name"], threads[0]["name"], "{name}");
        assert!(text.contains("lock.acquire()  # in the cell"), "{text}");
        assert!(!text.contains("_PyEval_"), "{text}");
        assert!(text.contains("libc.so"), "{text}");
        assert!(
            !format!("{text}{snapshot}").contains("opensesame"),
            "{text}"
        );
    }
}

#[test]
fn locals_are_shown_on_request_for_each_thread() {
    let mut notebook = command(python("newest"));
    let notebook = notebook.arg(program("notebook.py"));
    let (text, _) = attach(notebook, "--locals", "password = ", 3);
    for value in ["'opensesame'", "None", "[1, 2]"] {
        assert!(text.contains(&format!("password = {value}\n")), "{text}");
    }
}

#[test]
fn a_suspended_task_has_its_locals_and_a_dead_one_its_line() {
    for name in ["oldest", "newest", "free-threaded"] {
        let mut tasks = command(python(name));
        let (text, _) = attach(tasks.arg(program("tasks.py")), "--locals", "raised here", 1);
        for part in [
            "1 / number  # raises\n",
            "samples = 42\n",
            "label = 'first'\n",
        ] {
            assert!(text.contains(part), "{name}: {text}");
        }
    }
}

#[test]
fn a_command_is_quoted_unless_other_code_bears_its_name() {
    let wait = "import os, signal; os.write(1, b'ready\\n'); signal.pause()";
    let quoted = |target: &mut Command, times| {
        let (_, snapshot) = attach(target, "--stacks", "<string>:1", times);
        snapshot["sources"]["<string>"]["1"].clone()
    };
    let python = python("newest");
    assert_eq!(quoted(command(&python).args(["-uc", wait]), 1), wait);
    let nested = ["-c", "import sys; exec(sys.argv[1])", wait];
    assert_eq!(quoted(command(&python).args(nested), 1), Value::Null);
    let mut two = shell(r#""$PYTHON" -c "$WAIT" & "$PYTHON" -c "$WAIT # other" & wait"#);
    assert_eq!(
        quoted(two.env("PYTHON", &python).env("WAIT", wait), 2),
        Value::Null
    );
}

#[test]
fn an_interpreter_is_read_whatever_its_file_is_called() {
    for name in ["oldest", "newest"] {
        let (scratch, original) = (Scratch::new(), python(name));
        fs::create_dir(scratch.join("bin")).unwrap();
        fs::copy(&original, scratch.join("bin/trainer")).unwrap();
        symlink(original.with_file_name("../lib"), scratch.join("lib")).unwrap();
        let mut trainer = command(scratch.join("bin/trainer"));
        let trainer = trainer.arg(program("notebook.py"));
        let (text, snapshot) = attach(trainer, "--stacks", "    take  ", 2);
        let stack = snapshot["processes"][0]["threads"][0]["stack"].as_array();
        let users = stack.unwrap().iter().filter(|frame| frame["user"] == true);
        let users = Vec::from_iter(users.map(|frame| frame["function"].as_str().unwrap()));
        assert_eq!(users, ["take", "<module>", "<module>"], "{text}");
    }
}

#[test]
fn an_interpreter_that_cannot_be_read_is_said_to_be_so() {
    let scratch = Scratch::new();
    let future = scratch.compile(GCC, &program("future_python.c"), "future", &[]);
    let (text, _) = attach(&mut command(future), "--stacks", "main", 1);
    assert!(
        text.contains("note: Onward cannot read Python 3.99"),
        "{text}"
    );
}
