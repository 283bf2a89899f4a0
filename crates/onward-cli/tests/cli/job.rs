//! A command cannot tell that it runs under Onward.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::support::*;

/// Runs a script with `$RUN` empty and with `$RUN` as `onward run --`, and expects no difference.
#[track_caller]
fn same_either_way(script: &str) -> Outcome {
    let direct = shell(&script.replace("$RUN", "")).finish();
    let watched = shell(&script.replace("$RUN", r#""$ONWARD" run --"#)).finish();
    assert_eq!(watched, direct);
    watched
}

fn children(pid: Pid) -> Vec<Pid> {
    let list = command("pgrep")
        .args(["-P", &pid.to_string()])
        .finish()
        .stdout;
    list.lines()
        .map(|line| Pid::from_raw(line.parse().unwrap()))
        .collect()
}

#[test]
fn streams_arguments_and_status_pass_through() {
    let script =
        r#"echo in | $RUN sh -c 'cat; printf "[%s]" "$@" >&2; exit 42' - '' --help $'\xff'"#;
    assert_eq!(same_either_way(script).expect_status(42).stdout, "in\n");
}

#[test]
fn onward_dies_of_the_commands_signal() {
    for signal in [
        libc::SIGTERM,
        libc::SIGKILL,
        libc::SIGSEGV,
        libc::SIGPIPE,
        libc::SIGRTMIN() + 1,
    ] {
        let outcome = under_onward("sh")
            .args(["-c", &format!("ulimit -c 0; kill -{signal} $$")])
            .finish();
        assert_eq!(outcome.status.signal(), Some(signal));
        assert!(!outcome.status.core_dumped());
    }
}

#[test]
fn signal_masks_and_dispositions_are_inherited() {
    for setting in [
        "",
        "--ignore-signal=PIPE,CHLD,HUP",
        "--block-signal=USR1,TERM,CHLD",
    ] {
        let script = format!("env {setting} $RUN grep -E '^Sig(Blk|Ign)' /proc/self/status");
        assert_eq!(same_either_way(&script).quiet_output().lines().count(), 2);
    }
}

#[test]
fn descriptors_are_inherited_whether_open_or_closed() {
    let script =
        "$RUN sh -c 'for n in 0 1 2 3 4 5 6 7; do [ -e /proc/$$/fd/$n ] && echo $n; done' 7<&0 <&-";
    assert_eq!(same_either_way(script).quiet_output(), "1\n2\n7\n");
}

#[test]
fn a_writer_dies_when_its_reader_leaves() {
    let outcome = same_either_way("$RUN yes | head -1; echo ${PIPESTATUS[0]}");
    assert_eq!(outcome.quiet_output(), "y\n141\n");
}

#[test]
fn a_slow_reader_gets_everything() {
    let outcome = same_either_way("$RUN head -c 1000000 /dev/zero | (sleep 1.5; wc -c)");
    assert_eq!(outcome.quiet_output(), "1000000\n");
}

#[test]
fn a_reader_sees_the_end_when_the_command_closes_its_output() {
    let script = r#""$ONWARD" run -- sh -c 'exec >&- 5>&-; until [ -e seen ]; do sleep .01; done' \
        5>&1 | (cat; touch seen)"#;
    shell(script)
        .current_dir(Scratch::new().path())
        .finish()
        .quiet_output();
}

#[test]
fn each_signal_arrives_once_whether_sent_to_onward_or_to_its_group() {
    let scratch = Scratch::new();
    let echo = scratch.compile(GCC, &program("echo_signals.c"), "echo", &[]);
    let mut job = under_onward(echo).start();
    assert_eq!(job.line(), "ready");
    let onward = job.pid();
    for signal in [
        Signal::SIGINT,
        Signal::SIGTERM,
        Signal::SIGHUP,
        Signal::SIGUSR1,
        Signal::SIGQUIT,
        Signal::SIGWINCH,
        Signal::SIGXCPU,
        Signal::SIGTERM,
    ] {
        // Onward takes signals in order, so once this is through, it is done with the one before.
        let settle = |job: &mut Running| {
            kill(onward, Signal::SIGPWR).unwrap();
            assert_eq!(job.line(), libc::SIGPWR.to_string());
        };
        for send in [
            |pid, signal: Signal| killpg(pid, signal),
            |pid, signal| kill(pid, signal),
        ] {
            settle(&mut job);
            send(onward, signal).unwrap();
            assert_eq!(job.line(), (signal as i32).to_string());
        }
        settle(&mut job);
    }
    kill(onward, Signal::SIGALRM).unwrap();
    assert_eq!(job.finish().quiet_output(), "");
}

#[test]
fn a_command_that_is_stopped_and_continued_by_its_pid_goes_on() {
    let mut job = under_onward("sh")
        .args(["-c", "echo $$; kill -STOP $$; echo on"])
        .start();
    let command = Pid::from_raw(job.line().parse().unwrap());
    eventually("the command stopped", || state(command) == Some('T'));
    kill(command, Signal::SIGCONT).unwrap();
    assert_eq!(job.finish().quiet_output(), "on\n");
}

#[test]
fn the_caller_sees_a_command_stop_itself_and_can_continue_it() {
    let mut stop = under_onward("sh");
    let job = stop.args(["-c", "kill -STOP $$; echo on"]).start();
    eventually("the front stopped", || state(job.pid()) == Some('T'));
    kill(job.pid(), Signal::SIGCONT).unwrap();
    assert_eq!(job.finish().quiet_output(), "on\n");
}

#[test]
fn the_environment_keeps_its_order() {
    let script = "env -i Z=1 A=2 $RUN /usr/bin/env | grep '^[AZ]='";
    assert_eq!(same_either_way(script).quiet_output(), "Z=1\nA=2\n");
}

#[test]
fn orphans_are_adopted_and_outlive_a_command_that_ends() {
    let script = "(sleep 100 >/dev/null 2>&1 & echo $!); echo $$; exec sleep 100";
    let mut job = under_onward("sh").args(["-c", script]).start();
    let [orphan, command] = [(); 2].map(|()| Pid::from_raw(job.line().parse().unwrap()));
    let doctor = children(job.pid())
        .into_iter()
        .map(children)
        .find(|all| all.contains(&command));
    assert!(doctor.unwrap().contains(&orphan));
    kill(command, Signal::SIGTERM).unwrap();
    assert_eq!(job.finish().status.signal(), Some(libc::SIGTERM));
    assert!(state(orphan).is_some_and(|letter| letter != 'Z'));
    kill(orphan, Signal::SIGKILL).unwrap();
}

#[test]
fn runs_nest() {
    let outcome = under_onward(ONWARD)
        .args(["run", "--", "sh", "-c", "echo $LD_AUDIT; exit 3"])
        .finish();
    assert_eq!(outcome.stderr, "");
    assert_eq!(
        outcome
            .expect_status(3)
            .stdout
            .matches("onward-hook.so")
            .count(),
        1
    );
}

#[test]
fn a_command_that_cannot_start_gets_one_message() {
    let scratch = Scratch::new();
    let text = scratch.write("text", "");
    shell("printf '#!/no/such\\n' > script; chmod +x script")
        .current_dir(scratch.path())
        .finish();
    let run = |program: &std::ffi::OsStr| under_onward(program).finish();
    run("no\x1b[2Jsuch".as_ref())
        .expect_status(127)
        .expect_message(r#""no\u{1b}[2Jsuch": command not found"#);
    run(scratch.join("script").as_ref())
        .expect_status(127)
        .expect_message("interpreter");
    run(text.as_ref())
        .expect_status(126)
        .expect_message("Permission denied");
    run(scratch.path().as_ref())
        .expect_status(126)
        .expect_message("cannot run");
    for (name, help) in [
        ("script", "the one in this folder"),
        ("text", "its interpreter first"),
    ] {
        let outcome = under_onward(name)
            .current_dir(scratch.path())
            .env("PATH", "/nowhere")
            .finish();
        assert!(outcome.stderr.contains(help), "{}", outcome.stderr);
    }
}

#[test]
fn a_command_that_is_not_found_gets_a_hint_at_the_usual_slips() {
    let scratch = Scratch::new();
    fs::copy("/bin/true", scratch.join("app")).unwrap();
    for (word, hint) in [
        ("app", r#"is "./app""#),
        ("OMP_NUM_THREADS=4", "before `onward run`"),
    ] {
        let outcome = under_onward(word).current_dir(scratch.path()).finish();
        outcome.expect_status(127).expect_message(hint);
    }
}

#[test]
fn a_script_without_an_interpreters_line_goes_to_the_shell() {
    let script = "echo 'echo $0 $1' >script; chmod +x script; $RUN ./script ran";
    let scratch = Scratch::new();
    let script = format!("cd {:?}; {script}", scratch.path());
    assert_eq!(same_either_way(&script).quiet_output(), "./script ran\n");
}

#[test]
fn a_report_on_a_standard_stream_follows_what_a_log_holds() {
    let script =
        r#"echo earlier >log; "$ONWARD" run --json /dev/stdout -- echo job >>log; cat log"#;
    let log = shell(script)
        .current_dir(Scratch::new().path())
        .finish()
        .quiet_output();
    let report = log.strip_prefix("earlier\njob\n").expect(&log);
    let report: serde_json::Value = serde_json::from_str(report).unwrap();
    assert_eq!(report["verdict"], "finished");
}

#[test]
fn the_json_report_is_written_even_if_the_command_cannot_start() {
    let outcome = onward(&["run", "--json", "/dev/stdout", "--", "/no/such"]).finish();
    assert!(outcome.expect_status(127).stdout.contains("\"findings\""));
}

#[test]
fn a_mistake_in_the_arguments_is_onwards_failure() {
    let missing = onward(&["run"]).finish().expect_status(125);
    assert!(missing.stderr.contains("<COMMAND>"));
    let wrong = onward(&["run", "--runtime", "gomp", "--", "true"])
        .finish()
        .expect_status(125);
    assert!(wrong.stderr.contains("onward, system"));
    let bare = onward(&["./app"]).finish().expect_status(125);
    assert!(bare.stderr.contains("put `onward run --` before it"));
}

#[test]
fn both_limits_take_durations_as_people_type_them() {
    for flag in ["--timeout", "--stall"] {
        let run = |duration| onward(&["run", flag, duration, "--", "true"]).finish();
        for duration in ["90", "90s", "1.5m", "01:30:00"] {
            run(duration).quiet_output();
        }
        assert!(run("soon").expect_status(125).stderr.contains("such as 90"));
    }
}
